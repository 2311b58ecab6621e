from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import vstbench as vb
from vstbench import catalogue


@pytest.fixture
def file(tmp_path, counts):
    counts[:, 3] = 0
    adata = ad.AnnData(sp.csr_matrix(counts, dtype=np.int32))
    adata.obs["cell_type"] = pd.Categorical(["a"] * 100 + ["b"] * 200)
    adata.write_h5ad(tmp_path / "donor.1.h5ad")
    return tmp_path / "donor.1.h5ad"


def test_run_with_the_defaults(command, file):
    status, out, _ = command("run", file, "--labels", "cell_type", "--jobs", 1, "--replicates", 1, "--tables")
    scores = pd.read_parquet("results/latest/scores.parquet")
    assert status == 0
    assert set(scores["dataset"]) == {"donor.1"}
    assert tuple(scores["method"].unique()) == catalogue.DEFAULT_METHODS
    assert len(scores) == 11 * 27
    assert set(scores["current"]) == {"scanpy"}
    assert all(method in out for method in catalogue.DEFAULT_METHODS)
    leakage = scores.query("metric == 'depth.leakage'")["value"]
    lines = [line for line in out.splitlines() if line.startswith("depth.leakage ")]  # as many as the width takes
    shown = [cell for line in lines for cell in line.replace("*", "").split()[2:]]
    assert shown == [f"{value:.3f}" for value in leakage]


def test_a_default_run_has_the_replicates_for_a_verdict(command, file, no_workers):
    status, out, _ = command("run", file, "--methods", "raw,pearson", "--jobs", 1)
    assert (status, "Over 5 repeats" in out) == (0, True)
    assert "Choosing genes" in out and len(out.splitlines()) < 40 and "more replicates" not in out
    verdict = pd.read_parquet("results/latest/verdict.parquet")
    assert verdict["purpose"].nunique() == 4
    assert verdict.query("purpose == 'clustering'")["standing"].tolist().count("recommended") == 1

    # The slow score that decides nothing is measured once, and is shown without an interval.
    scores = pd.read_parquet("results/latest/scores.parquet")
    assert scores.groupby("metric")["replicate"].nunique()[["planted.rare", "planted.genes"]].tolist() == [1, 5]
    rare = verdict.query("purpose == 'finding rare types'")
    assert set(rare["standing"]) == {"measured"} and rare["score"].notna().all() and rare["score_low"].isna().all()
    page = Path("results/latest/report.html").read_text("utf-8")
    assert "measured once" in page and "nan to" not in page


def test_run_without_data_is_the_suite(command, no_workers):
    assert command("run", "--methods", "raw", "--metrics", "depth.cell_sum_r2", "--jobs", 1, "--out", "o")[0] == 0
    assert pd.read_parquet("o/scores.parquet")["dataset"].tolist() == ["null", "cell_types", "rare", "low_rna"]


def test_subsamples_are_shown_apart(command, file, no_workers):
    out = command("run", file, "--methods", "raw", "--metrics", "depth.pc_r2", "--replicates", 3, "--jobs", 1)[1]
    values = pd.read_parquet("results/latest/scores.parquet")["value"]
    given, halves = out.split("mean of 2 subsamples")
    assert f"{values[0]:.3f}" in given
    assert f"{values[1:].mean():.3f}" in halves


def test_plug_ins_run_in_workers_and_a_failure_is_status_1(command, file):
    Path("mine.py").write_text("def power(y, k=1):\n    return y**k\n\ndef broken(y):\n    raise KeyError('[x]')\n")
    methods = "mine.py:power[k=0.5],mine.py:broken,pearson[theta=10,clip=3]"
    status, _, err = command("run", file, "--methods", methods, "--metrics", "monotonicity", "--jobs", 2)
    scores = pd.read_parquet("results/latest/scores.parquet")
    assert status == 1
    assert scores.groupby("method", sort=False)["status"].first().tolist() == ["ok", "failed", "ok"]
    assert "KeyError: '[x]'" in err


def test_transform(command, file, counts):
    assert command("transform", file, "--method", "pearson", "--hvg", 100, "--pcs", 5, "--out", "t.h5ad")[0] == 0
    written, z = ad.read_h5ad("t.h5ad"), vb.normalize(vb.read(file), "pearson")
    assert written.layers["counts"].dtype == np.int32
    np.testing.assert_array_equal(written.layers["counts"].toarray(), counts)
    np.testing.assert_array_equal(written.var["variance"], z.gene_variance())
    assert set(written.var.query("highly_variable").index) == set(z.variable_genes(100))
    np.testing.assert_allclose(written.obsm["X_pca"], z.pca(5, z.variable_genes(100)).scores, atol=1e-3)
    assert written.obs["cell_type"].nunique() == 2


def test_a_simulations_file_keeps_its_truth(command):
    spec = "rare[cells=300,genes=400,size=20]"
    assert command("simulate", spec, "--out", "s.h5ad", "--seed", 2)[0] == 0
    assert (vb.read("s.h5ad").X != vb.simulate(spec, seed=2).X).nnz == 0
    from_file, direct = (vb.run(data, "pearson", "rare", seed=2)["value"] for data in ("s.h5ad", spec))
    assert from_file.tolist() == direct.tolist()


def test_list(command):
    status, out, _ = command("list")
    assert status == 0
    for name in "sctransform_v2", "theta=100", "depth.false_de_rank", "matched_null", "ercc_klein":
        assert name in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run missing.h5ad", "missing.h5ad: no such file"),
        ("run pbmc3", "did you mean 'pbmc3k'"),
        ("run FILE --methods pearsn", "unknown method 'pearsn' (did you mean 'pearson'?)"),
        ("run FILE --methods pearson[thetta=1]", "unknown pearson parameter 'thetta'"),
        ("run FILE --methods pearson[theta=-1]", "theta must be a positive number"),
        ("run FILE --methods pearson[theta=nan]", "theta must be a positive number"),
        ("run FILE --methods pearson[theta", "cannot read"),
        ("run FILE --methods absent.py:f", "absent.py: no such file"),
        ("run FILE --metrics deep", "unknown metric 'deep'"),
        ("run FILE --metrics depth[k=1]", "unknown depth parameter 'k'"),
        ("run FILE --metrics depth.leakage_within_labels", "needs labels"),
        ("run FILE --labels celltype", "unknown label column 'celltype' (did you mean 'cell_type'?)"),
        ("run FILE --current scanpi", "unknown method 'scanpi' (did you mean 'scanpy'?)"),
        ("run FILE --current pearson[theta=-1]", "theta must be a positive number"),
        ("run FILE --current absent.py:f", "absent.py: no such file"),
        ("run FILE --current=", "--current takes a spec"),
        ("run FILE --truth celltype", "unknown truth column 'celltype' (did you mean 'cell_type'?)"),
        ("run null[cells=50,genes=50] --truth protein", "unknown truth column 'protein'"),
        (
            "run FILE --metrics known",
            "known.purity needs truth from outside the RNA counts: name its column with --truth",
        ),
        ("run FILE --metrics known.ari --labels cell_type", "known.ari needs truth"),
        ("run FILE --layer counts", "unknown layer 'counts'"),
        ("run FILE --jobs 0", "--jobs"),
        ("run FILE --out FILE", "it is a file"),
        ("run rare[size=0.5]", "size must be a whole number"),
        ("run null[cells=3]", "too little"),
        ("simulate matched_null --out x.h5ad", "needs the parameter 'data'"),
        ("simulate nul --out x.h5ad", "unknown simulation"),
        ("transform FILE --method log1p --out FILE", "is the input"),
        ("transform FILE --out x.h5ad", "--method"),
    ],
)
def test_refusals_are_one_line_and_status_2(command, file, arguments, cause):
    before = file.read_bytes()
    status, out, err = command(*(file if word == "FILE" else word for word in arguments.split()))
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert list(file.parent.iterdir()) == [file]
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (np.negative, "negative"),
        (lambda y: np.where(y == 3, np.nan, y), "NaN"),
        (np.log1p, "already normalised"),
        (lambda y: 1e4 * y / y.sum(axis=1, keepdims=True), "already normalised"),
    ],
)
@pytest.mark.parametrize("words", ["run", "transform --method log1p --out x.h5ad"])
def test_values_that_are_not_counts_are_refused(command, counts, words, change, cause):
    ad.AnnData(change(counts)).write_h5ad("bad.h5ad")
    status, _, err = command(*words.split(), "bad.h5ad")
    assert (status, err.count("\n")) == (2, 1)
    assert cause in err
