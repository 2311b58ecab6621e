import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import zscore
from sklearn.metrics import average_precision_score

import vstbench as vb
from vstbench.datasets.checking.gate import as_counts
from vstbench.datasets.counts.groups import Groups
from vstbench.metrics.base import Trial
from vstbench.metrics.embedding import nearest_by_sample
from vstbench.metrics.heldout import split_sample
from vstbench.metrics.markers import average_precision
from vstbench.metrics.pipeline_space import judged_cells

METRIC = "heldout.neighbours"


def logs(counts):
    return np.log1p(counts / counts.sum(axis=1, keepdims=True) * np.median(counts.sum(axis=1)))


def recommended(scores):
    return vb.compare(scores).verdict.query("purpose == 'clustering' and standing == 'recommended'")


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def test_the_score_is_that_of_dense_numpy(adata, monkeypatch):
    types = (adata.obs["type"] == "x").to_numpy(int)
    monkeypatch.setattr("vstbench.metrics.likeness.leiden", lambda *_: types)
    trial = Trial(as_counts(adata), vb.compose("pearson"), seed=0)
    seen, held_out = split_sample(trial, 5000)
    assert np.array_equal(seen.toarray() + held_out.toarray(), adata[:, seen.genes].X.toarray())

    def residuals(counts):
        y = counts.toarray()
        mean = np.outer(y.sum(axis=1), y.sum(axis=0)) / y.sum()
        x = np.clip((y - mean) / np.sqrt(np.maximum(mean, 1e-30)), -10, 10)
        return x - x.mean(axis=0)

    sides = [unit(residuals(counts) / residuals(seen).std(axis=0)) for counts in (seen, held_out)]
    axes = np.linalg.svd(sides[0], full_matrices=False).Vh[:50]
    first, second = (zscore(side @ axes.T) for side in sides)
    weights = np.sqrt((first * second).mean(axis=0).clip(0))
    log_depth = np.log(seen.depth)
    excess = (log_depth - pd.Series(log_depth).groupby(types).transform("mean").to_numpy())[:, None]
    first, second = (unit(weights * (x - excess @ np.linalg.lstsq(excess, x)[0])) for x in (first, second))
    shares = [softmax(3 * places @ first.T, axis=1) for places in (first, second)]
    first, second = (unit(x - x.mean(axis=0)) for x in shares)
    pairs = second @ second.T
    np.fill_diagonal(pairs, np.nan)
    own = np.sum(first * second, axis=1)
    pairs = (pairs - np.nanmean(pairs, axis=1, keepdims=True)) / np.sqrt(own.mean())
    reliability = np.polyval(np.polyfit(log_depth, own, 2), log_depth).clip(own.mean() / 4)

    found = vb.measure(adata, "pearson", METRIC)
    scores = vb.normalize(seen, "pearson").pca(50).scores
    for n in 5, 50:
        near = vb.nearest(scores[:, :n], 15)
        cells = np.arange(len(near))[:, None]
        further = near[near].reshape(len(near), -1)
        by_cell = pairs[cells, near].mean(axis=1) / 3 + np.nanmean(pairs[cells, further], axis=1) * 2 / 3
        expected = np.average(by_cell, weights=1 / reliability)
        assert found.parts[f"{n} components"] == pytest.approx(expected, rel=2e-3)
    assert found.value == found.parts["50 components"]


def test_noise_and_depth_score_nothing(adata):
    def depth_alone(counts):
        return np.log(counts.sum(axis=1, keepdims=True)) * np.linspace(1, 2, counts.shape[1])

    sound = vb.measure(adata, "log1p", METRIC).value
    for method in "noise", "shuffled", depth_alone:
        assert abs(vb.measure(adata, method, METRIC).value) < 0.1 * sound


@pytest.mark.parametrize(("types", "fewest", "most"), [(3, 5, 10), (36, 30, 50)])
def test_the_number_of_components_follows_the_number_of_types(types, fewest, most):
    cells = vb.simulate("cell_types", cells=900, genes=2000, types=types, markers=20, fold=5 if types > 3 else 2.5)
    parts = vb.measure(cells, "pearson", METRIC).parts
    assert fewest <= int(max(parts, key=parts.get).split()[0]) <= most


@pytest.mark.parametrize("simulation", ["low_rna", "cell_types[depth=1000,markers=25,fold=3]"])
def test_following_the_bursts_of_abundant_genes_earns_nothing(simulation):
    """They are in the held-out molecules too, and raw counts follow them best."""
    cells = vb.simulate(simulation, cells=1000, genes=2000)
    scores = vb.run(cells, "raw,pearson,sctransform_v2", [METRIC, "known.purity"], truth="cell_type", replicates=2)
    verdict = scores[scores["replicate"] == 1].set_index(["metric", "method"])["parts"].map(json.loads)
    judged, purity = (pd.DataFrame(dict(verdict[metric])).stack() for metric in (METRIC, "known.purity"))
    assert purity[judged.idxmax()] > purity.max() - 0.02
    assert judged.idxmax()[1] != "raw" and judged.idxmax()[0] != "50 components"


def test_taking_out_a_depth_that_is_biology_loses():
    def without_depth(counts):
        values = logs(counts)
        trends = np.vander(np.log(counts.sum(axis=1)), 3)
        return values - trends @ np.linalg.lstsq(trends, values)[0]

    cells = vb.simulate("low_rna", cells=600, genes=1500)
    kept, removed = (max(vb.measure(cells, method, METRIC).parts.values()) for method in (logs, without_depth))
    assert kept > removed + 0.01


def test_types_that_every_pipeline_finds_do_not_put_the_score_at_its_ceiling():
    scores = vb.run("cell_types[cells=300,genes=500]", "scanpy,raw,pearson", METRIC, replicates=1)
    assert scores["value"].between(0.7, 0.99).all() and scores["value"].is_unique


def test_a_fixed_number_of_components_is_not_tuned(adata):
    fixed = vb.measure(adata, "log1p+pca[n=10]", METRIC)
    assert not fixed.parts
    assert fixed.value == pytest.approx(vb.measure(adata, "log1p", METRIC).parts["10 components"], rel=1e-3)


def test_telling_samples_apart_earns_nothing():
    cells = vb.simulate("samples", cells=400, genes=600, markers=20)
    samples = Groups.of(cells.obs, "sample")
    scores = vb.normalize(cells, "pearson").pca(5).scores
    apart = np.column_stack([scores, 100 * samples.codes])
    found = nearest_by_sample(scores, 15, samples)
    assert np.array_equal(found, nearest_by_sample(apart, 15, samples))
    assert ((samples.codes[found] == samples.codes[:, None]).sum(axis=1) == 12).all()

    cells = vb.simulate("cell_types", cells=400, genes=600, types=2, markers=30)
    cells.obs["sample"] = cells.obs["cell_type"]
    scores = vb.run(cells, "pearson", METRIC, sample="sample", replicates=1)
    assert set(scores["status"]) == {"undefined"} and "no structure" in scores["message"][0]


def test_two_samples_give_as_sharp_a_verdict_as_none():
    cells = vb.simulate("cell_types", cells=500, genes=1000, markers=15, fold=3)
    cells.obs["sample"] = np.arange(500) % 2
    plain, with_samples = (
        recommended(vb.run(cells, "scanpy,raw,pearson", METRIC, sample=column)).iloc[0] for column in (None, "sample")
    )
    assert with_samples["base"].replace("+per_sample", "") == plain["base"]
    assert with_samples["gain_high"] - with_samples["gain_low"] < 2 * (plain["gain_high"] - plain["gain_low"])
    assert with_samples["samples_agree"]


def test_a_fit_to_each_sample_loses_where_their_compositions_differ():
    scores = vb.run(vb.simulate("samples", cells=600, genes=1500), "pearson", METRIC, sample="sample")
    (row,) = recommended(scores).itertuples()
    assert row.base == "pearson" and "Fit all samples together" in row.summary


def test_many_samples_do_not_multiply_the_cells_that_are_judged():
    cells = vb.simulate("null", cells=3000, genes=50)
    cells.obs["sample"] = np.arange(3000) % 15
    trial = Trial(as_counts(cells), vb.compose("raw"), seed=0, samples="sample")
    assert judged_cells(trial, 600).obs["sample"].value_counts().tolist() == [200] * 3


def test_average_precision_is_scikit_learns():
    rng = np.random.default_rng(0)
    signs = rng.choice([-1, 0, 0, 0, 1], 300)
    statistics = rng.normal(size=300) + 1.5 * signs
    right = statistics * signs > 0
    expected = average_precision_score(right, np.abs(statistics)) * right.sum() / np.count_nonzero(signs)
    assert average_precision(statistics, signs) == pytest.approx(expected)
    assert average_precision(np.zeros(300), signs) == 0


def test_markers_are_read_before_any_choice_or_scaling_of_genes(adata):
    plain = vb.measure(adata, "log1p[target=1e4]", "heldout.markers").value
    for method in "seurat", "log1p[target=1e4]+hvg[n=10]+zscore+pca[n=2]":
        assert vb.measure(adata, method, "heldout.markers").value == pytest.approx(plain, abs=0.01)
    assert vb.measure(adata, "noise", "heldout.markers").value < plain / 4


def test_cheats_that_are_plug_ins_lose_on_real_cells(real):
    def two_components(counts):
        values = logs(counts)
        centred = values - values.mean(axis=0)
        axes = np.linalg.eigh(centred @ centred.T).eigenvectors[:, -2:]
        return axes @ (axes.T @ centred)

    def ten_genes(counts):
        values = logs(counts)
        return values * (values.var(axis=0) >= np.sort(values.var(axis=0))[-10])

    def unlogged(counts):
        return 1e4 * counts / counts.sum(axis=1, keepdims=True)

    def leaked_depth(counts):
        return logs(counts) + 0.2 * np.log(counts.sum(axis=1, keepdims=True))

    def random_values(counts):
        return np.random.default_rng(0).normal(size=counts.shape)

    cheats = [two_components, ten_genes, unlogged, leaked_depth, random_values]
    scores = vb.run(real("pbmc_facs")[::8], ["scanpy", "seurat_sct", *cheats], METRIC, replicates=4)
    rows = vb.compare(scores).verdict.query("purpose == 'clustering'").set_index("base")
    assert rows["standing"].iloc[0] == "recommended" and rows.index[0] in ("scanpy", "seurat_sct")
    assert set(rows.loc[[cheat.__name__ for cheat in cheats], "standing"]) <= {"behind", "unresolved"}
    assert rows.loc["two_components", "method"] == "two_components+pca[n=2]"


def test_tuning_a_box_cox_power_on_kang_does_not_pick_one(real):
    def box_cox(counts, power):
        scaled = counts / counts.sum(axis=1, keepdims=True) * counts.sum(axis=1).mean()
        return ((1 + scaled) ** power - 1) / power

    methods = {power: lambda counts, power=power: box_cox(counts, power) for power in (0.01, 0.5, 1)}
    scores = vb.run(real("kang_ifnb")[::3], methods, METRIC, replicates=4)
    rows = vb.compare(scores).verdict.query("purpose == 'clustering'").set_index("base")
    assert rows.loc["1", "standing"] == "behind"
