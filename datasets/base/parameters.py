"""Parameter types that carry their own rule, so that a signature is the only declaration."""

import inspect
import math
from annotationlib import Format
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Annotated, Any, Literal

from vstbench.datasets.base.errors import InputError, unknown


@dataclass(frozen=True)
class Rule:
    """A test of a parameter's value, and the words that complete "must be ..." when it fails."""

    wanted: str
    holds: Callable[[Any], bool]

    def check(self, name: str, value: Any) -> None:
        if not self.holds(value):
            raise InputError(f"{name} must be {self.wanted}, not {value!r}")

    def also(self, other: str | None) -> Rule:
        """This rule, with one special value allowed."""
        wanted = self.wanted if other is None else f"{self.wanted} or {other}"
        return Rule(wanted, lambda value: value == other or self.holds(value))


def number(wanted: str, holds: Callable[[Any], bool], kind: type = Real) -> Rule:
    """A rule for a number of this kind. True and False are not numbers."""
    return Rule(wanted, lambda x: isinstance(x, kind) and not isinstance(x, bool) and holds(x))


def at_least(least: int) -> Rule:
    return number(f"a whole number of at least {least}", lambda x: x >= least, Integral)


def several(value: object) -> list[float]:
    """From a number, a list, or text with + between the numbers; empty for anything else."""
    items = value if isinstance(value, list | tuple) else str(value).split("+")
    try:
        return [float(item) for item in items]
    except TypeError, ValueError:
        return []


def listed(rule: Rule) -> Rule:
    """The rule for one or more numbers that each follow `rule`."""

    def holds(value: object) -> bool:
        numbers = several(value)
        return bool(numbers) and all(map(rule.holds, numbers))

    return Rule(f"{rule.wanted}, with + between several", holds)


def _are_names(value: object) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return all(map(TEXT.holds, items))


POSITIVE = number("a positive number", lambda x: 0 < x < math.inf)
SHARE = number("a number between 0 and 1", lambda x: 0 < x < 1)
FOLD = number("a number of at least 1", lambda x: 1 <= x < math.inf)
UNBOUNDED = number("a positive number or inf", lambda x: x > 0)
NOT_NEGATIVE = number("a number from 0", lambda x: 0 <= x < math.inf)

TEXT = Rule("a name", lambda x: isinstance(x, str | int) and not isinstance(x, bool) and x != "")

Positive = Annotated[float, POSITIVE]
Target = Annotated[float | Literal["median"] | None, POSITIVE.also("median").also(None)]
Overdispersion = Annotated[float | Literal["trend", "own"], NOT_NEGATIVE.also("trend").also("own")]
Column = Annotated[str, TEXT]
Columns = Annotated[str | Sequence[str] | None, Rule("a column or a list of them", _are_names).also(None)]
OptionalColumn = Annotated[str | None, TEXT.also(None)]
OptionalPositive = Annotated[float | None, POSITIVE.also(None)]
Unbounded = Annotated[float, UNBOUNDED]
OptionalUnbounded = Annotated[float | None, UNBOUNDED.also(None)]
Spread = Annotated[float, number("a number from 0 to 3", lambda x: 0 <= x <= 3)]
Share = Annotated[float, SHARE]
OptionalShare = Annotated[float | None, SHARE.also(None)]
Fraction = Annotated[float, number("a number above 0 and at most 1", lambda x: 0 < x <= 1)]
Weight = Annotated[float, number("a number from 0 to 1", lambda x: 0 <= x <= 1)]
Fold = Annotated[float, FOLD]
OptionalFold = Annotated[float | None, FOLD.also(None)]
Count = Annotated[int, at_least(1)]
OptionalCount = Annotated[int | None, at_least(1).also(None)]
Several = Annotated[int, at_least(2)]
SampleSize = Annotated[int | Literal["all"], at_least(10).also("all")]
GeneCount = Annotated[int | Literal["all"] | None, at_least(1).also("all").also(None)]
Sizes = Annotated[Any, listed(number("whole numbers of at least 2", lambda x: x >= 2 and x % 1 == 0))]
Folds = Annotated[Any, listed(FOLD)]
Seed = Annotated[int, at_least(0)]
OptionalSeed = Annotated[int | None, at_least(0).also(None)]


def parameters(function: Callable[..., Any], skip: int = 0) -> dict[str, inspect.Parameter]:
    """What a user may set: the signature, less the first `skip` arguments, which vstbench supplies."""
    # A plug-in's annotations may name types that it imports only for a type checker.
    signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    return dict(list(signature.parameters.items())[skip:])


def check_arguments(owner: str, function: Callable[..., Any], arguments: Mapping[str, Any], skip: int = 0) -> None:
    """Refuse arguments that `function` lacks, needs, or has a rule against."""
    declared = parameters(function, skip)
    named = {name: p for name, p in declared.items() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    takes_any = any(p.kind is p.VAR_KEYWORD for p in declared.values())
    for name in arguments:
        if name not in named and not takes_any:
            raise unknown(f"{owner} parameter", name, named)
    for name, parameter in named.items():
        if name in arguments:
            for rule in getattr(parameter.annotation, "__metadata__", ()):
                if isinstance(rule, Rule):
                    rule.check(f"{owner}: {name}", arguments[name])
        elif parameter.default is parameter.empty:
            raise InputError(f"{owner} needs the parameter {name!r}, as in {owner}[{name}=...]")
