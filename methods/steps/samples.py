"""One model for each sample."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import reduce

import numpy as np
from sklearn.base import clone

from vstbench.datasets.base.compute import Floats
from vstbench.datasets.base.errors import InputError, Undefined, listing
from vstbench.datasets.base.parameters import Column
from vstbench.datasets.counts.groups import Groups
from vstbench.datasets.counts.matrix import MIN_CELLS, Counts
from vstbench.methods.base import GeneColumns, Method
from vstbench.methods.claims import DEPTH, ORDER, ZEROS
from vstbench.methods.matrix.normalised import Normalised
from vstbench.methods.matrix.stacked import stacked
from vstbench.methods.matrix.values import Values
from vstbench.methods.steps.base import Step
from vstbench.methods.steps.components import Components
from vstbench.methods.steps.selection import HVG

LEAST_COVERAGE = 0.1  # of the genes that the best sample models


class PerSample(Step):
    """One fit for each sample in `column`, over the genes that all of them model.

    Parameters
    ----------
    base : Method
        The method that is fitted to each sample.
    column : str, default "sample"
        The column of `obs` that names each cell's sample.
    """

    step = "per_sample"
    chooses_genes = True
    keeps = (ORDER, ZEROS, DEPTH)
    changes_values = False

    def __init__(self, base: Method, column: Column = "sample") -> None:
        super().__init__(base)
        self.column = column

    @property
    def covariate_columns(self) -> list[str]:
        return next(iter(self.models_.values())).covariate_columns

    def columns_used(self, counts: Counts) -> list[str]:
        Groups.complete(counts.obs, self.column, "sample")
        return [str(self.column), *super().columns_used(counts)]

    def learn(self, counts: Counts) -> None:
        samples = Groups.complete(counts.obs, self.column, "sample", MIN_CELLS)
        self.models_: dict[str, Method] = {}
        for name, cells in samples:
            with _naming(name, len(cells)):
                self.models_[name] = self.make_base().fit(counts.take(cells))
        self.depth_ = float(min(np.median(counts.depth[cells]) for cells in samples.members))
        self.modelled_ = reduce(np.intersect1d, (model.modelled_ for model in self.models_.values()))
        self._require_coverage()

    def apply(self, counts: Counts) -> Values:
        return self._stacked(counts, lambda model, sample: model.transform(sample).values)

    def corrected(self, counts: Counts, depth: float | None) -> Values:
        """By default at the lowest of the samples' median depths, so that the samples compare."""
        return self._stacked(counts, lambda model, sample: model.corrected(sample, depth or self.depth_))

    def rank(self, z: Normalised, by: str | None) -> Floats:
        def rankings(model: Method, sample: Counts) -> Floats:
            return model.transform(sample).rankings(by)[:, self.kept_columns(model)]

        return np.vstack(self._for_each_sample(z.counts, rankings))

    def marker_values_of(self, z: Normalised, depth: float | None) -> Normalised:
        """Corrected counts among them are at one depth in all samples."""
        if self.gives_marker_values:
            return z

        def marker_model(model: Method, sample: Counts) -> Method:
            return model.marker_values_of(model.transform(sample), depth or self.depth_).model

        models = self._for_each_sample(z.counts, marker_model)
        of_markers = copy(self)
        of_markers.base = clone(models[0])
        of_markers.models_ = dict(zip(self._samples(z.counts).names, models, strict=True))
        return of_markers.transform(z.counts)

    def gene_columns(self) -> GeneColumns:
        return self._columns_by_sample(lambda model: model.gene_columns())

    def comparable_columns(self, depth: Floats) -> GeneColumns:
        return self._columns_by_sample(lambda model: model.comparable_columns(depth))

    def _require_coverage(self) -> None:
        """Refuse a sample that models so few genes that it would take most of them from the others."""
        sizes = {name: len(model.modelled_) for name, model in self.models_.items()}
        most = max(sizes.values())
        if len(self.modelled_) < LEAST_COVERAGE * most:
            poorest = min(sizes, key=lambda name: sizes[name])
            raise Undefined(
                f"the samples share only {len(self.modelled_):,} modelled genes, of up to {most:,}; "
                f"sample {poorest!r} is too small, with {sizes[poorest]:,}: leave it out, or join it with another"
            )

    def _columns_by_sample(self, columns_of: Callable[[Method], GeneColumns]) -> GeneColumns:
        columns = {}
        for sample, model in self.models_.items():
            for name, values in self.of_kept_genes(model, columns_of(model)).items():
                columns[f"{name}[{sample}]"] = values
        return columns

    def _samples(self, counts: Counts) -> Groups:
        samples = Groups.complete(counts.obs, self.column, "sample")
        unseen = [repr(name) for name in samples.names if name not in self.models_]
        if unseen:
            raise InputError(f"the fit has no model for the sample {listing(unseen)}; it knows {listing(self.models_)}")
        return samples

    def _for_each_sample[R](self, counts: Counts, work: Callable[[Method, Counts], R]) -> list[R]:
        """The results of `work(the sample's model, the sample's counts)`."""
        results = []
        for name, cells in self._samples(counts):
            with _naming(name, len(cells)):
                results.append(work(self.models_[name], counts.take(cells)))
        return results

    def _stacked(self, counts: Counts, values_of: Callable[[Method, Counts], Values]) -> Values:
        def of_shared_genes(model: Method, sample: Counts) -> Values:
            return values_of(model, sample).take(genes=self.kept_columns(model))

        return stacked(self._for_each_sample(counts, of_shared_genes), self._samples(counts))


def per_sample(method: Method, column: str) -> Method:
    """The method, fitted to each sample. From +hvg on, steps see all samples, or each would keep other genes."""
    if isinstance(method, Components):
        return method.with_base(per_sample(method.base, column))
    columns = sample_columns(method)
    if columns == [str(column)]:
        return method
    if columns:
        raise InputError(f"{method.spec} is already fitted by {columns[0]!r}, and cannot also be by {column!r}")
    chain = _with_bases(method)
    if str(getattr(chain[-1], "batch", None)) == str(column):
        raise InputError(
            f"{method.spec} is one fit across the samples in {column!r}, not one for each: "
            "leave out `sample=` or, on the command line, add `pooled=True`"
        )
    if not any(isinstance(step, HVG) for step in chain):
        return PerSample(method, column)
    settings = method.get_params(deep=False)
    parts = {key: per_sample(part, column) for key, part in settings.items() if isinstance(part, Method)}
    return clone(method).set_params(**parts)


def sample_columns(method: Method) -> list[str]:
    """The columns whose samples each get a fit of their own."""
    return [str(step.column) for step in _with_bases(method) if isinstance(step, PerSample)]


def _with_bases(method: Method) -> list[Method]:
    """The method, its base, the base of that, and so on to a named method."""
    if isinstance(method, Step) and "base" in method.get_params(deep=False):
        return [method, *_with_bases(method.base)]
    return [method]


@contextmanager
def _naming(sample: str, n_cells: int) -> Iterator[None]:
    """Put the sample's name into any refusal."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"sample {sample!r} ({n_cells:,} cells): {error}") from None
