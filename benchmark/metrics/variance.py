"""Does a gene's variance show whether it varies, or only how abundant it is?"""

from dataclasses import replace

import numpy as np

from vstbench.datasets.base.compute import Floats
from vstbench.datasets.base.errors import Undefined
from vstbench.datasets.base.parameters import Fold, SampleSize, Unbounded
from vstbench.datasets.counts.matrix import Counts
from vstbench.metrics.base import FROM_ZERO, UNIT, Measurement, Trial, gene_table, metric, require_variation
from vstbench.simulations.designs import matched_null
from vstbench.simulations.planting import plant_differences

CELLS = 5000
ROUNDING = 1e-6


@metric("variance", "lower", bounds=FROM_ZERO)
def spread(trial: Trial) -> Measurement:
    """The coefficient of variation of the genes' variances. Scaling each gene makes it 0."""
    variance = _variances(trial)
    return Measurement(_beyond_rounding(float(variance.std() / variance.mean())))


@metric("variance", "lower", bounds=FROM_ZERO)
def mean_trend(trial: Trial) -> Measurement:
    """The SD, over six tiers of abundance, of the log10 of the genes' median variance: 0 for a flat trend."""
    genes = gene_table(trial).assign(variance=_variances(trial))
    tiers = genes.groupby("tier").agg(genes=("gene", "count"), gmean=("gmean", "median"), value=("variance", "median"))
    if len(tiers) < 2 or not tiers["value"].all():
        raise Undefined("it needs two tiers of abundance, and most genes of each to vary")
    value = _beyond_rounding(np.log10(tiers["value"]).std(ddof=0))
    return Measurement(value, tables={"variance_by_tier": tiers.reset_index()})


@metric("variance", "lower", bounds=UNIT)
def null_hvg(trial: Trial, fold: Fold = 2, theta: Unbounded = 100, cells: SampleSize = CELLS) -> Measurement:
    """On a null with the same genes and depths, the share of genes that score over twice the median as variable.

    Parameters
    ----------
    fold : float
        The multiple of the median score above which a gene counts as variable.
    theta : float
        The inverse overdispersion of the null; `inf` makes it Poisson.
    cells : int or "all"
        The most cells to use; of more, a random sample.
    """
    null = trial.shared(_null, theta, cells)
    scores = trial.normalise(null).rankings().mean(axis=0)
    scores = scores[~np.isnan(scores)]
    if not scores.any():
        raise Undefined("no gene varies between the cells")
    if (scores < 0).any():
        raise Undefined("the genes' scores are not variances, so no multiple of their median marks a variable gene")
    return Measurement(np.mean(scores > fold * np.median(scores)), null.n_cells, resolution=1 / len(scores))


@metric("variance", "higher", bounds=UNIT)
def planted_hvg(trial: Trial, fold: Fold = 4, theta: Unbounded = 100, cells: SampleSize = CELLS) -> Measurement:
    """When 200 genes of that null differ between halves of the cells, their share of the 200 most variable genes.

    Parameters
    ----------
    fold : float
        The largest planted fold change.
    theta : float
        The inverse overdispersion of the null; `inf` makes it Poisson.
    cells : int or "all"
        The most cells to use; of more, a random sample.
    """
    null = trial.shared(_null, theta, cells)
    rng = trial.rng("variable genes")
    is_first = trial.samples_of(null).halves(rng)
    planted, genes, _ = plant_differences(null, is_first, fold, rng)
    z = trial.normalise(planted.take(np.flatnonzero(planted.depth)).load())
    chosen = z.model.modelled_[z.variable_columns(len(genes))]
    if not len(chosen):
        raise Undefined("no gene varies between the cells")
    return Measurement(np.isin(chosen, genes).mean(), len(z), resolution=1 / len(genes))


def _null(trial: Trial, theta: float, cells: int | str) -> Counts:
    """Counts with the sample's abundances and depths, and no differences between the cells."""
    counts = trial.sample(cells)
    rng = trial.rng("null")
    null = counts.with_blocks(matched_null.design(rng, counts, theta).blocks(rng))
    return replace(null, whole=True, stored_truth=None).filtered().load()


def _variances(trial: Trial) -> Floats:
    require_variation(trial.z.values)
    return trial.z.values.moments.variance


def _beyond_rounding(value: float) -> float:
    return value if value > ROUNDING else 0
