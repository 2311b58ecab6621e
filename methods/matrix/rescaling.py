"""Values that are shifted and scaled by cell and by gene."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse.linalg import LinearOperator

from vstbench.datasets.base.compute import Floats, Ints, Selection, kernel
from vstbench.datasets.counts.blocks import Block
from vstbench.methods.matrix.formula import DenseFormula, Formula, FormulaValues
from vstbench.methods.matrix.values import Moments, Values, linear_operator


def rescaled(
    values: Values,
    *,
    cell_weight: Floats | float = 1.0,
    cell_centre: Floats | float | None = None,
    gene_centre: Floats | float | None = None,
    gene_weight: Floats | float = 1.0,
    clip: float = np.inf,
) -> Values:
    """`(values * cell_weight - cell_centre - gene_centre) * gene_weight`, clipped on both sides."""
    n_cells, n_genes = values.shape
    rescaling = Rescaling(
        cell_weight=np.full(n_cells, cell_weight, float),
        cell_centre=np.full(n_cells, 0 if cell_centre is None else cell_centre, float),
        gene_centre=np.full(n_genes, 0 if gene_centre is None else gene_centre, float),
        gene_weight=np.full(n_genes, gene_weight, float),
        clip=float(clip),
    )
    if not (isinstance(values, FormulaValues) and values.formula.keeps_zeros):
        return RescaledValues(values, rescaling)
    kind = _Scaled if cell_centre is None and gene_centre is None else _Shifted
    return FormulaValues(values.counts, kind(values.formula, rescaling))


@dataclass(frozen=True, eq=False)
class Rescaling:
    """The terms of `rescaled`, each with a value for every cell or for every gene."""

    cell_weight: Floats
    cell_centre: Floats
    gene_centre: Floats
    gene_weight: Floats
    clip: float

    def take(self, cells: Selection, genes: Selection) -> Rescaling:
        return Rescaling(
            cell_weight=self.cell_weight[cells],
            cell_centre=self.cell_centre[cells],
            gene_centre=self.gene_centre[genes],
            gene_weight=self.gene_weight[genes],
            clip=self.clip,
        )

    def terms(self, rows: slice) -> tuple[Floats, Floats, Floats, Floats, float]:
        """For these cells, in the order in which the kernels take them."""
        return self.cell_weight[rows], self.cell_centre[rows], self.gene_centre, self.gene_weight, self.clip


@dataclass(frozen=True, eq=False)
class _Scaled(Formula):
    """Of a formula that keeps zeros."""

    base: Formula
    rescaling: Rescaling

    def take(self, cells: Selection, genes: Selection) -> Formula:
        return replace(self, base=self.base.take(cells, genes), rescaling=self.rescaling.take(cells, genes))

    def entries_and_zeros(self, block: Block, rows: slice) -> tuple[Floats, Floats]:
        entries = self.base.entries(block, rows)
        zeros = np.empty(len(block.data))
        _rescale_entries(block.indptr, block.indices, entries, zeros, *self.rescaling.terms(rows))
        return entries, zeros

    def entries(self, block: Block, rows: slice) -> Floats:
        return self.entries_and_zeros(block, rows)[0]


class _Shifted(_Scaled, DenseFormula):
    """Of a formula that keeps zeros, with a centre taken off, so that a zero's value follows its cell's centre."""

    @property
    def covariate(self) -> Floats:
        return self.rescaling.cell_centre

    def zeros(self, covariate: Floats) -> Floats:
        by = self.rescaling
        zeros = np.zeros((len(covariate), len(by.gene_centre)))
        any_weight = covariate  # it only multiplies zeros
        return _rescale_rows(zeros, any_weight, covariate, by.gene_centre, by.gene_weight, by.clip, zeros)


@dataclass(frozen=True, eq=False)
class RescaledValues(Values):
    """Of any other values. Without a clip, products are as quick as theirs."""

    base: Values
    rescaling: Rescaling

    @property
    def shape(self) -> tuple[int, int]:
        return self.base.shape

    def rows(self, rows: slice) -> Floats:
        dense = np.ascontiguousarray(self.base.rows(rows))
        return _rescale_rows(dense, *self.rescaling.terms(rows), np.empty(dense.shape))

    def _take(self, cells: Selection, genes: Selection) -> Values:
        return RescaledValues(self.base.take(cells, genes), self.rescaling.take(cells, genes))

    def load(self) -> Values:
        return replace(self, base=self.base.load())

    @cached_property
    def moments(self) -> Moments:
        by = self.rescaling
        if by.clip < np.inf or by.cell_centre.any() or (by.cell_weight != 1).any():
            return self.exact_moments()
        mean, squares, n_cells = self.base.moments
        return Moments((mean - by.gene_centre) * by.gene_weight, squares * by.gene_weight**2, n_cells)

    def operator(self, reuse: float = 0) -> LinearOperator:
        by = self.rescaling
        if by.clip < np.inf:
            return super().operator(reuse)
        base = self.base.operator(reuse)

        def times(by_gene: Floats) -> Floats:
            weighted = by.gene_weight[:, None] * by_gene
            centres = np.outer(by.cell_centre, weighted.sum(axis=0)) + by.gene_centre @ weighted
            return by.cell_weight[:, None] * (base @ weighted) - centres

        def transposed_times(by_cell: Floats) -> Floats:
            centres = np.outer(by.gene_centre, by_cell.sum(axis=0)) + by.cell_centre @ by_cell
            return by.gene_weight[:, None] * (base.H @ (by.cell_weight[:, None] * by_cell) - centres)

        return linear_operator(self.shape, times, transposed_times)


@kernel
def _rescale(value: float, shift: float, weight: float, clip: float) -> float:
    return min(max((value - shift) * weight, -clip), clip)


@kernel
def _rescale_entries(
    indptr: Ints,
    indices: Ints,
    entries: Floats,
    zeros: Floats,
    cell_weight: Floats,
    cell_centre: Floats,
    gene_centre: Floats,
    gene_weight: Floats,
    clip: float,
) -> None:
    for row in range(len(cell_weight)):
        factor = cell_weight[row]
        centre = cell_centre[row]
        for k in range(indptr[row], indptr[row + 1]):
            shift = centre + gene_centre[indices[k]]
            weight = gene_weight[indices[k]]
            entries[k] = _rescale(entries[k] * factor, shift, weight, clip)
            zeros[k] = _rescale(0.0, shift, weight, clip)


@kernel
def _rescale_rows(
    dense: Floats,
    cell_weight: Floats,
    cell_centre: Floats,
    gene_centre: Floats,
    gene_weight: Floats,
    clip: float,
    out: Floats,
) -> Floats:
    for row in range(len(dense)):
        given = dense[row]
        result = out[row]
        factor = cell_weight[row]
        centre = cell_centre[row]
        for gene in range(len(given)):
            result[gene] = _rescale(given[gene] * factor, centre + gene_centre[gene], gene_weight[gene], clip)
    return out
