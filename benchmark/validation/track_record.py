"""`python -m vstbench.validation.track_record`: the figures of a validation that every verdict quotes."""

import json
from pathlib import Path
from typing import Any

import click
import pandas as pd

from vstbench.catalogue.known_truth import SIMULATED
from vstbench.results.tables import Results
from vstbench.validation.outcomes import mean_over_studies

#: A smaller difference in truth is a tie.
TIE = 0.005


@click.command()
@click.argument("folder", type=Path)
def main(folder: Path) -> None:
    click.echo(json.dumps(records(Results.read(folder).tables["validation"]), indent=2))


def records(by_task: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """By purpose, of the real tasks: how the verdict's pick compares with scanpy's pipeline."""
    real = by_task[by_task["study"] != SIMULATED]
    real = real.assign(gain=real["current_loss"] - real["loss"])
    found = {}
    for purpose, rows in real.groupby("purpose", sort=False):
        means = mean_over_studies(rows, ["gain", "correlation"])
        found[str(purpose)] = {
            "tasks": len(rows),
            "better": int((rows["gain"] > TIE).sum()),
            "worse": int((rows["gain"] < -TIE).sum()),
            "mean_gain": round(means["gain"], 4),
            "correlation": round(means["correlation"], 4),
        }
    return found


if __name__ == "__main__":
    main()
