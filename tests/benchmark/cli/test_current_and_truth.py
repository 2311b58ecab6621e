"""What a run's gains are measured from, and what decides them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vstbench as vb


@pytest.fixture
def run(command, adata, no_workers):
    """Return the scores, and the verdict on clustering."""
    adata.obsm["protein"] = np.random.default_rng(0).poisson(5 + 50 * pd.get_dummies(adata.obs["type"]).to_numpy())
    adata.write_h5ad("a.h5ad")

    def call(words, status=0):
        assert command("run", "a.h5ad", "--jobs", 1, "--out", "out", *words.split())[0] == status
        verdict = pd.read_parquet("out/verdict.parquet").query("purpose == 'clustering'")
        return pd.read_parquet("out/scores.parquet"), verdict

    return call


@pytest.mark.parametrize(
    ("words", "methods", "current"),
    [
        ("--methods raw,scanpy", ["raw", "scanpy"], "scanpy"),
        ("--methods raw,scanpy --current raw", ["raw", "scanpy"], "raw"),
        ("--methods raw --current pearson+pca[n=7]", ["raw", "pearson+pca[n=7]"], "pearson+pca[n=7]"),
        ("--methods raw,pearson[theta=100] --current Pearson", ["raw", "pearson[theta=100]"], "pearson[theta=100]"),
        ("--methods raw --current mine.py:root", ["raw", "mine.py:root"], "mine.py:root"),
        ("--methods mine.py:root,raw --current mine.py:root", ["mine.py:root", "raw"], "mine.py:root"),
    ],
)
def test_gains_are_measured_from_the_current_pipeline(run, words, methods, current):
    Path("mine.py").write_text("def root(y):\n    return y**0.5\n")
    scores, verdict = run(f"{words} --metrics heldout.neighbours --replicates 3")
    assert list(scores["method"].unique()) == methods
    assert set(scores["current"]) == set(verdict["current"]) == {vb.Results.read("out").provenance["current"], current}
    as_run_now = scores.query("method == @current and origin == 'split'")["value"].mean()
    np.testing.assert_allclose(verdict["gain"], verdict["score"] - as_run_now, atol=1e-12)
    assert verdict.query("is_current and base == @current")["gain"].tolist() == [0]


def test_scanpy_does_not_join_methods_that_were_named(run):
    scores, verdict = run("--methods raw,log1p --metrics heldout.neighbours --replicates 3")
    assert list(scores["method"].unique()) == ["raw", "log1p"]
    assert scores["current"].isna().all() and verdict["gain"].isna().all()
    assert "recommended" in set(verdict["standing"])


def test_a_current_pipeline_that_fails_gives_no_gains(run):
    Path("mine.py").write_text("def broken(y):\n    return 1 / 0\n")
    _, verdict = run("--methods raw,log1p --current mine.py:broken --metrics heldout.neighbours --replicates 3", 1)
    assert verdict["gain"].isna().all()
    assert verdict.query("standing == 'failed'")["method"].tolist() == ["mine.py:broken"]


def test_a_current_pipeline_never_takes_the_place_of_a_method(adata):
    with pytest.raises(vb.InputError, match="takes a spec, or the name of one of the methods"):
        vb.run(adata, "log1p", "depth.pc_r2", current=np.log1p)
    scores = vb.run(adata, {"raw": np.log1p}, "depth.pc_r2", current=" raw")
    assert scores["value"].tolist() == vb.run(adata, np.log1p, "depth.pc_r2")["value"].tolist()
    assert set(scores["current"]) == {"raw"}


@pytest.mark.parametrize(
    ("truth", "deciding", "other"),
    [("type", "known.purity", "known.protein"), ("protein", "known.protein", "known.purity")],
)
def test_the_truth_decides(run, truth, deciding, other):
    metrics = "heldout.neighbours,known.purity,known.protein"
    scores, verdict = run(f"--methods raw,scanpy --truth {truth} --metrics {metrics} --replicates 3")
    statuses = scores.groupby("metric")["status"].agg(set).to_dict()
    assert statuses == {"heldout.neighbours": {"ok"}, deciding: {"ok"}, other: {"undefined"}}
    assert set(verdict["metric"]) == {deciding}
    assert vb.Results.read("out").provenance["datasets"][0]["truth"] == truth
    assert f"Truth: {truth}" in Path("out/report.html").read_text()


def test_labels_decide_nothing(run):
    scores, verdict = run("--methods raw --labels type --replicates 1")
    assert not scores["metric"].str.startswith("known.").any()
    assert set(verdict["metric"]) == {"heldout.neighbours"}


def test_proteins_follow_their_cells_through_a_filter(run, adata):
    words = "--methods pearson --truth protein --metrics known.protein --replicates 1"
    filtered, _ = run(f"{words} --min-counts 800")
    adata[adata.X.sum(axis=1).A1 >= 800].copy().write_h5ad("a.h5ad")
    assert filtered["cells"].item() < 200
    assert filtered["value"].item() == run(words)[0]["value"].item() > 0.5


@pytest.mark.parametrize(
    ("table", "cause"), [(np.ones((300, 1)), "2 to 1,000 proteins"), (np.full((300, 3), np.nan), "a number for every")]
)
def test_a_table_that_is_not_of_proteins_is_refused(command, adata, table, cause):
    adata.obsm["protein"] = table
    adata.write_h5ad("a.h5ad")
    status, _, err = command("run", "a.h5ad", "--truth", "protein")
    assert (status, cause in err) == (2, True)
