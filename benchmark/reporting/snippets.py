"""What to type to follow a piece of advice. A user's text goes in quoted, so that it stays text."""

import keyword
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from vstbench.datasets.base import specs
from vstbench.reporting.tool_code import scanpy_code, seurat_code
from vstbench.verdict.advice import Advice
from vstbench.verdict.purposes import CHOOSING_GENES, MARKERS

COMMAND, PYTHON, SCANPY, SEURAT = "Command", "Python", "scanpy", "Seurat"
#: For data that have yet to be clustered: where scanpy will put the clusters, and a name for the file that has them.
FUTURE_GROUPS = "leiden"
FUTURE_FILE = "clustered.h5ad"
PCA_OF_LOGS = "\nimport scanpy as sc\n\nsc.pp.pca(adata)  # of the log values in X, over those genes"


class Snippet(NamedTuple):
    tool: str
    code: str


def snippets(advice: Advice, provenance: Mapping[str, Any]) -> list[Snippet]:
    """For each tool that can apply the recommended pipeline; none if there is nothing to change."""
    if not advice.is_change or advice.method is None or advice.pipeline is None:
        return []
    data = DataSet(next(data for data in provenance["datasets"] if data["name"] == advice.dataset), provenance["seed"])
    groups = (data.groups or FUTURE_GROUPS) if advice.purpose == MARKERS.name else None
    last_step = advice.pipeline.removeprefix(advice.method)
    typed = provenance.get("typed", {}).get(advice.method, advice.method)
    is_for_genes = advice.purpose == CHOOSING_GENES.name
    if typed is None:
        code = _python(data, _composed(advice.method, advice.pipeline), groups)
        return [Snippet(PYTHON, f"{code}\n{PCA_OF_LOGS}" if is_for_genes else code)]
    n_genes = None
    if is_for_genes:  # they were judged under log1p, whatever values their own method gives them
        n_genes = provenance.get("reductions", {}).get(advice.method, {}).get("genes")
        typed = f"log1p+genes[by={typed}]"

    pipeline = typed + last_step
    codes = {
        COMMAND: _command(data, pipeline, groups, n_genes),
        PYTHON: _python(data, repr(pipeline), groups, n_genes),
    }
    spec = specs.parse(pipeline)
    if not spec.arguments and [(step.name, list(step.arguments)) for step in spec.steps] == [("pca", ["n"])]:
        components = spec.steps[0].arguments["n"]
        codes[SCANPY] = scanpy_code(spec.name.lower(), components, groups)
        codes[SEURAT] = seurat_code(spec.name.lower(), components, is_for_markers=groups is not None)
    return [Snippet(tool, code) for tool, code in codes.items() if code is not None]


@dataclass(frozen=True)
class DataSet:
    """How to get a run's input again, from its provenance."""

    record: Mapping[str, Any]
    seed: int

    @property
    def groups(self) -> str | None:
        """The column that is most likely to hold the user's clusters."""
        return self.record.get("labels") or self.record.get("clusters")

    @property
    def arguments(self) -> list[str] | None:
        """For the command line; None if it cannot name these counts."""
        typed = self.record.get("typed")
        if typed is None or (self.seed and any(self.record["made"])):
            return None
        words = [f"./{text}" if text.startswith("-") else text for text in typed]
        words += ["--merge"] * bool(self.record.get("merged"))
        options = self._options
        flags = {**options["read"], **self._filters, "across_species": options["across_species"]}
        for name, value in flags.items():
            flag = "--" + name.replace("_", "-")
            if value:
                words += [flag] if value is True else [flag, str(value)]
        for column in options["meta_cells"]:
            words += ["--meta-cells", column]
        return words + (["--sample", options["sample"]] if self.needs_samples else [])

    @property
    def needs_samples(self) -> bool:
        """Whether they matter to reading. Whether they matter to the fit is for the pipeline's spec to say."""
        return bool(self._options["sample"] and ("mads" in self._filters or self._options["meta_cells"]))

    @property
    def python(self) -> list[str]:
        """The lines that put the counts into `adata`."""
        if self.record.get("typed") is None:
            return ["# adata holds your raw counts.", *self._python_filter]
        options = self._options
        inputs = []
        for text, is_made in zip(self.record["typed"], self.record["made"], strict=True):
            keywords = {"seed": self.seed} if is_made else options["read"]
            inputs.append(_call("vb.simulate" if is_made else "vb.read", repr(text), **keywords))
        if self.record.get("merged"):
            inputs = [_call("vb.merge", f"[{', '.join(inputs)}]", across_species=options["across_species"])]
        lines = [f"adata = {inputs[0]}", *self._python_filter]
        if options["meta_cells"]:
            columns = [column for column in dict.fromkeys([self.record["samples"], *options["meta_cells"]]) if column]
            lines.append(f"adata = vb.meta_cells(adata, {columns!r})")
        return lines

    @property
    def _python_filter(self) -> list[str]:
        sample = self.record["samples"] if "mads" in self._filters else None
        return [f"adata = {_call('vb.filter_cells', 'adata', **self._filters, sample=sample)}"] * bool(self._filters)

    @property
    def _options(self) -> Mapping[str, Any]:
        return self.record["options"]

    @property
    def _filters(self) -> dict[str, Any]:
        """A run drops empty cells by itself, and `transform` has to be told to."""
        filters = dict(self.record.get("options", {}).get("filter", {}))
        if self.record["filtered_shape"][0] < self.record["given_shape"][0]:
            filters.setdefault("min_counts", 1)
        return filters


def _command(data: DataSet, pipeline: str, groups: str | None, n_genes: int | None) -> str | None:
    arguments = data.arguments
    if arguments is None:
        return None
    if groups is not None:
        arguments = arguments if data.groups else [FUTURE_FILE]
        words = ["markers", *arguments, "--method", pipeline, "--groups", groups, "--out", "markers.csv"]
    else:
        pooled = ["--pooled"] * data.needs_samples
        genes = [] if n_genes is None else ["--hvg", str(n_genes)]
        words = ["transform", *arguments, *pooled, "--method", pipeline, *genes, "--out", "transformed.h5ad"]
    return shlex.join(["vstbench", *words])


def _python(data: DataSet, pipeline: str, groups: str | None, n_genes: int | None = None) -> str:
    """`pipeline` is an expression."""
    if groups is None:
        lines = [*data.python, f"adata = {_call('vb.transform', 'adata', pipeline, hvg=n_genes)}"]
    else:
        start = data.python if data.groups else ["# adata holds your counts and your clusters."]
        lines = [*start, f"markers = vb.markers(adata, {pipeline}, groups={groups!r})"]
    return "\n".join(["import vstbench as vb", "", *lines])


def _composed(method: str, pipeline: str) -> str:
    """For a function or an object, which has no spec. Its label is likely to be its name in the user's code."""
    name, plus, per_sample = method.partition("+per_sample")
    steps = (plus + per_sample + pipeline.removeprefix(method)).removeprefix("+")
    variable = name if name.isidentifier() and not keyword.iskeyword(name) else "your_method"
    return _call("vb.compose", variable, repr(steps)) if steps else variable


def _call(function: str, *expressions: str, **keywords: object) -> str:
    """Without the keywords that are not set."""
    arguments = [*expressions, *(f"{name}={value!r}" for name, value in keywords.items() if value)]
    return f"{function}({', '.join(arguments)})"
