"""Tables for the terminal. Names go in as `Text`, so that their brackets are not taken for markup."""

from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from vstbench.catalogue.listing import everything
from vstbench.verdict.findings import ARROWS, Findings


def print_scores(findings: Findings) -> None:
    console = _console()
    for panel in (panel for panels in findings.panels.values() for panel in panels):
        console.print(Text.assemble("\n", (panel.dataset, "bold"), f": {panel.caption}"))
        for methods in _that_fit(panel.methods, console.width - panel.table["metric"].str.len().max() - 3):
            console.print(_scores(panel.brief_table, methods))
    marks = "; * no other method is shown to beat it, controls aside" if len(findings.comparison.intervals) else ""
    console.print(f"↑ higher is better; ↓ lower is better{marks}; n/a: undefined. The report has the reasons.\n")


def print_claims(claims: pd.DataFrame) -> None:
    table = Table("", "claim", "outcome", "measured", box=box.SIMPLE_HEAD, pad_edge=False)
    styles = {"reproduced": "green", "not reproduced": "red", "not run": "dim"}
    for row in claims.itertuples():
        outcome = Text(row.outcome + ", borderline" * bool(row.borderline), styles[row.outcome])
        table.add_row(row.id, Text(row.claim), outcome, Text(row.message if pd.isna(row.measured) else row.measured))
    if len(claims):
        _console().print(table)
        _console().print(", ".join(f"{count} {outcome}" for outcome, count in claims["outcome"].value_counts().items()))


def print_validation(summary: pd.DataFrame) -> None:
    headings = {
        "tasks": "tasks",
        "studies": "studies",
        "loss": "the pick loses",
        "current_loss": "scanpy loses",
        "best_fixed_loss": "the best fixed pipeline loses",
        "correlation": "correlation",
        "correlation_left_out": "with its study left out",
        "correlation_at_fixed_components": "at fixed components",
        "worst_cheat_loss": "a winning cheat loses",
    }
    table = Table("purpose", "data", *headings.values(), box=box.SIMPLE_HEAD, pad_edge=False)
    for row in summary.to_dict("records"):
        numbers = ["" if pd.isna(row[column]) else f"{round(row[column], 3):g}" for column in headings]
        table.add_row(row["purpose"], row["data"], *numbers)
    _console().print(table)
    _console().print(
        "A loss is of truth, against the best candidate. A correlation is Spearman's, of the score that saw no truth "
        "with the truth. Both are averaged within studies first."
    )


def print_catalogue() -> None:
    for kind, entries in groupby(everything(), attrgetter("kind")):
        table = Table(f"{kind.capitalize()}s", "", box=box.SIMPLE_HEAD, pad_edge=False)
        table.columns[0].no_wrap = True
        for entry in entries:
            name = f"{entry.name}. " if entry.name else ""
            parameters = f"\n[{entry.parameters}]" if entry.parameters else ""
            table.add_row(Text(entry.spec), Text.assemble((name, "bold"), entry.about, (parameters, "dim")))
        _console().print(table)


def _console() -> Console:
    console = Console(highlight=False)
    return console if console.is_terminal else Console(highlight=False, width=160)


def _that_fit(methods: list[str], width: int) -> Iterator[list[str]]:
    """Runs of methods whose columns fit the terminal, so that no name or number is cut short."""
    run: list[str] = []
    for method in methods:
        if run and sum(max(len(name), 6) + 2 for name in [*run, method]) > width:
            yield run
            run = []
        run.append(method)
    yield run


def _scores(table: pd.DataFrame, methods: list[str]) -> Table:
    shown = Table(box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1), pad_edge=False, show_edge=False)
    shown.add_column("metric", no_wrap=True)
    for method in methods:
        shown.add_column(Text(method), justify="right", overflow="fold")
    for (metric, part), row in table.groupby(["metric", "part"], sort=False):
        own = {c.method: Text(c.text + "*", "bold green") if c.best else Text(c.text + " ") for c in row.itertuples()}
        name = f"  {part}" if part else f"{metric} {ARROWS[row['better'].max()]}"
        shown.add_row(Text(name), *(own.get(method, "") for method in methods))
    shown.add_row()
    return shown
