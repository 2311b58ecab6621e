"""The genes that are never chosen as variable: whole families, and genes by name."""

import os
from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
import pandas as pd

from vstbench.datasets.base.compute import Bools
from vstbench.datasets.base.errors import InputError, listing, log, unknown
from vstbench.datasets.counts import families, genes


class Exclusion(NamedTuple):
    """What a list of families and genes stands for in one data set."""

    is_excluded: Bools
    #: What was asked for and not found, in sentences.
    notices: list[str]

    def report(self) -> None:
        for notice in self.notices:
            log.warning("%s", notice)


def names_in(exclude: str | Iterable[str]) -> tuple[str, ...]:
    """Of text with commas between the names, or of any collection of them. Each comes once."""
    if isinstance(exclude, os.PathLike) or not isinstance(exclude, Iterable):
        raise InputError(f"`exclude=` takes a list of names, or text with commas between them, and not {exclude!r}")
    items = exclude.split(",") if isinstance(exclude, str) else exclude
    names = (str(item).strip() for item in items)
    return tuple(dict.fromkeys(filter(None, names)))


def find(var: pd.DataFrame, exclude: str | Iterable[str]) -> Exclusion:
    """A published list seldom fits a data set whole, so some of its genes may be absent, but not all."""
    names = names_in(exclude)
    is_excluded = np.zeros(len(var), bool)
    notices = []
    for family in filter(families.is_family, names):
        members = families.findable(var, family)
        if not members.any():
            notices.append(f"No gene has a {family} symbol, so none is left out; they are named as in {var.index[0]}")
        is_excluded |= members

    listed = [name for name in names if not families.is_family(name)]
    if not listed:
        return Exclusion(is_excluded, notices)
    is_listed, absent = _find_listed(var, listed)
    _refuse_misspelt_families(absent)
    if not is_listed.any():
        raise InputError(
            f"`exclude=` names no gene of these counts: {listing(absent)}. Their genes are named as in "
            f"{var.index[0]}, and the families are {' and '.join(families.SYMBOLS)}"
        )
    if absent:
        notices.append(
            f"The counts lack {len(absent):,} of the {len(listed):,} genes to exclude: {listing(absent, 10)}"
        )
    return Exclusion(is_excluded | is_listed, notices)


def _find_listed(var: pd.DataFrame, listed: list[str]) -> tuple[Bools, list[str]]:
    """The genes that have these names, and the names that no gene has."""
    known = genes.all_names(var)
    wanted = genes.without_versions(pd.Series(listed, dtype="string"))
    # Letter case counts only where a name fits as it is written: the fly's dl and Dl are two genes.
    fits_as_written = wanted.isin(known)
    folded_known = known.str.casefold()
    folded_wanted = wanted.str.casefold()
    is_found = known.isin(wanted) | folded_known.isin(folded_wanted[~fits_as_written])
    is_listed = np.zeros(len(var), bool)
    is_listed[known.index[is_found]] = True
    is_absent = ~folded_wanted.isin(folded_known)
    return is_listed, [listed[place] for place in np.flatnonzero(is_absent)]


def _refuse_misspelt_families(absent: list[str]) -> None:
    """Or a slip such as `ribosomes` would pass for one more absent gene, and leave a whole family in."""
    for name in absent:
        word = name.lower()
        is_abbreviation = word in ("mt", "rp") or word.startswith(tuple(family[:4] for family in families.SYMBOLS))
        if is_abbreviation or get_close_matches(word, families.SYMBOLS, cutoff=0.75):
            raise unknown("family of genes", name, families.SYMBOLS)
