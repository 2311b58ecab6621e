"""A contest's outcome in words."""

import math
from collections.abc import Mapping

from vstbench.datasets.base.errors import listing
from vstbench.methods.steps.samples import PerSample
from vstbench.verdict.candidates import Candidate
from vstbench.verdict.repeats import FAILED, Interval, Repeats
from vstbench.verdict.standings import EQUIVALENT, UNRESOLVED, Contest

MOST_NAMED = 3
PER_SAMPLE = f"+{PerSample.step}"

Costs = Mapping[Candidate, Mapping[str, float]]


def summary(contest: Contest, costs: Costs) -> str:
    unused = contest.why_truth_is_unused
    return _outcome(contest, costs) + (f" Your truth does not decide this: {unused}." if unused else "")


def _outcome(contest: Contest, costs: Costs) -> str:
    if contest.has_choice and contest.recommended is None:
        return _measurements(contest)
    if contest.recommended is None:
        return f"No recommendation: {_obstacle(contest)}."
    sentences = [
        _advice(contest, contest.recommended),
        _costs(contest, contest.recommended, costs),
        _rivals(contest, EQUIVALENT, f"Equivalent, within {contest.margin:g} of the best"),
        _rivals(contest, UNRESOLVED, "Too close to call"),
        _pooling(contest),
        _agreement(contest),
    ]
    return " ".join(filter(None, sentences))


def left_out(contest: Contest) -> str:
    """The methods without a score, unless no method has one: the summary then says why."""
    if not contest.candidates:
        return ""
    by_reason: dict[str, list[str]] = {}
    for method, (status, message) in contest.left_out.items():
        by_reason.setdefault("it failed" if status == FAILED else message, []).append(method)
    return "; ".join(f"{', '.join(methods)} ({reason})" for reason, methods in by_reason.items())


def basis(repeats: Repeats) -> str:
    """What the intervals come from, and what they cover."""
    count = len(repeats.values)
    if count < 2 or not repeats.cells:
        return ""
    if repeats.kind == "draws":
        return f"Intervals are from {count} draws. They cover this simulation's expected score."
    if repeats.kind == "splits":
        return (
            f"Intervals are from {count} random splits and plantings of the molecules. They cover the expected score "
            f"on {_cells_scored(repeats)}, and not how other donors or tissues would differ."
        )
    return (
        f"Intervals are from {count} subsamples of {repeats.cells:,} cells. They cover the expected score on that "
        "many cells of this population, and not how other donors or tissues would differ."
    )


def _cells_scored(repeats: Repeats) -> str:
    """Cells that were left without counts are too few to mention."""
    is_sampled = repeats.cells < 0.99 * repeats.rows["cells"].max()
    return f"{repeats.cells:,} of these cells" if is_sampled else "these cells"


def _advice(contest: Contest, chosen: Candidate) -> str:
    score = f"{contest.judge.name} is {contest.score(chosen).mean:z.3f}"
    gain = contest.gain(chosen)
    if contest.as_run_now is None or gain is None:
        hint = "" if contest.current else " Name what you run now with --current (current= in Python) to see the gain."
        return f"Use {chosen.spec}. Its {score}.{hint}"
    current = contest.as_run_now.method
    if chosen is contest.as_run_now:
        ahead = "is" if contest.loss(chosen).high <= contest.margin else "is shown to be"
        return f"Keep {current}. Its {score}, and no pipeline {ahead} more than {contest.margin:g} ahead."
    against = f"Its {score}, a gain of {_with_interval(gain)} over {current}."
    if contest.standing(contest.as_run_now) == UNRESOLVED:
        return f"Use {chosen.spec}, although the gain may be too small to matter. {against}"
    return f"Switch to {chosen.spec}. {against}"


def _costs(contest: Contest, chosen: Candidate, costs: Costs) -> str:
    is_switch = contest.as_run_now is not None and chosen is not contest.as_run_now
    before = costs[contest.as_run_now] if contest.as_run_now is not None and is_switch else {}
    items = []
    for name, value in costs[chosen].items():
        items.append(f"{name} {value:.2f}" + (f" (now {before[name]:.2f})" if name in before else ""))
    return f"Costs, where lower is better: {', '.join(items)}." if items else ""


def _rivals(contest: Contest, standing: str, heading: str) -> str:
    rivals = [candidate for candidate in contest.candidates if contest.standing(candidate) == standing]
    specs = [rival.method if rival is contest.as_run_now else rival.spec for rival in rivals]
    return f"{heading}: {listing(specs, MOST_NAMED)}." if specs else ""


def _pooling(contest: Contest) -> str:
    """The best method that was fitted both ways, to all samples together and to each, against itself."""
    best: dict[str, Candidate] = {}
    for candidate in contest.candidates:
        best.setdefault(candidate.method, candidate)
    pairs = [(best.get(method.partition(PER_SAMPLE)[0]), best[method]) for method in best if PER_SAMPLE in method]
    twins = [(pooled, separate) for pooled, separate in pairs if pooled is not None]
    if not twins:
        return ""
    pooled, separate = max(twins, key=lambda pair: max(candidate.scores.mean() for candidate in pair))
    lead = contest.parts[0].difference(pooled.scores, separate.scores)
    if lead.low > contest.margin:
        outcome = "Fit all samples together"
    elif lead.high < -contest.margin:
        outcome = "Fit each sample by itself"
    elif max(-lead.low, lead.high) <= contest.margin:
        outcome = "It does not matter whether the samples are fitted together"
    else:
        outcome = "Whether to fit the samples together is too close to call"
    return f"{outcome}: for {pooled.method}, one fit less separate fits is {_with_interval(lead)}."


def _agreement(contest: Contest) -> str:
    dissenting = contest.dissenting_samples
    if dissenting is None:
        return ""
    if not dissenting:
        return "The samples agree: in none is it shown to be behind."
    places = [f"{best.spec} in {sample}" for sample, best in dissenting.items()]
    return f"The samples disagree: it is behind {listing(places, MOST_NAMED)}."


def _obstacle(contest: Contest) -> str:
    if not contest.parts:
        return f"it needs the metric {contest.judge.metric}, which these results lack"
    reasons = [message for status, message in contest.left_out.values() if status != FAILED]
    if not len(contest.parts[0].values.columns):
        return max(reasons, key=reasons.count) if reasons else "every method failed"
    if not contest.candidates:
        return "intervals need more replicates; a run has enough unless their number is given"
    if len({candidate.method for candidate in contest.candidates}) < 2:
        return f"only {contest.candidates[0].method} has a score"
    return contest.purpose.if_alike


def _measurements(contest: Contest) -> str:
    best = contest.candidates[0]
    gain = contest.gain(best)
    has_gain = gain is not None and best is not contest.as_run_now
    ahead = f", {_with_interval(gain)} more than {contest.current}" if gain is not None and has_gain else ""
    return (
        "No recommendation: this score follows real truth too loosely to give one. "
        f"The highest {contest.judge.name} is {contest.score(best).mean:z.3f}, of {best.spec}{ahead}."
    )


def _with_interval(interval: Interval) -> str:
    if math.isnan(interval.low):
        return f"{interval.mean:z.3f} (measured once)"
    return f"{interval.mean:z.3f} (95% interval {interval.low:z.3f} to {interval.high:z.3f})"
