"""`python -m vstbench.speed.reading`: each format's reader beside scanpy's, on the same file."""

import gzip
import logging
import shutil
import sys
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import anndata
import click
import h5py
import numpy as np
import pandas as pd
import scanpy as sc
import scipy.sparse as sp
from anndata import AnnData
from scipy.io import mmwrite

import vstbench as vb
from vstbench.catalogue.inputs import Reading, to_anndata
from vstbench.datasets.base.atomic import new_file
from vstbench.results.tables import versions, write_table

INPUTS = ("pbmc3k", "cell_types[cells=30000,genes=20000,depth=1100]")
#: scanpy reads these whole, so they hold the first cells only.
DENSE_ENTRIES = 10**8
ROUNDS, ROUND_SECONDS = 5, 3

LINE = "{cells:>7,} cells  {format:14}{seconds:7.3f} s {ratio:6.1f}x {peak_mb:7.0f} MB"

Reader = Callable[[Path], AnnData]


@click.command()
@click.argument("data", nargs=-1)
@click.option("--out", type=Path, default="results/reading.parquet", show_default=True)
def main(data: tuple[str, ...], out: Path) -> None:
    """Time reading DATA, written in each format; by default PBMC3k and a larger simulation."""
    logging.getLogger("vstbench").disabled = True
    rows = []
    with new_file(out) as result, warnings.catch_warnings(action="ignore"):
        for name in data or INPUTS:
            with tempfile.TemporaryDirectory() as folder:
                for path, peer, options in _files(to_anndata(Reading().open(name)), Path(folder)):
                    row = {"input": name, **_compared(path, partial(vb.read, **options), peer)}
                    rows.append(row)
                    click.echo(LINE.format(**row) + ("" if row["agrees"] else "  DISAGREES"))
        write_table(pd.DataFrame(rows), result, {"versions": versions() | {"scanpy": version("scanpy")}})
    sys.exit(not all(row["agrees"] for row in rows))


def _compared(path: Path, ours: Reader, peer: Reader) -> dict[str, Any]:
    first, peak = _traced(ours, path)
    second = peer(path)
    seconds: dict[Reader, list[float]] = {ours: [], peer: []}
    while len(seconds[ours]) < ROUNDS and sum(seconds[peer]) < ROUND_SECONDS:
        for reader, times in seconds.items():
            start = time.perf_counter()
            reader(path)
            times.append(time.perf_counter() - start)
    our_seconds = np.median(seconds[ours])
    peer_seconds = np.median(seconds[peer])
    return {
        "format": path.name,
        "cells": first.n_obs,
        "entries": first.X.nnz,
        "seconds": our_seconds,
        "peer_seconds": peer_seconds,
        "ratio": peer_seconds / our_seconds,
        "peak_mb": peak,
        "agrees": not (sp.csr_matrix(second.X) != first.X).nnz,
    }


def _traced(reader: Reader, path: Path) -> tuple[AnnData, float]:
    """With its peak memory in MB. Neither round is timed, and the first leaves compilation out."""
    reader(path)
    tracemalloc.start()
    try:
        return reader(path), tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def _files(given: AnnData, folder: Path) -> Iterator[tuple[Path, Reader, dict[str, Any]]]:
    """The counts in each format, with the peer that reads it and the options that vstbench needs."""
    adata = AnnData(given.X, given.obs[[]], given.var[[]])
    adata.write_h5ad(folder / "h5ad")
    yield folder / "h5ad", sc.read_h5ad, {}
    adata.write_h5ad(folder / "h5ad, gzip", compression="gzip")
    yield folder / "h5ad, gzip", sc.read_h5ad, {}
    adata.write_zarr(folder / "zarr")
    yield folder / "zarr", anndata.read_zarr, {}
    yield _tenx_h5(adata, folder / "10x h5"), sc.read_10x_h5, {}
    yield _tenx_folder(adata, folder / "10x folder", is_version_3=False), sc.read_10x_mtx, {}
    yield _tenx_folder(adata, folder / "10x, gzip", is_version_3=True), sc.read_10x_mtx, {}
    mmwrite(folder / "bare.mtx", adata.X)
    yield folder / "bare.mtx", sc.read_mtx, {"genes_in": "columns"}

    few = adata[: DENSE_ENTRIES // adata.n_vars].copy()
    by_gene = few.X.T.toarray()
    table = folder / "table.csv"
    with table.open("w", encoding="utf-8") as file:
        print("gene", *few.obs_names, sep=",", file=file)
        for name, counts in zip(few.var_names, by_gene, strict=True):
            print(name, ",".join(map(str, counts.tolist())), sep=",", file=file)
    yield table, lambda path: sc.read_csv(path).T, {"genes_in": "rows"}
    yield _gzipped(table), lambda path: sc.read_csv(path).T, {"genes_in": "rows"}
    pd.DataFrame(by_gene, few.var_names, few.obs_names).to_parquet(folder / "table.pq")
    yield folder / "table.pq", lambda path: AnnData(pd.read_parquet(path).T), {"genes_in": "rows"}


def _tenx_h5(adata: AnnData, path: Path) -> Path:
    genes = {"name": adata.var_names, "id": adata.var_names, "feature_type": ["Gene Expression"] * adata.n_vars}
    arrays = {"data": adata.X.data, "indices": adata.X.indices, "indptr": adata.X.indptr, "shape": adata.shape[::-1]}
    texts = {"barcodes": adata.obs_names} | {f"features/{name}": column for name, column in genes.items()}
    arrays |= {name: np.array(column, "S") for name, column in texts.items()}
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(f"matrix/{name}", data=array, compression="gzip", shuffle=True)
    return path


def _tenx_folder(adata: AnnData, folder: Path, is_version_3: bool) -> Path:
    """Version 3 of Cell Ranger adds the features' types, and compresses its files."""
    folder.mkdir()
    mmwrite(folder / "matrix.mtx", adata.X.T)
    (folder / "barcodes.tsv").write_text("".join(f"{name}\n" for name in adata.obs_names), "utf-8")
    features = folder / ("features.tsv" if is_version_3 else "genes.tsv")
    kind = "\tGene Expression" if is_version_3 else ""
    features.write_text("".join(f"{name}\t{name}{kind}\n" for name in adata.var_names), "utf-8")
    if is_version_3:
        for file in list(folder.iterdir()):
            _gzipped(file)
    return folder


def _gzipped(file: Path) -> Path:
    path = Path(f"{file}.gz")
    with file.open("rb") as plain, gzip.open(path, "wb", compresslevel=3) as packed:
        shutil.copyfileobj(plain, packed)
    file.unlink()
    return path


if __name__ == "__main__":
    main()
