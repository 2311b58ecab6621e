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
from vstbench.catalogue import MetricChoice
from vstbench.datasets.errors import InputError
from vstbench.datasets.parameters import at_least, parameters
from vstbench.executors import Executor
from vstbench.output import new_results
from vstbench.results import Results
from vstbench.simulations.designs import SUITE
from vstbench.sources import Source, distinct, open_source
from vstbench.specs import split
from vstbench.tasks import Task

PACKAGES = ("vstbench", "numpy", "scipy", "numba", "pandas", "scikit-learn", "anndata")


@dataclass(frozen=True)
class Plan:
    """A run whose input has all been accepted."""

    sources: dict[str, Source]
    methods: dict[str, Any]
    metrics: list[MetricChoice]
    replicates: int
    seed: int

    @classmethod
    def of(
        cls,
        data: Any,
        methods: Any,
        metrics: Any,
        labels: str | None,
        replicates: int,
        seed: int,
        **read_options: str | None,
    ) -> "Plan":
        at_least(1).check("replicates", replicates)
        at_least(0).check("seed", seed)
        named = _named_methods(catalogue.DEFAULT_METHODS if methods is None else methods)
        requests = _specs(catalogue.DEFAULT_METRICS if metrics is None else metrics, "metric")
        catalogue.choose_metrics(requests, labelled=True)  # refuses a misspelling before any data is read
        sources = _named_sources(SUITE if data is None else data, seed, labels, read_options)
        choices = catalogue.choose_metrics(requests, any(source.labels for source in sources.values()))
        return cls(sources, named, choices, replicates, seed)

    def tasks(self) -> list[Task]:
        return [
            Task(name, source.origin(replicate), replicate, label, method, metrics, self.seed)
            for name, source in self.sources.items()
            if (metrics := [choice for choice in self.metrics if source.labels or not choice.metric.needs_labels])
            for replicate in range(self.replicates)
            for label, method in self.methods.items()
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
            "methods": {label: _method_parameters(method) for label, method in self.methods.items()},
            "metrics": {choice.label: _describe(choice) for choice in self.metrics},
            "versions": {"python": platform.python_version(), **{name: version(name) for name in PACKAGES}},
        }


def _specs(items: Any, kind: str) -> list[Any]:
    chosen = split(items) if isinstance(items, str) else list(items) if isinstance(items, list | tuple) else [items]
    if not chosen:
        raise InputError(f"give at least one {kind}")
    return chosen


def _named_methods(methods: Any) -> dict[str, Any]:
    if not isinstance(methods, Mapping):
        chosen = _specs(methods, "method")
        chosen = [method for position, method in enumerate(chosen) if method not in chosen[:position]]
        # Specs are named first, so that a function called log1p cannot take the built-in method's name.
        order = sorted(range(len(chosen)), key=lambda position: not isinstance(chosen[position], str))
        names = dict(zip(order, distinct(catalogue.method_label(chosen[position]) for position in order), strict=True))
        methods = {names[position]: method for position, method in enumerate(chosen)}
    named = {str(label): catalogue.portable(method) for label, method in methods.items()}
    for method in _specs(list(named.values()), "method"):
        catalogue.make_method(method)
    return named


def _named_sources(data: Any, seed: int, labels: str | None, read_options: dict[str, Any]) -> dict[str, Source]:
    items = list(data.values()) if isinstance(data, Mapping) else data if isinstance(data, list | tuple) else [data]
    sources = [open_source(item, seed, labels, **read_options) for item in _specs(items, "data set")]
    names = distinct(map(str, data) if isinstance(data, Mapping) else (source.name for source in sources))
    for source, name in zip(sources, names, strict=True):
        source.name = name
    return dict(zip(names, sources, strict=True))


def _method_parameters(method: Any) -> dict[str, Any]:
    settings = catalogue.make_method(method).get_params(deep=False)
    return {key: catalogue.method_label(value) if callable(value) else value for key, value in settings.items()}


def _describe(choice: MetricChoice) -> dict[str, Any]:
    defaults = {name: parameter.default for name, parameter in parameters(choice.metric.measure, skip=1).items()}
    summary = catalogue.summary(choice.metric.measure)
    return {"better": choice.metric.better, "summary": summary, "parameters": defaults | choice.arguments}
