"""The page's tables, shaped so that its templates only have to write them out."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vstbench.analysing.fates import GAINED, LOST
from vstbench.analysing.switch import Diff
from vstbench.verdict.advice import Advice
from vstbench.verdict.findings import Findings, Panel


class Family(NamedTuple):
    """The scores of one family of metrics."""

    name: str
    #: A row of a panel's table for each.
    columns: list[Any]
    #: For each method and column, its cell of each panel, from the last panel. The best method comes first.
    rows: dict[str, list[list[Any]]]


class MarkerChange(NamedTuple):
    before: int
    after: int
    gained: list[str]
    lost: list[str]


def standings(findings: Findings, advice: Advice) -> list[Any]:
    """The verdict's rows for one purpose, the highest score first."""
    verdict = findings.comparison.verdict.dropna(subset="method")
    rows = verdict[(verdict["dataset"] == advice.dataset) & (verdict["purpose"] == advice.purpose)]
    rows = rows.fillna({"is_current": False}).sort_values("score", ascending=False, kind="stable")
    return list(rows.itertuples())


def families(panels: list[Panel]) -> Iterator[Family]:
    cells = [{(cell.row, cell.method): cell for cell in panel.table.itertuples()} for panel in reversed(panels)]
    table = pd.concat([panel.table for panel in reversed(panels)])
    for family, scores in table.groupby(table["metric"].str.partition(".")[0], sort=False):
        columns = list(scores.drop_duplicates("row").itertuples())
        rows = {}
        for method in _best_first(scores):
            rows[method] = [[own.get((column.row, method)) for own in cells] for column in columns]
        yield Family(str(family), columns, rows)


def genes_changed(diff: Diff, change: str) -> list[str]:
    return list(diff.genes.loc[diff.genes["change"] == change, "gene"])


def marker_changes(diff: Diff) -> Iterator[MarkerChange]:
    for _, rows in diff.markers.groupby(["cluster_before", "cluster_after"]):
        gained, lost = (list(rows.loc[rows["change"] == change, "gene"]) for change in (GAINED, LOST))
        yield MarkerChange(rows["cluster_before"].iloc[0], rows["cluster_after"].iloc[0], gained, lost)


def _best_first(scores: pd.DataFrame) -> list[str]:
    """The methods, by the family's first score."""
    first = scores[scores["row"] == scores["row"].iloc[0]].drop_duplicates("method")
    merit = first["value"] * np.where(first["better"] == "higher", 1, -1)
    ranked = first.assign(merit=merit).sort_values("merit", ascending=False, kind="stable")["method"]
    return list(dict.fromkeys([*ranked, *scores["method"]]))
