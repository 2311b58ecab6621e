"""The switches that a verdict advises for clustering."""

from collections.abc import Iterator

from vstbench.analysing.switch import Diff
from vstbench.catalogue.names import Names
from vstbench.catalogue.recipes import Recipe
from vstbench.results.tables import Results
from vstbench.running.executors import Executor
from vstbench.running.plan import Plan
from vstbench.running.switching import diff_of
from vstbench.verdict.candidates import Candidate
from vstbench.verdict.comparison import clustering_contests


def switches_in(results: Results) -> Iterator[tuple[str, Candidate, Candidate]]:
    """Each data set whose recommended pipeline is not the current one, with the current and the recommended."""
    for contest in clustering_contests(results):
        now, chosen = contest.as_run_now, contest.recommended
        if now is not None and chosen is not None and chosen is not now:
            yield contest.measured[0].dataset, now, chosen


def advised_switches(plan: Plan, results: Results, executor: Executor) -> Iterator[Diff]:
    """What each would change."""
    for dataset, *candidates in switches_in(results):
        pipelines = {candidate.spec: _recipe_of(candidate, plan) for candidate in candidates}
        yield diff_of(plan.sources[dataset], pipelines, executor, Names(results.provenance))


def _recipe_of(candidate: Candidate, plan: Plan) -> Recipe:
    method = plan.methods[candidate.method]
    return method if candidate.components is None else method.then(candidate.last_step)
