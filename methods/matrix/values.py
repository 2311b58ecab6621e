"""A source of exact row blocks, and the operations that are written once on top of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import chain
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike
from scipy.sparse.linalg import LinearOperator

from vstbench.datasets.base.compute import (
    EVERY,
    Floats,
    Matrix,
    Selection,
    Sparse,
    chunks,
    for_each,
    in_order,
    kernel,
    serial_blas,
    total,
)
from vstbench.datasets.base.errors import BadResult
from vstbench.datasets.base.limits import require_dense, require_memory
from vstbench.methods.matrix.background import Background

DENSE_ENTRIES = 2**18
PART_ENTRIES = 2**21


class Moments(NamedTuple):
    """Each gene's mean, and its sum of squares about that mean, which is exactly 0 for a constant gene."""

    mean: Floats
    squares: Floats
    n_cells: int

    @property
    def variance(self) -> Floats:
        return self.squares / max(self.n_cells - 1, 1)

    @classmethod
    def of(cls, dense: Floats) -> Moments:
        mean, squares = _column_moments(np.ascontiguousarray(dense))
        return cls(mean, squares, len(dense))

    @classmethod
    def pooled(cls, parts: Iterable[Moments]) -> Moments:
        """Of the cells of all parts together."""
        return reduce(cls._joined, parts)

    def _joined(self, other: Moments) -> Moments:
        n_cells = self.n_cells + other.n_cells
        gap = other.mean - self.mean
        mean = self.mean + gap * (other.n_cells / n_cells)
        between = gap**2 * (self.n_cells * other.n_cells / n_cells)
        return Moments(mean, self.squares + other.squares + between, n_cells)

    def without_noise(self, rounding: float, scale: Floats | float = 0) -> Moments:
        """A spread that is lost in the rounding of the mean, or of `scale`, counts as 0."""
        noise = self.n_cells * (rounding * np.maximum(np.abs(self.mean), scale)) ** 2
        return self._replace(squares=np.where(self.squares <= noise, 0, self.squares))


class Part(NamedTuple):
    """Some rows, and the way to their matrix, which may be kept or made anew each time."""

    rows: slice
    matrix: Callable[[], Matrix]

    @classmethod
    def kept(cls, rows: slice, matrix: Matrix) -> Part:
        return cls(rows, lambda: matrix)


class Values(ABC):
    """Cells by genes. A subclass gives exact rows; all else follows in bounded memory."""

    #: The relative spread that rounding alone may give a constant.
    rounding: float = 1e-12

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @abstractmethod
    def rows(self, rows: slice) -> Floats:
        """Dense float64 values, which the caller must not change."""

    @abstractmethod
    def _take(self, cells: Selection, genes: Selection) -> Values: ...

    def take(self, cells: Selection = EVERY, genes: Selection = EVERY) -> Values:
        """Some cells and genes, by position, with the values that they have here."""
        return self if cells is EVERY and genes is EVERY else self._take(cells, genes)

    def load(self) -> Values:
        """The same values, with whatever they are computed from selected and in memory."""
        return self

    def dense_blocks(self, entries: int = DENSE_ENTRIES) -> list[slice]:
        return chunks(self.shape[0], entries // max(self.shape[1], 1))

    def toarray(self, dtype: DTypeLike = np.float64) -> Floats:
        require_dense(self.shape, np.dtype(dtype).itemsize)
        dense = np.empty(self.shape, dtype)

        def fill(rows: slice) -> None:
            dense[rows] = self.rows(rows)

        for_each(fill, self.dense_blocks())
        return dense

    def sparse_rows(self, rows: slice) -> sp.csr_array:
        return sp.csr_array(self.rows(rows))

    def sparse_blocks(self) -> Iterator[sp.csr_array]:
        return in_order(self.sparse_rows, self.dense_blocks(2 * PART_ENTRIES))

    def tocsr(self, dtype: DTypeLike) -> sp.csr_array:
        """Of values that are mostly not zero, the first block shows that they will not fit."""
        blocks = self.sparse_blocks()
        first = next(blocks)
        entries = first.nnz * self.shape[0] // first.shape[0]
        require_memory(2 * entries * (4 + np.dtype(dtype).itemsize), f"a sparse matrix of about {entries:,} values")
        return sp.vstack([block.astype(dtype) for block in chain([first], blocks)], format="csr")

    @cached_property
    def moments(self) -> Moments:
        return self.exact_moments()

    def exact_moments(self, scale: Floats | float = 0) -> Moments:
        """From dense rows; `scale` is the size of the terms that made them."""
        parts = in_order(lambda rows: Moments.of(self.rows(rows)), self.dense_blocks())
        return Moments.pooled(parts).without_noise(self.rounding, scale)

    @property
    def background(self) -> Background | None:
        """The values are this plus the `parts`."""
        return None

    def parts(self, reuse: float) -> list[Part]:
        """Row blocks that can be multiplied. They are kept, if need be as float32, where they fit in `reuse` bytes."""
        entries = self.shape[0] * self.shape[1]
        if 4 * entries > reuse:
            return [Part(rows, partial(self.rows, rows)) for rows in self.dense_blocks()]
        dense = self.toarray(np.float64 if 8 * entries <= reuse else np.float32)
        return [Part.kept(rows, dense[rows]) for rows in self.dense_blocks(PART_ENTRIES)]

    def operator(self, reuse: float = 0) -> LinearOperator:
        """Products with vectors and thin matrices. It may spend `reuse` bytes on making repeated ones quick."""
        parts = self.parts(reuse)
        background = self.background

        def times(by_gene: Floats) -> Floats:
            product = np.concatenate(list(in_order(lambda part: _product(part.matrix(), by_gene), parts)))
            return product if background is None else product + _by_column(background.times, by_gene)

        def transposed_times(by_cell: Floats) -> Floats:
            product = total(in_order(lambda part: _product(part.matrix().T, by_cell[part.rows]), parts))
            return product if background is None else product + _by_column(background.transposed_times, by_cell)

        return linear_operator(self.shape, times, transposed_times)


def linear_operator(
    shape: tuple[int, int], times: Callable[[Floats], Floats], transposed_times: Callable[[Floats], Floats]
) -> LinearOperator:
    """From products with thin matrices."""

    def apply(product: Callable[[Floats], Floats], other: Floats) -> Floats:
        with serial_blas:
            return product(other.reshape(len(other), -1))

    forward = partial(apply, times)
    backward = partial(apply, transposed_times)
    return LinearOperator(shape, matvec=forward, rmatvec=backward, matmat=forward, rmatmat=backward, dtype=np.float64)


def _product(part: Matrix, thin: Floats) -> Floats:
    return np.asarray(part @ thin.astype(part.dtype, copy=False), np.float64)


def _by_column(function: Callable[[Floats], Floats], matrix: Floats) -> Floats:
    return np.apply_along_axis(lambda column: function(np.ascontiguousarray(column, np.float64)), 0, matrix)


@dataclass(frozen=True, eq=False)
class StoredValues(Values):
    """The array or sparse matrix that a plug-in returned."""

    matrix: Matrix
    rounding: float = Values.rounding

    @classmethod
    def of(cls, result: object) -> StoredValues:
        if result is None:
            raise BadResult("the method returned nothing; it must return a matrix of cells by genes")
        matrix = sp.csr_array(result, dtype=np.float64) if sp.issparse(result) else np.asarray(result, np.float64)
        if not np.isfinite(matrix.data if sp.issparse(matrix) else matrix).all():
            raise BadResult("the method returned NaN or infinite values")
        is_single_precision = getattr(result, "dtype", None) == np.float32
        return cls(matrix, 2e-7 if is_single_precision else Values.rounding)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def rows(self, rows: slice) -> Floats:
        block = self.matrix[rows]
        return block.toarray() if isinstance(block, Sparse) else block

    def _take(self, cells: Selection, genes: Selection) -> Values:
        return StoredValues(self.matrix[cells][:, genes], self.rounding)

    def parts(self, reuse: float) -> list[Part]:
        if sp.issparse(self.matrix):
            return [Part.kept(EVERY, self.matrix)]
        return super().parts(0)  # the rows are at hand, so a copy would gain nothing


@kernel
def _column_moments(dense: Floats) -> tuple[Floats, Floats]:
    mean = np.zeros(dense.shape[1])
    squares = np.zeros(dense.shape[1])
    for cell in range(len(dense)):
        row = dense[cell]
        for gene in range(len(row)):
            mean[gene] += row[gene]
    mean /= len(dense)
    for cell in range(len(dense)):
        row = dense[cell]
        for gene in range(len(row)):
            squares[gene] += (row[gene] - mean[gene]) ** 2
    return mean, squares
