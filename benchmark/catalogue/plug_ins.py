"""Code from a user's file, or from an installed package's entry point."""

import pkgutil
import sys
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from vstbench.datasets.errors import InputError, one_line, unknown


class Broken(InputError):
    """A plug-in's own code fails. A run records that, and goes on with the others."""


class InFile(NamedTuple):
    """A name in a file, with the file's text, which a worker on another machine may not have."""

    file: Path
    source: bytes
    name: str

    def load(self) -> Any:
        module = _load(self.file, self.source)
        if not hasattr(module, self.name):
            own = [key for key, item in vars(module).items() if getattr(item, "__module__", "") == module.__name__]
            raise InputError(f"{self.file.name}: {unknown('function', self.name, own)}")
        return getattr(module, self.name)


class Installed(NamedTuple):
    """An entry point of the group `vstbench.<kind>`. It is imported only when it is asked for."""

    kind: str
    name: str

    def load(self) -> Any:
        try:
            return _entry_points(self.kind)[self.name].load()
        except (Exception, SystemExit) as error:
            raise Broken(f"the installed plug-in {self.name} cannot be loaded ({one_line(error)})") from error


PlugIn = InFile | Installed


def installed(kind: str) -> dict[str, Installed]:
    """`kind` is methods, metrics, simulations or datasets."""
    return {name: Installed(kind, name) for name in _entry_points(kind)}


def in_file(name: str) -> InFile | None:
    """From `file.py:attribute`; None for any other name."""
    if name.lower().endswith(".py"):
        raise InputError(f"name the function too, as in {name}:my_function")
    path, colon, attribute = name.rpartition(":")
    if not colon:
        return None
    file = existing_file(path)
    return InFile(file, file.read_bytes(), attribute)


def loaded(code: Any) -> Any:
    return code.load() if isinstance(code, PlugIn) else code


def existing_file(path: str) -> Path:
    if not (file := Path(path).expanduser().resolve()).is_file():
        raise InputError(f"{path}: no such file")
    return file


@cache
def _entry_points(kind: str) -> dict[str, EntryPoint]:
    return {point.name.lower(): point for point in entry_points(group=f"vstbench.{kind}")}


@cache
def _load(file: Path, source: bytes) -> ModuleType:
    """Run a plug-in's file once for each text that it has had, bypassing Python's coarser bytecode cache."""
    module = ModuleType(f"vstbench_plug_in_{len(sys.modules)}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    _offer_neighbours(file.parent)
    try:
        exec(compile(source, file, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise Broken(f"{file.name} cannot be loaded ({one_line(error)})") from error
    return module


_folders: list[Path] = []  # of the plug-ins so far


def _offer_neighbours(folder: Path) -> None:
    """Let a file import its neighbours, and not another plug-in's of the same name. That one keeps its own."""
    neighbours = {module.name for module in pkgutil.iter_modules([str(folder)])}
    for name in [name for name in sys.modules if name.partition(".")[0] in neighbours]:
        file, top = Path(getattr(sys.modules[name], "__file__", None) or ""), name.partition(".")[0]
        if any(file == other / f"{top}.py" or other / top in file.parents for other in _folders if other != folder):
            del sys.modules[name]
    others = [place for place, entry in enumerate(sys.path) if Path(entry) in _folders]
    sys.path.insert(min(others, default=len(sys.path)), str(folder))
    _folders.append(folder)
