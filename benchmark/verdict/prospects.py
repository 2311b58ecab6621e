"""Whether a run can end in a verdict, which is known before it starts."""

from collections.abc import Iterator

from vstbench.running.plan import Plan
from vstbench.verdict.comparison import BASELINE
from vstbench.verdict.purposes import PURPOSES

FEWEST_REPEATS = 2


def what_a_verdict_lacks(plan: Plan) -> Iterator[str]:
    """A notice for each thing that is missing, with what to add."""
    judges = [judge for purpose in PURPOSES for judge in (purpose.judge, *purpose.by_truth) if judge.predicts_truth]
    measured = {choice.name for choice in plan.metrics}
    if not any(judge.metric in measured for judge in judges):
        yield "These metrics will give no recommendation. For one, add heldout to `metrics=`, or leave it out"
        return

    has_truth = any(source.known for source in plan.sources.values())
    if has_truth and not any(choice.needs("known") for choice in plan.metrics):
        yield "The recommendation will not use your truth. For it to decide, add known to `metrics=`"

    controls = set(plan.provenance()["controls"]) - {BASELINE, plan.current}
    if len(plan.methods.keys() - controls) < 2:
        yield "One method alone will give no recommendation. For one, add others to `methods=`; default stands for many"
    elif plan.current is None:
        yield "The recommendation will have no gain beside it. For one, name the pipeline that you run with `current=`"

    fewest = FEWEST_REPEATS + max(source.repeats.start for source in plan.sources.values())
    if plan.replicates is not None and plan.replicates < fewest:
        yield f"So few replicates will give no recommendation. For one, give at least `replicates={fewest}`"
