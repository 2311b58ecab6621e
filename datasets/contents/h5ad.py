"""h5ad files whose matrices may be too large for memory: opening one, and writing one in blocks."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import h5py
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from anndata.io import read_elem, sparse_dataset, write_elem

from vstbench.datasets.contents import storable, streamed
from vstbench.datasets.contents.parts import Contents, Elements, place
from vstbench.datasets.counts import disk


def open_if_large(file: h5py.Group) -> AnnData | None:
    """The annotations, with the matrices of cells left in the file; None if `X`, the layers and `raw` are small."""
    if not isinstance(file["obs"], h5py.Group):
        return None  # a layout from before anndata 0.7, which only its own reader knows
    x = _lazy(file["X"]) if "X" in file else None
    raw_x = _lazy(file["raw/X"]) if "raw/X" in file else None
    layers = _lazy_group(file, "layers")
    if not any(map(streamed.is_large, (x, raw_x, *layers.values()))):
        return None
    annotations = {key: read_elem(file[key]) for key in ("obs", "var", "varm", "varp", "uns") if key in file}
    raw = None
    if raw_x is not None:
        raw = {key: read_elem(file["raw"][key]) for key in ("var", "varm") if key in file["raw"]}
        raw["X"] = raw_x
    obsm = _lazy_group(file, "obsm")
    obsp = _lazy_group(file, "obsp")
    return AnnData(x, layers=layers, obsm=obsm, obsp=obsp, raw=raw, **annotations)


def write(file: h5py.File, contents: Contents) -> None:
    """All of the contents, in an empty file."""
    elements = storable.with_storable_types(contents.elements())
    elements = storable.with_storable_names(elements, contents.moved)
    unstorable = [name for name, value in elements["uns"].items() if not storable.is_storable(value)]
    for name in unstorable:
        del elements["uns"][name]
        contents.left_out.append(place("uns", name))
    _encode(file, "anndata", "0.1.0")
    _write_each(file, elements)
    if "raw" in file:
        _encode(file["raw"], "raw", "0.1.0")
    contents.report()


def add(file: h5py.File, additions: Elements) -> None:
    """Further elements, and further columns of `obs` or `var`, under names that are free."""
    for group, added in storable.with_storable_types(additions).items():
        if group == "X":
            _write_each(file, {"X": added})
        elif isinstance(added, pd.DataFrame):
            _add_columns(file[group], added)
        else:
            _write_each(file[group], added)


def _add_columns(table: h5py.Group, columns: pd.DataFrame) -> None:
    order = [*table.attrs["column-order"], *columns]  # first, since newer versions of anndata extend it themselves
    for name, column in columns.items():
        write_elem(table, name, column.values)
    table.attrs["column-order"] = order


def _write_each(group: h5py.Group, elements: Mapping[str, Any]) -> None:
    for name, element in elements.items():
        if isinstance(element, Mapping):
            _encode(group.create_group(name), "dict", "0.1.0")
            _write_each(group[name], element)
        elif streamed.is_deferred(element):
            _write_blocks(group, name, element)
        else:
            write_elem(group, name, element)


def _write_blocks(group: h5py.Group, name: str, matrix: Any) -> None:
    blocks: Iterator[Any] = iter(streamed.row_blocks(matrix))
    first = next(blocks)
    if first.shape == matrix.shape:
        write_elem(group, name, first.tocsr() if sp.issparse(first) else first)
        return
    blocks = chain([first], blocks)
    if sp.issparse(first):
        disk.write_csr(group, name, matrix.shape, blocks, matrix.dtype)
        disk.match_index_types(group[name])
        return
    array = group.create_dataset(name, matrix.shape, matrix.dtype)
    _encode(array, "array", "0.2.0")
    start = 0
    for block in blocks:
        array[start : start + len(block)] = block
        start += len(block)


def _encode(item: h5py.HLObject, kind: str, version: str) -> None:
    item.attrs.update({"encoding-type": kind, "encoding-version": version})


def _lazy_group(file: h5py.Group, key: str) -> dict[str, Any]:
    return {name: _lazy(item) for name, item in file.get(key, {}).items()}


def _lazy(item: h5py.Group | h5py.Dataset) -> Any:
    """Matrices of numbers stay in the file. Tables and text are read."""
    if isinstance(item, h5py.Dataset) and item.dtype.kind in "biuf":
        return item
    if isinstance(item, h5py.Group) and "indptr" in item and "shape" in item.attrs:
        return sparse_dataset(item, should_cache_indptr=True)
    return read_elem(item)
