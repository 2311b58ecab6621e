"""Each metric must notice the fault that it is there to find, and more so as the fault grows."""

import numpy as np
import oracles
import pytest
from scipy.stats import binom

import vstbench as vb
from vstbench import catalogue

TYPES = "cell_types[cells=400,genes=800,types=4,markers=15,fold=3]"
WALK = "random_walk[cells=400,genes=800]"
RARE = "rare[cells=400,genes=800,size=20,fold=5]"
NULL = "null[cells=400,genes=800]"
#: More genes than a pipeline keeps.
WIDE = "cell_types[cells=300,genes=4000,types=4,markers=15,fold=3]"


def graded(name, parameter, *levels):
    return ["log1p", *(f"{name}[{parameter}={level}]" for level in levels)]


class Faulty(vb.Method):
    """Pearson residuals with one fault, of a given strength."""

    gene_parameters = ("share",)

    def __init__(self, fault="", strength=0):
        self.fault = fault
        self.strength = strength

    def learn(self, counts):
        # A fit that sees only some of the cells.
        seen = counts.toarray()[:: self.strength if self.fault == "unsteady" else 1]
        self.share_ = (seen.sum(axis=0) + 0.5) / seen.sum()

    def apply(self, counts):
        mu, s = np.outer(counts.depth, self.share_), self.strength
        z = (counts.toarray() - mu) / np.sqrt(mu + mu**2 / 100)
        faults = {
            "abundance": lambda: z * (1e3 * self.share_) ** s,
            "query": lambda: z - s * z.mean(axis=0),
            "depth": lambda: z + s * np.log(counts.depth / 2500)[:, None],
            "spread": lambda: z * (counts.depth[:, None] / 2500) ** s,
            "sum": lambda: z + s * (counts.toarray() > 0).mean(axis=1, keepdims=True) * (np.arange(z.shape[1]) % 2),
        }
        return faults.get(self.fault, lambda: z)()


def faulty(fault, *levels):
    return [Faulty(), *(Faulty(fault, level) for level in levels)]


NOISE, SHUFFLED = graded("noise", "share", 0.5, 1), graded("shuffled", "share", 0.3, 1)
FAULTS = {
    "monotonicity.violations": (TYPES, NOISE),
    "monotonicity.violations_detected": (TYPES, NOISE),
    "monotonicity.spearman": (TYPES, NOISE),
    "depth.gene_correlation": (NULL, graded("leaky", "strength", 0.5, 1)),
    "depth.gene_correlation_within_labels": (TYPES, graded("leaky", "strength", 0.5, 1)),
    "depth.cell_sum_r2": (NULL, faulty("depth", 0.05, 0.2)),
    "depth.pc_r2": (TYPES, graded("leaky", "strength", 0.5, 1)),
    "depth.leakage": (TYPES, graded("leaky", "strength", 0.5, 1)),
    "depth.leakage_within_labels": (TYPES, graded("leaky", "strength", 0.5, 1)),
    "depth.injected": (TYPES, faulty("depth", 0.1, 0.5)),
    "depth.variance_imbalance": (NULL, faulty("spread", 0.2, 0.5)),
    "depth.false_de": (NULL, graded("leaky", "strength", 0.5, 1)),
    "depth.false_de_rank": (NULL, graded("leaky", "strength", 0.5, 1)),
    "variance.spread": (NULL, faulty("abundance", 0.2, 0.5)),
    "variance.mean_trend": (NULL, faulty("abundance", 0.2, 0.5)),
    "variance.null_hvg": (TYPES, faulty("abundance", 0.2, 0.5)),
    "variance.planted_hvg": (TYPES, graded("noise", "share", 0.6, 1)),
    "stability.parameter_sd": (TYPES, faulty("unsteady", 4, 16)),
    "stability.hvg_jaccard": (TYPES, NOISE),
    "stability.output_rmse": (TYPES, NOISE),
    "neighbours.gene_halves": (WALK, NOISE),
    "neighbours.thinning": (WALK, NOISE),
    "neighbours.label_f1": (TYPES, SHUFFLED),
    "de.power": (NULL, SHUFFLED),
    "de.fold_change_distortion": (NULL, graded("shuffled", "share", 0.7, 1)),
    "rare.f1": (RARE, SHUFFLED),
    "rare.marker_recall": (RARE, faulty("abundance", -0.03, -1)),
    "power.rare[sizes=30,folds=16]": (TYPES, SHUFFLED),
    "truth.neighbours": (WALK, SHUFFLED),
    "truth.hvg_precision": (TYPES, faulty("abundance", 0.2, 1)),
    "truth.hvg_recall": (TYPES, faulty("abundance", 0.2, 1)),
    "projection.depth_shift": (TYPES, faulty("depth", 1, 3)),
    "projection.missing_genes_shift": (TYPES, faulty("sum", 30, 100)),
    "projection.one_type_shift": (TYPES, faulty("query", 0.5, 1)),
    "heldout.neighbours": (TYPES, SHUFFLED),
    "heldout.markers": (TYPES, SHUFFLED),
    "planted.rare": (TYPES, SHUFFLED),
    "planted.genes": (WIDE, faulty("abundance", -0.2, -1)),
    "planted.markers": (TYPES, SHUFFLED),
    "planted.fold_change_error": (TYPES, graded("leaky", "strength", 0.5, 1)),
}
#: Those of the metrics that need `truth=`, with the truth that each is given.
FAULTS_BY_TRUTH = {
    "known.purity": (TYPES, "cell_type", SHUFFLED),
    "known.ari": (TYPES, "cell_type", SHUFFLED),
    "known.protein": (TYPES, "protein", SHUFFLED),
    "known.rare": ("rare[cells=400,genes=800,size=12,fold=5]", "cell_type", SHUFFLED),
    "known.genes": (WIDE, "cell_type", faulty("abundance", -0.2, -1)),
    "known.markers": (TYPES, "cell_type", SHUFFLED),
}


def merits(data, methods, metric, **options):
    scores = vb.run(data, methods, metric, replicates=1, **options)
    return scores["value"] * np.where(scores["better"] == "higher", 1, -1)


@pytest.mark.parametrize("metric", FAULTS)
def test_a_metric_gets_worse_as_the_fault_grows(metric):
    data, methods = FAULTS[metric]
    sound, mild, severe = merits(data, methods, metric)
    assert sound > mild > severe


@pytest.mark.parametrize("metric", FAULTS_BY_TRUTH)
def test_a_metric_of_the_truth_gets_worse_as_the_fault_grows(metric):
    data, truth, methods = FAULTS_BY_TRUTH[metric]
    adata = vb.simulate(data)
    codes = adata.obs["cell_type"].cat.codes
    adata.obsm["protein"] = np.random.default_rng(0).poisson(5 + 50 * np.eye(codes.max() + 1)[codes])
    sound, mild, severe = merits(adata, methods, metric, truth=truth)
    assert sound > mild > severe


def test_every_metric_has_its_fault():
    with_faults = {name.partition("[")[0] for name in FAULTS | FAULTS_BY_TRUTH}
    assert with_faults | {"cost.seconds", "cost.peak_mb"} == set(catalogue.metrics())


def test_cost_grows_with_waste(counts, monkeypatch):
    clock = [0]
    monkeypatch.setattr("vstbench.metrics.cost.time.perf_counter", lambda: clock[0])

    def wasteful(level):
        def method(y):
            clock[0] += level
            return y + np.ones(10**7 * level + 1)[0]

        return method

    scores = vb.run(counts, {level: wasteful(level) for level in range(3)}, "cost")
    assert (np.diff(scores["value"].to_numpy().reshape(3, 2), axis=0) > 0).all()


@pytest.mark.parametrize("method", ["log1p", "pearson"])
def test_false_de_holds_its_error_rate_where_nothing_is_thinned(method):
    """With no effect at all, Benjamini-Hochberg's rate is the chance of any discovery."""
    draws = 100
    scores = vb.run(
        "cell_types[cells=200,genes=300,markers=10]",
        method,
        "depth.false_de[keep=1],depth.false_de_rank[keep=1]",
        replicates=draws,
    )
    assert set(scores["status"]) == {"ok"}
    assert (scores.groupby("metric")["value"].agg(np.count_nonzero) <= binom.ppf(0.99, draws, 0.05)).all()


@pytest.mark.parametrize("data", [TYPES, RARE, WALK])
def test_no_control_that_destroys_the_signal_comes_out_on_top(data):
    """By the mean rank over the default metrics, and over their families. A score that is undefined ranks last."""
    scores = vb.run(data, ["log1p", "standardised", "pflogpf", "pearson"], controls=True, replicates=1)
    assert "failed" not in set(scores["status"])
    merit = scores["value"] * np.where(scores["better"] == "higher", 1, -1)
    scores["rank"] = merit.groupby(scores["metric"]).rank(ascending=False, na_option="bottom")
    by_metric = scores.groupby("method")["rank"].mean()
    by_family = (
        scores.groupby(["method", scores["metric"].str.partition(".")[0]])["rank"].mean().groupby("method").mean()
    )
    assert {by_metric.idxmin(), by_family.idxmin()}.isdisjoint(["constant", "noise", "shuffled"])


def test_the_controls_are_what_they_say(counts):
    logged, depth = oracles.log1p(counts), counts.sum(axis=1, keepdims=True)
    assert (vb.normalize(counts, "constant")[:] == 1).all()
    np.testing.assert_allclose(
        vb.normalize(counts, "leaky[strength=0.5]"), np.log1p(counts * np.sqrt(depth.mean() / depth))
    )
    noise, mixed = vb.normalize(counts, "noise")[:], vb.normalize(counts, "noise[share=0.25]")[:]
    assert (noise.mean(), noise.std()) == pytest.approx((0, 1), abs=0.01)
    np.testing.assert_allclose(mixed, noise / 4 + 0.75 * logged, atol=1e-12)
    shuffled = vb.normalize(counts, "shuffled[share=0.4]")[:]
    np.testing.assert_allclose(np.sort(shuffled, axis=0), np.sort(logged, axis=0))
    assert (np.abs(shuffled - logged).max(axis=1) > 1e-9).sum() == 120


@pytest.mark.parametrize("data", [TYPES, WALK])
def test_the_truth_follows_a_file_and_every_selection(data, tmp_path):
    (adata := vb.simulate(data)).write_h5ad(tmp_path / "a.h5ad")
    fractions = (
        adata.layers["true_fractions"] if data == WALK else adata.varm["true_fractions"][adata.obs["cell_type"]].T
    )
    expected = np.log(np.maximum(np.asarray(fractions, float), 1e-12))[::3, ::-2]
    np.testing.assert_allclose(vb.normalize(vb.read(tmp_path / "a.h5ad")[::3, ::-2], "truth"), expected, rtol=1e-6)


def test_the_truth_scores_best_on_signal():
    scores = vb.run(TYPES, "truth", "truth,rare.f1,de,neighbours.label_f1").set_index("metric")["value"]
    assert scores.pop("de.fold_change_distortion") < 0.05
    assert (scores.drop(["truth.hvg_precision", "de.power"]) == 1).all()


def test_controls_join_a_run_and_are_never_marked_best(command, adata, no_workers):
    adata.write_h5ad("a.h5ad")
    status, out, _ = command(
        "run", "a.h5ad", "--methods", "log1p", "--controls", "--metrics", "depth.leakage", "--replicates", 4, "--tables"
    )
    out = out.partition("subsamples")[2]
    header, row = (
        next(line.split() for line in out.splitlines() if line.startswith(word)) for word in ("metric", "depth.l")
    )
    assert (status, header[1:]) == (0, ["log1p", "raw", "constant", "noise", "shuffled", "leaky"])
    assert ["*" in cell for cell in row[2:]] == [True, *[False] * 5]
