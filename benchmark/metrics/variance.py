"""Does a gene's variance still depend on how abundant it is?"""

from dataclasses import replace

import numpy as np

from vstbench.datasets.compute import Floats
from vstbench.datasets.errors import Undefined
from vstbench.datasets.parameters import Fold, SampleSize, Unbounded
from vstbench.metrics.base import Measurement, Trial, gene_table, metric
from vstbench.simulations.designs import matched_null

CELLS = 5000
ROUNDING = 1e-6


@metric("variance", "lower")
def spread(trial: Trial) -> Measurement:
    """The coefficient of variation of the genes' variances. Scaling each gene makes it 0."""
    variance = _variances(trial)
    return Measurement(_beyond_rounding(variance.std() / variance.mean()))


@metric("variance", "lower")
def mean_trend(trial: Trial) -> Measurement:
    """The SD, over six tiers of abundance, of the log10 of the genes' median variance: 0 for a flat trend."""
    genes = gene_table(trial).assign(variance=_variances(trial))
    tiers = genes.groupby("tier").agg(genes=("gene", "count"), gmean=("gmean", "median"), value=("variance", "median"))
    if len(tiers) < 2 or not tiers["value"].all():
        raise Undefined("it needs two tiers of abundance, and most genes of each to vary")
    value = _beyond_rounding(np.log10(tiers["value"]).std(ddof=0))
    return Measurement(value, tables={"variance_by_tier": tiers.reset_index()})


@metric("variance", "lower")
def null_hvg(trial: Trial, fold: Fold = 2, theta: Unbounded = 100, cells: SampleSize = CELLS) -> Measurement:
    """On a null with the same genes and depths, the share of genes that score over twice the median as variable."""
    counts, rng = trial.sample(cells), trial.rng("null")
    null = replace(
        counts.with_blocks(matched_null.design(rng, counts, theta).blocks(rng)), whole=True, stored_truth=None
    )
    scores = trial.normalise(null.filtered().load()).rankings().mean(axis=0)
    if not (scores := scores[~np.isnan(scores)]).any():
        raise Undefined("no gene varies between the cells")
    if (scores < 0).any():
        raise Undefined("the genes' scores are not variances, so no multiple of their median marks a variable gene")
    return Measurement(np.mean(scores > fold * np.median(scores)), counts.n_cells)


def _variances(trial: Trial) -> Floats:
    if not (variance := trial.z.values.moments.variance).any():
        raise Undefined("no gene varies between the cells")
    return variance


def _beyond_rounding(value: float) -> float:
    return value if value > ROUNDING else 0
