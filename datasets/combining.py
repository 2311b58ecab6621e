"""Several data sets joined into one, and several cells summed into one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import anndata
import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from vstbench.datasets.base.compute import Floats, Ints, chunks, in_order, kernel
from vstbench.datasets.base.errors import InputError, log
from vstbench.datasets.checking.gate import Input
from vstbench.datasets.contents.parts import FRACTIONAL_KEY, META_KEY, Contents, merged_contents
from vstbench.datasets.counts import disk, genes
from vstbench.datasets.counts.blocks import Block, MemoryStore
from vstbench.datasets.counts.entries import Checker
from vstbench.datasets.counts.groups import Groups
from vstbench.datasets.counts.matrix import Counts

SAMPLE = "sample"
LEAST_SHARED = 0.5
DENSE_ENTRIES = 2**25


def merged(inputs: Mapping[str, Input], column: str = SAMPLE, across_species: bool = False) -> Input:
    """The cells of all inputs, with each one's name in `column`.

    Only the genes that all have are kept: a gene that an input does not list is unknown there, not zero.
    """
    if len(inputs) < 2:
        raise InputError("merging needs at least two inputs")
    shared = _shared_genes({name: opened.counts for name, opened in inputs.items()}, across_species)
    parts = []
    contents = {}
    for (name, opened), columns in zip(inputs.items(), shared, strict=True):
        part = opened.counts.take(genes=columns)
        parts.append(part)
        contents[name] = opened.contents.copy() if part is opened.counts else opened.contents.of_genes(columns)
        contents[name].set_aside("obs", column)

    obs = _stacked_obs({name: part.obs for name, part in contents.items()}, column)
    entries_on_disk = sum(part.offsets[-1] for part in parts if not isinstance(part.store, MemoryStore))
    blocks = (block for part in parts for block in _tidy_blocks(part))
    store = disk.store_of(blocks, (len(obs), parts[0].n_genes), entries_on_disk)
    if isinstance(store, MemoryStore):  # the inputs' totals spare it a pass
        store = replace(store, totals=np.concatenate([part.depth * part.coverage for part in parts]))
    counts = Counts(
        store=store,
        stored_obs=obs,
        stored_var=_common_columns([part.var for part in parts]),
        whole=all(part.whole for part in parts),
        meta=all(part.meta for part in parts),
    )
    return Input(merged_contents(list(contents.values()), Input.of(counts).contents), counts)


def _tidy_blocks(counts: Counts) -> Iterator[Block]:
    """A selection of genes may leave a row's indices out of order."""
    if counts.kept_genes is None:
        return in_order(counts.rows, counts.blocks)
    return counts.map(lambda block, _: block.tidied(counts.n_genes))


def summed(opened: Input, columns: Sequence[str]) -> Input:
    """A meta cell for each combination of values. It keeps the annotations that all of its cells share."""
    if not columns:
        raise InputError("name a column by which to sum the cells")
    groupings = [Groups.of(opened.counts.obs, column, "meta cell") for column in columns]
    codes = np.column_stack([groups.codes for groups in groupings])
    kept = np.flatnonzero((codes >= 0).all(axis=1))
    if not len(kept):
        raise InputError(f"no cell has a value in {' and '.join(map(repr, columns))}")
    if len(kept) < len(codes):
        log.warning("Left out %d cells that have no value in %s", len(codes) - len(kept), " or ".join(columns))
    counts = opened.counts.take(kept)
    codes = codes[kept]

    keys = np.ravel_multi_index(tuple(codes.T), [len(groups.names) for groups in groupings])
    _, first_cells, meta_cell_of, sizes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    names = [_combined_name(groupings, row) for row in codes[first_cells]]
    obs = _shared_annotations(counts.obs, first_cells, meta_cell_of).set_axis(names)
    strips = chunks(len(sizes), DENSE_ENTRIES // counts.n_genes)
    sums = sp.vstack([_sums(counts, meta_cell_of, strip) for strip in strips])
    matrix = sp.csr_matrix(sums, dtype=np.int64 if counts.whole else np.float64)

    contents = _with_other_cells(opened.contents, matrix, obs)
    contents.put("obs", "n_cells", sizes)
    contents.mark(META_KEY)
    if not counts.whole:
        contents.mark(FRACTIONAL_KEY)
    store = Checker(contents.obs.index, counts.genes, counts.whole).copy(matrix)
    return Input(contents, Counts(store, contents.obs, counts.var, whole=counts.whole, meta=True))


def _combined_name(groupings: list[Groups], codes: Ints) -> str:
    return ", ".join(groups.names[code] for groups, code in zip(groupings, codes, strict=True))


def _shared_annotations(obs: pd.DataFrame, first_cells: Ints, meta_cell_of: Ints) -> pd.DataFrame:
    """A row for each meta cell, with the columns in which every cell agrees with the first of its meta cell."""
    shared = []
    for name, column in obs.items():
        codes, _ = pd.factorize(column)
        if (codes == codes[first_cells][meta_cell_of]).all():
            shared.append(name)
    return obs[shared].iloc[first_cells]


def _with_other_cells(contents: Contents, matrix: sp.csr_matrix, obs: pd.DataFrame) -> Contents:
    """Whatever else has a row for each of the former cells is noted as left out."""
    changed = replace(contents.copy(), X=matrix, obs=obs, layers={}, obsm={}, obsp={}, raw={})
    by_cell = contents.names_in("obs", "layers", "obsm", "obsp", "raw")
    changed.left_out += [name for name in by_cell if name not in changed.names_in("obs")]
    return changed


def _sums(counts: Counts, meta_cell_of: Ints, strip: slice) -> sp.csr_array:
    """The counts of the meta cells in this strip."""
    cells = np.flatnonzero((strip.start <= meta_cell_of) & (meta_cell_of < strip.stop))
    members = counts.take(cells)
    sums = np.zeros((strip.stop - strip.start, counts.n_genes))
    for rows, block in zip(members.blocks, in_order(members.rows, members.blocks), strict=True):
        _add_rows(*block, meta_cell_of[cells[rows]] - strip.start, sums)
    return sp.csr_array(sums)


def _shared_genes(inputs: Mapping[str, Counts], across_species: bool) -> Ints:
    """For each input, the positions of the genes that all of them have."""
    first_name, first = next(iter(inputs.items()))
    found = []
    for name, counts in inputs.items():
        try:
            found.append(_columns_of(first, counts, across_species))
        except InputError as error:
            raise InputError(f"cannot merge {name} with {first_name}: {error}") from None
    columns = np.array(found)
    is_shared = (columns >= 0).all(axis=0)
    n_shared = is_shared.sum()
    if not n_shared:
        raise InputError("cannot merge: no gene is in every input")
    most = max(counts.n_genes for counts in inputs.values())
    if n_shared < most:
        log.warning(f"Merged on the {n_shared:,} genes that every input has, of up to {most:,}")
    return columns[:, is_shared]


def _columns_of(first: Counts, other: Counts, across_species: bool) -> Ints:
    """Where each gene of the first input is in another, or -1."""
    if not across_species:
        genes.require_one_species(first.gene_names, other.gene_names)
    match = genes.match(first.gene_names, other.gene_names)
    match.report_ambiguous(first.genes)
    n_shared = (match.columns >= 0).sum()
    if n_shared < LEAST_SHARED * min(first.n_genes, other.n_genes):
        raise InputError(f"they have {other.n_genes:,} and {first.n_genes:,} genes, but share only {n_shared:,}")
    return match.columns


def _stacked_obs(tables: Mapping[str, pd.DataFrame], column: str) -> pd.DataFrame:
    obs = _stacked(list(tables.values()))
    codes = np.repeat(np.arange(len(tables)), [len(table) for table in tables.values()])
    inputs = pd.Categorical.from_codes(codes, list(tables))
    if obs.index.has_duplicates:
        obs.index = (obs.index + "-" + inputs.astype(str)).rename(obs.index.name)
    obs[column] = inputs
    for name, values in obs.items():
        if _is_mixed(values):  # numbers in one input and text in another, which can be written only as text
            obs[name] = values.astype("string").astype(object).astype("category")
    return obs


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Where the columns differ, anndata finds types that suit all, such as the union of the categories."""
    tables = [table.set_axis(table.index.astype(str)) for table in tables]
    if all(table.dtypes.equals(tables[0].dtypes) for table in tables[1:]):
        return pd.concat(tables)
    everywhere = set.intersection(*map(set, tables))
    # The cells are numbered meanwhile, since anndata warns of names that repeat.
    numbered = [table.set_axis(pd.RangeIndex(len(table)).astype(str)) for table in tables]
    parts = [AnnData(obs=_with_nullable_integers(table, everywhere)) for table in numbered]
    obs = anndata.concat(parts, join="outer", index_unique="-").obs
    return obs.set_axis(tables[0].index.append([table.index for table in tables[1:]]))


def _is_mixed(values: pd.Series) -> bool:
    is_categorical = isinstance(values.dtype, pd.CategoricalDtype)
    return pd.api.types.infer_dtype(values.cat.categories if is_categorical else values).startswith("mixed")


def _with_nullable_integers(table: pd.DataFrame, everywhere: set[str]) -> pd.DataFrame:
    """A column that another input lacks would become floats, which round long identifiers."""
    names = [name for name in table.select_dtypes("integer") if name not in everywhere]
    return table.assign(**table[names].convert_dtypes())


def _common_columns(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The genes' names, and the annotations on which the inputs agree; not one input's statistics."""
    first = tables[0]
    others = [table.set_axis(first.index) for table in tables[1:]]
    agreed = [name for name in first if all(first[name].equals(other.get(name)) for other in others)]
    return first[list(dict.fromkeys([*genes.naming(first), *agreed]))]


@kernel
def _add_rows(indptr: Ints, indices: Ints, data: Floats, group: Ints, sums: Floats) -> None:
    for row in range(len(group)):
        group_sums = sums[group[row]]
        for k in range(indptr[row], indptr[row + 1]):
            group_sums[indices[k]] += data[k]
