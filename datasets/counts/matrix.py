"""Checked counts, as every method and metric sees them."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike, DTypeLike

from vstbench.datasets.base.compute import EVERY, Bools, Floats, Ints, Selection, for_each, in_order, total
from vstbench.datasets.base.errors import InputError, Undefined
from vstbench.datasets.base.limits import require_dense
from vstbench.datasets.counts import hashing
from vstbench.datasets.counts.blocks import Block, MemoryStore, Store, new_columns, offsets_of, plan_blocks
from vstbench.datasets.counts.genes import naming
from vstbench.datasets.counts.margins import GeneProfile, cell_totals, gene_sums, gene_totals
from vstbench.datasets.counts.truth import Truth

MIN_CELLS = 5
ABSENT = "vstbench: absent"


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """Checked counts of cells by genes, as a method or a metric is handed them.

    They look the same in memory and on disk. They are read in row blocks, selections are views, and totals are
    computed once and shared, so do not change an array or a table that they hand out. vstbench makes them: to get
    some, take the `counts` of a result.

    Attributes
    ----------
    shape : tuple of int
        `(n_cells, n_genes)`, which are attributes too.
    cells, genes : pandas.Index
        Their names.
    obs, var : pandas.DataFrame
        The annotations, with a row for each cell and for each gene.
    depth : ndarray of shape (n_cells,)
        Each cell's total.
    gene_totals : ndarray of shape (n_genes,)
        Each gene's total.
    profile : GeneProfile
        Each gene's `detected` (a number of cells), `mean`, `variance` and `gmean`, each of shape (n_genes,).
    checksum : str
        A SHA-256 of the counts, whatever the file that they came from.
    whole : bool
        Whether the counts are whole numbers.
    meta : bool
        Whether each cell is the sum of many.
    truth : Truth or None
        The expression behind simulated counts. It follows every selection, as do the `true_*` columns of `obs`
        and `var`.

    Examples
    --------
    >>> import vstbench as vb
    >>> counts = vb.normalize([[1, 0, 2], [0, 4, 1]], "log1p").counts
    >>> counts
    <Counts: 2 cells x 3 genes>
    >>> print(counts.depth, counts.gene_totals)
    [3. 5.] [1. 4. 3.]
    """

    store: Store
    #: The annotations of all that is stored, before any selection.
    stored_obs: pd.DataFrame
    stored_var: pd.DataFrame
    whole: bool = True
    #: The selections, as positions in the store; None for all of them, in order.
    kept_cells: Ints | None = None
    kept_genes: Ints | None = None
    #: The share of a cell's molecules that these genes are taken to hold; under 1 where others were not measured.
    #: It is no sum over `absent`: that follows a selection of genes, and this must outlast one.
    coverage: float = 1.0
    stored_truth: Truth | None = None
    meta: bool = False

    def __repr__(self) -> str:
        return f"<Counts: {self.n_cells:,} cells x {self.n_genes:,} genes>"

    @property
    def n_cells(self) -> int:
        """The number of cells."""
        return len(self.stored_obs if self.kept_cells is None else self.kept_cells)

    @property
    def n_genes(self) -> int:
        """The number of genes."""
        return len(self.stored_var if self.kept_genes is None else self.kept_genes)

    @property
    def shape(self) -> tuple[int, int]:
        """Cells by genes."""
        return self.n_cells, self.n_genes

    @cached_property
    def obs(self) -> pd.DataFrame:
        """The annotations of the cells."""
        return self.stored_obs if self.kept_cells is None else self.stored_obs.iloc[self.kept_cells]

    @cached_property
    def var(self) -> pd.DataFrame:
        """The annotations of the genes."""
        return self.stored_var if self.kept_genes is None else self.stored_var.iloc[self.kept_genes]

    @cached_property
    def truth(self) -> Truth | None:
        """The expression behind simulated counts; None for any others."""
        if self.stored_truth is None:
            return None
        cells = EVERY if self.kept_cells is None else self.kept_cells
        genes = EVERY if self.kept_genes is None else self.kept_genes
        return self.stored_truth.take(cells, genes)

    @property
    def cells(self) -> pd.Index:
        """The names of the cells."""
        return self.obs.index

    @property
    def genes(self) -> pd.Index:
        """The names of the genes."""
        return self.var.index

    @cached_property
    def gene_names(self) -> pd.DataFrame:
        """The part of `var` that says which gene is which."""
        return naming(self.var)

    @property
    def absent(self) -> Bools:
        """The genes that `arranged` had no counts for."""
        return self.var[ABSENT].to_numpy() if ABSENT in self.var else np.zeros(self.n_genes, bool)

    def take(self, cells: Selection = EVERY, genes: Selection = EVERY) -> Counts:
        """A view of some cells and genes, by position.

        Parameters
        ----------
        cells : ndarray of int, or slice, optional
            In any order, and with repeats if need be. By default, all.
        genes : ndarray of int, or slice, optional
            In any order, each at most once. By default, all.

        Returns
        -------
        Counts
            Its totals are over what it keeps. For all cells and genes in order, it is these counts themselves.

        Examples
        --------
        >>> import vstbench as vb
        >>> counts = vb.normalize([[1, 0, 2], [0, 4, 1]], "log1p").counts
        >>> print(counts.take(genes=[0, 1]).depth)
        [1. 4.]
        >>> counts.take([0, 1]) is counts
        True
        """
        kept_cells = _narrowed(self.kept_cells, cells, self.n_cells)
        kept_genes = _narrowed(self.kept_genes, genes, self.n_genes)
        if kept_cells is self.kept_cells and kept_genes is self.kept_genes:
            return self
        return replace(self, kept_cells=kept_cells, kept_genes=kept_genes)

    def arranged(self, columns: Ints, var: pd.DataFrame, *, coverage: float | None = None) -> Counts:
        """These counts as the genes of another data set, such as those that a model was fitted on.

        Parameters
        ----------
        columns : ndarray of int, of shape (len(var),)
            Where each gene of `var` is here. A gene at -1 has no counts, and is marked in `absent`.
        var : pandas.DataFrame
            The annotations of the genes of the result.
        coverage : float, optional
            The share of a cell's molecules that the genes which are not absent are taken to hold. `depth` is
            divided by it. By default it stays as it is.

        Returns
        -------
        Counts
            A view, of shape (n_cells, len(var)).
        """
        is_absent = columns < 0
        truth = self.stored_truth
        if is_absent.any():
            var = var.assign(**{ABSENT: is_absent})
            truth = None

        # An absent gene gets a column past the last of the store, where no count is.
        n_stored = len(self.stored_var)
        stored = np.arange(n_stored) if self.kept_genes is None else self.kept_genes
        places = np.where(is_absent, n_stored + np.cumsum(is_absent) - 1, stored[columns])
        # Each column needs a row of annotations. Those that are left out get the first, which is never shown.
        var_rows = np.zeros(n_stored + is_absent.sum(), np.intp)
        var_rows[places] = np.arange(len(var))
        is_in_place = np.array_equal(places, np.arange(len(var_rows)))
        return replace(
            self,
            stored_var=var.iloc[var_rows],
            kept_genes=None if is_in_place else places,
            coverage=self.coverage if coverage is None else coverage,
            stored_truth=truth,
        )

    def detected_in(self, cells: int) -> Ints:
        """The genes that are detected in enough cells. In meta cells, each molecule counts as a cell.

        Parameters
        ----------
        cells : int
            How many are enough. Of under five ordinary cells, all of them are.

        Returns
        -------
        ndarray of int
            The positions of those genes.
        """
        if self.meta:
            return np.flatnonzero(self.gene_totals >= cells)
        if self.n_cells < MIN_CELLS:
            cells = min(cells, self.n_cells)
        return np.flatnonzero(self.profile.detected >= cells)

    def require_whole(self, reason: str) -> None:
        """Raise `Undefined` if the counts are fractional.

        Parameters
        ----------
        reason : str
            The start of the message, such as "thinning draws from the molecules".
        """
        if not self.whole:
            raise Undefined(f"{reason} of whole counts, and these are fractional")

    def filtered(self) -> Counts:
        """The cells and genes that methods are compared on.

        Returns
        -------
        Counts
            Without the genes detected in under five cells, and then without the cells that have no counts.

        Raises
        ------
        InputError
            If under two genes remain.
        """
        has_too_few_cells = self.n_cells < MIN_CELLS and not self.meta  # enough for a fit, not for a comparison
        genes = np.empty(0, np.intp) if has_too_few_cells else self.detected_in(MIN_CELLS)
        if len(genes) < 2:
            raise InputError(
                f"only {len(genes)} of {self.n_genes:,} genes are detected in {MIN_CELLS} or more of the "
                f"{self.n_cells:,} cells: too little to compare methods on"
            )
        kept = self.take(genes=genes)
        return kept.take(np.flatnonzero(kept.depth))

    def load(self) -> Counts:
        """These counts in memory, with the selections applied.

        Returns
        -------
        Counts
            A copy, unless they already are so.

        Examples
        --------
        >>> import vstbench as vb
        >>> counts = vb.normalize([[1, 0, 2], [0, 4, 1]], "log1p").counts
        >>> counts.take([1]).load()
        <Counts: 1 cells x 3 genes>
        """
        if isinstance(self.store, MemoryStore) and self.kept_cells is None and self.kept_genes is None:
            return self
        return self.with_blocks(in_order(self.rows, self.blocks))

    def compact(self) -> Counts:
        """These counts, ready for many passes.

        Returns
        -------
        Counts
            As from `load` if they are in memory. Counts on disk stay there.
        """
        return self.load() if isinstance(self.store, MemoryStore) else self

    def with_blocks(self, blocks: Iterable[Block]) -> Counts:
        """Other counts of the same cells and genes.

        Parameters
        ----------
        blocks : iterable of Block
            All of their rows, in order. They are not checked.

        Returns
        -------
        Counts
            In memory, with these annotations.
        """
        return replace(
            self,
            store=MemoryStore.of(blocks),
            stored_obs=self.obs,
            stored_var=self.var,
            kept_cells=None,
            kept_genes=None,
            stored_truth=self.truth,
        )

    def annotated(self, **columns: ArrayLike) -> Counts:
        """The same counts, with further columns in `obs`.

        Parameters
        ----------
        **columns : scalar, or array of shape (n_cells,)
            After a selection of cells, an array needs a `load` first.

        Returns
        -------
        Counts
        """
        return replace(self, stored_obs=self.stored_obs.assign(**columns))

    @cached_property
    def offsets(self) -> Ints:
        """The stored entries before each row, those of genes that are left out included."""
        offsets = self.store.offsets
        if self.kept_cells is None:
            return offsets
        return offsets_of(offsets[self.kept_cells + 1] - offsets[self.kept_cells])

    @cached_property
    def blocks(self) -> list[slice]:
        """Runs of rows that are small enough to hold at once, and that cover all cells in order."""
        return plan_blocks(self.offsets)

    def rows(self, rows: slice) -> Block:
        """The non-zero counts of a run of cells.

        Parameters
        ----------
        rows : slice
            With a start and a stop, as those in `blocks` have.

        Returns
        -------
        Block
            Their CSR arrays `indptr`, `indices` and `data`, which must not be changed.
        """
        block = self.store.rows(rows if self.kept_cells is None else self.kept_cells[rows])
        return block if self.kept_genes is None else block.take_genes(self._columns)

    def map[R](self, function: Callable[[Block, slice], R]) -> Iterator[R]:
        """Pass over the counts block by block, on threads and in bounded memory.

        Parameters
        ----------
        function : callable
            It is given a `Block`, and the slice of the cells that the block holds.

        Returns
        -------
        iterator
            Its results, in the order of the cells.

        Examples
        --------
        >>> import vstbench as vb
        >>> counts = vb.normalize([[1, 0, 2], [0, 4, 1]], "log1p").counts
        >>> sum(counts.map(lambda block, rows: len(block.data)))
        4
        """
        return in_order(lambda rows: function(self.rows(rows), rows), self.blocks)

    def tocsr(
        self, dtype: DTypeLike = np.float64, entries: Callable[[Block, slice], Floats] | None = None
    ) -> sp.csr_array:
        """A copy as a sparse matrix.

        Parameters
        ----------
        dtype : data type, default float64
        entries : callable, optional
            Given a `Block` and the slice of its cells, it returns the values to put in the places of its counts.

        Returns
        -------
        scipy.sparse.csr_array of shape (n_cells, n_genes)

        Examples
        --------
        >>> import vstbench as vb
        >>> counts = vb.normalize([[1, 0, 2], [0, 4, 1]], "log1p").counts
        >>> print(counts.tocsr().data)
        [1. 2. 4. 1.]
        """
        counts = self if self.kept_genes is None else self.load()
        offsets = counts.offsets.astype(sp.get_index_dtype(maxval=counts.offsets[-1]))
        indices = np.empty(offsets[-1], offsets.dtype)
        data = np.empty(offsets[-1], dtype)

        def fill(rows: slice) -> None:
            block = counts.rows(rows)
            places = slice(offsets[rows.start], offsets[rows.stop])
            indices[places] = block.indices.view(np.int32)
            data[places] = block.data if entries is None else entries(block, rows)

        for_each(fill, counts.blocks)
        return sp.csr_array((data, indices, offsets), shape=self.shape)

    def toarray(self) -> Floats:
        """A copy as a dense array.

        Returns
        -------
        ndarray of float64, of shape (n_cells, n_genes)

        Raises
        ------
        InputError
            If it would not fit in memory.

        Examples
        --------
        >>> import vstbench as vb
        >>> print(vb.normalize([[1, 0, 2], [0, 4, 1]], "log1p").counts.toarray())
        [[1. 0. 2.]
         [0. 4. 1.]]
        """
        require_dense(self.shape)
        return self.tocsr().toarray()

    @cached_property
    def depth(self) -> Floats:
        """Each cell's total."""
        if self.store.totals is not None and self.kept_genes is None:
            return self.store.totals[EVERY if self.kept_cells is None else self.kept_cells] / self.coverage
        totals = self.map(lambda block, _: cell_totals(block.indptr, block.data))
        return np.concatenate(list(totals)) / self.coverage

    @cached_property
    def fingerprints(self) -> Ints:
        """A 64-bit hash of each cell's counts."""
        return np.concatenate(list(self.map(lambda block, _: hashing.of_cells(block))))

    @cached_property
    def digest(self) -> str:
        """A hash of all cells' counts, in their order."""
        return hashlib.sha256(self.fingerprints.astype("<u8").data).hexdigest()

    @cached_property
    def checksum(self) -> str:
        """A SHA-256 of the counts themselves, which is the same for every file format and storage layout."""
        digests = [hashlib.sha256() for _ in range(3)]
        for parts in self.map(lambda block, _: (np.diff(block.indptr), block.indices, block.data)):
            for digest, part in zip(digests, parts, strict=True):
                digest.update(part.data)
        return hashlib.sha256(repr(self.shape).encode() + b"".join(d.digest() for d in digests)).hexdigest()

    @cached_property
    def gene_totals(self) -> Floats:
        """Each gene's total."""
        return total(self.map(lambda block, _: gene_totals(block.indices, block.data, self.n_genes)))

    @cached_property
    def profile(self) -> GeneProfile:
        """Each gene's number of cells that detect it, its mean, its variance and its geometric mean."""
        sums = total(self.map(lambda block, _: gene_sums(block, self.n_genes)))
        return GeneProfile.from_sums(sums, self.n_cells)

    @cached_property
    def _columns(self) -> Ints:
        """Each stored gene's column here, or -1."""
        assert self.kept_genes is not None
        return new_columns(self.kept_genes, len(self.stored_var))


def _narrowed(kept: Ints | None, selection: Selection, length: int) -> Ints | None:
    """The positions in the store after a further selection; `kept` itself if that selects everything in order."""
    if selection is EVERY:
        return kept
    everything = np.arange(length)
    positions = everything[selection]
    if np.array_equal(positions, everything):
        return kept
    return positions if kept is None else kept[positions]
