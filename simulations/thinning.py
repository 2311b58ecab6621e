"""Binomial thinning: the counts that shallower sequencing would have given."""

import numpy as np

from vstbench.datasets.blocks import Block, offsets_of
from vstbench.datasets.compute import Bools, Floats, in_order
from vstbench.datasets.counts import Counts


def thin(counts: Counts, keep: Floats, rng: np.random.Generator, genes: Bools | None = None) -> Counts:
    """Keep each molecule with its cell's probability `keep`; in all genes, or only in those of a mask."""
    counts.require_whole("thinning draws from the molecules")

    def thinned(block: Block, rows: slice) -> Block:
        chance = block.spread(keep[rows])
        changed = chance < 1 if genes is None else (chance < 1) & genes[block.indices]
        data = block.data.copy()
        data[changed] = rng.binomial(data[changed].astype(np.int64), chance[changed])
        kept = data > 0
        return Block(offsets_of(kept)[block.indptr].astype(np.uint32), block.indices[kept], data[kept])

    # One stream, used in order, so the draws do not depend on where the blocks end.
    return counts.with_blocks(map(thinned, in_order(counts.rows, counts.blocks), counts.blocks))
