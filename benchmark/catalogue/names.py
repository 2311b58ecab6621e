"""Methods and metrics in a reader's words. Tables keep the specs; the page, the figures and the terminal use these."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from vstbench.datasets.base import specs
from vstbench.datasets.base.errors import InputError, unknown
from vstbench.datasets.base.specs import Spec
from vstbench.methods import registry

#: The words that keep their capital within a sentence.
PROPER_NAMES = ("Bioconductor", "GLM", "PFlog", "Pearson", "Poisson", "Seurat")


class Source(NamedTuple):
    """A paper, as it is cited in a sentence and in a list of references."""

    short: str
    full: str


def source(key: str) -> Source:
    return Source(**_words()["sources"][key])


class Names:
    """Those of one run, from its provenance. Without one, the built-in methods and metrics still have theirs."""

    def __init__(self, provenance: Mapping[str, Any] | None = None) -> None:
        provenance = provenance or {}
        self._given: Mapping[str, str] = provenance.get("names", {})
        self._specs: Mapping[str, str] = provenance.get("specs", {})
        self._about_methods: Mapping[str, str] = provenance.get("summaries", {})
        self._metrics: Mapping[str, Any] = provenance.get("metrics", {})

    def method(self, label: str) -> str:
        """Of a method or a whole pipeline: `pearson[theta=10]+pca[n=20]` is `Pearson residuals (theta=10), 20 PCs`."""
        if label in self._given:
            return self._given[label]
        spec = _parsed(label)
        if spec is None:
            return label
        if spec.steps and spec.steps[-1].name.lower() in _words()["steps"]:
            last = spec.steps[-1]
            return f"{self.method(label.removesuffix(last.label).rstrip('+ '))}, {_step_in_words(last)}"
        built_in = self._built_in(label)
        return label if built_in is None or spec.steps else _with_settings(built_in["name"], spec)

    def method_in_sentence(self, label: str) -> str:
        """Without a capital that it has only for standing first, and with the components spelt out."""
        name = re.sub(r", (\d+) PCs$", r" with \1 principal components", self.method(label))
        name = name.replace(", per ", " fitted per ")
        built_in = self._built_in(label)
        if built_in is None or not name.startswith(built_in["name"]):
            return name
        if not built_in["name"].startswith(PROPER_NAMES):
            name = name[0].lower() + name[1:]
        return f"the {name}" if built_in["name"].endswith("pipeline") else name

    def about_method(self, label: str) -> str:
        """A sentence on what it starts from; empty for a plug-in that has no docstring."""
        built_in = self._built_in(label)
        return self._about_methods.get(label, "") if built_in is None else built_in["about"]

    def metric(self, label: str, part: str = "") -> str:
        """Of a metric, or of one of its parts."""
        spec = _parsed(label)
        name = label
        if label in self._given:
            name = self._given[label]
        elif spec is not None and spec.name in _words()["metrics"]:
            name = _with_settings(_words()["metrics"][spec.name]["name"], spec)
        return f"{name}: {self.part(part)}" if part else name

    def about_metric(self, label: str) -> str:
        return self._metrics.get(label, {}).get("summary", "")

    def part(self, part: str) -> str:
        return _words()["parts"].get(part, part)

    def family(self, family: str) -> str:
        return _words()["families"].get(family, family)

    def sources_of_method(self, label: str) -> list[Source]:
        return [source(key) for key in (self._built_in(label) or {}).get("sources", ())]

    def sources_of_metric(self, label: str) -> list[Source]:
        entry = _words()["metrics"].get(label.partition("[")[0], {})
        return [source(key) for key in entry.get("sources", ())]

    def _built_in(self, label: str) -> dict[str, Any] | None:
        """The words for the method that a label starts with, unless a user gave that label to another method."""
        name = _built_in_name(label)
        if name is None or _built_in_name(self._specs.get(label, label)) != name:
            return None
        return _words()["methods"][name]


def checked_names(names: Mapping[str, str], labels: Sequence[str]) -> dict[str, str]:
    """A user's own names, each for one of these methods or metrics."""
    if not isinstance(names, Mapping):
        raise InputError("give the names as a dictionary, from each method or metric to its name")
    checked = {}
    for label, name in names.items():
        if str(label).strip() not in labels:
            raise unknown("method or metric to name", label, labels)
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"the name for {label} must be some text, not {name!r}")
        checked[str(label).strip()] = " ".join(name.split())
    if len(set(checked.values())) < len(checked):
        raise InputError("two methods or metrics are given the same name; give each its own")
    return checked


@cache
def _words() -> dict[str, Any]:
    return tomllib.loads(files("vstbench.catalogue").joinpath("names.toml").read_text("utf-8"))


def _parsed(label: str) -> Spec | None:
    """A label from a dictionary of methods may be any text."""
    try:
        return specs.parse(label)
    except InputError:
        return None


def _built_in_name(label: str) -> str | None:
    spec = _parsed(label)
    for name, kind in registry.methods().items():
        if spec is not None and spec.name.lower() in (name, *kind.aliases):
            return name
    return None


def _step_in_words(step: Spec) -> str:
    words = _words()["steps"][step.name.lower()]
    for parameter, phrase in words.get("by_parameter", {}).items():
        if list(step.arguments) == [parameter]:
            return phrase.format(step.arguments[parameter])
    return _with_settings(words["name"], step)


def _with_settings(name: str, spec: Spec) -> str:
    settings = ", ".join(f"{key}={value}" for key, value in spec.arguments.items())
    return f"{name} ({settings})" if settings else name
