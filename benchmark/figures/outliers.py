"""Scales that no outlier flattens, and the marks for what lies off them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.markers import CARETDOWN, CARETLEFT, CARETRIGHT, CARETUP, MarkerStyle

type Limits = tuple[float, float]

#: Outliers flatten a panel if they leave the rest less than this share of its axis.
FLAT = 0.4
#: If the rest have less than this share, they are as good as equal, and a scale of their own would show only noise.
EQUAL = 1e-3
#: At most one method in so many is left off a scale.
ONE_IN = 4
UNLIMITED = (-np.inf, np.inf)


def limits_of_curves(values: pd.Series, methods: pd.Series, keep: Sequence[float] = ()) -> Limits | None:
    """Limits without the methods that would flatten the others, if any do. The values to `keep` stay on the scale."""
    extents = values.groupby(methods).agg(["min", "max"])
    is_kept = _is_kept(extents["min"], extents["max"], keep)
    if is_kept.all():
        return None
    ends = np.r_[extents[is_kept].to_numpy().ravel(), keep]
    return _padded(ends.min(), ends.max(), 0.12)


def best_of(values: pd.Series, better: str) -> list[float]:
    """The score to keep on any scale, if there is a best one."""
    return {"higher": [values.max()], "lower": [values.min()]}.get(better, [])


def limits_of_points(values: pd.Series, low: pd.Series, high: pd.Series, keep: Sequence[float] = ()) -> Limits | None:
    """The same for a point of each method, with its interval if it has one."""
    is_kept = _is_kept(values, values, keep)
    ends = np.r_[values[is_kept], low[is_kept], high[is_kept], keep]
    limits = _padded(np.nanmin(ends), np.nanmax(ends), 0.12)
    # A point that the others' intervals reach flattens nothing.
    if is_kept.all() or values[~is_kept].between(*limits).any():
        return None
    return limits


def limits_of_cloud(values: pd.Series) -> Limits | None:
    """The same for many cells or genes, of which a hundredth on either side may be left off."""
    low, high = values.quantile([0.01, 0.99])
    if not 0 < high - low < FLAT * np.ptp(values):
        return None
    return _padded(low, high, 0.2)


def mark_off_scale(
    axes: Axes, x: Any, y: Any, colours: Any, *, xlim: Limits | None = None, ylim: Limits | None = None
) -> np.ndarray:
    """Set the limits, and put a triangle at the edge for each point beyond them. Returns which points those are."""
    x = np.asarray(x, float)
    y = np.asarray(y, float)
    if xlim is not None:
        axes.set_xlim(xlim)
    if ylim is not None:
        axes.set_ylim(ylim)
    shown_x = np.clip(x, *(xlim or UNLIMITED))
    shown_y = np.clip(y, *(ylim or UNLIMITED))
    # A caret has its tip at the point, and so lies inside the panel.
    sides = {CARETLEFT: x < shown_x, CARETRIGHT: x > shown_x, CARETDOWN: y < shown_y, CARETUP: y > shown_y}
    is_off = np.zeros(len(x), bool)
    for caret, is_beyond in sides.items():
        chosen = is_beyond & ~is_off
        if chosen.any():
            shades = np.broadcast_to(to_rgba_array(colours), (len(x), 4))[chosen]
            marks = axes.scatter(shown_x[chosen], shown_y[chosen], 24, shades, marker=MarkerStyle(caret), linewidths=0)
            marks.set(clip_on=False, in_layout=False, zorder=5)
        is_off |= chosen
    return is_off


def _is_kept(low: pd.Series, high: pd.Series, keep: Sequence[float] = ()) -> pd.Series:
    """The farthest are left out, but only as many as make a real difference to the rest."""
    centre = ((low + high) / 2).median()
    rank = np.maximum(high - centre, centre - low).rank(method="first", ascending=False)

    def span(chosen: pd.Series) -> float:
        return float(np.ptp(np.r_[low[chosen], high[chosen], keep]))

    is_kept = rank > 0
    for n_out in range(1, len(rank) // ONE_IN + 1):
        rest = rank > n_out
        if EQUAL * span(is_kept) < span(rest) < FLAT * span(is_kept):
            is_kept = rest
    return is_kept


def _padded(low: float, high: float, share: float) -> Limits:
    margin = share * (high - low)
    return low - margin, high + margin
