"""Finished tasks, each in a file of its own, under a key of all that its result depends on."""

import io
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

import pandas as pd

from vstbench.catalogue.fingerprints import CODE, Unknowable, fingerprint, script_version, vstbench_version
from vstbench.datasets.base.errors import InputError
from vstbench.methods.base import Method
from vstbench.methods.external.command import External
from vstbench.results.tables import Outcome, versions
from vstbench.running.replicates import Source
from vstbench.running.tasks import Task

#: In a task's zip file: its rows, and the names of its tables. Those follow as parquet, numbered from 0.
INDEX = "outcome.json"


class SavedTasks:
    """The files hold JSON and parquet, so opening one runs no code. One that is damaged is computed again."""

    def __init__(self, folder: Path, sources: Mapping[str, Source], fresh: bool) -> None:
        self._folder = folder
        self._sources = sources
        self._fresh = fresh
        self._environment = _environment()
        #: By the id of each task: its key before it ran.
        self._keys: dict[int, str | None] = {}
        folder.mkdir(exist_ok=True)

    def get(self, task: Task) -> Outcome | None:
        """What an earlier run saved, if anything. Each task is asked for here before it is `put`."""
        key = self._key(task)
        self._keys[id(task)] = key
        if key is None or self._fresh:
            return None
        try:
            return _read_outcome(self._folder / key)
        except OSError, ValueError, KeyError, zipfile.BadZipFile:
            return None

    def put(self, task: Task, outcome: Outcome) -> None:
        """A failure is tried again next time, and so is a task whose code was edited while it ran."""
        key = self._keys[id(task)]
        has_failed = any(row["status"] == "failed" for row in outcome.rows)
        if key is None or has_failed or key != self._key(task):
            return
        unfinished = self._folder / "unfinished"
        with unfinished.open("wb") as stream:
            _write_outcome(outcome, stream)
            stream.flush()
            os.fsync(stream.fileno())
        unfinished.replace(self._folder / key)

    def _key(self, task: Task) -> str | None:
        """None if something could change the result without a sign."""
        if self._environment is None:
            return None
        try:
            place = task.dataset, task.sample, task.replicate, task.label, task.seed
            code = task.method, task.metrics, list(_script_versions(task.method.make()))
            return fingerprint([self._environment, self._sources[task.dataset], place, code])
        except Unknowable, InputError, OSError:
            return None


def _environment() -> str | None:
    try:
        return fingerprint([vstbench_version(), versions()])
    except Unknowable:
        return None


def _read_outcome(file: Path) -> Outcome:
    with zipfile.ZipFile(file) as archive:
        rows, names = json.loads(archive.read(INDEX))
        tables = []
        for number, name in enumerate(names):
            stored = io.BytesIO(archive.read(str(number)))
            tables.append((name, pd.read_parquet(stored)))
    return Outcome(rows, tables)


def _write_outcome(outcome: Outcome, stream: BinaryIO) -> None:
    names = [name for name, _ in outcome.tables]
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(INDEX, json.dumps([outcome.rows, names]))
        for number, (_, table) in enumerate(outcome.tables):
            archive.writestr(str(number), table.to_parquet(index=False))


def _script_versions(method: Method) -> Iterator[str]:
    """Of the script that a method runs, and of those of the methods that it is made of."""
    if isinstance(method, External):
        yield script_version(_script_of(method))
    for parameter in method.get_params(deep=False).values():
        if isinstance(parameter, Method):
            yield from _script_versions(parameter)


def _script_of(method: External) -> Path:
    """What any command but a Python or R script runs cannot be followed."""
    words = method.words()
    if len(words) < 2:
        raise Unknowable
    program = Path(words[0])
    script = Path(words[1])
    if not program.name.startswith(("python", "Rscript")) or script.suffix.lower() not in CODE:
        raise Unknowable
    return script.resolve()
