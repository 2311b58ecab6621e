"""Sums over the cells and the genes of a block of counts."""

from typing import NamedTuple

import numpy as np

from vstbench.datasets.base.compute import Floats, Ints, kernel, summing_kernel
from vstbench.datasets.counts.blocks import Block

_SMALL_LOGS = np.log1p(np.arange(256))


class GeneProfile(NamedTuple):
    """What each gene's counts look like. `gmean` is `expm1(mean(log1p(count)))`."""

    detected: Floats
    mean: Floats
    variance: Floats
    gmean: Floats

    @classmethod
    def from_sums(cls, sums: Floats, n_cells: int) -> GeneProfile:
        detected, counts, squares, logs = sums.T
        # In this order whole counts stay exact, so a variance that equals the mean compares as equal.
        variance = np.maximum(n_cells * squares - counts**2, 0) / (n_cells * max(n_cells - 1, 1))
        return cls(detected, counts / n_cells, variance, np.expm1(logs / n_cells))


def gene_sums(block: Block, n_genes: int) -> Floats:
    """For each gene, the sums that make its profile."""
    return _gene_sums(block.indices, block.data, _SMALL_LOGS, n_genes)


@kernel
def _gene_sums(indices: Ints, data: Floats, small_logs: Floats, n_genes: int) -> Floats:
    sums = np.zeros((n_genes, 4))
    for k in range(len(data)):
        gene = indices[k]
        count = np.float64(data[k])
        small = np.uint8(min(count, 255.0))
        sums[gene, 0] += 1
        sums[gene, 1] += count
        sums[gene, 2] += count * count
        sums[gene, 3] += small_logs[small] if small == count else np.log1p(count)
    return sums


@kernel
def gene_totals(indices: Ints, data: Floats, n_genes: int) -> Floats:
    totals = np.zeros(n_genes)
    for k in range(len(data)):
        totals[indices[k]] += data[k]
    return totals


@summing_kernel
def cell_totals(indptr: Ints, data: Floats) -> Floats:
    totals = np.empty(len(indptr) - 1)
    for row in range(len(totals)):
        cell = data[indptr[row] : indptr[row + 1]]
        total = 0.0
        for k in range(len(cell)):
            total += cell[k]
        totals[row] = total
    return totals
