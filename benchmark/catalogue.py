"""From a spec to the method, metric or simulation that it names."""

import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from sklearn.base import clone

from vstbench import specs
from vstbench.datasets.errors import InputError, one_line, unknown
from vstbench.datasets.parameters import check_arguments, parameters
from vstbench.methods.adapters import Function, Transformer
from vstbench.methods.base import Method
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
)
DEFAULT_METRICS = ("monotonicity", "depth", "stability", "rare")


class PlugIn(NamedTuple):
    """A plug-in's spec with the text of its file, which a worker on another machine may not have."""

    file: Path
    source: bytes
    attribute: str
    arguments: dict[str, Any]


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
def methods() -> dict[str, type[Method]]:
    classes = [item for item in _members("vstbench.methods") if inspect.isclass(item) and issubclass(item, Method)]
    return {kind.name: kind for kind in classes if "name" in vars(kind)}


@cache
def metrics() -> dict[str, "Metric"]:
    from vstbench.metrics.base import Metric

    return {item.name: item for item in _members("vstbench.metrics") if isinstance(item, Metric)}


@cache
def simulations() -> dict[str, Simulation]:
    return {item.name: item for item in _members("vstbench.simulations") if isinstance(item, Simulation)}


def summary(item: object) -> str:
    """The first paragraph of a docstring."""
    return " ".join((inspect.getdoc(item) or "").partition("\n\n")[0].split())


def make_method(method: Any) -> Method:
    """A new, unfitted method from a spec, a `Method`, a function, or an object with `fit` and `transform`."""
    if isinstance(method := portable(method), PlugIn):
        return _adapt(_attribute(method), method.arguments, method.attribute)
    if not isinstance(method, str):
        return _adapt(method, {}, method_label(method))
    name, arguments = specs.parse(method)
    aliases = {alias: kind for kind in methods().values() for alias in kind.aliases}
    return _adapt(aliases.get(name.lower()) or _named("method", name, methods()), arguments, name)


def portable(method: Any) -> Any:
    """The method as it can be sent to a worker: a spec such as `file.py:function` takes its file along."""
    if not isinstance(method, str):
        return method
    name, arguments = specs.parse(method)
    if name.lower().endswith(".py"):
        raise InputError(f"name the function too, as in {name}:my_function")
    path, colon, attribute = name.rpartition(":")
    if not colon:
        return method
    if not (file := Path(path).expanduser().resolve()).is_file():
        raise InputError(f"{path}: no such file")
    return PlugIn(file, file.read_bytes(), attribute, arguments)


def method_label(method: Any) -> str:
    """A method's name in the tables: its spec, or for an object the spec that it stands for."""
    if isinstance(method, str):
        return method.strip()
    if isinstance(method, Function):
        return method_label(method.function)
    if isinstance(method, partial):
        return specs.spell(method_label(method.func), method.keywords)
    if isinstance(method, Method):
        defaults = parameters(type(method))
        changed = {k: v for k, v in method.get_params(deep=False).items() if repr(v) != repr(defaults[k].default)}
        return specs.spell(vars(type(method)).get("name", type(method).__name__), changed)
    return getattr(method, "__name__", type(method).__name__)


def choose_metrics(requests: Iterable[str], labelled: bool) -> list[MetricChoice]:
    """Expand families. A family's parameter goes to those of its metrics that take it."""
    choices = []
    for request in requests:
        name, arguments = specs.parse(request)
        families = dict.fromkeys(metric.family for metric in metrics().values())
        _named("metric", name, {**families, **metrics()})
        members = [metric for metric in metrics().values() if name.lower() in (metric.name, metric.family)]
        if not (members := [metric for metric in members if labelled or not metric.needs_labels]):
            raise InputError(f"{name} needs labels: name their column with --labels")
        known = {key: None for metric in members for key in parameters(metric.measure, skip=1)}
        for key in arguments.keys() - known:
            raise unknown(f"{name} parameter", key, known)
        for metric in members:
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


def _members(package: str) -> Iterator[Any]:
    for module in pkgutil.iter_modules(import_module(package).__path__, f"{package}."):
        yield from vars(import_module(module.name)).values()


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


def _attribute(plug_in: PlugIn) -> Any:
    module = _load(plug_in.file, plug_in.source)
    if not hasattr(module, plug_in.attribute):
        own = [key for key, item in vars(module).items() if getattr(item, "__module__", "") == module.__name__]
        raise InputError(f"{plug_in.file.name}: {unknown('function', plug_in.attribute, own)}")
    return getattr(module, plug_in.attribute)


@cache
def _load(file: Path, source: bytes) -> ModuleType:
    """Run a plug-in's file once for each text that it has had, bypassing Python's coarser bytecode cache."""
    module = ModuleType(f"vstbench_plug_in_{len(sys.modules)}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # so that it can import its neighbours
    try:
        exec(compile(source, file, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"{file.name} cannot be loaded ({one_line(error)})") from error
    return module
