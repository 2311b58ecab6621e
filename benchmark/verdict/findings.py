"""Scores averaged over replicates, in the shape that the terminal, the page and the figures all show."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from vstbench.analysing.switch import Diff, stored_diffs
from vstbench.catalogue.names import Names
from vstbench.metrics.pipeline_space import COMPONENTS_SUFFIX
from vstbench.results.tables import GIVEN, VERDICT_TABLES, Results
from vstbench.verdict.advice import Advice, Topic
from vstbench.verdict.comparison import Comparison, compare, controls_of
from vstbench.verdict.purposes import CLUSTERING
from vstbench.verdict.repeats import KINDS, with_parts
from vstbench.verdict.standings import RECOMMENDED

ARROWS = {"higher": "↑", "lower": "↓", "": ""}
CELL = ["metric", "part", "method"]


@dataclass(frozen=True, eq=False)
class Panel:
    """Rows of one data set. Those of each metric may be averaged: a file as given is never pooled with replicates."""

    dataset: str
    caption: str
    scores: pd.DataFrame
    controls: list[str]
    #: Those of these rows, if they have any.
    intervals: pd.DataFrame
    differences: pd.DataFrame

    @property
    def methods(self) -> list[str]:
        return list(self.scores["method"].unique())

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each metric, part and method, with `value`, `reach`, `text`, `better`, `place` and `best`.

        Without an interval, a mean is shown only where every replicate has a value: that of the replicates that
        happened to work would flatter. With intervals, a method's place is the share of the others that beat it,
        and only then is any marked as `best`.
        """
        rows = with_parts(self.scores).fillna({"better": ""})
        rows["status"] = pd.Categorical(rows["status"], ["ok", "undefined", "failed"], ordered=True)
        table = (
            rows.groupby(CELL, sort=False)
            .agg(value=("value", "mean"), status=("status", "max"), better=("better", "max"))
            .reset_index()
        )
        ends = ["mean", "low", "high"]
        table = table.merge(self.intervals[[*CELL, *ends]].astype(dict.fromkeys(ends, float)), "left")
        table["status"] = table["status"].astype(str).where(table["mean"].isna(), "ok")
        table["value"] = table["mean"].fillna(table["value"]).where(table["status"] == "ok")
        table["reach"] = np.maximum(table["high"] - table["mean"], table["mean"] - table["low"]).round(12)
        table["text"] = [_text(*cell) for cell in zip(table["value"], table["status"], strict=True)]
        table["margin"] = [f" ± {_text(reach, 'ok')}" if np.isfinite(reach) else "" for reach in table["reach"]]
        table["row"] = table["metric"] + np.where(table["part"] == "", "", ": " + table["part"])
        # Values that are shown as equal rank as equal. Controls anchor a row, and do not compete in it.
        merit = pd.to_numeric(table["text"], errors="coerce") * np.where(table["better"] == "higher", 1, -1)
        by_row = merit.mask(table["method"].isin(self.controls)).groupby(table["row"])
        beaten = by_row.rank(method="min", ascending=False) - 1
        has_intervals = table["reach"].notna().groupby(table["row"]).transform("any")
        beaten = beaten.mask(has_intervals, self._losses(table).where(beaten.notna() & table["reach"].notna()))
        table["place"] = beaten / (by_row.transform("count") - 1).clip(lower=1)
        table["best"] = has_intervals & (beaten == 0) & (beaten.groupby(table["row"]).transform("max") > 0)
        return table.drop(columns="mean")

    @property
    def brief_table(self) -> pd.DataFrame:
        """Without the rows for each number of components."""
        return self.table[~self.table["part"].str.endswith(COMPONENTS_SUFFIX)]

    def _losses(self, table: pd.DataFrame) -> pd.Series:
        decided = self.differences.dropna(subset="ahead")
        losers = decided.assign(method=decided["first"].mask(decided["ahead"] == decided["first"], decided["second"]))
        return table[CELL].merge(losers.groupby(CELL).size().reset_index(name="n"), "left")["n"].fillna(0)


@dataclass(frozen=True, eq=False)
class Findings:
    """Results, with what is worked out from them once."""

    results: Results

    @cached_property
    def comparison(self) -> Comparison:
        return compare(self.results)

    @cached_property
    def advice(self) -> list[Advice]:
        """By data set; within one, the purposes that have a recommendation come first."""
        places = {dataset: place for place, dataset in enumerate(self.datasets)}
        advice = map(self._with_switch, self.comparison.advice)
        return sorted(advice, key=lambda each: (places[each.dataset], each.pipeline is None))

    @cached_property
    def names(self) -> Names:
        return Names(self.results.provenance)

    @cached_property
    def switches(self) -> dict[str, Diff]:
        """By data set, what the advised switch would change. A merge may have changed the advice since it was run."""
        verdict = self.comparison.verdict
        rows = verdict[verdict["purpose"] == CLUSTERING.name].set_index("dataset")
        current = rows.loc[rows["is_current"].fillna(False), "method"]
        recommended = rows.loc[rows["standing"] == RECOMMENDED, "method"]
        switches = {}
        for diff in stored_diffs(self.results):
            if (diff.before, diff.after) == (current.get(diff.dataset), recommended.get(diff.dataset)):
                switches[diff.dataset] = diff
        return switches

    def with_verdict(self) -> Results:
        """The results, with the tables of the comparison beside their own."""
        added = {name: getattr(self.comparison, name) for name in VERDICT_TABLES}
        return Results(self.results.tables | added, self.results.provenance)

    @property
    def datasets(self) -> list[str]:
        scores = self.results.scores
        return list(scores.loc[scores["sample"].isna(), "dataset"].unique())

    @cached_property
    def panels(self) -> dict[str, list[Panel]]:
        """For each data set. Its last has every metric; any before it has those with replicates as given."""
        return {name: self._panels(name) for name in self.datasets}

    @cached_property
    def single_samples(self) -> list[Panel]:
        rows = self.results.scores.dropna(subset="sample")
        return [self._panel(str(name), own) for (name, _), own in rows.groupby(["dataset", "origin"], sort=False)]

    def reasons(self, status: str) -> pd.DataFrame:
        """The messages behind one status, each once for a data set, with the methods and metrics that it concerns."""
        rows = self.results.scores[self.results.scores["status"] == status]
        table = rows.groupby(["dataset", "method", "message"], sort=False)["metric"].unique().map(tuple).reset_index()
        return table.groupby(["dataset", "message", "metric"], sort=False)["method"].agg(methods=tuple).reset_index()

    def _with_switch(self, advice: Advice) -> Advice:
        """With what it would do to the clusters, which no score tells."""
        switch = self.switches.get(advice.dataset)
        if switch is None or advice.purpose != CLUSTERING.name:
            return advice
        cost = f"{switch.loss_of_steadiness} {advice.details.get(Topic.COST, '')}".strip()
        details = advice.details | {Topic.COST: cost, Topic.CHANGES: switch.in_brief}
        return replace(advice, details={topic: details[topic] for topic in Topic if details.get(topic)})

    def _panels(self, name: str) -> list[Panel]:
        scores = self.results.scores
        rows = scores[(scores["dataset"] == name) & scores["sample"].isna()]
        is_given = rows["origin"] == GIVEN
        has_replicates = rows["metric"].isin(rows.loc[~is_given, "metric"])
        beside = rows[is_given & has_replicates]
        main = self._panel(name, rows.drop(beside.index), has_intervals=True)
        return [self._panel(name, beside), main] if len(beside) else [main]

    def _panel(self, name: str, rows: pd.DataFrame, has_intervals: bool = False) -> Panel:
        tables = (
            self._own(table, name if has_intervals else None)
            for table in (self.comparison.intervals, self.comparison.differences)
        )
        return Panel(name, _caption(rows), rows, controls_of(self.results), *tables)

    @staticmethod
    def _own(table: pd.DataFrame, name: str | None) -> pd.DataFrame:
        return table[table["dataset"] == name]


def _caption(rows: pd.DataFrame) -> str:
    """What the rows are the means of. If that differs between metrics, each kind names its families."""
    by_metric = rows.groupby("metric", sort=False).agg(
        origin=("origin", "first"), count=("replicate", "nunique"), cells=("cells", "mean"), genes=("genes", "mean")
    )
    kinds = by_metric.groupby(["origin", "count"], sort=False)
    captions = []
    for (origin, count), metrics in kinds:
        if origin == GIVEN:
            caption = "as given"
        elif count > 1:
            caption = f"mean of {count} {KINDS[origin]}"
        else:
            caption = f"one {KINDS[origin].removesuffix('s')}"
        if metrics["cells"].notna().any():
            caption += f", {metrics['cells'].mean():,.0f} cells x {metrics['genes'].mean():,.0f} genes"
        if len(kinds) > 1:
            caption += f" ({', '.join(dict.fromkeys(name.partition('.')[0] for name in metrics.index))})"
        captions.append(caption)
    return "; ".join(captions)


def _text(value: float, status: str) -> str:
    if status != "ok" or np.isnan(value):
        return "failed" if status == "failed" else "n/a"
    return (
        "0"
        if value == 0
        else f"{value:.0f}"
        if abs(value) >= 100
        else f"{value:.3f}"
        if abs(value) >= 0.0005
        else f"{value:.0e}"
    )
