"""The results that a figure shows: some methods of one data set, and what they are called."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from vstbench.catalogue.prose import lower_first
from vstbench.datasets.base.errors import InputError, Undefined, unknown
from vstbench.figures.appearance import Keys, looks
from vstbench.figures.wording import distinct
from vstbench.metrics.pipeline_space import COMPONENTS_SUFFIX
from vstbench.results.merging import as_results
from vstbench.results.tables import KEY, Results
from vstbench.verdict.findings import Findings, Panel
from vstbench.verdict.repeats import plain_name
from vstbench.verdict.wording import REPEATS_IN_WORDS

type Run = str | os.PathLike[str] | Results | pd.DataFrame
#: A report passes its `Findings`, so that they are not worked out again for each figure.
type ResultsLike = Run | Sequence[Run] | Findings

#: What follows the name of the method that the user runs now.
CURRENT = " (current)"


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

    def name(self, method: str) -> str:
        """A method's readable name, which no other method of the run has."""
        return self._method_names[method]

    def label(self, method: str) -> str:
        """Its name, and whether it is the one that the user runs now."""
        return self.name(method) + CURRENT if method == self._current else self.name(method)

    def labelled(self, keys: Keys) -> Keys:
        """The methods' looks, for a legend."""
        return {self.label(method): look for method, look in keys.items()}

    def metric_name(self, metric: str, part: str = "") -> str:
        name = self._metric_names[metric]
        return f"{name}: {self.findings.names.part(part)}" if part else name

    def as_run(self, metric: str) -> str:
        """A metric with the parameters that it was run with. Of several, the verdict takes the first."""
        return next(name for name in self.panel.scores["metric"].unique() if plain_name(name) == metric)

    def definition(self, metric: str, where: str = "") -> str:
        """A sentence that says what a score is."""
        opening = f"The score{where} is “{self.metric_name(metric)}”"
        about = self.findings.names.about_metric(metric).removesuffix(".")
        return f"{opening} ({lower_first(about)})." if about else f"{opening}."

    def replicates_of(self, metrics: Iterable[str]) -> str:
        """What their intervals are from, as in `5 draws of the simulation`; empty if they have none."""
        intervals = self.panel.intervals
        kinds = intervals.loc[intervals["metric"].isin(list(metrics)), ["repeats", "repeats_are"]].drop_duplicates()
        return " or ".join(f"{count} {REPEATS_IN_WORDS[kind]}" for count, kind in kinds.itertuples(index=False))

    def on_usual_components(self, rows: pd.DataFrame) -> list[str]:
        """A sentence, if any of these scores may differ from the verdict's, which picks a number of components."""
        table = self.panel.table
        with_choice = table.loc[table["part"].str.endswith(COMPONENTS_SUFFIX), "metric"]
        if not rows.loc[rows["part"] == "", "metric"].isin(with_choice).any():
            return []
        return ["Each method keeps its usual number of principal components, which may not be its best."]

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

    @cached_property
    def _current(self) -> str | None:
        return next(iter(self.findings.results.scores["current"].dropna()), None)

    @cached_property
    def _method_names(self) -> dict[str, str]:
        methods = list(self.findings.results.scores["method"].unique())
        names = [self.findings.names.method(method) for method in methods]
        return dict(zip(methods, distinct(names, methods), strict=True))

    @cached_property
    def _metric_names(self) -> dict[str, str]:
        metrics = list(self.findings.results.scores["metric"].unique())
        names = [self.findings.names.metric(metric) for metric in metrics]
        return dict(zip(metrics, distinct(names, metrics), strict=True))


def on_draws(detail: pd.DataFrame) -> list[str]:
    """A sentence, if a finer table has several draws of a simulation to be averaged."""
    n_draws = detail["replicate"].nunique()
    return [f"The values are means of {n_draws} {REPEATS_IN_WORDS['draws']}."] if n_draws > 1 else []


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
