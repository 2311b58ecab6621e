"""`diff`: what a switch of pipelines changes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import vstbench as vb
from vstbench.analysing.analysis import Analysis
from vstbench.analysing.fates import switch_tables
from vstbench.results.merging import as_results
from vstbench.verdict.findings import Findings


def analysis(clusters, genes=(), markers=None):
    cells = pd.DataFrame({"depth": 100.0, "cluster": clusters, "x": 0.0, "y": 0.0})
    return Analysis(cells, np.array([clusters]), {}, list(genes), markers or {})


def test_the_fates_of_clusters_genes_and_markers():
    # Old 0 is kept, old 1 sheds a rare type, old 2 and 3 merge, and old 4 and 5 swap half of their cells.
    old, new, sizes = np.array(
        [(0, 0, 50), (1, 1, 95), (1, 2, 5), (2, 3, 60), (3, 3, 8), *((a, b, 20) for a in (4, 5) for b in (4, 5))]
    ).T
    before = analysis(np.repeat(old, sizes), "abc", {0: ["a", "b"], 1: ["c"]})
    after = analysis(np.repeat(new, sizes), "dca", {0: ["b", "d"], 2: ["e"]})
    diff = vb.Diff("data", "one", "two", **switch_tables(before, after))

    fates = diff.clusters.groupby("side")["fate"].agg(list)
    assert fates["before"] == ["kept", "split", "merged", "merged", "reshuffled", "reshuffled"]
    assert fates["after"] == ["kept", "split", "split", "merged", "reshuffled", "reshuffled"]
    assert diff.crosstab.loc[1, 2] == 5 and diff.ari == adjusted_rand_score(before.clusters, after.clusters)
    assert dict(zip(diff.genes["gene"], diff.genes["change"], strict=True)) == {
        "d": "gained",
        "c": "kept",
        "a": "kept",
        "b": "lost",
    }
    markers = diff.markers.set_index(["cluster_before", "cluster_after", "gene"])["change"].to_dict()
    assert markers == {
        (0, 0, "b"): "kept",
        (0, 0, "d"): "gained",
        (0, 0, "a"): "lost",
        (1, 1, "c"): "lost",
        (1, 2, "e"): "gained",
        (1, 2, "c"): "lost",
    }
    text = " ".join(diff.sentences())
    for fact in (
        "more than another random seed can",
        "Old 0 (a, b) is kept. Old 1 (c) splits into new 1 and 2 (e). Old 2 and 3 merge into new 3.",
        "The cells of old 4 and 5 are reshuffled",
        "2 are kept, 1 gained (led by d) and 1 lost (led by b)",
        "50% of the top 20 markers",
    ):
        assert fact in text
    assert diff.in_brief == "You would get 6 clusters as now, with 1 kept, 1 split, 2 merged and 2 reshuffled."


def test_clusters_that_shift_with_the_seed_are_a_cost():
    steady = analysis(np.repeat([0, 1], 50))
    unsteady = replace(analysis(np.repeat([0, 1, 2], [50, 25, 25])), reruns=np.array([[0] * 50 + [1, 2] * 25]))
    diff = vb.Diff("data", "one", "two", **switch_tables(steady, unsteady))
    assert "50% of the cells lie in ones that shift with the seed (now 0%)" in diff.loss_of_steadiness
    assert "Do not read much into new clusters 1 and 2" in " ".join(diff.sentences())
    assert not vb.Diff("data", "two", "one", **switch_tables(unsteady, steady)).loss_of_steadiness


def test_a_pipeline_against_itself_changes_nothing(adata):
    diff = vb.diff(adata, "pearson", "pearson", cells=200)
    assert (diff.ari, len(diff.cells)) == (1, 200) and diff.ari_of_seeds < 1
    assert {*diff.clusters["fate"], *diff.genes["change"], *diff.markers["change"]} == {"kept"}


def test_it_finds_the_true_types_on_the_genes_of_transform():
    cells = vb.simulate("cell_types", cells=300, genes=3000, types=3, fold=6)
    diff = vb.diff(cells, "noise", "pearson+pca[n=5]", resolution=0.3)
    found = diff.cells.set_index("cell").loc[cells.obs_names]
    assert adjusted_rand_score(found["cluster_after"], cells.obs["cell_type"]) > 0.98
    assert abs(diff.ari) < 0.05

    variable = vb.transform(cells, "pearson+pca[n=5]").var.query("highly_variable").index
    assert set(diff.genes.query("change != 'lost'")["gene"]) == set(variable)
    strongest = diff.markers.query("rank_after <= 10")["gene"]
    assert len(strongest) >= 30 and cells.var.loc[strongest, "true_marker"].all()
    on_map = vb.nearest(found[["x_after", "y_after"]].to_numpy(), 5)
    types = cells.obs["cell_type"].to_numpy()
    assert (types[on_map] == types[:, None]).mean() > 0.98


def test_depth_marks_an_artefact_but_not_a_shallow_type():
    cells = vb.simulate("low_rna", cells=600, genes=1500)
    diff = vb.diff(cells, "raw", "pearson+pca[n=5]")
    twinned = diff.clusters.dropna(subset="depth_twin")
    assert set(twinned["side"]) == {"before"} and len(twinned) >= 2
    is_low = (cells.obs.loc[diff.cells["cell"], "cell_type"] == "low_rna").to_numpy()
    of_low_type = pd.Series(is_low).groupby(diff.cells["cluster_before"]).mean() > 0.5
    assert of_low_type.any()
    assert list(of_low_type[twinned["cluster"]]) == list(of_low_type[twinned["depth_twin"]])
    assert "Sequencing depth may be all that sets apart old clusters" in " ".join(diff.sentences())


def test_one_cluster_is_no_error(adata):
    diff = vb.diff(adata[100:], "pearson", "log1p+pca[n=1]", resolution=1e-6)
    assert diff.crosstab.shape[0] == 1 and "one cluster" in repr(diff)


def test_the_command_writes_a_folder_that_opens_again(command, adata):
    adata.write_h5ad("cells.h5ad")
    status, out, _ = command(
        "diff", "cells.h5ad", "scanpy", "pearson+pca[n=5]", "--name", "scanpy", "<Mine>", "--out", "d"
    )
    expected = vb.diff(adata, "scanpy", "pearson+pca[n=5]")
    assert status == 0 and "from <Mine> to Pearson residuals, 5 PCs" in out
    assert vb.Results.read("d").tables["diff"]["ari"].item() == expected.ari

    page = Path("d/report.html").read_text("utf-8")
    assert "&lt;Mine&gt;" in page and "<Mine>" not in page and "vstbench diff cells.h5ad" in page
    Path("d/report.html").unlink()
    assert command("report", "d")[0] == 0
    assert Path("d/report.html").read_text("utf-8") == page


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("missing.h5ad scanpy pearsn", "unknown method 'pearsn'"),
        ("null scanpy pearson --resolution 0", "resolution"),
        ("null scanpy pearson --cells few", "cells"),
        ("null scanpy pearson --name seurat Mine", "unknown method or metric to name 'seurat'"),
        ("null[cells=12,genes=50] scanpy pearson", "scanpy: 12 cells do not have 15 neighbours"),
        ("null[cells=50,genes=50] scanpy constant", "constant: no gene varies"),
    ],
)
def test_refusals(command, arguments, cause):
    status, _, err = command("diff", *arguments.split())
    assert (status, cause in err) == (2, True), err


@pytest.fixture(scope="module")
def cells():
    return vb.simulate("cell_types", cells=250, genes=600, types=4, markers=10)


def test_a_run_has_the_switch_that_it_advises_and_no_other(cells):
    first = vb.run(cells, "raw,log1p", "heldout.neighbours", current="raw")
    (advised,) = vb.compare(first).verdict.query("purpose == 'clustering' and standing == 'recommended'")["method"]
    (switch,) = Findings(as_results(first)).switches.values()
    assert (switch.before, switch.after) == ("raw+pca[n=50]", advised)
    pd.testing.assert_frame_equal(switch.cells, vb.diff(cells, switch.before, advised).cells)
    assert vb.figures.switch([first, first]).axes[0].collections[0].get_offsets().shape == (250, 2)

    better = vb.run(cells, "raw,truth", "heldout.neighbours", current="truth")
    with pytest.raises(vb.Undefined, match="advised switch"):
        vb.figures.switch([better, first])


def test_a_switch_that_fails_costs_the_run_nothing(cells, monkeypatch, caplog):
    monkeypatch.setattr("vstbench.analysing.analysis.umap", lambda *_: 1 / 0)
    scores = vb.run(cells, "raw,log1p", "heldout.neighbours", current="raw")
    assert set(scores["status"]) == {"ok"} and "could not be worked out" in caplog.text
