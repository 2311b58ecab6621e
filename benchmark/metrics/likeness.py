"""How alike cells are in molecules that a pipeline never saw. It is the same for every method."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import eigsh
from scipy.special import softmax

from vstbench.datasets.base.compute import Floats, Ints, chunks, kernel
from vstbench.datasets.base.errors import Undefined
from vstbench.datasets.counts.groups import Groups
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.matrix.pca import symmetric_operator
from vstbench.metrics.embedding import leiden, nearest
from vstbench.metrics.pipeline_space import NEIGHBOURS

LEAST_DETECTED = 0.01
FEWEST_DETECTED = 3
MOST_GENES = 8000
CACHED_ENTRIES = 2**17

AXES = 50
CLIP = 10
LEAST_VARIANCE = 0.01
LANDMARKS = 500
SHARPNESS = 3
#: The weight of a cell's neighbours. Their neighbours have the rest, so that a cluster counts and not only a cell.
FIRST_STEP = 1 / 3
#: Of the mean. A cell that is less like itself than this is too noisy to be given more weight.
LEAST_RELIABILITY = 0.25

COARSE_AXES = 30
COARSE_CLIP = 5
COARSE_RESOLUTION = 0.5


@dataclass(frozen=True, eq=False)
class Likeness:
    """Cells by cells: how like one cell's true expression another's held-out molecules are; 0 for a random pair.

    Cells are compared only along axes on which many genes vary together. A single gene's bursts are in the seen and
    the held-out molecules alike, and would otherwise reward a pipeline for following the most abundant genes.
    """

    pairs: Floats
    #: For each cell, how like itself a cell of its depth is, relative to the mean. Noise shrinks a likeness by this.
    reliability: Floats

    @classmethod
    def of(
        cls, seen: Counts, held_out: Counts, samples: Groups, rng: np.random.Generator, n_axes: int, clip: float
    ) -> Likeness:
        """The seen molecules give the axes, and the held-out ones of the same cells and genes the places on them."""
        genes = _informative_genes(seen)
        seen_residuals = _residuals(seen, genes, samples, clip)
        held_out_residuals = _residuals(held_out, genes, samples, clip)
        gene_variances = np.einsum("ij,ij->j", seen_residuals, seen_residuals) / seen.n_cells
        gene_scales = np.sqrt(np.maximum(gene_variances, LEAST_VARIANCE))
        seen_residuals /= gene_scales
        held_out_residuals /= gene_scales
        seen_directions = _of_unit_length(seen_residuals)
        held_out_directions = _of_unit_length(held_out_residuals)

        variances, seen_scores = _strongest_axes(seen_directions, n_axes)
        held_out_scores: Floats = held_out_directions @ (seen_directions.T @ seen_scores)
        groups = _clusters(variances, seen_scores, rng) * len(samples.names) + samples.codes
        seen_scores = _standardised(seen_scores)
        held_out_scores = _standardised(held_out_scores)
        # An axis counts as far as it is found again, however small it is: related types differ on small ones.
        weights = np.sqrt(np.mean(seen_scores * held_out_scores, axis=0).clip(0))
        seen_places = _of_unit_length(_without_depth(weights * seen_scores, seen.depth, groups))
        held_out_places = _of_unit_length(_without_depth(weights * held_out_scores, seen.depth, groups))

        landmarks = rng.permutation(seen_places)[:LANDMARKS]
        resemblance = _resemblance(held_out_places, landmarks)
        with_itself = np.sum(resemblance * _resemblance(seen_places, landmarks), axis=1)
        if not with_itself.mean() > 0:
            raise Undefined("no structure was found: a cell's molecules are no more like its own than like another's")
        pairs = resemblance @ resemblance.T
        _take_off_chance(pairs, samples)
        pairs /= np.sqrt(with_itself.mean())  # Spearman's correction, for the noise of one of the two cells
        reliability = _trend_in_depth(with_itself / with_itself.mean(), seen.depth)
        return cls(pairs, reliability.clip(LEAST_RELIABILITY))

    def of_neighbours(self, neighbours: Ints, first_step: float) -> Floats:
        """Each cell's likeness to its neighbours and to theirs."""
        return _near_likeness(self.pairs, np.ascontiguousarray(neighbours, np.intp), float(first_step))


def coarse_clusters(counts: Counts, samples: Groups, rng: np.random.Generator) -> Ints:
    """Each cell's cluster, found with no method's help, and with no regard to its sample."""
    residuals = _residuals(counts, _informative_genes(counts), samples, COARSE_CLIP)
    variances, scores = _strongest_axes(_of_unit_length(residuals), COARSE_AXES)
    return _clusters(variances, scores, rng)


def _informative_genes(counts: Counts) -> Ints:
    detected = counts.profile.detected
    genes = np.argsort(-detected, kind="stable")[:MOST_GENES]
    genes = genes[detected[genes] >= max(FEWEST_DETECTED, LEAST_DETECTED * counts.n_cells)]
    if len(genes) < 2:
        raise Undefined("too few molecules are held out to judge by")
    return np.sort(genes)


def _residuals(counts: Counts, genes: Ints, samples: Groups, clip: float) -> Floats:
    """How each cell departs from the mean of its own sample: clipped Pearson residuals."""
    residuals = np.empty((counts.n_cells, len(genes)), np.float32)
    for cells in samples.members:
        of_sample = counts.take(cells, genes).load()
        shares = of_sample.gene_totals / np.maximum(of_sample.gene_totals.sum(), 1)
        root_depths = np.sqrt(of_sample.depth, dtype=np.float32)
        root_shares = np.sqrt(shares, dtype=np.float32)
        sums = np.zeros(len(genes))
        for rows in chunks(len(cells), CACHED_ENTRIES // len(genes)):
            block = of_sample.rows(rows).tocsr(len(genes)).toarray()
            sd = np.outer(root_depths[rows], root_shares)
            block = np.clip(block / np.maximum(sd, 1e-30) - sd, -clip, clip)
            residuals[cells[rows]] = block
            sums += block.sum(axis=0)
        mean = (sums / len(cells)).astype(np.float32)
        for cell in cells:
            residuals[cell] -= mean
    return residuals


def _of_unit_length(rows: Floats) -> Floats:
    """It overwrites them."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    rows /= np.maximum(lengths, 1e-6)[:, None]
    return rows


def _standardised(columns: Floats) -> Floats:
    return (columns - columns.mean(axis=0)) / np.maximum(columns.std(axis=0), 1e-12)


def _strongest_axes(directions: Floats, n_axes: int) -> tuple[Floats, Floats]:
    """Their variances, and the cells' scores on them, which have unit length for each axis."""
    n_axes = min(n_axes, min(directions.shape) - 1)
    return eigsh(symmetric_operator(directions @ directions.T), n_axes, which="LA", tol=1e-3, rng=0)


def _clusters(variances: Floats, scores: Floats, rng: np.random.Generator) -> Ints:
    """The weakest axis stands for the noise, which is taken off each."""
    places = _of_unit_length(scores * np.sqrt(variances - variances.min()))
    return leiden(nearest(places, NEIGHBOURS), COARSE_RESOLUTION, rng)


def _without_depth(scores: Floats, depth: Floats, groups: Ints) -> Floats:
    """Less their trend in log depth within the groups. Between groups it stays, since types differ in their RNA."""
    log_depth = np.log(depth)
    usual = np.bincount(groups, log_depth) / np.maximum(np.bincount(groups), 1)
    excess = (log_depth - usual[groups]).astype(scores.dtype)
    slopes = excess @ scores / np.maximum(excess @ excess, 1e-6)
    return scores - np.outer(excess, slopes)


def _trend_in_depth(by_cell: Floats, depth: Floats) -> Floats:
    """The parabola in log depth that fits best."""
    log_depth = np.log(depth)
    powers = np.vander(log_depth - log_depth.mean(), 3)
    return powers @ np.linalg.lstsq(powers, by_cell)[0]


def _resemblance(places: Floats, landmarks: Floats) -> Floats:
    """Cells by landmarks: which of those a cell is like. So its group matters more than its place within the group."""
    shares = softmax(SHARPNESS * places @ landmarks.T, axis=1)
    return _of_unit_length(shares - shares.mean(axis=0))


def _take_off_chance(pairs: Floats, samples: Groups) -> None:
    """Less each cell's mean likeness to the other cells of its sample."""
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
