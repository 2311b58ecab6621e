"""Cell Ranger's folders and .h5 files, of version 2 and later, and other matrices with lists of names beside them."""

import io
import re
from pathlib import Path
from typing import Any

import h5py
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from vstbench.datasets.errors import InputError, listing, unknown
from vstbench.datasets.formats.hdf5 import values
from vstbench.datasets.formats.matrix_market import read_matrix_market
from vstbench.datasets.formats.orientation import Table
from vstbench.datasets.formats.streams import open_bytes, plain_name, reading
from vstbench.datasets.formats.vectors import sparse_vectors
from vstbench.datasets.request import Request

_LIST = re.compile(r"(.*)(barcodes|features|genes\.names|genes)(.*)\.(?:tsv|txt|csv)")


def matrices_in(folder: Path) -> list[Path]:
    """Those that are named as Cell Ranger's come before any others."""
    files = sorted(_files(folder).items())
    return next(
        filter(None, ([file for name, file in files if name.endswith(end)] for end in ("matrix.mtx", ".mtx"))), []
    )


def read_matrix(file: Path, request: Request) -> AnnData:
    """The lists' lengths say which way round it is; if they are equal, it is Cell Ranger's way."""
    barcode_file, feature_file = _beside(file, "barcodes"), _beside(file, "features") or _beside(file, "genes")
    if barcode_file is None and feature_file is None:
        request.notes.append("no lists of barcodes and genes are beside it")
        return Table.of(read_matrix_market(file)).oriented(request)
    if barcode_file is None or feature_file is None:
        lacking = "barcodes.tsv" if barcode_file is None else "features.tsv or genes.tsv"
        raise InputError(f"there is no {lacking} for {file.name}, plain or gzipped")
    matrix, barcodes, features = read_matrix_market(file), _table(barcode_file), _table(feature_file)
    is_turned = matrix.shape == (len(barcodes), len(features)) != matrix.shape[::-1]
    if is_turned if request.genes_in is None else request.genes_in.lower() == "columns":
        matrix = matrix.T
        request.notes.append("genes in columns")
    for own, table, size in (feature_file, features, matrix.shape[0]), (barcode_file, barcodes, matrix.shape[1]):
        if len(table) != size:
            raise InputError(f"{own.name} has {len(table):,} rows, where {file.name} needs {size:,}")
    if features.shape[1] == 1 and features[0].str.contains("[,;]").all():
        raise InputError(f"{feature_file.name} has commas or semicolons between its columns, and must have tabs")
    symbols = _beside(file, "genes.names")  # kallisto's
    names = features.get(1, features[0]) if symbols is None else _table(symbols)[0].set_axis(features.index)
    return _assemble(matrix.T.tocsr(), barcodes[0], names.mask(names == "", features[0]), features[0], features.get(2))


def read_h5(file: h5py.File, request: Request) -> AnnData:
    groups = [name for name, item in file.items() if isinstance(item, h5py.Group) and "indptr" in item]
    if not groups:
        raise InputError("this HDF5 file is neither an h5ad file, a loom file nor a 10x count matrix")
    genomes: Any
    if "matrix" in groups:
        group, features = file["matrix"], file["matrix/features"]
        names, ids = values(features["name"]), values(features["id"])
        kinds, genomes = (values(features[key]) if key in features else None for key in ("feature_type", "genome"))
    else:
        if request.genome is None and len(groups) > 1:
            raise InputError(f"there are several genomes ({listing(groups)}); choose one with --genome")
        if request.genome is not None and request.genome not in groups:
            raise unknown("genome", request.genome, groups)
        group = file[genomes := request.genome or groups[0]]
        names, ids, kinds = values(group["gene_names"]), values(group["genes"]), None
    n_genes, n_cells = group["shape"][:]
    if len(barcodes := values(group["barcodes"])) != n_cells or len(names) != n_genes:
        raise InputError(
            f"it names {len(barcodes):,} cells and {len(names):,} genes, for a matrix of {n_cells:,} x {n_genes:,}"
        )
    matrix = sp.csr_matrix(sparse_vectors(group), shape=(n_cells, n_genes))
    adata = _assemble(matrix, barcodes, names, ids, kinds)
    if genomes is not None:
        adata.var["genome"] = pd.Series(genomes, adata.var_names, "category")
    return adata


def _assemble(matrix: sp.csr_matrix, barcodes: Any, names: Any, ids: Any, kinds: Any) -> AnnData:
    var = pd.DataFrame({"gene_ids": ids.tolist()}, index=names.tolist())
    if kinds is not None and any(kinds):
        var["feature_types"] = pd.Categorical(kinds)
    return AnnData(matrix, obs=pd.DataFrame(index=barcodes.tolist()), var=var)


def _files(folder: Path) -> dict[str, Path]:
    """A file that is there both plain and compressed counts once."""
    return {plain_name(file): file for file in sorted(folder.iterdir(), reverse=True) if not file.name.startswith(".")}


def _beside(matrix: Path, kind: str) -> Path | None:
    """GEO gives a sample's files one prefix or suffix. A folder's only list goes with any matrix that it fits."""
    named = ((_LIST.fullmatch(name), file) for name, file in _files(matrix.parent).items())
    lists = {found[1] + found[3]: file for found, file in named if found and found[2] == kind}
    sample = _plain(plain_name(matrix).removesuffix(".mtx").replace("matrix", ""))
    own = [file for name, file in lists.items() if _plain(name) == sample]
    if len(own := own or list(lists.values())) > 1:
        raise InputError(f"there are several lists for {matrix.name}: {listing([file.name for file in own])}")
    return own[0] if own else None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name)


def _table(file: Path) -> pd.DataFrame:
    with reading(file.name), open_bytes(file) as stream:
        text = stream.read().decode("utf-8-sig").replace("\N{NO-BREAK SPACE}", " ")
        is_padded = any(pair in f"\n{text}\n" for pair in (" \t", "\t ", " \r", "\r ", " \n", "\n "))
        tidy = re.sub(r" +(?=[\t\r\n]|$)|(?<![^\t\r\n]) +", "", text) if is_padded else text
        table = pd.read_csv(
            io.StringIO(tidy),
            sep="," if plain_name(file).endswith(".csv") else "\t",
            header=None,
            dtype=object,
            na_filter=False,
        )
    table = table[(table.to_numpy() != "").any(axis=1)]
    is_counted = (
        table.shape[1] > 1 and table[0].iloc[0] == "1" and table[0].tolist() == [str(n + 1) for n in range(len(table))]
    )
    return table.drop(columns=0).rename(columns=lambda n: n - 1) if is_counted else table  # R's row numbers
