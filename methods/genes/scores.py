"""The ways to rank genes by how much they vary."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from vstbench.datasets.base.compute import Floats, Ints, kernel, total
from vstbench.datasets.base.errors import Undefined, unknown
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.matrix.formula import FormulaValues
from vstbench.methods.matrix.normalised import Normalised
from vstbench.methods.matrix.rescaling import rescaled
from vstbench.methods.matrix.values import Moments
from vstbench.methods.residuals.analytic import DEFAULT_THETA, fit_analytic
from vstbench.methods.residuals.formula import clip_for, depth_residuals
from vstbench.methods.scaling.formulas import Identity, ShiftedLog
from vstbench.methods.trends.local import loess
from vstbench.methods.trends.technical import technical_variance

FEWEST_GENES = 10
SCANPY_BINS = 20

#: The scores that have been computed from the counts alone, which many methods may be handed in turn.
_known_scores: WeakKeyDictionary[Counts, dict[str, Floats]] = WeakKeyDictionary()


def gene_scores(z: Normalised, by: str) -> Floats:
    """For each modelled gene; 0 for a constant one."""
    if by == "variance" or (by == "residual" and z.model.residual):
        return z.values.moments.variance
    if by not in FLAVOURS:
        raise unknown("way to rank genes", by, FLAVOURS)
    known = _known_scores.setdefault(z.counts, {})
    if by not in known:
        known[by] = _OF_COUNTS[by](z.counts)
    return known[by][z.model.modelled_]


def has_enough_for_trend(counts: Counts) -> bool:
    """Whether enough genes vary for each to be compared with others of its abundance."""
    return int(np.count_nonzero(counts.profile.variance > 0)) >= FEWEST_GENES


def biological_variance(logs: Moments) -> Floats:
    """The variance of each gene's logarithms beyond the technical trend, as in scran's `modelGeneVar`."""
    return np.where(logs.squares > 0, logs.variance - technical_variance(logs), 0)


def normalised_dispersion(counts: Counts, target: float) -> Floats:
    """scanpy's `flavor="seurat"`: the z-score of log(variance / mean) among the genes in one bin of abundance.

    The counts of each cell are first scaled to the depth `target`.
    """
    scaled = rescaled(FormulaValues(counts, Identity()), cell_weight=target / counts.depth).moments
    scores = dispersions(scaled)["dispersions_norm"].to_numpy()
    return np.nan_to_num(scores, posinf=0, neginf=0)


def dispersions(scaled: Moments) -> pd.DataFrame:
    """scanpy's columns for counts that are scaled for depth. A constant gene has no dispersion."""
    varying = scaled.squares > 0
    means = np.log1p(scaled.mean)
    bins = pd.cut(means, SCANPY_BINS, labels=False)
    dispersion = pd.Series(np.log(scaled.variance[varying] / scaled.mean[varying]), np.flatnonzero(varying))
    peers = dispersion.groupby(bins[varying])
    z_scores = (dispersion - peers.transform("mean")) / peers.transform("std")
    z_scores = z_scores.where(peers.transform("size") > 1, 1)  # scanpy's score for a gene alone in its bin
    return pd.DataFrame({"means": pd.Series(means), "dispersions": dispersion, "dispersions_norm": z_scores})


def _residual(counts: Counts) -> Floats:
    """The variance of the residuals of `pearson`, with its defaults."""
    scores = np.zeros(counts.n_genes)
    if counts.n_cells > 1:
        fit = fit_analytic(counts, DEFAULT_THETA)
        expressed = counts.take(genes=fit.genes)
        values = depth_residuals(expressed, counts.depth, fit.intercept, fit.slope, fit.theta, clip_for(counts))
        scores[fit.genes] = values.moments.variance
    return scores


def _trend(counts: Counts) -> Floats:
    """The biological component: the variance of `log1p`, with its defaults, beyond the technical trend."""
    logs = FormulaValues(counts, ShiftedLog(counts.depth.mean() / counts.depth))
    return biological_variance(logs.moments)


def _scanpy(counts: Counts) -> Floats:
    """The normalised dispersion at the median depth, which is scanpy's default."""
    return normalised_dispersion(counts, float(np.median(counts.depth)))


def _vst(counts: Counts) -> Floats:
    """Seurat's (Stuart et al. 2019): the variance of the counts, clipped, over that expected at their mean."""
    mean = counts.profile.mean
    variance = counts.profile.variance
    varying = variance > 0
    if not has_enough_for_trend(counts):
        raise Undefined(f"vst fits a curve to at least {FEWEST_GENES} genes that vary, and there are {varying.sum()}")
    expected = np.ones(counts.n_genes)
    expected[varying] = 10 ** loess(np.log10(mean[varying]), np.log10(variance[varying]))
    ceiling = mean + np.sqrt(expected * counts.n_cells)
    clipped = total(counts.map(lambda block, _: _clipped_squares(block.indices, block.data, mean, ceiling)))
    return (variance - clipped / (counts.n_cells - 1)) / expected


#: The rankings that depend on the counts alone. Each scores every gene.
_OF_COUNTS: dict[str, Callable[[Counts], Floats]] = {
    "residual": _residual,
    "vst": _vst,
    "trend": _trend,
    "scanpy": _scanpy,
}
FLAVOURS = ("variance", *_OF_COUNTS)


@kernel
def _clipped_squares(indices: Ints, data: Floats, mean: Floats, ceiling: Floats) -> Floats:
    """What the ceiling takes from each gene's sum of squares about its mean."""
    squares = np.zeros(len(mean))
    for k in range(len(data)):
        gene = indices[k]
        if data[k] > ceiling[gene]:
            squares[gene] += (data[k] - mean[gene]) ** 2 - (ceiling[gene] - mean[gene]) ** 2
    return squares
