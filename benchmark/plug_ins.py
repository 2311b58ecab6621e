"""Code from a user's file."""

import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from vstbench.datasets.errors import InputError, one_line, unknown


class PlugIn(NamedTuple):
    """A name in a file, with the file's text, which a worker on another machine may not have."""

    file: Path
    source: bytes
    attribute: str

    @classmethod
    def named(cls, name: str) -> "PlugIn | None":
        """From `file.py:attribute`; None for any other name."""
        if name.lower().endswith(".py"):
            raise InputError(f"name the function too, as in {name}:my_function")
        path, colon, attribute = name.rpartition(":")
        if not colon or name.lower().endswith(".r"):
            return None
        file = existing_file(path)
        return cls(file, file.read_bytes(), attribute)

    def load(self) -> Any:
        module = _load(self.file, self.source)
        if not hasattr(module, self.attribute):
            own = [key for key, item in vars(module).items() if getattr(item, "__module__", "") == module.__name__]
            raise InputError(f"{self.file.name}: {unknown('function', self.attribute, own)}")
        return getattr(module, self.attribute)


def existing_file(path: str) -> Path:
    if not (file := Path(path).expanduser().resolve()).is_file():
        raise InputError(f"{path}: no such file")
    return file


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
