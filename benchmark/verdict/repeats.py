"""A metric's scores as repeats of one experiment, and how far their mean may be from what it estimates."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import t

from vstbench import catalogue
from vstbench.results.tables import GIVEN, SIMULATED, SPLIT, SUBSAMPLE

LEVEL = 0.95
#: Of a score's size. Smaller differences are rounding, however steady they are.
ROUNDING = 1e-5
#: What the replicates of each origin are called.
KINDS = {SPLIT: "splits", SUBSAMPLE: "subsamples", SIMULATED: "draws"}
FAILED = "failed"


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Repeats:
    """One metric, or one part of it, on one data set."""

    dataset: str
    metric: str
    part: str
    better: str
    #: One of `KINDS`, or empty where the data set was only scored as given.
    kind: str
    #: Replicates by methods, of those that have a value in every replicate.
    values: pd.DataFrame
    #: The other methods, each with the status and the reason that keep it out.
    lacking: dict[str, tuple[str, str]]
    #: The smallest step that the score can take.
    resolution: float
    cells: int
    #: The variance that all repeats share, as a multiple of their own.
    shared_error: float
    #: The rows of the scores that `values` are from.
    rows: pd.DataFrame

    @property
    def bounds(self) -> tuple[float, float]:
        metric = catalogue.metrics().get(plain_name(self.metric))
        return (-np.inf, np.inf) if metric is None else metric.bounds

    def interval(self, values: pd.Series) -> Interval:
        """Of the mean of one method's scores, inside the range of the score."""
        return self._within(values.to_numpy(), *self.bounds)

    def difference(self, first: pd.Series, second: pd.Series) -> Interval:
        """Of the mean of their paired differences, inside the range that those can have."""
        least, most = self.bounds
        rounding = ROUNDING * max(np.abs(first.to_numpy()).mean(), np.abs(second.to_numpy()).mean()) + 1e-9
        return self._within(first.to_numpy() - second.to_numpy(), least - most, most - least, rounding)

    def _within(self, values: np.ndarray, least: float, most: float, narrowest: float = 0) -> Interval:
        """Student's. A score that counts things also has the variance of its own rounding, or repeats that happen
        to agree would give an interval of no width."""
        mean = float(values.mean())
        if len(values) < 2:
            return Interval(mean, np.nan, np.nan)
        variance = values.var(ddof=1) + self.resolution**2 / 12
        error = np.sqrt(variance * (1 / len(values) + self.shared_error))
        reach = max(_quantile(len(values) - 1) * error, narrowest)
        return Interval(mean, max(mean - reach, min(least, mean)), min(mean + reach, max(most, mean)))


def repeats_of(rows: pd.DataFrame) -> Iterator[Repeats]:
    """From the rows that score all cells of one data set."""
    for (metric, part), of_part in with_parts(rows).groupby(["metric", "part"], sort=False):
        yield _repeats(str(metric), str(part), of_part)


def with_parts(scores: pd.DataFrame) -> pd.DataFrame:
    """With a further row for each part of a metric, after its own. A `part` is empty for the metric itself."""
    frames = []
    for _, rows in scores.assign(part="").groupby(["dataset", "metric"], sort=False):
        frames.append(rows)
        parts = pd.DataFrame([json.loads(text) for text in rows["parts"].fillna("{}")], rows.index)
        for part in parts:
            frames.append(rows.assign(part=part, value=parts[part]))
    return pd.concat(frames, ignore_index=True)


def plain_name(metric: str) -> str:
    """Without its parameters."""
    return metric.partition("[")[0]


def _repeats(metric: str, part: str, rows: pd.DataFrame) -> Repeats:
    repeated = _fixed_replicates(rows)
    values = repeated.pivot(index="replicate", columns="method", values="value")
    values = values.reindex(columns=rows["method"].unique())
    # A replicate in which no method has a score says nothing of any, unless most are so.
    is_scored = values.notna().any(axis=1)
    if is_scored.mean() > 0.5:
        values = values[is_scored]

    lacking = dict.fromkeys(values.columns[values.isna().any()], ("not run", "it lacks some of the replicates"))
    in_use = repeated[repeated["replicate"].isin(values.index)]
    # A failure counts wherever it was, and outweighs an undefined score.
    for faults in in_use[in_use["status"] == "undefined"], rows[rows["status"] == FAILED]:
        for fault in faults.drop_duplicates("method").itertuples():
            lacking[fault.method] = (fault.status, fault.message or "")

    directions = rows["better"].dropna()
    cells = repeated["cells_measured"].dropna()
    return Repeats(
        dataset=rows["dataset"].iloc[0],
        metric=metric,
        part=part,
        better=directions.iloc[0] if len(directions) else "",
        kind=KINDS[repeated["origin"].iloc[0]] if len(repeated) else "",
        values=values.drop(columns=list(lacking)),
        lacking=lacking,
        resolution=float(np.nan_to_num(repeated["resolution"].max())),
        cells=round(cells.median()) if len(cells) else 0,
        shared_error=_shared_error(rows),
        rows=in_use,
    )


def _fixed_replicates(rows: pd.DataFrame) -> pd.DataFrame:
    """Those of the first method, so that a method that is merged in later changes no score of another.

    A file as given is no repeat. Nor is a subsample that holds all of its cells.
    """
    repeated = rows[rows["origin"] != GIVEN]
    if repeated.empty or _shared_error(rows) == np.inf:
        return repeated[:0]
    of_first = repeated.loc[repeated["method"] == repeated["method"].iloc[0], "replicate"]
    return repeated[repeated["replicate"].isin(of_first)]


def _shared_error(rows: pd.DataFrame) -> float:
    """Subsamples of `m` of a file's `n` cells share its sampling error, which is at most `m / (n - m)` times their
    variance, however many there are (Nadeau and Bengio 2003). Splits and draws are independent."""
    drawn = rows.loc[rows["origin"] == SUBSAMPLE, "cells"].dropna()
    given = rows.loc[rows["origin"] == GIVEN, "cells"].dropna()
    if drawn.empty:
        return 0
    if given.empty:
        return 1
    left_out = given.max() - drawn.max()
    return float(drawn.max() / left_out) if left_out > 0 else np.inf


@cache
def _quantile(degrees: int) -> float:
    return float(t.isf((1 - LEVEL) / 2, degrees))
