import gzip
import lzma
import tarfile
import zipfile

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
import rdata
import scanpy as sc
import scipy.sparse as sp
from scipy.io import mmwrite

import vstbench as vb
from vstbench.datasets.checking.cell_filters import sign_of_empty_droplets

pytestmark = pytest.mark.filterwarnings("ignore:Variable names are not unique")


def assert_same(adata, expected, names=True):
    assert (sp.csr_matrix(adata.X) != sp.csr_matrix(expected.X)).nnz == 0
    if names:
        expected.var_names_make_unique()
        assert (list(adata.obs_names), list(adata.var_names)) == (list(expected.obs_names), list(expected.var_names))


def by_pandas(path):
    table = pd.read_csv(path, sep="," if ".csv" in path.name else r"\s+", index_col=0).T
    return ad.AnnData(table.to_numpy(), table[[]], table.T[[]])


def by_scanpy_unpacked(path, folder):
    with tarfile.open(path) as archive:
        archive.extractall(folder, filter="data")
    return sc.read_10x_mtx(next(folder.rglob("matrix.mtx*")).parent)


def by_rdata(path, *keys):
    (matrix,) = rdata.read_rda(path).values()
    for key in keys:
        matrix = matrix[key]
    return ad.AnnData(sp.csc_matrix((matrix.x, matrix.i, matrix.p), tuple(matrix.Dim)).T.tocsr())


REFUSED = {
    "10x_v2_multiple_genomes.h5": "choose one with .*genome=",
    "anndata_0.11.4.h5ad": "no count matrix in X",
    "anndata_0.5.0.h5ad": "scaled or centred",
    "pbmc_facs.RData": "choose one with .*layer=",
}


@pytest.mark.parametrize("folder", ["formats", "originals"])
@pytest.mark.filterwarnings("ignore::anndata.OldFormatWarning", "ignore::FutureWarning", "ignore:Missing constructor")
def test_every_real_file_gives_its_counts_or_names_the_choice(shared, tmp_path, folder):
    files = sorted((shared / "data" / folder).iterdir())
    assert len(files) > 10
    for path in files:
        if path.name in REFUSED or "meta" in path.name or "barcodes" in path.name:
            with pytest.raises(vb.InputError, match=REFUSED.get(path.name, "cell_table=")):
                vb.read(path)
        elif path.suffix == ".loom":
            with h5py.File(path) as file:
                np.testing.assert_array_equal(vb.read(path).X.toarray(), file["matrix"][:].T)
        elif path.suffix == ".rda":
            assert_same(vb.read(path), by_rdata(path), names=False)
        elif path.name.endswith(".tar.gz"):
            assert_same(vb.read(path), by_scanpy_unpacked(path, tmp_path / path.name))
        else:
            peer = (
                sc.read_10x_mtx
                if path.is_dir()
                else {".h5": sc.read_10x_h5, ".h5ad": ad.read_h5ad}.get(path.suffix, by_pandas)
            )
            assert_same(vb.read(path), peer(path))


def test_choices_in_real_files(shared, real):
    data = shared / "data"
    assert vb.read(data / "formats/10x_v2_multiple_genomes.h5", genome="hg19_chr21").shape == (12, 343)
    assert_same(vb.read(data / "originals/pbmc_facs.RData", layer="counts"), real("pbmc_facs"), names=False)
    for counts, table, column, expected in [
        (
            "sc_dropseq.count.csv.gz",
            "sc_dropseq.metadata.csv.gz",
            "cell_line_demuxlet",
            real("celllines_dropseq").obs["cell_type"],
        ),
        ("UHRR_UMIcounts.txt", "barcodes_UHRR.txt", "method", real("uhrr_mcscrb").obs["method"]),
    ]:
        joined = vb.read(data / "originals" / counts, cell_table=data / "originals" / table).obs[column]
        assert joined.to_dict() == expected.to_dict()


def write_loom(adata, path, genes="Gene", cells="CellID"):
    with h5py.File(path, "w") as file:
        file.create_dataset("matrix", data=adata.X.T.toarray(), chunks=(64, 64))
        file[f"row_attrs/{genes}"], file[f"col_attrs/{cells}"] = (
            np.array(names, "S") for names in (adata.var_names, adata.obs_names)
        )
        file["layers/spliced"] = adata.X.T.toarray() // 2


def write_10x(adata, folder, prefix="", columns=2):
    folder.mkdir(parents=True, exist_ok=True)
    mmwrite(folder / f"{prefix}matrix.mtx", adata.X.T)
    (folder / f"{prefix}barcodes.tsv").write_text("\n".join(adata.obs_names))
    rows = (["id", name, "Gene Expression"][columns == 1 :][:columns] for name in adata.var_names)
    (folder / f"{prefix}features.tsv").write_text("\n".join(map("\t".join, rows)))


def write_packed(adata, path):
    write_10x(adata, folder := path.parent / "outs" / "filtered")
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for file in folder.iterdir():
                archive.write(file, f"../a/{file.name}")
    else:
        with tarfile.open(path, "w:gz") as archive:
            archive.add(folder.parent, "outs")


def write_gzipped_h5ad(adata, path):
    adata.write_h5ad(path)
    path.write_bytes(gzip.compress(path.read_bytes(), 1))


def table_of(adata):
    return pd.DataFrame(adata.X.toarray(), adata.obs_names, adata.var_names)


def write_rds(adata, path):
    """rdata cannot write the text type of pandas 3."""
    table = table_of(adata).T
    rdata.write_rds(path, table.set_axis(table.index.astype(object)).set_axis(table.columns.astype(object), axis=1))


WRITERS = {
    "a.zarr": lambda adata, path: adata.write_zarr(path),
    "a.loom": write_loom,
    "a.parquet": lambda adata, path: table_of(adata).to_parquet(path),
    "turned.parquet": lambda adata, path: table_of(adata).T.reset_index(names="gene").to_parquet(path, index=False),
    "long.csv": lambda adata, path: adata.to_df().stack().rename("count").to_csv(path),
    "a.tsv.xz": lambda adata, path: path.write_bytes(lzma.compress(adata.to_df().to_csv(sep="\t").encode(), preset=0)),
    "a.csv.bz2": lambda adata, path: adata.to_df().T.to_csv(path),
    "a.csv.zip": lambda adata, path: adata.to_df().astype(float).to_csv(path),
    "a.tar.gz": write_packed,
    "a.zip": write_packed,
    "a.h5ad.gz": write_gzipped_h5ad,
    "a.rds": write_rds,
    "one column": lambda adata, path: write_10x(adata, path, columns=1),
    "three columns": lambda adata, path: write_10x(adata, path / "hg19", "GSM1_", 3),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.filterwarnings("ignore:Writing zarr v2")
def test_each_format_gives_back_what_was_written(adata, tmp_path, name):
    adata = adata[:70, :90].copy()
    WRITERS[name](adata, tmp_path / name)
    assert_same(read := vb.read(tmp_path / name), adata)
    assert read.uns["dataset_name"] == name.partition(".")[0]


def test_a_loom_file_with_other_names_and_a_layer(adata, tmp_path, caplog):
    write_loom(adata, path := tmp_path / "a.loom", "Symbol", "Barcode")
    assert list(vb.read(path).var_names[:2]) == ["0", "1"]
    assert "`read(gene_names=)` would name them by Symbol" in caplog.text
    adata.X = sp.csr_matrix(adata.X.toarray() // 2)
    assert_same(vb.read(path, gene_names="Symbol", cell_names="Barcode", layer="spliced"), adata)


def test_samples_and_genomes_in_one_folder_are_chosen_not_guessed(adata, tmp_path):
    for number, sample in enumerate([adata[:20], adata[20:50]]):
        write_10x(sample, tmp_path / "geo", f"GSM{number}_")
        write_10x(sample, tmp_path / "mixed" / ["hg19", "mm10"][number])
    with pytest.raises(vb.InputError, match=r"GSM0_matrix.mtx, GSM1_matrix.mtx.*give the path of one"):
        vb.read(tmp_path / "geo")
    with pytest.raises(vb.InputError, match=r"hg19/matrix.mtx, mm10/matrix.mtx.*genome="):
        vb.read(tmp_path / "mixed")
    assert_same(vb.read(tmp_path / "geo/GSM1_matrix.mtx"), adata[20:50].copy())
    assert_same(vb.read(tmp_path / "mixed", genome="mm10"), adata[20:50].copy())


def test_lists_beside_other_programs_matrices(adata, tmp_path):
    mmwrite(tmp_path / "cells_x_genes.mtx", adata.X)
    for name, names in {
        "barcodes": adata.obs_names,
        "genes": adata.var["gene_ids"],
        "genes.names": adata.var_names,
    }.items():
        (tmp_path / f"cells_x_genes.{name}.txt").write_text("\n".join(names))
    assert_same(vb.read(tmp_path), adata)
    write_10x(adata, solo := tmp_path / "solo")
    mmwrite(solo / "UniqueAndMult-EM.mtx", 2 * adata.X.T)
    assert_same(vb.read(solo), adata)
    assert vb.read(solo / "UniqueAndMult-EM.mtx").to_df().equals(2 * adata.to_df())


def test_a_mixed_reference_says_so_and_can_be_split(adata, tmp_path, caplog):
    adata.var["gene_ids"] = np.where(np.arange(500) < 200, "GRCh38_", "mm10___") + adata.var["gene_ids"]
    adata.write_h5ad(path := tmp_path / "a.h5ad")
    assert vb.read(path).n_vars == 500
    assert "the genomes GRCh38, mm10 together" in caplog.text
    assert_same(read := vb.read(path, genome="mm10"), adata[:, 200:].copy())
    assert read.var["gene_ids"].iloc[0] == "ENSG00000000200"


@pytest.mark.parametrize("size", [(3, 4), (4, 3), (3, 3)])
def test_a_bare_matrix_is_never_oriented_by_its_shape(tmp_path, size):
    mmwrite(path := tmp_path / "a.mtx", sp.coo_matrix(y := np.arange(np.prod(size)).reshape(size)))
    with pytest.raises(vb.InputError, match=r"genes_in='rows'.* or .*genes_in='columns'"):
        vb.read(path)
    np.testing.assert_array_equal(vb.read(path, genes_in="columns").X.toarray(), y)
    np.testing.assert_array_equal(vb.read(path, genes_in="rows").X.toarray(), y.T)


@pytest.mark.parametrize(
    "body", ["1 1 7\n2 2 12\n", "1 1 7.0\r\n2 2 12\r\n", "1  1 7\n\n2\t2 1.2e1", "2 2 5\n1 1 7\n2 2 7\n"]
)
def test_matrix_market_by_the_quick_way_and_the_general_one(tmp_path, body):
    entries = len([line for line in body.splitlines() if line])
    (path := tmp_path / "a.mtx").write_bytes(
        f"%%MatrixMarket matrix coordinate integer general\n% a\n2 3 {entries}\n{body}".encode()
    )
    np.testing.assert_array_equal(vb.read(path, genes_in="columns").X.toarray(), [[7, 0, 0], [0, 12, 0]])


@pytest.mark.parametrize("body", ["1 1 7\n", "1 1 7\n3 1 1\n", "1 1 7\n0 1 1\n", "1 1 7\n2 2 1\n1 2 1\n"])
def test_matrix_market_that_contradicts_its_header(tmp_path, body):
    (path := tmp_path / "a.mtx").write_text(f"%%MatrixMarket matrix coordinate integer general\n2 3 2\n{body}")
    with pytest.raises(vb.InputError, match=r"a\.mtx is damaged"):
        vb.read(path, genes_in="columns")


@pytest.mark.parametrize("x", [np.log1p, lambda y: y - y.mean(axis=0), lambda y: None])
@pytest.mark.parametrize("place", ["counts", "raw"])
def test_the_one_other_place_with_counts_is_used(adata, tmp_path, caplog, x, place):
    stored = ad.AnnData(
        x(adata.X.toarray()), adata.obs, adata.var, layers={"logged": adata.X.log1p(), "mask": adata.X > 0}
    )
    if place == "raw":
        stored.raw = adata
    else:
        stored.layers[place] = adata.X
    stored.write_h5ad(path := tmp_path / "a.h5ad")
    assert_same(vb.read(path), adata)
    assert f"300 cells x 500 genes from the layer {place!r}" in caplog.text
    stored.layers["spliced"] = adata.X * 2
    stored.write_h5ad(path)
    with pytest.raises(vb.InputError, match=f"(?=.*'{place}')(?=.*'spliced').*layer="):
        vb.read(path)
    assert (vb.read(path, layer="spliced").X != adata.X * 2).nnz == 0


def test_fractional_counts_are_not_passed_over(adata, tmp_path):
    fractional = adata.X.toarray() * np.random.default_rng(0).uniform(0.7, 1, adata.shape)
    ad.AnnData(adata.X.log1p(), layers={"counts": fractional, "unspliced": adata.X}).write_h5ad(
        path := tmp_path / "a.h5ad"
    )
    with pytest.raises(vb.InputError, match="'counts', 'unspliced'"):
        vb.read(path)


def test_other_names_for_genes_keep_antibodies_out_and_symbols_known(adata):
    adata.var_names = ["MT-ND1", *adata.var_names[1:-1], "CD3_TotalSeqB"]
    read = vb.read(adata, gene_names="gene_ids")
    assert list(read.var_names) == list(adata.var["gene_ids"][:-1])
    assert 0 < vb.filter_cells(read, max_mito=1e-4).n_obs < 300


def test_filters_agree_with_scanpy_and_scipy(adata):
    adata.var_names = [f"mt-{n}" if n < 20 else f"g{n}" for n in range(500)]
    adata.var["mt"] = adata.var_names.str.startswith("mt-")
    qc = sc.pp.calculate_qc_metrics(adata, qc_vars=["mt"], percent_top=None)[0]
    passed = qc.query("total_counts >= 500 and n_genes_by_counts >= 200 and pct_counts_mt <= 9")
    assert 30 < len(passed) < 270
    assert list(vb.filter_cells(adata, min_counts=500, min_genes=200, max_mito=0.09).obs_names) == list(passed.index)
    values = qc[["log1p_total_counts", "log1p_n_genes_by_counts", "pct_counts_mt"]]
    scores = values.groupby(adata.obs["donor"]).transform(
        lambda x: (x - x.median()) / (1.4826022 * (x - x.median()).abs().median())
    )
    is_out = (scores.iloc[:, :2].abs() > 2).any(axis=1) | (scores["pct_counts_mt"] > 2)
    assert list(vb.filter_cells(adata, mads=2, sample="donor").obs_names) == list(qc.index[~is_out])
    with pytest.raises(vb.InputError, match="MT-"):
        vb.filter_cells(adata[:, 20:], max_mito=0.2)


def test_an_unfiltered_droplet_matrix_is_not_benchmarked(command, counts):
    empty = np.random.default_rng(0).poisson(counts.mean(axis=0) / 80, (3000, 500))
    ad.AnnData(sp.csr_matrix(np.vstack([counts, empty]))).write_h5ad("raw.h5ad")
    words = "run", "raw.h5ad", "--methods", "raw", "--metrics", "depth.cell_sum_r2", "--jobs", 1
    status, _, err = command(*words)
    assert status == 2
    advice = err.partition("unfiltered droplet matrix; ")[2].split()[:2]
    assert command(*words, *advice)[0] == 0
    assert 295 <= pd.read_parquet("results/latest/scores.parquet")["cells"][0] <= 300
    assert command(*words, "--mads", 5)[0] == 2
    assert vb.run(vb.filter_cells("raw.h5ad", min_counts=1), "raw", "depth.cell_sum_r2")["cells"][0] > 3200


def test_no_real_set_of_cells_looks_unfiltered(shared):
    assert not any(sign_of_empty_droplets(vb.read_counts(path).depth) for path in (shared / "data").glob("*.h5ad"))
