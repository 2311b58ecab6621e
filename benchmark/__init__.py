"""Compare normalisations of single-cell UMI counts. Nothing heavy is imported until it is used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_HOMES = {
    "read": "datasets.readers",
    "read_counts": "datasets.readers",
    "normalize": "api",
    "run": "api",
    "simulate": "api",
    "thin": "api",
    "plant": "api",
    "Counts": "datasets.counts",
    "Method": "methods.base",
    "Function": "methods.adapters",
    "Normalised": "methods.matrix.normalised",
    "InputError": "datasets.errors",
}
__all__ = [
    "Counts",
    "Function",
    "InputError",
    "Method",
    "Normalised",
    "normalize",
    "plant",
    "read",
    "read_counts",
    "run",
    "simulate",
    "thin",
]

if TYPE_CHECKING:
    from vstbench.api import normalize, plant, run, simulate, thin
    from vstbench.datasets.counts import Counts
    from vstbench.datasets.errors import InputError
    from vstbench.datasets.readers import read, read_counts
    from vstbench.methods.adapters import Function
    from vstbench.methods.base import Method
    from vstbench.methods.matrix.normalised import Normalised


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("vstbench")
    if name not in _HOMES:
        raise AttributeError(f"module 'vstbench' has no attribute {name!r}")
    return getattr(import_module(f"vstbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
