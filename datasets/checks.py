"""The one gate through which a user's matrix becomes `Counts`."""

from dataclasses import replace
from typing import Any

import h5py
import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from anndata.abc import CSCDataset, CSRDataset

from vstbench.datasets import disk
from vstbench.datasets.counts import Counts
from vstbench.datasets.entries import Checker, NotWhole
from vstbench.datasets.errors import InputError, listing, log
from vstbench.datasets.fractional import sign_of_normalising
from vstbench.datasets.truth import Truth

FRACTIONAL_KEY = "fractional_counts"
META_KEY = "meta_cells"


def as_counts(data: Any) -> Counts:
    """Check an AnnData, DataFrame, sparse matrix or array of cells by genes.

    Counts in memory are copied: results are lazy, and must not change when the caller normalises in place.
    """
    if isinstance(data, Counts):
        return data
    if isinstance(data, AnnData):
        return _from_anndata(data)
    if isinstance(data, pd.DataFrame):
        text = [name for name, dtype in data.dtypes.items() if not pd.api.types.is_numeric_dtype(dtype)]
        if text:
            raise InputError(f"counts must be numbers, but these columns are not: {listing(text)}")
        matrix = data.to_numpy(np.float32, na_value=np.nan)
        return _checked(matrix, pd.DataFrame(index=data.index), pd.DataFrame(index=data.columns))
    try:
        matrix = data if sp.issparse(data) else np.asarray(data)
    except ValueError:
        raise InputError("counts must be a matrix, but these cells have different numbers of genes") from None
    if matrix.ndim != 2:
        kind = type(data).__name__
        raise InputError(f"counts must be a matrix of cells by genes; this {kind} has {matrix.ndim} dimensions")
    return _checked(matrix, *_numbered(matrix.shape))


def refuse_empty_cells(counts: Counts) -> None:
    if not counts.depth.all():
        empty = counts.cells[counts.depth == 0]
        raise InputError(f"cells with no counts cannot be normalised; remove {listing(empty)}")


def _from_anndata(adata: AnnData) -> Counts:
    try:
        if (matrix := adata.X) is None:
            raise InputError("there is no count matrix in X")
        counts = _checked(matrix, adata.obs, adata.var, whole=not adata.uns.get(FRACTIONAL_KEY, False))
        return replace(counts, stored_truth=Truth.of(adata), meta=np.array_equal(adata.uns.get(META_KEY, False), True))
    except InputError as error:
        places = {**adata.layers, **({} if adata.raw is None else {"raw": adata.raw.X})}
        if others := [repr(name) for name, other in places.items() if name and _starts_with_counts(other)]:
            hint = "choose with --layer, or with read(..., layer=)"
            raise InputError(f"{error}. There are counts in layer {listing(others)}: {hint}") from None
        raise


def _starts_with_counts(matrix: Any) -> bool:
    try:
        start = matrix[:, :100] if getattr(matrix, "format", "") == "csc" else matrix[:100]
        _stored(start, *_numbered(start.shape), whole=True)
    except InputError:
        return False
    return True


def _numbered(shape: tuple[int, int]) -> tuple[pd.DataFrame, pd.DataFrame]:
    return pd.DataFrame(index=pd.RangeIndex(shape[0])), pd.DataFrame(index=pd.RangeIndex(shape[1]))


def _checked(matrix: Any, obs: pd.DataFrame, var: pd.DataFrame, whole: bool = True) -> Counts:
    try:
        return _stored(matrix, obs, var, whole)
    except NotWhole as error:
        place = str(error)
    counts = _stored(matrix, obs, var, whole=False)
    if sign := sign_of_normalising(counts):
        raise InputError(
            f"the values look already normalised: they are not whole numbers ({place}), and {sign}; "
            f"give the raw UMI counts or, if these are counts, set uns[{FRACTIONAL_KEY!r}] = True"
        )
    log.warning("The values are not whole numbers (%s), and are taken as fractional counts", place)
    return counts


def _stored(matrix: Any, obs: pd.DataFrame, var: pd.DataFrame, whole: bool) -> Counts:
    checker = Checker(obs.index, var.index, whole)
    if isinstance(matrix, CSRDataset | CSCDataset | h5py.Dataset) and disk.is_large(matrix):
        return Counts(disk.open_store(matrix, checker), obs, var, whole)
    if isinstance(matrix, CSRDataset | CSCDataset):
        matrix = matrix.to_memory()
    return Counts(checker.copy(matrix if sp.issparse(matrix) else np.asarray(matrix)), obs, var, whole)
