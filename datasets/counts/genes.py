"""Finding one data set's genes in another, by identifier or by name."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vstbench.datasets.base.compute import EVERY, Bools, Ints, Selection
from vstbench.datasets.base.errors import InputError, listing, log

#: The name that a gene had before a reader numbered the repeats.
ORIGINAL_NAME = "original_name"

IDENTIFIER_COLUMNS = ("gene_ids", "gene_id", "ensembl_id", "ensembl_ids", "ensembl", "feature_id")
SYMBOL_COLUMNS = ("gene_symbols", "gene_symbol", "symbol", "gene_name", "gene_names", "feature_name")
_ENSEMBL = r"(ENS[A-Z]*G\d{11})(?:\.\d+)?"

#: The part of an Ensembl identifier that names the species: nothing for human, and MUS for mouse.
_SPECIES = r"ENS([A-Z]*)G\d{11}"
#: Symbols that human and mouse share, and that no one would give to anything but a gene.
_ORTHOLOGUE = r"M?RP[LS]\d+[A-Z]?|SLC\d+A\d+|TMEM\d+[A-Z]?|NDUF[ABSV]\d+|CD\d+[A-G]?|ACTB|GAPDH|MALAT1|B2M|EEF1A1"


class Match(NamedTuple):
    """One data set's genes, the known ones, as found among those that another gives."""

    #: Where each known gene is among those given; -1 if it is absent, or if its name fits several.
    columns: Ints
    #: Which known genes have a name that fits several.
    ambiguous: Bools
    #: Whether the two are the `same`, so that nothing needs to be moved or renamed.
    is_same: bool = False

    def report_ambiguous(self, names: pd.Index, among: Selection = EVERY) -> None:
        if self.ambiguous[among].any():
            repeated = names[among][self.ambiguous[among]].unique()
            log.warning("Not matched, as these names repeat and no identifier settles them: %s", listing(repeated))

    def refuse_ambiguous(self, names: pd.Index) -> None:
        repeated = names[self.ambiguous].unique()
        if len(repeated):
            raise InputError(f"genes without identifiers cannot be matched, as these names repeat: {listing(repeated)}")


def naming(var: pd.DataFrame) -> pd.DataFrame:
    """The columns that say which gene is which."""
    wanted = (ORIGINAL_NAME, *IDENTIFIER_COLUMNS, *SYMBOL_COLUMNS)
    places = [place for place, name in enumerate(var) if str(name).lower() in wanted]
    return var.take(places, axis=1)


def with_names_as_column(var: pd.DataFrame) -> pd.DataFrame:
    """So that they still identify the genes once others take their place."""
    without_groups = _ENSEMBL.replace("(ENS", "(?:ENS")  # pandas warns of a group that nothing extracts
    columns = IDENTIFIER_COLUMNS if var.index.str.contains(without_groups).any() else SYMBOL_COLUMNS
    if is_numbered(var.index) or _column(var, columns).notna().any():
        return var
    return var.assign(**{columns[0]: var.index})


def same(known: pd.DataFrame, given: pd.DataFrame) -> bool:
    """A quick test for the same genes, under the same names and in the same order."""
    if known is given or known.equals(given):
        return True
    if not (known.index.equals(given.index) and known.index.is_unique) or ORIGINAL_NAME in known:
        return False
    return known.columns.empty or given.columns.empty


def match(known: pd.DataFrame, given: pd.DataFrame) -> Match:
    """By identifier, then by name, and last by symbol in any letter case. Position never decides.

    For the same genes it costs no more than `same`, whose answer is in the result.
    """
    ambiguous = np.zeros(len(known), bool)
    if same(known, given):
        return Match(np.arange(len(known)), ambiguous, is_same=True)
    if _names(known).equals(_names(given)) and identifiers(known).equals(identifiers(given)):
        return Match(np.arange(len(known)), ambiguous)
    _require_names(known, given)

    columns = np.full(len(known), -1)
    is_free = np.ones(len(given), bool)
    for known_keys, given_keys in _keys(known, given):
        sought = known_keys[columns < 0].dropna()
        offered = given_keys[is_free].dropna()
        offered_once = offered.drop_duplicates(keep=False)
        found = pd.Index(offered_once).get_indexer(sought)
        certain = (found >= 0) & ~sought.duplicated(keep=False).to_numpy()
        ambiguous[sought.index[~certain & sought.isin(offered).to_numpy()]] = True
        columns[sought.index[certain]] = offered_once.index[found[certain]]
        is_free[columns[columns >= 0]] = False
        if not is_free.any() or (columns >= 0).all():
            break
    return Match(columns, ambiguous & (columns < 0))


def _require_names(known: pd.DataFrame, given: pd.DataFrame) -> None:
    """Genes that are only numbered can be matched with nothing but as many numbered genes."""
    numbered = [is_numbered(known.index), is_numbered(given.index)]
    if not any(numbered) or (all(numbered) and len(known) == len(given)):
        return
    raise InputError(f"genes are matched by name, so {_described(known)} cannot be found among {_described(given)}")


def _described(var: pd.DataFrame) -> str:
    names = "without names" if is_numbered(var.index) else "with names"
    return f"{len(var):,} genes {names}"


def require_one_species(known: pd.DataFrame, given: pd.DataFrame) -> None:
    """Refuse genes that could be matched only by taking a shared symbol for the same gene in two species."""
    if same(known, given):
        return
    known_species = _species(known)
    given_species = _species(given)
    if known_species and given_species:
        if known_species.keys() & given_species.keys():
            return
        sign = f"their identifiers are like {_first(known_species)} and {_first(given_species)}"
    else:
        known_case = _letter_cases(known)
        given_case = _letter_cases(given)
        if len(known_case) != 1 or len(given_case) != 1 or known_case.keys() == given_case.keys():
            return
        sign = f"their symbols are written like {_first(known_case)} and {_first(given_case)}"
    raise InputError(
        f"the two sets of genes seem to be of different species: {sign}. To match them by symbol all the same, give "
        "`across_species=True`"
    )


def has_known_symbols(var: pd.DataFrame) -> bool:
    return bool(_letter_cases(var))


def _species(var: pd.DataFrame) -> dict[str, str]:
    """An identifier of each species that has a fair share of the genes."""
    found = identifiers(_examined(var))
    species = found.str.extract(_SPECIES, expand=False)
    return {name: group.iloc[0] for name, group in found.groupby(species) if len(group) >= 0.1 * len(found)}


def _letter_cases(var: pd.DataFrame) -> dict[bool, str]:
    """A symbol for each convention that several follow: capitals, as in human, or one capital, as in mouse."""
    found = symbols(_examined(var)).dropna()
    found = found[found.str.fullmatch(_ORTHOLOGUE, case=False) & found.str.match("[A-Z]")]
    return {bool(is_upper): group.iloc[0] for is_upper, group in found.groupby(found.str.isupper()) if len(group) > 2}


def _examined(var: pd.DataFrame) -> pd.DataFrame:
    return var.iloc[:: len(var) // 2000 + 1]


def _first(examples: dict[Any, str]) -> str:
    return next(iter(examples.values()))


def _keys(known: pd.DataFrame, given: pd.DataFrame) -> Iterator[tuple[pd.Series, pd.Series]]:
    """What to compare, from the surest to the least sure. Each pair is made only if it is needed."""
    known_ids = identifiers(known)
    given_ids = identifiers(given)
    yield known_ids, given_ids

    known_names = _names(known)
    given_names = _names(given)
    yield known_names, given_names
    yield known_ids, given_names
    yield known_names, given_ids

    known_symbols = symbols(known)
    given_symbols = symbols(given)
    yield known_symbols, given_symbols
    yield known_symbols.str.casefold(), given_symbols.str.casefold()


def is_numbered(names: pd.Index) -> bool:
    return str(names[0]) == "0" and names.astype(str).equals(pd.RangeIndex(len(names)).astype(str))


def _column(var: pd.DataFrame, choices: tuple[str, ...]) -> pd.Series:
    """The first of these columns, as text and by position; all missing if there is none."""
    found = [name for name in var if str(name).lower() in choices]
    values = var[found[0]].to_numpy() if found else None
    return pd.Series(values, index=range(len(var)), dtype="string").replace("", pd.NA)


def _names(var: pd.DataFrame) -> pd.Series:
    return _column(var, (ORIGINAL_NAME,)).fillna(pd.Series(var.index, dtype="string"))


def identifiers(var: pd.DataFrame) -> pd.Series:
    """An Ensembl identifier may stand in the name, and counts without its version."""
    stated = _column(var, IDENTIFIER_COLUMNS)
    return stated.fillna(_names(var)).str.extract(_ENSEMBL, expand=False).fillna(stated)


def all_names(var: pd.DataFrame) -> pd.Series:
    """Every name, symbol and identifier that a gene goes by, with its position as the index."""
    namings = [pd.Series(var.index, dtype="string"), _names(var), symbols(var), identifiers(var)]
    return without_versions(pd.concat(namings).dropna())


def without_versions(names: pd.Series) -> pd.Series:
    """Ensembl identifiers lose their versions. Any other name stays as it is."""
    return names.str.replace(f"(?i)^{_ENSEMBL}$", r"\1", regex=True)


def symbols(var: pd.DataFrame) -> pd.Series:
    return _column(var, SYMBOL_COLUMNS).fillna(_names(var).str.replace(rf"\s*\({_ENSEMBL}\)$", "", regex=True))
