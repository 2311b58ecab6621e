"""A source of exact row blocks, and the operations that are written once on top of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike
from scipy.sparse.linalg import LinearOperator

from vstbench.datasets.compute import EVERY, Floats, Selection, chunks, for_each, in_order, serial_blas, total
from vstbench.datasets.errors import InputError
from vstbench.methods.matrix.background import Background

DENSE_ENTRIES = 2**18


class Moments(NamedTuple):
    """Each gene's mean, and its sum of squares about that mean, which is exactly 0 for a constant gene."""

    mean: Floats
    squares: Floats
    n_cells: int

    @property
    def variance(self) -> Floats:
        return self.squares / max(self.n_cells - 1, 1)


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
    def _take(self, cells: Selection, genes: Selection) -> "Values": ...

    def take(self, cells: Selection = EVERY, genes: Selection = EVERY) -> "Values":
        """Some cells and genes, by position, with the values that they have here."""
        return self if cells is EVERY and genes is EVERY else self._take(cells, genes)

    def load(self) -> "Values":
        """The same values, with whatever they are computed from selected and in memory."""
        return self

    def dense_blocks(self, entries: int = DENSE_ENTRIES) -> list[slice]:
        return chunks(self.shape[0], entries // max(self.shape[1], 1))

    def toarray(self, dtype: DTypeLike = np.float64) -> Floats:
        dense = np.empty(self.shape, dtype)

        def fill(rows: slice) -> None:
            dense[rows] = self.rows(rows)

        for_each(fill, self.dense_blocks())
        return dense

    def tocsr(self, dtype: DTypeLike) -> sp.csr_array:
        return sp.vstack(list(in_order(lambda rows: sp.csr_array(self.rows(rows), dtype=dtype), self.dense_blocks())))

    @cached_property
    def moments(self) -> Moments:
        return self.exact_moments()

    def exact_moments(self, scale: Floats | float = 0) -> Moments:
        """From dense rows. A spread that is lost in the rounding of the mean, or of `scale`, counts as 0."""
        n_cells, blocks = self.shape[0], self.dense_blocks()
        mean = total(in_order(lambda rows: self.rows(rows).sum(axis=0), blocks)) / n_cells
        squares = total(in_order(lambda rows: np.square(self.rows(rows) - mean).sum(axis=0), blocks))
        squares[squares <= n_cells * (self.rounding * np.maximum(np.abs(mean), scale)) ** 2] = 0
        return Moments(mean, squares, n_cells)

    @property
    def background(self) -> Background | None:
        """The values are this plus the `parts`."""
        return None

    def parts(self, reuse: bool) -> list[tuple[slice, Callable[[], Any]]]:
        """Row blocks that can be multiplied; `reuse` asks to keep them where that is affordable."""
        return [(rows, partial(self.rows, rows)) for rows in self.dense_blocks()]

    def operator(self, reuse: bool = False) -> LinearOperator:
        """Products with vectors and thin matrices."""
        parts, background = self.parts(reuse), self.background

        def times(by_gene: Floats) -> Floats:
            with serial_blas:
                product = np.concatenate(list(in_order(lambda part: part[1]() @ by_gene, parts)))
            return product if background is None else product + _by_column(background.times, by_gene)

        def transposed_times(by_cell: Floats) -> Floats:
            with serial_blas:
                product = total(in_order(lambda part: part[1]().T @ by_cell[part[0]], parts))
            return product if background is None else product + _by_column(background.transposed_times, by_cell)

        return LinearOperator(
            self.shape, times, transposed_times, matmat=times, rmatmat=transposed_times, dtype=np.float64
        )


def _by_column(function: Callable[[Floats], Floats], matrix: Floats) -> Floats:
    return np.apply_along_axis(lambda column: function(np.ascontiguousarray(column, np.float64)), 0, matrix)


@dataclass(frozen=True, eq=False)
class StoredValues(Values):
    """The array or sparse matrix that a plug-in returned."""

    matrix: Any
    rounding: float = Values.rounding

    @classmethod
    def of(cls, result: Any) -> "StoredValues":
        if result is None:
            raise InputError("the method returned nothing; it must return a matrix of cells by genes")
        matrix = sp.csr_array(result, dtype=np.float64) if sp.issparse(result) else np.asarray(result, np.float64)
        if not np.isfinite(matrix.data if sp.issparse(matrix) else matrix).all():
            raise InputError("the method returned NaN or infinite values")
        return cls(matrix, 2e-7 if getattr(result, "dtype", None) == np.float32 else Values.rounding)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def rows(self, rows: slice) -> Floats:
        return self.matrix[rows].toarray() if sp.issparse(self.matrix) else self.matrix[rows]

    def _take(self, cells: Selection, genes: Selection) -> Values:
        return StoredValues(self.matrix[cells][:, genes], self.rounding)

    def parts(self, reuse: bool) -> list[tuple[slice, Callable[[], Any]]]:
        if sp.issparse(self.matrix):
            return [(EVERY, lambda: self.matrix)]
        return super().parts(reuse)
