"""Which of a matrix's features are genes."""

import re
from functools import cache

import numpy as np
import pandas as pd

from vstbench.datasets.base.compute import Bools, Ints
from vstbench.datasets.base.errors import InputError, listing
from vstbench.datasets.checking import feature_names
from vstbench.datasets.counts.genes import SYMBOL_COLUMNS

GENE = "Gene Expression"
#: A number about each cell.
ANNOTATION = "annotations"
ANTIBODIES = "antibodies"
CONTROL_PROBES = "control probes"
PEAKS = "peaks"
UNASSIGNED_READS = "unassigned reads"

#: The first pattern that fits a name decides.
_PATTERNS = {
    GENE: f"(?-i:{feature_names.LOOKALIKE_GENES})",
    ANTIBODIES: feature_names.ANTIBODIES,
    ANNOTATION: feature_names.ABOUT_CELLS,
    CONTROL_PROBES: feature_names.CONTROL_PROBES,
    UNASSIGNED_READS: feature_names.UNASSIGNED_READS,
    PEAKS: feature_names.PEAKS,
}
_ANY_PATTERN = "|".join([*(pattern for kind, pattern in _PATTERNS.items() if kind != GENE), "[xyz]"])
#: Only the first is sure to hold types of features. The others may hold biotypes, or anything else.
_TYPE_COLUMNS = ("feature_types", "feature_type", "featuretype", "type", "modality")
_GENE_TYPE = re.compile(r"(?i)gene.expression|gex|m?rna|genes?|endogenous|ercc|spike.?ins?|")
_OTHER_TYPE = re.compile(r"(?i).* (capture|codeword|probe|control)|protein expression|peaks|atac|adt|hto")
_BIOTYPE = re.compile(r"(?i)protein.coding|li?ncrna|.*pseudogene")
_EXAMINED_NAMES = 200


def kinds(var: pd.DataFrame) -> np.ndarray:
    """For each feature: `GENE`, `ANNOTATION`, or a plural noun for what else it is.

    Both the stated types and the names count. A matrix of antibodies alone, or of peaks alone, is taken whole.
    """
    found = _kinds_by_names(var.index)
    symbol_columns = _columns_among(var, SYMBOL_COLUMNS)
    if symbol_columns:
        by_symbols = _kinds_by_names(pd.Index(var[symbol_columns[0]]))
        found = np.where(found == 0, by_symbols, found)
    nouns = list(_PATTERNS)
    types = _stated_types(var)
    if types is not None:
        codes, stated = types
        if len(set(stated)) == 1 and stated[0] != GENE:
            # That all are antibodies, say, is known already, whichever of their names show it.
            found[np.isin(found, [nouns.index(ANTIBODIES), nouns.index(PEAKS)])] = 0
        else:
            is_other = np.array([*(noun != GENE for noun in stated), False])[codes]
            found[is_other] = len(nouns) + codes[is_other]
            nouns += stated
    if found.all() and len(found):
        found[found == _only_measure(found, nouns)] = 0
    return np.array(nouns, object)[found]


def describe_genes(names: pd.Index) -> Bools:
    """Which of the supposed cells are really numbers about each gene, such as its length."""
    return feature_names.fit(names, feature_names.ABOUT_GENES)


def refuse_barcodes(genes: pd.Index) -> None:
    """Refuse a matrix that is the wrong way round, by the names of its supposed genes."""
    examined = [str(name) for name in genes[:: len(genes) // _EXAMINED_NAMES + 1].tolist()]
    barcodes = list(filter(re.compile(feature_names.BARCODE).search, examined))
    if 2 * len(barcodes) > len(examined):
        raise InputError(
            f"the names of its genes ({listing(barcodes[:3])}) are the barcodes of cells, so the matrix is the wrong "
            "way round; say where the genes are with `read(genes_in='rows')` or `read(genes_in='columns')`, or "
            "transpose it"
        )


def _kinds_by_names(names: pd.Index) -> Ints:
    """As places among the patterns, where a gene is 0."""
    found = np.zeros(len(names), np.intp)
    places = np.flatnonzero(feature_names.fit(names, _ANY_PATTERN))
    if not len(places):
        return found
    suspects = [str(name) for name in names[places]]
    match = _first_pattern().fullmatch
    for place, name in zip(places, suspects, strict=True):
        fitting = match(name)
        if fitting:
            found[place] = (fitting.lastindex or 1) - 1
    if any(len(str(name)) > 1 for name in names):  # a small example may letter its genes
        coordinates = _coordinates(dict(zip(places.tolist(), suspects, strict=True)))
        found[coordinates] = list(_PATTERNS).index(ANNOTATION)
    return found


@cache
def _first_pattern() -> re.Pattern[str]:
    """Its only groups are the patterns, so the group that matched says which."""
    plain = [re.sub(r"\((?!\?)", "(?:", pattern) for pattern in _PATTERNS.values()]
    return re.compile("|".join(f"({pattern})" for pattern in plain), re.IGNORECASE)


def _coordinates(names: dict[int, str]) -> list[int]:
    """The fly has the genes y and z, so those are coordinates only in a run with x."""
    places: list[int] = []
    for place, name in names.items():
        if name not in ("x", "X"):
            continue
        y, z = "yz" if name == "x" else "YZ"
        for step in (1, -1):
            if names.get(place + step) == y:
                places += [place, place + step]
                if names.get(place + 2 * step) == z:
                    places.append(place + 2 * step)
                break
    return places


def _columns_among(var: pd.DataFrame, choices: tuple[str, ...]) -> list[str]:
    present = {str(column).lower(): column for column in var.columns.drop_duplicates(keep=False)}
    return [present[choice] for choice in choices if choice in present]


def _stated_types(var: pd.DataFrame) -> tuple[Ints, list[str]] | None:
    """Each feature's place in a list of kinds, or -1; by the first column that holds types of features."""
    for column in _columns_among(var, _TYPE_COLUMNS):
        codes, values = pd.factorize(var[column])
        types = [str(value).strip() for value in values]
        names_genes = any(re.fullmatch("(?i)gene.expression|gex", name) for name in types)
        is_sure = column == _TYPE_COLUMNS[0] or names_genes
        if is_sure and not any(map(_BIOTYPE.fullmatch, types)):
            stated = [GENE if _GENE_TYPE.fullmatch(name) else name for name in types]
        else:
            stated = [name if _OTHER_TYPE.fullmatch(name) else GENE for name in types]
        if set(stated) - {GENE}:
            return codes, stated
    return None


def _only_measure(found: Ints, nouns: list[str]) -> int:
    """Where there are no genes, the one kind of feature that takes their place."""
    present = np.unique(found).tolist()
    measures = [place for place in present if nouns[place] not in (ANNOTATION, CONTROL_PROBES, UNASSIGNED_READS)]
    if len(measures) != 1:
        raise InputError(f"the features are {listing([nouns[place] for place in present])}; none is {GENE!r}")
    return measures[0]
