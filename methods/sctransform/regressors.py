"""What the counts are regressed on: depth and any covariates, within each batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from vstbench.datasets.base.compute import Floats, Selection
from vstbench.datasets.base.errors import InputError, Undefined, listing
from vstbench.datasets.counts.groups import Groups, column_of
from vstbench.datasets.counts.matrix import MIN_CELLS, Counts
from vstbench.methods.residuals.formula import depth_regressors

MANY_CELLS = 50


class Regressors(NamedTuple):
    #: For each cell: 1, `log10(depth)`, and the covariates.
    matrix: Floats
    covariates: Sequence[str]
    batches: Groups

    @property
    def is_depth_alone(self) -> bool:
        return not self.covariates and len(self.batches.names) == 1

    def take(self, cells: Selection) -> Regressors:
        batches = Groups(self.batches.names, self.batches.codes[cells])
        return Regressors(self.matrix[cells], self.covariates, batches)

    def refuse_extremes(self) -> None:
        """The slopes are shared between genes, so they cannot fit a cell that is far beyond all others."""
        for name, values in zip(self.covariates, self.matrix.T[2:], strict=True):
            squares = np.square(values - values.mean())
            if len(values) >= MANY_CELLS and squares.max() > squares.sum() / 2:
                raise InputError(
                    f"one cell's {values[squares.argmax()]:g} makes most of the variance of {name!r}; clip it"
                )

    def require_estimable(self, slope: bool) -> None:
        """Refuse a term that those before it already determine; `slope` says whether depth's is fitted."""
        names = [f"the covariate {name!r}" for name in self.covariates]
        if slope:
            names.insert(0, "depth")
        first_column = 1 if slope else 2
        for batch, cells in self.batches:
            where = f" in batch {batch!r}" if batch else ""
            _require_independent(self.matrix[cells, first_column:], names, where)


def regressors_for(counts: Counts, covariates: Sequence[str], batch: str | None) -> Regressors:
    columns = [_numbers(counts.obs, name) for name in covariates]
    matrix = np.column_stack([depth_regressors(counts.depth), *columns])
    return Regressors(matrix, covariates, Groups.complete(counts.obs, batch, "batch"))


def _require_independent(terms: Floats, names: list[str], where: str) -> None:
    """`terms` is cells by regressors, without the intercept."""
    n_cells, n_terms = terms.shape
    needed = max(MIN_CELLS, n_terms + 2)
    if n_cells < needed:
        raise Undefined(f"the regression needs {needed} cells, and has {n_cells}{where}")
    centred = terms - terms.mean(axis=0)
    unexplained = np.abs(np.linalg.qr(centred).R.diagonal())
    for term, name in enumerate(names):
        if np.abs(centred[:, term]).max() <= 1e-12 * np.abs(terms[:, term]).max():
            raise Undefined(f"{name} is the same for all cells{where}, so its effect cannot be estimated")
        if unexplained[term] <= 1e-5 * np.linalg.norm(centred[:, term]):
            raise Undefined(f"{name} follows from the other terms{where}, so its effect cannot be estimated")


def covariate_names(covariates: str | Sequence[str] | None, obs: pd.DataFrame) -> list[str]:
    """From a list, a column's name, or names with + between them."""
    if isinstance(covariates, list | tuple):
        return [str(name) for name in covariates]
    if covariates is None:
        return []
    if str(covariates) in obs:
        return [str(covariates)]
    return [name.strip() for name in str(covariates).split("+")]


def _numbers(obs: pd.DataFrame, name: str) -> Floats:
    column = column_of(obs, name, "covariate")
    if not pd.api.types.is_numeric_dtype(column):
        raise InputError(
            f"the covariate {name!r} is categorical, and covariates must be numbers; give each of its groups "
            f"coefficients of its own with batch={name}, or a whole model with `sample={name!r}`"
        )
    numbers = column.to_numpy(np.float64, na_value=np.nan)
    bad = ~np.isfinite(numbers)
    if bad.any():
        raise InputError(f"the covariate {name!r} is missing or infinite for the cells {listing(obs.index[bad])}")
    return numbers
