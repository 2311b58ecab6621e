"""From what a user names as data to counts: read or simulated, then merged, filtered and summed into meta cells."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from vstbench.catalogue.makers import Maker, is_made
from vstbench.datasets import combining
from vstbench.datasets.base.errors import InputError, listing, log
from vstbench.datasets.base.parameters import check_arguments
from vstbench.datasets.base.specs import Spec
from vstbench.datasets.checking.cell_filters import FILTERS_KEY, CellFilter, refuse_empty_droplets
from vstbench.datasets.checking.gate import Input, as_input
from vstbench.datasets.contents.parts import Elements
from vstbench.datasets.counts.groups import Groups, column_of
from vstbench.datasets.reading.cell_tables import with_cell_table
from vstbench.datasets.reading.options import ReadOptions, Use
from vstbench.datasets.reading.readers import NAME_KEY, named_contents, open_input


@dataclass(frozen=True)
class Reading:
    """How to turn what a user names as data into one input: read it, then merge, filter and sum its cells."""

    read_options: ReadOptions = field(default_factory=ReadOptions)
    filters: CellFilter = field(default_factory=CellFilter)
    sample: str | None = None
    merge: bool = False
    #: The columns by which to sum cells. None leaves the cells as they are.
    meta_cells: str | Sequence[str] | None = None
    across_species: bool = False
    #: For data that are simulated.
    seed: int = 0

    @property
    def sample_column(self) -> str | None:
        """The column that tells the samples apart. Merged inputs are samples, unless another column is named."""
        if self.sample:
            return self.sample
        return combining.SAMPLE if self.merge else None

    def record(self, data: Any) -> dict[str, Any]:
        """How to get this input again: what was typed for it, unless it is an object, and the options that are set."""
        items = items_of(data) if self.merge else [data]
        is_typed = all(isinstance(item, str | os.PathLike | Spec) for item in items)
        typed = [item.label if isinstance(item, Spec) else str(item) for item in items] if is_typed else None
        options = {
            "read": {name: getattr(self.read_options, name) for name in self.read_options.given},
            "filter": {name: value for name, value in vars(self.filters).items() if value is not None},
            "meta_cells": [self.meta_cells] if isinstance(self.meta_cells, str) else list(self.meta_cells or ()),
            "across_species": self.across_species,
            "sample": self.sample,
        }
        return {"typed": typed, "made": [is_made(item) for item in items], "options": options}

    def open(self, data: Any, use: Use = Use.FIT) -> Input:
        """One data set or, to be merged, a list or a dictionary of them."""
        opened = self._merged(data) if self.merge else self._one(data, use)
        if self.sample is not None:
            column_of(opened.counts.obs, self.sample, "sample")
        opened = self.filtered(opened)
        if self.meta_cells is None:
            return opened
        by = [self.meta_cells] if isinstance(self.meta_cells, str) else self.meta_cells
        columns = [column for column in dict.fromkeys([self.sample_column, *by]) if column]
        summed = combining.summed(opened, columns)
        return replace(summed, name=name_of(opened))

    def open_cells(self, data: Any) -> Input:
        """For a fit or a score, which mostly empty droplets would decide."""
        opened = self.open(data)
        counts = opened.counts
        for sample, cells in Groups.of(counts.obs, self.sample_column, "sample"):
            try:
                refuse_empty_droplets(counts.depth[cells], filters_of(opened))
            except InputError as error:
                place = f"{name_of(opened)}, sample {sample}" if sample else name_of(opened)
                raise InputError(f"{place}: {error}") from None
        return opened

    def maker(self, data: Any) -> Maker:
        """Of data that code makes, and to which the options for reading a file cannot apply."""
        maker = Maker.of(data)
        given = self.read_options.given
        if given:
            raise InputError(f"{maker.label} is not read from a file, so `read({given[0]}=)` cannot apply to it")
        return maker

    def filtered(self, opened: Input) -> Input:
        """The cells that pass the filters, which are recorded in `uns`."""
        if not self.filters.settings:
            return opened
        check_arguments("the cell filter", CellFilter, self.filters.settings)
        samples = Groups.complete(opened.counts.obs, self.sample_column, "sample")
        kept, losses = self.filters.passed(opened.counts, samples)
        tally = f"{kept.sum():,} of {len(kept):,}"
        log.warning("%s: the filters keep %s cells, and remove %s", name_of(opened), tally, losses)
        contents = opened.contents.of_cells(kept)
        if not filters_of(opened):
            contents.set_aside("uns", FILTERS_KEY)
        contents.uns[FILTERS_KEY] = filters_of(opened) | self.filters.settings
        counts = opened.counts.take(np.flatnonzero(kept)).compact()
        return replace(opened, contents=contents, counts=counts)

    def _one(self, data: Any, use: Use = Use.FIT) -> Input:
        if is_made(data):
            return self.maker(data).make(self.seed)
        if not isinstance(data, str | os.PathLike):
            return as_input(data, use)
        return open_input(data, self.read_options, use)

    def _merged(self, data: Any) -> Input:
        # The cell table is joined after the merge, or a barcode's row would label a cell of every input.
        cell_table = self.read_options.cell_table
        without_table = replace(self, read_options=replace(self.read_options, cell_table=None))
        inputs = [without_table._one(item) for item in items_of(data)]
        if isinstance(data, Mapping):
            names = distinct(str(key) for key in data)
        else:
            names = distinct(name_of(opened) for opened in inputs)
        named = dict(zip(names, inputs, strict=True))

        lacking = [name for name, opened in named.items() if self.sample not in opened.counts.obs]
        if lacking and self.sample not in (None, combining.SAMPLE) and cell_table is None:
            raise InputError(
                f"{listing(lacking)} has no column {self.sample!r}; without `sample=`, each input is a sample"
            )
        keeps_sample_column = self.sample == combining.SAMPLE and not lacking
        column = "input" if keeps_sample_column else combining.SAMPLE
        merged = combining.merged(named, column, self.across_species)

        if cell_table is not None:
            origins = [(name, str(cell)) for name, opened in named.items() for cell in opened.counts.cells]
            merged, note = with_cell_table(merged, cell_table, pd.MultiIndex.from_tuples(origins))
            log.warning("Merged, and %s", note)
        return replace(merged, name=_merged_name(names))


def _merged_name(names: list[str]) -> str:
    if len(names) <= 3:
        return "+".join(names)
    return f"{names[0]}+{len(names) - 1} more"


def items_of(data: Any) -> list[Any]:
    """The data sets of a dictionary or a list, or a single one as a list."""
    if isinstance(data, Mapping):
        items = list(data.values())
    elif isinstance(data, list | tuple):
        items = list(data)
    else:
        items = [data]
    if not items:
        raise InputError("give at least one data set")
    return items


def name_of(opened: Input) -> str:
    return opened.name or str(opened.contents.uns.get(NAME_KEY, "data"))


def filters_of(opened: Input) -> dict[str, float]:
    """Those that its cells have been through."""
    stored = opened.contents.uns.get(FILTERS_KEY)
    if isinstance(stored, Mapping) and stored.keys() <= vars(CellFilter()).keys():
        return dict(stored)
    return {}


def to_anndata(opened: Input, additions: Elements | None = None) -> AnnData:
    return named_contents(opened).to_anndata(additions)


def distinct(names: Iterable[str]) -> list[str]:
    """Number the names that repeat, so that their results stay apart."""
    taken: list[str] = []
    for name in names:
        candidate = name
        number = 1
        while candidate in taken:
            number += 1
            candidate = f"{name} ({number})"
        taken.append(candidate)
    return taken
