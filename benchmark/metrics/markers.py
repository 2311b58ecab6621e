"""Do a method's values find the markers of groups of cells?"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vstbench.datasets.base.compute import Bools, Floats, Ints, in_order, kernel, total
from vstbench.datasets.base.errors import Undefined
from vstbench.datasets.counts.groups import Groups
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.matrix.normalised import Normalised
from vstbench.metrics.base import Trial, require_variation
from vstbench.metrics.pipeline_space import Score
from vstbench.simulations.strengths import FEWEST_MARKERS, log_ratios

CELLS = 2000
FEWEST_TO_FIND_MARKERS = 10
FEWEST_TO_TEST = 3
#: A marker is beyond both of the first two, and a gene that is no marker is within either of the last two.
SURE_ERRORS, SURE_FOLD = 4, 1.5
NULL_ERRORS, NULL_FOLD = 2, 1.2

#: Columns of the annotations of the counts that are tested.
GROUP = "vstbench group"
POSITION = "vstbench position"


class Contrast(NamedTuple):
    """One group against all others."""

    group: int
    #: For each gene: 1 if it is truly higher in the group, -1 if lower, and 0 if it is neither.
    signs: Floats
    #: The genes that count. The others are too doubtful to be either markers or not.
    is_clear: Bools


class MarkerTest(NamedTuple):
    counts: Counts
    contrasts: list[Contrast]

    @classmethod
    def of(cls, counts: Counts, groups: Ints, contrasts: list[Contrast]) -> MarkerTest:
        """The counts are filtered, as a user's would be, and the contrasts follow."""
        var = counts.var.assign(**{POSITION: np.arange(counts.n_genes)})
        counts = replace(counts.load().annotated(**{GROUP: groups}), stored_var=var).filtered().load()
        genes = counts.var[POSITION].to_numpy()
        kept = [Contrast(group, signs[genes], is_clear[genes]) for group, signs, is_clear in contrasts]
        kept = [contrast for contrast in kept if np.count_nonzero(contrast.signs) >= FEWEST_MARKERS]
        if not kept:
            raise Undefined(f"no group of cells has {FEWEST_MARKERS} clear markers to look for")
        return cls(counts, kept)


def cross_checked(deep: Counts, shallow: Counts, groups: Ints, is_tested: Bools) -> MarkerTest:
    """Markers are read from the summed `deep` counts of some cells, and sought in the `shallow` counts of the others.

    A cell whose group is -1 takes no part.
    """
    others = np.flatnonzero(~is_tested & (groups >= 0))
    reference = deep.take(others).load()
    contrasts = []
    for group, size in zip(*np.unique_counts(groups[others]), strict=True):
        if min(size, len(others) - size) >= FEWEST_TO_FIND_MARKERS:
            changes, errors = log_ratios(reference, groups[others] == group)
            sizes = np.abs(changes)
            is_marker = differs_clearly(changes, errors)
            is_null = (sizes < NULL_ERRORS * errors) | (sizes < np.log(NULL_FOLD))
            contrasts.append(Contrast(int(group), np.sign(changes) * is_marker, is_marker | is_null))
    tested = np.flatnonzero(is_tested & (groups >= 0))
    return MarkerTest.of(shallow.take(tested), groups[tested], contrasts)


def differs_clearly(changes: Floats, errors: Floats) -> Bools:
    """For each gene, from its log ratio and that ratio's standard error."""
    sizes = np.abs(changes)
    return (sizes > SURE_ERRORS * errors) & (sizes > np.log(SURE_FOLD))


def marker_precision(trial: Trial, test: MarkerTest, z: Normalised) -> Score:
    """The average precision of genes that are ranked by Welch's t, averaged over the groups. `z` has marker values."""
    require_variation(z.values)
    samples = trial.samples_of(test.counts)
    sums = _sums_by_sample_and_group(z, samples, test.counts.obs[GROUP].to_numpy())
    overall = _mean_precision(sums.sum(axis=0), test.contrasts)
    if overall is None:
        raise Undefined("the groups have too few cells to be tested")
    by_sample = {}
    if len(samples.names) > 1:
        for name, of_sample in zip(samples.names, sums, strict=True):
            precision = _mean_precision(of_sample, test.contrasts)
            if precision is not None:
                by_sample[name] = precision
    return Score(overall, by_sample)


def average_precision(statistics: Floats, signs: Floats) -> float:
    """Down the genes from the largest statistic: the mean, at each true marker, of the share that are right so far.

    A marker in the wrong direction is a false call, and is never found. Ties are broken against the markers.
    """
    is_right = statistics * signs > 0
    ranks = np.flatnonzero(is_right[np.lexsort([is_right, -np.abs(statistics)])]) + 1
    return float((np.arange(1, len(ranks) + 1) / ranks).sum() / np.count_nonzero(signs))


def _sums_by_sample_and_group(z: Normalised, samples: Groups, groups: Ints) -> Floats:
    """Samples by groups by powers (0, 1 and 2) by genes. The values are centred first, to keep their digits."""
    n_samples = len(samples.names)
    n_groups = groups.max() + 1
    places = samples.codes * n_groups + groups
    mean = z.values.moments.mean

    def sums_of(rows: slice) -> Floats:
        return _sums_by_place(np.ascontiguousarray(z.values.rows(rows)), mean, places[rows], n_samples * n_groups)

    sums = np.zeros((n_samples * n_groups, 3, z.counts.n_genes))
    sums[:, 0] = np.bincount(places, minlength=len(sums))[:, None]
    sums[:, 1:, z.model.modelled_] = total(in_order(sums_of, z.values.dense_blocks(2**20)))
    return sums.reshape(n_samples, n_groups, 3, -1)


@kernel
def _sums_by_place(values: Floats, mean: Floats, places: Ints, n_places: int) -> Floats:
    sums = np.zeros((n_places, 2, len(mean)))
    for cell in range(len(values)):
        firsts, squares = sums[places[cell], 0], sums[places[cell], 1]
        for gene in range(len(mean)):
            centred = values[cell, gene] - mean[gene]
            firsts[gene] += centred
            squares[gene] += centred * centred
    return sums


def _mean_precision(sums: Floats, contrasts: list[Contrast]) -> float | None:
    of_all = sums.sum(axis=0)
    precisions = []
    for group, signs, is_clear in contrasts:
        if group < len(sums) and FEWEST_TO_TEST <= sums[group, 0, 0] <= of_all[0, 0] - FEWEST_TO_TEST:
            statistics = _welch_statistics(sums[group], of_all - sums[group])
            precisions.append(average_precision(statistics[is_clear], signs[is_clear]))
    return float(np.mean(precisions)) if precisions else None


def _welch_statistics(first: Floats, second: Floats) -> Floats:
    """From each side's sums of powers; 0 for a gene that is constant."""
    gap = first[1] / first[0] - second[1] / second[0]
    variance = sum((squares - sums**2 / n) / (n - 1) / n for n, sums, squares in (first, second))
    rounding = 1e-12 * (first[2] + second[2]) / (first[0] + second[0])
    error = np.sqrt(np.maximum(variance, rounding))
    return np.divide(gap, error, out=np.zeros_like(gap), where=error > 0)
