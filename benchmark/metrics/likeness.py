"""How alike cells are in molecules that a pipeline never saw. It is the same for every method."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import eigsh

from vstbench.datasets.base.compute import Floats, Ints, kernel
from vstbench.datasets.base.errors import Undefined
from vstbench.datasets.counts.groups import Groups
from vstbench.datasets.counts.matrix import Counts
from vstbench.metrics.embedding import leiden, nearest
from vstbench.metrics.pipeline_space import NEIGHBOURS

CLIP = 5
LEAST_DETECTED = 0.01
FEWEST_DETECTED = 3
MOST_GENES = 8000
#: No axis of variation counts for more than `STRONGEST_AXIS` times the one at this place. Otherwise the few largest
#: differences, which every pipeline finds, would drown those between related types.
AXES = 30
STRONGEST_AXIS = 1.5
#: The weight of a cell's neighbours. Their neighbours have the rest, so that a cluster counts and not only a cell.
FIRST_STEP = 1 / 3
COARSE_RESOLUTION = 0.5


@dataclass(frozen=True, eq=False)
class Likeness:
    """Cells by cells: 0 for a random pair, and 1 on average for a cell and further molecules of that very cell."""

    pairs: Floats

    @classmethod
    def of(cls, held_out: Counts, twin: Counts, samples: Groups, strongest_axis: float = STRONGEST_AXIS) -> Likeness:
        """`twin` has other molecules of the same cells, and as many. It only sets the scale."""
        genes = _informative_genes(held_out)
        directions = _directions(held_out, genes, samples)
        twin_directions = _directions(twin, genes, samples)
        pairs = directions @ directions.T
        with_twins = np.einsum("ij,ij->i", directions, twin_directions).sum(dtype=float)

        variances, axes = _strongest_axes(pairs)
        excess = np.maximum(variances - strongest_axis * variances.min(), 0)
        pairs -= (axes * excess) @ axes.T
        twin_scores = twin_directions @ (directions.T @ axes)
        with_twins -= np.einsum("ik,ik->k", axes, twin_scores) @ np.divide(excess, np.maximum(variances, 1e-12))
        if not with_twins > 0:
            raise Undefined("no structure was found: a cell's molecules are no more like its own than like another's")

        _take_off_chance(pairs, samples)
        pairs *= len(pairs) / with_twins
        return cls(pairs)

    def of_neighbours(self, neighbours: Ints, first_step: float = FIRST_STEP) -> Floats:
        """Each cell's likeness to its neighbours and to theirs."""
        return _near_likeness(self.pairs, np.ascontiguousarray(neighbours, np.intp), float(first_step))


def coarse_clusters(counts: Counts, samples: Groups, rng: np.random.Generator) -> Ints:
    """Each cell's cluster, found with no method's help, and with no regard to its sample."""
    directions = _directions(counts, _informative_genes(counts), samples)
    variances, axes = _strongest_axes(directions @ directions.T)
    scores = axes * np.sqrt(variances - variances.min())
    scores /= np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-9)
    return leiden(nearest(scores, NEIGHBOURS), COARSE_RESOLUTION, rng)


def _informative_genes(counts: Counts) -> Ints:
    detected = counts.profile.detected
    genes = np.argsort(-detected, kind="stable")[:MOST_GENES]
    genes = genes[detected[genes] >= max(FEWEST_DETECTED, LEAST_DETECTED * counts.n_cells)]
    if len(genes) < 2:
        raise Undefined("too few molecules are held out to judge by")
    return np.sort(genes)


def _directions(counts: Counts, genes: Ints, samples: Groups) -> Floats:
    """How each cell departs from the mean of its own sample: clipped Pearson residuals, scaled to unit length."""
    directions = np.empty((counts.n_cells, len(genes)), np.float32)
    for cells in samples.members:
        residuals = counts.take(cells, genes).tocsr(np.float32).toarray()
        shares = residuals.sum(axis=0) / max(residuals.sum(), 1)
        sd = np.outer(np.sqrt(residuals.sum(axis=1)), np.sqrt(shares))
        np.divide(residuals, sd, out=residuals, where=sd > 0)
        residuals -= sd
        np.clip(residuals, -CLIP, CLIP, out=residuals)
        residuals -= residuals.mean(axis=0)
        residuals /= np.maximum(np.linalg.norm(residuals, axis=1, keepdims=True), 1e-6)
        directions[cells] = residuals
    return directions


def _strongest_axes(pairs: Floats) -> tuple[Floats, Floats]:
    """The largest eigenvalues, and their vectors over the cells."""
    start = np.random.default_rng(0).uniform(-1, 1, len(pairs)).astype(pairs.dtype)
    return eigsh(pairs, AXES, which="LA", tol=1e-3, v0=start)


def _take_off_chance(pairs: Floats, samples: Groups) -> None:
    """Cells that are centred together are, on average, slightly unlike."""
    np.fill_diagonal(pairs, 0)
    for cells in samples.members:
        others = np.zeros(len(pairs), pairs.dtype)
        others[cells] = 1
        chance = (pairs @ others)[cells] / max(len(cells) - 1, 1)
        for cell, level in zip(cells, chance, strict=True):
            pairs[cell] -= level * others


@kernel
def _near_likeness(pairs: Floats, neighbours: Ints, first_step: float) -> Floats:
    likeness = np.empty(len(neighbours))
    for cell in range(len(neighbours)):
        row = pairs[cell]
        near = 0.0
        further = 0.0
        n_further = 0
        for neighbour in neighbours[cell]:
            near += row[neighbour]
            for next_one in neighbours[neighbour]:
                if next_one != cell:
                    further += row[next_one]
                    n_further += 1
        likeness[cell] = first_step * near / neighbours.shape[1] + (1 - first_step) * further / n_further
    return likeness
