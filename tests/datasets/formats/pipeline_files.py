"""A small set of counts, written as the pipelines write theirs."""

import anndata as ad
import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.io import mmwrite

CELLS = ["AAAC", "AAAG", "AACC", "AAGG", "ACCC"]
SYMBOLS = ["IDS", "HLA-A", "HLA-U", "ACTB"]
IDS = [f"ENSG{number:011}" for number in range(4)]
SPLICED, UNSPLICED, AMBIGUOUS = np.random.default_rng(0).poisson([[[9]], [[3]], [[0.7]]], (3, 5, 4))
COUNTS = SPLICED + UNSPLICED + AMBIGUOUS
FEATURES = [f"{gene}\t{symbol}\tGene Expression" for gene, symbol in zip(IDS, SYMBOLS, strict=True)]


def write(folder, files):
    """Each file from a matrix or from its lines."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            mmwrite(folder / name, sp.coo_matrix(content))
        else:
            (folder / name).write_text("\n".join(content) + "\n")
    return folder


def tenx(counts=COUNTS, matrix="matrix.mtx"):
    return {matrix: counts.T, "barcodes.tsv": CELLS, "features.tsv": FEATURES}


def parse(counts=COUNTS, matrix="count_matrix.mtx", genes="all_genes.csv"):
    return {
        matrix: counts,
        genes: ["gene_id,gene_name,genome", *map("{},{},hg38".format, IDS, SYMBOLS, strict=True)],
        "cell_metadata.csv": [
            "bc_wells,sample,tscp_count",
            *map("{},007,{}".format, CELLS, counts.sum(axis=1), strict=True),
        ],
    }


def kallisto(matrices):
    files = {"barcodes.txt": CELLS, "genes.txt": IDS, "genes.names.txt": SYMBOLS} | matrices
    return {f"cells_x_genes.{name}": content for name, content in files.items()}


def value_columns(*matrices, separator=" "):
    lines = [
        separator.join(map(str, [gene + 1, cell + 1, *(matrix[cell, gene] for matrix in matrices)]))
        for cell, gene in np.ndindex(5, 4)
    ]
    return tenx() | {"matrix.mtx": ["%%MatrixMarket matrix coordinate integer general", "%", "4 5 20", *lines]}


def assert_counts(adata, counts=COUNTS, genes=SYMBOLS):
    np.testing.assert_allclose(adata.X.toarray(), counts, rtol=1e-6)
    assert (list(adata.obs_names), list(adata.var_names)) == (CELLS, genes)


SOLO_PARTS = tenx(SPLICED, "spliced.mtx") | {"unspliced.mtx": UNSPLICED.T, "ambiguous.mtx": AMBIGUOUS.T}


def as_anndata(counts=COUNTS):
    obs = pd.DataFrame({"depth": counts.sum(axis=1)}, CELLS)
    return ad.AnnData(sp.csr_matrix(counts), obs, pd.DataFrame(index=SYMBOLS), layers={"twice": 2 * counts})
