"""scran's size factors, from pools of cells (Lun, Bach and Marioni 2016)."""

import math

import numpy as np

from vstbench.datasets.base.compute import Floats
from vstbench.datasets.base.errors import log
from vstbench.datasets.base.parameters import OptionalColumn
from vstbench.datasets.counts.groups import Groups
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.base import FittedCellsOnly
from vstbench.methods.claims import ORDER, ZEROS
from vstbench.methods.matrix.formula import FormulaValues
from vstbench.methods.matrix.rescaling import rescaled
from vstbench.methods.scaling.formulas import Identity, ShiftedLog
from vstbench.methods.scaling.pool_medians import pool_medians

POOL_SIZES = range(21, 102, 5)
LARGEST_CLUSTER = 3000
PRIOR_WEIGHT = 1e-6


class Scran(FittedCellsOnly):
    """log(1 + count / size factor), with scran's pooled size factors; `clusters` names a column to pool within.

    Parameters
    ----------
    clusters : str, optional
        A column of `obs`. Cells are pooled within each of its groups, and by default all together.
    """

    name = "scran"
    claims = (ORDER, ZEROS)
    ranks_genes_by = "vst"
    has_log_markers = True

    def __init__(self, clusters: OptionalColumn = None) -> None:
        self.clusters = clusters

    def columns_used(self, counts: Counts) -> list[str]:
        Groups.complete(counts.obs, self.clusters, "cluster")
        return [] if self.clusters is None else [str(self.clusters)]

    def learn(self, counts: Counts) -> None:
        self.size_factors_ = pooled_size_factors(counts, self.clusters)

    def apply(self, counts: Counts) -> FormulaValues:
        return FormulaValues(counts, ShiftedLog(1 / self.size_factors_))


def pooled_size_factors(counts: Counts, column: str | None = None) -> Floats:
    """The size factors, with a mean of 1, from pools within each group of a column of `obs`, or of all cells."""
    least_mean = 1.0 if np.median(counts.depth) >= 1e5 else 0.1
    clusters = []
    for cells in Groups.complete(counts.obs, column, "cluster").members:
        n_parts = math.ceil(len(cells) / LARGEST_CLUSTER)
        clusters += [cells[start::n_parts] for start in range(n_parts)]
    factors = np.empty(counts.n_cells)
    profiles = []
    for cells in clusters:
        factors[cells], profile = _within_cluster(counts.take(cells).load(), least_mean)
        profiles.append(profile)
    reference = max(profiles, key=np.count_nonzero)
    for cells, profile in zip(clusters, profiles, strict=True):
        factors[cells] *= _between_clusters(profile, reference, least_mean)
    return factors / factors.mean()


def _within_cluster(counts: Counts, least_mean: float) -> tuple[Floats, Floats]:
    """The cells' size factors, relative to their mean profile, and that profile."""
    shares = rescaled(FormulaValues(counts, Identity()), cell_weight=1 / counts.depth)
    profile = shares.operator().H @ np.full(counts.n_cells, counts.depth.mean() / counts.n_cells)
    kept = np.flatnonzero(profile >= min(least_mean, profile.max()))
    order = np.argsort(counts.depth, kind="stable")
    ring = np.concatenate([order[::2], order[1::2][::-1]])
    ratios = rescaled(shares.take(ring, kept), gene_weight=1 / profile[kept])
    sizes = [size for size in POOL_SIZES if size <= len(ring)]
    if not sizes:
        sizes = list(range(1, len(ring) + 1))

    relative = np.empty(len(ring))
    relative[ring] = _deconvolved(pool_medians(ratios, sizes), sizes, profile[kept].sum())
    failed = relative * counts.depth.mean() <= 1e-3
    if failed.any():
        log.warning("scran: %d size factors were not positive, and follow depth instead", failed.sum())
        relative[failed] = 1 / counts.depth.mean() if failed.all() else np.median(relative[~failed])
    return relative * counts.depth, profile


def _deconvolved(pools: Floats, sizes: list[int], profile_total: float) -> Floats:
    """The factors of the cells on the ring that best add up to those of the pools, which are sizes by starts."""
    # Every pool is a shift of one window around the ring, so the least-squares system is circulant.
    n_cells = pools.shape[1]
    windows = np.fft.rfft(np.arange(n_cells) < np.array(sizes)[:, None])
    prior = np.fft.rfft(np.full(n_cells, PRIOR_WEIGHT / profile_total))
    numerator = (windows * np.fft.rfft(pools)).sum(axis=0) + prior
    denominator = np.sum(np.abs(windows) ** 2, axis=0) + PRIOR_WEIGHT
    return np.fft.irfft(numerator / denominator, n_cells)


def _between_clusters(profile: Floats, reference: Floats, least_mean: float) -> float:
    """The median ratio of two profiles over their abundant genes or, where that fails, the ratio of their totals."""
    total = profile.sum()
    reference_total = reference.sum()
    mean = (profile / total + reference / reference_total) * (total + reference_total) / 4
    used = mean >= least_mean
    if used.any():
        with np.errstate(divide="ignore"):
            factor = np.median(profile[used] / reference[used])
        if 0 < factor < np.inf:
            return float(factor)
    return float(total / reference_total)
