"""report.html, which holds its figures, and the files for a paper that go beside it."""

import re
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import Any

from jinja2 import Environment, FunctionLoader
from markupsafe import Markup, escape

from vstbench import figures
from vstbench.analysing.switch import Diff
from vstbench.catalogue.prose import in_words
from vstbench.datasets.counts.matrix import MIN_CELLS
from vstbench.reporting import page_tables
from vstbench.reporting.images import Gallery, Image
from vstbench.reporting.opening import what_you_run
from vstbench.reporting.paragraph import methods_paragraph, spelt
from vstbench.reporting.printed_tables import write_printed_tables
from vstbench.reporting.snippets import snippets
from vstbench.running.executors import Helper
from vstbench.verdict.advice import Topic
from vstbench.verdict.findings import Findings
from vstbench.verdict.purposes import CLUSTERING, PURPOSES
from vstbench.verdict.wording import STANDINGS_IN_WORDS, percent

OF_SCORES = (figures.overview, figures.rare_power)
#: These take most of the time, so by default one data set gets them.
OF_VALUES = (
    figures.trade_offs,
    figures.expression_by_depth,
    figures.variance_by_depth,
    figures.mean_variance,
    figures.variance_histogram,
    figures.within_cell,
    figures.parameters,
    figures.embedding_by_depth,
    figures.embedding_by_label,
)

type Images = list[Future[Image]]


@dataclass(frozen=True)
class Illustrations:
    """The figures of one data set, by where the page has them."""

    switch: Images
    by_purpose: dict[str, Images]
    diagnostics: Images

    @classmethod
    def of(cls, findings: Findings, dataset: str, gallery: Gallery, stem: str, is_detailed: bool) -> Illustrations:
        def add(draw: Any, suffix: str = "", **options: Any) -> Images:
            return gallery.add(f"{stem}{draw.__name__}{suffix}", draw, findings, dataset, **options)

        switch = add(figures.switch)
        recommending = [each.purpose for each in findings.advice if each.dataset == dataset and each.pipeline]
        by_purpose = {name: add(figures.gains, f"-{_slug(name)}", purpose=name) for name in recommending}
        diagnostic_figures = [*OF_SCORES]
        if is_detailed:
            diagnostic_figures += OF_VALUES
            if CLUSTERING.name in by_purpose:
                by_purpose[CLUSTERING.name] += add(figures.components, purpose=CLUSTERING.name)
            if not by_purpose:  # these then stand in for the verdict
                diagnostic_figures += [figures.differences, figures.components]
        return cls(switch, by_purpose, [image for draw in diagnostic_figures for image in add(draw)])


def write_report(findings: Findings, folder: Path, all_figures: bool = False) -> None:
    """Write the page, `figures/`, `tables/` and `methods.txt`."""
    provenance = findings.results.provenance
    stems = {name: f"{number}-{_slug(name)}-" for number, name in enumerate(findings.datasets, 1)}
    labelled = [data["name"] for data in provenance["datasets"] if data.get("labels")]
    detailed = findings.datasets if all_figures else [*labelled, *findings.datasets][:1]
    paragraph = methods_paragraph(findings)
    with Helper("vstbench.figures") as helper:
        gallery = Gallery(folder / "figures", helper)
        pictures = {name: Illustrations.of(findings, name, gallery, stems[name], name in detailed) for name in stems}
        costs = gallery.add("cost", figures.cost, findings)
        write_printed_tables(findings, folder / "tables", stems)
    (folder / "methods.txt").write_text(paragraph, "utf-8")
    _write_page(
        "report.html",
        folder,
        provenance=provenance,
        findings=findings,
        names=findings.names,
        opening=what_you_run(findings),
        purposes={purpose.name: purpose for purpose in PURPOSES},
        snippets=partial(snippets, provenance=provenance),
        pictures=pictures,
        costs=costs,
        detailed=detailed,
        paragraph=paragraph,
    )


def write_diff_report(diff: Diff, provenance: Mapping[str, Any], folder: Path) -> None:
    """Write the page and the figure of `vstbench diff`."""
    with Helper(None) as helper:
        pictures = Gallery(folder / "figures", helper).add("switch", figures.switch, diff)
    _write_page("diff.html", folder, provenance=provenance, diff=diff, pictures=pictures)


def _write_page(template: str, folder: Path, **context: Any) -> None:
    environment = Environment(loader=FunctionLoader(_template), autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {
        "spelt": spelt,
        "percent": percent,
        "slug": _slug,
        "in_words": in_words,
        "unbroken": _unbroken,
    }
    environment.globals |= {
        "tables": page_tables,
        "Topic": Topic,
        "STANDINGS_IN_WORDS": STANDINGS_IN_WORDS,
        "MIN_CELLS": MIN_CELLS,
        "next_figure": count(1).__next__,
    }
    page = environment.get_template(template).render(context)
    (folder / "report.html").write_text(page, "utf-8")


def _template(name: str) -> str:
    return files("vstbench.reporting").joinpath("templates", name).read_text("utf-8")


def _unbroken(text: str) -> Markup:
    """Escaped, and with no option of the command line broken at its hyphens."""
    return Markup(re.sub(r"--[a-z][a-z-]*", r'<span class="flag">\g<0></span>', str(escape(text))))


def _slug(name: str) -> str:
    """For the name of a file or of an anchor."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:60]
