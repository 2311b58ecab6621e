"""Each gene's own negative-binomial fit.

A sum over cells splits in two: a smooth function of depth over all cells, taken by quadrature, and a
correction from the non-zero counts. A Newton step so costs `O(gene's non-zeros + nodes)`, not `O(cells)`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vstbench.datasets.blocks import plan_blocks
from vstbench.datasets.compute import Floats, Ints, in_order, kernel
from vstbench.datasets.counts import Counts
from vstbench.methods.matrix import chebyshev
from vstbench.methods.residuals import LN10
from vstbench.methods.sctransform import likelihood

SEGMENT_WIDTH = 2.0  # in log depth
CHUNK_ENTRIES = 2**16


class GeneFits(NamedTuple):
    theta: Floats
    intercept: Floats
    slope: Floats


def fit_slope_model(counts: Counts, depth: Floats) -> GeneFits:
    """A Poisson regression on log depth, and then theta at its means."""
    centre = np.log(depth).mean()
    x = np.log(depth) - centre
    nodes, weights, half_width = _quadrature(x)
    steepest = 12 / half_width  # the quadrature holds up to here; only a gene with no finite fit goes beyond

    def fit(_: slice, indptr: Ints, cells: Ints, data: Floats) -> Floats:
        return likelihood.slope_fits(indptr, x[cells], data, nodes, weights, steepest)

    theta, level, power = _by_gene(counts)(fit).T
    return GeneFits(theta, level - power * centre, power * LN10)


def fit_offset_model(counts: Counts, depth: Floats, mean: Floats, variance: Floats) -> GeneFits:
    """Means proportional to depth: the dispersion by Cox-Reid, and the intercept at the dispersions' trend."""
    log_nodes, weights, _ = _quadrature(np.log(depth))
    nodes, each_gene = np.exp(log_nodes), _by_gene(counts)

    def fit(alpha: Floats, with_dispersion: bool) -> Floats:
        return each_gene(
            lambda genes, indptr, cells, data: likelihood.offset_fits(
                indptr, depth[cells], data, nodes, weights, alpha[genes], with_dispersion
            )
        ).T

    rate, theta = fit(np.maximum((variance - mean / depth.mean()) / mean**2, 0), True)
    rate, _ = fit(_trend(rate, 1 / theta), False)
    return GeneFits(theta, np.log(rate), np.full(len(rate), LN10))


def _by_gene(counts: Counts) -> Callable[[Callable[[slice, Ints, Ints, Floats], Floats]], Floats]:
    """A runner that hands chunks of genes, as CSC arrays, to a function on threads."""
    columns = counts.tocsr(np.float32).tocsc()
    offsets = columns.indptr.astype(np.int64)

    def run(function: Callable[[slice, Ints, Ints, Floats], Floats]) -> Floats:
        def chunk(genes: slice) -> Floats:
            indptr = offsets[genes.start : genes.stop + 1]
            entries = slice(indptr[0], indptr[-1])
            return function(genes, indptr - indptr[0], columns.indices[entries], columns.data[entries].astype(float))

        return np.vstack(list(in_order(chunk, plan_blocks(offsets, CHUNK_ENTRIES))))

    return run


def _quadrature(x: Floats) -> tuple[Floats, Floats, float]:
    """Nodes and weights that sum a smooth function over the points `x`, and half a segment's width."""
    levels, times = np.unique(x, return_counts=True)
    n_segments = int(np.ptp(levels) // SEGMENT_WIDTH) + 1
    cuts = np.searchsorted(levels, np.linspace(levels[0], levels[-1], n_segments + 1)[1:-1])
    nodes, weights = [], []
    for points, multiplicity in zip(np.split(levels, cuts), np.split(times, cuts), strict=True):
        few = len(points) <= chebyshev.RANK
        nodes.append(points if few else chebyshev.nodes(points))
        weights.append(multiplicity if few else multiplicity @ chebyshev.basis(points))
    return np.concatenate(nodes), np.concatenate(weights, dtype=float), np.ptp(levels) / n_segments / 2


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
