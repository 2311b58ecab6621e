"""What an experiment is: a function from one data set and one draw to rows of measurements."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

import vstbench as vb
from vstbench.paper.data import SimulatedInput

#: They take as long as all other methods together, and no criterion names them.
SLOW = ("glmpca", "quantile_residuals")
#: The specs behind the names in the tables, where a paper's method ranks genes otherwise than vstbench would.
SPECS = {"log1p+hvg": "log1p+hvg[by=variance]", "log1p+hvg+zscore": "log1p+hvg[by=variance]+zscore"}


class Row(NamedTuple):
    """One measurement. `x` is its place on a curve, and `group` the genes or cells that it is of."""

    method: str
    measure: str
    value: float
    x: float = math.nan
    group: str = ""


@dataclass(frozen=True)
class Draw:
    """One replicate's randomness. Every method of the replicate gets the same."""

    seed: int
    replicate: int
    quick: bool

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def normalise(self, adata: AnnData | vb.Counts, method: str) -> vb.Normalised:
        return vb.compose(SPECS.get(method, method)).seeded(self.seed).fit_transform(adata)

    def measure(self, adata: AnnData, method: str, metric: str, labels: str | None = None) -> vb.Measurement:
        return vb.measure(adata, SPECS.get(method, method), metric, labels=labels, seed=self.seed)

    def affordable(self, methods: Iterable[str]) -> list[str]:
        """The slow methods run in the first replicate alone."""
        if self.replicate == 0 and not self.quick:
            return list(methods)
        return [method for method in methods if not method.startswith(SLOW)]


@dataclass(frozen=True)
class Experiment:
    run: Callable[[Any, Draw], Iterable[Row]]
    #: Roles of real data, and simulations.
    inputs: tuple[str | SimulatedInput, ...]

    @property
    def name(self) -> str:
        return self.run.__name__

    @property
    def roles(self) -> tuple[str, ...]:
        """A simulation is a role of its own."""
        return tuple(item if isinstance(item, str) else item.name for item in self.inputs)

    def measured(self, measure: str, *roles: str) -> Callable[..., Quantity]:
        """From a method to its value of one measure, on some of the roles or on all."""
        return partial(Quantity, self, measure, roles or self.roles)


def experiment(*inputs: str | SimulatedInput) -> Callable[[Callable[[Any, Draw], Iterable[Row]]], Experiment]:
    return lambda run: Experiment(run, inputs)


class Quantity(NamedTuple):
    """Some of an experiment's measurements. What is None is not narrowed down."""

    experiment: Experiment
    measure: str
    roles: tuple[str, ...]
    method: str | None = None
    group: str | None = None
    x: float | None = None

    def __str__(self) -> str:
        details = [self.group, None if self.x is None else f"at {self.x:,g}"]
        return " ".join([self.method or "", *(f"({detail})" for detail in details if detail)])

    def rows(self, table: pd.DataFrame) -> pd.DataFrame:
        wanted = {
            "experiment": self.experiment.name,
            "measure": self.measure,
            "method": self.method,
            "group": self.group,
            "x": self.x,
        }
        is_wanted = table["role"].isin(self.roles)
        for column, value in wanted.items():
            if value is not None:
                is_wanted &= table[column] == value
        return table[is_wanted]
