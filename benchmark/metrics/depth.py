"""How much of sequencing depth is left in the values?"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy
from scipy.stats import false_discovery_control

from vstbench.datasets.base.compute import Floats, Ints, Selection
from vstbench.datasets.base.errors import Undefined
from vstbench.datasets.base.parameters import Count, Fraction, SampleSize, Several, Share
from vstbench.datasets.counts.matrix import MIN_CELLS, Counts
from vstbench.methods.matrix.values import Values
from vstbench.metrics import embedding
from vstbench.metrics.base import (
    UNIT,
    Measurement,
    Trial,
    defined_mean,
    gene_table,
    large_labels,
    metric,
    require_variation,
)
from vstbench.metrics.pipeline_space import Score, component_choices, over_components, scores_beyond_rounding
from vstbench.metrics.two_sample import two_groups, welch, wilcoxon
from vstbench.simulations.thinning import thin

COMPONENTS = 10
CELLS = 20_000
INJECTED_KEEP = 0.5
INJECTED_SPREAD = 2


class ThinnedHalves(NamedTuple):
    """The values after half of the cells were thinned, and the positions of the cells of each half."""

    values: Values
    thinned: Ints
    untouched: Ints


@metric("depth", "lower", bounds=UNIT)
def gene_correlation(trial: Trial) -> Measurement:
    """The mean, over the genes that vary, of the absolute correlation with log depth."""
    correlation = _correlations(trial.z.values, _log_depth(trial.counts.depth))
    value = defined_mean(np.abs(correlation), "no gene varies between the cells")
    genes = gene_table(trial).assign(variance=trial.z.values.moments.variance, correlation=correlation)
    tiers = genes["correlation"].abs().groupby(genes["tier"]).agg(genes="count", value="mean").reset_index()
    return Measurement(value, tables={"depth_by_gene": genes, "depth_by_tier": tiers})


@metric("depth", "lower", bounds=UNIT)
def cell_sum_r2(trial: Trial) -> Measurement:
    """The squared correlation of a cell's summed values with its depth."""
    _require_varied_depth(trial.counts.depth)
    values = trial.z.values
    sums = values.operator() @ np.ones(values.shape[1])
    mean, squares, n_cells = values.moments
    # The most that a sum's terms can add up to, at float32's precision, as a plug-in may use that.
    rounding = 1e-6 * np.sqrt(len(mean) * (mean**2 + squares / n_cells).sum())
    if sums.std() <= rounding:
        raise Undefined("every cell's values have the same sum, up to rounding")
    return Measurement(np.corrcoef(sums, trial.counts.depth)[0, 1] ** 2)


@metric("depth", "lower", bounds=UNIT)
def pc_r2(trial: Trial, cells: SampleSize = CELLS) -> Measurement:
    """The squared correlation of the first principal component, over all genes, with log depth.

    Parameters
    ----------
    cells : int or "all"
        The most cells to use; of more, a random sample.
    """
    scores, chosen = trial.shared(_scores, COMPONENTS, cells)
    return Measurement(_r_squared(scores[:, :1], _log_depth(trial.counts.depth[chosen])), len(scores))


@metric("depth", "lower", bounds=UNIT)
def leakage(trial: Trial, components: Count = COMPONENTS, cells: SampleSize = CELLS) -> Measurement:
    """The R² of log depth regressed on the first ten principal components, over all genes.

    Parameters
    ----------
    components : int
        How many principal components to take.
    cells : int or "all"
        The most cells to use; of more, a random sample.
    """
    scores, chosen = trial.shared(_scores, components, cells)
    return Measurement(_r_squared(scores, _log_depth(trial.counts.depth[chosen])), len(scores))


@metric("depth", "lower", bounds=UNIT)
def injected(trial: Trial, cells: SampleSize = embedding.CELLS) -> Measurement:
    """With each cell left a random 25-100% of its molecules, how well the components reveal that share, as an R².

    Parameters
    ----------
    cells : int or "all"
        The most cells to use; of more, a random sample.
    """
    thinning = INJECTED_KEEP, INJECTED_SPREAD, cells
    z = trial.shared(embedding.fit_to_thinned, *thinning)
    most = max(component_choices(z.model))
    components = trial.shared(embedding.embedded_thinned, *thinning, z.model.pipeline_genes, most)
    log_share = np.log(z.counts.obs["kept"].to_numpy())

    def beyond_chance(scores: Floats) -> Score:
        """Any predictors explain something, and the more the more there are."""
        n_cells, n_components = scores.shape
        unexplained = (1 - _r_squared(scores, log_share)) * (n_cells - 1) / (n_cells - 1 - n_components)
        return Score(max(1 - unexplained, 0), {})

    return over_components(z.model, components, beyond_chance)


@metric("depth", "lower", bounds=UNIT)
def variance_imbalance(trial: Trial, bins: Several = 5) -> Measurement:
    """The share of the variance that would have to move for it to fall evenly over five bins of depth.

    Parameters
    ----------
    bins : int
        Into how many equal bins the cells are split by depth.
    """
    values = trial.z.values
    log_depth = _log_depth(trial.counts.depth)
    if len(log_depth) < 2 * bins or not values.moments.squares.any():
        raise Undefined(f"it needs {2 * bins} cells, and a gene that varies between them")
    # Ties are broken at random: the order of a file often follows its cell types.
    order = np.lexsort([trial.rng("depth bins").random(len(log_depth)), log_depth])
    cells_by_bin = np.array_split(order, bins)
    moments_by_bin = [values.take(np.sort(cells)).moments for cells in cells_by_bin]
    sizes = np.array([moments.n_cells for moments in moments_by_bin])
    even_shares = sizes / len(log_depth)

    # Genes by bins: how far a bin's mean is from the gene's, and the bin's part of the gene's sum of squares.
    varies = values.moments.squares > 0
    gaps = np.stack([moments.mean - values.moments.mean for moments in moments_by_bin], axis=1)
    squares_within = np.stack([moments.squares for moments in moments_by_bin], axis=1)
    squares = (squares_within + sizes * gaps**2)[varies]
    value = np.abs(squares.sum(axis=0) / squares.sum() - even_shares).sum() / 2

    tiers = gene_table(trial)["tier"][varies]
    tier_squares = _by_tier(squares, tiers).sum()
    shares = tier_squares.div(tier_squares.sum(axis=1), axis=0)
    z_scores = gaps[varies] / np.sqrt(values.moments.variance[varies, None])
    depths = np.array([np.median(trial.counts.depth[cells]) for cells in cells_by_bin])
    tables = {
        "depth_by_tier": ((shares - even_shares).abs().sum(axis=1) / 2).reset_index(name="value"),
        "variance_by_depth": shares.melt(value_name="share", ignore_index=False).reset_index(),
        "expression_by_depth": _expression_by_depth(_by_tier(z_scores, tiers), depths),
    }
    return Measurement(value, tables=tables)


@metric("depth", "lower", bounds=UNIT)
def false_de(trial: Trial, keep: Fraction = 0.5, fdr: Share = 0.05, cells: SampleSize = CELLS) -> Measurement:
    """With half of the cells thinned to 50%, the share of genes that differ between the halves by Welch's test.

    Parameters
    ----------
    keep : float
        The probability with which a thinned cell keeps each molecule.
    fdr : float
        The false discovery rate, by Benjamini and Hochberg's procedure.
    cells : int or "all"
        The most cells to use; of more, a random sample.
    """
    return _discoveries(welch, trial.shared(_thinned_halves, keep, cells), fdr)


@metric("depth", "lower", bounds=UNIT)
def false_de_rank(trial: Trial, keep: Fraction = 0.5, fdr: Share = 0.05, cells: SampleSize = CELLS) -> Measurement:
    """With half of the cells thinned to 50%, the share of genes that differ between the halves by Wilcoxon's test.

    That test also notices when the values of zeros depend on depth.

    Parameters
    ----------
    keep : float
        The probability with which a thinned cell keeps each molecule.
    fdr : float
        The false discovery rate, by Benjamini and Hochberg's procedure.
    cells : int or "all"
        The most cells to use; of more, a random sample.
    """
    return _discoveries(wilcoxon, trial.shared(_thinned_halves, keep, cells), fdr)


@metric("depth", "lower", needs="labels", bounds=UNIT)
def gene_correlation_within_labels(trial: Trial) -> Measurement:
    """The genes' correlation with log depth within each label, free of differences between cell types."""
    rows = []
    for label, cells in large_labels(trial.counts.obs, trial.labels):
        # An absent gene is constant under one method and follows depth exactly under another, so none gets it.
        detected = trial.counts.take(cells).profile.detected[trial.z.model.modelled_]
        values = trial.z.values.take(cells, np.flatnonzero(detected >= MIN_CELLS))
        with suppress(Undefined):
            correlation = _correlations(values, _log_depth(trial.counts.depth[cells]))
            rows.append((label, len(cells), defined_mean(np.abs(correlation), "no gene varies")))
    if not rows:
        raise Undefined("within each label, the depth or the values are constant")
    table = pd.DataFrame(rows, columns=["label", "cells", "value"])
    value = np.average(table["value"], weights=table["cells"])
    return Measurement(value, int(table["cells"].sum()), {"depth_by_label": table})


@metric("depth", "lower", needs="labels", bounds=UNIT)
def leakage_within_labels(trial: Trial, components: Count = COMPONENTS, cells: SampleSize = CELLS) -> Measurement:
    """The leakage that is left once each label's mean is taken from log depth and from the components.

    Parameters
    ----------
    components : int
        How many principal components to take.
    cells : int or "all"
        The most cells to use; of more, a random sample.
    """
    scores, chosen = trial.shared(_scores, components, cells)
    columns = np.c_[np.log(trial.counts.depth[chosen]), scores]  # the target, and then the predictors
    labels = large_labels(trial.counts.obs.iloc[chosen], trial.labels)
    centred = np.vstack([columns[members] - columns[members].mean(axis=0) for _, members in labels])
    if np.abs(centred[:, 0]).max() < 1e-9:
        raise Undefined("within each label, all cells have the same depth")
    return Measurement(_r_squared(centred[:, 1:], centred[:, 0]), len(centred))


def _require_varied_depth(depth: Floats) -> None:
    if np.ptp(depth) <= 1e-6 * depth.max():
        raise Undefined("all cells have the same depth")


def _log_depth(depth: Floats) -> Floats:
    _require_varied_depth(depth)
    return np.log(depth)


def _by_tier(genes_by_bins: Floats, tiers: pd.Series) -> DataFrameGroupBy:
    bins = pd.RangeIndex(1, genes_by_bins.shape[1] + 1, name="bin")
    return pd.DataFrame(genes_by_bins, index=tiers.index, columns=bins).groupby(tiers)


def _expression_by_depth(z_scores: DataFrameGroupBy, depths: Floats) -> pd.DataFrame:
    """The mean and the quartiles of each tier's z-scores in each bin, beside the bin's depth."""
    summaries = {"mean": z_scores.mean(), "low": z_scores.quantile(0.25), "high": z_scores.quantile(0.75)}
    table = pd.DataFrame({name: summary.stack() for name, summary in summaries.items()}).reset_index()
    return table.assign(depth=depths[table["bin"] - 1])


def _correlations(values: Values, target: Floats) -> Floats:
    """Pearson's, for each gene; NaN for a constant one."""
    target = target - target.mean()
    norm = np.sqrt(values.moments.squares * (target @ target))
    return np.divide(values.operator().H @ target, norm, out=np.full(len(norm), np.nan), where=norm > 0)


def _scores(trial: Trial, components: int, cells: int | str) -> tuple[Floats, Selection]:
    values, chosen = trial.sampled_values(cells)
    return scores_beyond_rounding(values, components), chosen


def _r_squared(predictors: Floats, target: Floats) -> float:
    """For centred predictors."""
    if predictors.shape[1] >= len(target) - 1:
        raise Undefined(f"{predictors.shape[1]} components fit any {len(target)} cells exactly")
    target = target - target.mean()
    fitted = predictors @ np.linalg.lstsq(predictors, target, rcond=1e-8)[0]
    return float(fitted @ fitted / (target @ target))


def _thinned_halves(trial: Trial, keep: float, cells: int | str) -> ThinnedHalves:
    counts = trial.common(_half_thinned, keep, cells)
    thinned, untouched = two_groups(counts.obs["thinned"].to_numpy(bool))
    return ThinnedHalves(trial.normalise(counts).values, thinned, untouched)


def _half_thinned(trial: Trial, keep: float, cells: int | str) -> Counts:
    counts = trial.sample(cells)
    rng = trial.rng("thinning")
    is_thinned = trial.samples_of(counts).halves(rng)
    counts = thin(counts, np.where(is_thinned, keep, 1), rng)
    return counts.annotated(thinned=is_thinned).filtered().load()


def _discoveries(test: Callable[[Values, Ints, Ints], Floats], halves: ThinnedHalves, fdr: float) -> Measurement:
    """The share of the genes that a test finds, after Benjamini and Hochberg's correction."""
    require_variation(halves.values)
    adjusted_p = false_discovery_control(test(halves.values, halves.thinned, halves.untouched))
    n_cells, n_genes = halves.values.shape
    return Measurement(np.mean(adjusted_p <= fdr), n_cells, resolution=1 / n_genes)
