"""Judged by molecules that the pipeline never saw. Noise cannot be predicted, so destroying signal gains nothing."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vstbench.datasets.base.compute import Floats, Ints
from vstbench.datasets.base.parameters import Fraction, Positive, SampleSize, Several, Weight
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.matrix.normalised import Normalised
from vstbench.metrics import markers as marker_tests
from vstbench.metrics import planted
from vstbench.metrics.base import UNIT, Measurement, Trial, metric
from vstbench.metrics.embedding import nearest_by_sample
from vstbench.metrics.likeness import AXES, CLIP, FIRST_STEP, Likeness, coarse_clusters
from vstbench.metrics.pipeline_space import (
    CELLS,
    NEIGHBOURS,
    Score,
    judged_cells,
    mean_of_cells,
    measurement_of,
    over_components,
    pipeline_scores,
)
from vstbench.metrics.suitability import require_molecules, require_structure
from vstbench.simulations.thinning import split

SEEN_SHARE = 0.75
PLANTED_WEIGHT = 0.1


class Split(NamedTuple):
    """The same cells and genes in each."""

    #: What a pipeline is given, filtered as a run's input is.
    seen: Counts
    held_out: Counts


@metric("heldout", "higher", splits=True, bounds=UNIT)
def neighbours(
    trial: Trial,
    cells: SampleSize = CELLS,
    axes: Several = AXES,
    clip: Positive = CLIP,
    first_step: Fraction = FIRST_STEP,
    evenness: Weight = 1,
) -> Measurement:
    """How alike a cell's neighbours are in a held-out quarter of the molecules: 0 by chance, and 1 at most.

    Parameters
    ----------
    cells : int or "all"
        The most cells to use; of more, a random sample.
    axes : int
        The number of axes of variation along which cells are compared.
    clip : float
        The largest Pearson residual that a gene can have in a cell.
    first_step : float
        The weight of a cell's own neighbours. Their neighbours have the rest.
    evenness : float
        At 1, a shallow cell counts as much as a deep one. At 0 it counts less, as noise shrinks its likenesses.
    """
    require_molecules(trial)
    require_structure(trial)
    likeness = trial.common(_likeness, cells, axes, clip)
    z, scores = trial.shared(embedded_split, cells)
    samples = trial.samples_of(z.counts)
    weights = likeness.reliability**-evenness

    def agreement(scores: Floats) -> Score:
        by_cell = likeness.of_neighbours(trial.shared(_neighbours, cells, scores.shape[1]), first_step)
        score = mean_of_cells(by_cell, weights, samples)
        return Score(_within_unit(score.overall), {name: _within_unit(part) for name, part in score.by_sample.items()})

    return over_components(z.model, scores, agreement)


@metric("heldout", "higher", splits=True, bounds=UNIT)
def markers(
    trial: Trial, cells: SampleSize = marker_tests.CELLS, planted_weight: Weight = PLANTED_WEIGHT
) -> Measurement:
    """The average precision with which Welch's test finds the markers that other cells show for the same clusters.

    Half of the molecules make coarse clusters, and the other half is tested. Clusters of shallow cells partly follow
    depth, so that a method gains by leaving it in. A small part of the score is therefore that of `planted.markers`.

    Parameters
    ----------
    cells : int or "all"
        The most cells to use; of more, a random sample.
    planted_weight : float
        The weight of `planted.markers`, from 0 to 1.
    """
    require_molecules(trial)
    require_structure(trial)
    of_clusters = trial.shared(_precision_for_clusters, cells)
    of_planted = trial.shared(planted.precision_for_markers, cells)

    def mixed(first: float, second: float) -> float:
        return (1 - planted_weight) * first + planted_weight * second

    samples = [name for name in of_clusters.by_sample if name in of_planted.by_sample]
    by_sample = {name: mixed(of_clusters.by_sample[name], of_planted.by_sample[name]) for name in samples}
    score = Score(mixed(of_clusters.overall, of_planted.overall), by_sample)
    return measurement_of(score, judged_cells(trial, cells).n_cells)


def embedded_split(trial: Trial, cells: int | str) -> tuple[Normalised, Floats]:
    """The method's fit to the molecules that it may see, and its components."""
    z = trial.shared(fit_to_seen, cells)
    return z, pipeline_scores(z)


def fit_to_seen(trial: Trial, cells: int | str) -> Normalised:
    return trial.normalise(trial.common(split_sample, cells).seen)


def split_sample(trial: Trial, cells: int | str) -> Split:
    seen, held_out = split(judged_cells(trial, cells), SEEN_SHARE, trial.rng("held-out molecules"))
    seen = seen.filtered()
    held_out = replace(held_out, kept_cells=seen.kept_cells, kept_genes=seen.kept_genes)
    return Split(seen.load(), held_out.load())


def _within_unit(likeness: float) -> float:
    """Chance can take it a little past either end."""
    return float(np.clip(likeness, *UNIT))


def _neighbours(trial: Trial, cells: int | str, components: int) -> Ints:
    z, scores = trial.shared(embedded_split, cells)
    return nearest_by_sample(scores[:, :components], NEIGHBOURS, trial.samples_of(z.counts))


def _likeness(trial: Trial, cells: int | str, axes: int, clip: float) -> Likeness:
    seen, held_out = trial.common(split_sample, cells)
    return Likeness.of(seen, held_out, trial.samples_of(seen), trial.rng("likeness"), axes, clip)


def _precision_for_clusters(trial: Trial, cells: int | str) -> Score:
    test = trial.common(_markers_of_clusters, cells)
    return marker_tests.marker_precision(trial, test, trial.normalise(test.counts).marker_values())


def _markers_of_clusters(trial: Trial, cells: int | str) -> marker_tests.MarkerTest:
    counts = judged_cells(trial, cells)
    samples = trial.samples_of(counts)
    rng = trial.rng("held-out markers")
    tested, clustered = split(counts, 0.5, rng)
    clusters = coarse_clusters(clustered, samples, rng)
    return marker_tests.cross_checked(counts, tested, clusters, samples.halves(rng))
