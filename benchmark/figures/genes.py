"""Figures of single genes: their variances and their fitted parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vstbench.datasets.base.errors import Undefined
from vstbench.figures.appearance import GUIDE, colour, plain_log, styled
from vstbench.figures.drawing import cloud_sentence
from vstbench.figures.grid import Grid
from vstbench.figures.outliers import mark_off_scale
from vstbench.figures.overlap import DASHED, has_dashes, line_styles
from vstbench.figures.selection import ResultsLike, View, select

HISTOGRAM_BINS = 60
PARAMETERS = {
    "intercept": "expression level\n(intercept)",
    "slope": "rise with depth\n(slope)",
    "log10_theta": "steadiness\n(log10 theta)",
}
ABUNDANCE = "gene's abundance"
ON_ABUNDANCE = "Abundance is the geometric mean of a gene's counts per cell."
OWN_ESTIMATE: dict[str, Any] = {"color": "0.45", "marker": ".", "linestyle": ""}


@styled
def mean_variance(
    results: ResultsLike, dataset: str | None = None, *, methods: Sequence[str] | None = None, ax: Axes | None = None
) -> Figure:
    """Each gene's variance against its abundance.

    Parameters
    ----------
    results : str, path or Results, or a list of them
        A run's folder or its results, with `depth.gene_correlation`.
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
    >>> scores = vb.run(cells, "raw,log1p", "depth.gene_correlation", out="mean_variance")
    >>> figure = vb.figures.mean_variance("mean_variance")
    >>> [ax.get_title() for ax in figure.axes]
    ['Raw counts', 'Log counts']
    """
    view = select(results, dataset, methods)
    table = _varying_genes(view)
    grid = Grid(ax, table["method"].nunique(), sharex=True)
    for method, rows, axes in grid.each(table, "method", view.label):
        axes.plot(rows["gmean"], rows["variance"], ".", color=colour(method), markersize=1, alpha=0.5, rasterized=True)
        plain_log(axes, "y", few=True)
        # A range of at least two decades, or the rounding of equal variances would look like a spread.
        low = rows["variance"].min()
        high = rows["variance"].max()
        margin = max(np.sqrt(100 * low / high), 1.5)
        axes.set_ylim(low / margin, high * margin)
    plain_log(grid.axes[0], "x", few=True)
    sentences = [
        "Each point is a gene: its variance between cells after normalisation, against its abundance.",
        ON_ABUNDANCE,
        "Where a method evens out the variance, the cloud is level, and the genes that truly vary stand above it.",
        "Both axes are logarithmic.",
    ]
    if len(grid.axes) > 1:
        sentences.append("Each method has its own scale of variance.")
    return grid.finish(table, ABUNDANCE, "variance", caption=" ".join(sentences))


@styled
def variance_histogram(
    results: ResultsLike, dataset: str | None = None, *, methods: Sequence[str] | None = None, ax: Axes | None = None
) -> Figure:
    """How many genes have each variance: under the methods that give residuals, or under all if none does.

    Parameters
    ----------
    results : str, path or Results, or a list of them
        A run's folder or its results, with `depth.gene_correlation`.
    dataset : str, optional
        Which data set to draw, if there are several.
    methods : sequence of str, optional
        Which methods to show. By default, all.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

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
    >>> cells = vb.simulate("null[cells=200,genes=300]")
    >>> scores = vb.run(cells, "log1p,pearson", "depth.gene_correlation", out="variance_histogram")
    >>> figure = vb.figures.variance_histogram("variance_histogram")
    >>> [text.get_text() for text in figure.legends[0].get_texts()]
    ['Pearson residuals']
    """
    view = select(results, dataset, methods)
    table = _varying_genes(view)
    is_residual = table["method"].isin(view.findings.results.provenance.get("residuals", ()))
    if is_residual.any():
        table = table[is_residual]
    logs = np.log10(table["variance"])
    edges = np.linspace(logs.min() - 0.05, logs.max() + 0.05, HISTOGRAM_BINS + 1)
    centres = (edges[1:] + edges[:-1]) / 2
    keys = view.keys_for(table)

    counts = pd.DataFrame({method: np.histogram(logs[table["method"] == method], edges)[0] for method in keys})
    # A log scale has no zero, so an empty bin is drawn under the axis.
    heights = counts.clip(lower=0.5)
    styles = line_styles(np.log10(heights), np.log10(2 * counts.max(axis=None)))

    grid = Grid(ax, 1, height=1.6)
    axes = grid.axes[0]
    # Each line is thinner than those under it, which so show where they share a stretch.
    widths = np.linspace(0.7, min(0.5 * len(keys), 2.2), len(keys))[::-1]
    for place, (method, look) in enumerate(keys.items()):
        line = {"color": look["color"], "linestyle": styles[method], "linewidth": widths[place]}
        axes.stairs(heights[method], 10**edges, baseline=0.5, **line)
        # The marker tells apart methods of one colour. Each takes another bin, so that none covers another.
        filled = counts.index[counts[method] > 0]
        marked = filled[(place + 1) * len(filled) // (len(keys) + 1)]
        axes.plot(10 ** centres[marked], counts.loc[marked, method], **look, markersize=4)
    plain_log(axes, "x")
    plain_log(axes, "y")
    axes.set_ylim(bottom=0.7)
    sentences = ["Each line counts a method's genes by their variance after normalisation. Both axes are logarithmic."]
    if is_residual.any():
        axes.axvline(1, **GUIDE)
        sentences.append(
            "The methods shown give residuals, which are what a model of the noise leaves unexplained. A gene that "
            "follows the model has a variance near 1, the dotted line, and one that truly varies lies to its right."
        )
    if len(keys) > 1:
        sentences.append("Lines differ in width only so that they show where they overlap.")
    if has_dashes(styles):
        grid.note(DASHED)
    data = counts.assign(log10_variance=centres).melt("log10_variance", var_name="method", value_name="genes")
    data = data[["method", "log10_variance", "genes"]]
    return grid.finish(data, "gene's variance", "genes", view.labelled(keys), caption=" ".join(sentences))


@styled
def parameters(
    results: ResultsLike, dataset: str | None = None, *, methods: Sequence[str] | None = None, ax: Axes | None = None
) -> Figure:
    """Each gene's own estimates of a model's parameters, and the curves that smooth them, with bootstrap bands.

    Parameters
    ----------
    results : str, path or Results, or a list of them
        A run's folder or its results, with `stability.parameter_sd`.
    dataset : str, optional
        Which data set to draw, if there are several.
    methods : sequence of str, optional
        Which methods to show. By default, all.
    ax : matplotlib.axes.Axes, optional
        Refused, since this figure always has several panels.

    Returns
    -------
    matplotlib.figure.Figure
        Three panels for each method that regularises.

    Raises
    ------
    Undefined
        If the results lack what it shows.

    Examples
    --------
    >>> import vstbench as vb
    >>> cells = vb.simulate("null[cells=200,genes=300]")
    >>> scores = vb.run(cells, "sctransform_v1", "stability.parameter_sd[bootstraps=2]", out="parameters")
    >>> figure = vb.figures.parameters("parameters")
    >>> [ax.get_ylabel().splitlines()[0] for ax in figure.axes]
    ['expression level', 'rise with depth', 'steadiness']
    """
    view = select(results, dataset, methods)
    table = view.detail("stability_by_gene", "stability.parameter_sd", first_only=True)
    regularising = table.loc[table["estimate"] == "regularised", "method"]
    table = table[table["method"].isin(regularising) & table["parameter"].isin(list(PARAMETERS))]
    if "group" in table:
        table = table[table["group"].isna()]
    if not len(table):
        raise Undefined("this figure needs a method that regularises its parameters, such as sctransform_v1")
    table = table[["method", "gene", "gmean", "parameter", "estimate", "mean", "sd"]]

    panels = [(method, name) for method in table["method"].unique() for name in PARAMETERS]
    grid = Grid(ax, len(panels), columns=len(PARAMETERS), sharex=True)
    grid.set_titles([view.label(method) for method, _ in panels])
    n_off = {}
    for (method, name), axes in zip(panels, grid.axes, strict=True):
        axes.set_ylabel(PARAMETERS[name])
        rows = table[(table["method"] == method) & (table["parameter"] == name)]
        if (rows["estimate"] == "regularised").any():
            n_off[axes] = _draw_parameter(axes, rows, colour(method))
        else:
            words = "not smoothed" if len(rows) else "the same for all genes"
            axes.text(0.5, 0.5, words, ha="center", transform=axes.transAxes)
            axes.set_yticks([])
    plain_log(grid.axes[0], "x", few=True)
    sentences = [
        "A model of each gene's counts has three parameters: its log expression at the mean log depth, its rise with "
        "sequencing depth, and theta, which is higher where the counts are less noisy.",
        "Grey points are estimates from each gene alone, and the line smooths them over genes of like abundance.",
        ON_ABUNDANCE,
        "Bands reach two standard deviations either way when the cells are resampled: the grey one for a gene alone, "
        "and the one in the line's colour after smoothing.",
    ]
    grid.note(cloud_sentence(grid, n_off, "gene"))
    keys = {"each gene alone": OWN_ESTIMATE, "smoothed over genes": {"color": "0.2"}}
    return grid.finish(table, ABUNDANCE, keys=keys, caption=" ".join(sentences))


def _draw_parameter(axes: Axes, rows: pd.DataFrame, method_colour: str) -> int:
    """One parameter of one method. Returns how many genes are off the scale.

    The curve and the bands are medians in quarters of a decade of abundance.
    """
    rows = rows.assign(bin=np.round(4 * np.log10(rows["gmean"])))
    regularised = rows[rows["estimate"] == "regularised"]
    raw = rows[rows["estimate"] == "raw"]
    curve = regularised.groupby("bin")[["gmean", "mean", "sd"]].median()
    raw_sd = raw.groupby("bin")["sd"].median().reindex(curve.index)

    axes.plot(raw["gmean"], raw["mean"], **OWN_ESTIMATE, markersize=1, alpha=0.5, rasterized=True)
    for sd, band_colour in [(raw_sd, "0.5"), (curve["sd"], method_colour)]:
        lower = curve["mean"] - 2 * sd
        upper = curve["mean"] + 2 * sd
        axes.fill_between(curve["gmean"], lower, upper, color=band_colour, alpha=0.3, linewidth=0, zorder=3)
    axes.plot(curve["gmean"], curve["mean"], color=method_colour, zorder=4)
    low, high = np.quantile(np.r_[raw["mean"], curve["mean"]], [0.002, 0.998])
    low = min(low, curve["mean"].min())
    high = max(high, curve["mean"].max())
    margin = 0.1 * (high - low + 0.1)
    axes.locator_params(axis="y", nbins=3)
    is_off = mark_off_scale(axes, raw["gmean"], raw["mean"], OWN_ESTIMATE["color"], ylim=(low - margin, high + margin))
    return int(is_off.sum())


def _varying_genes(view: View) -> pd.DataFrame:
    table = view.detail("depth_by_gene", "depth.gene_correlation", first_only=True)
    return table.loc[table["variance"] > 0, ["method", "gene", "gmean", "variance"]]
