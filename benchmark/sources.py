"""The data sets of a run, and their replicates."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from anndata import AnnData

from vstbench import catalogue
from vstbench.datasets.blocks import Block, MemoryStore
from vstbench.datasets.checks import as_counts
from vstbench.datasets.counts import MIN_CELLS, Counts
from vstbench.datasets.errors import InputError, log, unknown
from vstbench.datasets.parameters import at_least
from vstbench.datasets.public import PUBLIC
from vstbench.datasets.readers import NAME_KEY, holds_counts, open_input
from vstbench.datasets.seeds import generator
from vstbench.simulations.population import CELL_TYPE
from vstbench.specs import spell

SUBSAMPLE = 0.5


class Source(ABC):
    """A picklable data set. Each replicate is filtered once, and handed to every method."""

    def __init__(self, name: str, given: Counts, seed: int, labels: str | None) -> None:
        if not isinstance(labels, str | None):
            raise InputError(f"labels must be the name of a column of obs, not a {type(labels).__name__}")
        if labels is not None and labels not in given.obs:
            raise InputError(f"{name}: {unknown('label column', labels, given.obs.columns)}")
        self.name, self.seed, self.labels = name, seed, labels
        self.credit: dict[str, str] = {}
        try:
            self.first = given.filtered().compact()
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        self.given_shape, self.checksum = given.shape, _checksum(given)
        self._latest = 0, self.first

    def replicate(self, number: int) -> Counts:
        if not number:
            return self.first
        if (latest := self._latest)[0] != number:
            latest = self._latest = number, self._draw(number).filtered().compact()
        return latest[1]

    def announce(self) -> None:
        cells, genes = np.subtract(self.given_shape, self.first.shape)
        log.warning(
            f"%s: {self.first.n_cells:,} cells x {self.first.n_genes:,} genes, after dropping {genes:,} genes "
            f"detected in fewer than {MIN_CELLS} cells and {cells:,} cells with no counts",
            self.name,
        )

    def provenance(self) -> dict[str, Any]:
        shapes = {"given_shape": self.given_shape, "filtered_shape": self.first.shape}
        return {"name": self.name, "sha256": self.checksum, **shapes, "labels": self.labels, **self.credit}

    @abstractmethod
    def origin(self, number: int) -> str:
        """What kind of replicate this is. Those of different kinds are never pooled."""

    @abstractmethod
    def _draw(self, number: int) -> Counts: ...


class Observed(Source):
    def origin(self, number: int) -> str:
        return "subsample" if number else "given"

    def _draw(self, number: int) -> Counts:
        size = round(SUBSAMPLE * self.first.n_cells)
        return self.first.take(self.first.sample(size, generator(self.seed, number, "subsample")))


class Simulated(Source):
    def __init__(self, spec: str, seed: int, labels: str | None) -> None:
        self.spec, self.seed = spec, seed
        given = self._draw(0)
        if labels is None and given.obs[CELL_TYPE].nunique() > 1:
            labels = CELL_TYPE
        super().__init__(spec.strip(), given, seed, labels)

    def origin(self, number: int) -> str:
        return "simulated"

    def _draw(self, number: int) -> Counts:
        truth, blocks = simulated(self.spec, self.seed, number)
        return Counts(MemoryStore.of(blocks), truth.obs, truth.var)


def simulated(spec: str, seed: int, replicate: int = 0, **more: Any) -> tuple[AnnData, Iterator[Block]]:
    """A simulation's truth, and its counts, which are drawn as they are asked for."""
    at_least(0).check("seed", seed)
    name, design = catalogue.make_simulation(spec, **more)
    rng = generator(seed, replicate, "simulation", name)
    population = design(rng)
    truth, shown = population.annotations(), {key: value for key, value in more.items() if np.isscalar(value)}
    truth.uns.update({NAME_KEY: spell(spec, shown).replace("][", ","), "seed": seed})
    return truth, population.blocks(rng)


def is_simulation(data: Any) -> bool:
    """Whether this names a simulation. A bare word that names nothing at all is refused, with the choices."""
    if not isinstance(data, str) or data in PUBLIC or holds_counts(data):
        return False
    name = data.partition("[")[0].strip()
    if name.lower() in catalogue.simulations():
        return True
    if name.isidentifier() and not os.path.exists(data):  # noqa: PTH110  # Path's raises on a long name
        raise unknown("file, public data set or simulation", name, [*PUBLIC, *catalogue.simulations()])
    return False


def open_source(data: Any, seed: int, labels: str | None, **read_options: Any) -> Source:
    """From a path, a public set's name, a simulation's spec, or counts in memory."""
    if is_simulation(data):
        return Simulated(data, seed, labels)
    if isinstance(data, str | os.PathLike):
        data, counts, _ = open_input(data, **read_options)
    else:
        counts = as_counts(data)
    notes = getattr(data, "uns", {})
    source = Observed(str(notes.get(NAME_KEY, "data")), counts, seed, labels)
    source.credit = {key: notes[key] for key in ("citation", "licence") if isinstance(notes.get(key), str)}
    return source


def distinct(names: Iterable[str]) -> list[str]:
    """Number the names that repeat, so that their results stay apart."""
    taken: list[str] = []
    for name in names:
        candidates = (name if n == 1 else f"{name} ({n})" for n in range(1, len(taken) + 2))
        taken.append(next(candidate for candidate in candidates if candidate not in taken))
    return taken


def _checksum(counts: Counts) -> str:
    """Of the counts themselves, so that it is the same for every file format and storage layout."""
    digests = [hashlib.sha256() for _ in range(3)]
    for parts in counts.map(lambda block, _: (np.diff(block.indptr), block.indices, block.data)):
        for digest, part in zip(digests, parts, strict=True):
            digest.update(part.data)
    return hashlib.sha256(repr(counts.shape).encode() + b"".join(d.digest() for d in digests)).hexdigest()
