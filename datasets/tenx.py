"""Cell Ranger's folders and .h5 files, of version 2 and later."""

from pathlib import Path
from typing import Any

import h5py
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from scipy.io import mmread

from vstbench.datasets.errors import InputError, listing, one_line, unknown


def matrices_in(folder: Path) -> list[Path]:
    return _ending_in(folder, "matrix.mtx")


def read_folder(folder: Path) -> AnnData:
    matrix_file = _only(matrices_in(folder), "matrix.mtx")
    barcode_file = _only(_ending_in(folder, "barcodes.tsv"), "barcodes.tsv")
    feature_file = _only(
        _ending_in(folder, "features.tsv") or _ending_in(folder, "genes.tsv"), "features.tsv or genes.tsv"
    )
    try:
        matrix = sp.coo_matrix(mmread(matrix_file))
    except (ValueError, OSError, EOFError) as error:
        raise InputError(f"{matrix_file.name} is damaged ({one_line(error)})") from error
    barcodes, features = _table(barcode_file), _table(feature_file)
    for file, table, size in (
        (feature_file, features, matrix.shape[0]),
        (barcode_file, barcodes, matrix.shape[1]),
    ):
        if len(table) != size:
            raise InputError(f"{file.name} has {len(table):,} rows, where {matrix_file.name} needs {size:,}")
    names = features.get(1, features[0])
    return _assemble(matrix.T.tocsr(), barcodes[0], names.mask(names == "", features[0]), features[0], features.get(2))


def read_h5(file: h5py.File, genome: str | None) -> AnnData:
    groups = [name for name, item in file.items() if isinstance(item, h5py.Group) and "indptr" in item]
    if not groups:
        raise InputError("this HDF5 file is neither an h5ad file nor a 10x count matrix")
    if "matrix" in groups:
        group, features = file["matrix"], file["matrix/features"]
        names, ids, kinds = (_text(features[key]) for key in ("name", "id", "feature_type"))
    else:
        if genome is None and len(groups) > 1:
            raise InputError(f"there are several genomes ({listing(groups)}); choose one with --genome")
        if genome is not None and genome not in groups:
            raise unknown("genome", genome, groups)
        group = file[genome or groups[0]]
        names, ids, kinds = _text(group["gene_names"]), _text(group["genes"]), None
    n_genes, n_cells = group["shape"][:]
    matrix = sp.csr_matrix(tuple(group[key][:] for key in ("data", "indices", "indptr")), shape=(n_cells, n_genes))
    adata = _assemble(matrix, _text(group["barcodes"]), names, ids, kinds)
    if genome is None or "matrix" not in groups:
        return adata
    genomes = _text(features["genome"]) if "genome" in features else pd.Index([])
    if genome not in genomes:
        raise unknown("genome", genome, filter(None, genomes.unique()))
    return adata[:, genomes == genome].copy()


def _assemble(matrix: sp.csr_matrix, barcodes: Any, names: Any, ids: Any, kinds: Any) -> AnnData:
    var = pd.DataFrame({"gene_ids": list(ids)}, index=list(names))
    if kinds is not None and any(kinds):
        var["feature_types"] = pd.Categorical(kinds)
    return AnnData(matrix, obs=pd.DataFrame(index=list(barcodes)), var=var)


def _text(dataset: h5py.Dataset) -> pd.Index:
    return pd.Index(dataset.asstr("utf-8")[:])


def _ending_in(folder: Path, name: str) -> list[Path]:
    """GEO prefixes these names with a sample's. A file that is there both plain and gzipped counts once."""
    files = [file for file in sorted(folder.iterdir(), reverse=True) if not file.name.startswith(".")]
    by_name = {file.name.lower().removesuffix(".gz"): file for file in files}
    return [file for plain, file in by_name.items() if plain.endswith(name)]


def _only(files: list[Path], name: str) -> Path:
    if not files:
        raise InputError(f"not a 10x folder: it has no {name}, plain or gzipped")
    if len(files) > 1:
        raise InputError(
            f"the folder holds several samples ({listing([file.name for file in files])}); give each its own"
        )
    return files[0]


def _table(file: Path) -> pd.DataFrame:
    try:
        table = pd.read_csv(file, sep="\t", header=None, dtype=str, na_filter=False)
    except (ValueError, OSError, EOFError) as error:
        raise InputError(f"{file.name} is damaged ({one_line(error)})") from error
    table = table.apply(lambda column: column.str.strip())
    return table[(table != "").any(axis=1)]
