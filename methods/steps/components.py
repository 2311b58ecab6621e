"""The step that makes a whole pipeline of a method."""

from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np
from sklearn.base import clone

from vstbench.datasets.base.compute import Floats, Ints
from vstbench.datasets.base.errors import Undefined, listing
from vstbench.datasets.base.parameters import Count
from vstbench.datasets.counts.matrix import MIN_CELLS, Counts
from vstbench.methods.base import CountsLike, GeneColumns, Method
from vstbench.methods.claims import ORDER, ZEROS
from vstbench.methods.matrix.normalised import Normalised
from vstbench.methods.matrix.values import Values
from vstbench.methods.steps.base import Step


class Components(Step):
    """A whole pipeline, as a run judges it: `n` principal components, and only the genes detected in `min_cells` cells.

    The base never sees the other genes, so they add nothing to a cell's depth.

    Parameters
    ----------
    base : Method
        The method that this step follows.
    n : int
        The number of principal components.
    min_cells : int, default 5
        A gene is kept if it is detected in this many cells. Counts that are too small for a run keep all their genes.
    """

    step = "pca"
    keeps = (ORDER, ZEROS)
    changes_values = False
    chooses_genes = True
    fixes_components = True

    base_: Method

    def __init__(self, base: Method, n: Count, min_cells: Count = MIN_CELLS) -> None:
        super().__init__(base)
        self.n = n
        self.min_cells = min_cells

    @property
    def pipeline_components(self) -> int:
        return self.n

    @property
    def covariate_columns(self) -> list[str]:
        return self.base_.covariate_columns

    def with_base(self, base: Method) -> Components:
        """The same step, unfitted, after another method."""
        return Components(base, self.n, self.min_cells)

    def learn(self, counts: Counts) -> None:
        self._choose_genes(counts)
        self._adopt(self.make_base().fit(self._kept_counts(counts)))

    def apply(self, counts: Counts) -> Values:
        return self._normalise(counts).values

    def fit_transform(self, data: CountsLike, y: None = None) -> Normalised[Self]:
        """As `fit` and then `transform`, but the base's values, which may be costly, are computed once."""
        counts = self._start_fit(data)
        self._choose_genes(counts)
        before = self.make_base().fit_transform(self._kept_counts(counts))
        self._adopt(before.model)
        return self._normalise_after(before, counts)

    def rank(self, z: Normalised, by: str | None) -> Floats:
        return self._before(z).rankings(by)

    def marker_values_of(self, z: Normalised, depth: float | None) -> Normalised:
        before = self.base_.marker_values_of(self._before(z), depth)
        model = copy(self)
        model.base = clone(before.model)
        model._adopt(before.model)
        return model._normalise_after(before, z.counts)

    def corrected(self, counts: Counts, depth: float | None) -> Values:
        return self.base_.corrected(self._kept_counts(counts), depth)

    def gene_columns(self) -> GeneColumns:
        return self.base_.gene_columns()

    def comparable_columns(self, depth: Floats) -> GeneColumns:
        return self.base_.comparable_columns(depth)

    def _choose_genes(self, counts: Counts) -> None:
        detected = counts.detected_in(self.min_cells)
        is_too_small = len(detected) < 2 or (counts.n_cells < MIN_CELLS and not counts.meta)
        self.kept_: Ints = np.arange(counts.n_genes) if is_too_small else detected
        totals = counts.gene_totals[self.kept_]
        self.shares_ = totals / totals.sum()

    def _adopt(self, base: Method) -> None:
        self.base_ = base
        self.modelled_ = self.kept_[base.modelled_]

    def _kept_counts(self, counts: Counts) -> Counts:
        """What the base is handed: the counts themselves if every gene is kept, and otherwise a view."""
        kept = counts.take(genes=self.kept_)
        if kept is counts:
            return counts
        if counts.absent.any():  # a query's depth is corrected only for those of its missing genes that are kept
            kept = replace(kept, coverage=self.shares_[~kept.absent].sum() or 1.0)
        if not kept.depth.all():
            raise Undefined(
                f"+pca keeps the genes that are detected in {self.min_cells} cells of the fit, and "
                f"{listing(kept.cells[kept.depth == 0])} have no counts in those: remove these cells, as a run does"
            )
        return kept

    def _before(self, z: Normalised) -> Normalised:
        """The base's result for the cells of one of this step's."""
        return self.base_.transform(self._kept_counts(z.counts)) if z.before_step is None else z.before_step

    def _normalise(self, counts: Counts) -> Normalised[Self]:
        return self._normalise_after(self.base_.transform(self._kept_counts(counts)), counts)

    def _normalise_after(self, before: Normalised, counts: Counts) -> Normalised[Self]:
        return Normalised(before.values, copy(self), counts, before_step=before)
