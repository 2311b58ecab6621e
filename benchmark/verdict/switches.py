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


def advised_switches(plan: Plan, results: Results, executor: Executor) -> Iterator[Diff]:
    """What would change, for each data set whose recommended pipeline is not the current one."""
    for contest in clustering_contests(results):
        now, chosen = contest.as_run_now, contest.recommended
        if now is not None and chosen is not None and chosen is not now:
            source = plan.sources[contest.measured[0].dataset]
            pipelines = {candidate.spec: _recipe_of(candidate, plan) for candidate in (now, chosen)}
            yield diff_of(source, pipelines, executor, Names(results.provenance))


def _recipe_of(candidate: Candidate, plan: Plan) -> Recipe:
    method = plan.methods[candidate.method]
    return method if candidate.components is None else method.then(candidate.last_step)
