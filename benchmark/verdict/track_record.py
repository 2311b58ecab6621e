"""How each purpose's advice fared on real data whose truth was known. `make validation` writes the figures."""

import json
from functools import cache
from importlib.resources import files
from typing import Any

from vstbench.verdict.purposes import CLUSTERING, Purpose

FILE = "track_record.json"


def track_record(purpose: Purpose) -> str:
    record = _records()[purpose.name]
    tests = f"{record['tasks']} tests with known real answers"
    if not purpose.judge.predicts_truth:
        return (
            f"In {tests}, this score followed the truth with a correlation of only {record['correlation']:.2f}. "
            "Labels from outside the RNA, such as from sorting, can decide it: give them with --truth."
        )
    truth = "neighbours of the right cell type" if purpose is CLUSTERING else "true markers"
    ties = record["tasks"] - record["better"] - record["worse"]
    return (
        f"In {tests}, this tool's pick beat scanpy in {record['better']}, tied in {ties} and lost in "
        f"{record['worse']}. On average it gave {100 * record['mean_gain']:.0f} more {truth} in every 100. "
        "The tool was designed on those studies, so it may do worse here."
    )


@cache
def _records() -> dict[str, Any]:
    return json.loads(files("vstbench.verdict").joinpath(FILE).read_text("utf-8"))
