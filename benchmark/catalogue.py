"""From a spec to the method, metric or simulation that it names."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial, reduce
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from sklearn.base import clone

from vstbench.datasets import specs
from vstbench.datasets.errors import InputError, unknown
from vstbench.datasets.parameters import check_arguments, parameters
from vstbench.methods.adapters import Function, Transformer
from vstbench.methods.base import Method
from vstbench.methods.external.command import External
from vstbench.methods.external.r import r_command
from vstbench.methods.gene_scores import FLAVOURS
from vstbench.methods.registry import members, methods, steps
from vstbench.methods.steps.samples import PerSample, per_sample
from vstbench.plug_ins import PlugIn, existing_file
from vstbench.simulations.population import Population, Simulation

if TYPE_CHECKING:
    from vstbench.metrics.base import Metric

T = TypeVar("T")

DEFAULT_METHODS = (
    "raw",
    "log1p",
    "log1p[target=1e4]",
    "standardised",
    "pflogpf",
    "pearson",
    "sctransform_v1",
    "sctransform_v2",
    "log1p_residual_genes",
)
DEFAULT_METRICS = ("monotonicity", "depth", "stability", "rare")


class Recipe(NamedTuple):
    """A method as it can be sent to a worker: what it starts from, its parameters, and the steps that follow."""

    start: Any
    arguments: dict[str, Any]
    steps: list[str]

    @classmethod
    def of(cls, method: Any) -> "Recipe":
        if not isinstance(method, str):
            return method if isinstance(method, Recipe) else cls(method, {}, [])
        head, following = specs.chain(method)
        name, arguments = specs.parse(head)
        if name.lower().endswith(".r"):
            return cls(_external(name, arguments), {}, following)
        return cls(PlugIn.named(name) or name, arguments, following)

    def then(self, *following: str) -> "Recipe":
        return self._replace(steps=[*self.steps, *following])

    def make(self) -> Method:
        if isinstance(self.start, PlugIn):
            method = _adapt(self.start.load(), self.arguments, self.start.attribute)
        elif isinstance(self.start, str):
            aliases = {alias: kind for kind in methods().values() for alias in kind.aliases}
            kind = aliases.get(self.start.lower()) or _named("method", self.start, methods())
            method = _adapt(kind, self.arguments, self.start)
        else:
            method = _adapt(self.start, self.arguments, getattr(self.start, "__name__", type(self.start).__name__))
        if isinstance(method, External):
            method.words()  # refuses a missing program before any work
        return reduce(_with_step, self.steps, method)


class MetricChoice(NamedTuple):
    """A metric with the parameters that were asked for."""

    name: str
    arguments: dict[str, Any]

    @property
    def metric(self) -> "Metric":
        return metrics()[self.name]

    @property
    def label(self) -> str:
        return specs.spell(self.name, self.arguments)


@cache
def metrics() -> dict[str, "Metric"]:
    from vstbench.metrics.base import Metric

    return {item.name: item for item in members("vstbench.metrics") if isinstance(item, Metric)}


@cache
def simulations() -> dict[str, Simulation]:
    return {item.name: item for item in members("vstbench.simulations") if isinstance(item, Simulation)}


def summary(item: object) -> str:
    """The first paragraph of a docstring."""
    return " ".join((inspect.getdoc(item) or "").partition("\n\n")[0].split())


def make_method(method: Any) -> Method:
    """A new, unfitted method from a spec, a `Method`, a function, or an object with `fit` and `transform`."""
    return Recipe.of(method).make()


def method_label(method: Any) -> str:
    """A method's name in the tables: its spec, or for an object the spec that it stands for."""
    return method.strip() if isinstance(method, str) else make_method(method).spec


def choose_metrics(requests: Iterable[str], labelled: bool) -> list[MetricChoice]:
    """Expand families. A family's parameter goes to those of its metrics that take it."""
    choices = []
    for request in (spec for grid in requests for spec in specs.expand(grid)):
        name, arguments = specs.parse(request)
        families = dict.fromkeys(metric.family for metric in metrics().values())
        _named("metric", name, {**families, **metrics()})
        chosen = [metric for metric in metrics().values() if name.lower() in (metric.name, metric.family)]
        if not (chosen := [metric for metric in chosen if labelled or not metric.needs_labels]):
            raise InputError(f"{name} needs labels: name their column with --labels")
        known = {key: None for metric in chosen for key in parameters(metric.measure, skip=1)}
        for key in arguments.keys() - known:
            raise unknown(f"{name} parameter", key, known)
        for metric in chosen:
            own = {key: value for key, value in arguments.items() if key in parameters(metric.measure, skip=1)}
            check_arguments(metric.name, metric.measure, own, skip=1)
            choices.append(MetricChoice(metric.name, own))
    return list({choice.label: choice for choice in choices}.values())


def make_simulation(spec: str, **more: Any) -> tuple[str, Callable[..., Population]]:
    """A simulation's own name, and its function of a random generator."""
    name, arguments = specs.parse(spec)
    simulation, arguments = _named("simulation", name, simulations()), arguments | more
    check_arguments(simulation.name, simulation.design, arguments, skip=1)
    return simulation.name, partial(simulation.design, **arguments)


def _named(kind: str, name: str, known: Mapping[str, T]) -> T:
    if name.lower() not in known:
        raise unknown(kind, name, known)
    return known[name.lower()]


def _external(name: str, arguments: dict[str, Any]) -> Method:
    """An R script, which gets the parameters that are not those of every external method."""
    own = {key: value for key, value in arguments.items() if key in ("timeout", "seed")}
    command = r_command(existing_file(name), {key: value for key, value in arguments.items() if key not in own})
    return _adapt(External, {"command": command, **own}, name)


def _with_step(method: Method, spec: str) -> Method:
    name, arguments = specs.parse(spec) if spec else ("", {})
    step = _named("step", name, steps())
    check_arguments(f"+{step.step}", step, arguments, skip=1)
    if isinstance(by := arguments.get("by"), str | int | float):
        arguments["by"] = str(by).lower() if str(by).lower() in FLAVOURS else make_method(str(by))
    composed = step(method, **arguments)
    return per_sample(method, composed.column) if isinstance(composed, PerSample) else composed


def _adapt(method: Any, arguments: dict[str, Any], name: str) -> Method:
    if inspect.isclass(method):
        check_arguments(name, method, arguments)
        method, arguments = method(**arguments), {}
    if isinstance(method, Method):
        check_arguments(name, type(method), method.get_params(deep=False) | arguments)
        return clone(method).set_params(**arguments)
    if hasattr(method, "fit") and hasattr(method, "transform"):
        check_arguments(name, lambda: None, arguments)
        return Transformer(method)
    if not callable(method):
        raise InputError(f"a method is a spec, a function or an object with fit and transform, not {method!r}")
    if not arguments:
        return Function(method)
    check_arguments(name, method, arguments, skip=1)
    return Function(partial(method, **arguments))
