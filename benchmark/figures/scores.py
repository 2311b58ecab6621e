"""Figures that compare the methods on one or two scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vstbench.datasets.base.errors import Undefined, unknown
from vstbench.figures.appearance import colour, labels, styled
from vstbench.figures.drawing import draw_ranking, keys_of_marks, off_scale_sentence, ranking_height
from vstbench.figures.grid import Grid
from vstbench.figures.outliers import best_of, limits_of_points, mark_off_scale
from vstbench.figures.overlap import NESTED, enlargements
from vstbench.figures.selection import ResultsLike, View, select
from vstbench.figures.wording import with_direction
from vstbench.verdict.purposes import DECIDING
from vstbench.verdict.repeats import plain_name

REFERENCE = "reference"
DIFFERS = "shown to differ"
TIED = "not shown to differ"
#: The marker of each, and whether it is filled.
MARKS = {REFERENCE: ("s", True), DIFFERS: ("o", True), TIED: ("o", False)}
MEANINGS = {
    DIFFERS: "A filled circle is shown to differ from it, since its interval excludes zero.",
    TIED: "A hollow circle is not shown to differ from it.",
}


class _Gap(NamedTuple):
    """A method's score less another's, with its interval."""

    difference: float
    low: float
    high: float
    tied: bool


@styled
def differences(
    results: ResultsLike,
    dataset: str | None = None,
    *,
    methods: Sequence[str] | None = None,
    ax: Axes | None = None,
    metric: str | None = None,
    against: str | None = None,
) -> Figure:
    """How far each method is from the best, with paired 95% intervals, on the metrics that decide the verdict.

    Parameters
    ----------
    results : str, path, Results or DataFrame, or a list of them
        A run's folder, its results or its table of scores, with replicates.
    dataset : str, optional
        Which data set to draw, if there are several.
    methods : sequence of str, optional
        Which methods to show. By default, all.
    ax : matplotlib.axes.Axes, optional
        Where to draw, if there is only one panel. By default, in a new figure.
    metric : str, optional
        One metric or part of one to show, such as `rare.f1: new`.
    against : str, optional
        A method to take the place of the best.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each metric.

    Raises
    ------
    Undefined
        If the results lack what it shows.

    Examples
    --------
    >>> import vstbench as vb
    >>> scores = vb.run("null[cells=200,genes=300]", "raw,log1p", "depth.leakage", replicates=3)
    >>> figure = vb.figures.differences(scores, against="raw")
    >>> [label.get_text() for label in figure.axes[0].get_yticklabels()]
    ['Log counts', 'Raw counts']
    """
    view = select(results, dataset, methods)
    table = view.rows_of(view.panel.table.dropna(subset=["reach", "place"]), needs="intervals, from replicates")
    if metric is None:
        table = _deciding_rows(table[table["row"].isin(view.panel.brief_table["row"])])
    elif metric in set(table["row"]):
        table = table[table["row"] == metric]
    else:
        raise unknown("metric with intervals", metric, table["row"].unique())
    shown = list(table["method"].unique())
    if against is not None and against not in shown:
        raise unknown("method with intervals", against, shown)
    if len(shown) < 2:
        raise Undefined("this figure needs two methods with intervals")

    gaps = pd.concat([_gaps(view.panel.differences, rows, against) for _, rows in table.groupby("row", sort=False)])
    gaps = gaps.assign(name=gaps["method"].map(view.label), colour=gaps["method"].map(colour))
    gaps["mark"] = np.select([gaps["method"] == gaps["against"], gaps["tied"]], [REFERENCE, TIED], DIFFERS)
    scores = gaps.groupby("row", sort=False)
    inches = len(shown) * ranking_height(gaps["name"].tolist())
    grid = Grid(ax, len(scores), columns=2, height=inches + (0.8 if len(scores) > 1 else 0.1))
    grid.set_titles([view.metric_name(*rows[["metric", "part"]].iloc[0]) for _, rows in scores], width=24)
    reference = "the best of these methods" if against is None else view.name(against)
    sentences = [
        f"Each row shows a method's score less that of {reference}, which is the square. The best comes first.",
        f"Bars are 95% intervals of the difference, from {view.replicates_of(gaps['metric'])}.",
    ]
    drawn: set[str] = set()
    for (_, rows), axes in zip(scores, grid.axes, strict=True):
        better = rows["better"].iloc[0]
        rows = rows.sort_values("difference", ascending=better != "higher", kind="stable")
        drawn |= draw_ranking(grid, axes, rows, MARKS)
        axes.set_xlabel(with_direction("difference in score", better))
        grid.note(view.definition(rows["metric"].iloc[0], grid.where(axes)))
    sentences += [meaning for mark, meaning in MEANINGS.items() if mark in drawn]
    sentences += view.on_usual_components(gaps)
    data = gaps[["row", "method", "against", *_Gap._fields]]
    return grid.finish(data, keys=keys_of_marks(MARKS, drawn), caption=" ".join(sentences))


@styled
def trade_offs(
    results: ResultsLike,
    dataset: str | None = None,
    *,
    methods: Sequence[str] | None = None,
    ax: Axes | None = None,
    x: str = "depth.leakage",
    y: str = "neighbours.thinning",
) -> Figure:
    """One score against another: by default, the signal that is kept against the depth that is left.

    Parameters
    ----------
    results : str, path, Results or DataFrame, or a list of them
        A run's folder, its results or its table of scores, with both metrics.
    dataset : str, optional
        Which data set to draw, if there are several.
    methods : sequence of str, optional
        Which methods to show. By default, all.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.
    x, y : str
        Any two metrics.

    Returns
    -------
    matplotlib.figure.Figure
        One panel.

    Raises
    ------
    Undefined
        If the results lack what it shows.

    Examples
    --------
    >>> import vstbench as vb
    >>> scores = vb.run("null[cells=200,genes=300]", "raw,log1p", "depth.leakage,variance.spread", replicates=1)
    >>> figure = vb.figures.trade_offs(scores, y="variance.spread")
    >>> print(figure.axes[0].get_ylabel())
    Spread of genes' variances
    (lower is better)
    """
    view = select(results, dataset, methods)
    scores = view.panel.table.dropna(subset="value")
    table = scores[scores["row"] == x].merge(scores[scores["row"] == y], on="method", suffixes=("_x", "_y"))
    table = view.rows_of(table, needs=f"{x} and {y}")
    table = table.assign(on_front=_is_on_front(table))
    keys = view.keys_for(table)

    grid = Grid(ax, 1, height=2.1)
    axes = grid.axes[0]
    _draw_points(grid, view, table)
    first = table.iloc[0]
    sentences = [
        "Each point is a method, placed by two of its scores.",
        view.definition(first["metric_x"], " along the bottom"),
        view.definition(first["metric_y"], " up the side"),
    ]
    if first["better_x"] and first["better_y"]:
        height = "top" if first["better_y"] == "higher" else "bottom"
        side = "right" if first["better_x"] == "higher" else "left"
        sentences.append(f"The best place is the {height} {side}.")
    replicates = view.replicates_of([first["metric_x"], first["metric_y"]])
    if replicates:
        sentences.append(f"Bars are 95% intervals, from {replicates}.")
    else:
        sentences.append("The scores were measured once, so a small gap may be chance.")
    front = table[table["on_front"]].drop_duplicates(["value_x", "value_y"]).sort_values("value_x")
    # Without intervals, noise alone would put methods on the front.
    if len(front) > 1 and front[["reach_x", "reach_y"]].notna().all(axis=None):
        axes.plot(front["value_x"], front["value_y"], color="0.3", linestyle=":", zorder=1)
        sentences.append("The dotted line joins the methods that no other improves on in both mean scores.")

    (x_name,) = labels([view.metric_name(first["metric_x"], first["part_x"])], width=34)
    (y_name,) = labels([view.metric_name(first["metric_y"], first["part_y"])], width=34)
    return grid.finish(
        table[["method", "value_x", "reach_x", "value_y", "reach_y", "on_front"]],
        x=with_direction(x_name, first["better_x"]),
        y=with_direction(y_name, first["better_y"]),
        keys=view.labelled({method: look | {"linestyle": ""} for method, look in keys.items()}),
        caption=" ".join(sentences),
    )


def _draw_points(grid: Grid, view: View, table: pd.DataFrame) -> None:
    """Each method's two scores, with their intervals."""
    axes = grid.axes[0]
    keys = view.keys_for(table)
    colours = table["method"].map(colour).tolist()
    axes.hlines(table["value_y"], table["low_x"], table["high_x"], colors=colours, linewidth=0.7)
    axes.vlines(table["value_x"], table["low_y"], table["high_y"], colors=colours, linewidth=0.7)
    best_x = best_of(table["value_x"], table["better_x"].iloc[0])
    best_y = best_of(table["value_y"], table["better_y"].iloc[0])
    xlim = limits_of_points(table["value_x"], table["low_x"], table["high_x"], keep=best_x)
    ylim = limits_of_points(table["value_y"], table["low_y"], table["high_y"], keep=best_y)
    is_off = mark_off_scale(axes, table["value_x"], table["value_y"], colours, xlim=xlim, ylim=ylim)
    grid.note(off_scale_sentence(view, table["method"], table["value_x"], xlim, " along the bottom"))
    grid.note(off_scale_sentence(view, table["method"], table["value_y"], ylim, " up the side"))

    points = table[~is_off]
    factors = enlargements(points["value_x"], points["value_y"])
    for row, factor in zip(points.itertuples(), factors, strict=True):
        axes.plot(row.value_x, row.value_y, **keys[row.method], markersize=4 * np.sqrt(factor), markeredgewidth=0)
    if factors.max() > 1:
        grid.note(NESTED)


def _deciding_rows(table: pd.DataFrame) -> pd.DataFrame:
    """The metrics that decide the verdict, or all if none of those was run. One with parts is shown by them alone."""
    decides = table["metric"].map(plain_name).isin(DECIDING)
    if decides.any():
        table = table[decides]
    is_part = table["part"] != ""
    has_parts = table["metric"].isin(table.loc[is_part, "metric"])
    return table[is_part | ~has_parts]


def _gaps(pairs: pd.DataFrame, rows: pd.DataFrame, against: str | None) -> pd.DataFrame:
    """Each method less the best, in one row of the scores."""
    first = rows.iloc[0]
    best = against or rows.loc[_merit(rows["value"], rows["better"]).idxmax(), "method"]
    pairs = pairs[(pairs["metric"] == first["metric"]) & (pairs["part"] == first["part"])]
    gaps = {best: _Gap(difference=0, low=0, high=0, tied=False)}
    for pair in pairs.itertuples():
        tied = pd.isna(pair.ahead)
        if pair.second == best:
            gaps[pair.first] = _Gap(difference=pair.difference, low=pair.low, high=pair.high, tied=tied)
        elif pair.first == best:
            gaps[pair.second] = _Gap(difference=-pair.difference, low=-pair.high, high=-pair.low, tied=tied)
    table = pd.DataFrame(list(gaps.values()), index=list(gaps))
    described = rows[["row", "metric", "part", "better", "method"]].assign(against=best)
    return described.join(table, on="method", how="inner")


def _merit(values: pd.Series, better: pd.Series) -> pd.Series:
    """Scores with the sign that makes higher better."""
    return values * np.where(better == "higher", 1, -1)


def _is_on_front(table: pd.DataFrame) -> pd.Series:
    """The methods that no other improves on. Only those with a place in the ranking compete."""
    merit = np.column_stack([_merit(table["value_x"], table["better_x"]), _merit(table["value_y"], table["better_y"])])
    competes = table["place_x"].notna()
    rivals = merit[competes]
    # Methods by rivals.
    is_no_worse = (rivals >= merit[:, None]).all(axis=2)
    is_better_in_one = (rivals > merit[:, None]).any(axis=2)
    return competes & ~(is_no_worse & is_better_in_one).any(axis=1)
