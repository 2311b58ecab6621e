"""What `normalize` returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata.utils import make_index_unique
from numpy.typing import DTypeLike

from vstbench.datasets.compute import EVERY, Floats, Ints, Selection
from vstbench.datasets.errors import InputError, Undefined, listing, log
from vstbench.datasets.parameters import at_least
from vstbench.methods.matrix.pca import principal_components
from vstbench.methods.matrix.values import Values

if TYPE_CHECKING:
    from vstbench.methods.base import Method


@dataclass(frozen=True, eq=False)
class PCA:
    """`scores` (cells by components) is `(values - mean) @ loadings`, whose rows follow `genes`."""

    scores: Floats
    loadings: Floats
    variances: Floats
    mean: Floats
    genes: pd.Index


@dataclass(frozen=True, eq=False, repr=False)
class Normalised:
    """Normalised values, cells by modelled genes. They are computed when asked for, and never stored."""

    values: Values
    model: "Method"
    cells: pd.Index

    def __repr__(self) -> str:
        return f"<Normalised: {self.shape[0]:,} cells x {self.shape[1]:,} genes, by {self.model!r}>"

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    def __len__(self) -> int:
        return self.shape[0]

    @cached_property
    def genes(self) -> pd.Index:
        """The genes that the method models, in input order."""
        return self._input_genes[self.model.modelled_]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        if copy is False:
            raise ValueError("the values are not stored, so they cannot be had without a copy")
        return self.values.toarray(dtype or np.float64)

    def __getitem__(self, key: Any) -> Any:
        """Dense values of some cells, or of `[cells, genes]`: by position, slice, mask or name.

        Where the genes' names are numbers, as those of an array are, a number is a name.
        """
        cells, genes = key if isinstance(key, tuple) else (key, EVERY)
        rows = _positions(cells, self.cells, "cells", isinstance(cells, pd.Index))
        columns = _positions(genes, self.genes, "genes", True)
        distinct, repeats = np.unique(columns, return_inverse=True)
        wanted: Selection = EVERY if len(distinct) == self.shape[1] else distinct
        dense = self.values.take(rows.ravel(), wanted).toarray()
        if not np.array_equal(distinct, columns):
            dense = dense[:, repeats.ravel()]
        return dense.reshape(rows.shape + columns.shape)[()]

    def tocsr(self, dtype: DTypeLike = np.float64) -> sp.csr_matrix:
        """The values as a sparse matrix, for a method that keeps zeros."""
        return sp.csr_matrix(self.values.tocsr(dtype))

    def gene_variance(self) -> pd.Series:
        """The variance (divisor: cells less one) of each input gene; NaN for those not modelled."""
        variance = np.full(len(self._input_genes), np.nan)
        if len(self) > 1:
            variance[self.model.modelled_] = self.values.moments.variance
        return pd.Series(variance, self._input_genes, name="variance")

    def variable_genes(self, n: int = 2000) -> pd.Index:
        """The `n` most variable genes, the most variable first; all that vary, if there are no more."""
        return self._input_genes[self.model.modelled_[self.variable_columns(n)]]

    def variable_columns(self, n: int) -> Ints:
        """`variable_genes`, as positions."""
        at_least(1).check("the number of variable genes", n)
        spread = self.model.for_ranking(self.values).moments.squares
        varying = np.flatnonzero(spread)
        if not len(varying):
            raise Undefined("no gene varies between the cells, so there are no variable genes")
        spread = spread[varying]
        if n < len(varying):
            if np.ptp(spread) <= 1e-5 * spread.max():
                raise Undefined("every gene has the same variance, so a ranking by it would be rounding noise")
            contenders = spread >= np.partition(spread, -n)[-n]
            varying, spread = varying[contenders], spread[contenders]
        return varying[np.argsort(-spread, kind="stable")[:n]]

    def pca(self, n_components: int = 50, genes: Iterable[Any] | None = None) -> PCA:
        """Centred, unscaled principal components, over all modelled genes or over those given."""
        at_least(1).check("the number of components", n_components)
        columns = EVERY if genes is None else self._columns(genes)
        values = self.values.take(genes=columns)
        components = principal_components(values, n_components)
        if (found := len(components.variances)) < n_components:
            log.warning("%d cells by %d genes have only %d components, not %d", *values.shape, found, n_components)
        return PCA(*components, values.moments.mean, self.genes[columns])

    def _columns(self, genes: Any) -> Ints:
        if isinstance(genes, pd.Series) and genes.dtype == bool:
            genes = genes.index[genes]
        genes = np.asarray(genes if hasattr(genes, "__array__") else list(genes))
        if genes.dtype == bool and len(genes) == len(self._input_genes):
            genes = self._input_genes[genes]
        elif genes.dtype == bool or (genes.dtype.kind in "iu" and self.genes.dtype.kind not in "iu"):
            genes = self.genes[genes]
        if not len(genes) or pd.Index(genes).has_duplicates:
            raise InputError("give at least one gene, and each only once")
        return _by_name(genes, self.genes, "genes")

    @cached_property
    def _input_genes(self) -> pd.Index:
        genes = self.model.genes_in_
        return genes if genes.is_unique else make_index_unique(genes.astype(str))


def _positions(key: Any, names: pd.Index, kind: str, numbers_are_names: bool) -> Ints:
    name_kinds = "OUSiu" if numbers_are_names and names.dtype.kind in "iu" else "OUS"
    if not isinstance(key, slice) and np.size(key) and np.asarray(key).dtype.kind in name_kinds:
        return _by_name(np.atleast_1d(key), names, kind).reshape(np.shape(key))
    return np.asarray(np.arange(len(names))[key])


def _by_name(wanted: Any, names: pd.Index, kind: str) -> Ints:
    if not names.is_unique:
        raise InputError(f"the {kind}' names are not unique, so select them by position")
    positions = names.get_indexer(wanted)
    if (positions < 0).any():
        raise InputError(f"these {kind} are not in the normalised matrix: {listing(wanted[positions < 0])}")
    return positions
