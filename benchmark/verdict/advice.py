"""The verdict on one data set and one purpose, as a reader gets it."""

from dataclasses import dataclass, field
from enum import StrEnum

from vstbench.verdict.purposes import CHOOSING_GENES


class Topic(StrEnum):
    """What a reader asks of a piece of advice, in the order of asking."""

    GAIN = "How much"
    MEASURED = "Measured"
    CERTAINTY = "How sure"
    COST = "What it costs"
    RECORD = "Track record"
    CHANGES = "What changes"
    LEAST_EFFORT = "Least effort"
    SAMPLES = "Samples"
    TRUTH = "Your truth"


@dataclass(frozen=True)
class Advice:
    """Plain text throughout, with the methods' readable names."""

    dataset: str
    purpose: str
    #: What to do, or why nothing is recommended.
    headline: str
    #: One or two sentences on each topic that applies.
    details: dict[Topic, str]
    #: The spec of the whole pipeline that is recommended, and its method as the scores name it.
    pipeline: str | None = None
    method: str | None = None
    #: Whether that is anything but what the user runs now.
    is_change: bool = False
    #: Whether the run had the metric that judges this purpose.
    was_scored: bool = True
    #: The two scores alone, where there is a gain.
    in_numbers: str = ""
    #: For each other pipeline, by its spec: where it falls short of the one that leads. Empty if there is no choice.
    shortfalls: dict[str, str] = field(default_factory=dict)
    #: The other pipelines that are as good, or too close to call.
    rivals: str = ""
    #: The methods without a score, with the reasons.
    left_out: str = ""

    @property
    def in_brief(self) -> str:
        return " ".join(filter(None, [self.headline, self.in_numbers, self._to_apply]))

    @property
    def summary(self) -> str:
        return " ".join(filter(None, [self.headline, *self.details.values(), self.rivals, self._to_apply]))

    @property
    def _to_apply(self) -> str:
        if not self.is_change:
            return ""
        if self.purpose == CHOOSING_GENES.name:
            return f"They are the variable genes of {self.pipeline}."
        return f"Its spec is {self.pipeline}."
