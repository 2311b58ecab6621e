"""Counts that stay in an HDF5 file.

A tidy, uncompressed CSR matrix is read where it is. Any other is first rewritten as one, in a temporary
file, so that it is decompressed or transposed once and not on every pass.
"""

import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import h5py
import numpy as np
import scipy.sparse as sp
from anndata.abc import CSCDataset, CSRDataset
from numpy.typing import DTypeLike

from vstbench.datasets.base.compute import Ints, Matrix, Selection, Sparse, chunks
from vstbench.datasets.base.errors import InputError, log, one_line
from vstbench.datasets.counts.blocks import BLOCK_ENTRIES, Block, MemoryStore, Store, offsets_of, plan_blocks
from vstbench.datasets.counts.entries import OUTSIDE_SHAPE, Checker, checked_offsets

MEMORY_ENTRIES = 2**25  # a matrix with more stays on disk
REWRITE_ENTRIES = 2**22
CHUNK_ENTRIES = 2**16
LARGEST_INT32 = 2**31 - 1
SKIPPED_ENTRIES = 2**14  # reading through a shorter gap is quicker than a new read

StoredSparse: TypeAlias = CSRDataset | CSCDataset  # noqa: UP040 (isinstance takes it)
#: A matrix that is still in its file.
Stored: TypeAlias = h5py.Dataset | StoredSparse  # noqa: UP040 (isinstance takes it)


class FileStore:
    """A CSR group of an HDF5 file. It pickles as the path and the key."""

    totals = None

    def __init__(self, path: Path, key: str) -> None:
        self.path = path.resolve()
        self.key = key
        self._stamp = _stamp(path)

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("path", "key", "_stamp")}

    @cached_property
    def offsets(self) -> Ints:
        indices, _, indptr = self._arrays
        return checked_offsets(indptr[:], len(indices))

    def rows(self, cells: Selection) -> Block:
        if isinstance(cells, slice):
            return self._span(cells.start, cells.stop).rows(slice(0, cells.stop - cells.start))
        wanted, places = np.unique(cells, return_inverse=True)
        starts = self.offsets[wanted]
        stops = self.offsets[wanted + 1]
        # Rows that are near each other are read at once, as long as the read stays small.
        is_far = starts[1:] - stops[:-1] > SKIPPED_ENTRIES
        is_in_next_window = np.diff(starts // (4 * BLOCK_ENTRIES)) > 0
        runs = np.split(wanted, np.flatnonzero(is_far | is_in_next_window) + 1)
        blocks = (self._span(run[0], run[-1] + 1).rows(run - run[0]) for run in runs)
        return MemoryStore.of(blocks).rows(places)

    def _span(self, start: int, stop: int) -> MemoryStore:
        if _stamp(self.path) != self._stamp:
            raise InputError(f"{self.path} has changed since its counts were checked; read it again")
        offsets = self.offsets[start : stop + 1]
        stored_indices, stored_data, _ = self._arrays
        indices = stored_indices[offsets[0] : offsets[-1]]
        data = stored_data[offsets[0] : offsets[-1]]
        indices = indices.view(np.uint32) if indices.dtype == np.int32 else indices.astype(np.uint32, copy=False)
        with np.errstate(over="ignore"):
            return MemoryStore(offsets - offsets[0], indices, data.astype(np.float32, copy=False))

    @cached_property
    def _arrays(self) -> list[h5py.Dataset]:
        # Without a chunk cache, HDF5 reads just what is asked for, straight into the result.
        group = h5py.File(self.path, rdcc_nbytes=0)[self.key]
        return [group[name] for name in ("indices", "data", "indptr")]


def is_stored(matrix: object) -> bool:
    """Whether it is an h5py dataset or one of anndata's sparse datasets."""
    return isinstance(matrix, Stored)


def is_large(matrix: Stored) -> bool:
    if isinstance(matrix, h5py.Dataset):
        return matrix.size > MEMORY_ENTRIES
    return isinstance(matrix.group, h5py.Group) and matrix.group["data"].size > MEMORY_ENTRIES


def read_whole(matrix: Stored) -> Matrix:
    return matrix[()] if isinstance(matrix, h5py.Dataset) else matrix.to_memory()


def stored_rows(matrix: Stored) -> Iterator[Matrix]:
    """Runs of the rows of a stored matrix."""
    if isinstance(matrix, h5py.Dataset):
        return (matrix[rows] for rows in chunks(len(matrix), REWRITE_ENTRIES * len(matrix) // matrix.size))
    if matrix.format == "csr":
        return (part for _, part in _slices(matrix))
    return _transposed(matrix)


def store_in_place(matrix: object, checker: Checker) -> FileStore | None:
    """None for a matrix that must be rewritten."""
    if not isinstance(matrix, CSRDataset):
        return None
    if any(part.id.get_create_plist().get_nfilters() for part in matrix.group.values()):
        return None  # it is compressed
    store = FileStore(Path(matrix.group.file.filename), matrix.group.name)
    return store if checker.totals_if_tidy(store) is not None else None


def store_of(blocks: Iterable[Block], shape: tuple[int, int], entries: int) -> Store:
    """Tidy blocks, in memory or, if many of their entries come from disk, in a temporary file."""
    return MemoryStore.of(blocks) if entries <= MEMORY_ENTRIES else rewritten(blocks, shape)


def rewritten(blocks: Iterable[Block], shape: tuple[int, int]) -> FileStore:
    """In a temporary file, which goes when the store does."""
    folder = Path(tempfile.mkdtemp(prefix="vstbench-"))
    log.info("Rewriting the counts as uncompressed rows in %s, for the length of this run", folder)
    try:
        with h5py.File(folder / "counts.h5", "w") as file:
            write_csr(file, "X", shape, (block.tocsr(shape[1]) for block in blocks), np.float32)
        store = FileStore(folder / "counts.h5", "X")
    except BaseException as error:
        shutil.rmtree(folder)
        if isinstance(error, OSError):
            raise InputError(
                f"cannot rewrite the counts in {folder.parent}, which TMPDIR sets ({one_line(error)})"
            ) from error
        raise
    weakref.finalize(store, shutil.rmtree, folder, ignore_errors=True)
    return store


def write_csr(parent: h5py.Group, key: str, shape: tuple[int, int], blocks: Iterable[Sparse], dtype: DTypeLike) -> None:
    """Write SciPy's sparse matrices as they come, one below the other, in anndata's layout."""
    group = parent.create_group(key)
    group.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": shape})
    indices = group.create_dataset("indices", (0,), np.int32, maxshape=(None,), chunks=(CHUNK_ENTRIES,))
    data = group.create_dataset("data", (0,), dtype, maxshape=(None,), chunks=(CHUNK_ENTRIES,))
    lengths = []
    for block in blocks:
        rows = block.tocsr()
        lengths.append(np.diff(rows.indptr))
        _append(indices, rows.indices)
        _append(data, rows.data)
    offset_type = np.int32 if len(data) <= LARGEST_INT32 else np.int64
    group["indptr"] = offsets_of(np.concatenate(lengths)).astype(offset_type)


def _append(array: h5py.Dataset, values: np.ndarray) -> None:
    end = len(array)
    array.resize((end + len(values),))
    array[end:] = values.astype(array.dtype, copy=False)


def match_index_types(group: h5py.Group) -> None:
    """Once the offsets need 64 bits, SciPy and scanpy need the indices to have them too."""
    narrow = group["indices"]
    index_type = group["indptr"].dtype
    if narrow.dtype == index_type:
        return
    wide = group.create_dataset("wide", narrow.shape, index_type, maxshape=(None,), chunks=narrow.chunks)
    for part in reversed(chunks(len(narrow), REWRITE_ENTRIES)):
        wide[part] = narrow[part]
        narrow.resize((part.start,))  # the room that this frees takes the next part
    del group["indices"]
    group.move("wide", "indices")


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _slices(matrix: StoredSparse) -> Iterator[tuple[slice, Sparse]]:
    """Runs of the rows of a CSR matrix, or of the columns of a CSC one."""
    offsets = checked_offsets(matrix.group["indptr"][:], matrix.group["data"].size)
    for run in plan_blocks(offsets, REWRITE_ENTRIES):
        part = matrix[run] if matrix.format == "csr" else matrix[:, run]
        yield run, part


def _transposed(matrix: StoredSparse) -> Iterator[sp.coo_matrix]:
    """Deal the entries into a file for each run of cells, and then sort each file in memory."""
    n_cells, n_genes = matrix.shape
    runs = chunks(n_cells, 2 * REWRITE_ENTRIES * n_cells // matrix.group["data"].size)
    entry = np.dtype([("cell", np.int32), ("gene", np.int32), ("value", matrix.dtype)])
    with tempfile.TemporaryDirectory(prefix="vstbench-") as folder:
        files = [Path(folder, str(number)) for number in range(len(runs))]
        for genes, part in _slices(matrix):
            if part.nnz and not 0 <= part.indices.min() <= part.indices.max() < n_cells:
                raise InputError(OUTSIDE_SHAPE)
            by_cell = part.tocsr()
            for path, rows in zip(files, runs, strict=True):
                dealt = by_cell[rows].tocoo()
                with path.open("ab") as file:
                    np.rec.fromarrays([dealt.row, dealt.col + genes.start, dealt.data], entry).tofile(file)
        for path, rows in zip(files, runs, strict=True):
            entries = np.fromfile(path, entry)
            path.unlink()
            shape = rows.stop - rows.start, n_genes
            yield sp.coo_matrix((entries["value"], (entries["cell"], entries["gene"])), shape)
