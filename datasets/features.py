"""Which of a matrix's features are the genes that were asked for."""

import re

import numpy as np
import pandas as pd

from vstbench.datasets.compute import Bools
from vstbench.datasets.errors import InputError, listing, unknown

GENE = "Gene Expression"
#: Where no column gives the features' types.
_ANTIBODY = r"(?i)total.?seq|^(?:adt|hto|cite)[_.-]|[_.-](?:adt|hto)$|^hashtag|\|pAbO$"
_GENE_KINDS = (GENE.casefold(), "gex", "rna", "")
_GENOME = r"(?i)^(hg\d\d|mm\d\d?|GRC[a-z]\d\d|human|mouse|.+?(?=_+ENS))_+"


def are_genes(var: pd.DataFrame) -> tuple[Bools, str]:
    """By Cell Ranger's feature types or else by name, with what is left out. Features of one type all stay."""
    kinds = var.get("feature_types")
    if kinds is None and (other := var.get("feature_type")) is not None and GENE in set(other):
        kinds = other  # elsewhere, this column holds biotypes
    if kinds is None:
        if not _may_name_antibodies(var.index):
            return np.ones(len(var), bool), ""
        kinds = pd.Series(np.where(var.index.astype(str).str.contains(_ANTIBODY), "antibodies, by their names", GENE))
    codes, names = pd.factorize(kinds)
    plain = [str(name).strip().casefold() for name in names]
    is_gene = np.append([name in _GENE_KINDS for name in plain], True).astype(bool)[codes]
    if len(set(plain) - {""}) < 2:
        return np.ones(len(var), bool), ""
    others = listing(kinds[~is_gene].unique())
    if not is_gene.any():
        raise InputError(f"the features are {others}; none is {GENE!r}")
    return is_gene, f"left out {(~is_gene).sum():,} features that are not genes: {others}"


def of_genome(var: pd.DataFrame, genome: str | None) -> tuple[Bools, str]:
    """By the column `genome`, or else by the prefix that Cell Ranger gives the genes of a mixed reference."""
    genomes = var.get("genome", pd.Series())
    names = pd.Series(var.get("gene_ids", var.index), dtype=object)
    if genomes.empty and re.match(_GENOME, str(names.iloc[0])):
        genomes = names.str.extract(_GENOME, expand=False)
    found = list(filter(None, genomes.dropna().unique()))
    if genome is None:
        together = f"the genomes {listing(found)} together, of which --genome would choose one"
        return np.ones(len(var), bool), together if len(found) > 1 else ""
    if not found:
        return np.ones(len(var), bool), "it names no genome, so --genome chooses nothing"
    if genome not in found:
        raise unknown("genome", genome, found)
    return (genomes == genome).to_numpy(bool, na_value=False), f"the genome {genome}"


def without_prefix(var: pd.DataFrame, genome: str) -> pd.DataFrame:
    """GRCh38_MT-ND1 is MT-ND1 again, once its genome is the only one."""
    prefix = f"^{re.escape(genome)}_+"
    identifiers = (
        {"gene_ids": var["gene_ids"].astype(str).str.replace(prefix, "", regex=True)} if "gene_ids" in var else {}
    )
    return var.assign(**identifiers).set_axis(var.index.str.replace(prefix, "", regex=True))


def _may_name_antibodies(names: pd.Index) -> bool:
    """One look at all the names together spares most files a search of each."""
    text = "" if names.dtype.kind in "iu" else "\n".join(map(str, names.tolist()))
    text = text.lower().replace("-", "_").replace(".", "_")
    return any(word in text for word in ("total", "adt_", "_adt", "hto_", "_hto", "cite_", "hashtag", "pabo"))
