"""Data that code makes: simulations, and plug-ins' data sets."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from vstbench.catalogue import plug_ins
from vstbench.catalogue.built_in import BuiltIn, named, simulations
from vstbench.catalogue.plug_ins import Broken, PlugIn
from vstbench.datasets.base import specs
from vstbench.datasets.base.errors import InputError, one_line, unknown
from vstbench.datasets.base.limits import require_memory, require_shape
from vstbench.datasets.base.parameters import at_least, check_arguments, parameters
from vstbench.datasets.base.seeds import generator
from vstbench.datasets.base.specs import Spec
from vstbench.datasets.checking.gate import Input, as_input, truth_in
from vstbench.datasets.contents import streamed
from vstbench.datasets.contents.parts import Contents
from vstbench.datasets.counts.blocks import Block, MemoryStore
from vstbench.datasets.counts.matrix import Counts
from vstbench.datasets.formats.detection import holds_counts
from vstbench.datasets.reading.public import PUBLIC
from vstbench.datasets.reading.readers import NAME_KEY
from vstbench.simulations.population import Population

BYTES_PER_ENTRY = 16


@dataclass(frozen=True)
class Maker:
    """A function and its parameters, as they can be sent to a worker. One that starts with `rng` is a simulation."""

    label: str
    name: str
    code: BuiltIn | PlugIn | Callable[..., Any]
    arguments: dict[str, Any]

    @classmethod
    def of(cls, data: str | Spec | Callable[..., Any], /, **more: Any) -> Maker:
        """From a spec, as text or parsed, or from a function. `more` adds to the spec's arguments."""
        if callable(data):
            name = getattr(data, "__name__", "data")
            return cls(label=_label(name, more), name=name, code=data, arguments=more)
        spec = data if isinstance(data, Spec) else specs.parse(data)
        spec.refuse_steps("simulation")
        code = plug_ins.in_file(spec.name) or named("simulation", spec.name, _code_by_name())
        return cls(label=_label(spec.label, more), name=code.name, code=code, arguments=spec.arguments | more)

    @property
    def function(self) -> Callable[..., Any]:
        if isinstance(self.code, BuiltIn):
            return simulations()[self.code.name].design
        function = plug_ins.loaded(self.code)
        if not callable(function):
            raise InputError(f"{self.label} is not a function that returns counts")
        return function

    @property
    def is_simulation(self) -> bool:
        return list(parameters(self.function))[:1] == ["rng"]

    def make(self, seed: int, replicate: int = 0) -> Input:
        """With the counts in memory."""
        contents, made = self._call(seed, replicate)
        if isinstance(made, Counts):
            return Input(contents, made, self.label)
        first_block = next(made)
        self._require_memory(first_block, len(contents.obs))
        store = MemoryStore.of(chain([first_block], made))
        counts = Counts(store, contents.obs, contents.var, stored_truth=truth_in(contents))
        return Input(replace(contents, X=streamed.of_counts(counts)), counts, self.label)

    def stream(self, seed: int) -> Contents:
        """With counts that are drawn as they are written, and so can be written once."""
        contents, made = self._call(seed, 0)
        if not isinstance(made, Counts):
            n_cells = len(contents.obs)
            n_genes = len(contents.var)
            blocks = (block.tocsr(n_genes, block.data.astype(np.int32)) for block in made)
            contents.X = streamed.Streamed(
                (n_cells, n_genes), np.dtype(np.int32), is_sparse=True, blocks=lambda: blocks
            )
        contents.uns[NAME_KEY] = self.label
        return contents

    def _require_memory(self, first_block: Block, n_cells: int) -> None:
        cells_in_block = len(first_block.indptr) - 1
        entries = len(first_block.data) * n_cells // cells_in_block
        require_memory(
            BYTES_PER_ENTRY * entries,
            f"{self.label}, with about {entries:,} entries,",
            "simulate writes it to a file in blocks",
        )

    def _call(self, seed: int, replicate: int) -> tuple[Contents, Counts | Iterator[Block]]:
        """The annotations, and either the counts or the blocks of them that are still to be drawn."""
        at_least(0).check("seed", seed)
        is_built_in = isinstance(self.code, BuiltIn)
        # What vstbench supplies before the user's arguments: a simulation's generator, or nothing.
        supplied = [generator(seed, replicate, "simulation", self.name)] if self.is_simulation else []
        check_arguments(self.name, self.function, self.arguments, skip=len(supplied))
        if is_built_in:
            require_shape(self.arguments.get("cells", 0), self.arguments.get("genes", 0))

        made: Counts | Iterator[Block]
        try:
            result = self.function(*supplied, **self.arguments)
            if isinstance(result, Population):
                contents = Contents.of(result.annotations())
                made = result.blocks(*supplied)
            else:
                opened = as_input(result)
                contents = opened.contents
                made = opened.counts
        except (Exception, SystemExit) as error:
            if is_built_in:
                raise
            raise Broken(f"{self.label} gave no counts ({one_line(error)})") from error
        if self.is_simulation:
            contents.put("uns", "seed", seed)
        return contents, made


def is_made(data: object) -> bool:
    """Whether this names code. A bare word that names nothing at all is refused, with the choices."""
    if not isinstance(data, str):
        return isinstance(data, Spec) or callable(data)
    if data in PUBLIC or holds_counts(data):
        return False
    # The text may be a path, which need not parse as a spec.
    name = data.partition("[")[0].strip()
    is_in_file = name.lower().rsplit(":", 1)[0].endswith(".py")
    if name.lower() in simulations() or is_in_file or name.lower() in _code_by_name():
        return True
    if name.isidentifier() and not os.path.exists(data):  # noqa: PTH110  # Path's raises on a long name
        raise unknown("file, public data set or simulation", name, [*PUBLIC, *_code_by_name()])
    return False


def _label(label: str, more: dict[str, Any]) -> str:
    """With those of the further arguments that are numbers or text, inside the label's brackets if it has any."""
    shown = {key: value for key, value in more.items() if np.isscalar(value)}
    return specs.spell(label, shown).replace("][", ",")


def _code_by_name() -> dict[str, BuiltIn | PlugIn]:
    """A built-in name comes first, so installing a package never changes what it means."""
    known: dict[str, BuiltIn | PlugIn] = {name: BuiltIn(name) for name in simulations()}
    installed = plug_ins.installed("datasets") | plug_ins.installed("simulations")
    for name, code in installed.items():
        known.setdefault(name, code)
    return known
