"""Figures of what is left of sequencing depth, in groups of genes."""

from collections.abc import Sequence

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vstbench.figures.appearance import GUIDE, plain_log, styled
from vstbench.figures.drawing import draw_curves, off_scale_sentence
from vstbench.figures.grid import Grid
from vstbench.figures.outliers import limits_of_curves, mark_off_scale
from vstbench.figures.overlap import DASHED, has_dashes, line_styles
from vstbench.figures.selection import ResultsLike, on_draws, select

#: The metrics' six tiers of abundance.
TIERS = {
    1: "most abundant genes",
    2: "second most abundant",
    3: "third most abundant",
    4: "fourth most abundant",
    5: "fifth most abundant",
    6: "least abundant genes",
}
TIER_COLOURS = dict(zip(TIERS, sns.color_palette("viridis", len(TIERS)), strict=True))


@styled
def expression_by_depth(
    results: ResultsLike, dataset: str | None = None, *, methods: Sequence[str] | None = None, ax: Axes | None = None
) -> Figure:
    """The genes' mean z-score against depth, in groups by abundance.

    Parameters
    ----------
    results : str, path or Results, or a list of them
        A run's folder or its results, with `depth.variance_imbalance`.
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
    >>> scores = vb.run(cells, "raw,log1p", "depth.variance_imbalance", out="expression_by_depth")
    >>> figure = vb.figures.expression_by_depth("expression_by_depth")
    >>> [ax.get_title() for ax in figure.axes]
    ['Raw counts', 'Log counts']
    """
    view = select(results, dataset, methods)
    detail = view.detail("expression_by_depth", "depth.variance_imbalance")
    table = detail.groupby(["method", "tier", "bin"], sort=False)[["depth", "mean"]].mean().reset_index()
    ylim = limits_of_curves(table["mean"], table["method"])
    span = np.ptp(ylim or table["mean"])
    grid = Grid(ax, table["method"].nunique(), sharex=True, sharey=True)
    for _, rows, axes in grid.each(table, "method", view.label):
        axes.axhline(0, **GUIDE)
        styles = line_styles(rows.pivot(index="bin", columns="tier", values="mean"), span)
        for tier, curve in rows.groupby("tier"):
            axes.plot(curve["depth"], curve["mean"], color=TIER_COLOURS[tier], linestyle=styles[tier])
        mark_off_scale(axes, rows["depth"], rows["mean"], rows["tier"].map(TIER_COLOURS).tolist(), ylim=ylim)
        if has_dashes(styles):
            grid.note(DASHED)
    plain_log(grid.axes[0], "x")
    # The depths of the outer groups, since round numbers may lie too close for a narrow panel.
    grid.axes[0].set_xticks(table["depth"].agg(["min", "max"]).round().unique())
    grid.axes[0].locator_params(axis="y", nbins=3)
    grid.note(off_scale_sentence(view, table["method"], table["mean"], ylim, ""))
    sentences = [
        "Each line shows how the values of a group of genes change with sequencing depth, the molecules in a cell.",
        f"Genes are grouped by abundance, and cells into {table['bin'].max()} equal groups by depth.",
        "Expression is in standard deviations from each gene's own mean.",
        "A method that has removed depth stays on the dotted line, unless deep and shallow cells differ in biology.",
        *on_draws(detail),
    ]
    keys = {TIERS[tier]: {"color": TIER_COLOURS[tier]} for tier in sorted(table["tier"].unique())}
    return grid.finish(table, "molecules per cell", "relative expression", keys, caption=" ".join(sentences))


@styled
def variance_by_depth(
    results: ResultsLike, dataset: str | None = None, *, methods: Sequence[str] | None = None, ax: Axes | None = None
) -> Figure:
    """The share of the genes' variance that falls in each equal group of cells by depth.

    Parameters
    ----------
    results : str, path or Results, or a list of them
        A run's folder or its results, with `depth.variance_imbalance`.
    dataset : str, optional
        Which data set to draw, if there are several.
    methods : sequence of str, optional
        Which methods to show. By default, all.
    ax : matplotlib.axes.Axes, optional
        Where to draw, if there is only one panel. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each group of genes by abundance.

    Raises
    ------
    Undefined
        If the results lack what it shows.

    Examples
    --------
    >>> import vstbench as vb
    >>> cells = vb.simulate("null[cells=200,genes=300]")
    >>> scores = vb.run(cells, "raw,log1p", "depth.variance_imbalance", out="variance_by_depth")
    >>> figure = vb.figures.variance_by_depth("variance_by_depth")
    >>> figure.axes[0].get_title()
    'Most abundant genes'
    """
    view = select(results, dataset, methods)
    detail = view.detail("variance_by_depth", "depth.variance_imbalance")
    table = detail.groupby(["tier", "method", "bin"], sort=False)["share"].mean().reset_index()
    table = table.sort_values("tier", kind="stable")
    n_bins = table["bin"].max()
    grid = Grid(ax, table["tier"].nunique(), height=1.6, sharex=True)
    for _, rows, axes in grid.each(table, "tier", lambda tier: TIERS[tier].capitalize()):
        axes.axhline(1 / n_bins, **GUIDE)
        draw_curves(grid, axes, view, rows, x="bin", y="share", ylim=limits_of_curves(rows["share"], rows["method"]))
        axes.locator_params(axis="y", nbins=4)
    sentences = [
        f"The cells are split into {n_bins} equal groups by sequencing depth, the molecules in a cell.",
        "Each line shows, for one method, what share of the genes' variance comes from each group.",
        "On the dotted line, shallow and deep cells count equally.",
        "Genes are grouped by abundance, and each group has its own scale.",
        *on_draws(detail),
    ]
    keys = view.labelled(view.keys_for(table))
    x = f"cells, shallow (1) to deep ({n_bins})"
    return grid.finish(table, x, "share of variance", keys, caption=" ".join(sentences))
