"""The notation `name[key=value,...]`, for methods, metrics and simulations alike."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from vstbench.datasets.errors import InputError

_WORDS = {"true": True, "false": False, "none": None}


class Spec(NamedTuple):
    name: str
    arguments: dict[str, Any]


def split(text: str) -> list[str]:
    """The specs of a comma-separated list; a comma within brackets belongs to its spec."""
    return [item.strip() for item in re.split(r",(?![^\[]*\])", text) if item.strip()]


def parse(text: str) -> Spec:
    match = re.fullmatch(r"\s*([^\[\]]+?)\s*(?:\[([^\[\]]*)\])?\s*", text)
    if match is None:
        raise InputError(f"cannot read {text!r}: write a name, or a name with parameters, as in pearson[theta=10]")
    arguments = {}
    for item in split(match[2] or ""):
        key, _, value = (part.strip() for part in item.partition("="))
        if not key or not value or key in arguments:
            raise InputError(f"cannot read {item!r} in {text!r}: give each parameter once, as name=value")
        arguments[key] = _value(value)
    return Spec(match[1], arguments)


def spell(name: str, arguments: Mapping[str, Any]) -> str:
    return f"{name}[{','.join(f'{key}={value}' for key, value in arguments.items())}]" if arguments else name


def _value(text: str) -> Any:
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        number = float(text)
        return int(number) if "e" in text.lower() and number.is_integer() and abs(number) < 2**53 else number
    return _WORDS.get(text.lower(), text.strip("'\""))
