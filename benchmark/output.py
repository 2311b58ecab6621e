"""Writing files so that nothing is half written, and nothing that was there is lost."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from vstbench.datasets.errors import InputError, log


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


@contextmanager
def new_results(folder: Path) -> Iterator[Path]:
    """A place to write a run's files. An earlier run, and any file in their way, moves to `earlier/N`."""
    from vstbench.results import read_metadata

    with scratch(folder) as staging:
        yield staging
        new = [file.relative_to(staging) for file in sorted(staging.rglob("*")) if file.is_file()]
        listed = set(read_metadata(folder / "scores.parquet").get("files", []))
        present = [file.relative_to(folder) for file in (*folder.glob("*"), *folder.glob("figures/*"))]
        if old := [file for file in present if file in new or file.as_posix() in listed]:
            aside = next(path for number in count(1) if not (path := folder / "earlier" / str(number)).exists())
            _move(old, folder, aside)
            log.warning("Moved the earlier results in %s to %s", folder, aside)
        _move(new, staging, folder)


def _move(files: list[Path], source: Path, target: Path) -> None:
    for file in files:
        (target / file).parent.mkdir(parents=True, exist_ok=True)
        (source / file).replace(target / file)
