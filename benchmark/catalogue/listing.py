"""All that can be named, with a few words on each."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from vstbench.catalogue import plug_ins
from vstbench.catalogue.built_in import metrics, simulations, summary
from vstbench.catalogue.known_truth import SUITE_NAME, truth_tasks
from vstbench.catalogue.names import Names
from vstbench.catalogue.plug_ins import Broken, Installed
from vstbench.datasets.base.errors import unknown
from vstbench.datasets.base.parameters import parameters
from vstbench.datasets.reading.public import PUBLIC
from vstbench.methods import registry

KINDS = ("method", "step", "metric", "simulation", "suite", "data set")
#: By the name of their entry point.
PLUG_IN_KINDS = {"methods": "method", "metrics": "metric", "simulations": "simulation", "datasets": "data set"}


class Entry(NamedTuple):
    kind: str
    spec: str
    name: str
    about: str
    parameters: str = ""


def everything(kind: str | None = None) -> list[Entry]:
    """By kind, with installed plug-ins after what is built in."""
    wanted = KINDS if kind is None else [str(kind).lower().removesuffix("s")]
    if wanted[0] not in KINDS:
        raise unknown("kind", kind, KINDS)
    entries = [*_built_in(), *_installed()]
    return [entry for each in wanted for entry in entries if entry.kind == each]


def _built_in() -> Iterator[Entry]:
    names = Names()
    for spec, method in registry.methods().items():
        yield Entry("method", spec, names.method(spec), summary(method), _defaults(method))
    for spec, step in registry.steps().items():
        yield Entry("step", f"+{spec}", "", summary(step), _defaults(step, skip=1))
    for spec, metric in metrics().items():
        about = f"{summary(metric.measure)} {metric.better.capitalize()} is better."
        yield Entry("metric", spec, names.metric(spec), about, _defaults(metric.measure, skip=1))
    for spec, simulation in simulations().items():
        yield Entry("simulation", spec, "", summary(simulation.design), _defaults(simulation.design, skip=1))
    yield Entry("suite", SUITE_NAME, "", f"Real tasks whose truth is known: {', '.join(truth_tasks())}.")
    for spec, public in PUBLIC.items():
        yield Entry("data set", spec, "", f"{public.summary} From {public.citation}; licence: {public.licence}.")


def _installed() -> Iterator[Entry]:
    for entry_point, kind in PLUG_IN_KINDS.items():
        for code in plug_ins.installed(entry_point).values():
            yield Entry(kind, code.name, "An installed plug-in", _about_plug_in(code))


def _about_plug_in(code: Installed) -> str:
    try:
        item = code.load()
    except Broken as error:
        return str(error)
    return summary(getattr(item, "measure", item))


def _defaults(function: Callable[..., Any], skip: int = 0) -> str:
    declared = parameters(function, skip).values()
    return ", ".join(each.name if each.default is each.empty else f"{each.name}={each.default}" for each in declared)
