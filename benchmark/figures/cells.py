"""Figures of cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from vstbench.datasets.base.errors import Undefined
from vstbench.figures.appearance import Keys, colour, plain_log, styled
from vstbench.figures.drawing import cloud_sentence
from vstbench.figures.grid import Grid
from vstbench.figures.outliers import limits_of_cloud, mark_off_scale
from vstbench.figures.selection import ResultsLike, View, select

MOST_LABELS = 20
OTHER_LABELS = "other or none"
REVERSED: dict[str, Any] = {"color": "#B2182B", "marker": "x", "linestyle": "", "markersize": 3, "markeredgewidth": 0.5}
IN_ORDER: dict[str, Any] = {"marker": "o", "linestyle": "", "markersize": 2.5, "markeredgewidth": 0}
ON_EMBEDDING = (
    "Each point is a cell, placed by the first two principal components (PCs) of a method's variable genes, "
    "which are the two directions in which the cells differ most."
)


@styled
def within_cell(
    results: ResultsLike, dataset: str | None = None, *, methods: Sequence[str] | None = None, ax: Axes | None = None
) -> Figure:
    """Counts against values in a cell of median depth, with the genes whose order is reversed.

    Parameters
    ----------
    results : str, path or Results, or a list of them
        A run's folder or its results, with `monotonicity.violations`.
    dataset : str, optional
        Which data set to draw, if there are several.
    methods : sequence of str, optional
        Which methods to show. By default, all.
    ax : matplotlib.axes.Axes, optional
        Where to draw, if there is only one panel. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each method.

    Raises
    ------
    Undefined
        If the results lack what it shows.

    Examples
    --------
    >>> import vstbench as vb
    >>> cells = vb.simulate("null[cells=200,genes=300]")
    >>> scores = vb.run(cells, "raw,log1p", "monotonicity.violations", out="within_cell")
    >>> figure = vb.figures.within_cell("within_cell")
    >>> [ax.get_title() for ax in figure.axes]
    ['Raw counts', 'Log counts']
    """
    view = select(results, dataset, methods)
    table = view.detail("values_in_cell", "monotonicity.violations", first_only=True)
    grid = Grid(ax, table["method"].nunique(), sharex=True)
    n_off = {}
    for method, rows, axes in grid.each(table, "method", view.label):
        is_reversed = rows["reversed"].astype(bool)
        in_order = rows[~is_reversed]
        out_of_order = rows[is_reversed]
        axes.plot(in_order["count"] + 1, in_order["value"], color=colour(method), **IN_ORDER, rasterized=True)
        axes.plot(out_of_order["count"] + 1, out_of_order["value"], **REVERSED, rasterized=True)
        axes.locator_params(axis="y", nbins=3)
        colours = np.where(is_reversed, REVERSED["color"], colour(method)).tolist()
        is_off = mark_off_scale(axes, rows["count"] + 1, rows["value"], colours, ylim=limits_of_cloud(rows["value"]))
        n_off[axes] = int(is_off.sum())
    grid.note(cloud_sentence(grid, n_off, "gene"))
    plain_log(grid.axes[0], "x")
    # One is added so that a log scale can show a count of zero, and the ticks take it off again.
    powers = 10 ** np.arange(int(np.log10(max(table["count"].max(), 1))) + 1)
    ticks = np.r_[0, powers if len(powers) <= 3 else powers[1::2]]
    grid.axes[0].set_xticks(ticks + 1, [f"{tick:,}" for tick in ticks])
    sentences = [
        "Each point is a gene in one cell of median sequencing depth: its normalised value against its raw count.",
        "Where many genes have the same count, a selection is shown, from the lowest value to the highest.",
    ]
    keys: Keys = {}
    if table["reversed"].any():
        keys = {"in order": IN_ORDER | {"color": "0.4"}, "reversed": REVERSED}
        sentences.append("A red cross is a reversed gene: its value is under that of a gene with a smaller count.")
    else:
        sentences.append("No gene has a value under that of a gene with a smaller count.")
    return grid.finish(table, "count in the cell", "normalised value", keys, caption=" ".join(sentences))


@styled
def embedding_by_depth(
    results: ResultsLike, dataset: str | None = None, *, methods: Sequence[str] | None = None, ax: Axes | None = None
) -> Figure:
    """The first two components of each method's variable genes, coloured by depth.

    Parameters
    ----------
    results : str, path or Results, or a list of them
        A run's folder or its results, with `neighbours.thinning`.
    dataset : str, optional
        Which data set to draw, if there are several.
    methods : sequence of str, optional
        Which methods to show. By default, all.
    ax : matplotlib.axes.Axes, optional
        Where to draw, if there is only one panel. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each method, and a colour bar.

    Raises
    ------
    Undefined
        If the results lack what it shows.

    Examples
    --------
    >>> import vstbench as vb
    >>> cells = vb.simulate("null[cells=200,genes=300]")
    >>> scores = vb.run(cells, "raw,log1p", "neighbours.thinning", out="embedding_by_depth")
    >>> figure = vb.figures.embedding_by_depth("embedding_by_depth")
    >>> figure.axes[-1].get_ylabel()
    'molecules per cell'
    """
    view = select(results, dataset, methods)
    table = _embedding(view)
    low, high = np.quantile(table["depth"], [0.01, 0.99])
    scale = ScalarMappable(LogNorm(low, high), "viridis")
    grid = Grid(ax, table["method"].nunique(), height=1.5)
    # First, since it widens the scale if all cells have the same depth.
    bar = grid.figure.colorbar(
        scale, ax=grid.axes, label="molecules per cell", fraction=0.04, pad=0.02, aspect=30, extend="both"
    )
    plain_log(bar.ax, "y")
    n_off = {}
    for _, rows, axes in grid.each(table, "method", view.label):
        colours = scale.to_rgba(rows["depth"].to_numpy())
        axes.scatter(rows["pc1"], rows["pc2"], s=2, c=colours, linewidths=0, rasterized=True)
        n_off[axes] = _frame(axes, rows, colours)
    grid.note(cloud_sentence(grid, n_off, "cell"))
    caption = (
        f"{ON_EMBEDDING} Its colour is its sequencing depth. A smooth change of colour across a group of cells "
        "suggests that depth still shapes the picture, though cell types can also differ in depth."
    )
    return grid.finish(table, "PC 1", "PC 2", caption=caption)


@styled
def embedding_by_label(
    results: ResultsLike, dataset: str | None = None, *, methods: Sequence[str] | None = None, ax: Axes | None = None
) -> Figure:
    """The first two components of each method's variable genes, coloured by label.

    Parameters
    ----------
    results : str, path or Results, or a list of them
        A run's folder or its results, with `neighbours.thinning` and `labels=`.
    dataset : str, optional
        Which data set to draw, if there are several.
    methods : sequence of str, optional
        Which methods to show. By default, all.
    ax : matplotlib.axes.Axes, optional
        Where to draw, if there is only one panel. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each method. The twenty commonest labels are told apart.

    Raises
    ------
    Undefined
        If the results lack what it shows.

    Examples
    --------
    >>> import vstbench as vb
    >>> cells = vb.simulate("null[cells=200,genes=300]")
    >>> cells.obs["kind"] = ["a", "b"] * 100
    >>> scores = vb.run(cells, "log1p", "neighbours.thinning", labels="kind", out="embedding_by_label")
    >>> figure = vb.figures.embedding_by_label("embedding_by_label")
    >>> [text.get_text() for text in figure.legends[0].get_texts()]
    ['a', 'b']
    """
    view = select(results, dataset, methods)
    table = _embedding(view)
    if table["label"].isna().all():
        raise Undefined("this figure needs labels")
    commonest = sorted(table["label"].value_counts().index[:MOST_LABELS])
    table = table.assign(label=table["label"].where(table["label"].isin(commonest), OTHER_LABELS))
    present = set(table["label"])
    keys = {name: look for name, look in _label_keys(commonest).items() if name in present}
    grid = Grid(ax, table["method"].nunique(), height=1.5)
    n_off = {}
    for _, rows, axes in grid.each(table, "method", view.label):
        for name in rows["label"].value_counts().index:  # the rarest on top
            cells = rows[rows["label"] == name]
            axes.plot(cells["pc1"], cells["pc2"], **keys[name], markersize=1.6, markeredgewidth=0, rasterized=True)
        n_off[axes] = _frame(axes, rows, [keys[name]["color"] for name in rows["label"]])
    grid.note(cloud_sentence(grid, n_off, "cell"))
    sentences = [
        ON_EMBEDDING,
        "Its colour is its label. Labels that overlap here may still be apart in later components.",
    ]
    if OTHER_LABELS in keys:
        sentences.append(f"Cells in pale grey have none of the {len(commonest)} labels that are named.")
    return grid.finish(table, "PC 1", "PC 2", keys, caption=" ".join(sentences))


def _embedding(view: View) -> pd.DataFrame:
    return view.detail("embedding", "neighbours.thinning", first_only=True)


def _label_keys(names: list[str]) -> Keys:
    """Ten colours as circles, and the same again as triangles."""
    palette = sns.color_palette("colorblind")
    keys: Keys = {OTHER_LABELS: {"color": "0.85", "marker": "o", "linestyle": ""}}
    for place, name in enumerate(names):
        marker = "o" if place < len(palette) else "^"
        keys[name] = {"color": palette[place % len(palette)], "marker": marker, "linestyle": ""}
    return keys


def _frame(axes: Axes, cells: pd.DataFrame, colours: Any) -> int:
    """Fit a panel to the bulk of its cells. Returns how many are off the scale."""
    axes.set(xticks=[], yticks=[])  # the scale of a component means nothing across methods
    xlim = limits_of_cloud(cells["pc1"])
    ylim = limits_of_cloud(cells["pc2"])
    return int(mark_off_scale(axes, cells["pc1"], cells["pc2"], colours, xlim=xlim, ylim=ylim).sum())
