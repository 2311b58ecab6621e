"""Cells grouped by a column of their annotations: samples, batches or labels."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from vstbench.datasets.base.compute import EVERY, Bools, Ints, Selection
from vstbench.datasets.base.errors import InputError, Undefined, listing, unknown


@dataclass(frozen=True, eq=False)
class Groups:
    """A division of the cells. Iterating gives each group's name, and the positions of its cells."""

    names: list[str]
    #: Each cell's position in `names`; -1 for a cell in no group.
    codes: Ints

    @classmethod
    def of(cls, obs: pd.DataFrame, column: str | None, kind: str = "label") -> Groups:
        """Without a column, all cells are one group."""
        if column is None:
            return cls([""], np.zeros(len(obs), np.intp))
        values = column_of(obs, column, kind).astype("string").replace("", pd.NA)
        codes, names = pd.factorize(values, sort=True)
        return cls(list(names), codes)

    @classmethod
    def complete(cls, obs: pd.DataFrame, column: str | None, kind: str, fewest: int = 1) -> Groups:
        """Groups that hold every cell, and at least `fewest` each."""
        groups = cls.of(obs, column, kind)
        if (groups.codes < 0).any():
            raise InputError(
                f"every cell needs a {kind} in {column!r}; these lack one: {listing(obs.index[groups.codes < 0])}"
            )
        small = [f"{name!r} has {len(cells)}" for name, cells in groups if len(cells) < fewest]
        if small and column is not None:
            raise Undefined(f"a {kind} needs {fewest} cells to be fitted, but {listing(small)}")
        return groups

    def __iter__(self) -> Iterator[tuple[str, Ints]]:
        return zip(self.names, self.members, strict=True)

    @cached_property
    def members(self) -> list[Ints]:
        order = np.argsort(self.codes, kind="stable")
        starts = np.searchsorted(self.codes[order], np.arange(len(self.names)))
        return list(np.split(order, starts)[1:])  # the first part has the cells in no group

    def sample(self, size: int | str, rng: np.random.Generator, fewest: int = 0) -> Selection:
        """The positions of `size` cells in order, drawn from each group in proportion, but `fewest` if it has them."""
        sizes = np.array([len(cells) for cells in self.members])
        if isinstance(size, str) or size >= sizes.sum():
            return EVERY
        shares = np.diff(size * sizes.cumsum() // sizes.sum(), prepend=0)
        shares = np.minimum(np.maximum(shares, fewest), sizes)
        drawn = [rng.choice(cells, share, replace=False) for cells, share in zip(self.members, shares, strict=True)]
        return np.sort(np.concatenate(drawn))

    def halves(self, rng: np.random.Generator) -> Bools:
        """A mask of a random half of each group."""
        chosen = np.zeros(len(self.codes), bool)
        for cells in self.members:
            chosen[cells] = rng.permutation(len(cells)) < len(cells) // 2
        return chosen

    def resample(self, rng: np.random.Generator) -> Ints:
        """A bootstrap draw within each group, in order."""
        return np.sort(np.concatenate([cells[rng.integers(len(cells), size=len(cells))] for cells in self.members]))


def column_of(obs: pd.DataFrame, column: object, kind: str) -> pd.Series:
    if not isinstance(column, str | int):
        raise InputError(f"give the {kind}s as the name of a column of obs, not as a {type(column).__name__}")
    if str(column) in obs:
        return obs[str(column)]
    alike = [name for name in obs if _plain(name) == _plain(column)]
    if len(alike) == 1:
        return obs[alike[0]]
    if os.path.isfile(str(column)):  # noqa: PTH113  # Path's raises on a long name
        raise InputError(f"{column} is a file: give it with `read(cell_table=)`, and name its column of {kind}s")
    raise unknown(f"{kind} column", column, obs.columns)


def has_column(obs: pd.DataFrame, column: str) -> bool:
    return any(_plain(name) == _plain(column) for name in obs)


def _plain(name: object) -> str:
    """In any letter case, and with the underscore that a slash becomes in an h5ad file."""
    return str(name).casefold().replace("/", "_")
