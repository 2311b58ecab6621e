"""Figures of how a score changes with the size of the task."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vstbench.figures.appearance import Keys, plain_log, styled
from vstbench.figures.drawing import draw_curves
from vstbench.figures.grid import Grid
from vstbench.figures.overlap import DASHED, NESTED, enlargements, has_dashes, line_styles
from vstbench.figures.selection import ResultsLike, on_draws, select
from vstbench.figures.wording import with_direction

COST_UNITS = {"cost.seconds": "seconds", "cost.peak_mb": "megabytes at the peak"}


@styled
def rare_power(
    results: ResultsLike, dataset: str | None = None, *, methods: Sequence[str] | None = None, ax: Axes | None = None
) -> Figure:
    """How well planted rare cells are found, by their number and by the kind and the strength of their markers.

    Parameters
    ----------
    results : str, path or Results, or a list of them
        A run's folder or its results, with `power.rare`.
    dataset : str, optional
        Which data set to draw, if there are several.
    methods : sequence of str, optional
        Which methods to show. By default, all.
    ax : matplotlib.axes.Axes, optional
        Where to draw, if there is only one panel. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each size of population and kind of marker.

    Raises
    ------
    Undefined
        If the results lack what it shows.

    Examples
    --------
    >>> import vstbench as vb
    >>> cells = vb.simulate("null[cells=200,genes=300]")
    >>> scores = vb.run(cells, "log1p", "power.rare[sizes=10,folds=2+8]", out="rare_power")
    >>> figure = vb.figures.rare_power("rare_power")
    >>> print(figure.axes[0].get_title())
    10 cells planted with new markers
    """
    view = select(results, dataset, methods)
    detail = view.detail("rare_power", "power.rare")
    table = detail.groupby(["rare_cells", "kind", "method", "fold"], sort=False)["value"].mean().reset_index()
    table = table.sort_values("rare_cells", kind="stable")
    titles = table["rare_cells"].astype(str) + " cells " + table["kind"].map(view.findings.names.part)
    grid = Grid(ax, titles.nunique(), columns=3, height=1.6, sharex=True, sharey=True)
    for _, rows, axes in grid.each(table.assign(title=titles), "title", str):
        draw_curves(grid, axes, view, rows, x="fold", y="value", ylim=(-0.05, 1.05))
    sentences = [
        "A few cells were made into a planted rare population, by changing some of their genes.",
        "Each line shows how well a method lets a vote of neighbours find the planted cells, as that change grows.",
        "The score is F1, which is 1 if all planted cells and no others are found, and 0 if none is found.",
        *on_draws(detail),
    ]
    keys = view.labelled(view.keys_for(table))
    return grid.finish(
        table, "planted fold change", "planted cells found\n(higher is better)", keys, caption=" ".join(sentences)
    )


@styled
def cost(
    results: ResultsLike, dataset: str | None = None, *, methods: Sequence[str] | None = None, ax: Axes | None = None
) -> Figure:
    """The time and the memory to fit, choose genes and take 50 components, by the cells of each data set.

    Parameters
    ----------
    results : str, path, Results or DataFrame, or a list of them
        A run's folder, its results or its table of scores, with the metrics of `cost`.
    dataset : str, optional
        It changes nothing, since this figure shows every data set.
    methods : sequence of str, optional
        Which methods to show. By default, all.
    ax : matplotlib.axes.Axes, optional
        Where to draw, if there is only one panel. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each metric of cost.

    Raises
    ------
    Undefined
        If the results lack what it shows.

    Examples
    --------
    >>> import vstbench as vb
    >>> scores = vb.run("null[cells=100|200,genes=300]", "log1p", "cost.seconds", replicates=1)
    >>> print(vb.figures.cost(scores).axes[0].get_ylabel())
    seconds
    (lower is better)
    """
    view = select(results, dataset, methods, of_all_datasets=True)
    scores = view.findings.results.scores
    is_cost = scores["metric"].str.startswith("cost.") & (scores["value"] > 0)
    costs = view.rows_of(scores[is_cost], needs="the metrics of cost")
    grouped = costs.groupby(["metric", "dataset", "origin", "method"], sort=False)
    table = grouped[["cells", "value"]].mean().astype(float).reset_index()
    keys = view.keys_for(table)
    grid = Grid(ax, table["metric"].nunique(), height=1.9)
    for metric, rows, axes in grid.each(table, "metric", view.metric_name):
        _draw_costs(grid, axes, rows.sort_values("cells", kind="stable"), keys)
        axes.set_ylabel(with_direction(COST_UNITS.get(metric, "cost"), "lower"))
    caption = (
        "Each point shows what a method needs to be fitted, to choose genes and to take 50 principal components, "
        "against the number of cells. Both axes are logarithmic."
    )
    return grid.finish(table, "cells", keys=view.labelled(keys), caption=caption)


def _draw_costs(grid: Grid, axes: Axes, rows: pd.DataFrame, keys: Keys) -> None:
    """On log scales, which no slow method flattens."""
    # In the order of drawing, which decides what lies on top.
    rows = rows.sort_values("method", key=lambda methods: methods.map(list(keys).index), kind="stable")
    rows = rows.assign(log_value=np.log10(rows["value"]))
    rows["factor"] = enlargements(np.log10(rows["cells"]), rows["log_value"])
    curves = rows.pivot_table(index="cells", columns="method", values="log_value", sort=False)
    styles = line_styles(curves, np.ptp(rows["log_value"]))
    for method, curve in rows.groupby("method", sort=False):
        look = keys[str(method)]
        axes.plot(curve["cells"], curve["value"], color=look["color"], linestyle=styles[method])
        axes.scatter(curve["cells"], curve["value"], 14 * curve["factor"], **look, linewidths=0, zorder=3)
    plain_log(axes, "x")
    plain_log(axes, "y")
    if has_dashes(styles) and len(curves) > 1:
        grid.note(DASHED)
    if rows["factor"].max() > 1:
        grid.note(NESTED)
