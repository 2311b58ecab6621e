"""From a path to the reader of its format."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import h5py
from anndata import AnnData

from vstbench.datasets import h5ad
from vstbench.datasets.errors import InputError, listing
from vstbench.datasets.formats import hdf5, r, stores, tenx
from vstbench.datasets.formats.archives import ARCHIVES, unpacked
from vstbench.datasets.formats.delimited import read_delimited
from vstbench.datasets.formats.loom import read_loom
from vstbench.datasets.formats.parquet import read_parquet
from vstbench.datasets.formats.streams import COMPRESSIONS, plain_name, reading
from vstbench.datasets.request import PathLike, Request

HDF5, R, PARQUET = (".h5ad", ".h5", ".hdf5", ".loom"), (".rds", ".rda", ".rdata"), (".parquet", ".pq")
BINARY = (*HDF5, *R, *PARQUET)
TEXT = (".csv", ".tsv", ".txt", ".tab")
DEEPEST_FOLDER = 3


def read_path(path: Path, request: Request, in_memory: bool) -> tuple[AnnData, Path | None]:
    """The AnnData and, if its matrices were left on disk, their file."""
    if not os.path.exists(path):  # noqa: PTH110  # Path's raises on a long name
        raise InputError("no such file or folder")
    with reading("it"):
        name = plain_name(path)
        if path.is_dir():
            return _read_folder(path, request, is_unpacked=False), None
        if h5py.is_hdf5(path):
            return _read_hdf5(path, request, in_memory)
        if name.endswith(ARCHIVES) or (name.endswith(BINARY) and path.suffix.lower() in COMPRESSIONS):
            with unpacked(path) as folder:
                return _read_folder(folder, request, is_unpacked=True), None
        if name.endswith(HDF5):
            raise InputError("not an h5ad, loom or 10x .h5 file: it is not HDF5")
        if name.endswith((".xlsx", ".xls", ".ods")):
            raise InputError("a spreadsheet is not read; save it as CSV")
        if name.endswith(".mtx"):
            return tenx.read_matrix(path, request), None
        if name.endswith(R):
            return r.counts_in(r.read_objects(path), request), None
        return (read_parquet if name.endswith(PARQUET) else read_delimited)(path).oriented(request), None


def holds_counts(path: PathLike) -> bool:
    """Whether this is a file or a folder of counts, and so comes before a built-in name that is spelt the same."""
    if os.path.isdir(path):  # noqa: PTH112
        return stores.is_zarr(Path(path)) or bool(tenx.matrices_in(Path(path)))
    return os.path.isfile(path)  # noqa: PTH113


def without_extensions(name: str) -> str:
    while (
        name.lower().endswith((*COMPRESSIONS, *ARCHIVES, *BINARY, *TEXT, ".mtx", ".zarr")) and name.rpartition(".")[0]
    ):
        name = name.rpartition(".")[0]
    return name


def _read_hdf5(path: Path, request: Request, in_memory: bool) -> tuple[AnnData, Path | None]:
    with ExitStack() as opened:
        file = opened.enter_context(h5py.File(path))
        if isinstance(file.get("matrix"), h5py.Dataset):
            hdf5.refuse_absurd(file, in_memory=False)
            return read_loom(file, request), None
        may_stay = not in_memory and isinstance(file.get("obs"), h5py.Group)
        hdf5.refuse_absurd(file, in_memory=not may_stay)
        if "obs" not in file:
            return tenx.read_h5(file, request), None
        if may_stay and (adata := h5ad.open_if_large(file)) is not None:
            opened.pop_all()  # the file closes with the last of its matrices
            return adata, path
        return stores.read_h5ad(file), None


def _read_folder(folder: Path, request: Request, is_unpacked: bool) -> AnnData:
    """The one matrix in it or below it. Cell Ranger 2 has a folder for each genome."""
    found = list(_matrices_below(folder, DEEPEST_FOLDER + 3 * is_unpacked))
    if is_unpacked and not found:
        found = [
            file for file in folder.rglob("*") if plain_name(file).endswith((*BINARY, *TEXT)) and file.name[0] != "."
        ]
    if chosen := [path for path in found if path.parent.name == request.genome]:
        found = chosen
        request.notes.append(f"the genome {request.genome}")
        request.genome = None
    if not found:
        raise InputError("no counts: it holds neither a zarr store nor a matrix.mtx, plain or gzipped")
    if len(found) > 1:
        names, is_apart = (
            [path.relative_to(folder).as_posix() for path in found],
            len({path.parent.name for path in found}) == len(found),
        )
        advice = "choose its folder with --genome, or " * is_apart + (
            "unpack it and give one" if is_unpacked else "give the path of one"
        )
        raise InputError(f"it holds several samples or genomes ({listing(names)}); {advice}")
    if found[0].parent != folder and found[0] != folder:
        request.notes.append(f"from {found[0].relative_to(folder).as_posix()}")
    return stores.read_zarr(found[0]) if found[0].is_dir() else read_path(found[0], request, in_memory=True)[0]


def _matrices_below(folder: Path, levels: int) -> Iterator[Path]:
    if stores.is_zarr(folder):
        yield folder
    elif found := tenx.matrices_in(folder):
        yield from found
    elif levels:
        for inner in sorted(own for own in folder.iterdir() if own.is_dir() and not own.name.startswith((".", "__"))):
            yield from _matrices_below(inner, levels - 1)
