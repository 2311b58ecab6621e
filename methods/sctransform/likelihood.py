"""Kernels that maximise one gene's likelihood.

Throughout, `y` holds a gene's non-zero counts and `mu` their means. `nodes` and `weights` are a
quadrature over all cells, and `node_mu` the gene's means at its nodes.
"""

import numpy as np

from vstbench.datasets.compute import Floats, Ints, kernel, summing_kernel

TALLIED = 256  # counts up to this enter through a histogram, and larger ones through a series


@kernel
def slope_fits(indptr: Ints, x: Floats, data: Floats, nodes: Floats, weights: Floats, steepest: float) -> Floats:
    """For each gene: theta, and the intercept and slope of `log mu` on `x`."""
    fits = np.empty((len(indptr) - 1, 3))
    mu, node_mu = np.empty(len(x)), np.empty(len(nodes))
    for gene in range(len(fits)):
        own = slice(indptr[gene], indptr[gene + 1])
        intercept, slope = _poisson_regression(data[own], x[own], nodes, weights, steepest)
        for k in range(own.start, own.stop):
            mu[k] = np.exp(intercept + slope * x[k])
        for k in range(len(nodes)):
            node_mu[k] = np.exp(intercept + slope * nodes[k])
        fits[gene, 0] = _newton_theta(data[own], mu[own], node_mu, weights)
        fits[gene, 1], fits[gene, 2] = intercept, slope
    return fits


@kernel
def offset_fits(
    indptr: Ints,
    depth: Floats,
    data: Floats,
    nodes: Floats,
    weights: Floats,
    alpha: Floats,
    with_dispersion: bool,
) -> Floats:
    """For each gene: its share of depth at its `alpha` and, if asked, the Cox-Reid theta at those means."""
    fits = np.zeros((len(indptr) - 1, 2))
    mu, node_mu = np.empty(len(depth)), np.empty(len(nodes))
    for gene in range(len(fits)):
        own = slice(indptr[gene], indptr[gene + 1])
        fits[gene, 0] = rate = _rate(data[own], depth[own], nodes, weights, alpha[gene])
        if with_dispersion:
            for k in range(own.start, own.stop):
                mu[k] = rate * depth[k]
            for k in range(len(nodes)):
                node_mu[k] = rate * nodes[k]
            fits[gene, 1] = _cox_reid_theta(data[own], mu[own], node_mu, weights)
    return fits


@kernel
def _bracketed(at: float, score: float, curvature: float, low: float, high: float) -> tuple[float, float, float]:
    """A Newton step towards a maximum, of at most 2 and inside the bracket, and the narrowed bracket."""
    low, high = (at, high) if score > 0 else (low, at)
    step = score / curvature if curvature > 0 else 2.0 if score > 0 else -2.0
    new = at + min(max(step, -2.0), 2.0)
    return (new if low <= new <= high else (low + high) / 2), low, high


@summing_kernel
def _poisson_regression(y: Floats, x: Floats, nodes: Floats, weights: Floats, steepest: float) -> tuple[float, float]:
    total, moment = 0.0, 0.0
    for k in range(len(y)):
        total += y[k]
        moment += y[k] * x[k]
    # With the intercept profiled out, the slope makes the mean of x under mu equal that under y.
    slope, low, high, mass = 1.0, -steepest, steepest, 0.0
    for _ in range(200):
        mass, first, second = 0.0, 0.0, 0.0
        for k in range(len(nodes)):
            offset = nodes[k] - moment / total
            term = weights[k] * np.exp(slope * offset)
            mass += term
            first += term * offset
            second += term * offset * offset
        new, low, high = _bracketed(slope, -first / mass, second / mass - (first / mass) ** 2, low, high)
        if abs(new - slope) < 1e-9:
            break
        slope = new
    return np.log(total / mass) - slope * moment / total, slope


@summing_kernel
def _rate(y: Floats, depth: Floats, nodes: Floats, weights: Floats, alpha: float) -> float:
    total, total_depth = 0.0, 0.0
    for k in range(len(y)):
        total += y[k]
    for k in range(len(nodes)):
        total_depth += weights[k] * nodes[k]
    log_rate, low, high = np.log(total / total_depth), -100.0, 100.0
    for _ in range(100):
        rate, score, curvature = np.exp(log_rate), 0.0, 0.0
        for k in range(len(y)):
            shrink = 1 / (1 + alpha * rate * depth[k])
            score += y[k] * shrink
            curvature += y[k] * shrink * (1 - shrink)
        for k in range(len(nodes)):
            shrink = 1 / (1 + alpha * rate * nodes[k])
            score -= weights[k] * rate * nodes[k] * shrink
            curvature += weights[k] * rate * nodes[k] * shrink * shrink
        previous = log_rate
        log_rate, low, high = _bracketed(log_rate, score, curvature, low, high)
        if abs(log_rate - previous) < 1e-5:  # the error that remains is about its square
            break
    return np.exp(log_rate)


@kernel
def _tally(y: Floats) -> tuple[Floats, Floats]:
    """How many counts exceed 0, 1, ... up to `TALLIED`, and the counts that are larger."""
    above, large = np.zeros(TALLIED), np.empty(len(y))
    n_large, longest = 0, 0
    for count in y:
        length = int(min(count, TALLIED))
        above[length - 1] += 1
        longest = max(longest, length)
        if count > TALLIED:
            large[n_large] = count
            n_large += 1
    for j in range(longest - 1, 0, -1):
        above[j - 1] += above[j]
    return above[:longest], large[:n_large]


@summing_kernel
def _theta_derivatives(
    theta: float, y: Floats, mu: Floats, above: Floats, large: Floats, node_mu: Floats, weights: Floats
) -> tuple[float, float]:
    """The log-likelihood's derivative in theta, and minus its second derivative."""
    score, information = 0.0, 0.0
    for j in range(len(above)):  # digamma(theta + y) - digamma(theta) is a sum of y reciprocals
        inverse = 1 / (theta + j)
        score += above[j] * inverse
        information += above[j] * inverse * inverse
    for count in large:
        a, b = 1 / (theta + TALLIED), 1 / (theta + count)
        gap = (count - TALLIED) * a * b
        score += np.log1p((count - TALLIED) * a) + gap / 2 + gap * (a + b) / 12
        information += gap + gap * (a + b) / 2 + gap * (a * a + a * b + b * b) / 6
    for k in range(len(y)):
        inverse = 1 / (theta + mu[k])
        score -= y[k] * inverse
        information -= y[k] * inverse * inverse
    for k in range(len(node_mu)):
        share = node_mu[k] / (theta + node_mu[k])
        score += weights[k] * (share - np.log1p(node_mu[k] / theta))
        information -= weights[k] * share * share / theta
    return score, information


@summing_kernel
def _newton_theta(y: Floats, mu: Floats, node_mu: Floats, weights: Floats) -> float:
    """v1's estimate. It stops after nine steps, converged or not: that is part of the method."""
    n_cells, misfit = 0.0, 0.0
    for weight in weights:
        n_cells += weight
    for k in range(len(y)):
        misfit += (y[k] / mu[k] - 1) ** 2
    theta = n_cells / max(misfit + round(n_cells) - len(y), 1e-12)
    above, large = _tally(y)
    for _ in range(9):
        theta = abs(theta)
        score, information = _theta_derivatives(theta, y, mu, above, large, node_mu, weights)
        step = score / information
        if not np.isfinite(step):
            break
        theta += step
        if abs(step) <= 2.0**-13:
            break
    return max(theta, 1e-7)


@summing_kernel
def _cox_reid_theta(y: Floats, mu: Floats, node_mu: Floats, weights: Floats) -> float:
    """v2's estimate; infinite if the adjusted likelihood falls as the model leaves the Poisson."""
    penalty = 0.99 * 0.5
    excess, total, squares = 0.0, 0.0, 0.0
    for k in range(len(y)):
        excess += y[k] * (y[k] - 2 * mu[k] - 1)
    for k in range(len(node_mu)):
        total += weights[k] * node_mu[k]
        squares += weights[k] * node_mu[k] ** 2
    score_at_poisson = (excess + squares) / 2 + penalty * squares / total
    if score_at_poisson <= 0:
        return np.inf
    above, large = _tally(y)
    low, high = -20.0, 25.0
    log_theta = min(max(np.log(squares / (2 * score_at_poisson)), low), high)
    for _ in range(100):
        theta = np.exp(log_theta)
        score, information = _theta_derivatives(theta, y, mu, above, large, node_mu, weights)
        working, first, second = 0.0, 0.0, 0.0  # the sum in the Cox-Reid term, and its derivatives
        for k in range(len(node_mu)):
            share = node_mu[k] / (theta + node_mu[k])
            working += weights[k] * theta * share
            first += weights[k] * share * share
            second -= 2 * weights[k] * share * share / (theta + node_mu[k])
        score -= penalty * first / working
        information += penalty * (second / working - (first / working) ** 2)
        previous = log_theta
        log_theta, low, high = _bracketed(log_theta, score, theta * information - score, low, high)
        if abs(log_theta - previous) < 1e-4:
            break
    return np.exp(log_theta)
