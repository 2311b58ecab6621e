"""Data sets x methods x metrics x replicates."""

import platform
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from vstbench import catalogue
from vstbench.catalogue import MetricChoice, Recipe
from vstbench.datasets import specs
from vstbench.datasets.combining import SAMPLE
from vstbench.datasets.errors import InputError
from vstbench.datasets.parameters import at_least, parameters
from vstbench.executors import Executor
from vstbench.folders import new_results
from vstbench.inputs import Reading, distinct, is_simulation, items_of
from vstbench.results import Results
from vstbench.simulations.designs import SUITE
from vstbench.sources import Source, open_source
from vstbench.tasks import Task

PACKAGES = ("vstbench", "numpy", "scipy", "numba", "pandas", "scikit-learn", "anndata")


@dataclass(frozen=True)
class Plan:
    """A run whose input has all been accepted."""

    sources: dict[str, Source]
    methods: dict[str, Recipe]
    #: With samples: the same methods, each followed by itself fitted to each sample.
    compared: dict[str, Recipe]
    metrics: list[MetricChoice]
    replicates: int
    seed: int

    @classmethod
    def of(cls, data: Any, methods: Any, metrics: Any, labels: str | None, replicates: int, reading: Reading) -> "Plan":
        at_least(1).check("replicates", replicates)
        at_least(0).check("seed", reading.seed)
        named = _named_methods(catalogue.DEFAULT_METHODS if methods is None else methods)
        requests = _specs(catalogue.DEFAULT_METRICS if metrics is None else metrics, "metric")
        catalogue.choose_metrics(requests, labelled=True)  # refuses a misspelling before any data is read
        sources = _named_sources(SUITE if data is None else data, labels, reading)
        choices = catalogue.choose_metrics(requests, any(source.labels for source in sources.values()))
        return cls(sources, named, _with_per_sample(named, reading.sample_column), choices, replicates, reading.seed)

    def tasks(self) -> list[Task]:
        """On a single sample, a pooled fit and a fit for each sample are the same, so only the first is scored."""
        return [
            Task(name, sample, source.origin(replicate), replicate, label, method, metrics, self.seed)
            for name, source in self.sources.items()
            if (metrics := [choice for choice in self.metrics if source.labels or not choice.metric.needs_labels])
            for replicate in range(self.replicates)
            for sample in [None, *source.sample_names]
            for label, method in (self.compared if sample is None else self.methods).items()
        ]

    def execute(self, executor: Executor) -> Results:
        for source in self.sources.values():
            source.announce()
        tasks, outcomes = self.tasks(), {}
        console = Console(stderr=True)
        columns = "Scoring", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        with Progress(*columns, console=console, transient=True, disable=not console.is_interactive) as progress:
            for position, outcome in progress.track(executor.map(tasks, self.sources), len(tasks)):
                outcomes[position] = outcome
        return Results.of([outcomes[position] for position in range(len(tasks))], self.provenance())

    def execute_into(self, folder: Path, executor: Executor) -> Results:
        """Execute, and write the tables, the figures and the report."""
        with new_results(folder) as staging:
            results = self.execute(executor)
            from vstbench.reporting.page import write_report

            results.write_tables(staging, write_report(results, staging))
        return results

    def provenance(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "replicates": self.replicates,
            "datasets": [source.provenance() for source in self.sources.values()],
            "methods": {label: method.make().settings() for label, method in self.compared.items()},
            "metrics": {choice.label: _describe(choice) for choice in self.metrics},
            "versions": {"python": platform.python_version(), **{name: version(name) for name in PACKAGES}},
        }


def _specs(items: Any, kind: str) -> list[Any]:
    chosen = (
        specs.split(items) if isinstance(items, str) else list(items) if isinstance(items, list | tuple) else [items]
    )
    if not chosen:
        raise InputError(f"give at least one {kind}")
    return chosen


def _named_methods(methods: Any) -> dict[str, Recipe]:
    if not isinstance(methods, Mapping):
        chosen = [one for method in _specs(methods, "method") for one in _expanded(method)]
        chosen = [method for position, method in enumerate(chosen) if method not in chosen[:position]]
        # Specs are named first, so that a function called log1p cannot take the built-in method's name.
        order = sorted(range(len(chosen)), key=lambda position: not isinstance(chosen[position], str))
        names = dict(zip(order, distinct(catalogue.method_label(chosen[position]) for position in order), strict=True))
        methods = {names[position]: method for position, method in enumerate(chosen)}
    named = {str(label): Recipe.of(method) for label, method in methods.items()}
    for recipe in _specs(list(named.values()), "method"):
        recipe.make()
    return named


def _expanded(item: Any) -> list[Any]:
    return specs.expand(item) if isinstance(item, str) else [item]


def _with_per_sample(methods: dict[str, Recipe], column: str | None) -> dict[str, Recipe]:
    if column is None:
        return methods
    step, compared = specs.spell("per_sample", {} if column == SAMPLE else {"column": specs.quoted(str(column))}), {}
    for label, recipe in methods.items():
        compared[label] = recipe
        if "+per_sample" not in recipe.make().spec:
            compared.setdefault(f"{label}+{step}", recipe.then(step))
    return compared


def _named_sources(data: Any, labels: str | None, reading: Reading) -> dict[str, Source]:
    is_named = isinstance(data, Mapping) and not reading.merge
    items = [data] if reading.merge else items_of(data)
    if not is_named:
        items = [one for item in items for one in (_expanded(item) if is_simulation(item) else [item])]
    sources = [open_source(item, labels, reading) for item in items]
    names = distinct(map(str, data) if is_named else (source.name for source in sources))
    for source, name in zip(sources, names, strict=True):
        source.name = name
    return dict(zip(names, sources, strict=True))


def _describe(choice: MetricChoice) -> dict[str, Any]:
    defaults = {name: parameter.default for name, parameter in parameters(choice.metric.measure, skip=1).items()}
    summary = catalogue.summary(choice.metric.measure)
    return {"better": choice.metric.better, "summary": summary, "parameters": defaults | choice.arguments}
