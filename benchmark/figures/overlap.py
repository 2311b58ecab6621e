"""Keeping lines and points in sight where they coincide, without changing their values."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

#: Lines or points that are nearer than this share of an axis cover each other.
NEAR = 0.015
DASH = 2.5
#: The shift between two points at one tick, and the most for all of them, as shares of the room between two ticks.
SHIFT = 0.08
WIDEST_SPREAD = 0.6
DASHED = "A line is dashed where it would cover another."
SHIFTED = "Points that would hide each other are moved a little sideways; their heights are exact."
NESTED = "A point is larger where it would be hidden behind another."


def line_styles(curves: pd.DataFrame, span: float) -> dict[Hashable, Any]:
    """For each column. Of those that coincide on an axis of this `span`, the first is solid and the others take turns
    as dashes on top of it."""
    values = dict(zip(curves.columns, curves.to_numpy(float).T, strict=True))
    groups: list[list[Hashable]] = []
    for name, curve in values.items():
        for group in groups:
            if np.allclose(curve, values[group[0]], rtol=0, atol=NEAR * span, equal_nan=True):
                group.append(name)
                break
        else:
            groups.append([name])

    styles: dict[Hashable, Any] = {}
    for first, *others in groups:
        styles[first] = "-"
        for turn, name in enumerate(others):
            styles[name] = (turn * DASH, (DASH, DASH * len(others)))
    return styles


def has_dashes(styles: dict[Hashable, Any]) -> bool:
    return any(style != "-" for style in styles.values())


def shifts(heights: np.ndarray, span: float) -> np.ndarray:
    """How far to move each point at one tick sideways. Only those that cover each other move."""
    order = np.argsort(heights, kind="stable")
    is_close = np.diff(heights[order]) <= NEAR * span
    moved = np.zeros(len(heights))
    for group in np.split(order, np.flatnonzero(~is_close) + 1):
        step = min(SHIFT, WIDEST_SPREAD / len(group))
        moved[np.sort(group)] = step * (np.arange(len(group)) - (len(group) - 1) / 2)
    return moved


def enlargements(x: Any, y: Any) -> np.ndarray:
    """By how much to multiply each point's area, for it to show around those that are drawn on it later."""
    is_near = _is_near(x) & _is_near(y)
    n_on_top = np.triu(is_near, 1).sum(axis=1)
    return 1 + 1.8 * n_on_top


def _is_near(values: Any) -> np.ndarray:
    """Points by points."""
    values = np.asarray(values, float)
    return np.abs(values[:, None] - values) <= NEAR * np.ptp(values)
