"""Local regression with tricube weights (Cleveland 1979)."""

from collections.abc import Iterator

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from vstbench.datasets.base.compute import Floats, kernel

SPAN = 0.3
ANCHORS = 200


# statsmodels fits only local lines: on PBMC3k its variances differ from these by up to 22%, which changes the variable
# genes. scikit-misc agrees within 0.1%, and takes four times as long.
def loess(x: Floats, y: Floats) -> Floats:
    """Local quadratics, made at the corners of small cells of the points and joined by cubics, as in R's `loess`."""
    order = np.argsort(x)
    ordered = x[order]
    margin = 0.005 * max(float(np.ptp(x)), 1e-10)
    cuts = _cuts(ordered, largest=int(len(x) * SPAN * 0.2))
    corners = np.unique([ordered[0] - margin, *cuts, ordered[-1] + margin])
    ones = np.ones(len(x))
    span = max(int(len(x) * SPAN), 1)
    fits = _local_fits(ordered, y[order], sizes=ones, weights=ones, at=corners, span=span, degree=2)
    return CubicHermiteSpline(corners, fits[:, 0], fits[:, 1])(x)


# statsmodels' lowess takes no weights for the points.
def robust_lowess(x: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Points on a curve of local lines, each over a share of the total weight, with outliers weighted down."""
    order = np.argsort(x)
    x = x[order]
    y = y[order]
    weights = weights[order]
    even = np.linspace(0, 1, ANCHORS)
    anchors = np.union1d(np.quantile(x, even), x[0] + np.ptp(x) * even)
    span = SPAN * float(weights.sum())
    trust = np.ones(len(x))
    for _ in range(4):
        curve = _local_fits(x, y, sizes=weights, weights=weights * trust, at=anchors, span=span, degree=1)[:, 0]
        misses = np.abs(y - np.interp(x, anchors, curve))
        cutoff = max(6 * weighted_median(misses, weights), 1e-12)
        trust = np.maximum(1 - (misses / cutoff) ** 2, 1e-6) ** 2
    return anchors, curve


def weighted_median(values: Floats, weights: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _cuts(x: Floats, largest: int) -> Iterator[float]:
    """Halve the sorted points until each part is small. A run of ties is never split."""
    if len(x) > max(largest, 1) and x[0] < x[-1]:
        middle = (len(x) - 1) // 2
        steps = np.flatnonzero(np.diff(x))
        cut = steps[np.abs(steps - middle - 0.25).argmin()]
        yield (x[cut] + x[cut + 1]) / 2
        yield from _cuts(x[: cut + 1], largest)
        yield from _cuts(x[cut + 1 :], largest)


def _local_fits(x: Floats, y: Floats, sizes: Floats, weights: Floats, at: Floats, span: float, degree: int) -> Floats:
    """The value and the slope at each point, from its nearest neighbours whose `sizes` add up to `span`."""
    sums, radius = _local_sums(x, y, sizes, weights, at, float(span))
    powers = np.arange(degree + 1)
    # Tied points may not determine a slope or a curvature, and the ridge then leaves those at 0.
    ridge = 1e-10 * sums[:, 0, 0, None, None] * np.diag(powers)
    normal = sums[:, 0, powers[:, None] + powers] + ridge
    fits = np.linalg.solve(normal, sums[:, 1, powers, None])[..., 0]
    return np.column_stack([fits[:, 0], fits[:, 1] / radius])


@kernel
def _local_sums(x: Floats, y: Floats, sizes: Floats, weights: Floats, at: Floats, span: float) -> tuple[Floats, Floats]:
    """At each point, the weighted sums of the offsets' powers, alone and times `y`; and the window's radius."""
    sums = np.zeros((len(at), 2, 5))
    radii = np.empty(len(at))
    start = stop = 0
    held = 0.0
    for point in range(len(at)):
        centre = at[point]
        while stop < len(x) and (held < span or x[stop] - centre < centre - x[start]):
            held += sizes[stop]
            stop += 1
            while held - sizes[start] >= span and centre - x[start] >= x[stop - 1] - centre:
                held -= sizes[start]
                start += 1
        radius = max(centre - x[start], x[stop - 1] - centre, 1e-10)
        radii[point] = radius
        for k in range(start, stop):
            offset = (x[k] - centre) / radius
            term = weights[k] * max(1 - abs(offset) ** 3, 1e-6) ** 3
            for power in range(5):
                sums[point, 0, power] += term
                sums[point, 1, power] += term * y[k]
                term *= offset
    return sums, radii
