"""The advice in the terminal, on one screen."""

import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import groupby
from operator import attrgetter
from textwrap import wrap

import click

from vstbench.datasets.base.errors import listing
from vstbench.reporting.opening import what_you_run
from vstbench.reporting.snippets import COMMAND, snippets
from vstbench.reporting.terminal import print_scores
from vstbench.verdict.advice import Advice, Topic
from vstbench.verdict.findings import Findings

WIDTH = 100
#: With the notices before it and the last line, that is under 40.
MOST_LINES = 36
NO_ADVICE = "There is no recommendation: that needs the metrics of heldout, which these results lack."
#: Ever less of each piece of advice, until all of them fit.
TOPICS_TO_TRY = (
    tuple(Topic),
    (Topic.GAIN, Topic.CERTAINTY, Topic.COST, Topic.RECORD, Topic.SAMPLES, Topic.TRUTH),
    (Topic.GAIN, Topic.CERTAINTY, Topic.COST),
    (Topic.CERTAINTY,),
    (),
)


def print_summary(findings: Findings, with_tables: bool = False) -> None:
    """The advice comes last, since it is what stays on the screen."""
    has_advice = any(advice.was_scored for advice in findings.advice)
    if with_tables or not has_advice:  # the scores are then all that was asked for
        print_scores(findings)
    click.echo("\n".join(summary_lines(findings) if has_advice else [NO_ADVICE]))
    for failure in findings.reasons("failed").itertuples():
        where = f"{', '.join(failure.methods)} on {failure.dataset} ({listing(failure.metric, 2)})"
        click.echo(f"{click.style('Failed:', 'red')} {where}: {failure.message}", sys.stderr)


def summary_lines(findings: Findings) -> list[str]:
    for topics in TOPICS_TO_TRY:
        lines = list(_lines(findings, topics))
        if len(lines) <= MOST_LINES:
            return lines
    return [*lines[: MOST_LINES - 1], "The report has the rest."]


def _lines(findings: Findings, topics: Collection[Topic]) -> Iterator[str]:
    yield from _wrapped(what_you_run(findings))
    scored = [advice for advice in findings.advice if advice.was_scored]
    for dataset, advice in groupby(scored, attrgetter("dataset")):
        if len(findings.datasets) > 1:
            yield from (click.style(line, underline=True) for line in _wrapped(f"On {dataset}:"))
        # Purposes that get the very same refusal share a line.
        groups = defaultdict(list)
        for each in advice:
            groups[each.purpose if each.pipeline else each.headline].append(each)
        for alike in groups.values():
            yield from [""] * bool(topics)
            heading = ", ".join(each.purpose for each in alike).capitalize()
            yield from _of_advice(findings, alike[0], heading, topics)


def _of_advice(findings: Findings, advice: Advice, heading: str, topics: Collection[Topic]) -> Iterator[str]:
    numbers = "" if Topic.GAIN in topics else advice.in_numbers
    for line in _wrapped(f"{heading}: {advice.headline} {numbers}"):
        yield click.style(line, bold=advice.pipeline is not None)
    if advice.pipeline is None or not topics:
        return
    for topic, text in advice.details.items():
        if topic in topics:
            yield from _wrapped(f"{topic}: {text}", indent=2)
    if advice.left_out and Topic.RECORD in topics:
        yield from _wrapped(f"Left out: {advice.left_out}.", indent=2)
    for snippet in snippets(advice, findings.results.provenance):
        if snippet.tool == COMMAND:
            yield from _command_lines(snippet.code)


def _wrapped(text: str, indent: int = 0) -> list[str]:
    plain = "".join(character if character.isprintable() else " " for character in text)
    return wrap(plain, WIDTH, initial_indent=" " * indent, subsequent_indent=" " * (indent + 2), break_on_hyphens=False)


def _command_lines(command: str) -> list[str]:
    """A long one is broken before an option, in the shell's own way, so that it can still be copied."""
    head, option, tail = command.rpartition(" --method ")
    if len(command) + 4 <= WIDTH:
        return [f"  $ {command}"]
    return [f"  $ {head} \\", f"     {option}{tail}"]
