"""The data sets of a run, and their replicates."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from vstbench.catalogue.fingerprints import Unknowable, fingerprint
from vstbench.catalogue.inputs import Reading, filters_of, items_of, name_of
from vstbench.catalogue.known_truth import TruthTask
from vstbench.catalogue.makers import Maker, is_made
from vstbench.catalogue.plug_ins import Broken
from vstbench.datasets.base.errors import InputError, log
from vstbench.datasets.base.seeds import generator
from vstbench.datasets.checking.gate import Input, caution_if_few_genes
from vstbench.datasets.counts.groups import Groups, column_of
from vstbench.datasets.counts.matrix import MIN_CELLS, Counts
from vstbench.datasets.counts.truth import CELL_TYPE
from vstbench.datasets.reading.options import PathLike
from vstbench.methods.base import Method
from vstbench.metrics.outside import truth_columns
from vstbench.results.tables import GIVEN, SIMULATED, SPLIT, SUBSAMPLE

LARGEST_SUBSAMPLE = 5000
#: How many splits of a file, or draws of a simulation, a verdict is given.
REPEATS = 5
#: The columns in which scanpy and Seurat put their clusters, and people their cell types.
USUAL_CLUSTERS = ("leiden", "louvain", "seurat_clusters", CELL_TYPE)


class Source(ABC):
    """A picklable data set. Each replicate is filtered once, and handed to every method."""

    def __init__(
        self, name: str, given: Counts, seed: int, labels: str | None, samples: str | None, known: str | None
    ) -> None:
        self.name = name
        self.seed = seed
        #: The columns of `obs` that hold the cells' labels and their samples.
        self.labels = labels
        self.samples = samples
        #: The name of the truth from outside the RNA counts.
        self.known = known
        #: Further entries for its provenance.
        self.notes: dict[str, Any] = {}
        with self._named_in_errors():
            if labels is not None:
                column_of(given.obs, labels, "label")
            #: Replicate 0.
            self.first = given.filtered().compact()
            groups = Groups.complete(self.first.obs, samples, "sample", MIN_CELLS)
        self.sample_names = [] if samples is None else groups.names
        self.has_truth = given.truth is not None
        self.given_shape = given.shape
        self.checksum = given.checksum
        # The last replicate that was drawn, and its number: one attribute, as a cluster's threads share it.
        self._latest = 0, self.first
        self._latest_work: tuple[Hashable, dict[Hashable, Any]] = None, {}

    def replicate(self, number: int, origin: str) -> Counts:
        if number == 0 or origin == SPLIT:
            return self.first
        latest_number, counts = self._latest
        if latest_number != number:
            counts = self._draw(number).filtered().compact()
            self._latest = number, counts
        return counts

    def common_work(self, place: Hashable) -> dict[Hashable, Any]:
        """Where the methods of one replicate keep what they have in common, until another replicate's turn comes."""
        latest_place, work = self._latest_work
        if latest_place != place:
            work = {}
            self._latest_work = place, work
        return work

    def of_sample(self, number: int, origin: str, sample: str) -> Counts:
        """One sample of a replicate, filtered as a data set of its own."""
        counts = self.replicate(number, origin)
        cells_by_sample = dict(Groups.of(counts.obs, self.samples))
        return counts.take(cells_by_sample[sample]).filtered().compact()

    def require_columns(self, method: Method | None) -> None:
        """Refuse a method that needs a column which is not here. None stands for a broken plug-in."""
        if method is not None:
            with self._named_in_errors():
                method.columns_used(self.first)

    def announce(self) -> None:
        """Tell the user what is scored, and what the filter has dropped."""
        given_cells, given_genes = self.given_shape
        cells, genes = self.first.shape
        dropped = f"{given_genes - genes:,} genes detected in fewer than {MIN_CELLS} cells"
        if cells < given_cells:
            dropped += f" and {given_cells - cells:,} cells with no counts"
        log.warning(f"%s: {cells:,} cells x {genes:,} genes, after dropping {dropped}", self.name)
        caution_if_few_genes(self.first)

    @cached_property
    def identity(self) -> str:
        """A hash of all that a method or a metric can see of it."""
        counts = self.first
        tables = [_table_identity(counts.obs), _table_identity(counts.var)]
        columns = [self.labels, self.samples, self.known]
        return fingerprint([self.checksum, counts.checksum, tables, counts.whole, counts.meta, counts.truth, columns])

    def provenance(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "sha256": self.checksum,
            "given_shape": self.given_shape,
            "filtered_shape": self.first.shape,
            "labels": self.labels,
            "clusters": next((name for name in (self.known, *USUAL_CLUSTERS) if name in self.first.obs), None),
            "samples": self.samples,
            "truth": self.known,
            **self.notes,
        }

    @property
    @abstractmethod
    def repeats(self) -> range:
        """The replicates that a verdict comes from."""

    @abstractmethod
    def origin(self, number: int, splits: bool) -> str:
        """What kind of replicate this is, for a metric that `splits` or not. Kinds are never pooled."""

    @abstractmethod
    def _draw(self, number: int) -> Counts: ...

    @contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None


class Observed(Source):
    """Counts that are given once. A later replicate is a random half of the cells, or a split of the molecules."""

    repeats = range(1, 1 + REPEATS)

    def origin(self, number: int, splits: bool) -> str:
        if number == 0:
            return GIVEN
        return SPLIT if splits else SUBSAMPLE

    def without_truth(self) -> Observed:
        """The same counts, with no annotation of the cells."""
        counts = replace(self.first, stored_obs=self.first.obs[[]])
        return Observed(self.name, counts, seed=self.seed, labels=None, samples=None, known=None)

    def _draw(self, number: int) -> Counts:
        size = min(round(self.first.n_cells / 2), LARGEST_SUBSAMPLE)
        rng = generator(self.seed, number, "subsample")
        cells = Groups.of(self.first.obs, self.samples).sample(size, rng, MIN_CELLS)
        return self.first.take(cells)


class Simulated(Source):
    """Each replicate is a new draw. Its cell types are the labels, unless others are named."""

    repeats = range(REPEATS)

    def __init__(self, maker: Maker, reading: Reading, labels: str | None, known: str | None) -> None:
        self.maker = maker
        self.reading = reading
        given = self._draw(0)
        if labels is None and CELL_TYPE in given.obs and given.obs[CELL_TYPE].nunique() > 1:
            labels = CELL_TYPE
        if known is not None:
            column_of(given.obs, known, "truth")
        super().__init__(maker.label, given, seed=reading.seed, labels=labels, samples=reading.sample, known=known)
        if reading.filters.settings:
            self.notes = {"filters": reading.filters.settings}

    @cached_property
    def identity(self) -> str:
        return fingerprint([super().identity, self.maker, repr(self.reading.filters)])

    def origin(self, number: int, splits: bool) -> str:
        return SIMULATED

    def _draw(self, number: int) -> Counts:
        drawn = self.maker.make(self.reading.seed, number)
        return self.reading.filtered(drawn).counts


class Unavailable(Observed):
    """A broken plug-in's data set. It has no counts, and its tasks all fail."""

    def __init__(self, name: str, reason: str) -> None:
        self.name = name
        self.reason = reason
        self.labels = None
        self.known = None
        self.sample_names = []
        self.has_truth = False

    def replicate(self, number: int, origin: str) -> Counts:
        raise Broken(self.reason)

    @cached_property
    def identity(self) -> str:
        raise Unknowable

    def require_columns(self, method: Method | None) -> None:
        pass

    def announce(self) -> None:
        pass

    def provenance(self) -> dict[str, Any]:
        return {"name": self.name}


def open_source(data: Any, labels: str | None, known: str | None, reading: Reading) -> Source:
    """From a path, a name, a spec, a plug-in, or counts in memory."""
    try:
        if is_made(data) and reading.meta_cells is None:
            maker = reading.maker(data)
            if maker.is_simulation:
                simulated = Simulated(maker, reading, labels, known)
                simulated.notes |= reading.record(data)
                return simulated
        opened = reading.open_cells(data)
    except Broken as error:
        name = Maker.of(data).label if is_made(data) else "merged"
        return Unavailable(name, reason=str(error))
    counts = opened.counts if known is None else _with_truth(opened, known)
    source = Observed(
        name_of(opened), counts, seed=reading.seed, labels=labels, samples=reading.sample_column, known=known
    )
    source.notes = _notes_on(opened, n_merged=len(items_of(data)) if reading.merge else None) | reading.record(data)
    return source


def open_task(task: TruthTask, seed: int, folder: PathLike | None) -> Observed:
    """A task of the suite `known_truth`."""
    source = Observed(task.name, task.counts(seed, folder), seed=seed, labels=None, samples=None, known=task.truth)
    source.notes = {"citation": task.study}
    return source


def _with_truth(opened: Input, known: str) -> Counts:
    """A table of proteins becomes columns of `obs`, so that it follows every selection of the cells."""
    try:
        columns = truth_columns(opened, known)
    except InputError as error:
        raise InputError(f"{name_of(opened)}: {error}") from None
    if known in columns:
        return opened.counts
    return opened.counts.load().annotated(**{name: column.to_numpy() for name, column in columns.items()})


def _notes_on(opened: Input, n_merged: int | None) -> dict[str, Any]:
    """Whom to credit for observed counts, and how they were prepared."""
    uns = opened.contents.uns
    credit = {key: uns[key] for key in ("citation", "licence") if isinstance(uns.get(key), str)}
    return {
        **credit,
        "meta_cells": opened.counts.meta,
        "merged": n_merged,
        "layer": opened.layer,
        "filters": {key: float(value) for key, value in filters_of(opened).items()},
    }


def _table_identity(table: pd.DataFrame) -> str:
    return hashlib.sha256(table.to_csv().encode()).hexdigest() + repr(table.dtypes.to_dict())
