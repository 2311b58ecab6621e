"""What all steps share."""

from copy import copy
from typing import ClassVar, Self

import numpy as np
from sklearn.base import clone

from vstbench.datasets.base.compute import EVERY, Floats, Selection, serial_blas
from vstbench.datasets.base.parameters import Target
from vstbench.datasets.base.specs import spell
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.base import CountsLike, GeneColumns, Method
from vstbench.methods.matrix.normalised import Normalised
from vstbench.methods.matrix.values import Values
from vstbench.methods.scaling.log1p import Log1p


class Step(Method):
    """A method that is made from another, its base. A subclass with a `name` chooses its base in `make_base`."""

    #: The name that follows the + in a spec.
    step: ClassVar[str]
    #: Those of the base's claims that still hold after it.
    keeps: ClassVar[tuple[str, ...]] = ()
    #: Whether the genes that it keeps get other values than the base's formula gives.
    changes_values: ClassVar[bool] = True

    def __init__(self, base: Method) -> None:
        self.base = base

    def make_base(self) -> Method:
        """The base, unfitted."""
        return clone(self.base)

    @property
    def spec(self) -> str:
        if "name" in vars(type(self)):
            return super().spec
        settings = self.changed_params()
        base = settings.pop("base")
        return f"{base}+{spell(self.step, settings)}"

    @property
    def ranks_genes_by(self) -> str:
        return self.make_base().ranks_genes_by

    @property
    def pipeline_genes(self) -> int:
        return self.make_base().pipeline_genes

    @property
    def pipeline_components(self) -> int:
        return self.make_base().pipeline_components

    @property
    def fixes_components(self) -> bool:
        return self.make_base().fixes_components

    @property
    def gives_marker_values(self) -> bool:
        return self.make_base().gives_marker_values

    @property
    def has_log_markers(self) -> bool:
        changes_markers = self.changes_values and self.gives_marker_values
        return self.make_base().has_log_markers and not changes_markers

    @property
    def residual(self) -> bool:
        return self.make_base().residual

    @property
    def is_control(self) -> bool:
        return self.make_base().is_control

    @property
    def claims(self) -> tuple[str, ...]:
        return tuple(claim for claim in self.make_base().claims if claim in self.keeps)

    @property
    def smallest(self) -> tuple[int, int]:
        return self.make_base().smallest

    def columns_used(self, counts: Counts) -> list[str]:
        return self.make_base().columns_used(counts)

    def require_corrected(self) -> None:
        self.make_base().require_corrected()

    def require_stored_fit(self) -> None:
        self.make_base().require_stored_fit()

    def kept_columns(self, base: Method) -> Selection:
        """Where this step's genes are among those that a fit of the base models."""
        if len(base.modelled_) == len(self.modelled_):
            return EVERY
        return np.flatnonzero(np.isin(base.modelled_, self.modelled_))

    def of_kept_genes(self, base: Method, columns: GeneColumns) -> GeneColumns:
        """Columns of a fit of the base, cut to this step's genes."""
        kept = self.kept_columns(base)
        return {name: np.asarray(values)[kept] for name, values in columns.items()}


class ValueStep(Step):
    """A change to the values of one fit of the base. A subclass defines `learn_from` and `change`."""

    base_: Method

    def learn_from(self, z: Normalised) -> None:
        """Fit the step, on the base's values."""

    def change(self, values: Values, counts: Counts) -> Values:
        """The step's values, from the base's values of the genes that it keeps."""
        return values

    def learn(self, counts: Counts) -> None:
        self._learn_after(self.make_base().fit_transform(counts))

    def apply(self, counts: Counts) -> Values:
        return self._normalise(counts).values

    def fit_transform(self, data: CountsLike, y: None = None) -> Normalised[Self]:
        """As `fit` and then `transform`, but the base's values, which may be costly, are computed once."""
        counts = self._start_fit(data)
        return self.fit_after(self.make_base().fit_transform(counts))

    def fit_after(self, before: Normalised) -> Normalised[Self]:
        """Fit the step alone to a result of its base, and apply it to the same cells."""
        self._note_genes(before.counts)
        with serial_blas:
            self._learn_after(before)
        return self._normalise_after(before, before.counts)

    def corrected(self, counts: Counts, depth: float | None) -> Values:
        return self.base_.corrected(counts, depth).take(genes=self.kept_columns(self.base_))

    @property
    def chooses_genes(self) -> bool:
        return self.base_.chooses_genes

    def rank(self, z: Normalised, by: str | None) -> Floats:
        """A choice of genes that a step has made stands through those that follow."""
        if self.chooses_genes:
            return self.base_rankings(z, by)
        return super().rank(z, by)

    def base_rankings(self, z: Normalised, by: str | None) -> Floats:
        """The base's scores of this step's genes, in the cells of one of this step's results."""
        return self._before(z).rankings(by)[:, self.kept_columns(self.base_)]

    def marker_values_of(self, z: Normalised, depth: float | None) -> Normalised:
        if self.gives_marker_values:
            return z
        return self.base_.marker_values_of(self._before(z), depth)

    @property
    def covariate_columns(self) -> list[str]:
        return self.base_.covariate_columns

    def gene_columns(self) -> GeneColumns:
        inherited = self.of_kept_genes(self.base_, self.base_.gene_columns())
        return inherited | super().gene_columns()

    def comparable_columns(self, depth: Floats) -> GeneColumns:
        inherited = self.of_kept_genes(self.base_, self.base_.comparable_columns(depth))
        return inherited | super().gene_columns()

    def _before(self, z: Normalised) -> Normalised:
        """The base's result for the cells of one of this step's."""
        return self.base_.transform(z.counts) if z.before_step is None else z.before_step

    def _learn_after(self, before: Normalised) -> None:
        self.base_ = before.model
        self.modelled_ = before.model.modelled_
        self.learn_from(before)

    def _normalise(self, counts: Counts) -> Normalised[Self]:
        return self._normalise_after(self.base_.transform(counts), counts)

    def _normalise_after(self, before: Normalised, counts: Counts) -> Normalised[Self]:
        kept = self.kept_columns(self.base_)
        values = self.change(before.values.take(genes=kept), counts)
        # Where genes are dropped, a plug-in's dense matrix of all of them must not stay in memory.
        return Normalised(values, copy(self), counts, before_step=before if kept is EVERY else None)


class OfLog1p(ValueStep):
    """A named method, whose base is log1p."""

    def __init__(self, target: Target = None) -> None:
        self.target = target

    def make_base(self) -> Method:
        return Log1p(self.target)
