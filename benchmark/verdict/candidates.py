"""The whole pipelines among which a verdict chooses: each method, at the number of components that suits it best."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from vstbench.datasets.base import specs
from vstbench.metrics.pipeline_space import COMPONENT_CHOICES, COMPONENTS_SUFFIX
from vstbench.verdict.repeats import Repeats


@dataclass(frozen=True, eq=False)
class Candidate:
    #: The method's name in the scores.
    method: str
    #: The part of the metric that scores it; empty for the method as it is.
    part: str
    #: The number of components that its spec adds, if it adds one.
    components: int | None
    #: By replicate.
    scores: pd.Series

    @property
    def spec(self) -> str:
        if self.components is None:
            return self.method
        return f"{self.method}+{self.last_step}"

    @property
    def last_step(self) -> str:
        return specs.spell("pca", {"n": self.components})

    @property
    def has_few_components(self) -> bool:
        """Whether its spec, or the rank of its values, leaves it fewer than any verdict was validated on."""
        numbers = re.findall(r"\+\s*pca\[[^\]]*\bn\s*=\s*(\d+)", self.spec)
        return bool(numbers) and int(numbers[-1]) < min(COMPONENT_CHOICES)

    def scores_by_sample(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Replicates by samples, from the rows of its metric; empty without samples."""
        stored = rows[rows["method"] == self.method].set_index("replicate")["by_sample"].dropna()
        by_replicate = {}
        for replicate, text in stored.items():
            by_replicate[replicate] = {sample: parts[self.part] for sample, parts in json.loads(text).items()}
        return pd.DataFrame.from_dict(by_replicate, orient="index").sort_index()


def every_candidate(parts: Sequence[Repeats], method: str) -> list[Candidate]:
    """The method at each number of components, the fewest first; none if it has no such choice."""
    found = []
    for repeats in parts:
        if repeats.part.endswith(COMPONENTS_SUFFIX) and method in repeats.values:
            n_components = int(repeats.part.removesuffix(COMPONENTS_SUFFIX))
            found.append(Candidate(method, repeats.part, n_components, repeats.values[method]))
    return sorted(found, key=lambda candidate: candidate.components or 0)


def best_candidates(
    parts: Sequence[Repeats], current: str | None, controls: Collection[str], components: Mapping[str, int | None]
) -> list[Candidate]:
    """One for each method, the best first, from a metric and its parts. The current pipeline also stands as it is.

    Where the metric does not depend on their number, `components` has each method's.
    """
    whole = parts[0]
    found = []
    for method, scores in whole.values.items():
        if method in controls:
            continue
        choices = every_candidate(parts, method)
        if method == current:
            # Its components are spelt out, since only a whole pipeline is applied as it was judged.
            usual = [choice.components for choice in choices if choice.scores.equals(scores)]
            found.append(Candidate(method, "", usual[-1] if usual else components.get(method), scores))
            better = [choice for choice in choices if choice.scores.mean() > scores.mean()]
            found += _best_of(better)
        elif choices:
            found += _best_of(choices)
        else:
            found.append(Candidate(method, "", components.get(method), scores))
    return sorted(found, key=lambda candidate: -candidate.scores.mean())


def _best_of(choices: list[Candidate]) -> list[Candidate]:
    return [max(choices, key=lambda choice: choice.scores.mean())] if choices else []
