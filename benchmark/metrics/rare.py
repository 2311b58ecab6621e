"""Can a rare population be found after normalisation?"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from vstbench.datasets.base.compute import EVERY, Bools, Floats, Selection
from vstbench.datasets.base.errors import Undefined
from vstbench.datasets.base.parameters import Count, OptionalCount, OptionalFold, SampleSize
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.matrix.normalised import Normalised
from vstbench.methods.matrix.pca import principal_components
from vstbench.methods.matrix.values import Values
from vstbench.metrics.base import UNIT, Measurement, Trial, marked, metric, top_genes
from vstbench.metrics.embedding import CELLS, nearest
from vstbench.simulations.planting import FOLD, KINDS, plant
from vstbench.simulations.population import TRUE_MARKER, TRUE_RARE

KNOWN = "known"


class Case(NamedTuple):
    """A population, after normalisation and the choice of genes."""

    kind: str
    is_rare: Bools
    n_markers: int
    markers_found: int
    values: Values


@metric("rare", "higher", bounds=UNIT)
def f1(
    trial: Trial,
    size: OptionalCount = None,
    fold: OptionalFold = None,
    genes: OptionalCount = None,
    cells: SampleSize = CELLS,
    components: Count = 50,
    neighbours: Count = 15,
) -> Measurement:
    """How well a vote of 15 neighbours finds a rare population, as an F1 score. Unless one is known, it is planted.

    Parameters
    ----------
    size : int, optional
        How many rare cells to plant. By default 2% of the cells, but at least 20.
    fold : float, optional
        The fold change of the planted markers, by default 10. With neither this nor `size`, a known population is
        used if there is one.
    genes : int, optional
        How many variable genes to choose. By default 2,000, but at most a quarter of the genes.
    cells : int or "all"
        The most cells to use; of more, a random sample.
    components : int
        How many principal components to take.
    neighbours : int
        How many neighbours vote.
    """
    cases = trial.shared(_cases, size, fold, genes, cells)
    values = []
    for case in cases:
        scores = principal_components(case.values, components).scores
        values.append(vote_f1(scores, case.is_rare, neighbours))
    f1_of_one_cell = 2 / (cases[0].is_rare.sum() + 1)
    return _mean_over_kinds(cases, values, resolution=f1_of_one_cell)


@metric("rare", "higher", bounds=UNIT)
def marker_recall(
    trial: Trial,
    size: OptionalCount = None,
    fold: OptionalFold = None,
    genes: OptionalCount = None,
    cells: SampleSize = CELLS,
) -> Measurement:
    """The share of a rare population's markers that are picked as variable. Unless one is known, it is planted.

    Parameters
    ----------
    size : int, optional
        How many rare cells to plant. By default 2% of the cells, but at least 20.
    fold : float, optional
        The fold change of the planted markers, by default 10. With neither this nor `size`, a known population is
        used if there is one.
    genes : int, optional
        How many variable genes to choose. By default 2,000, but at most a quarter of the genes.
    cells : int or "all"
        The most cells to use; of more, a random sample.
    """
    cases = trial.shared(_cases, size, fold, genes, cells)
    if not all(case.n_markers for case in cases):
        raise Undefined("none of the population's markers is known, or detected in enough cells to pass the filter")
    recalls = [case.markers_found / case.n_markers for case in cases]
    fewest_markers = min(case.n_markers for case in cases)
    return _mean_over_kinds(cases, recalls, resolution=1 / fewest_markers)


def _cases(trial: Trial, size: int | None, fold: float | None, genes: int | None, cells: int | str) -> list[Case]:
    """The known population, unless there is none or a planted one's size or fold change is asked for."""
    if TRUE_RARE in trial.counts.obs and size is None and fold is None:
        return [_case(KNOWN, trial.counts, trial.z, _around_the_rare(trial, cells), genes)]
    cases = []
    for kind in KINDS:
        planted = trial.common(_planted, kind, size, fold or FOLD, cells)
        cases.append(_case(kind, planted, trial.normalise(planted), EVERY, genes))
    return cases


def _planted(trial: Trial, kind: str, size: int | None, fold: float, cells: int | str) -> Counts:
    return plant(trial.sample(cells), kind, size, fold, trial.rng("planting"), trial.samples).filtered().load()


def _around_the_rare(trial: Trial, cells: int | str) -> Selection:
    """A sample that keeps a known population whole, up to half of the sample: or it might hold none of it."""
    is_rare = marked(trial.counts.obs, TRUE_RARE)
    if isinstance(cells, str) or cells >= len(is_rare):
        return EVERY
    order = trial.rng("sample").permutation(len(is_rare))
    rare = order[is_rare[order]][: cells // 2]
    common = order[~is_rare[order]][: cells - len(rare)]
    return np.sort(np.concatenate([rare, common]))


def _case(kind: str, counts: Counts, z: Normalised, cells: Selection, genes: int | None) -> Case:
    columns = np.sort(z.variable_columns(top_genes(counts, genes)))
    values = z.values.take(cells, columns)
    is_marker = marked(counts.var, TRUE_MARKER)
    return Case(
        kind=kind,
        is_rare=marked(counts.obs, TRUE_RARE)[cells],
        n_markers=int(is_marker.sum()),
        markers_found=int(is_marker[z.model.modelled_[columns]].sum()),
        values=values,
    )


def vote_f1(scores: Floats, is_rare: Bools, neighbours: int) -> float:
    """Each cell is called by the majority of its neighbours, itself left out."""
    if min(is_rare.sum(), (~is_rare).sum()) <= neighbours // 2 + 1:
        raise Undefined(f"{is_rare.sum()} rare cells of {len(is_rare)} cannot win a vote of {neighbours} neighbours")
    rare_votes = is_rare[nearest(scores, neighbours)].sum(axis=1)
    called = 2 * rare_votes > neighbours
    return float(2 * (called & is_rare).sum() / (called.sum() + is_rare.sum()))


def _mean_over_kinds(cases: list[Case], values: list[float], resolution: float) -> Measurement:
    rows = [(case.kind, case.is_rare.sum(), case.n_markers, value) for case, value in zip(cases, values, strict=True)]
    table = pd.DataFrame(rows, columns=["kind", "rare_cells", "markers", "value"])
    parts = {case.kind: value for case, value in zip(cases, values, strict=True) if case.kind != KNOWN}
    return Measurement(float(np.mean(values)), len(cases[0].is_rare), {"rare_by_kind": table}, resolution, parts)
