"""The tables of a run, and their parquet form."""

import json
import math
import os
import platform
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from vstbench.datasets.base.errors import InputError, listing, log, one_line
from vstbench.results.planted_kinds import with_parts_column

FORMAT_VERSION = 2
#: Raised whenever a built-in method or metric keeps its name and changes its meaning.
#: Under definitions 1, the logarithms ranked genes by variance. Under 2, held-out likeness was over all genes.
DEFINITIONS = 4
#: The kinds of replicate, in the column `origin`.
GIVEN, SUBSAMPLE, SPLIT, SIMULATED = "given", "subsample", "split", "simulated"
#: A folder of results has one of these: a run's, that of `reproduce`, that of `validate`, or that of `diff`.
MAIN_TABLES = ("scores.parquet", "claims.parquet", "validation.parquet", "diff.parquet")
#: Those that are worked out from the scores.
VERDICT_TABLES = ("verdict", "intervals", "differences")
RESERVED_TABLES = ("scores", "claims", "validation", "diff", *VERDICT_TABLES)
#: The table of the numbers that the methods' parameters came to.
SETTINGS_USED = "settings_used"
#: The tables of a switch between two pipelines have names that start so, and these columns first.
DIFF_PREFIX = "diff_"
DIFF_KEY = ["dataset", "before", "after"]
PACKAGES = ("vstbench", "numpy", "scipy", "numba", "pandas", "scikit-learn", "anndata")
METADATA_KEY = b"vstbench"

#: The columns that identify a measurement.
KEY = ["dataset", "method", "metric", "replicate"]
SCORE_COLUMNS = {
    "dataset": object,
    "method": object,
    "metric": object,
    "replicate": "int64",
    "value": "float64",
    "status": object,
    "message": object,
    "origin": object,
    "better": object,
    "cells": "Int64",
    "genes": "Int64",
    "cells_measured": "Int64",
    "sample": object,
    "seed": "UInt64",
    "sha256": object,
    "resolution": "float64",
    "parts": object,
    "by_sample": object,
    "current": object,
    "truth": object,
    "is_control": "boolean",
    "definitions": "Int64",
}

#: A row of the scores, by column.
Row = dict[str, Any]


class Outcome(NamedTuple):
    """What one task adds to the results: its rows of the scores, and its pieces of the finer tables, by name."""

    rows: list[Row]
    tables: list[tuple[str, pd.DataFrame]]


@dataclass(frozen=True, repr=False)
class Results:
    """A folder's tables by name, and how they were made.

    Attributes
    ----------
    tables : dict of str to pandas.DataFrame
        Of a run: `scores`, the finer tables that its metrics filled, and those of the verdict. Of `reproduce`:
        `claims` and `measurements`.
    provenance : dict
        The `seed`, `replicates`, `datasets` and package `versions`. Of a run, also the parameters of its `methods`
        and `metrics`, and which methods are `controls` and which `residuals`.
    scores : pandas.DataFrame
        The table `scores`, with one row for each data set, method, metric and replicate.

    Examples
    --------
    >>> import vstbench as vb
    >>> _ = vb.run("null[cells=100,genes=200]", "raw,log1p", "depth.cell_sum_r2", seed=3, out="example")
    >>> results = vb.Results.read("example")
    >>> print(results.scores["method"].tolist(), results.provenance["seed"])
    ['raw', 'log1p'] 3
    """

    tables: dict[str, pd.DataFrame]
    provenance: dict[str, Any]

    def __repr__(self) -> str:
        datasets = [data["name"] for data in self.provenance.get("datasets", ()) if "name" in data]
        of_data = f" on {listing(datasets, 3)}" if datasets else ""
        return f"<Results{of_data}, with the tables {listing(self.tables, 4)}>"

    def _repr_html_(self) -> str:
        sizes = {name: table.shape for name, table in self.tables.items()}
        table = pd.DataFrame.from_dict(sizes, orient="index", columns=["rows", "columns"])
        return f"<code>{escape(repr(self))}</code>{table.to_html()}"

    @property
    def scores(self) -> pd.DataFrame:
        """The table `scores`, with one row for each data set, method, metric and replicate."""
        return self.tables["scores"]

    @classmethod
    def read(cls, folder: str | os.PathLike[str]) -> Results:
        """Read what `run` or `reproduce` wrote.

        It runs no code from the folder, and reads no file outside it. A finer table that was deleted is left out.

        Parameters
        ----------
        folder : str or path
            The `out` of the run.

        Returns
        -------
        Results
            The folder's tables and provenance.

        Raises
        ------
        InputError
            If the folder holds no results, a damaged table, or results in a newer format.

        Examples
        --------
        >>> import vstbench as vb
        >>> scores = vb.run("null[cells=100,genes=200]", "raw", "depth.cell_sum_r2", out="example")
        >>> vb.Results.read("example").scores.equals(scores)
        True
        """
        folder = Path(folder).expanduser()
        provenance = folder_metadata(folder)
        if not provenance:
            raise InputError(f"{folder} holds no results: it has no readable {' or '.join(MAIN_TABLES)} of vstbench's")
        stored_format = provenance.pop("format_version", None)
        if stored_format not in range(1, FORMAT_VERSION + 1):
            raise InputError(
                f"{folder} holds results in format {stored_format}; this vstbench reads formats up to "
                f"{FORMAT_VERSION}, so upgrade it"
            )
        tables = _read_tables(folder, provenance.pop("files", []))
        if "scores" in tables:
            tables = with_parts_column(tables, KEY)
            tables["scores"] = _with_seed_and_checksums(tables["scores"], provenance)
        return cls(tables, provenance)

    def write_tables(self, folder: Path) -> None:
        """Write each table as `NAME.parquet`, replacing any file of that name.

        Every table carries the provenance, and the list of the tables and of all else that is in the folder.

        Parameters
        ----------
        folder : pathlib.Path
            A folder that exists, and holds only what belongs to these results.

        Examples
        --------
        >>> import vstbench as vb
        >>> from pathlib import Path
        >>> _ = vb.run("null[cells=100,genes=200]", "raw", "depth.cell_sum_r2", out="example")
        >>> Path("tables_only").mkdir()
        >>> vb.Results.read("example").write_tables(Path("tables_only"))
        >>> vb.Results.read("tables_only").scores.shape
        (1, 22)
        """
        tables = {f"{name}.parquet": table for name, table in self.tables.items()}
        others = [file.relative_to(folder).as_posix() for file in sorted(folder.rglob("*")) if file.is_file()]
        metadata = {**self.provenance, "files": [*tables, *others]}
        for file, table in tables.items():
            write_table(table, folder / file, metadata)


def collect_results(outcomes: Iterable[Outcome], provenance: dict[str, Any]) -> Results:
    """The tasks' rows and pieces, joined into whole tables."""
    rows = []
    pieces = defaultdict(list)
    for outcome in outcomes:
        rows += outcome.rows
        for name, piece in outcome.tables:
            pieces[name].append(piece)
    scores = pd.DataFrame(rows).assign(current=provenance["current"], definitions=DEFINITIONS)
    scores["is_control"] = scores["method"].isin(provenance["controls"])
    scores["truth"] = scores["dataset"].map({data["name"]: data.get("truth") for data in provenance["datasets"]})
    scores = _with_seed_and_checksums(scores, provenance)
    finer_tables = {name: stacked(tables) for name, tables in pieces.items()}
    return Results({"scores": scores, **finer_tables}, provenance)


def versions() -> dict[str, str]:
    """The versions of Python and of the packages that a result depends on.

    Returns
    -------
    dict of str to str
        By name, as every run stores them in its provenance.

    Examples
    --------
    >>> import vstbench as vb
    >>> list(vb.versions())[:3]
    ['python', 'vstbench', 'numpy']
    """
    return {"python": platform.python_version(), **{name: version(name) for name in PACKAGES}}


def circumstances(command: str | None) -> dict[str, Any]:
    """What any provenance says of how and when it was made."""
    return {
        "versions": versions(),
        "commands": [] if command is None else [command],
        "date": datetime.now(UTC).date().isoformat(),
    }


def stacked(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """A plug-in's column that is text for one method and numbers for another becomes text, which can be stored."""
    table = pd.concat(tables, ignore_index=True)
    for name, column in table.items():
        is_mixed = pd.api.types.infer_dtype(column) in ("mixed-integer", "mixed")
        if is_mixed and any(isinstance(value, str) for value in column):
            table[name] = column.map(str, na_action="ignore")
    return table


def typed(scores: pd.DataFrame) -> pd.DataFrame:
    """With every column, of its type. Missing text is None. Tables of format 1 had no column `definitions`."""
    scores = scores.reindex(columns=list(SCORE_COLUMNS)).astype(SCORE_COLUMNS)
    scores["definitions"] = scores["definitions"].fillna(1)
    texts = scores[[name for name, kind in SCORE_COLUMNS.items() if kind is object]]
    return scores.assign(**texts.where(texts.notna(), None))


def write_table(frame: pd.DataFrame, path: Path, metadata: dict[str, Any]) -> None:
    """As parquet, with the metadata as JSON."""
    table = pa.Table.from_pandas(frame, preserve_index=False)
    # A column of messages that happens to be empty is still text.
    fields = [field.with_type(pa.string()) if pa.types.is_null(field.type) else field for field in table.schema]
    text = json.dumps(plain({"format_version": FORMAT_VERSION, **metadata}))
    schema = pa.schema(fields, metadata={**table.schema.metadata, METADATA_KEY: text})
    pq.write_table(table.cast(schema), path)


def folder_metadata(folder: Path) -> dict[str, Any]:
    """What `write_table` stored in the main table; empty for any other folder."""
    for name in MAIN_TABLES:
        with suppress(OSError, KeyError, ValueError):
            metadata = pq.read_schema(folder / name).metadata or {}
            return json.loads(metadata[METADATA_KEY])
    return {}


def plain(value: object) -> Any:
    """As strict JSON, which has no infinity."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    return str(value)


def _with_seed_and_checksums(scores: pd.DataFrame, provenance: dict[str, Any]) -> pd.DataFrame:
    """So that the scores can be merged with others without their folder."""
    scores = typed(scores)
    checksums = {data["name"]: data.get("sha256") for data in provenance["datasets"]}
    return typed(scores.assign(seed=provenance["seed"], sha256=scores["dataset"].map(checksums)))


def _read_tables(folder: Path, files: list[str]) -> dict[str, pd.DataFrame]:
    """Of the files that a folder lists, only those with a plain name, which cannot lead out of it."""
    paths = [folder / file for file in files if re.fullmatch(r"\w+\.parquet", file)]
    absent = [path.stem for path in paths if not path.is_file()]
    if absent:
        log.info("%s lacks the tables %s, so their figures are not drawn", folder, listing(absent, 3))
    tables = {}
    for path in paths:
        if path.stem in absent:
            continue
        try:
            tables[path.stem] = pq.read_table(path).to_pandas()
        except (OSError, ValueError) as error:
            fault = "could not be read" if getattr(error, "errno", None) else "is damaged"
            raise InputError(f"{path} {fault} ({one_line(error)})") from None
    return tables
