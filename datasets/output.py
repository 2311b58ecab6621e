"""Writing files so that none is ever half written."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vstbench.datasets.errors import InputError


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """A temporary folder inside `folder`. Open it before long work, as it proves that the place is writable."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        temporary = tempfile.TemporaryDirectory(prefix=".vstbench-", dir=folder)
    except OSError as error:
        reason = "it is a file, not a folder" if folder.is_file() else error.strerror
        raise InputError(f"cannot write to {folder}: {reason}") from None
    with temporary as path:
        yield Path(path)


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """A place to write a file, which takes its real name only when it is whole."""
    if path.is_dir():
        raise InputError(f"cannot write to {path}: it is a folder")
    with scratch(path.parent) as folder:
        yield folder / path.name
        (folder / path.name).replace(path)
