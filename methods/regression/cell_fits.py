"""The regressions with covariates or batches. A few depths no longer stand for all cells, so each is visited.

Each batch has coefficients of its own, and a gene one theta.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vstbench.datasets.base.compute import Bools, Floats, Ints, chunks, in_order, kernel
from vstbench.datasets.counts.blocks import offsets_of, plan_blocks
from vstbench.datasets.counts.matrix import Counts
from vstbench.methods.regression import likelihood
from vstbench.methods.regression.gene_fits import GeneFits, dispersion_trend, moment_dispersion
from vstbench.methods.regression.gene_sums import histograms

STRIP_ENTRIES = 2**25
DENSE_ENTRIES = 2**17
ITERATIONS = 40
RIDGE = 1e-9


class Design(NamedTuple):
    """The cells in order of batch, with their regressors, the first of which is 1, and their offsets."""

    cells: Ints
    batches: list[slice]
    regressors: Floats
    offset: Floats

    @classmethod
    def of(cls, regressors: Floats, batches: list[Ints], offset: Floats) -> Design:
        cells = np.concatenate(batches)
        ends = offsets_of(np.array([len(batch) for batch in batches]))
        runs = [slice(start, stop) for start, stop in pairwise(ends)]
        return cls(cells=cells, batches=runs, regressors=regressors[cells], offset=offset[cells])


def fit_poisson_then_theta(counts: Counts, design: Design) -> GeneFits:
    """As `fit_slope_model`."""

    def fit(y: Floats, genes: slice) -> GeneFits:
        coefficients, mu = _regress(y, design, np.zeros(len(y)))
        with np.errstate(divide="ignore", over="ignore"):
            start = y.shape[1] / np.square(y / mu - 1).sum(axis=1)
        theta = likelihood.newton_thetas(start, mu, np.ones(y.shape[1]), y, *histograms(y))
        return GeneFits(theta, coefficients)

    return _by_gene(counts, design, fit)


def fit_cox_reid(counts: Counts, design: Design) -> GeneFits:
    """As `fit_offset_model`."""
    mean = counts.profile.mean
    start = moment_dispersion(mean, counts.profile.variance, np.exp(design.offset))

    def fit(y: Floats, genes: slice) -> GeneFits:
        alpha = start[genes]
        coefficients, mu = _regress(y, design, alpha)
        terms = np.isfinite(coefficients).sum(axis=(0, 1)).astype(float)
        tallies = histograms(y)
        for _ in range(2):  # the leverages depend on theta, but only slightly
            leverage = _leverages(mu / (1 + alpha[:, None] * mu), design)
            theta = likelihood.cox_reid_thetas(mu, np.ones(y.shape[1]), y, leverage, terms, *tallies)
            alpha = 1 / theta
        return GeneFits(theta, coefficients)

    theta = _by_gene(counts, design, fit).theta
    trend = dispersion_trend(mean, 1 / theta)

    def refit_at_trend(y: Floats, genes: slice) -> GeneFits:
        coefficients, _ = _regress(y, design, trend[genes])
        return GeneFits(theta[genes], coefficients)

    return _by_gene(counts, design, refit_at_trend)


def _by_gene(counts: Counts, design: Design, fit: Callable[[Floats, slice], GeneFits]) -> GeneFits:
    """Call `fit` on the dense counts of a few genes at a time, read in strips that fit in memory."""

    def fit_strip(strip: slice) -> Iterator[GeneFits]:
        columns = counts.take(genes=strip).tocsr(np.float32).T.tocsr()

        def fit_some(genes: slice) -> GeneFits:
            y = np.ascontiguousarray(columns[genes].toarray()[:, design.cells], np.float64)
            return fit(y, slice(strip.start + genes.start, strip.start + genes.stop))

        return in_order(fit_some, chunks(columns.shape[0], DENSE_ENTRIES // counts.n_cells))

    strips = plan_blocks(offsets_of(counts.profile.detected), STRIP_ENTRIES)
    parts = [part for strip in strips for part in fit_strip(strip)]
    return GeneFits(
        theta=np.concatenate([part.theta for part in parts]),
        coefficients=np.concatenate([part.coefficients for part in parts], axis=-1),
    )


def _regress(y: Floats, design: Design, alpha: Floats) -> tuple[Floats, Floats]:
    """The coefficients (batches by terms by genes) and the means.

    They are NaN where no finite maximum exists: for a gene that a batch lacks, or that a covariate rules out.
    """
    coefficients = np.empty((len(design.batches), design.regressors.shape[1], len(y)))
    mu = np.empty_like(y)
    for batch, cells in enumerate(design.batches):
        x, to_given = _standardised(design.regressors[cells])
        offset = design.offset[cells]
        fitted, is_finite = _newton(np.ascontiguousarray(y[:, cells]), x, offset, alpha)
        mu[:, cells] = np.exp(np.maximum(fitted @ x.T + offset, -100))
        coefficients[batch] = np.where(is_finite, to_given @ fitted.T, np.nan)
    return coefficients, mu


def _newton(y: Floats, x: Floats, offset: Floats, alpha: Floats) -> tuple[Floats, Bools]:
    """Each gene's coefficients, and whether they converged."""
    totals = y.sum(axis=1)
    squares = _outer_rows(x)
    active = np.flatnonzero(totals)
    fitted = np.zeros((len(y), x.shape[1]))
    fitted[:, 0] = np.log(np.maximum(totals, 1e-30) / np.exp(offset).sum())
    for _ in range(ITERATIONS):
        if not len(active):
            break
        score, weight = _derivatives(y, alpha, active, np.exp(fitted[active] @ x.T + offset))
        step = np.linalg.solve(_information(weight, squares), (score @ x)[..., None])[..., 0]
        # A step that changes no log mean by more than d gains likelihood for certain at log(1 + d) / d of its length.
        reach = np.maximum(np.abs(step @ x.T).max(axis=1), 1e-300)
        fitted[active] += step * (np.log1p(reach) / reach)[:, None]
        active = active[reach > 1e-3]  # the error that remains is about its square
    is_finite = totals > 0
    is_finite[active] = False
    return fitted, is_finite


def _leverages(weight: Floats, design: Design) -> Floats:
    """How much each cell's weight adds to the log determinant of the information."""
    leverages = np.empty_like(weight)
    for cells in design.batches:
        x, _ = _standardised(design.regressors[cells])
        squares = _outer_rows(x)
        covariance = np.linalg.inv(_information(weight[:, cells], squares))
        leverages[:, cells] = covariance.reshape(len(weight), -1) @ squares.T
    return leverages


def _information(weight: Floats, squares: Floats) -> Floats:
    terms = round(np.sqrt(squares.shape[1]))
    return (weight @ squares).reshape(-1, terms, terms) + RIDGE * np.eye(terms)


def _outer_rows(x: Floats) -> Floats:
    return (x[:, :, None] * x[:, None, :]).reshape(len(x), -1)


def _standardised(regressors: Floats) -> tuple[Floats, Floats]:
    """The regressors centred and scaled, and the matrix that takes their coefficients to those of the given ones."""
    change = np.diag(1 / np.r_[1, regressors[:, 1:].std(axis=0)])
    change[0, 1:] = -regressors[:, 1:].mean(axis=0) * change.diagonal()[1:]
    return regressors @ change, change


@kernel
def _derivatives(y: Floats, alpha: Floats, genes: Ints, means: Floats) -> tuple[Floats, Floats]:
    """The log-likelihood's derivative in each log mean, and minus its second derivative, which overwrites `means`."""
    scores = np.empty_like(means)
    for row in range(len(genes)):
        counts = y[genes[row]]
        mu = means[row]
        score = scores[row]
        dispersion = alpha[genes[row]]
        for cell in range(len(mu)):
            shrink = 1 / (1 + dispersion * mu[cell])
            score[cell] = (counts[cell] - mu[cell]) * shrink
            mu[cell] *= (1 + dispersion * counts[cell]) * shrink * shrink
    return scores, means
