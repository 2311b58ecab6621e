"""The advice in the terminal."""

import shlex

import click
import pandas as pd
import pytest

import vstbench as vb
from vstbench.reporting.summary import summary_lines
from vstbench.results.merging import as_results
from vstbench.verdict.findings import Findings


@pytest.fixture(scope="module")
def results():
    """With a truth, more purposes get advice, which is the most that one data set has to say."""
    data = "rare[cells=400,genes=2600,size=12]"
    metrics = "known.purity,known.markers,known.rare,depth.injected"
    return as_results(vb.run(data, "raw,pearson", metrics, truth="cell_type", current="raw", replicates=3))


@pytest.mark.parametrize("n_datasets", [1, 4, 12])
def test_it_fits_one_screen(results, n_datasets):
    names = [f"data {number}\x1b[2J" for number in range(n_datasets)]
    scores = pd.concat([results.scores.assign(dataset=name) for name in names], ignore_index=True)
    (record,) = results.provenance["datasets"]
    provenance = results.provenance | {"datasets": [record | {"name": name} for name in names]}
    findings = Findings(vb.Results({"scores": scores}, provenance))
    lines = summary_lines(findings)
    assert not any("\x1b[2J" in line for line in lines)

    lines = list(map(click.unstyle, lines))
    assert len(lines) <= 36 and max(map(len, lines)) <= 100
    text = " ".join(" ".join(lines).split())
    advised = [advice for advice in findings.advice[:4] if advice.pipeline]
    assert len(advised) >= 2 and all(advice.headline in text and advice.in_numbers in text for advice in advised)
    assert ("The report has the rest" in text) == (n_datasets == 12)


def test_a_long_command_can_be_copied(results):
    (record,) = results.provenance["datasets"]
    path = "/".join(["a long --method name"] * 3)
    provenance = results.provenance | {"datasets": [record | {"typed": [path], "made": [False]}]}
    text = "\n".join(summary_lines(Findings(vb.Results(results.tables, provenance))))
    first, second = text.partition("$ ")[2].splitlines()[:2]
    assert first.endswith("\\")
    assert shlex.split(first.removesuffix("\\") + second)[:4] == ["vstbench", "transform", path, "--method"]
