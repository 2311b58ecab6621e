"""Are effects found that were planted in the user's own counts, over a ladder of strengths?"""

from dataclasses import replace

import numpy as np

from vstbench.datasets.base.compute import Floats
from vstbench.datasets.base.errors import Undefined
from vstbench.datasets.base.parameters import SampleSize
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.matrix.normalised import Normalised
from vstbench.metrics import markers as marker_tests
from vstbench.metrics.base import FROM_ZERO, UNIT, Measurement, Trial, metric, require_variation
from vstbench.metrics.embedding import nearest_of
from vstbench.metrics.markers import GROUP, Contrast, MarkerTest
from vstbench.metrics.pipeline_space import (
    NEIGHBOURS,
    Score,
    judged_cells,
    measurement_of,
    over_components,
    pipeline_scores,
    purity,
)
from vstbench.metrics.suitability import require_molecules
from vstbench.simulations.population import TRUE_MARKER
from vstbench.simulations.strengths import plant_markers, plant_populations

CELLS = 1500
VARIABLE_GENES = 2000

POPULATION = "vstbench population"
CHANGE = "vstbench change"


@metric("planted", "higher", splits=True, bounds=UNIT)
def rare(trial: Trial, cells: SampleSize = CELLS) -> Measurement:
    """The share of a planted rare cell's 15 neighbours that are of its type, over five types of rising strength.

    Parameters
    ----------
    cells : int or "all"
        The most cells to use; of more, a random sample.
    """
    z = trial.shared(_fit_to_populations, cells)
    codes = z.counts.obs[POPULATION].to_numpy()
    planted = np.flatnonzero(codes >= 0)
    samples = trial.samples_of(z.counts.take(planted))

    def purity_of_planted(scores: Floats) -> Score:
        return purity(codes[nearest_of(planted, scores, NEIGHBOURS)], codes[planted], samples)

    return over_components(z.model, pipeline_scores(z), purity_of_planted)


@metric("planted", "higher", splits=True, bounds=UNIT)
def genes(trial: Trial, cells: SampleSize = CELLS) -> Measurement:
    """Of the genes that were changed in planted rare cells, the share that ranks among the 2,000 most variable.

    Parameters
    ----------
    cells : int or "all"
        The most cells to use; of more, a random sample.
    """
    z = trial.shared(_fit_to_populations, cells)
    is_marker = z.counts.var[TRUE_MARKER].to_numpy()
    chosen = z.model.modelled_[z.variable_columns(VARIABLE_GENES)]  # as many for all, or taking more would win
    return Measurement(is_marker[chosen].sum() / is_marker.sum(), len(z), resolution=1 / is_marker.sum())


@metric("planted", "higher", splits=True, bounds=UNIT)
def markers(trial: Trial, cells: SampleSize = marker_tests.CELLS) -> Measurement:
    """The average precision with which Welch's test finds genes changed between two groups that differ in depth.

    Parameters
    ----------
    cells : int or "all"
        The most cells to use; of more, a random sample.
    """
    return measurement_of(trial.shared(precision_for_markers, cells), judged_cells(trial, cells).n_cells)


@metric("planted", "lower", bounds=FROM_ZERO)
def fold_change_error(trial: Trial, cells: SampleSize = marker_tests.CELLS) -> Measurement:
    """The median error in the log2 fold changes of planted genes, once the values are put on a common scale.

    Shifting or scaling a gene's values changes nothing, so z-scores are judged as what they were made from.

    Parameters
    ----------
    cells : int or "all"
        The most cells to use; of more, a random sample.
    """
    z = trial.shared(_marker_values, cells)
    counts = trial.common(_planted_markers, cells).counts
    require_variation(z.values)
    changes = counts.var[CHANGE].to_numpy()
    columns = np.flatnonzero(changes[z.model.modelled_])
    modelled = z.model.modelled_[columns]
    shares = counts.take(genes=modelled).toarray() / counts.depth[:, None]
    is_first = counts.obs[GROUP].to_numpy() == 0
    implied = np.zeros(counts.n_genes)  # a gene that is not modelled shows no change
    implied[modelled] = _implied_changes(z.values.take(genes=columns).toarray(), shares, is_first)
    errors = np.abs(implied - changes)[changes != 0] / np.log(2)
    return Measurement(float(np.median(errors)), counts.n_cells)


def precision_for_markers(trial: Trial, cells: int | str) -> Score:
    z = trial.shared(_marker_values, cells)
    return marker_tests.marker_precision(trial, trial.common(_planted_markers, cells), z)


def _implied_changes(values: Floats, shares: Floats, is_first: np.ndarray) -> Floats:
    """The natural log fold changes that the groups' mean values stand for, by each gene's line of value on share."""
    departures = shares - shares.mean(axis=0)
    slopes = np.einsum("ij,ij->j", values - values[0], departures) / np.einsum("ij,ij->j", departures, departures)
    gaps = values[is_first].mean(axis=0) - values[~is_first].mean(axis=0)
    relative = np.divide(gaps, slopes * shares.mean(axis=0), out=np.zeros_like(gaps), where=slopes > 0)
    # The groups are of one size, so their shares lie half of the gap to either side of the mean.
    return 2 * np.arctanh(np.clip(relative / 2, -0.99, 0.99))


def _fit_to_populations(trial: Trial, cells: int | str) -> Normalised:
    require_molecules(trial)
    return trial.normalise(trial.common(_planted_populations, cells))


def _planted_populations(trial: Trial, cells: int | str) -> Counts:
    host = judged_cells(trial, cells)
    counts, codes, is_marker = plant_populations(host, trial.samples_of(host), trial.rng("populations"))
    counts = replace(counts.annotated(**{POPULATION: codes}), stored_var=counts.var.assign(**{TRUE_MARKER: is_marker}))
    counts = counts.filtered().load()
    if not counts.var[TRUE_MARKER].any():
        raise Undefined("the counts are too few for the planted genes to pass the filter")
    return counts


def _marker_values(trial: Trial, cells: int | str) -> Normalised:
    require_molecules(trial)
    return trial.normalise(trial.common(_planted_markers, cells).counts).marker_values()


def _planted_markers(trial: Trial, cells: int | str) -> MarkerTest:
    host = judged_cells(trial, cells)
    counts, is_first, changes = plant_markers(host, trial.samples_of(host), trial.rng("planted markers"))
    counts = replace(counts, stored_var=counts.var.assign(**{CHANGE: changes}))
    contrast = Contrast(group=0, signs=np.sign(changes), is_clear=np.ones(len(changes), bool))
    return MarkerTest.of(counts, np.where(is_first, 0, 1), [contrast])
