"""A contest's outcome in words. Scores are given in per cent, and their differences in points."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from vstbench.catalogue.names import Names
from vstbench.methods.steps.samples import PerSample
from vstbench.verdict.advice import Advice, Topic
from vstbench.verdict.candidates import Candidate, every_candidate
from vstbench.verdict.purposes import CHOOSING_GENES, Cost
from vstbench.verdict.repeats import FAILED, Interval, Repeats
from vstbench.verdict.standings import BEHIND, EQUIVALENT, MEASURED, RECOMMENDED, UNRESOLVED, Contest, costs_of
from vstbench.verdict.track_record import track_record

MOST_NAMED = 3
STANDINGS_IN_WORDS = {
    RECOMMENDED: "recommended",
    EQUIVALENT: "as good as the best",
    UNRESOLVED: "too close to call",
    BEHIND: "behind",
    MEASURED: "measured",
    FAILED: "failed",
}
PER_SAMPLE = f"+{PerSample.step}"


@dataclass(frozen=True, eq=False)
class Wording:
    contest: Contest
    #: Each score by its metric, part and method.
    means: pd.Series
    names: Names
    #: How many variable genes each method takes, as far as that is known.
    genes: Mapping[str, int]

    def advice(self) -> Advice:
        contest = self.contest
        chosen = contest.recommended
        details = self._of_measurements() if chosen is None else self._of_recommendation(chosen)
        if contest.why_truth_is_unused:
            details[Topic.TRUTH] = f"Your truth does not decide this: {contest.why_truth_is_unused}."
        return Advice(
            dataset=contest.measured[0].dataset,
            purpose=contest.purpose.name,
            headline=self._refusal() if chosen is None else self._headline(chosen),
            details={topic: text for topic, text in details.items() if text},
            pipeline=None if chosen is None else chosen.spec,
            method=None if chosen is None else chosen.method,
            is_change=chosen is not None and chosen is not contest.as_run_now,
            was_scored=bool(contest.parts),
            in_numbers="" if chosen is None else self._in_numbers(chosen),
            shortfalls=self._shortfalls(),
            rivals=self._rivals(),
            left_out=self._left_out(),
        )

    @cached_property
    def costs(self) -> dict[Candidate, dict[Cost, float]]:
        return {each: costs_of(each, self.contest.purpose, self.means) for each in self.contest.candidates}

    def _name(self, candidate: Candidate) -> str:
        return self.names.method(candidate.spec if self.contest.purpose.uses_components else candidate.method)

    def _to_use(self, chosen: Candidate) -> str:
        """For choosing genes only those were judged, and not the values that the method gives them."""
        if self.contest.purpose is CHOOSING_GENES:
            return f"the genes of {self.names.method_in_sentence(chosen.method)}, with log counts as the values"
        return self._name(chosen)

    def _headline(self, chosen: Candidate) -> str:
        now = self.contest.as_run_now
        if now is None:
            return f"Use {self._to_use(chosen)}."
        if chosen is now:
            return f"Keep what you run: {self._name(chosen)}."
        is_same_method = chosen.method == now.method and now.components is not None
        other_components = f"{chosen.components} PCs in place of {now.components}"
        if self.contest.standing(now) == UNRESOLVED:
            change = other_components if is_same_method else self._to_use(chosen)
            return f"A switch to {change} is optional: the gain may be too small to matter."
        if is_same_method:
            return f"Keep {self.names.method_in_sentence(chosen.method)}, but use {other_components}."
        return f"Switch to {self._to_use(chosen)}."

    def _of_recommendation(self, chosen: Candidate) -> dict[Topic, str]:
        return {
            Topic.GAIN: self._gain(chosen),
            Topic.CERTAINTY: self._certainty(chosen),
            Topic.COST: self._cost(chosen),
            Topic.RECORD: self._record(),
            Topic.LEAST_EFFORT: self._least_effort(chosen),
            Topic.SAMPLES: " ".join(filter(None, [self._pooling(), self._agreement()])),
        }

    def _in_numbers(self, chosen: Candidate) -> str:
        now = self.contest.as_run_now
        score_name = self.names.metric(self.contest.judge.metric)
        if now is None or chosen is now:
            return f"{score_name} is {percent(chosen.scores.mean())}."
        return f"{score_name} goes from {percent(now.scores.mean())} to {percent(chosen.scores.mean())}."

    def _gain(self, chosen: Candidate) -> str:
        text = f"{self._in_numbers(chosen)} That is {self.contest.judge.meaning}."
        if self.contest.current is None:
            text += " Name what you run now with --current (current= in Python) to see the gain."
        return text

    def _certainty(self, chosen: Candidate) -> str:
        contest = self.contest
        repeats = contest.parts[0]
        source = f"Over {len(repeats.values)} repeats"
        gain = contest.gain(chosen)
        if gain is None:
            score = contest.score(chosen)
            found = f"{source}, the score lies between {percent(score.low)} and {percent(score.high)} (95% interval)."
        elif chosen is contest.as_run_now:
            is_sure = contest.loss(chosen).high <= contest.margin
            verb = "is" if is_sure else "is shown to be"
            found = f"{source}, no pipeline {verb} more than {points(contest.margin)} ahead (95% interval)."
        else:
            found = f"{source}, the gain lies {_between(gain)} (95% interval)."
            if gain.low <= contest.margin:
                found += f" Under {points(contest.margin)} is too little to matter."
        return f"{found} {_REACH[repeats.kind].format(cells=_cells_scored(repeats))}"

    def _cost(self, chosen: Candidate) -> str:
        now = self.contest.as_run_now
        if now is None or chosen is now:
            return ""
        compared = [cost for cost in self.costs[chosen] if cost in self.costs[now]]
        if not compared:
            return ""
        worse = self._worse(chosen, now)
        if not worse:
            return f"It is no worse in {', or in '.join(cost.subject for cost in compared)}."
        return " ".join([f"It {_joined(list(worse.values()))}.", *(cost.caution for cost in worse if cost.caution)])

    def _least_effort(self, chosen: Candidate) -> str:
        """What the user gains by changing nothing but the number of components."""
        now = self.contest.as_run_now
        if now is None or chosen.method == now.method:
            return ""
        for candidate in self.contest.candidates:
            gain = self.contest.gain(candidate)
            if candidate.method == now.method and gain is not None and gain.low > self.contest.margin:
                drawbacks = list(self._worse(candidate, now).values())
                but = f", but {_joined(drawbacks)}" if drawbacks else ""
                return f"Just using {candidate.components} PCs gains {points(gain.mean)}{but}."
        return ""

    def _record(self) -> str:
        contest = self.contest
        if contest.judge is not contest.purpose.judge:
            return "Your own truth decides this, so the advice is as good as those labels are."
        return track_record(contest.purpose)

    def _rivals(self) -> str:
        sentences = []
        headings = {
            EQUIVALENT: f"As good, to within {points(self.contest.margin)}",
            UNRESOLVED: "Too close to call",
        }
        for standing, heading in headings.items():
            rivals = [each for each in self.contest.candidates if self.contest.standing(each) == standing]
            if rivals:
                sentences.append(f"{heading}: {_some([self._name(rival) for rival in rivals])}.")
        return " ".join(sentences)

    def _pooling(self) -> str:
        """The best method that was fitted both ways, to all samples together and to each, against itself."""
        contest = self.contest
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
        name = self.names.method_in_sentence(pooled.method)
        return f"{outcome}: for {name}, the lead of one joint fit lies {_between(lead)}."

    def _agreement(self) -> str:
        dissenting = self.contest.dissenting_samples
        if dissenting is None:
            return ""
        if not dissenting:
            return "The samples agree: in none is it shown to be behind."
        places = [f"{self._name(best)} in {sample}" for sample, best in dissenting.items()]
        return f"The samples disagree: it is behind {_some(places)}."

    def _refusal(self) -> str:
        if self.contest.has_choice and self.contest.why_truth_is_unused:
            return "No recommendation: your true labels cannot decide this, and we have no other reliable way."
        if self.contest.has_choice:
            return "No recommendation: without true labels, we have no reliable way to judge this."
        return f"No recommendation: {self._obstacle()}."

    def _obstacle(self) -> str:
        contest = self.contest
        if not contest.parts:
            return f"it needs the metric {contest.judge.metric}, which these results lack"
        reasons = [message for status, message in contest.left_out.values() if status != FAILED]
        if not len(contest.parts[0].values.columns):
            return max(reasons, key=reasons.count) if reasons else "every method failed"
        if not contest.candidates:
            return "intervals need more replicates; a run has enough unless their number is given"
        if len({candidate.method for candidate in contest.candidates}) < 2:
            return f"only {self.names.method_in_sentence(contest.candidates[0].method)} has a score"
        return contest.purpose.if_alike

    def _of_measurements(self) -> dict[Topic, str]:
        contest = self.contest
        if not contest.has_choice:
            return {}
        best = contest.candidates[0]
        text = f"The highest score is {percent(best.scores.mean())}, of {self._name(best)}"
        if contest.as_run_now is not None and best is not contest.as_run_now:
            text += f", against {percent(contest.as_run_now.scores.mean())} for what you run"
        once = " It was measured once." if len(best.scores) == 1 else ""
        record = "" if contest.why_truth_is_unused else self._record()  # which asks for true labels
        return {Topic.MEASURED: f"{text}. That is {contest.judge.meaning}.{once}", Topic.RECORD: record}

    def _shortfalls(self) -> dict[str, str]:
        """Only what was measured: a cause is for the reader to infer."""
        contest = self.contest
        if not contest.has_choice:
            return {}
        leader = contest.recommended or contest.candidates[0]
        shortfalls = {}
        for candidate in contest.candidates:
            if candidate is not leader:
                faults = [*self._of_components(candidate), *self._worse(candidate, leader).values()]
                faults = faults or self._of_genes(candidate, leader)
                shortfalls[candidate.spec] = f"It {_joined(faults)}." if faults else ""
        return shortfalls

    def _of_components(self, candidate: Candidate) -> list[str]:
        """What the current pipeline loses by its number of components alone."""
        choices = every_candidate(self.contest.parts, candidate.method)
        best = max(choices, key=lambda choice: choice.scores.mean(), default=candidate)
        lost = best.scores.mean() - candidate.scores.mean()
        if lost <= self.contest.margin:
            return []
        return [f"would score {points(lost)} more with {best.components} PCs"]

    def _of_genes(self, candidate: Candidate, leader: Candidate) -> list[str]:
        own, other = (self.genes.get(each.method, 0) for each in (candidate, leader))
        is_relevant = self.contest.purpose.uses_components and 0 < own < other
        return [f"takes fewer variable genes ({own:,} against {other:,})"] if is_relevant else []

    def _worse(self, candidate: Candidate, other: Candidate) -> dict[Cost, str]:
        """The costs in which the candidate is notably worse than the other, each with its phrase."""
        phrases = {}
        for cost, value in self.costs[candidate].items():
            gap = value - self.costs[other].get(cost, math.nan)
            if (gap if cost.is_lower_better else -gap) >= cost.notable:
                phrases[cost] = f"{cost.worse} ({self._both(cost, candidate, other)})"
        return phrases

    def _both(self, cost: Cost, candidate: Candidate, other: Candidate) -> str:
        return " against ".join(cost.form.format(self.costs[each][cost]) for each in (candidate, other))

    def _left_out(self) -> str:
        """Empty if no method has a score: the headline then says why."""
        if not self.contest.candidates:
            return ""
        by_reason: dict[str, list[str]] = {}
        for method, (status, message) in self.contest.left_out.items():
            by_reason.setdefault("it failed" if status == FAILED else message, []).append(self.names.method(method))
        return "; ".join(f"{', '.join(methods)} ({reason})" for reason, methods in by_reason.items())


REPEATS_IN_WORDS = {
    "draws": "draws of the simulation",
    "splits": "random splits of the molecules",
    "subsamples": "subsamples of the cells",
}
_REACH = {
    "draws": "This holds for this simulation only.",
    "splits": "This holds for {cells}; other donors or tissues may differ.",
    "subsamples": "This holds for {cells}; other donors or tissues may differ.",
}


def basis_of(repeats: Repeats) -> str:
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


def percent(score: float) -> str:
    return f"{score:z.1%}"


def points(difference: float) -> str:
    number = f"{100 * difference:z.1f}".removesuffix(".0")
    return f"{number} {'point' if number == '1' else 'points'}"


def _between(interval: Interval) -> str:
    return f"between {100 * interval.low:z.1f} and {100 * interval.high:z.1f} percentage points"


def _cells_scored(repeats: Repeats) -> str:
    """Cells that were left without counts are too few to mention."""
    is_sampled = repeats.cells < 0.99 * repeats.rows["cells"].max()
    return f"{repeats.cells:,} of these cells" if is_sampled else "these cells"


def _some(names: list[str]) -> str:
    """Names have commas of their own."""
    more = len(names) - MOST_NAMED
    return "; ".join(names[:MOST_NAMED]) + (f"; and {more} more" if more > 0 else "")


def _joined(phrases: list[str]) -> str:
    *first, last = phrases
    return f"{', '.join(first)}, and {last}" if first else last
