"""How the original files of each public data set become an AnnData."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from vstbench.datasets.formats.progress import ReadProgress
from vstbench.datasets.formats.r.choosing import counts_among, read_objects
from vstbench.datasets.formats.text.delimited import read_delimited
from vstbench.datasets.reading.options import ReadOptions

#: A cell has a guide if that guide has this many counts,
LEAST_GUIDE_COUNTS = 5
#: and this share of the counts of all guides in the cell.
LEAST_GUIDE_SHARE = 0.8


def _table(path: Path, index_col: str | None = None) -> pd.DataFrame:
    """A table as R writes it."""
    separator = "," if ".csv" in path.suffixes else r"\s+"
    return pd.read_csv(path, sep=separator, index_col=index_col)


def _genes_in_rows(path: Path, annotations: pd.DataFrame | None = None) -> AnnData:
    adata = read_delimited(path, ReadProgress(ReadOptions(genes_in="rows")))
    if annotations is not None:
        adata.obs = annotations.loc[adata.obs_names].rename_axis(None)
    return adata


def _columns(table: pd.DataFrame, **new_names: str) -> pd.DataFrame:
    return pd.DataFrame({new: table[old] for new, old in new_names.items()})


def _cell_lines(counts: Path, metadata: Path) -> AnnData:
    table = _table(metadata)
    obs = _columns(table, cell_type="cell_line_demuxlet")
    obs["doublet"] = table["demuxlet_cls"] == "DBL"
    return _genes_in_rows(counts, obs)


def _rna_mixtures(counts: Path, metadata: Path) -> AnnData:
    table = _table(metadata)
    shares = table[["H2228_prop", "H1975_prop", "HCC827_prop"]]
    mixture = shares.map("{:g}".format).agg("_".join, axis=1).rename("mixture")
    design = _columns(table, mrna_amount="mRNA_amount", mix_id="mix")
    return _genes_in_rows(counts, pd.concat([mixture, design, shares], axis=1))


def _even_mixture(counts: Path, metadata: Path) -> AnnData:
    mixtures = _rna_mixtures(counts, metadata)
    return mixtures[mixtures.obs["mix_id"].isin([1, 2])].copy()


def _uhrr(counts: Path, metadata: Path) -> AnnData:
    obs = _columns(_table(metadata, index_col="XC"), protocol="Pap_name", method="method")
    return _genes_in_rows(counts, obs.replace(r"\s+", " ", regex=True))


def _eiad(counts: Path, metadata: Path) -> AnnData:
    table = _table(metadata, index_col="sample_accession")
    obs = _columns(
        table,
        tissue="Tissue",
        sub_tissue="Sub_Tissue",
        region="region",
        source="Source",
        study="study_accession",
    )
    obs = obs[~obs.index.duplicated()].rename_axis(None).astype("category")
    samples = _genes_in_rows(counts)[obs.index]
    return AnnData(samples.X.copy(), obs=obs, var=samples.var.copy())


def _from_r(objects: Any, genes_in: str = "rows") -> AnnData:
    return counts_among(objects, ReadProgress(ReadOptions(genes_in=genes_in)))


def _r_file(path: Path, genes_in: str = "rows") -> AnnData:
    return _from_r(read_objects(path), genes_in)


def _pbmc_facs(path: Path) -> AnnData:
    (stored,) = read_objects(path).values()
    adata = _from_r(stored["counts"])
    adata.obs = _columns(stored["samples"], cell_type="celltype", lineage="subpop").set_axis(adata.obs_names)
    adata.var = pd.DataFrame({"gene_ids": list(stored["genes"]["ensembl"])}, index=list(stored["genes"]["symbol"]))
    return adata


def _cell_mixtures(*paths: Path) -> AnnData:
    """From each plate's counts and metadata in turn. Only the genes that every plate lists are kept."""
    plates = [_plate(counts, metadata) for counts, metadata in zip(paths[::2], paths[1::2], strict=True)]
    return anndata.concat(plates, join="inner")


def _plate(counts: Path, metadata: Path) -> AnnData:
    name = counts.name.partition(".")[0]
    table = _table(metadata)
    sorted_cells = table[["H1975", "H2228", "HCC827"]]
    obs = sorted_cells.add_suffix("_cells")
    obs["mixture"] = sorted_cells.astype(str).agg("_".join, axis=1)
    obs["plate"] = name
    obs["well"] = table.index
    obs["poor_quality"] = table["poor_quality"] == "YES"
    adata = _genes_in_rows(counts, obs)
    adata.obs_names = f"{name}:" + adata.obs_names
    return adata


def _dense_table(adata: AnnData) -> pd.DataFrame:
    return pd.DataFrame(sp.csr_array(adata.X).toarray(), adata.obs_names, adata.var_names)


def _citeseq(rna: Path, protein: Path, genes_in: str) -> AnnData:
    adata = _r_file(rna, genes_in)
    antibodies = _dense_table(_r_file(protein, genes_in))
    adata.obsm["protein"] = antibodies.loc[adata.obs_names].astype(np.int32)
    return adata


def _citeseq_pbmc(rna: Path, protein: Path, labels: Path) -> AnnData:
    adata = _citeseq(rna, protein, genes_in="rows")
    cell_types = _table(labels, index_col="Barcode")["trueType"]
    adata.obs["cell_type"] = cell_types.mask(cell_types == "unknown").astype("category")
    return adata


def _citeseq_malt(rna: Path, protein: Path) -> AnnData:
    return _citeseq(rna, protein, genes_in="columns")


def _hashing(path: Path) -> AnnData:
    """A singlet's hashtag, such as `THP1_A`, starts with its cell line."""
    stored = _r_file(path)
    calls = stored.obs["hto_classification_global"]
    hashtags = stored.obs["hash_maxID"].astype(str).where(calls == "Singlet")
    cell_lines = hashtags.str.split("_").str[0]
    obs = pd.DataFrame({"cell_type": cell_lines, "hashtag": hashtags, "hashing_call": calls}).astype("category")
    obs["total_all_genes"] = stored.obs["nUMI"].astype(np.int64)
    return AnnData(stored.X, obs=obs, var=stored.var[[]])


def _crispr_screen(path: Path) -> AnnData:
    (stored,) = read_objects(path).values()
    adata = _from_r(stored["response_matrix"])
    guides = _from_r(stored["grna_matrix"])
    targets = stored["grna_target_data_frame"].set_index("grna_id")["grna_target"]
    obs = pd.DataFrame({"guide": _called_guides(guides)})
    obs["target"] = obs["guide"].map(targets)
    obs["replicate"] = stored["extra_covariates"]["bio_rep"].to_numpy()
    names = [f"cell{number}" for number in range(1, adata.n_obs + 1)]
    adata.obs = obs.astype("category").set_axis(names)
    adata.obsm["guide_counts"] = guides.X
    adata.uns["guide_names"] = guides.var_names.to_numpy(object)
    return adata


def _called_guides(guides: AnnData) -> pd.Series:
    """Each cell's commonest guide; missing where that has too few counts, or too small a share of them."""
    counts = _dense_table(guides)
    highest = counts.max(axis=1)
    share = highest / counts.sum(axis=1)
    is_clear = (highest >= LEAST_GUIDE_COUNTS) & (share >= LEAST_GUIDE_SHARE)
    return counts.idxmax(axis=1).where(is_clear)


def _visium(path: Path) -> AnnData:
    adata = _r_file(path)
    adata.obsm["spatial"] = adata.obs[["row", "col"]].to_numpy(np.int64)
    adata.obs = _columns(adata.obs, layer="annotation").astype("category")
    return adata


def _jurkat(logged: Path, labels: Path) -> AnnData:
    """The file has log2(1 + count / size factor), and each cell's least value above zero stands for one count."""
    scaled = np.exp2(_table(logged).to_numpy()) - 1
    one_count = scaled.min(axis=1, where=scaled > 0, initial=np.inf)
    counts = np.rint(scaled / one_count[:, None]).astype(np.int32)
    adata = AnnData(sp.csr_matrix(counts))
    adata.obs_names = "cell" + adata.obs_names
    adata.var_names = "gene" + adata.var_names
    cell_types = _table(labels)["V1"].map({1: "293T", 2: "Jurkat"})
    adata.obs["cell_type"] = pd.Categorical(cell_types)
    adata.obs["relative_total_all_genes"] = 1 / one_count
    return adata


LAYOUTS: dict[str, Callable[..., AnnData]] = {
    "table": _genes_in_rows,
    "cell_lines": _cell_lines,
    "rna_mixtures": _rna_mixtures,
    "even_mixture": _even_mixture,
    "uhrr": _uhrr,
    "eiad": _eiad,
    "r_file": _r_file,
    "pbmc_facs": _pbmc_facs,
    "cell_mixtures": _cell_mixtures,
    "citeseq_pbmc": _citeseq_pbmc,
    "citeseq_malt": _citeseq_malt,
    "hashing": _hashing,
    "crispr_screen": _crispr_screen,
    "visium": _visium,
    "jurkat": _jurkat,
}
