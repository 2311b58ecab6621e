"""A rare population, planted in real counts."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.cluster.vq import kmeans2

from vstbench.datasets.blocks import Block
from vstbench.datasets.compute import Floats, Ints, serial_blas, total
from vstbench.datasets.counts import Counts
from vstbench.datasets.errors import Undefined, unknown
from vstbench.simulations.population import TRUE_MARKER, TRUE_RARE
from vstbench.simulations.thinning import require_whole, thin

KINDS = ("new", "raised", "lowered")

NEW_GENES = 10
NEW_FRACTION = 0.001
CHANGED_GENES = 20
FOLD = 10

HOST_GENES = 300
HOST_DIMENSIONS = 10
HOST_CLUSTERS = 8


def default_size(n_cells: int) -> int:
    return max(20, round(0.02 * n_cells))


def plant(counts: Counts, kind: str, size: int | None, fold: float, rng: np.random.Generator) -> Counts:
    """Turn random cells of one kind into a population, which `true_rare` and `true_marker` then mark.

    - `new`: ten further genes, each a thousandth of these cells' depth and absent from all others.
    - `raised`: twenty genes from the middle of the range of log abundance, raised by `fold`.
    - `lowered`: twenty of the most abundant genes, thinned by `fold`.
    """
    if kind not in KINDS:
        raise unknown("kind of rare population", kind, KINDS)
    require_whole(counts)
    size = size or default_size(counts.n_cells)
    if 5 * size > counts.n_cells:
        raise Undefined(f"{size} of {counts.n_cells} cells would not be rare: planting needs {5 * size} cells")
    cells = np.sort(rng.choice(_similar_cells(counts, 5 * size, rng), size, replace=False))
    is_rare = np.isin(np.arange(counts.n_cells), cells)

    if kind == "new":
        markers: Ints = counts.n_genes + np.arange(NEW_GENES)
        planted = _add(_with_new_genes(counts), cells, markers, np.full(NEW_GENES, NEW_FRACTION), rng)
    elif kind == "raised":
        markers = _genes_near(counts, 0.5, rng)
        planted = _add(counts, cells, markers, (fold - 1) * counts.gene_totals[markers] / counts.depth.sum(), rng)
    else:
        markers = _genes_near(counts, 1, rng)
        planted = thin(counts, np.where(is_rare, 1 / fold, 1), rng, np.isin(np.arange(counts.n_genes), markers))
    is_marker = np.isin(np.arange(planted.n_genes), markers)
    return replace(planted.annotated(**{TRUE_RARE: is_rare}), stored_var=planted.var.assign(**{TRUE_MARKER: is_marker}))


def _similar_cells(counts: Counts, at_least: int, rng: np.random.Generator) -> Ints:
    """The largest of a few coarse clusters.

    Cells from all over would stay as far apart as their types, and make no population. The planted cells
    are at most a fifth of the cluster, so being in it wins no vote of neighbours, whatever the method.
    """
    genes = np.argsort(-counts.gene_totals, kind="stable")[: min(HOST_GENES, np.count_nonzero(counts.gene_totals))]
    abundant, shares = counts.take(genes=genes), counts.gene_totals[genes] / counts.depth.sum()

    def departures(block: Block, rows: slice) -> Floats:
        observed = block.tocsr(len(genes)).toarray() / np.maximum(counts.depth[rows, None], 1)
        return _unit_rows((observed - shares) / np.sqrt(shares))  # a direction says nothing of depth

    with serial_blas, warnings.catch_warnings(action="ignore"):  # kmeans2's, about an empty cluster
        gram = total(abundant.map(lambda block, rows: (part := departures(block, rows)).T @ part))
        axes = np.linalg.eigh(gram).eigenvectors[:, -HOST_DIMENSIONS:]
        points = _unit_rows(np.vstack(list(abundant.map(lambda block, rows: departures(block, rows) @ axes))))
        starts = rng.choice(points, min(HOST_CLUSTERS, counts.n_cells // at_least), replace=False)
        _, clusters = kmeans2(points, starts, minit="matrix")
    return np.flatnonzero(clusters == np.bincount(clusters).argmax())


def _unit_rows(matrix: Floats) -> Floats:
    return matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-12)


def _genes_near(counts: Counts, level: float, rng: np.random.Generator) -> Ints:
    """A draw from the genes nearest to a level, from 0 to 1, of the range of log abundance."""
    expressed = np.flatnonzero(counts.gene_totals)
    wanted = min(CHANGED_GENES, len(expressed) // 10)
    if not wanted:
        raise Undefined(f"planting needs at least 10 expressed genes, and there are {len(expressed)}")
    abundance = np.log(counts.gene_totals[expressed])
    nearest = np.argsort(np.abs(abundance - abundance.min() - level * np.ptp(abundance)), kind="stable")
    return np.sort(rng.choice(expressed[nearest[: 2 * wanted]], wanted, replace=False))


def _with_new_genes(counts: Counts) -> Counts:
    names = pd.Index([f"planted_{counts.n_genes + number}" for number in range(NEW_GENES)])
    return Counts(counts.load().store, counts.obs, pd.DataFrame(index=counts.genes.astype(str).append(names)))


def _add(counts: Counts, cells: Ints, genes: Ints, fractions: Floats, rng: np.random.Generator) -> Counts:
    """Poisson molecules in proportion to each cell's depth."""
    drawn = sp.coo_array(rng.poisson(np.outer(counts.depth[cells], fractions)))
    extra = sp.csr_array((drawn.data.astype(np.float32), (cells[drawn.row], genes[drawn.col])), counts.shape)
    return counts.with_blocks(counts.map(lambda block, rows: Block.of(block.tocsr(counts.n_genes) + extra[rows])))
