"""Values that a formula gives: a low-rank background, plus a part as sparse as the counts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from vstbench.datasets.base.compute import Floats, Ints, Selection, in_order, kernel, serial_blas, total
from vstbench.datasets.base.errors import InputError
from vstbench.datasets.counts.blocks import Block, plan_blocks
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.matrix.background import Background, Piece
from vstbench.methods.matrix.values import PART_ENTRIES, Moments, Part, Values

CANCELLATION = 1e-4
ENTRY_BYTES = 12  # a value and its column


class Formula(ABC):
    """A transform of each count, bound to some cells and genes. As it stands, it keeps zeros."""

    keeps_zeros = True

    @abstractmethod
    def take(self, cells: Selection, genes: Selection) -> Formula: ...

    @abstractmethod
    def entries(self, block: Block, rows: slice) -> Floats:
        """The values of a block's non-zero counts, in a new array."""

    def zero_rows(self, rows: slice, n_genes: int) -> Floats:
        """The values that these cells would have if each count were zero, in a new array."""
        return np.zeros((rows.stop - rows.start, n_genes))


class DenseFormula(Formula):
    """A formula in which a zero's value depends on its gene and on one number of its cell."""

    keeps_zeros = False

    @property
    @abstractmethod
    def covariate(self) -> Floats:
        """That number, for each cell."""

    @abstractmethod
    def zeros(self, covariate: Floats) -> Floats:
        """The value of a zero at each of these covariates, for each gene, in a new array."""

    @abstractmethod
    def entries_and_zeros(self, block: Block, rows: slice) -> tuple[Floats, Floats]:
        """The values of a block's non-zero counts, and those that zeros would have had in their places."""

    def entries(self, block: Block, rows: slice) -> Floats:
        return self.entries_and_zeros(block, rows)[0]

    def zero_rows(self, rows: slice, n_genes: int) -> Floats:
        return self.zeros(self.covariate[rows])

    def pieces(self, n_genes: int) -> list[Piece]:
        """`zeros`, cut at its kinks."""
        return [Piece(self.zeros, np.full(n_genes, -np.inf), np.full(n_genes, np.inf))]


@dataclass(frozen=True, eq=False)
class EntryValues(Values):
    """The exact rows of any formula."""

    counts: Counts
    formula: Formula

    @property
    def shape(self) -> tuple[int, int]:
        return self.counts.shape

    def _take(self, cells: Selection, genes: Selection) -> Self:
        return type(self)(self.counts.take(cells, genes), self.formula.take(cells, genes))

    def load(self) -> Values:
        return replace(self, counts=self.counts.load())

    def rows(self, rows: slice) -> Floats:
        block = self.counts.rows(rows)
        dense = self.formula.zero_rows(rows, self.shape[1])
        _scatter(block.indptr, block.indices, self.formula.entries(block, rows), dense)
        return dense

    def sparse_rows(self, rows: slice) -> sp.csr_array:
        self._require_zeros()
        block = self.counts.rows(rows)
        return block.tocsr(self.shape[1], self.formula.entries(block, rows))

    def tocsr(self, dtype: DTypeLike) -> sp.csr_array:
        self._require_zeros()
        return self.counts.tocsr(dtype, self.formula.entries)

    def _require_zeros(self) -> None:
        if not self.formula.keeps_zeros:
            raise InputError("this method gives zero counts non-zero values, so it has no sparse form")


class FormulaValues(EntryValues):
    """For a formula that keeps zeros or is a `DenseFormula`: sums cost `O(non-zeros + (cells + genes) * rank)`."""

    @cached_property
    def background(self) -> Background | None:
        if not isinstance(self.formula, DenseFormula):
            return None
        with serial_blas:
            return Background(self.formula.covariate, self.formula.pieces(self.shape[1]))

    @cached_property
    def moments(self) -> Moments:
        n_cells, n_genes = self.shape
        sums, squares = total(self.counts.map(self._sparse_sums)).T
        zero_squares: Floats = np.zeros(n_genes)
        if self.background is not None:
            sums = sums + self.background.transposed_times(np.ones(n_cells))
            zero_squares = self.background.transposed_times(np.ones(n_cells), squared=True)
        mean = sums / n_cells
        centred = squares + zero_squares - sums * mean
        # Where that subtraction has lost too many digits, exact rows give the answer.
        size = np.maximum(zero_squares, sums * mean)
        lost = np.flatnonzero(centred < CANCELLATION * size)
        if len(lost):
            exact = self.take(genes=lost).exact_moments(np.sqrt(size[lost] / n_cells))
            mean[lost] = exact.mean
            centred[lost] = exact.squares
        return Moments(mean, centred, n_cells)

    def parts(self, reuse: float) -> list[Part]:
        if not self._fits_in(reuse):
            return [Part(rows, partial(self._sparse_part, rows)) for rows in self.counts.blocks]
        blocks = plan_blocks(self.counts.offsets, PART_ENTRIES)
        return list(in_order(lambda rows: Part.kept(rows, self._sparse_part(rows).copy()), blocks))

    def _fits_in(self, room: float) -> bool:
        if not room:
            return False
        if ENTRY_BYTES * self.counts.offsets[-1] <= room:
            return True
        # The offsets count the genes that are left out too, so a pass may show that there is room after all.
        return bool(ENTRY_BYTES * self.counts.profile.detected.sum() <= room)

    def _sparse_part(self, rows: slice) -> sp.csr_array:
        if not isinstance(self.formula, DenseFormula):
            return self.sparse_rows(rows)
        block = self.counts.rows(rows)
        entries, zeros = self.formula.entries_and_zeros(block, rows)
        return block.tocsr(self.shape[1], entries - zeros)

    def _sparse_sums(self, block: Block, rows: slice) -> Floats:
        if isinstance(self.formula, DenseFormula):
            entries, zeros = self.formula.entries_and_zeros(block, rows)
        else:
            entries = self.formula.entries(block, rows)
            zeros = np.empty(0)
        return _excess_sums(block.indices, entries, zeros, self.shape[1])


@kernel
def _scatter(indptr: Ints, indices: Ints, entries: Floats, dense: Floats) -> None:
    for row in range(len(dense)):
        for k in range(indptr[row], indptr[row + 1]):
            dense[row, indices[k]] = entries[k]


@kernel
def _excess_sums(indices: Ints, entries: Floats, zeros: Floats, n_genes: int) -> Floats:
    """By gene, what the non-zero counts add to the background's sum and sum of squares."""
    sums = np.zeros((n_genes, 2))
    for k in range(len(indices)):
        gene = indices[k]
        entry = entries[k]
        zero = zeros[k] if len(zeros) else 0.0
        sums[gene, 0] += entry - zero
        sums[gene, 1] += entry * entry - zero * zero
    return sums
