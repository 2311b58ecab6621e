"""From values to each cell's neighbours, in the same way for every method."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors

from vstbench.datasets.base.compute import Bools, Floats, Ints
from vstbench.datasets.base.errors import Undefined
from vstbench.datasets.counts.groups import Groups
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.matrix.normalised import Normalised
from vstbench.metrics.base import Trial, top_genes
from vstbench.metrics.pipeline_space import scores_beyond_rounding
from vstbench.simulations.thinning import thin

CELLS = 10_000
COMPONENTS = 50
NEIGHBOURS = 50
FROM_OTHER_SAMPLES = 0.2

_IGRAPH_LOCK = threading.Lock()  # igraph has one generator for the whole process


def embed(z: Normalised, genes: int | str | None, components: int) -> Floats:
    """The principal components of the variable genes, or of all."""
    if isinstance(genes, str):  # "all"
        return scores_beyond_rounding(z.values, components)
    columns = np.sort(z.variable_columns(top_genes(z.counts, genes)))
    return scores_beyond_rounding(z.values.take(genes=columns), components)


def embedded_sample(trial: Trial, cells: int | str, genes: int | str | None, components: int) -> tuple[Counts, Floats]:
    """A sample of the cells, and their principal components under a fit to that sample."""
    counts, z = trial.fitted_sample(cells)
    return counts, embed(z, genes, components)


def unevenly_thinned(trial: Trial, keep: float, spread: float, cells: int | str) -> Counts:
    """A sample in which each cell kept a share of its own, `obs["kept"]`, and has its `obs["position"]` before.

    Thinned alike, the cells would keep their order of depth, and a method that leaves depth in would win.
    """
    counts = trial.sample(cells)
    rng = trial.rng("thinning all")
    kept = np.minimum(keep * spread ** rng.uniform(-1, 1, counts.n_cells), 1)
    return thin(counts, kept, rng).annotated(position=np.arange(counts.n_cells), kept=kept).filtered().load()


def fit_to_thinned(trial: Trial, keep: float, spread: float, cells: int | str) -> Normalised:
    return trial.normalise(trial.common(unevenly_thinned, keep, spread, cells))


def embedded_thinned(
    trial: Trial, keep: float, spread: float, cells: int | str, genes: int | str, components: int
) -> Floats:
    return embed(trial.shared(fit_to_thinned, keep, spread, cells), genes, components)


def nearest(scores: Floats, neighbours: int) -> Ints:
    """The positions of each row's nearest others, by exact Euclidean distance.

    Parameters
    ----------
    scores : ndarray of shape (cells, components)
        The cells' coordinates, such as their principal components.
    neighbours : int
        How many to find for each cell, which is not its own neighbour.

    Returns
    -------
    ndarray of int, of shape (cells, neighbours)
        Rows of `scores`, the nearest first.

    Raises
    ------
    Undefined
        If there are no more cells than `neighbours`.

    Examples
    --------
    >>> import vstbench as vb
    >>> import numpy as np
    >>> vb.nearest(np.array([[0.0], [1.0], [3.0], [7.0]]), 2).tolist()
    [[1, 2], [0, 2], [1, 0], [2, 1]]
    """
    if neighbours >= len(scores):
        raise Undefined(f"{len(scores)} cells do not have {neighbours} neighbours each")
    search = NearestNeighbors(n_neighbors=neighbours, algorithm="brute").fit(scores)
    return search.kneighbors(return_distance=False)


def shared_neighbours(first: Ints, second: Ints) -> Bools:
    """Which of each cell's neighbours in `first` it also has in `second`.

    Parameters
    ----------
    first, second : ndarray of int, of shape (cells, neighbours)
        Two results of `nearest` for the same cells. Their numbers of neighbours may differ.

    Returns
    -------
    ndarray of bool, of the shape of `first`
        Its mean is the share of the neighbours that are kept.

    Examples
    --------
    >>> import vstbench as vb
    >>> import numpy as np
    >>> before = vb.nearest(np.array([[0.0], [1.0], [3.0]]), 1)
    >>> after = vb.nearest(np.array([[0.0], [2.0], [3.0]]), 1)
    >>> vb.shared_neighbours(before, after).tolist()
    [[True], [False], [True]]
    """
    # Each pair of a cell and a neighbour becomes one number, so that one sorted search serves all cells.
    offsets = len(first) * np.arange(len(first))[:, None]
    wanted = first + offsets
    present = (np.sort(second) + offsets).ravel()
    return present.take(np.searchsorted(present, wanted), mode="clip") == wanted


def nearest_of(cells: Ints, scores: Floats, neighbours: int) -> Ints:
    """As `nearest`, for only some of the cells."""
    search = NearestNeighbors(n_neighbors=neighbours + 1, algorithm="brute").fit(scores)
    found = search.kneighbors(scores[cells], return_distance=False)
    itself_last = np.argsort(found == cells[:, None], axis=1, kind="stable")
    return np.take_along_axis(found, itself_last, axis=1)[:, :neighbours]


def nearest_by_sample(scores: Floats, neighbours: int, samples: Groups) -> Ints:
    """A fixed number from a cell's own sample and the rest from others, so that pulling samples apart changes nothing.

    Those from other samples show whether the types line up. They are few, since a sample may lack the cell's type.
    """
    if len(samples.names) < 2:
        return nearest(scores, neighbours)
    found = np.empty((len(scores), neighbours), np.intp)
    for code, cells in enumerate(samples.members):
        others = np.flatnonzero(samples.codes != code)
        n_within = min(neighbours - min(round(FROM_OTHER_SAMPLES * neighbours), len(others)), len(cells) - 1)
        if n_within:
            found[cells, :n_within] = cells[nearest(scores[cells], n_within)]
        search = NearestNeighbors(n_neighbors=neighbours - n_within, algorithm="brute").fit(scores[others])
        found[cells, n_within:] = others[search.kneighbors(scores[cells], return_distance=False)]
    return found


def leiden(neighbours: Ints, resolution: float, rng: np.random.Generator) -> Ints:
    """Each cell's cluster in the graph of its neighbours, by modularity."""
    with _graph(neighbours, rng) as graph:
        return np.array(graph.community_leiden("modularity", resolution=resolution).membership)


def umap(scores: Floats, neighbours: Ints, rng: np.random.Generator) -> Floats:
    """Each cell's place on a map of two dimensions. It starts from the first two components."""
    distances = np.linalg.norm(scores[neighbours] - scores[:, None], axis=2)
    start = np.resize(scores.T, (2, len(scores))).T  # a single component serves twice
    start = 10 * start / np.abs(start).max() + rng.normal(0, 1e-3, start.shape)
    with _graph(neighbours, rng, directed=True) as graph:
        layout = graph.layout_umap(distances.ravel() / distances.mean(), seed=start.tolist(), min_dist=0.3, epochs=100)
    return np.array(layout.coords)


@contextmanager
def _graph(neighbours: Ints, rng: np.random.Generator, directed: bool = False) -> Iterator[Any]:
    """igraph's graph of the neighbours. Within the block, igraph's random numbers follow from `rng`."""
    import igraph  # which loads matplotlib

    cells = np.repeat(np.arange(len(neighbours)), neighbours.shape[1])
    graph = igraph.Graph(len(neighbours), np.column_stack([cells, neighbours.ravel()]), directed)
    with _IGRAPH_LOCK:
        igraph.set_random_number_generator(random.Random(int(rng.integers(2**63))))
        try:
            yield graph
        finally:
            igraph.set_random_number_generator(random)


def neighbour_count(neighbours: int | None, n_cells: int) -> int:
    """By default 50, but at most a tenth of the cells, or any two sets would overlap."""
    return neighbours or max(1, min(NEIGHBOURS, n_cells // 10))
