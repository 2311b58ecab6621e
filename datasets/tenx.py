"""Cell Ranger's folders and .h5 files, of version 2 and later."""

import gzip
import io
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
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
    matrix, barcodes, features = read_matrix_market(matrix_file), _table(barcode_file), _table(feature_file)
    for file, table, size in (
        (feature_file, features, matrix.shape[0]),
        (barcode_file, barcodes, matrix.shape[1]),
    ):
        if len(table) != size:
            raise InputError(f"{file.name} has {len(table):,} rows, where {matrix_file.name} needs {size:,}")
    if features.shape[1] == 1 and features[0].str.contains("[,;]").all():
        raise InputError(f"{feature_file.name} has commas or semicolons between its columns, and must have tabs")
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


@contextmanager
def _naming(file: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, OverflowError, OSError, EOFError, zlib.error) as error:
        raise InputError(f"{file.name} is damaged ({one_line(error)})") from error


def read_matrix_market(file: Path) -> sp.coo_matrix:
    """SciPy's reader takes 1e+05 for 1 under an integer banner, and can crash if the last line is unended."""
    text = io.BytesIO()
    with _naming(file), gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb") as stream:
        text.write(re.sub(rb"(?i)\binteger\b", b"real", stream.readline()))
        shutil.copyfileobj(stream, text)
        text.write(b"\n")
        text.seek(0)
        matrix = sp.coo_matrix(mmread(text))
    if (np.abs(matrix.data) < 2**31).all() and (matrix.data == np.floor(matrix.data)).all():
        matrix.data = matrix.data.astype(np.int32)
    return matrix


def _table(file: Path) -> pd.DataFrame:
    with _naming(file):
        table = pd.read_csv(file, sep="\t", header=None, dtype=str, na_filter=False)
    table = table.apply(lambda column: column.str.replace("\N{NO-BREAK SPACE}", " ").str.strip())
    return table[(table != "").any(axis=1)]
