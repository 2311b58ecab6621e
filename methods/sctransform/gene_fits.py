"""Each gene's own negative-binomial fit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vstbench.datasets.blocks import Block
from vstbench.datasets.compute import Floats, Ints, chunks, in_order, kernel, total
from vstbench.datasets.counts import Counts
from vstbench.methods.residuals import LN10
from vstbench.methods.sctransform import likelihood
from vstbench.methods.sctransform.gene_sums import GeneSums

CHUNK_GENES = 500


class GeneFits(NamedTuple):
    theta: Floats
    intercept: Floats
    slope: Floats


def fit_slope_model(counts: Counts, depth: Floats) -> GeneFits:
    """A Poisson regression on log depth, and then theta at its means."""
    centre = np.log(depth).mean()
    x = np.log(depth) - centre
    sums = GeneSums.of(counts, x)
    steepest = 12 / sums.half_width  # the nodes serve up to here; only a gene with no finite fit goes beyond
    level, power = _by_gene(
        counts, lambda genes: likelihood.poisson_fits(sums.nodes, sums.weights, sums.count_weights[genes], steepest)
    ).T.copy()

    def misfit(block: Block, rows: slice) -> Floats:
        """Too steep a function of depth for the nodes, so it takes a pass of its own."""
        return _misfit(*block, x[rows], level, power)

    with np.errstate(divide="ignore"):
        start = counts.n_cells / (total(counts.map(misfit)) + (counts.n_cells - sums.above[:, 0]))

    def fit_theta(genes: slice) -> Floats:
        mu = np.exp(level[genes, None] + power[genes, None] * sums.nodes)
        return likelihood.newton_thetas(
            start[genes], mu, sums.weights, sums.count_weights[genes], *sums.histograms(genes)
        )

    return GeneFits(_by_gene(counts, fit_theta), level - power * centre, power * LN10)


def fit_offset_model(counts: Counts, depth: Floats, mean: Floats, variance: Floats) -> GeneFits:
    """Means proportional to depth: the dispersion by Cox-Reid, and the intercept at the dispersions' trend."""
    sums = GeneSums.of(counts, np.log(depth))
    depths = np.exp(sums.nodes)

    def rates(alpha: Floats) -> Floats:
        return likelihood.rates(alpha, depths, sums.weights, sums.count_weights)

    rate = rates(np.maximum((variance - mean / depth.mean()) / mean**2, 0))
    theta = _by_gene(
        counts,
        lambda genes: likelihood.cox_reid_thetas(
            np.outer(rate[genes], depths), sums.weights, sums.count_weights[genes], *sums.histograms(genes)
        ),
    )
    return GeneFits(theta, np.log(rates(_trend(rate, 1 / theta))), np.full(len(rate), LN10))


def _by_gene(counts: Counts, fit: Callable[[slice], Floats]) -> Floats:
    return np.concatenate(list(in_order(fit, chunks(counts.n_genes, CHUNK_GENES))))


def _trend(abundance: Floats, alpha: Floats) -> Floats:
    """A running median over genes in order of abundance, with Gaussian weights."""
    order = np.argsort(abundance, kind="stable")
    half = max(round(len(alpha) / 10), 100) // 2
    weights = np.exp(-(np.linspace(-3, 3, 2 * half + 1) ** 2) / 2)
    ranked = np.argsort(alpha[order], kind="stable")
    trend = np.empty(len(alpha))
    trend[order] = alpha[order][_running_medians(ranked, np.pad(weights, len(alpha)))]
    return trend


@kernel
def _running_medians(ranked: Ints, padded_weights: Floats) -> Ints:
    """For each position, that of its window's weighted median; `ranked` orders the positions by value."""
    n = len(ranked)
    medians = np.empty(n, np.int64)
    for centre in range(n):
        weights = padded_weights[len(padded_weights) // 2 - centre :]
        if centre == 0:
            half = weights[:n].sum() / 2
        else:
            half += (weights[0] - weights[n]) / 2
        seen = 0.0
        for position in ranked:
            seen += weights[position]
            if seen >= half:
                break
        medians[centre] = position
    return medians


@kernel
def _misfit(indptr: Ints, indices: Ints, data: Floats, x: Floats, level: Floats, power: Floats) -> Floats:
    """For each gene, the sum of `(y / mu - 1)**2` over its non-zero counts."""
    sums = np.zeros(len(level))
    for row in range(len(x)):
        for k in range(indptr[row], indptr[row + 1]):
            gene = indices[k]
            sums[gene] += (data[k] * np.exp(-level[gene] - power[gene] * x[row]) - 1) ** 2
    return sums
