"""The record that `transform` stores with its result: what made it, and whether it still holds."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from vstbench.applying.reduction import Reduction
from vstbench.datasets.base.errors import InputError, listing, log
from vstbench.datasets.contents.logged import RECORD
from vstbench.datasets.contents.parts import Contents
from vstbench.datasets.counts.groups import column_of, has_column
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.base import Method
from vstbench.methods.storage import loading, saving
from vstbench.results.tables import plain

#: New components replace the old ones, with all that describes those.
COMPONENTS = ("obsm/X_pca", "varm/PCs", "uns/pca", f"uns/{RECORD}")

_REMEDY = "transform the present cells again"


def make_room(contents: Contents, names: Iterable[str]) -> None:
    """Set aside whatever has these names, and the parts of an earlier result that would pass for the next one's."""
    stale = []
    if has_record(contents):
        stale += str(contents.uns[RECORD].get("written", "")).split()
    projection = contents.uns.get("projection")
    if isinstance(projection, Mapping) and "missing_genes" in projection:
        stale += ["uns/projection", "obsm/confidences"]
    for key in dict.fromkeys([*names, *stale]):
        group, name = key.split("/")
        contents.set_aside(group, name)
    if "neighbors" in contents.uns:
        log.warning("The neighbour graph in the input is not of the new components; compute it again")


def record_of(model: Method, reduction: Reduction, counts: Counts) -> dict[str, Any]:
    """The fit and its options, and enough of the cells to notice when they change."""
    record: dict[str, Any] = {
        "parameters": json.dumps(plain(model.settings())),
        "reduction": json.dumps(plain(asdict(reduction))),
        "cells": counts.cells.astype(str).to_numpy(object),
        "depth": counts.depth,
        "columns": json.dumps({name: _digest(counts, name) for name in model.columns_used(counts)}),
    }
    try:
        record["model"] = saving.packed(model)
    except InputError as error:  # a plug-in's fit may not be fit to save, and its results are still worth having
        record["unsaved"] = str(error)
    return record


def has_record(contents: Contents) -> bool:
    record = contents.uns.get(RECORD)
    return isinstance(record, Mapping) and "cells" in record


def recorded(contents: Contents, counts: Counts, plug_ins: Iterable[Method]) -> tuple[Method, Reduction]:
    """What made a stored result, provided that its cells are still the same."""
    if not has_record(contents):
        raise InputError(
            "this is not a saved model or reference, and holds no result with a model; transform writes one"
        )
    record = contents.uns[RECORD]
    _require_same_cells(record, counts)
    for name, digest in json.loads(record["columns"]).items():
        if not has_column(counts.obs, name) or _digest(counts, name) != digest:
            raise InputError(f"the column {name!r} has changed since the result was stored: {_REMEDY}")
    if "model" not in record:
        raise InputError(record["unsaved"])
    model = loading.unpacked(record["model"], plug_ins)
    return model, Reduction(**json.loads(record["reduction"]))


def _require_same_cells(record: Mapping[str, Any], counts: Counts) -> None:
    stored = pd.Index(record["cells"])
    present = counts.cells.astype(str)
    if not stored.equals(present):
        differences = {"went": stored.difference(present), "came": present.difference(stored)}
        changes = [f"{listing(cells, 2)} {how}" for how, cells in differences.items() if len(cells)]
        change = "; ".join(changes) or "reordered"
        raise InputError(f"the cells have changed since the result was stored ({change}): {_REMEDY}")
    has_changed = ~np.isclose(counts.depth, record["depth"], rtol=1e-6)
    if has_changed.any():
        cells = listing(present[has_changed], 2)
        raise InputError(f"the counts of {cells} have changed since the result was stored: {_REMEDY}")


def _digest(counts: Counts, column: str) -> str:
    text = "\0".join(map(str, column_of(counts.obs, column, "model")))
    return hashlib.sha256(text.encode()).hexdigest()
