"""Prose for the methods section of a paper: what was run, what was found, and the references."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from vstbench.catalogue.names import Source, source
from vstbench.datasets.counts.matrix import MIN_CELLS
from vstbench.metrics.heldout import SEEN_SHARE
from vstbench.metrics.pipeline_space import COMPONENT_CHOICES, NEIGHBOURS
from vstbench.results.tables import DERIVED_SETTINGS
from vstbench.verdict.findings import Findings
from vstbench.verdict.purposes import DECIDING
from vstbench.verdict.repeats import plain_name
from vstbench.verdict.wording import percent

#: Parameters of methods and filters in words. Any other is given under its own name.
SETTINGS = {
    "target": "a target total of {}",
    "theta": "theta of {}",
    "clip": "clipping at {}",
    "bw_adjust": "a bandwidth factor of {}",
    "n_cells": "parameters estimated on at most {} cells",
    "n_genes": "parameters estimated on at most {} genes",
    "min_cells": "genes detected in at least {} cells",
    "min_counts": "at least {} counts",
    "min_genes": "at least {} detected genes",
    "max_mito": "a mitochondrial share of at most {}",
    "mads": "totals within {} median absolute deviations",
}
#: Values that switch a parameter off.
UNSET = (None, "inf", float("inf"), "all")
RANKINGS = {
    "variance": "variance",
    "residual": "residual variance",
    "vst": "standardised variance",
    "trend": "variance above the trend",
    "scanpy": "normalised dispersion",
}
#: How each deciding metric was measured.
PROCEDURES = {
    "heldout.neighbours": (
        f"For clustering, each pipeline was given a random {SEEN_SHARE:.0%} of the molecules of {{cells}} cells, and "
        f"was scored by how alike each cell and its {NEIGHBOURS} nearest neighbours were in the remaining molecules"
    ),
    "heldout.markers": (
        "For markers, {cells} cells were clustered on half of their molecules, and each method was scored by the "
        "average precision with which Welch's t-test, on the other half, recovered the markers shown by other cells"
    ),
}


def methods_paragraph(findings: Findings) -> str:
    return _Writer(findings).text()


def spelt(settings: Mapping[str, Any]) -> str:
    """Every parameter as it was given, for the record."""
    items = [
        f"{name}=({spelt(value)})" if isinstance(value, dict) else f"{name}={value}" for name, value in settings.items()
    ]
    return ", ".join(items)


@dataclass
class _Writer:
    findings: Findings
    #: Filled as the sentences are written.
    cited: set[Source] = field(default_factory=set)

    def text(self) -> str:
        paragraphs = [[*self._data(), *self._methods()], [*self._scoring(), *self._intervals()], [*self._outcomes()]]
        prose = [" ".join(sentences) for sentences in paragraphs if sentences]
        references = "\n".join(sorted(each.full for each in self.cited))
        return "\n\n".join([*prose, references]).strip() + "\n"

    @property
    def _record(self) -> Mapping[str, Any]:
        return self.findings.results.provenance

    def _cite(self, sources: list[Source]) -> list[str]:
        self.cited.update(sources)
        return [each.short for each in sources]

    def _data(self) -> Iterator[str]:
        versions = self._record["versions"]
        datasets = [_described(data) for data in self._record["datasets"] if "sha256" in data]
        yield (
            f"Normalisations were compared with vstbench {versions['vstbench']} (Python {versions['python']}, random "
            f"seed {self._record['seed']}) on {_series(datasets) or 'no data'}."
        )
        yield (
            f"These sizes are after the removal of genes detected in fewer than {MIN_CELLS} cells, and then of cells "
            "without counts; every method received the same matrix."
        )

    def _methods(self) -> Iterator[str]:
        described = []
        for label, settings in self._record["methods"].items():
            facts = [", ".join([*_in_words(self._as_used(label, settings)), *self._reduction(label)])]
            facts += self._cite(self.findings.names.sources_of_method(label))
            details = "; ".join(filter(None, facts))
            name = self.findings.names.method(label)
            described.append(f"{name} ({details})" if details else name)
        yield f"The {'methods were' if len(described) > 1 else 'method was'} {_series(described)}."

    def _as_used(self, label: str, settings: Mapping[str, Any]) -> dict[str, Any]:
        """With the values that its fit worked out, as a range if the data sets differ in them."""
        used = _flattened(settings)
        derived = self.findings.results.tables.get(DERIVED_SETTINGS)
        if derived is not None:
            for name, values in derived[derived["method"] == label].groupby("parameter")["value"]:
                used[str(name)] = " to ".join(dict.fromkeys(map(_number, (values.min(), values.max()))))
        return used

    def _reduction(self, label: str) -> list[str]:
        reduction = self._record.get("reductions", {}).get(label)
        if reduction is None:
            return []
        ranking = RANKINGS.get(reduction["by"], "its own ranking")
        return [f"up to {reduction['genes']:,} genes chosen by {ranking}"]

    def _scoring(self) -> Iterator[str]:
        names = self.findings.names
        scores = self.findings.results.scores.dropna(subset="value")
        others = []
        for label, rows in scores.groupby("metric", sort=False):
            metric = str(label)
            citations = self._cite(names.sources_of_metric(metric))
            cited = f" ({'; '.join(citations)})" if citations else ""
            if metric in PROCEDURES:
                yield PROCEDURES[metric].format(cells=f"up to {rows['cells_measured'].max():,}") + f"{cited}."
            elif plain_name(metric) in DECIDING:
                yield f"{names.metric(metric)}{cited} was defined as follows. {names.about_metric(metric)}"
            else:
                others.append(_lower_first(names.metric(metric)) + cited)
        if scores["parts"].str.contains(" components").any():
            choices = _series([str(n) for n in COMPONENT_CHOICES])
            yield f"Each method that did not fix its number of principal components was tried with {choices} of them."
        if others:
            yield f"The diagnostic scores, which decided nothing, were {_series(others)}."

    def _intervals(self) -> Iterator[str]:
        intervals = self.findings.comparison.intervals
        for kind, rows in intervals.groupby("repeats_are", sort=False):
            count = rows["repeats"].max()
            if kind == "subsamples":
                (citation,) = self._cite([source("nadeau")])
                cells = rows["cells"].max()
                over = f"{count} subsamples of up to {cells:,} cells, corrected for their overlap ({citation})"
            else:
                over = f"{count} random splits of the molecules" if kind == "splits" else f"{count} simulated draws"
            families = _series(list(dict.fromkeys(rows["metric"].str.partition(".")[0])))
            scope = f"For the {families} scores, 95%" if intervals["repeats_are"].nunique() > 1 else "The 95%"
            yield f"{scope} intervals are Student's t intervals over {over}, and those of differences are paired."

    def _outcomes(self) -> Iterator[str]:
        names = self.findings.names
        verdict = self.findings.comparison.verdict
        for row in verdict[verdict["standing"] == "recommended"].itertuples():
            opening = f"For {row.purpose} on {row.dataset},"
            score = f"{_lower_first(names.metric(row.metric))} of {percent(row.score)}"
            if row.is_current:
                yield (
                    f"{opening} {names.method(row.method)} was retained ({score}), as no pipeline was shown to exceed "
                    f"it by more than {100 * row.margin:g} in percentage points."
                )
            else:
                yield f"{opening} {names.method(row.method)} was recommended, with {score}{_gain(row, names.method)}."
        for dataset, switch in self.findings.switches.items():
            (citation,) = self._cite([source("traag")])
            yield (
                f"On {dataset}, the Leiden clusters ({citation}; resolution 1) of the current and the recommended "
                f"pipeline agreed at an adjusted Rand index of {switch.ari:.2f}, against {switch.ari_of_seeds:.2f} "
                "between random seeds of the current one."
            )


def _gain(row: Any, name_of: Any) -> str:
    if pd.isna(row.gain):
        return ""
    gain, low, high = (f"{100 * value:z.1f}" for value in (row.gain, row.gain_low, row.gain_high))
    return f", a gain of {gain} percentage points (95% interval {low} to {high}) over {name_of(row.current)}"


def _described(data: Mapping[str, Any]) -> str:
    details = ["{:,} cells by {:,} genes".format(*data["filtered_shape"])]
    if data.get("citation"):
        details.append(data["citation"])
    if data.get("merged"):
        details.append(f"merged from {data['merged']} inputs on their common genes")
    if data.get("layer"):
        details.append(f"the layer {data['layer']}")
    if data.get("filters"):
        details.append(f"cells with {_series(_in_words(data['filters']))}")
    if data.get("meta_cells"):
        details.append(f"summed into meta cells, in which a gene needed {MIN_CELLS} molecules")
    for key, role in ("samples", "samples"), ("truth", "true labels"):
        if data.get(key):
            details.append(f"{role} from {data[key]}")
    return f"{data['name']} ({'; '.join(details)})"


def _flattened(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With those of the methods that it is made of."""
    flat = {}
    for name, value in settings.items():
        flat |= _flattened(value) if isinstance(value, dict) else {name: value}
    return flat


def _in_words(settings: Mapping[str, Any]) -> list[str]:
    phrases = []
    for name, value in settings.items():
        if value not in UNSET:
            shown = _number(value) if isinstance(value, int | float) and not isinstance(value, bool) else value
            phrases.append(SETTINGS[name].format(shown) if name in SETTINGS else f"{name} = {shown}")
    return phrases


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _series(items: list[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def _lower_first(name: str) -> str:
    return name[:1].lower() + name[1:]
