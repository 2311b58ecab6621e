"""Prose for the methods section of a paper: what was run, what was found, and the references."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from vstbench.catalogue.names import Source, source
from vstbench.catalogue.prose import in_words, lower_first
from vstbench.datasets.counts.matrix import MIN_CELLS
from vstbench.metrics.heldout import SEEN_SHARE
from vstbench.metrics.pipeline_space import COMPONENT_CHOICES, COMPONENTS_SUFFIX, NEIGHBOURS
from vstbench.results.tables import SETTINGS_USED
from vstbench.running.switching import RESOLUTION
from vstbench.verdict.findings import Findings
from vstbench.verdict.purposes import PURPOSES
from vstbench.verdict.repeats import plain_name
from vstbench.verdict.standings import EQUIVALENT, UNRESOLVED
from vstbench.verdict.wording import REPEATS_IN_WORDS, percent, points

#: How a parameter's value is told. Any other is given under its own name.
SETTINGS = {
    "target": "Cells were scaled to a total of",
    "theta": "The inverse overdispersion was",
    "clip": "Values were clipped at",
    "bw_adjust": "The bandwidth for smoothing parameters was multiplied by",
    "n_cells": "The number of cells for estimating parameters was at most",
    "n_genes": "The number of genes for estimating parameters was at most",
}
FILTERS = {
    "min_counts": "at least {:,.0f} counts",
    "min_genes": "at least {:,.0f} detected genes",
    "max_mito": "a mitochondrial share of at most {:g}",
    "mads": "quality measures within {:g} median absolute deviations",
}
#: Values that switch a parameter off.
UNSET = (None, "inf", float("inf"), "all")
FROM_DATA = "median"
#: Parameters that say how a method is put together, which its name tells already.
STRUCTURAL = ("method", "n", "column", "by", "function", "sparse", "transformer")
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
        paragraphs = [
            [*self._data(), *self._methods()],
            [*self._scoring(), *self._intervals()],
            [*self._outcomes()],
            [*self._parameters()],
        ]
        prose = [" ".join(sentences) for sentences in paragraphs if sentences]
        references = "\n".join(sorted(each.full for each in self.cited))
        return "\n\n".join([*prose, references]).strip() + "\n"

    @property
    def _record(self) -> Mapping[str, Any]:
        return self.findings.results.provenance

    def _cite(self, sources: list[Source]) -> str:
        """In brackets, after a space; empty if there are none."""
        self.cited.update(sources)
        return f" ({'; '.join(each.short for each in sources)})" if sources else ""

    def _data(self) -> Iterator[str]:
        versions = self._record["versions"]
        datasets = [_described(data) for data in self._record["datasets"] if "sha256" in data]
        yield (
            f"We assessed normalisations with vstbench {versions['vstbench']} (Python {versions['python']}, random "
            f"seed {self._record['seed']}) on {in_words(datasets) or 'no data'}."
        )
        yield (
            f"These sizes are after the removal of genes detected in fewer than {MIN_CELLS} cells, and then of cells "
            "without counts; every method received the same matrix."
        )

    def _methods(self) -> Iterator[str]:
        described = []
        for label in self._record["methods"]:
            described.append(self._name(label) + self._cite(self.findings.names.sources_of_method(label)))
        yield f"We compared {in_words(described)}."
        if any(self.findings.names.sources_of_method(label) for label in self._record["methods"] if label[:2] != "r_"):
            yield "Published methods and tools' pipelines were run as vstbench implements them."

    def _parameters(self) -> Iterator[str]:
        users: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for label in self._record["methods"]:
            for parameter, value in self._settings_used(label).items():
                users[parameter][value].append(self._name(label))
        for parameter, by_value in users.items():
            yield f"{SETTINGS.get(parameter, f'The parameter {parameter} was')} {_for_each(by_value)}."

        by_ranking = defaultdict(list)
        for label, reduction in self._record.get("reductions", {}).items():
            ranking = RANKINGS.get(reduction["by"], "a ranking of its own")
            by_ranking[f"{reduction['genes']:,} by {ranking}"].append(self._name(label))
        if SETTINGS_USED not in self.findings.results.tables:
            yield "Targets and clips that are not stated were worked out from the counts in each repeat."
        if by_ranking:
            yield f"The variable genes were at most the top {_for_each(by_ranking)}."

    def _name(self, label: str) -> str:
        return self.findings.names.method_in_sentence(label)

    def _settings_used(self, label: str) -> dict[str, str]:
        """With the numbers that its fit worked out, as a range if the data sets differ in them."""
        given = _flattened(self._record["methods"][label])
        used = {name: _number(value) for name, value in given.items() if value not in (*UNSET, FROM_DATA)}
        fitted = self.findings.results.tables.get(SETTINGS_USED)
        if fitted is not None:
            for name, values in fitted[fitted["method"] == label].groupby("parameter")["value"]:
                if values.min() not in UNSET:
                    used[str(name)] = " to ".join(dict.fromkeys(map(_number, (values.min(), values.max()))))
        if used.get("min_cells") == str(MIN_CELLS):  # which the run's own filter has already said
            del used["min_cells"]
        return {name: value for name, value in used.items() if name not in STRUCTURAL}

    def _scoring(self) -> Iterator[str]:
        names = self.findings.names
        scores = self.findings.results.scores.dropna(subset="value")
        verdict = self.findings.comparison.verdict.dropna(subset="score")
        described = set(verdict["metric"])
        for purpose in PURPOSES:
            for metric in verdict.loc[verdict["purpose"] == purpose.name, "metric"].unique():
                meaning = purpose.judge_named(metric).meaning
                procedure = PROCEDURES.get(metric, f"For {purpose.name}, the score was {meaning}")
                cells = scores.loc[scores["metric"].map(plain_name) == metric, "cells_measured"].max()
                yield f"{procedure.format(cells=f'{cells:,}')}{self._cite(names.sources_of_metric(metric))}."
        if scores["parts"].fillna("").str.contains(COMPONENTS_SUFFIX).any():
            choices = in_words(COMPONENT_CHOICES)
            yield f"Each method that did not fix its number of principal components was tried with {choices} of them."
            yield "The best number and the best method were chosen on the same repeats that give the intervals."
        others = [plain_name(metric) for metric in scores["metric"].unique() if plain_name(metric) not in described]
        if others:
            # Beside a relative that decides, a score goes by its own name and not by its family's.
            deciding = {_family(metric) for metric in described}
            titles = [
                names.metric(each) if _family(each) in deciding else names.family(_family(each)) for each in others
            ]
            topics = map(lower_first, titles)
            yield f"Further scores, which decided nothing, concerned {in_words(dict.fromkeys(topics))}."

    def _intervals(self) -> Iterator[str]:
        intervals = self.findings.comparison.intervals
        for kind, rows in intervals.groupby("repeats_are"):
            over = f"{rows['repeats'].max()} {REPEATS_IN_WORDS[str(kind)]}"
            if kind == "subsamples":
                citation = self._cite([source("nadeau")])
                over += f" (up to {rows['cells'].max():,} in each), corrected for their overlap{citation}"
            scope = "The 95% intervals"
            if intervals["repeats_are"].nunique() > 1:
                scope += " of the other scores" if kind == "subsamples" else " of the scores that split molecules"
            yield f"{scope} are Student's t intervals over {over}, and those of differences are paired."

    def _outcomes(self) -> Iterator[str]:
        verdict = self.findings.comparison.verdict
        with_components = {purpose.name for purpose in PURPOSES if purpose.uses_components}
        for row in verdict[verdict["standing"] == "recommended"].itertuples():
            chosen = self._name(row.method if row.purpose in with_components else row.base)
            score = f"{lower_first(self.findings.names.metric(row.metric))} of {percent(row.score)}"
            rivals = verdict[(verdict["dataset"] == row.dataset) & (verdict["purpose"] == row.purpose)]
            opening = f"For {row.purpose} on {row.dataset}, the recommendation was"
            if row.is_current:
                yield (
                    f"{opening} to keep {chosen} ({score}), as no pipeline was shown to be more than "
                    f"{points(row.margin)} ahead."
                )
            elif pd.isna(row.gain):
                yield f"{opening} {chosen} ({score})."
            else:
                now = next(rivals[rivals["is_current"].fillna(False)].itertuples())
                gain, low, high = (f"{100 * value:z.1f}" for value in (row.gain, row.gain_low, row.gain_high))
                yield (
                    f"{opening} {chosen} ({score}), a gain of {gain} percentage points (95% interval {low} to {high}) "
                    f"over {self._name(now.method if row.purpose in with_components else now.base)}."
                )
            close = rivals[rivals["standing"].isin([EQUIVALENT, UNRESOLVED])]
            if len(close):
                labels = close["method" if row.purpose in with_components else "base"]
                yield f"It was not shown to be clearly ahead of {in_words(map(self._name, labels))}."
        for dataset, switch in self.findings.switches.items():
            yield (
                f"On {dataset}, the Leiden clusters{self._cite([source('traag')])} of the current and the recommended "
                f"pipeline, at resolution {RESOLUTION:g}, agreed at an adjusted Rand index of {switch.ari:.2f}, "
                f"against {switch.ari_of_seeds:.2f} between random seeds of the current one and "
                f"{switch.ari_of_seeds_after:.2f} of the recommended one."
            )


def _family(metric: str) -> str:
    return metric.partition(".")[0]


def _for_each(methods_by_value: Mapping[str, list[str]]) -> str:
    return "; ".join(f"{value} for {in_words(methods)}" for value, methods in methods_by_value.items())


def _described(data: Mapping[str, Any]) -> str:
    details = ["{:,} cells by {:,} genes".format(*data["filtered_shape"])]
    if data.get("citation"):
        details.append(data["citation"])
    if data.get("merged"):
        details.append(f"merged from {data['merged']} inputs on their common genes")
    if data.get("layer"):
        details.append(f"the layer {data['layer']}")
    if data.get("filters"):
        limits = [FILTERS[name].format(value) for name, value in data["filters"].items() if name in FILTERS]
        details.append(f"cells with {in_words(limits)}")
    mitochondrial = data.get("options", {}).get("filter", {}).get("mito_genes")
    if mitochondrial:
        details.append(f"mitochondrial genes {mitochondrial}")
    if data.get("meta_cells"):
        details.append(f"summed into meta cells, in which a gene needed {MIN_CELLS} molecules")
    for key, role in ("samples", "samples"), ("truth", "true labels"):
        if data.get(key):
            details.append(f"{role} from {data[key]}")
    return f"{data['name']} ({'; '.join(details)})"


def _flattened(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With those of the methods that it is made of."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= _flattened(value) if isinstance(value, dict) else {name: value}
    return flat


def _number(value: object) -> str:
    """Anything but a number is given as it is."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
