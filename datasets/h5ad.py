"""h5ad files whose matrices are too large for memory: opening one, and writing one in blocks."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from anndata import AnnData
from anndata.io import read_elem, sparse_dataset
from numpy.typing import DTypeLike

from vstbench.datasets import disk
from vstbench.datasets.blocks import Block
from vstbench.datasets.compute import Floats, in_order
from vstbench.datasets.counts import Counts


def open_if_large(file: h5py.File) -> AnnData | None:
    """The annotations, with `X`, the layers and `raw` left in the file; None if all of those are small."""
    if not isinstance(file["obs"], h5py.Group):
        return None  # a layout from before anndata 0.7, which only its own reader knows
    x, raw = (_lazy(file[key]) if key in file else None for key in ("X", "raw/X"))
    layers = {name: _lazy(item) for name, item in file.get("layers", {}).items()}
    if not any(matrix is not None and disk.is_large(matrix) for matrix in (x, raw, *layers.values())):
        return None
    annotations = {key: read_elem(file[key]) for key in ("obs", "var", "varm", "uns") if key in file}
    raw_parts = None if raw is None else {"X": raw, "var": read_elem(file["raw/var"])}
    return AnnData(x, layers=layers, raw=raw_parts, **annotations)


def write_in_blocks(annotations: AnnData, blocks: Iterable[Block], dtype: DTypeLike, path: Path) -> None:
    """Write an AnnData that has no `X`, and then the blocks as its `X`."""
    annotations.write_h5ad(path)
    with h5py.File(path, "r+") as file:
        disk.write_csr(file, "X", annotations.shape, blocks, dtype)


def write_dense(parent: h5py.Group, key: str, shape: tuple[int, int], blocks: Iterable[Floats]) -> None:
    """Write row blocks as they come, as float32."""
    array, start = parent.create_dataset(key, shape, np.float32), 0
    array.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
    for block in blocks:
        array[start : (start := start + len(block))] = block.astype(np.float32)


def write_beside(
    source: Path, layer: str | None, annotations: AnnData, counts: Counts, target: Path, skip: Collection[str]
) -> None:
    """Write the counts of a large file with new annotations, and with the matrices that were never read."""
    with h5py.File(source) as old:
        key = "X" if layer is None else f"layers/{layer}" if layer in old.get("layers", ()) else "raw/X"
        write_in_blocks(annotations, in_order(counts.rows, counts.blocks), _lazy(old[key]).dtype, target)
    same_genes = counts.kept_genes is None and key != "raw/X"
    groups = ["obsm", "obsp", *(["varm", "varp", "layers"] if same_genes else [])]
    with h5py.File(source) as old, h5py.File(target, "r+") as new:
        for other in (f"{group}/{name}" for group in groups for name in old.get(group, ())):
            if other not in new and other not in (key, *skip):
                old.copy(other, new, other)
        if layer is None and "raw/X" in old:
            new.pop("raw", None)
            old.copy("raw", new)


def _lazy(item: h5py.Group | h5py.Dataset) -> Any:
    return item if isinstance(item, h5py.Dataset) else sparse_dataset(item, should_cache_indptr=True)
