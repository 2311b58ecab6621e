"""Binomial thinning: the counts that shallower sequencing would have given."""

from collections.abc import Callable

import numpy as np

from vstbench.datasets.base.compute import Bools, Floats, in_order
from vstbench.datasets.counts.blocks import Block, offsets_of
from vstbench.datasets.counts.matrix import Counts


def thin(counts: Counts, keep: Floats, rng: np.random.Generator) -> Counts:
    """Keep each molecule with its cell's probability."""
    return _thin(counts, lambda block, rows: block.spread(keep[rows]), rng)


def thin_genes(counts: Counts, cells: Bools, keep: Floats, rng: np.random.Generator) -> Counts:
    """In some cells, keep each molecule with its gene's probability."""
    return _thin(counts, lambda block, rows: np.where(block.spread(cells[rows]), keep[block.indices], 1), rng)


def split(counts: Counts, keep: float, rng: np.random.Generator) -> tuple[Counts, Counts]:
    """The molecules that are kept, each with this probability, and the others.

    Under Poisson sampling the two are independent, given each cell's true expression (Neufeld et al. 2023).
    """
    kept = thin(counts, np.full(counts.n_cells, keep), rng)

    def others(block: Block, rows: slice) -> Block:
        return Block.from_csr(block.tocsr(counts.n_genes) - kept.rows(rows).tocsr(counts.n_genes))

    return kept, counts.with_blocks(counts.map(others))


def _thin(counts: Counts, chances: Callable[[Block, slice], Floats], rng: np.random.Generator) -> Counts:
    counts.require_whole("thinning draws from the molecules")

    def thinned(block: Block, rows: slice) -> Block:
        chance = chances(block, rows)
        changed = chance < 1
        data = block.data.copy()
        data[changed] = rng.binomial(data[changed].astype(np.int64), chance[changed])
        kept = data > 0
        return Block(offsets_of(kept)[block.indptr].astype(np.uint32), block.indices[kept], data[kept])

    # One stream, used in order, so the draws do not depend on where the blocks end.
    return counts.with_blocks(map(thinned, in_order(counts.rows, counts.blocks), counts.blocks, strict=True))
