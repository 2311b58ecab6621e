"""From what a user names as data to counts: read or simulated, then merged, then summed into meta cells."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from anndata import AnnData

from vstbench import catalogue
from vstbench.datasets import combining
from vstbench.datasets.blocks import Block, MemoryStore
from vstbench.datasets.checks import FRACTIONAL_KEY, as_counts
from vstbench.datasets.counts import Counts
from vstbench.datasets.errors import InputError, unknown
from vstbench.datasets.parameters import at_least
from vstbench.datasets.public import PUBLIC
from vstbench.datasets.readers import NAME_KEY, Input, holds_counts, open_input
from vstbench.datasets.seeds import generator
from vstbench.datasets.specs import spell


@dataclass(frozen=True)
class Reading:
    """The options that say how to take data."""

    layer: str | None = None
    genome: str | None = None
    sample: str | None = None
    merge: bool = False
    meta_cells: str | Sequence[str] | None = None
    seed: int = 0

    @property
    def sample_column(self) -> str | None:
        return self.sample or (combining.SAMPLE if self.merge else None)

    def open(self, data: Any) -> Input:
        """One data set or, to be merged, a list or a dictionary of them."""
        opened = self._merged(data) if self.merge else self._one(data)
        if self.meta_cells is None:
            return opened
        by = [self.meta_cells] if isinstance(self.meta_cells, str) else list(self.meta_cells)
        adata = combining.summed(opened.counts, list(dict.fromkeys(filter(None, [self.sample_column, *by]))))
        adata.uns.update({NAME_KEY: name_of(opened), **({} if opened.counts.whole else {FRACTIONAL_KEY: True})})
        return Input(adata, as_counts(adata))

    def _one(self, data: Any) -> Input:
        if is_simulation(data):
            data = simulate(data, self.seed)
        if isinstance(data, str | os.PathLike):
            return open_input(data, layer=self.layer, genome=self.genome)
        counts = as_counts(data)
        return Input(data if isinstance(data, AnnData) else annotations(counts), counts)

    def _merged(self, data: Any) -> Input:
        inputs = [self._one(item) for item in items_of(data)]
        names = distinct(map(str, data) if isinstance(data, Mapping) else map(name_of, inputs))
        # A column of samples that every input has is kept, and then the inputs' names go beside it.
        is_theirs = all(self.sample in own.counts.obs for own in inputs)
        column = ("input" if self.sample == combining.SAMPLE else combining.SAMPLE) if is_theirs else self.sample_column
        counts = combining.merged({name: own.counts for name, own in zip(names, inputs, strict=True)}, str(column))
        adata = annotations(counts)
        adata.uns[NAME_KEY] = "+".join(names) if len(names) <= 3 else f"{names[0]}+{len(names) - 1} more"
        return Input(adata, counts)


def items_of(data: Any) -> list[Any]:
    items = (
        list(data.values()) if isinstance(data, Mapping) else list(data) if isinstance(data, list | tuple) else [data]
    )
    if not items:
        raise InputError("give at least one data set")
    return items


def name_of(opened: Input) -> str:
    return str(opened.adata.uns.get(NAME_KEY, "data"))


def annotations(counts: Counts) -> AnnData:
    """An AnnData without a matrix."""
    obs, var = (table.set_axis(table.index.astype(str)).copy() for table in (counts.obs, counts.var))
    return AnnData(obs=obs, var=var, uns={} if counts.whole else {FRACTIONAL_KEY: True})


def count_type(counts: Counts) -> type:
    return np.float32 if not counts.whole else np.int32 if counts.depth.max() < 2**31 else np.int64


def in_memory(adata: AnnData, counts: Counts) -> AnnData:
    """Give annotations their counts."""
    adata.X = sp.csr_matrix(counts.tocsr(count_type(counts)))
    return adata


def simulate(spec: str, seed: int, **more: Any) -> AnnData:
    truth, blocks = simulated(spec, seed, **more)
    return in_memory(truth, Counts(MemoryStore.of(blocks), truth.obs, truth.var))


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


def distinct(names: Iterable[str]) -> list[str]:
    """Number the names that repeat, so that their results stay apart."""
    taken: list[str] = []
    for name in names:
        candidates = (name if n == 1 else f"{name} ({n})" for n in range(1, len(taken) + 2))
        taken.append(next(candidate for candidate in candidates if candidate not in taken))
    return taken
