"""Counts from a path or a public data set's name."""

import os
import warnings
from pathlib import Path

import anndata
import h5py
from anndata import AnnData

from vstbench.datasets import tenx
from vstbench.datasets.checks import as_counts
from vstbench.datasets.counts import Counts
from vstbench.datasets.errors import InputError, listing, log, one_line, unknown
from vstbench.datasets.public import PUBLIC

PathLike = str | os.PathLike[str]

GENE_FEATURE = "Gene Expression"
NAME_KEY = "dataset_name"
_EXTENSIONS = (".gz", ".h5ad", ".h5", ".hdf5")


def read(source: PathLike, *, layer: str | None = None, genome: str | None = None) -> AnnData:
    """Checked counts, cells by genes, from an h5ad file, a 10x folder or .h5 file, or a public set's name.

    `layer` names the h5ad layer that holds the counts (`"raw"` for `.raw`), and `genome` chooses among
    those of an old 10x .h5 file. Features that are not genes, such as antibodies, are left out.
    """
    return read_checked(source, layer=layer, genome=genome)[0]


def read_checked(source: PathLike, *, layer: str | None = None, genome: str | None = None) -> tuple[AnnData, Counts]:
    """`read`, together with the `Counts` that checking has made."""
    try:
        with warnings.catch_warnings(action="ignore"):  # anndata's, about old layouts and repeated names
            public = isinstance(source, str) and source in PUBLIC and not holds_counts(source)
            adata = PUBLIC[str(source)].load() if public else _read_path(Path(source).expanduser(), genome)
            adata = _genes_only(adata if layer is None else _from_layer(adata, layer))
            adata.var_names_make_unique()
        adata.uns[NAME_KEY] = dataset_name(source)
        return adata, as_counts(adata)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def holds_counts(path: PathLike) -> bool:
    """Whether this is a file or a 10x folder, and so comes before a built-in name that is spelt the same."""
    return os.path.isfile(path) or (os.path.isdir(path) and bool(tenx.matrices_in(Path(path))))  # noqa: PTH112, PTH113


def dataset_name(source: PathLike) -> str:
    """A file's name less its extensions. Other dots, as in `donor.1.h5ad`, are part of the name."""
    name = Path(os.path.abspath(source)).name  # noqa: PTH100  # `resolve` would name a link after its target
    while name.lower().endswith(_EXTENSIONS) and name.rpartition(".")[0]:
        name = name.rpartition(".")[0]
    return name


def _read_path(path: Path, genome: str | None) -> AnnData:
    try:
        if not path.exists():
            raise InputError("no such file or folder")
        if path.is_dir():
            return tenx.read_folder(path)
        if not h5py.is_hdf5(path):
            raise InputError("not an h5ad or 10x .h5 file; for 10x's matrix.mtx, give the folder that holds it")
        with h5py.File(path) as file:
            if "obs" not in file:
                return tenx.read_h5(file, genome)
        return anndata.read_h5ad(path)
    except InputError:
        raise
    except Exception as error:  # the libraries raise every kind on a damaged file
        raise InputError(f"cannot be read ({one_line(error)})") from error


def _from_layer(adata: AnnData, layer: str) -> AnnData:
    if layer in adata.layers:
        adata.X = adata.layers.pop(layer)
        return adata
    if layer == "raw" and adata.raw is not None:
        return adata.raw.to_adata()
    raise unknown("layer", layer, [*adata.layers, *([] if adata.raw is None else ["raw"])])


def _genes_only(adata: AnnData) -> AnnData:
    if "feature_types" not in adata.var:
        return adata
    kinds = adata.var["feature_types"].dropna().astype(str).str.strip()
    others = kinds[kinds.str.casefold() != GENE_FEATURE.casefold()]
    if not len(others) or (len(others) == len(kinds) and others.nunique() == 1):
        return adata
    if len(others) == len(kinds):
        raise InputError(f"the features are {listing(others.unique())}; none is {GENE_FEATURE!r}")
    log.warning("Left out %d features that are not genes: %s", len(others), listing(others.unique()))
    return adata[:, ~adata.var["feature_types"].astype(str).str.strip().isin(others).to_numpy()].copy()
