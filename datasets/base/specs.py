"""The notation `name[key=value,...]`, for methods, metrics and simulations alike.

`a|b` as a value makes a grid, and `+step` after a method composes. A value may be a spec itself, or quoted text.
`parse` and `grid` turn a user's text into `Spec`s, which is all that the rest of vstbench works with.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Any

from vstbench.datasets.base.errors import InputError

LARGEST_GRID = 1000

_WORDS = {"true": True, "false": False, "none": None}
_QUOTES = "'\""
#: A quoted value, which can only follow = or |; or else one character.
_TOKEN = re.compile(r"""(?<=[=|])\s*(?:'[^']*'|"[^"]*")|.""", re.S)
_STEP = re.compile(r"\s*\w*\s*(\[.*\]\s*)?", re.S)
_NAME_AND_SETTINGS = re.compile(r"\s*([^\[\]]+?)\s*(?:\[(.*)\])?\s*", re.S)


@dataclass(frozen=True)
class Spec:
    """`pearson[theta=10]+zscore` has the name `pearson`, the arguments `{"theta": 10}` and one step."""

    #: The text that it was read from, which names it in tables. Two specs are equal if their labels are.
    label: str
    name: str = field(compare=False)
    arguments: dict[str, Any] = field(default_factory=dict, compare=False)
    steps: tuple[Spec, ...] = field(default=(), compare=False)

    def refuse_steps(self, kind: str) -> None:
        if self.steps:
            raise InputError(f"cannot read {self.label!r}: steps can follow a method, but not a {kind}")


def parse(text: str) -> Spec:
    """One spec. A grid is refused."""
    head, steps = _head_and_steps(text)
    name, arguments = _name_and_arguments(head)
    return Spec(label=text.strip(), name=name, arguments=arguments, steps=tuple(map(parse_step, steps)))


def parse_step(text: str) -> Spec:
    """What follows a plus. If nothing does, the name is empty, and is refused later with the choices."""
    if not text:
        return Spec(label="", name="")
    name, arguments = _name_and_arguments(text)
    return Spec(label=text.strip(), name=name, arguments=arguments)


def grid(text: str) -> list[Spec]:
    """The specs of a grid, such as `pearson[theta=10|100]`. Any other spec is a grid of one."""
    return [parse(label) for label in expand(text)]


def parse_grids[T](items: Iterable[str | T]) -> list[Spec | T]:
    """With each text replaced by the specs of its grid. Functions and other objects stay as they are."""
    parsed: list[Spec | T] = []
    for item in items:
        if isinstance(item, str):
            parsed.extend(grid(item))
        else:
            parsed.append(item)
    return parsed


def expand(text: str) -> list[str]:
    """The labels of a grid's specs."""
    if "|" not in text:
        return [text]
    head, steps = _head_and_steps(text)
    options = [_expand_settings(part) for part in (head, *steps)]
    return ["+".join(parts) for parts in _combinations(options, text)]


def split(text: str, separator: str = ",") -> list[str]:
    """The items of a list; a separator within brackets or quotes belongs to its item."""
    return [item.strip() for item in _pieces(text, separator) if item.strip()]


def spell(name: str, arguments: Mapping[str, Any]) -> str:
    """The text of a spec."""
    if not arguments:
        return name
    settings = ",".join(f"{key}={_text(value)}" for key, value in arguments.items())
    return f"{name}[{settings}]"


def quoted(text: str) -> str:
    """Text as a value that reads back as it is."""
    if re.fullmatch(r"[\w.-]+", text) and _value(text) == text:
        return text
    if "'" in text:
        return f'"{text}"'
    return f"'{text}'"


def _head_and_steps(text: str) -> tuple[str, list[str]]:
    """A method and the steps that follow it. A plus in the path of a file is no step."""
    pieces = _pieces(text, "+")
    first_step = len(pieces)
    while first_step > 1 and _STEP.fullmatch(pieces[first_step - 1]):
        first_step -= 1
    head = "+".join(pieces[:first_step]).strip()
    return head, [step.strip() for step in pieces[first_step:]]


def _name_and_arguments(text: str) -> tuple[str, dict[str, Any]]:
    name, settings = _name_and_settings(text)
    for key, value in settings.items():
        if len(_pieces(value, "|")) > 1:
            raise InputError(f"{text} is a grid over {key}, which only a run takes; give one value")
    return name, {key: _value(value) for key, value in settings.items()}


def _name_and_settings(text: str) -> tuple[str, dict[str, str]]:
    """The settings are the arguments as they were written."""
    match = _NAME_AND_SETTINGS.fullmatch(text)
    if match is None or not _is_balanced(match[2] or ""):
        raise InputError(f"cannot read {text!r}: write a name, or a name with parameters, as in pearson[theta=10]")
    settings = {}
    for item in split(match[2] or ""):
        key, _, value = item.partition("=")
        key = key.strip()
        value = value.strip()
        if not key or not value or key in settings:
            raise InputError(f"cannot read {item!r} in {text!r}: give each parameter once, as name=value")
        settings[key] = value
    return match[1], settings


def _expand_settings(text: str) -> list[str]:
    """The grid of one method or one step."""
    name, settings = _name_and_settings(text)
    options = [_expand_value(value, text) for value in settings.values()]
    return [spell(name, dict(zip(settings, values, strict=True))) for values in _combinations(options, text)]


def _expand_value(value: str, text: str) -> list[str]:
    """A choice that is not quoted may be a grid itself."""
    choices = [choice.strip() for choice in _pieces(value, "|")]
    if not all(choices):
        raise InputError(f"cannot read {value!r} in {text!r}: a grid is values with | between them")
    expanded = []
    for choice in choices:
        if choice[0] in _QUOTES:
            expanded.append(choice)
        else:
            expanded.extend(expand(choice))
    return expanded


def _combinations(options: list[list[str]], text: str) -> list[tuple[str, ...]]:
    size = prod(map(len, options))
    if size > LARGEST_GRID:
        raise InputError(f"{text} is a grid of {size:,} or more; the limit is {LARGEST_GRID:,}")
    return list(product(*options))


def _tokens(text: str) -> Iterator[tuple[str, int]]:
    """Each character or quoted value, and how many brackets are open after it."""
    depth = 0
    for token in _TOKEN.findall(f"={text}")[1:]:  # after an =, the text itself may be a quoted value
        if token == "[":
            depth += 1
        elif token == "]":
            depth -= 1
        yield token, depth


def _is_balanced(text: str) -> bool:
    depths = [0, *(depth for _, depth in _tokens(text))]
    return min(depths) == 0 and depths[-1] == 0


def _pieces(text: str, separator: str) -> list[str]:
    pieces = [""]
    for token, depth in _tokens(text):
        if token == separator and depth <= 0:
            pieces.append("")
        else:
            pieces[-1] += token
    return pieces


def _text(value: object) -> str:
    return "+".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _value(text: str) -> int | float | str | None:
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        number = float(text)
        is_whole = "e" in text.lower() and number.is_integer() and abs(number) < 2**53  # as 1e4 is
        return int(number) if is_whole else number
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    is_quoted = len(text) > 1 and text[0] in _QUOTES and text[-1] == text[0]
    return text[1:-1] if is_quoted else text
