"""Each task is run twice: for its verdict with the truth hidden, and then against the truth."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from vstbench.catalogue.built_in import DEFAULT_CURRENT
from vstbench.catalogue.choices import choose_metrics
from vstbench.catalogue.known_truth import TruthTask, truth_tasks
from vstbench.catalogue.recipes import Recipe
from vstbench.metrics.outside import PROTEIN
from vstbench.results.tables import Results
from vstbench.running.executors import Executor
from vstbench.running.plan import Plan, available_tasks
from vstbench.running.replicates import Source
from vstbench.running.saved_tasks import SavedTasks
from vstbench.validation.panel import CHEATS, PANEL
from vstbench.verdict.purposes import CHOOSING_GENES, CLUSTERING, MARKERS, RARE_TYPES, Purpose

#: The settings that each score was tuned over, for leaving one study out. The first is the one that verdicts use.
VARIANTS = {
    CLUSTERING.name: [
        "heldout.neighbours",
        "heldout.neighbours[first_step=1]",
        "heldout.neighbours[first_step=0.1]",
        "heldout.neighbours[axes=20]",
        "heldout.neighbours[axes=20,first_step=1]",
        "heldout.neighbours[clip=5]",
        "heldout.neighbours[evenness=0]",
    ],
    CHOOSING_GENES.name: ["planted.genes"],
    RARE_TYPES.name: ["planted.rare"],
    MARKERS.name: ["heldout.markers", *(f"heldout.markers[planted_weight={weight}]" for weight in (0, 0.2, 0.5, 1))],
}
SECOND_TRUTH = "known.ari"


class Question(NamedTuple):
    """One purpose on one task, and the metric that is its truth."""

    purpose: Purpose
    truth: str


def questions_of(task: TruthTask) -> Iterator[Question]:
    if task.rare is not None:
        yield Question(RARE_TYPES, "known.rare")
        return
    yield Question(CLUSTERING, "known.protein" if task.truth == PROTEIN else "known.purity")
    if not task.subset:
        yield Question(CHOOSING_GENES, "known.genes")
    if task.truth != PROTEIN:
        yield Question(MARKERS, "known.markers")


def score_tasks(
    names: Sequence[str], data: Path | None, seed: int, executor: Executor, saved_in: Path
) -> dict[str, Results]:
    """By task, with the scores that saw no truth and those that did in one table."""
    results = {}
    for name, source in available_tasks(seed, data, names).items():
        questions = list(questions_of(truth_tasks()[name]))
        blind_metrics = [variant for purpose, _ in questions for variant in VARIANTS[purpose.name]]
        truth_metrics = [truth for _, truth in questions]
        if "known.purity" in truth_metrics:
            truth_metrics.append(SECOND_TRUTH)
        source.announce()
        blind = _run(source.without_truth(), blind_metrics, None, executor, saved_in)
        sighted = _run(source, truth_metrics, 1, executor, saved_in)
        results[name] = Results({"scores": pd.concat([blind.scores, sighted.scores])}, sighted.provenance)
    return results


def _run(source: Source, metrics: list[str], replicates: int | None, executor: Executor, saved_in: Path) -> Results:
    plan = Plan(
        sources={source.name: source},
        methods={spec: Recipe.of(spec) for spec in (*PANEL, *CHEATS)},
        methods_within_sample={},
        metrics=choose_metrics(metrics, labelled=False),
        only_with_truth=set(),
        replicates=replicates,
        current=DEFAULT_CURRENT,
        seed=source.seed,
    )
    return plan.execute(executor, SavedTasks(saved_in, plan.sources, fresh=False))
