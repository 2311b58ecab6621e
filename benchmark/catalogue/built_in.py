"""The metrics and simulations that come with vstbench, and what a run uses by default."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from operator import attrgetter

from vstbench.datasets.base.errors import unknown
from vstbench.methods.registry import by_name, members
from vstbench.metrics.base import Metric
from vstbench.simulations.population import Simulation

DEFAULT_METHODS = (
    "raw",
    "log1p",
    "standardised",
    "pflogpf",
    "pearson",
    "sctransform_v1",
    "sctransform_v2",
    "scanpy",
    "seurat",
    "seurat_sct",
    "osca",
)
#: What the user is taken to run now, unless they say otherwise.
DEFAULT_CURRENT = "scanpy"
CONTROLS = ("raw", "constant", "noise", "shuffled", "leaky", "truth")
DEFAULT_METRICS = (
    "heldout",
    "planted.rare",
    "planted.genes",
    "planted.fold_change_error",
    "known",
    "monotonicity",
    "depth",
    "stability",
    "rare",
    "variance.spread",
    "variance.mean_trend",
    "neighbours.thinning",
    "neighbours.label_f1",
    "truth",
)
#: A default run measures these once, although they split: they are slow, and decide nothing.
MEASURED_ONCE = ("planted.rare",)


@dataclass(frozen=True)
class BuiltIn:
    """A key of `metrics()` or of `simulations()`. A worker is sent this, and looks up the code itself."""

    name: str


@cache
def metrics() -> dict[str, Metric]:
    """The built-in metrics, by name."""
    found = [item for item in members("vstbench.metrics") if isinstance(item, Metric)]
    return by_name(found, attrgetter("name"))


@cache
def simulations() -> dict[str, Simulation]:
    """The built-in simulations, by name."""
    found = [item for item in members("vstbench.simulations") if isinstance(item, Simulation)]
    return by_name(found, attrgetter("name"))


def summary(item: object) -> str:
    """The first paragraph of a docstring."""
    docstring = inspect.getdoc(item) or ""
    first_paragraph = docstring.partition("\n\n")[0]
    return " ".join(first_paragraph.split())


def named[T](kind: str, name: str, known: Mapping[str, T]) -> T:
    """Look up a name in any case, or refuse it with the choices."""
    if name.lower() not in known:
        raise unknown(kind, name, known)
    return known[name.lower()]
