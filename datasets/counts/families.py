"""The mitochondrial and the ribosomal genes, under the names that references and programs give them."""

import numpy as np
import pandas as pd

from vstbench.datasets.base.compute import Bools
from vstbench.datasets.base.errors import InputError
from vstbench.datasets.counts import genes

#: A symbol may follow a genome's name or an identifier.
_START = r"(?:^|[_|]|^(?:hg\d\d|mm\d\d?|GRC[a-z]\d\d)[-.]+)"
SYMBOLS = {
    # R turns the hyphen into a dot, and the fly has a colon. NCBI and the worm have no prefix.
    "mitochondrial": rf"{_START}MT(?:-|[._:][A-Z])|^(?:MT)?(?:ND[1-6]|ND4L|COX[1-3]|ATP[68]|CYT?B)$|^MTCO[1-3]$"
    r"|^(?:nduo-[1-6]|ndfl-4|ctc-[1-3]|ctb-1|atp-6)$|^ATMG\d{5}",
    # Not every name that starts with RPS or RPL: RPS6KA1 is a kinase.
    "ribosomal": rf"{_START}RP[SL](?:\d+A?[XYL]?\d?|A|P\d)$",
}

# The numbers in the Ensembl identifiers of the 37 genes of the mitochondrial genome.
_HUMAN = (
    "198695 198712 198727 198763 198786 198804 198840 198886 198888 198899 198938 209082 210049 210077 210082 210100 "
    "210107 210112 210117 210127 210135 210140 210144 210151 210154 210156 210164 210174 210176 210184 210191 210194 "
    "210195 210196 211459 212907 228253"
)
_MOUSE = [*range(64336, 64362), *range(64363, 64373), 65947]
IDENTIFIERS = {
    "mitochondrial": [*(f"ENSG{int(n):011}" for n in _HUMAN.split()), *(f"ENSMUSG{n:011}" for n in _MOUSE)],
    "ribosomal": [],
}

_IDENTIFIER = r"ENS[A-Z]*[GT]\d{6}|^(?:FBgn|WBGene|[A-Z]{2,5}:)\d|^[1-9]\d{2,}$"


def is_family(name: str) -> bool:
    return name.lower() in SYMBOLS


def in_family(var: pd.DataFrame, family: str) -> Bools:
    """By symbol, in any letter case, or by identifier."""
    key = family.lower()
    by_symbol = genes.symbols(var).str.contains(SYMBOLS[key], case=False).to_numpy(bool, na_value=False)
    by_identifier = genes.identifiers(var).isin(IDENTIFIERS[key]).to_numpy()
    return by_symbol | by_identifier


def in_any_family(var: pd.DataFrame) -> Bools:
    return np.any([in_family(var, family) for family in SYMBOLS], axis=0)


def lacks_symbols(var: pd.DataFrame) -> bool:
    """Whether the genes go by identifiers alone, among which a family may be hidden."""
    if genes.is_numbered(var.index) and var.columns.empty:
        return False
    return bool(genes.symbols(var).str.contains(_IDENTIFIER).fillna(False).mean() > 0.9)


def findable(var: pd.DataFrame, family: str) -> Bools:
    """As `in_family`, but a family that cannot be found for want of symbols is refused."""
    members = in_family(var, family)
    if not members.any() and lacks_symbols(var):
        raise InputError(
            f"the {family} genes cannot be found among names like {var.index[0]}; put the genes' symbols in "
            "var['gene_symbols'], or do not exclude them"
        )
    return members
