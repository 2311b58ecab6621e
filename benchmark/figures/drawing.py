"""The kinds of panel that several figures share, and their sentences on what lies off the scale."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from vstbench.catalogue.prose import in_words
from vstbench.figures.appearance import GUIDE, Keys, labels
from vstbench.figures.grid import Grid
from vstbench.figures.outliers import UNLIMITED, Limits, limits_of_points, mark_off_scale
from vstbench.figures.overlap import DASHED, SHIFTED, has_dashes, line_styles, shifts
from vstbench.figures.selection import View
from vstbench.figures.wording import number

#: The most letters of a name in a ranking that fit on one line.
NAME_WIDTH = 34


def draw_curves(grid: Grid, axes: Axes, view: View, rows: pd.DataFrame, *, x: str, y: str, ylim: Limits | None) -> None:
    """Each method's `y` at a few settings `x`, which are evenly spaced. Without `ylim`, the scale holds every value."""
    keys = view.keys_for(rows)
    curves = rows.pivot(index=x, columns="method", values=y)[list(keys)]
    span = np.ptp(ylim or rows[y])
    styles = line_styles(curves, span)
    ticks = np.arange(len(curves))
    # Ticks by methods. Points off the scale meet at its edge.
    moved = np.array([shifts(heights, span) for heights in np.clip(curves.to_numpy(), *(ylim or UNLIMITED))])
    for place, (method, look) in enumerate(keys.items()):
        has_value = curves[method].notna().to_numpy()
        heights = curves[method].to_numpy()[has_value]
        positions = (ticks + moved[:, place])[has_value]
        # The line is not moved with its points, or it would seem to meet lines that it does not.
        axes.plot(ticks[has_value], heights, color=look["color"], linestyle=styles[method], linewidth=0.8)
        axes.plot(positions, heights, **look, linestyle="", markersize=2.4, zorder=3)
        mark_off_scale(axes, positions, heights, look["color"], ylim=ylim)
    axes.set_xticks(ticks, [f"{setting:g}" for setting in curves.index])
    axes.set_xlim(-0.4, len(ticks) - 0.6)
    if moved.any():
        grid.note(SHIFTED)
    if has_dashes(styles):
        grid.note(DASHED)
    grid.note(off_scale_sentence(view, rows["method"], rows[y], ylim, grid.where(axes)))


def off_scale_sentence(view: View, methods: pd.Series, values: pd.Series, limits: Limits | None, where: str) -> str:
    """It names the methods whose values leave the scale, and how far they go; empty if none does."""
    if limits is None:
        return ""
    beyond = (values - values.clip(*limits)).abs()
    farthest = beyond[beyond > 0].groupby(methods, sort=False).idxmax()
    reaches = [f"“{view.name(str(method))}” reaches {number(values[row])}" for method, row in farthest.items()]
    return f"Triangles mark values off the scale{where}, where {in_words(reaches)}." if reaches else ""


def cloud_sentence(grid: Grid, n_off: Mapping[Axes, int], noun: str) -> str:
    """It counts the cells or genes that are off each panel's scale; empty if none is."""
    counts = [f"{n:,} {noun if n == 1 else noun + 's'}{grid.where(axes)}" for axes, n in n_off.items() if n]
    return f"Triangles at the edge mark what lies off the scale: {in_words(counts)}." if counts else ""


def ranking_height(names: Sequence[str]) -> float:
    """The inches that a row of a ranking needs, which are more if a name takes two lines."""
    return 0.14 if max(map(len, names)) <= NAME_WIDTH else 0.25


def draw_ranking(
    grid: Grid,
    axes: Axes,
    rows: pd.DataFrame,
    marks: Mapping[str, tuple[str, bool]],
    keep: Sequence[float] = (),
    in_points: bool = False,
) -> set[str]:
    """A row for each `name`, from the top: its `difference` from `low` to `high`, in its `colour`.

    `marks` has the marker of each `mark`, and whether it is filled. Returns those that are on the scale.
    With `in_points`, the numbers are written as percentage points.
    """
    rows = rows.assign(height=range(len(rows)))
    axes.axvline(0, **GUIDE)
    bars = rows.dropna(subset=["low", "high"])
    axes.hlines(bars["height"], bars["low"], bars["high"], colors=bars["colour"].tolist(), linewidth=0.9)
    best = rows["difference"].iloc[0]
    xlim = limits_of_points(rows["difference"], rows["low"], rows["high"], keep=[0, best, *keep])
    is_off = mark_off_scale(axes, rows["difference"], rows["height"], rows["colour"].tolist(), xlim=xlim)
    for mark, points in rows[~is_off].groupby("mark"):
        marker, is_filled = marks[str(mark)]
        colours = points["colour"].tolist()
        inside = {"c": colours} if is_filled else {"c": "white", "edgecolors": colours}
        size = _size(marker) ** 2
        axes.scatter(points["difference"], points["height"], size, marker=marker, linewidths=0.8, zorder=3, **inside)
    for row in rows[is_off].itertuples():
        _write_at_edge(axes, 100 * row.difference if in_points else row.difference, row.height)
    if in_points:
        axes.xaxis.set_major_formatter(PercentFormatter(xmax=1, symbol=None))
    if is_off.any():
        grid.note(f"A triangle at the edge{grid.where(axes)} marks a value off the scale, which is written beside it.")

    axes.set_yticks(rows["height"], labels(rows["name"], width=NAME_WIDTH))
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=3)
    return set(rows.loc[~is_off, "mark"])


def keys_of_marks(marks: Mapping[str, tuple[str, bool]], drawn: set[str]) -> Keys:
    """The legend of a ranking."""
    return {mark: _key(*marks[mark]) for mark in marks if mark in drawn}


def _key(marker: str, is_filled: bool) -> dict[str, Any]:
    return {
        "marker": marker,
        "markersize": _size(marker),
        "markeredgewidth": 0.8,
        "color": "0.2",
        "markerfacecolor": "0.2" if is_filled else "white",
        "linestyle": "",
    }


def _size(marker: str) -> float:
    return 7 if marker == "*" else 3.8


def _write_at_edge(axes: Axes, value: float, height: float) -> None:
    # Zero is always on the scale, so the sign tells the side.
    edge, offset, side = (0, 6, "left") if value < 0 else (1, -6, "right")
    axes.annotate(
        number(value),
        (edge, height),
        xycoords=("axes fraction", "data"),
        xytext=(offset, 0),
        textcoords="offset points",
        ha=side,
        va="center",
        bbox={"color": "white", "pad": 0},
        in_layout=False,
    )
