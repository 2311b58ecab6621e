"""The names that programs give to rows and columns that are neither genes nor cells.

Each pattern must fit a whole name, in any letter case, and is written for both Python's `re` and RE2.
"""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import re2

from vstbench.datasets.base.compute import Bools


def _any_of(*patterns: str) -> str:
    """R turns a name's punctuation into dots and Seurat into hyphens, so `~` stands for any such mark."""
    return "|".join(patterns).replace("~", "[ _.-]")


TOTALS = _any_of(r"(grand~|row~?|col(umn)?~?)?(totals?|sums?)")

ANTIBODIES = _any_of(
    r".*total.?seq.*|(adt|hto|cite)~.*|.*~(adt|hto)|hashtag.*|hto\d+|cmo3\d\d",
    r".*\|(p|st)AbO|sampletag\d+.*|anti~(human|mouse).*|.*~isotype(~.*)?",
)
CONTROL_PROBES = _any_of(
    r"(neg~?(prb|probe|control)|negative|system~?control|false~?code).*|blank~?\d+|blank~.+",
    r"(unassigned|deprecated)~?codeword.*|intergenic~region.*|genomic~?control.*",
)
UNASSIGNED_READS = _any_of(
    r"__[a-z_]+|(x?~~)?(no~feature|ambiguous|too~low~aqual|not~aligned|alignment~not~unique)",
    r"n~(unmapped|multimapping|nofeature|ambiguous)|unassigned~(ambiguity|multimapping|nofeatures|unmapped)",
)
PEAKS = _any_of(
    r"chr[\w.]+[:_.-]\d+[_.-]\d+|[^:\n]+:\d+-\d{3,}",
    # Unplaced contigs, and chromosomes as Ensembl names them.
    r"((gl|ki|jh|mu)\d{6}\.\d|\d\d?|[xy])[_.-]\d{3,}[_.-]\d{3,}",
)
ABOUT_CELLS = _any_of(
    TOTALS,
    # Seurat
    r"n~?(count|feature)~.+|n~?(umi|gene|read|count|feature)s?|orig~ident|ident|.+~snn~res.*|w(s|k)nn~res.*|res\.\d.*",
    r"(percent|pct)~?(mt|mito|ribo|rb|rp|hb|ercc).*|(percent|pct)~[a-z].*|mito~?(ratio|percent|frac|fraction)",
    r"(s|g2m|doublet|scrublet|scdblfinder|prediction)~?scores?(~.+)?|cc~difference|log10genesperumi",
    r"umis|reads|depth|total~?(counts?|umis?|reads)",
    # scanpy and scater
    r"(log1p~|log10~|log~)?(total~(counts?|features|umis?|reads|genes)|n~(genes|counts))(~.+)?",
    r"(subsets|altexps)~.+|detected|size~?factors?|lib(rary)?~?size|(predicted~|is~)?doublets?|(dpt~)?pseudotime",
    # Clusters and the design
    r"(leiden|louvain).*|((seurat|assigned|graph|kmeans)~)?clusters?(~?(id|label|number))?|cell~?type|labels?|phase",
    r"(cell|sample|batch|donor|patient|plate|slide|spot|entity)~?(id|index|number)|cell|barcode|index|id|unnamed:~?0",
    r"sample|batch|donor|patient|plate|lane|replicate|condition|treatment|group|time~?point|sex|age",
    # Embeddings. PC1, PC2 and PCA3 name genes, and PC-1 and PC.1 are repeats of the gene PC.
    r"(x~)?(umap|t~?sne|harmony|diffmap)~?\d+|(umap|t~?sne)~?[xyz]|(x_)?pca?_\d+",
    # Positions and shapes
    r"(center|centre|centroid|min|max|global|local|spatial|coord|pos)~[xyz]|center[xy]~.+|sdim[xyz]",
    r"[xyz]~(centroid|location|coord|coordinate|position|pos|um|px|(global|local|slide|fov)~(px|mm|um))",
    r"fov|in~tissue|array~(row|col)|pxl~(row|col)~in~fullres|image(row|col)",
    r"((cell|nucleus)~)?(area|volume)(~um\d)?|width|height|aspectratio|anisotropy|solidity|perimeter(~area~ratio)?",
    # Vendors' totals
    r"(transcript|tscp|mread|read|umi|gene|nucleus|control~probe|\w+~codeword)~counts?|(mean|max)[._](dapi|panck|cd\d|membrane|histone|rrna)\w*",
)
ABOUT_GENES = _any_of(
    TOTALS,
    r"(entrez|ncbi|hgnc|mgi|ensembl|gene|feature|tax)(~?gene)?~?ids?|entrez(~?gene)?|id|index|unnamed:~?0",
    r"((gene|exon|exonic|transcript|tx|eff|effective|feature)~?)?length|width",
    r"((gene|tx|chrom)~?)?(start|end|stop)(~?(pos|position))?|chr|chrom|chromosome(~name)?|seqnames?|strand",
    r"(percent~|percentage~gene~)?gc(~?(content|percent))?|tpm|fpkm|rpkm|cpm",
    r"(row~?|base~?|gene~)?(means?|average|median|variances?)|sd|stdev|std|dispersions?(~norm)?|(vst|mvp)~[a-z.]+",
    r"(log1p~|log10~)?(n~?cells|(total|mean|n)~counts)(~by~counts)?|num~cells~expressed|pct~dropout~by~counts",
    r"detected|highly~variable(~.+)?",
)
#: Those of the above that a sample or a cluster might be called too.
ALSO_SAMPLES = "sd|std|gc|id|start|end|stop|strand|index|chr|width|length"
#: Genes that a pattern above would fit, in their own letter case: the worm's adt-1, such as the fungal areA, and
#: the former symbol of CELP.
LOOKALIKE_GENES = r"[Aa]dt[.-]\d|[a-z]{3}[A-Z]|CELL"
#: Of sequences, or of Xenium's letters. This one may be a part of a name, and minds the letter case.
BARCODE = r"(?<![A-Za-z])[ACGT]{6,}(?![A-Za-z])|^[a-p]{8}-\d+$"


def fit(names: pd.Index, pattern: str) -> Bools:
    """Which names the pattern fits. RE2 searches them all, as the lines of one text, far faster than `re` could."""
    fits = np.zeros(len(names), bool)
    if names.dtype.kind in "iuf" or names.empty:
        return fits
    texts = _as_bytes(names)
    in_one_list = pa.LargeListArray.from_arrays([0, len(texts)], texts)
    lines = pc.binary_join(in_one_list, pa.scalar(b"\n", texts.type))[0].as_py()
    spans = np.array([match.span() for match in _whole_lines(pattern).finditer(lines)])
    if len(spans):
        lengths = pc.binary_length(texts).to_numpy()
        starts = np.cumsum(lengths + 1) - lengths - 1
        places = np.searchsorted(starts, spans[:, 0], side="right") - 1
        fits[places] = spans[:, 1] - spans[:, 0] == lengths[places]  # a name may itself have several lines
    return fits


@cache
def _whole_lines(pattern: str) -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_capture = True
    return re2.compile(f"(?im)^(?:{pattern})$".encode(), options)


def _as_bytes(names: pd.Index) -> pa.Array:
    values = names.array if isinstance(names.dtype, pd.StringDtype) else names.to_numpy()
    try:
        texts = pa.array(values, pa.large_binary())
    except pa.ArrowException, UnicodeError:  # not all are text
        texts = pa.array([ascii(name).strip("'") for name in names], pa.large_binary())
    return pa.chunked_array(texts).combine_chunks().fill_null(b"")
