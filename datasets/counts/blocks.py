"""Row blocks of sparse counts, and the stores that hand them out."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp

from vstbench.datasets.base.compute import Floats, Ints, Selection, kernel

BLOCK_ENTRIES = 2**18


class Block(NamedTuple):
    """Some cells' non-zero counts, as CSR arrays.

    The dtypes are fixed (uint32, uint32, float32), so that each kernel compiles once. Unsigned
    indices spare the kernels a test for negative ones.
    """

    indptr: Ints
    indices: Ints
    data: Floats

    def spread(self, by_cell: np.ndarray) -> np.ndarray:
        """A value of each cell, repeated for each of its entries."""
        return np.repeat(by_cell, np.diff(self.indptr))

    def tocsr(self, n_genes: int, data: Floats | None = None) -> sp.csr_array:
        """The counts, or other values in their places. It shares this block's arrays."""
        values = self.data if data is None else data
        arrays = (values, self.indices.view(np.int32), self.indptr.view(np.int32))
        return sp.csr_array(arrays, shape=(len(self.indptr) - 1, n_genes))

    def take_genes(self, columns: Ints) -> Block:
        """Move each gene to its new column, and drop those whose column is -1."""
        taken = Block(np.empty_like(self.indptr), np.empty_like(self.indices), np.empty_like(self.data))
        end = _take_genes(*self, columns, *taken)
        return Block(taken.indptr, taken.indices[:end], taken.data[:end])

    def tidied(self, n_genes: int) -> Block:
        """With sorted, distinct indices and no zeros. It may change this block's arrays."""
        matrix = self.tocsr(n_genes)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return Block.from_csr(matrix)

    @classmethod
    def from_csr(cls, matrix: sp.csr_array) -> Block:
        return cls(matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data.astype(np.float32))


class Store(Protocol):
    """Where checked counts live."""

    @property
    def offsets(self) -> Ints:
        """The number of entries before each row, and after the last."""

    @property
    def totals(self) -> Floats | None:
        """Each row's sum, if it was found while the counts were checked, which spares a pass over them."""

    def rows(self, cells: Selection) -> Block:
        """Of a slice with a start and a stop, or of positions in any order."""


@dataclass(frozen=True)
class MemoryStore:
    """The arrays of a CSR matrix, in the types of a `Block` but with offsets of 64 bits."""

    offsets: Ints
    indices: Ints
    data: Floats
    totals: Floats | None = None

    def rows(self, cells: Selection) -> Block:
        if isinstance(cells, slice):
            offsets = self.offsets[cells.start : cells.stop + 1]
            entries = slice(offsets[0], offsets[-1])
            return Block((offsets - offsets[0]).astype(np.uint32), self.indices[entries], self.data[entries])
        starts = self.offsets[cells]
        indptr = offsets_of(self.offsets[cells + 1] - starts).astype(np.uint32)
        taken = Block(indptr, np.empty(indptr[-1], np.uint32), np.empty(indptr[-1], np.float32))
        _take_rows(starts.astype(np.uint64), self.indices, self.data, *taken)
        return taken

    @classmethod
    def of(cls, blocks: Iterable[Block]) -> MemoryStore:
        """The blocks, one below the other."""
        indptrs, indices, data = zip(*blocks, strict=True)
        lengths = np.concatenate([np.diff(indptr) for indptr in indptrs])
        return cls(offsets_of(lengths), np.concatenate(indices), np.concatenate(data))


@dataclass(frozen=True)
class BorrowedStore:
    """Runs of the rows of a CSR matrix that is not copied, and so must not change meanwhile."""

    offsets: Ints
    matrix: sp.csr_array
    totals: Floats | None = None

    def rows(self, cells: Selection) -> Block:
        if not isinstance(cells, slice):
            return Block.from_csr(self.matrix[cells])
        indptr, indices, data = MemoryStore(self.offsets, self.matrix.indices, self.matrix.data).rows(cells)
        with np.errstate(over="ignore"):
            return Block(indptr, indices.view(np.uint32), data.astype(np.float32, copy=False))


def sparse_rows(dense: np.ndarray) -> sp.csr_matrix:
    """Several times as fast as SciPy's own conversion, which goes by way of coordinates."""
    n_rows, width = dense.shape
    places = np.flatnonzero(dense != 0)
    indptr = np.searchsorted(places, np.arange(n_rows + 1) * width)
    return sp.csr_matrix((dense.ravel()[places], places % width, indptr), dense.shape)


def new_columns(kept_genes: Ints, n_genes: int) -> Ints:
    """Each gene's place among those that are kept, or -1, as `Block.take_genes` takes them."""
    columns = np.full(n_genes, -1, np.int32)
    columns[kept_genes] = np.arange(len(kept_genes))
    return columns


def narrowed(values: np.ndarray) -> np.ndarray:
    """As int32, if that changes none of them."""
    if (np.abs(values) < 2**31).all() and (values == values.round()).all():
        return values.astype(np.int32)
    return values


def offsets_of(lengths: np.ndarray) -> Ints:
    """Where each run of these lengths starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def plan_blocks(offsets: Ints, entries: int = BLOCK_ENTRIES) -> list[slice]:
    """Cut rows into runs of at most about `entries` entries each, of even size."""
    n_blocks = -(-offsets[-1] // entries)  # rounded up
    marks = np.linspace(0, offsets[-1], n_blocks + 1)[1:-1]
    bounds = np.unique([0, *np.searchsorted(offsets, marks), len(offsets) - 1]).tolist()
    return [slice(start, stop) for start, stop in pairwise(bounds)]


@kernel
def _take_rows(starts: Ints, indices: Ints, data: Floats, indptr: Ints, new_indices: Ints, new_data: Floats) -> None:
    for row in range(len(starts)):
        source = starts[row]
        target = indptr[row]
        for k in range(np.uint32(indptr[row + 1] - target)):
            new_indices[target + k] = indices[source + k]
            new_data[target + k] = data[source + k]


@kernel
def _take_genes(
    indptr: Ints,
    indices: Ints,
    data: Floats,
    columns: Ints,
    new_indptr: Ints,
    new_indices: Ints,
    new_data: Floats,
) -> int:
    end = np.uint64(0)
    new_indptr[0] = 0
    for row in range(len(indptr) - 1):
        for k in range(indptr[row], indptr[row + 1]):
            # Always write, and advance only for a kept gene: a branch here would be mispredicted.
            column = columns[indices[k]]
            new_indices[end] = column
            new_data[end] = data[k]
            end += np.uint64(column >= 0)
        new_indptr[row + 1] = end
    return int(end)
