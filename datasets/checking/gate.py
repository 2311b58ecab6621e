"""The one gate through which a user's matrix becomes `Counts`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from vstbench.datasets.base.errors import CutGenes, InputError, NotCounts, listing, log
from vstbench.datasets.base.limits import require_shape
from vstbench.datasets.checking.cut_genes import sign_of_cutting
from vstbench.datasets.checking.implausible import refuse_implausible
from vstbench.datasets.checking.normalising import sign_of_normalising, sign_of_rounding
from vstbench.datasets.checking.only_genes import only_genes
from vstbench.datasets.checking.places import (
    holds_logs,
    may_be_the_counts,
    places_with_counts,
    usual_place,
    with_counts_in_x,
)
from vstbench.datasets.contents import streamed
from vstbench.datasets.contents.parts import FRACTIONAL_KEY, META_KEY, TRUSTED_KEY, Contents
from vstbench.datasets.counts import disk
from vstbench.datasets.counts.blocks import Block, Store
from vstbench.datasets.counts.entries import Checker, NotWhole
from vstbench.datasets.counts.matrix import Counts
from vstbench.datasets.counts.truth import TRUE_FRACTIONS, Truth
from vstbench.datasets.reading.options import Use

FEW_GENES = 100
TRUST = "`read(trust_counts=True)`"


@dataclass(frozen=True)
class Input:
    """Checked counts, and all that came with them, for the same cells and genes."""

    contents: Contents
    counts: Counts
    name: str | None = None
    #: Where the counts were, unless in `X`.
    layer: str | None = None

    @classmethod
    def of(cls, counts: Counts, name: str | None = None) -> Input:
        """Counts that came with nothing but their annotations."""
        marks = {FRACTIONAL_KEY: not counts.whole, META_KEY: counts.meta}
        uns = {key: True for key, holds in marks.items() if holds}
        return cls(Contents(streamed.of_counts(counts), counts.obs.copy(), counts.var.copy(), uns), counts, name)


def as_counts(data: Any, use: Use = Use.FIT) -> Counts:
    """Check an AnnData, DataFrame, sparse matrix or array of cells by genes.

    Counts in memory are copied: results are lazy, and must not change when the caller normalises in place.
    Features that are not genes are left out.
    """
    if isinstance(data, Counts):
        return data
    return _admit_with_notice(_contents_of(data), use).counts


def as_input(data: Any, use: Use = Use.FIT) -> Input:
    """As `as_counts`, with all else that the data hold."""
    if isinstance(data, Counts):
        return Input.of(data)
    opened = _admit_with_notice(_contents_of(data), use)
    if isinstance(data, AnnData):
        return opened
    counts = opened.counts
    contents = replace(opened.contents, X=streamed.of_counts(counts))
    if not counts.whole:
        contents.mark(FRACTIONAL_KEY)
    return Input(contents, counts)


def admit(contents: Contents, notes: list[str], use: Use, borrow: bool = False) -> Input:
    """The genes' counts in `X`. Counts that are borrowed are not copied, and serve only for a look at once."""
    if contents.X is None:
        raise NotCounts("there is no count matrix in X")
    Checker(contents.obs.index, contents.var.index, whole=True).require_numbers(contents.X)
    if use is not Use.AS_GIVEN:
        contents = only_genes(contents, notes)
    contents = contents.copy()
    matrix = contents.X if streamed.is_large(contents.X) else streamed.loaded(contents.X)
    is_trusted = use is Use.AS_GIVEN or contents.is_marked(TRUSTED_KEY)
    counts = _checked(matrix, contents, is_trusted, borrow)
    if not is_trusted:
        _refuse_other_numbers(contents, counts, use)
    contents.X = streamed.of_counts(counts, matrix.dtype) if streamed.is_large(matrix) else matrix
    truth = None if borrow else truth_in(contents)
    if truth is not None or contents.is_marked(META_KEY):
        counts = replace(counts, stored_truth=truth, meta=contents.is_marked(META_KEY))
    return Input(contents, counts)


def truth_in(contents: Contents) -> Truth | None:
    layer = contents.layers.get(TRUE_FRACTIONS)
    layer = None if streamed.is_large(layer) else streamed.loaded(layer)
    return Truth.from_annotations(contents.obs, layer, contents.varm.get(TRUE_FRACTIONS))


def with_other_places(error: InputError, contents: Contents) -> InputError:
    """The refusal of `X`, and where else there are counts."""
    places = places_with_counts(contents)
    if not places:
        return error
    names = listing([repr(name) for name in places])
    if any(map(may_be_the_counts, places)):
        hint = f"There are counts in layer {names}: choose with `read(layer=)`"
    else:
        hint = (
            f"By its name, the layer {names} holds only a part of the molecules, or a model's version of them; if "
            "that is what you want, choose it with `read(layer=)`"
        )
    return type(error)(f"{error}. {hint}")


def caution_if_few_genes(counts: Counts) -> Counts:
    if counts.n_genes < FEW_GENES:
        log.warning(
            "With only %d genes, a cell's total follows its biology as well as its depth, and every method that "
            "scales by it is biased",
            counts.n_genes,
        )
    return counts


def refuse_empty_cells(counts: Counts) -> None:
    if not counts.depth.all():
        empty = counts.cells[counts.depth == 0]
        raise InputError(f"cells with no counts cannot be normalised; remove {listing(empty)}")


def _contents_of(data: Any) -> Contents:
    if isinstance(data, AnnData):
        return Contents.of(data, is_callers=True)
    if isinstance(data, pd.DataFrame):
        text = [name for name, dtype in data.dtypes.items() if not pd.api.types.is_numeric_dtype(dtype)]
        if text:
            raise InputError(f"counts must be numbers, but these columns are not: {listing(text)}")
        matrix = data.to_numpy(np.float32, na_value=np.nan)
        return Contents(matrix, pd.DataFrame(index=data.index), pd.DataFrame(index=data.columns))
    try:
        matrix = data if sp.issparse(data) else np.asarray(data)
    except ValueError:
        raise InputError("counts must be a matrix, but these cells have different numbers of genes") from None
    if matrix.ndim != 2:
        kind = type(data).__name__
        raise InputError(f"counts must be a matrix of cells by genes; this {kind} has {matrix.ndim} dimensions")
    require_shape(*matrix.shape)
    n_cells, n_genes = matrix.shape
    return Contents(matrix, pd.DataFrame(index=pd.RangeIndex(n_cells)), pd.DataFrame(index=pd.RangeIndex(n_genes)))


def _admit_with_notice(contents: Contents, use: Use) -> Input:
    notes: list[str] = []
    try:
        with_counts = with_counts_in_x(contents, usual_place(contents)) if holds_logs(contents) else contents
        opened = admit(with_counts, notes, use)
    except InputError as error:
        raise with_other_places(error, contents) from None
    for note in notes:
        log.warning("%s", note[0].upper() + note[1:])
    return opened


def _checked(matrix: Any, contents: Contents, is_trusted: bool, borrow: bool) -> Counts:
    """As whole counts if they are, and else as fractional ones."""

    def checked_as(whole: bool) -> Counts:
        checker = Checker(contents.obs.index, contents.var.index, whole)
        return Counts(_store(matrix, checker, borrow), contents.obs, contents.var, whole=whole)

    if contents.is_marked(FRACTIONAL_KEY):
        return checked_as(whole=False)
    try:
        return checked_as(whole=True)
    except NotWhole as error:
        place = error.place
    counts = checked_as(whole=False)
    sign = None if is_trusted else sign_of_normalising(counts)
    if sign:
        raise NotCounts(
            f"the values look already normalised: they are not whole numbers ({place}), and {sign}; "
            f"give the raw UMI counts or, if these are counts, {TRUST}"
        )
    log.warning("The values are not whole numbers (%s), and are taken as fractional counts", place)
    return counts


def _refuse_other_numbers(contents: Contents, counts: Counts, use: Use) -> None:
    """Numbers that could be counts, and that the matrix or its annotations show to be something else."""
    sign = sign_of_rounding(counts) if counts.whole else None
    if sign:
        raise NotCounts(
            f"the values look already normalised and rounded: {sign}; give the raw UMI counts or, if these are "
            f"counts, {TRUST}"
        )
    sign = sign_of_cutting(contents, counts) if use is Use.FIT else None
    if sign:
        raise CutGenes(
            f"the counts seem to have been cut to {counts.n_genes:,} variable genes: {sign}, so a cell's total is no "
            f"longer its depth; give the counts of all genes or, if these are all that you want to count, {TRUST}"
        )
    if counts.genes.dtype.kind not in "iuf":  # an array in memory has no room for annotations
        refuse_implausible(counts)


def _store(matrix: Any, checker: Checker, borrow: bool) -> Store:
    if streamed.is_large(matrix):
        return disk.store_in_place(matrix, checker) or disk.rewritten(_checked_blocks(matrix, checker), matrix.shape)
    matrix = matrix if sp.issparse(matrix) else np.asarray(matrix)
    return checker.borrow(matrix) if borrow else checker.copy(matrix)


def _checked_blocks(matrix: Any, checker: Checker) -> Iterator[Block]:
    start = 0
    for part in streamed.row_blocks(matrix):
        n_cells = part.shape[0]
        if n_cells:
            store = checker.part(slice(start, start + n_cells)).copy(part)
            yield store.rows(slice(0, n_cells))
        start += n_cells
