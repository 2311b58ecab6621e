"""Checking a matrix's entries while they are copied into a store."""

from collections.abc import Iterable
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from vstbench.datasets.base.compute import Bools, Floats, Ints, Matrix, Sparse, chunks, in_order, kernel
from vstbench.datasets.base.errors import InputError, NotCounts
from vstbench.datasets.base.limits import require_memory
from vstbench.datasets.counts.blocks import Block, BorrowedStore, MemoryStore, Store, plan_blocks, sparse_rows
from vstbench.datasets.counts.margins import cell_totals

OUTSIDE_SHAPE = "the sparse matrix is damaged: it has entries outside its shape"


class NotWhole(InputError):
    """A value is not a whole number. `place` gives the first such value, with its cell and its gene."""

    def __init__(self, place: str) -> None:
        super().__init__(place)
        self.place = place


class Flaw(IntEnum):
    """The worst thing about a block, from harmless to hopeless."""

    NONE = 0
    UNTIDY = 1  # stored zeros, or indices that are unsorted or repeated
    VALUE = 2
    INDEX = 3


class Checker(NamedTuple):
    """What a matrix must be, and the names by which to locate an entry that is not."""

    cells: pd.Index
    genes: pd.Index
    whole: bool

    def part(self, rows: slice) -> Checker:
        return self._replace(cells=self.cells[rows])

    def copy(self, matrix: Matrix) -> MemoryStore:
        """A tidy copy of a sparse matrix or an array."""
        self.require_numbers(matrix)
        matrix = _as_csr(matrix)
        offsets = checked_offsets(matrix.indptr, len(matrix.data))
        require_memory(
            8 * int(offsets[-1]), f"a checked copy of {offsets[-1]:,} entries", "an h5ad file is read in blocks"
        )
        store = MemoryStore(offsets, np.empty(offsets[-1], np.uint32), np.empty(offsets[-1], np.float32))

        def fill(rows: slice) -> Floats | None:
            block = store.rows(rows)
            entries = slice(offsets[rows.start], offsets[rows.stop])
            if matrix.indices.itemsize > 4 and (matrix.indices[entries] >> 32).any():  # they would wrap around
                raise InputError(OUTSIDE_SHAPE)
            block.indices[:] = matrix.indices[entries]
            with np.errstate(over="ignore"):  # what overflows is then refused as infinite
                block.data[:] = matrix.data[entries]
            return self._totals_if_tidy(block, rows)

        blocks = plan_blocks(offsets)
        totals = _joined(in_order(fill, blocks))
        if totals is not None:
            return replace(store, totals=totals)
        return MemoryStore.of(in_order(lambda rows: store.rows(rows).tidied(len(self.genes)), blocks))

    def borrow(self, matrix: Matrix) -> Store:
        """No copy of a tidy CSR matrix, and a copy of any other."""
        if isinstance(matrix, Sparse) and matrix.format == "csr" and matrix.indices.dtype == np.int32:
            self.require_numbers(matrix)
            store = BorrowedStore(checked_offsets(matrix.indptr, len(matrix.data)), matrix)
            totals = self.totals_if_tidy(store)
            if totals is not None:
                return replace(store, totals=totals)
        return self.copy(matrix)

    def totals_if_tidy(self, store: Store) -> Floats | None:
        """Each cell's total; None if the store has zeros, or indices that are unsorted or repeated."""
        return _joined(in_order(lambda rows: self._totals_if_tidy(store.rows(rows), rows), plan_blocks(store.offsets)))

    def require_numbers(self, matrix: Matrix) -> None:
        if 0 in matrix.shape:
            raise InputError(f"the matrix is empty: {len(self.cells):,} cells by {len(self.genes):,} genes")
        if matrix.dtype.kind not in "iuf":
            raise InputError(f"counts must be numbers, not {matrix.dtype}")

    def _totals_if_tidy(self, block: Block, rows: slice) -> Floats | None:
        return cell_totals(block.indptr, block.data) if self._is_tidy(block, rows) else None

    def _is_tidy(self, block: Block, rows: slice) -> bool:
        """Refuse a block that holds anything but counts."""
        flaw = _flaw(*block, len(self.genes), self.whole)
        if flaw == Flaw.INDEX:
            raise InputError(OUTSIDE_SHAPE)
        if flaw != Flaw.VALUE:
            return flaw == Flaw.NONE
        not_finite = ~np.isfinite(block.data)
        if not_finite.any():
            place = self._place(block, rows, not_finite)
            raise InputError(f"counts must be finite, but some are NaN or infinite ({place})")
        negative = block.data < 0
        if negative.any():
            cause = "counts cannot be negative, so these values may be scaled or centred"
            raise NotCounts(f"{cause} ({self._place(block, rows, negative)}); give the raw UMI counts")
        raise NotWhole(self._place(block, rows, block.data != np.floor(block.data)))

    def _place(self, block: Block, rows: slice, bad: Bools) -> str:
        entry = bad.argmax()
        cell = self.cells[rows.start + np.searchsorted(block.indptr, entry, side="right") - 1]
        return f"{block.data[entry]:.7g} at cell {cell}, gene {self.genes[block.indices[entry]]}"


def _joined(parts: Iterable[Floats | None]) -> Floats | None:
    """None if any part is. Every part is computed, even so."""
    every_part = list(parts)
    present = [part for part in every_part if part is not None]
    return np.concatenate(present) if len(present) == len(every_part) else None


def checked_offsets(indptr: Ints, n_entries: int) -> Ints:
    offsets = indptr.astype(np.int64)
    if offsets[0] != 0 or (np.diff(offsets) < 0).any() or offsets[-1] > n_entries:
        raise InputError("the sparse matrix is damaged: its offsets do not rise from 0 to its size")
    return offsets


def _as_csr(matrix: Matrix) -> sp.csr_array:
    if not isinstance(matrix, Sparse):
        blocks = chunks(len(matrix), 2**20 // matrix.shape[1])
        parts = in_order(lambda rows: sparse_rows(matrix[rows].astype(np.float32)), blocks)
        return sp.vstack(list(parts), format="csr")
    if matrix.format == "csr":
        return matrix
    matrix = matrix.copy() if matrix.format == "csc" else matrix.tocoo(copy=True)
    matrix.data = matrix.data.astype(np.float32)  # before repeated entries are summed in a narrow dtype
    if matrix.format == "csc":
        try:
            matrix.check_format()
        except ValueError as error:
            raise InputError(f"the sparse matrix is damaged: {error}") from None
    return matrix.tocsr()


@kernel
def _flaw(indptr: Ints, indices: Ints, data: Floats, n_genes: int, whole: bool) -> int:
    # Loops without branches, which compile to vector instructions.
    is_valid = is_whole = is_positive = is_inside = True
    for k in range(len(data)):
        is_valid &= (data[k] >= np.float32(0)) & (data[k] < np.float32(np.inf))
        is_whole &= data[k] == np.floor(data[k])
        is_positive &= data[k] > np.float32(0)
        is_inside &= indices[k] < np.uint32(n_genes)
    descents = np.int32(0)  # as wide as an index, so that twice as many fit in a vector
    for k in range(len(data) - 1):
        descents = np.int32(descents + (indices[k] >= indices[k + 1]))
    for row in range(1, len(indptr) - 1):  # the indices may fall where a new row starts
        start = indptr[row]
        if 0 < start < indptr[row + 1]:
            descents -= indices[start - 1] >= indices[start]
    if not is_inside:
        return Flaw.INDEX.value
    if not is_valid or (whole and not is_whole):
        return Flaw.VALUE.value
    return Flaw.NONE.value if is_positive and not descents else Flaw.UNTIDY.value
