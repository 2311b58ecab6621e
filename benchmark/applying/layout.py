"""scanpy's layout of a result: logarithms in `X`, the counts in a layer, and no `raw` to be taken in their place."""

from typing import Any

import numpy as np
import pandas as pd

from vstbench.applying.logarithms import Logarithms
from vstbench.datasets.base.errors import log
from vstbench.datasets.checking.gate import Input
from vstbench.datasets.contents import logged, streamed
from vstbench.datasets.contents.parts import FORMER_RAW, Contents, Elements, is_equal, place
from vstbench.datasets.counts.groups import Groups
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.matrix.normalised import Normalised
from vstbench.methods.steps.samples import sample_columns

#: What scanpy's plot of variable genes reads, beside `highly_variable`.
DISPERSIONS = ("var/means", "var/dispersions", "var/dispersions_norm", "uns/hvg")
#: Samples whose scales differ by more than this ratio cannot be compared.
LARGEST_SCALE_RATIO = 1.05


def clear_x(opened: Input) -> None:
    """Move the counts to their layer, and set aside whatever scanpy would take for the logarithms or their base."""
    contents = opened.contents
    layer = contents.layers.get(logged.COUNTS)
    if opened.layer != logged.COUNTS and not _is_the_counts(layer, opened.counts):
        contents.put("layers", logged.COUNTS, contents.X)
    contents.X = None
    contents.set_aside("uns", "log1p")
    if contents.raw:
        _set_raw_aside(contents, opened.counts)


def logarithms_for_x(z: Normalised, counts: Counts) -> Logarithms:
    """The result's own, unless they would keep its samples from being compared."""
    logarithms = Logarithms.of(z, counts)
    if z.model.has_log_markers and any(_scales_differ(logarithms, column) for column in sample_columns(z.model)):
        return Logarithms.of_log1p(counts, f"{z.model.spec} brings each sample to a depth of its own")
    return logarithms


def logs_in_x(logarithms: Logarithms) -> Elements:
    """The new `X`, and the notes in `uns` that say what it is."""
    note = logged.note(logarithms.description, logarithms.survey.fingerprints)
    log.warning("X holds %s. The counts are in %s", logarithms.description, place("layers", logged.COUNTS))
    return {"X": logarithms.matrix, "uns": {"log1p": {"base": None}, logged.RECORD: note}}


def _set_raw_aside(contents: Contents, counts: Counts) -> None:
    """scanpy tests and plots `raw` wherever there is one. `obsm` can hold it, whatever its genes."""
    raw = contents.raw
    contents.raw = {}
    if _adds_nothing(raw, contents.var, counts):
        contents.moved.append(f"raw, which held the counts, is now {place('layers', logged.COUNTS)}")
        return
    contents.put("obsm", FORMER_RAW, raw["X"])
    contents.moved.append(f"raw is now {place('obsm', FORMER_RAW)}, or scanpy would test and plot it in place of X")
    tables = {"var": raw["var"], "varm": raw["varm"]}
    for name, table in tables.items():
        if len(table):
            contents.put("uns", f"{FORMER_RAW}_{name}", table)
            contents.moved.append(f"raw.{name} is now {place('uns', f'{FORMER_RAW}_{name}')}")


def _adds_nothing(raw: Elements, var: pd.DataFrame, counts: Counts) -> bool:
    if raw["varm"] or not raw["var"].index.equals(var.index):
        return False
    has_same_columns = all(is_equal(column, var.get(name)) for name, column in raw["var"].items())
    return has_same_columns and _is_the_counts(raw["X"], counts)


def _is_the_counts(matrix: Any, counts: Counts) -> bool:
    if matrix is None or matrix.dtype.kind not in "iuf":
        return False
    return np.array_equal(streamed.fingerprints(matrix), counts.fingerprints)


def _scales_differ(logarithms: Logarithms, column: str) -> bool:
    """A fit for each sample may bring each to a depth of its own, which would pass for a change in every gene."""
    samples = Groups.of(logarithms.counts.obs, column)
    medians = [np.median(logarithms.survey.totals[cells]) for cells in samples.members]
    return bool(max(medians) > LARGEST_SCALE_RATIO * min(medians))
