"""The tables of a run, and their parquet form."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

FORMAT_VERSION = 1
METADATA_KEY = b"vstbench"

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
}


@dataclass(frozen=True)
class Results:
    scores: pd.DataFrame
    details: dict[str, pd.DataFrame]
    provenance: dict[str, Any]

    @classmethod
    def of(cls, outcomes: Iterable[Any], provenance: dict[str, Any]) -> "Results":
        rows, parts = [], defaultdict(list)
        for outcome in outcomes:
            rows += [dict.fromkeys(SCORE_COLUMNS) | row for row in outcome.rows]
            for name, table in outcome.tables:
                parts[name].append(table)
        details = {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}
        return cls(pd.DataFrame(rows).astype(SCORE_COLUMNS), details, provenance)

    def write_tables(self, folder: Path, other_files: Iterable[str]) -> None:
        """Every table carries the provenance, and the list of the run's files."""
        tables = {f"{name}.parquet": table for name, table in {"scores": self.scores, **self.details}.items()}
        for file, table in tables.items():
            write_table(table, folder / file, {**self.provenance, "files": [*tables, *other_files]})


def write_table(frame: pd.DataFrame, path: Path, metadata: dict[str, Any]) -> None:
    table = pa.Table.from_pandas(frame, preserve_index=False)
    # A column of messages that happens to be empty is still text.
    schema = pa.schema([f.with_type(pa.string()) if pa.types.is_null(f.type) else f for f in table.schema])
    text = json.dumps(plain({"format_version": FORMAT_VERSION, **metadata}))
    pq.write_table(table.cast(schema.with_metadata({**table.schema.metadata, METADATA_KEY: text})), path)


def read_metadata(path: Path) -> dict[str, Any]:
    """What `write_table` stored; empty for any other file."""
    try:
        return json.loads((pq.read_schema(path).metadata or {})[METADATA_KEY])
    except (OSError, KeyError, ValueError):
        return {}


def plain(value: Any) -> Any:
    """As strict JSON, which has no infinity."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    is_plain = value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
    return value if is_plain else str(value)
