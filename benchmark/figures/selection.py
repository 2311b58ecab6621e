"""The results that a figure shows: some methods of one data set."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from vstbench.datasets.base.errors import InputError, Undefined, unknown
from vstbench.figures.appearance import Keys, looks
from vstbench.results.merging import as_results
from vstbench.results.tables import KEY, Results
from vstbench.verdict.findings import Findings, Panel

type Run = str | os.PathLike[str] | Results | pd.DataFrame
#: A report passes its `Findings`, so that they are not worked out again for each figure.
type ResultsLike = Run | Sequence[Run] | Findings


@dataclass(frozen=True)
class View:
    """Some methods of one data set."""

    findings: Findings
    dataset: str
    methods: list[str]

    @property
    def panel(self) -> Panel:
        """The data set's scores, with their intervals and the differences between methods."""
        return self.findings.panels[self.dataset][-1]

    def keys_for(self, table: pd.DataFrame) -> Keys:
        """The looks of a table's methods. Markers go by all chosen methods, so that they agree between figures."""
        keys = looks(self.methods)
        return {method: keys[method] for method in table["method"].unique()}

    def rows_of(self, table: pd.DataFrame, needs: str) -> pd.DataFrame:
        """The chosen methods' rows. If there are none, the error says what the figure `needs`."""
        rows = table[table["method"].isin(self.methods)]
        if not len(rows):
            raise Undefined(f"this figure needs {needs}, which these results lack for {self.dataset}")
        return rows

    def detail(self, name: str, metric: str, first_only: bool = False) -> pd.DataFrame:
        """A finer table's rows for a file as given or a simulation's draws; of its first metric, if several fill it."""
        table = self.findings.results.tables.get(name, pd.DataFrame(columns=[*KEY, "origin"]))
        is_wanted = (table["replicate"] == 0) if first_only else (table["origin"] != "subsample")
        table = table[is_wanted]
        table = table[(table["dataset"] == self.dataset) & table["metric"].astype(str).str.startswith(metric)]
        table = self.rows_of(table, needs=f"the table {name}, of {metric} in a folder of results")
        return table[table["metric"] == table["metric"].iloc[0]].drop(columns=["metric", "origin"])


def select(
    results: ResultsLike, dataset: str | None, methods: Sequence[str] | None, of_all_datasets: bool = False
) -> View:
    """Check a figure's arguments. Of several data sets one must be named, unless the figure shows them all."""
    findings = results if isinstance(results, Findings) else Findings(as_results(results))
    if dataset is None and len(findings.datasets) > 1 and not of_all_datasets:
        raise InputError(f"name the data set to draw: {', '.join(findings.datasets)}")
    dataset = dataset or findings.datasets[0]
    if dataset not in findings.datasets:
        raise unknown("data set", dataset, findings.datasets)

    known = list(findings.results.scores["method"].unique())
    if methods is None:
        return View(findings, dataset, known)
    chosen = [methods] if isinstance(methods, str) else list(methods)
    for method in chosen:
        if method not in known:
            raise unknown("method", method, known)
    return View(findings, dataset, chosen)
