"""Pieces of the figures' captions and axis labels."""

from collections import Counter
from collections.abc import Sequence
from string import ascii_lowercase
from textwrap import fill

DIRECTIONS = {"higher": "higher is better", "lower": "lower is better"}


def letter(place: int) -> str:
    """A panel's letter, from place 0: a to z, and then aa, ab and so on."""
    rounds, rest = divmod(place, len(ascii_lowercase))
    before = letter(rounds - 1) if rounds else ""
    return before + ascii_lowercase[rest]


def distinct(names: Sequence[str], specs: Sequence[str]) -> list[str]:
    """A name that stands for several specs is followed by each spec."""
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} [{spec}]" for name, spec in zip(names, specs, strict=True)]


def with_direction(text: str, better: str) -> str:
    return f"{text}\n({DIRECTIONS[better]})" if better in DIRECTIONS else text


def wrapped(text: str, width: int) -> str:
    """Its own line breaks are kept."""
    return "\n".join(fill(line, width) for line in text.split("\n"))


def number(value: float) -> str:
    """Three significant digits, or a whole number, with the minus sign that the axes have."""
    text = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return text.replace("-", "\N{MINUS SIGN}")
