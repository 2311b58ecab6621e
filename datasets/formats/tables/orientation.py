"""Which way round a table is. Names may settle it; its shape never does."""

import re
from collections.abc import Collection
from typing import NamedTuple

import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from vstbench.datasets.base.errors import InputError, listing
from vstbench.datasets.base.limits import require_shape
from vstbench.datasets.checking import feature_names
from vstbench.datasets.formats.tables import cosmx, entry_lists
from vstbench.datasets.formats.text.splitting import MISSING

#: How many names are searched for well-known symbols, and how many are matched against the patterns of identifiers.
SEARCHED = 5000
MATCHED = 200

_CELL = re.compile(feature_names.BARCODE + r"|^(?i:cell)[-_. ]?\d|^c_?\d+$")
_GENE = re.compile(r"ENS[A-Z]*[GT]\d{6}|^(?:ERCC.\d{5}|FBgn\d|WBGene\d|AT[1-5CM]G\d{5}|(?i:gene)[-_. ]?\d)")
#: Families of symbols that no one would give to cells, wells or samples.
_SYMBOL = re.compile(
    r"(?i)(?:MT-(?:ND\d|CO\d|ATP\d|CYB)|M?RP[LS]\d+[A-Z]?|SLC\d+A\d+|(?:ZNF|ZFP|TMEM|CCDC)\d+[A-Z]?|NDUF[ABSV]\d+"
    r"|HLA-\w+|S100A\d+|CD\d+[A-G]|ACTB|GAPDH|MALAT1|B2M|TMSB4X|EEF1A1|LYZ|NKG7|MS4A1|GNLY|PPBP)"
)
#: What R and pandas call a column of names that has no heading.
_NO_HEADING = re.compile(r"(?i)None|x|index|unnamed: ?0|__index_level_0__")


class Table(NamedTuple):
    """A matrix as its file has it. An index that is a range stands for no names."""

    matrix: sp.spmatrix
    rows: pd.DataFrame
    columns: pd.DataFrame

    @classmethod
    def with_names(
        cls, matrix: sp.spmatrix, rows: Collection[str] | None = None, columns: Collection[str] | None = None
    ) -> Table:
        n_rows, n_columns = matrix.shape
        return cls(matrix, _names(rows, n_rows), _names(columns, n_columns))


class _Likeness(NamedTuple):
    """What a list of names looks like."""

    genes: bool
    cells: bool


def as_cells_by_genes(table: Table, asked: str | None, notes: list[str]) -> AnnData:
    """From a matrix either way round, or a list of its entries. `asked` is where the user says that the genes are."""
    table = _without_row_numbers(table, notes)
    lines = _as_lines(table)
    if lines is not None:
        entries = entry_lists.headed_entries(lines)
        if entries is not None:
            if asked not in (None, entries.genes_in):
                raise InputError(
                    "it lists one entry on each line, and its headings name the genes; omit `read(genes_in=)`"
                )
            notes.extend(entries.notes)
            return _as_anndata(entries.matrix, entries.obs, entries.var)
        table = _widened_if_a_list(table, lines, notes)

    by_names = _genes_by_names(table)
    if "rows" not in (asked, by_names):
        cells = cosmx.named_cells(table.matrix, _labels(table), table.columns, notes)
        if cells is not None:
            matrix, obs, var = cells
            table = Table(matrix, obs, var)
            by_names = "columns"

    genes_in = asked or by_names
    if genes_in is None:
        raise InputError(
            f"the names do not say whether the genes are its {len(table.rows):,} rows "
            f"({listing(table.rows.index[:3])}) or its {len(table.columns):,} columns "
            f"({listing(table.columns.index[:3])}); choose with `read(genes_in='rows')` or `read(genes_in='columns')`"
        )
    if by_names in (None, genes_in):
        notes.append(f"genes in {genes_in}")
    else:
        notes.append(f"genes in {genes_in}, as asked, though the names say otherwise")
    if genes_in == "rows":
        return _as_anndata(table.matrix.T, obs=table.columns, var=table.rows)
    return _as_anndata(table.matrix, obs=table.rows, var=table.columns)


def _names(names: Collection[str] | None, length: int) -> pd.DataFrame:
    index = pd.RangeIndex(length) if names is None else pd.Index(names, dtype=str)
    return pd.DataFrame(index=index)


def _has_names(side: pd.DataFrame) -> bool:
    return not isinstance(side.index, pd.RangeIndex)


def _is_unheaded(names: pd.Index) -> bool:
    return _NO_HEADING.fullmatch(str(names.name)) is not None


def _without_row_numbers(table: Table, notes: list[str]) -> Table:
    """Numbers without a heading, before a column of text, are R's or pandas' row numbers."""
    rows = table.rows
    if rows.columns.empty or not _is_unheaded(rows.index) or not rows.index.astype(str).str.isdecimal().all():
        return table
    column = rows.columns[0]
    notes.append(f"rows named by the column {column!r}")
    return table._replace(rows=rows.astype({column: str}).set_index(column))


def _labels(table: Table) -> pd.DataFrame:
    """The rows' names and annotations, all as columns."""
    labels = table.rows.reset_index(drop=True).rename(columns=str)
    if _has_names(table.rows):
        names = table.rows.index
        labels.insert(0, str(names.name or ""), names.to_numpy(), allow_duplicates=True)
    return labels


def _as_lines(table: Table) -> pd.DataFrame | None:
    """All columns of a table that is narrow enough to be a list of entries."""
    if table.matrix.shape[1] > entry_lists.MOST_COLUMNS or not _has_names(table.columns):
        return None
    if _has_names(table.rows) and _is_unheaded(table.rows.index) and table.rows.index.is_unique:
        return None
    numbers = pd.DataFrame(sp.csr_matrix(table.matrix).toarray(), columns=table.columns.index)
    return pd.concat([_labels(table), numbers], axis=1)


def _widened_if_a_list(table: Table, lines: pd.DataFrame, notes: list[str]) -> Table:
    """Under any headings, two columns of names and one of numbers list a matrix's entries."""
    if table.matrix.shape[1] == 1 and table.rows.shape[1] == 1 and not table.rows.index.is_unique:
        notes.append("one entry on each line, whose first name is taken as its row")
        rows, row_names = pd.factorize(table.rows.index)
        columns, column_names = pd.factorize(table.rows.iloc[:, 0], use_na_sentinel=False)
        entry_lists.refuse_repeats(rows, columns)
        matrix = sp.csr_matrix((lines.iloc[:, -1].to_numpy(), (rows, columns)))
        return Table.with_names(matrix, row_names, column_names)
    if _is_like_a_list(table, lines):
        raise InputError(
            f"it seems to list one entry on each line, but its headings ({listing(lines.columns)}) do not say "
            "which column is which; head them 'gene', 'cell' and 'count', and any column of samples 'sample'"
        )
    return table


def _is_like_a_list(table: Table, lines: pd.DataFrame) -> bool:
    """A matrix does not name its rows over and over, nor have three columns of which two only number the lines."""
    headings = _likeness(table.columns.index)
    if headings.genes or headings.cells or lines.shape[1] < 3:
        return False
    if _has_names(table.rows):
        names = table.rows.index[~table.rows.index.isin(MISSING)]
        if len(names) >= 4 and 2 * names.nunique() <= len(names) and table.matrix.shape[1] <= 10:
            return True
    if lines.shape[1] != 3 or len(lines) < 30:
        return False
    pairs = lines.iloc[:, :2].set_axis([0, 1], axis=1)
    both_repeat = (3 * pairs.nunique() <= len(lines)).all()
    return bool(both_repeat and not pairs.duplicated().any())


def _as_anndata(matrix: sp.spmatrix, obs: pd.DataFrame, var: pd.DataFrame) -> AnnData:
    require_shape(*matrix.shape)
    return AnnData(sp.csr_matrix(matrix), _indexed_by_text(obs), _indexed_by_text(var))


def _indexed_by_text(side: pd.DataFrame) -> pd.DataFrame:
    return side.set_axis(side.index.astype(str)).rename_axis(None)


def _genes_by_names(table: Table) -> str | None:
    """`rows` or `columns`; None if the names say neither, or both."""
    rows = _likeness(table.rows.index)
    columns = _likeness(table.columns.index)
    in_rows = rows.genes or columns.cells
    in_columns = columns.genes or rows.cells
    if not in_rows and not in_columns and re.fullmatch(r"(?i)cell(.?id)?|entity.?id", str(table.rows.index.name)):
        # MERSCOPE only numbers its cells, and a panel may hold no well-known gene.
        in_columns = bool(feature_names.fit(table.columns.index, feature_names.CONTROL_PROBES).any())
    if in_rows == in_columns:
        return None
    return "rows" if in_rows else "columns"


def _likeness(names: pd.Index) -> _Likeness:
    searched = [str(name) for name in names[:: len(names) // SEARCHED + 1]]
    matched = searched[:: len(searched) // MATCHED + 1]
    like_genes = _most_match(_GENE, matched)
    like_cells = _most_match(_CELL, matched)
    if not like_genes and not like_cells:
        symbols = {name for name in searched if _SYMBOL.fullmatch(name)}
        like_genes = len(symbols) >= 3
    return _Likeness(genes=like_genes, cells=like_cells)


def _most_match(pattern: re.Pattern[str], names: list[str]) -> bool:
    return 2 * sum(pattern.search(name) is not None for name in names) > len(names)
