"""Sums over the cells and the genes of a block of counts."""

from typing import NamedTuple

import numpy as np

from vstbench.datasets.blocks import Block
from vstbench.datasets.compute import Floats, Ints, kernel


class GeneProfile(NamedTuple):
    """What each gene's counts look like. `gmean` is `expm1(mean(log1p(count)))`."""

    detected: Floats
    mean: Floats
    variance: Floats
    gmean: Floats

    @classmethod
    def of(cls, sums: Floats, n_cells: int) -> "GeneProfile":
        detected, counts, squares, logs = sums.T
        # In this order whole counts stay exact, so a variance that equals the mean compares as equal.
        variance = np.maximum(n_cells * squares - counts**2, 0) / (n_cells * max(n_cells - 1, 1))
        return cls(detected, counts / n_cells, variance, np.expm1(logs / n_cells))


def gene_sums(block: Block, n_genes: int) -> Floats:
    """For each gene, the sums that make its profile."""
    return _gene_sums(block.indices, block.data, np.log1p(block.data, dtype=np.float64), n_genes)


@kernel
def _gene_sums(indices: Ints, data: Floats, logs: Floats, n_genes: int) -> Floats:
    sums = np.zeros((n_genes, 4))
    for k in range(len(data)):
        gene, count, log = indices[k], np.float64(data[k]), logs[k]
        sums[gene, 0] += 1
        sums[gene, 1] += count
        sums[gene, 2] += count * count
        sums[gene, 3] += log
    return sums


@kernel
def margins(indptr: Ints, indices: Ints, data: Floats, n_genes: int, depth: Floats) -> Floats:
    """Fill `depth` with the cells' totals, and return the genes'."""
    gene_totals = np.zeros(n_genes)
    for row in range(len(depth)):
        cell_total = 0.0
        for k in range(indptr[row], indptr[row + 1]):
            count = np.float64(data[k])
            cell_total += count
            gene_totals[indices[k]] += count
        depth[row] = cell_total
    return gene_totals
