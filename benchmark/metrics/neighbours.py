"""Does a cell keep its neighbours, and are they of its kind?"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import mode
from sklearn.metrics import f1_score

from vstbench.datasets.base.compute import Floats
from vstbench.datasets.base.errors import Undefined
from vstbench.datasets.base.parameters import Count, Fold, GeneCount, OptionalCount, SampleSize, Share
from vstbench.datasets.counts.groups import Groups
from vstbench.datasets.counts.matrix import Counts
from vstbench.metrics.base import UNIT, Measurement, Trial, large_labels, metric, top_genes
from vstbench.metrics.embedding import (
    CELLS,
    COMPONENTS,
    embed,
    embedded_sample,
    embedded_thinned,
    nearest,
    neighbour_count,
    shared_neighbours,
    unevenly_thinned,
)

SHOWN_CELLS = 2000


@metric("neighbours", "higher", bounds=UNIT)
def gene_halves(
    trial: Trial,
    genes: GeneCount = None,
    components: Count = COMPONENTS,
    neighbours: OptionalCount = None,
    cells: SampleSize = CELLS,
) -> Measurement:
    """The share of a cell's 50 neighbours on which two random halves of the genes agree, each normalised alone.

    Parameters
    ----------
    genes : int or "all", optional
        How many variable genes to choose. By default 2,000, but at most a quarter of the genes.
    components : int
        How many principal components to take.
    neighbours : int, optional
        How many neighbours to compare. By default 50, but at most a tenth of the cells.
    cells : int or "all"
        The most cells to use; of more, a random sample.
    """
    counts = trial.sample(cells)
    is_first = trial.rng("gene halves").permutation(counts.n_genes) < counts.n_genes // 2
    first = counts.take(genes=np.flatnonzero(is_first))
    second = counts.take(genes=np.flatnonzero(~is_first))
    kept = np.flatnonzero(first.depth * second.depth)
    if len(kept) < 2:
        raise Undefined("under two cells have counts in both halves of the genes")
    first_scores = embed(trial.normalise(first.take(kept).load()), genes, components)
    second_scores = embed(trial.normalise(second.take(kept).load()), genes, components)
    return _overlap(first_scores, second_scores, neighbours)


@metric("neighbours", "higher", bounds=UNIT)
def thinning(
    trial: Trial,
    keep: Share = 0.5,
    spread: Fold = 2,
    genes: GeneCount = None,
    components: Count = COMPONENTS,
    neighbours: OptionalCount = None,
    cells: SampleSize = CELLS,
) -> Measurement:
    """The share of a cell's 50 neighbours that it keeps when each cell is thinned, to 25-100%, and normalised again.

    Parameters
    ----------
    keep : float
        The median probability with which a cell keeps each molecule.
    spread : float
        A cell's probability lies between `keep / spread` and `keep * spread`, and is at most 1.
    genes : int or "all", optional
        How many variable genes to choose. By default 2,000, but at most a quarter of the genes.
    components : int
        How many principal components to take.
    neighbours : int, optional
        How many neighbours to compare. By default 50, but at most a tenth of the cells.
    cells : int or "all"
        The most cells to use; of more, a random sample.
    """
    counts, deep_scores = trial.shared(embedded_sample, cells, genes, components)
    shallow = trial.common(unevenly_thinned, keep, spread, cells)
    shallow_genes = genes or top_genes(shallow, None)  # spelt out, so that depth.injected shares the components
    shallow_scores = trial.shared(embedded_thinned, keep, spread, cells, shallow_genes, components)
    overlap = _overlap(deep_scores[shallow.obs["position"]], shallow_scores, neighbours)
    return replace(overlap, tables={"embedding": _first_components(trial, counts, deep_scores)})


@metric("neighbours", "higher", needs="labels", bounds=UNIT)
def label_f1(
    trial: Trial,
    genes: GeneCount = None,
    components: Count = COMPONENTS,
    neighbours: Count = 15,
    cells: SampleSize = CELLS,
) -> Measurement:
    """The mean over labels of the F1 with which the vote of a cell's 15 nearest neighbours recovers them.

    Parameters
    ----------
    genes : int or "all", optional
        How many variable genes to choose. By default 2,000, but at most a quarter of the genes.
    components : int
        How many principal components to take.
    neighbours : int
        How many neighbours vote.
    cells : int or "all"
        The most cells to use; of more, a random sample.
    """
    counts, scores = trial.shared(embedded_sample, cells, genes, components)
    labels = dict(large_labels(counts.obs, trial.labels))
    if len(labels) < 2:
        raise Undefined(f"only one label in {trial.labels!r} has enough cells")
    labelled = np.concatenate(list(labels.values()))
    codes = np.repeat(np.arange(len(labels)), [len(members) for members in labels.values()])
    votes = codes[nearest(scores[labelled], neighbours)]
    f1_by_label = f1_score(codes, mode(votes, axis=1).mode, average=None)
    table = pd.DataFrame({"label": list(labels), "cells": np.bincount(codes), "value": f1_by_label})
    return Measurement(f1_by_label.mean(), len(codes), {"f1_by_label": table})


def _first_components(trial: Trial, counts: Counts, scores: Floats) -> pd.DataFrame:
    """What the figures of the embedding show, for some of the cells."""
    labels = Groups.of(counts.obs, trial.labels)
    names = np.array([*labels.names, None], object)[labels.codes] if trial.labels else None
    table = pd.DataFrame(
        {
            "pc1": scores[:, 0],
            "pc2": scores[:, 1] if scores.shape[1] > 1 else 0.0,
            "depth": counts.depth,
            "label": names,
        }
    )
    return table.iloc[trial.rng("shown cells").permutation(len(table))[:SHOWN_CELLS]]


def _overlap(first: Floats, second: Floats, neighbours: int | None) -> Measurement:
    k = neighbour_count(neighbours, len(first))
    return Measurement(shared_neighbours(nearest(first, k), nearest(second, k)).mean(), len(first))
