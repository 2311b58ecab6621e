"""How each purpose's advice fared on real data whose truth was known. `make validation` writes the figures."""

import json
from functools import cache
from importlib.resources import files
from typing import Any

from vstbench.verdict.purposes import CLUSTERING, Purpose

FILE = "track_record.json"


def track_record(purpose: Purpose) -> str:
    record = _records()[purpose.name]
    tests = f"{record['tasks']} tests on real data with known answers"
    if not purpose.judge.predicts_truth:
        return (
            f"In {tests}, this score followed the truth with a correlation of only {record['correlation']:.2f}. "
            "Labels from outside the RNA, such as from sorting, can decide it: give them with --truth."
        )
    truth = (
        "share of a cell's neighbours that are of its true type" if purpose is CLUSTERING else "precision of markers"
    )
    return (
        f"In {tests}, such advice beat scanpy's pipeline in {record['better']} and did worse in {record['worse']}. "
        f"On average, the {truth} rose by {100 * record['mean_gain']:.0f} points."
    )


@cache
def _records() -> dict[str, Any]:
    return json.loads(files("vstbench.verdict").joinpath(FILE).read_text("utf-8"))
