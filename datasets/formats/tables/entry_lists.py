"""Tables with a line for each gene in each cell, such as Stereo-seq's GEM files and umi_tools' long format."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from vstbench.datasets.base.compute import Bools, Ints
from vstbench.datasets.base.errors import InputError, listing
from vstbench.datasets.checking import feature_names

#: A table of more columns is a matrix.
MOST_COLUMNS = 40

GENE_ID = r"(gene|feature|ensembl)[ _.]?ids?"
GENE_NAME = r"genes?|features?|target|symbol|(gene|feature)[ _.]?(name|symbol)s?"
CELL = r"(cell|spot)s?([ _.]?(id|name|barcode|label))?|barcodes?|cb"
_COUNT = r"((mid|umi|raw)[ _.]?)?counts?|(n[ _.]?)?umis?|value|n|freq"
_SAMPLE = r"(sample|library|batch|donor|slide|fov)([ _.]?(id|name))?|orig.ident"
_UNASSIGNED = ("", "-1", "UNASSIGNED", "NA", "nan", "None")


class Entries(NamedTuple):
    """A list's matrix of cells by genes."""

    matrix: sp.csr_matrix
    obs: pd.DataFrame
    var: pd.DataFrame
    #: Where the genes would be if the first name on a line were its row.
    genes_in: str
    notes: list[str]


class _Roles(NamedTuple):
    """The columns of a list, by what they hold."""

    gene: str
    symbol: str | None
    cell: str | None
    position: list[str]
    samples: list[str]

    @property
    def columns(self) -> list[str]:
        named = [self.gene, self.symbol, self.cell, *self.position, *self.samples]
        return [column for column in named if column is not None]


def headed_entries(lines: pd.DataFrame) -> Entries | None:
    """The matrix of a list whose headings name its genes, and its cells or spots. None for any other table."""
    roles = _roles(lines) if lines.columns.is_unique else None
    if roles is None:
        return None
    count = _count_column(lines, roles)
    if count is None:
        return None
    notes = [f"one entry on each line, with its count in {count!r}"]
    lines = _without_totals(lines, roles, notes)
    _refuse_gaps(lines, roles)
    lines = _without_unassigned(lines, roles, notes)
    naming = [roles.cell] if roles.cell is not None else roles.position
    unit = "spot" if roles.cell is None else "cell"
    notes.append(f"a {unit} for each {listing([*roles.samples, *naming])}")
    cells = _codes(lines, [*roles.samples, *naming])
    genes = _codes(lines, [roles.gene])
    # A cell of a GEM file has a line for each of its spots, and those are summed.
    places = _codes(lines, [*roles.samples, *naming, *roles.position]) if roles.position else cells
    refuse_repeats(places, genes)

    obs = _first_lines(lines, cells, [*roles.samples, *naming])
    names = _joined(obs, naming)
    obs.index = names if names.is_unique else _joined(obs, [*roles.samples, *naming])
    if roles.cell is not None:
        obs = obs.drop(columns=roles.cell)
        for axis in roles.position:
            obs[axis] = lines[axis].groupby(cells).mean().to_numpy()
    var = _genes(lines, genes, roles)
    unused = _annotate(obs, var, lines.drop(columns=[*roles.columns, count]), cells, genes)
    if unused:
        notes.append(f"did not use the columns {listing(unused)}")
    matrix = sp.csr_matrix((lines[count].to_numpy(), (cells, genes)), (len(obs), len(var)))
    is_gene_first = lines.columns.get_loc(roles.gene) < lines.columns.get_loc(naming[0])
    genes_in = "rows" if is_gene_first else "columns"
    return Entries(matrix=matrix, obs=obs, var=var, genes_in=genes_in, notes=notes)


def refuse_repeats(rows: Ints, columns: Ints) -> None:
    if pd.Index(rows.astype(np.int64) * (columns.max() + 1) + columns).has_duplicates:
        raise InputError(
            "it lists one entry on each line, and some pairs of names come twice. If those are of different samples, "
            "add a column 'sample' that says which; otherwise sum them first"
        )


def _headed(lines: pd.DataFrame, pattern: str) -> list[str]:
    return [column for column in lines if re.fullmatch(pattern, column, re.IGNORECASE)]


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def _roles(lines: pd.DataFrame) -> _Roles | None:
    identifiers = _headed(lines, GENE_ID)
    symbols = _headed(lines, GENE_NAME)
    cells = _headed(lines, CELL)
    position = [axis for axis in sorted(_headed(lines, "[xyz]"), key=str.lower) if _is_numeric(lines[axis])]
    if not {"x", "y"} <= {axis.lower() for axis in position}:
        position = []
    if position and not cells:
        cells = [column for column in _headed(lines, "label") if _is_numeric(lines[column])]
    if not (identifiers or symbols) or not (cells or position):
        return None
    return _Roles(
        gene=(identifiers or symbols)[0],
        symbol=symbols[0] if identifiers and symbols else None,
        cell=cells[0] if cells else None,
        position=position,
        samples=_headed(lines, _SAMPLE),
    )


def _count_column(lines: pd.DataFrame, roles: _Roles) -> str | None:
    """None if the table is a matrix after all, with a line for each gene or for each cell."""
    others = lines.drop(columns=roles.columns)
    numbers = [column for column in others if _is_numeric(others[column])]
    named = _headed(others, _COUNT)
    has_line_each = lines[roles.gene].is_unique or (roles.cell is not None and lines[roles.cell].is_unique)
    if has_line_each and not (named and len(numbers) <= 2):
        return None
    if len(named) == 1 and named[0] in numbers:
        return named[0]
    if len(named) > 1 and set(named) <= set(numbers):
        raise InputError(f"it lists one entry on each line, and the counts may be any of {listing(named)}; keep one")
    if not named and len(numbers) == 1 and not roles.position:
        return numbers[0]
    raise InputError(
        "it has a line for each molecule, or else no heading says which column holds the counts. Give the matrix of "
        "cells by genes that was made from it, or head the column of counts 'count'"
    )


def _without_totals(lines: pd.DataFrame, roles: _Roles, notes: list[str]) -> pd.DataFrame:
    is_total = feature_names.fit(pd.Index(lines[roles.gene]), feature_names.TOTALS)
    if roles.cell is not None:
        is_total = is_total | feature_names.fit(pd.Index(lines[roles.cell]), feature_names.TOTALS)
    if not is_total.any():
        return lines
    notes.append("left out its lines of totals")
    return lines[~is_total]


def _without_unassigned(lines: pd.DataFrame, roles: _Roles, notes: list[str]) -> pd.DataFrame:
    if roles.cell is None:
        return lines
    is_unassigned = _are_unassigned(lines, roles.cell, roles.position)
    if is_unassigned.all():
        raise InputError(f"it lists one entry on each line, but its column {roles.cell!r} assigns none to a cell")
    if not is_unassigned.any():
        return lines
    notes.append(f"left out {is_unassigned.sum():,} lines that belong to no cell")
    return lines[~is_unassigned]


def _refuse_gaps(lines: pd.DataFrame, roles: _Roles) -> None:
    for column in [roles.gene, *roles.position]:
        if lines[column].isna().any() or lines[column].isin(["", np.inf, -np.inf]).any():
            raise InputError(f"it lists one entry on each line, and some lines have no value for {column!r}")


def _are_unassigned(lines: pd.DataFrame, cell: str, position: list[str]) -> Bools:
    codes, values = pd.factorize(lines[cell], use_na_sentinel=False)
    names = _as_text(pd.Series(values))
    is_unassigned = names.isin(_UNASSIGNED).to_numpy(copy=True)
    is_zero = (names == "0").to_numpy()
    if position and is_zero.any():
        # A mask labels its background 0, but some programs number cells from 0. The background spreads furthest.
        spots = lines[position].groupby(codes)
        extent = (spots.max() - spots.min()).sum(axis=1).to_numpy()
        if cell.lower() == "label" or extent[is_zero][0] > 2 * extent[~is_zero].max(initial=0):
            is_unassigned |= is_zero
    return is_unassigned[codes]


def _codes(lines: pd.DataFrame, columns: list[str]) -> Ints:
    """A number for each combination of these columns, in the order in which they first come."""
    return lines.groupby(list(dict.fromkeys(columns)), sort=False, dropna=False).ngroup().to_numpy()


def _first_lines(lines: pd.DataFrame, codes: Ints, columns: list[str]) -> pd.DataFrame:
    return lines.loc[~pd.Index(codes).duplicated(), columns].copy()


def _as_text(column: pd.Series) -> pd.Series:
    text = column.astype(object).map(str)
    return text.str.removesuffix(".0") if column.dtype.kind == "f" else text


def _joined(table: pd.DataFrame, columns: list[str]) -> pd.Index:
    parts = [_as_text(table[column]) for column in columns]
    return pd.Index(["_".join(name) for name in zip(*parts, strict=True)])


def _genes(lines: pd.DataFrame, genes: Ints, roles: _Roles) -> pd.DataFrame:
    names = _joined(_first_lines(lines, genes, [roles.gene]), [roles.gene])
    if roles.symbol is None:
        return pd.DataFrame(index=names)
    symbols = _joined(_first_lines(lines, genes, [roles.symbol]), [roles.symbol])
    return pd.DataFrame({"gene_ids": names}, symbols.where(~symbols.isin(["", "nan", "None"]), names))


def _annotate(obs: pd.DataFrame, var: pd.DataFrame, further: pd.DataFrame, cells: Ints, genes: Ints) -> list[str]:
    """Keep the further columns that describe the cells or the genes, and return the names of the others."""
    unused = []
    for column in further:
        values = pd.factorize(further[column])[0]
        for table, codes in (obs, cells), (var, genes):
            is_first = ~pd.Index(codes).duplicated()
            if np.array_equal(values[is_first][codes], values):
                table[column] = further[column].to_numpy()[is_first]
                break
        else:
            if not _is_numeric(further[column]):
                raise InputError(
                    f"it lists one entry on each line, and its column {column!r} describes neither the cells nor the "
                    "genes. Head it 'sample' if it tells samples apart, or else remove it"
                )
            unused.append(column)
    return unused
