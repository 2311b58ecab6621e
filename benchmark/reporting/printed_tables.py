"""The verdict and the scores as tables for a spreadsheet or a manuscript."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from vstbench.results.exporting import export
from vstbench.verdict.findings import ARROWS, Findings

VERDICT_COLUMNS = ["dataset", "purpose", "method", "standing", "score", "gain", "gain_low", "gain_high"]
SCORE_COLUMNS = ["metric", "part", "method", "value", "reach", "status"]
FORMS = {"csv": "csv", "md": "markdown", "tex": "latex"}


def write_printed_tables(findings: Findings, folder: Path, stems: Mapping[str, str]) -> None:
    """`stems` has the start of each data set's file names."""
    folder.mkdir(exist_ok=True)
    for dataset, stem in stems.items():
        table = findings.panels[dataset][-1].table
        numbers = table[SCORE_COLUMNS].rename(columns={"reach": "half_width"})
        _write(folder / f"{stem}scores", _metrics_by_methods(table), for_csv=numbers)
    verdict = findings.comparison.verdict.dropna(subset="method")[VERDICT_COLUMNS]
    _write(folder / "verdict", verdict, for_csv=verdict)


def _metrics_by_methods(table: pd.DataFrame) -> pd.DataFrame:
    table = table.assign(text=table["text"] + table["margin"], row=table["row"] + " " + table["better"].map(ARROWS))
    wide = table.pivot(index="row", columns="method", values="text")
    return wide.loc[table["row"].unique(), table["method"].unique()].rename_axis(index="metric", columns=None)


def _write(stem: Path, table: pd.DataFrame, for_csv: pd.DataFrame) -> None:
    for extension, form in FORMS.items():
        Path(f"{stem}.{extension}").write_text(export(for_csv if form == "csv" else table, form), "utf-8")
