import numpy as np
import oracles
import pytest

import vstbench as vb

SMALL = "cell_types[cells=200,genes=300,markers=10]"


def test_every_method_gets_the_filtered_matrix(counts, caplog):
    counts[:2], counts[:, 0], seen = 0, 0, []
    counts[1, 0] = 7  # so this cell is empty only once its gene has gone
    vb.run(counts, lambda y: seen.append(y) or y, "depth.pc_r2")
    np.testing.assert_array_equal(seen[0], oracles.filtered(counts))
    assert f"dropping {500 - seen[0].shape[1]} genes detected in fewer than 5 cells and 2 cells" in caplog.text


def test_replicates_are_halves_of_a_file_and_fresh_draws_of_a_simulation(counts):
    seen = []
    scores = vb.run([counts, SMALL], lambda y: seen.append(y) or y, "depth.pc_r2", replicates=3, seed=5)
    assert scores["origin"].tolist() == ["given", "subsample", "subsample", *["simulated"] * 3]
    assert scores["cells"].tolist() == [300, 150, 150, 200, 200, 200]
    assert scores["value"].nunique() == 6
    assert len(np.unique(seen[1], axis=0)) == 150
    np.testing.assert_array_equal(seen[3], oracles.filtered(vb.simulate(SMALL, seed=5).X.toarray()))


def replicates_by_metric(scores):
    return {
        metric: list(zip(rows["replicate"], rows["origin"], strict=True)) for metric, rows in scores.groupby("metric")
    }


SPLITS = [(number, "split") for number in range(1, 6)]
DRAWS = [(number, "simulated") for number in range(5)]
DECIDING = ["heldout.markers", "heldout.neighbours", "planted.genes"]


def test_a_default_run_of_a_file_repeats_only_the_metrics_that_split(adata):
    scores = vb.run(adata, "raw", truth="type")
    found = replicates_by_metric(scores)
    assert [found.pop(name) for name in DECIDING] == [SPLITS] * 3
    assert found.pop("planted.rare") == SPLITS[:1]
    of_truth = [found.pop(f"known.{name}") for name in ("purity", "protein", "rare", "genes", "markers")]
    assert of_truth == [[(0, "given"), *SPLITS]] * 5
    assert {"known.ari", "depth.injected", "monotonicity.spearman", "stability.hvg_jaccard", "rare.f1"} < set(found)
    assert all(replicates == [(0, "given")] for replicates in found.values())
    assert set(scores["cells"]) == {300}
    assert scores.query("metric == 'heldout.neighbours'")["value"].nunique() == 5


def test_a_default_run_of_a_simulation_draws_again_only_for_the_metrics_that_split():
    found = replicates_by_metric(vb.run(SMALL, "raw"))
    assert [found.pop(name) for name in DECIDING] == [DRAWS] * 3
    assert all(replicates == DRAWS[:1] for replicates in found.values())


def test_a_number_of_replicates_holds_for_every_metric(adata):
    scores = vb.run({"file": adata, "drawn": SMALL}, "raw", "heldout.neighbours,depth.injected", replicates=3)
    of_file = scores.query("dataset == 'file'")
    assert replicates_by_metric(of_file) == {
        "heldout.neighbours": [(0, "given"), *SPLITS[:2]],
        "depth.injected": [(0, "given"), (1, "subsample"), (2, "subsample")],
    }
    assert set(zip(of_file["origin"], of_file["cells"], strict=True)) == {
        ("given", 300),
        ("split", 300),
        ("subsample", 150),
    }
    assert list(replicates_by_metric(scores.query("dataset == 'drawn'")).values()) == [DRAWS[:3]] * 2


@pytest.mark.parametrize("is_file", [True, False])
def test_a_replicate_is_the_same_however_many_there_are(adata, is_file):
    few, default = (
        vb.run(adata if is_file else SMALL, "raw", "planted.rare", replicates=n).set_index("replicate")["value"]
        for n in (3, None)
    )
    assert few[[1, 2]].tolist() == default[[1, 2]].dropna().tolist()
