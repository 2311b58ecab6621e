"""The built-in methods and steps, which are found by looking through the package."""

import inspect
import pkgutil
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib import import_module
from operator import attrgetter
from typing import Any

from vstbench.methods.base import Method
from vstbench.methods.steps.base import Step


def members(package: str) -> Iterator[Any]:
    """All that the modules of a package and of its subpackages define or import."""
    for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
        yield from vars(import_module(module.name)).values()


def by_name[T](items: Iterable[T], name_of: Callable[[T], str]) -> dict[str, T]:
    """An item may come twice, since modules import from each other. Two items may not share a name."""
    found: dict[str, T] = {}
    for item in items:
        if found.setdefault(name_of(item), item) is not item:
            raise RuntimeError(f"two parts of vstbench are both called {name_of(item)!r}")
    return found


@cache
def methods() -> dict[str, type[Method]]:
    return _classes_by("name")


@cache
def steps() -> dict[str, type[Step]]:
    return _classes_by("step")


def _classes_by(attribute: str) -> dict[str, Any]:
    """The methods that declare an attribute, and do not merely inherit it, in the order of its values."""
    classes = [member for member in members("vstbench.methods") if inspect.isclass(member)]
    declaring = [member for member in classes if issubclass(member, Method) and attribute in vars(member)]
    return dict(sorted(by_name(declaring, attrgetter(attribute)).items()))
