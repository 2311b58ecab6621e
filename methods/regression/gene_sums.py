"""All that the likelihoods need of the counts, gathered block by block.

A sum over cells of a smooth function of depth is a weighted sum over a few nodes, and so is one that is
weighted by a gene's counts. The counts' own values enter through a histogram. A Newton step then costs
`O(nodes)` whatever the number of cells, and the counts are never turned into columns.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from vstbench.datasets.base.compute import Floats, Ints, in_order, kernel
from vstbench.datasets.counts.blocks import plan_blocks
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.matrix import chebyshev

SEGMENT_WIDTH = 1.5  # in log depth
TALLIED = 64
BLOCK_ENTRIES = 2**20

#: Some genes' `above`, and CSR rows of their large counts and those counts' frequencies.
Histograms = tuple[Floats, Ints, Floats, Floats]


class GeneSums(NamedTuple):
    #: `weights @ f(nodes)` sums `f(x)` over the cells, and `count_weights[gene] @ f(nodes)` sums `y * f(x)`.
    nodes: Floats
    weights: Floats
    count_weights: Floats
    half_width: float
    #: For each gene, how many counts exceed 0, 1, ... below `TALLIED`, and how often each larger one occurs.
    above: Floats
    large: sp.csr_array

    @classmethod
    def gather(cls, counts: Counts, x: Floats) -> GeneSums:
        """In one pass over the counts. `x` is each cell's log depth, centred or not."""
        levels, level_of, times = np.unique(x, return_inverse=True, return_counts=True)
        n_segments = int(np.ptp(levels) // SEGMENT_WIDTH) + 1
        width = float(np.ptp(levels)) / n_segments
        cuts = np.unique(np.searchsorted(levels, levels[0] + width * np.arange(1, n_segments)))
        segments = np.split(levels, cuts)
        nodes = np.concatenate([chebyshev.nodes(segment) for segment in segments])
        basis = np.vstack([chebyshev.basis(segment) for segment in segments])
        weights = np.add.reduceat(basis * times[:, None], [0, *cuts]).ravel()
        segment_of = np.searchsorted(cuts, np.arange(len(levels)), side="right")

        def block_sums(rows: slice) -> tuple[Floats, Floats, sp.csr_array]:
            block = counts.rows(rows)
            cell_levels = level_of[rows]
            weighted = np.zeros((len(segments), counts.n_genes, chebyshev.RANK))
            tally = np.zeros((TALLIED, counts.n_genes))
            _accumulate(*block, basis[cell_levels], segment_of[cell_levels], weighted, tally)
            return weighted, tally, _large(block.indices, block.data, counts.n_genes)

        parts = in_order(block_sums, plan_blocks(counts.offsets, BLOCK_ENTRIES))
        weighted, tally, large = next(parts)
        for more_weighted, more_tally, more_large in parts:
            weighted = weighted + more_weighted
            tally = tally + more_tally
            large = large + more_large
        return cls(
            nodes=nodes,
            weights=weights,
            count_weights=np.hstack(list(weighted)),
            half_width=width / 2,
            above=_above(tally.T),
            large=large,
        )

    def histograms(self, genes: slice) -> Histograms:
        return _as_arrays(self.above, self.large, genes)


def histograms(dense: Floats) -> Histograms:
    """Of dense counts, with a row for each gene."""
    genes, cells = np.nonzero(dense)
    counts = dense[genes, cells]
    bins = genes * TALLIED + counts.clip(1, TALLIED).astype(int) - 1
    tally = np.bincount(bins, minlength=len(dense) * TALLIED).reshape(-1, TALLIED)
    return _as_arrays(_above(tally.astype(float)), _large(genes, counts, len(dense)), slice(0, len(dense)))


def _above(tally: Floats) -> Floats:
    return np.ascontiguousarray(tally[:, ::-1].cumsum(axis=1)[:, ::-1])


def _large(genes: Ints, counts: Floats, n_genes: int) -> sp.csr_array:
    large = np.flatnonzero(counts > TALLIED)
    return sp.csr_array((np.ones(len(large)), (genes[large], counts[large].astype(np.int64))), shape=(n_genes, 2**62))


def _as_arrays(above: Floats, large: sp.csr_array, genes: slice) -> Histograms:
    indptr = large.indptr[genes.start : genes.stop + 1].astype(np.int64)
    entries = slice(indptr[0], indptr[-1])
    return above[genes], indptr - indptr[0], large.indices[entries].astype(float), large.data[entries]


@kernel
def _accumulate(
    indptr: Ints, indices: Ints, data: Floats, basis: Floats, segments: Ints, weighted: Floats, tally: Floats
) -> None:
    for row in range(len(basis)):
        cell_basis = basis[row].copy()  # the copy is known not to overlap the sums
        segment = weighted[segments[row]]
        for k in range(indptr[row], indptr[row + 1]):
            gene = indices[k]
            count = np.float64(data[k])
            for node in range(chebyshev.RANK):
                segment[gene, node] += count * cell_basis[node]
            tally[np.uint8(min(max(count, 1), TALLIED) - 1), gene] += 1
