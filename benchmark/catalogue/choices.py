"""The metrics that a run is asked for."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from vstbench.catalogue import plug_ins
from vstbench.catalogue.built_in import BuiltIn, metrics, summary
from vstbench.catalogue.plug_ins import Broken
from vstbench.datasets.base import specs
from vstbench.datasets.base.compute import serial_blas
from vstbench.datasets.base.errors import InputError, unknown
from vstbench.datasets.base.parameters import check_arguments, parameters
from vstbench.datasets.base.specs import Spec
from vstbench.metrics.base import Measurement, Metric, Trial


@dataclass(frozen=True)
class MetricChoice:
    """A metric with the parameters that were asked for, as it can be sent to a worker."""

    name: str
    #: A `BuiltIn`, a plug-in, or the user's object, which should be a `Metric`.
    code: object
    arguments: dict[str, Any] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return specs.spell(self.name, self.arguments)

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.code, BuiltIn)

    def load(self) -> Metric:
        if isinstance(self.code, BuiltIn):
            return metrics()[self.code.name]
        metric = plug_ins.loaded(self.code)
        if not isinstance(metric, Metric):
            raise InputError(
                f'{self.name} is not a metric: put @vstbench.metric("family", "higher" or "lower") above it'
            )
        return metric

    def load_unless_broken(self) -> Metric | None:
        try:
            return self.load()
        except Broken:
            return None

    def needs(self, what: str) -> bool:
        metric = self.load_unless_broken()
        return metric is not None and metric.needs == what

    @property
    def splits(self) -> bool:
        metric = self.load_unless_broken()
        return metric is not None and metric.splits

    def measure(self, trial: Trial) -> Measurement:
        with one_thread_each():
            result = self.load().measure(trial, **self.arguments)
        if not isinstance(result, Measurement):
            result = Measurement(result)
        if not math.isfinite(result.value):
            raise ArithmeticError(f"the score came out as {result.value}")
        return replace(result, value=float(result.value), cells=int(result.cells or trial.counts.n_cells))

    def provenance(self) -> dict[str, Any]:
        metric = self.load_unless_broken()
        if metric is None:
            return {"better": None, "summary": "", "parameters": self.arguments}
        defaults = {name: parameter.default for name, parameter in parameters(metric.measure, skip=1).items()}
        return {"better": metric.better, "summary": summary(metric.measure), "parameters": defaults | self.arguments}


@contextmanager
def one_thread_each() -> Iterator[None]:
    """For BLAS and for OpenMP, so that no result depends on the thread count."""
    with serial_blas, _openmp().limit(limits=1):
        yield


def choose_metrics(requests: Iterable[object], labelled: bool) -> list[MetricChoice]:
    """From specs, as text or parsed, and `Metric`s. Unless `labelled`, a family's metrics of labels are left out."""
    choices: dict[str, MetricChoice] = {}
    for request in specs.parse_grids(requests):
        for choice in _choices_for(request, labelled):
            first_of_label = choices.setdefault(choice.label, choice)
            if first_of_label.code != choice.code:
                raise InputError(f"two metrics are called {choice.label}; rename one")
    return list(choices.values())


def _choices_for(request: object, labelled: bool) -> list[MetricChoice]:
    if isinstance(request, Spec):
        request.refuse_steps("metric")
        name = request.name
        members = _find_metrics(name)
        arguments = request.arguments
    else:
        name = request.name if isinstance(request, Metric) else getattr(request, "__name__", repr(request))
        members = [MetricChoice(name, request)]
        arguments = {}
    if not labelled:
        members = [member for member in members if not member.needs("labels")]
    if not members:
        raise InputError(f"{name} needs labels: name their column with `labels=`")
    return _with_arguments(members, arguments, name)


def _with_arguments(members: list[MetricChoice], arguments: dict[str, Any], name: str) -> list[MetricChoice]:
    """A family's parameter goes to those of its metrics that take it. A broken plug-in is said to take any."""
    loaded = [member.load_unless_broken() for member in members]
    accepted = [arguments if metric is None else parameters(metric.measure, skip=1) for metric in loaded]
    known = dict.fromkeys(key for keys in accepted for key in keys)
    for key in arguments:
        if key not in known:
            raise unknown(f"{name} parameter", key, known)

    choices = []
    for member, metric, keys in zip(members, loaded, accepted, strict=True):
        taken = {key: value for key, value in arguments.items() if key in keys}
        if metric is not None:
            check_arguments(member.name, metric.measure, taken, skip=1)
        choices.append(replace(member, arguments=taken))
    return choices


def _find_metrics(name: str) -> list[MetricChoice]:
    """One metric, or a family. A built-in name comes first, so installing a package never changes what it means."""
    in_file = plug_ins.in_file(name)
    if in_file is not None:
        return [MetricChoice(name, in_file)]
    built_in = {key: BuiltIn(key) for key in metrics()}
    installed = plug_ins.installed("metrics")
    for known in built_in, installed:
        found = [MetricChoice(key, code) for key, code in known.items() if name.lower() in (key, _family(key))]
        if found:
            return found
    families = dict.fromkeys(map(_family, built_in))
    raise unknown("metric", name, [*families, *built_in, *installed])


def _family(name: str) -> str:
    return name.partition(".")[0]


@cache
def _openmp() -> ThreadpoolController:
    metrics()  # loads their libraries, which can only then be found
    return ThreadpoolController().select(user_api="openmp")
