"""The pipelines of one data set, ranked for one purpose."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from vstbench.verdict.candidates import Candidate, best_candidates
from vstbench.verdict.purposes import Cost, Judge, Purpose
from vstbench.verdict.repeats import Interval, Repeats, plain_name

RECOMMENDED = "recommended"
EQUIVALENT = "equivalent"
UNRESOLVED = "unresolved"
BEHIND = "behind"
#: Of every pipeline, under a score that was not shown to predict the truth.
MEASURED = "measured"


@dataclass(frozen=True, eq=False)
class Contest:
    """Only the deciding score ranks. A pipeline's standing is its paired difference from the best, against a margin."""

    purpose: Purpose
    #: Every metric of the data set, and every part.
    measured: Sequence[Repeats]
    current: str | None
    controls: Collection[str]
    #: Each method's number of components, for a purpose whose score does not choose one.
    components: Mapping[str, int | None]

    @cached_property
    def judge(self) -> Judge:
        """The truth, where the user has given one that has a score; otherwise the score that needs none."""
        for judge in self.purpose.by_truth:
            parts = self._parts_of(judge.metric)
            if parts and parts[0].values.size:
                return judge
        return self.purpose.judge

    @cached_property
    def why_truth_is_unused(self) -> str:
        """Empty unless the user gave a truth, and it has no score here."""
        if self.judge is not self.purpose.judge:
            return ""
        for judge in self.purpose.by_truth:
            for repeats in self._parts_of(judge.metric)[:1]:
                return next((message for _, message in repeats.lacking.values()), "")
        has_truth = bool(self.parts) and self.parts[0].rows["truth"].notna().any()
        return f"the run lacks the metric {self.purpose.by_truth[0].metric}" if has_truth else ""

    @cached_property
    def parts(self) -> list[Repeats]:
        """The deciding metric, and then its parts; empty if it was not run."""
        return self._parts_of(self.judge.metric)

    @cached_property
    def candidates(self) -> list[Candidate]:
        """The best first. A score that decides needs two replicates for an interval, or there are none."""
        fewest = 2 if self.judge.predicts_truth else 1
        if not self.parts or len(self.parts[0].values) < fewest:
            return []
        return best_candidates(self.parts, self.current, self.controls, self.components)

    @cached_property
    def as_run_now(self) -> Candidate | None:
        return next((each for each in self.candidates if each.method == self.current and not each.part), None)

    @cached_property
    def has_choice(self) -> bool:
        """Whether there are two methods, and any difference between the scores."""
        n_methods = len({candidate.method for candidate in self.candidates})
        return n_methods > 1 and any(not each.scores.equals(self.candidates[0].scores) for each in self.candidates)

    @property
    def is_decided(self) -> bool:
        return self.has_choice and self.judge.predicts_truth

    @cached_property
    def recommended(self) -> Candidate | None:
        """The least change that is equivalent to the best: none, then other components, and else the best itself."""
        if not self.is_decided:
            return None
        familiar = [candidate for candidate in self.candidates if candidate.method == self.current]
        for candidate in sorted(familiar, key=lambda candidate: candidate is not self.as_run_now):
            if self._against_margin(self.loss(candidate)) == EQUIVALENT:
                return candidate
        # The pipeline sees only some of the molecules, which favours few components; so very few must win clearly.
        usual = next((candidate for candidate in self.candidates if not candidate.has_few_components), None)
        if usual is not None and self._against_margin(self.loss(usual)) != BEHIND:
            return usual
        return self.candidates[0]

    @property
    def margin(self) -> float:
        return self.judge.margin

    def standing(self, candidate: Candidate) -> str:
        if not self.is_decided:
            return MEASURED
        if candidate is self.recommended:
            return RECOMMENDED
        return self._against_margin(self.loss(candidate))

    def score(self, candidate: Candidate) -> Interval:
        return self.parts[0].interval(candidate.scores)

    def loss(self, candidate: Candidate) -> Interval:
        """How far it is behind the best."""
        return self._difference(self.candidates[0], candidate)

    def gain(self, candidate: Candidate) -> Interval | None:
        """How far it is ahead of the current pipeline."""
        return None if self.as_run_now is None else self._difference(candidate, self.as_run_now)

    @cached_property
    def dissenting_samples(self) -> dict[str, Candidate] | None:
        """Those in which the recommended pipeline is behind, each with its own best; None without samples."""
        if self.recommended is None:
            return None
        by_sample = {candidate: candidate.scores_by_sample(self.parts[0].rows) for candidate in self.candidates}
        samples = by_sample[self.recommended].dropna(axis=1).columns
        if len(samples) < 2:
            return None
        dissenting = {}
        for sample in samples:
            scores = {candidate: table[sample] for candidate, table in by_sample.items() if sample in table}
            best = max(scores, key=lambda candidate: scores[candidate].mean())
            if self._against_margin(self.parts[0].difference(scores[best], scores[self.recommended])) == BEHIND:
                dissenting[sample] = best
        return dissenting

    @cached_property
    def left_out(self) -> dict[str, tuple[str, str]]:
        """The methods without a score, each with its status and the reason."""
        lacking = self.parts[0].lacking if self.parts else {}
        return {method: why for method, why in lacking.items() if method not in self.controls}

    def _parts_of(self, metric: str) -> list[Repeats]:
        """If a metric was run with several sets of parameters, the first counts."""
        labels = [repeats.metric for repeats in self.measured if plain_name(repeats.metric) == metric]
        return [repeats for repeats in self.measured if repeats.metric in labels[:1]]

    def _difference(self, first: Candidate, second: Candidate) -> Interval:
        if first is second:
            return Interval(0, 0, 0)
        return self.parts[0].difference(first.scores, second.scores)

    def _against_margin(self, loss: Interval) -> str:
        if loss.high <= self.margin:
            return EQUIVALENT
        return BEHIND if loss.low > self.margin else UNRESOLVED


def costs_of(candidate: Candidate, purpose: Purpose, means: pd.Series) -> dict[Cost, float]:
    """`means` has each score by its metric, part and method."""
    costs = {}
    for metric, cost in purpose.costs.items():
        value = means.get((metric, candidate.part, candidate.method), means.get((metric, "", candidate.method)))
        if pd.notna(value):
            costs[cost] = float(value)
    return costs
