"""Figures of one panel of results. Each is None where the run has no table for it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from textwrap import fill
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from vstbench.reporting.summary import ARROWS, Panel

WIDTH = 9
# Okabe and Ito's colours and then some of Tol's, which stay apart for colour-blind readers; grey is for the baseline.
COLOURS = (
    "#999999",
    "#0072B2",
    "#56B4E9",
    "#009E73",
    "#E69F00",
    "#D55E00",
    "#CC79A7",
    "#000000",
    "#882255",
    "#332288",
    "#999933",
)
MARKERS = "osD^vP<X>p"


def style() -> AbstractContextManager[Any]:
    """Names are text, so a `$` in one must not start a formula."""
    return mpl.rc_context({**sns.axes_style("ticks"), **sns.plotting_context("paper"), "text.parse_math": False})


def overview(panel: Panel) -> Figure:
    """Every score. Colour is the rank within a row, darker for better; it does not show the size of a gap."""
    table = panel.table()
    table["row"] += " " + table["better"].map(ARROWS)
    rank, text = (
        table.pivot(index="row", columns="method", values=column).loc[table["row"].unique(), panel.methods]
        for column in ("place", "text")
    )
    labels = [fill(method, 40) for method in panel.methods]
    longest_row, longest_label = max(map(len, rank.index)), max(map(len, panel.methods))
    size = (
        1 + 0.075 * max(longest_row, 37) + 0.65 * len(labels),
        0.5 + 0.045 * max(longest_label, 20) + 0.27 * len(rank),
    )
    figure = Figure(size, layout="constrained")
    axes = figure.subplots()
    shades = sns.light_palette("#1f5f8b", as_cmap=True, reverse=True)
    sns.heatmap(
        rank,
        vmin=0,
        vmax=1,
        cmap=shades,
        linewidths=0.5,
        cbar=False,
        xticklabels=False,
        yticklabels=True,
        ax=axes,
    )
    for (row, column), label in np.ndenumerate(text.to_numpy()):
        dark = rank.iat[row, column] < 0.3
        axes.text(
            column + 0.5,
            row + 0.5,
            label,
            ha="center",
            va="center",
            size=8,
            color="white" if dark else "black",
            in_layout=False,
        )
    axes.set_xticks(np.arange(len(labels)) + 0.5, labels, rotation=35, ha="right", rotation_mode="anchor")
    axes.set(xlabel="", ylabel="")
    axes.tick_params(axis="y", length=0, rotation=0)
    return figure


def depth_by_tier(panel: Panel) -> Figure | None:
    """Depth's effect in six tiers of gene abundance. One size factor can suit some tiers and not others."""
    if (table := panel.details.get("depth_by_tier")) is None:
        return None
    figure, all_axes = _row_of_axes(table["metric"].nunique())
    for axes, (metric, rows) in zip(all_axes, table.groupby("metric", sort=False), strict=True):
        _lines(rows, "tier", "value", panel, axes)
        axes.set(xlabel="abundance tier (1: most abundant)", ylabel=f"{metric} ↓", ylim=(0, None))
    return _with_legend(figure, panel, table)


def variance_by_depth(panel: Panel) -> Figure | None:
    """The share of variance that falls in each equal bin of depth. The dashed line is an even share."""
    if (table := panel.details.get("variance_by_depth")) is None:
        return None
    table = table[table["metric"] == table["metric"].iloc[0]]
    tiers = np.sort(table["tier"].unique())
    shown = np.unique(tiers[[0, len(tiers) // 2, -1]])
    figure, all_axes = _row_of_axes(len(shown), sharey=True)
    for axes, tier in zip(all_axes, shown, strict=True):
        axes.axhline(1 / table["bin"].nunique(), color="0.5", linestyle="--", linewidth=0.8)
        _lines(table[table["tier"] == tier], "bin", "share", panel, axes)
        axes.set(title=f"abundance tier {tier}", xlabel="depth bin (1: shallowest)", ylabel="share of variance")
    all_axes[0].set_ylim(bottom=0)
    return _with_legend(figure, panel, table)


def parameter_stability(panel: Panel) -> Figure | None:
    """The bootstrap SD of raw and regularised parameters, by gene abundance."""
    if (table := panel.details.get("stability_by_gene")) is None:
        return None
    table = table[table["metric"] == table["metric"].iloc[0]]
    regularised = table.loc[table["estimate"] == "regularised", "method"].unique()
    if not len(table := table[table["method"].isin(regularised) & (table["sd"] > 0)]):
        return None
    table = table.assign(abundance=(np.log10(table["gmean"]) * 3).round() / 3, sd=np.log10(table["sd"]))
    medians = table.groupby(["parameter", "estimate", "method", "abundance"])["sd"].median().reset_index()
    figure, all_axes = _row_of_axes(medians["parameter"].nunique())
    dashes: dict[str, Any] = {"raw": ":", "regularised": "-"}
    for axes, (parameter, rows) in zip(all_axes, medians.groupby("parameter"), strict=True):
        for estimate, part in rows.groupby("estimate"):
            _lines(part, "abundance", "sd", panel, axes, dashes[estimate])
        axes.set(title=parameter, xlabel="log10 geometric mean", ylabel="log10 bootstrap SD (median) ↓")
    keys = {name: Line2D([], [], color="0.3", linestyle=dash) for name, dash in dashes.items()}
    return _with_legend(figure, panel, table, keys)


def rare_populations(panel: Panel) -> Figure | None:
    """Recovery of the rare population, for each kind of marker. The kinds often favour different methods."""
    if (table := panel.details.get("rare_by_kind")) is None:
        return None
    metrics, kinds = table["metric"].unique(), table["kind"].unique()
    figure = Figure(
        (2 + 2.3 * len(kinds) if len(kinds) > 1 else 5.5, len(metrics) * (0.9 + 0.2 * len(panel.methods))),
        layout="constrained",
    )
    grid = figure.subplots(len(metrics), len(kinds), squeeze=False, sharex=True, sharey=True)
    means = table.groupby(["metric", "kind", "method"])["value"].mean()
    for (row, column), axes in np.ndenumerate(grid):
        values = means[metrics[row], kinds[column]].reindex(panel.methods)
        looks = pd.DataFrame([_look(panel, method) for method in panel.methods])
        bars = axes.barh(range(len(values)), values.fillna(0), color=looks["markerfacecolor"], edgecolor=looks["color"])
        failed = panel.scores.query("status == 'failed'").groupby("metric")["method"].unique().get(metrics[row], ())
        texts = ["failed" if name in failed else "n/a" if np.isnan(x) else f"{x:.2f}" for name, x in values.items()]
        axes.bar_label(bars, texts, padding=2, size=8)
        axes.set(
            title=f"{kinds[column]} markers" if row == 0 else "",
            xlabel=f"{metrics[row]} ↑",
            xlim=(0, 1.25),
            xticks=[0, 0.5, 1],
        )
    grid[0, 0].set_yticks(range(len(panel.methods)), panel.methods)
    grid[0, 0].invert_yaxis()
    sns.despine(figure)
    return figure


def rare_power(panel: Panel) -> Figure | None:
    """The F1 of a planted population, by its fold change, its size and the kind of its markers."""
    if (table := panel.details.get("rare_power")) is None:
        return None
    table = table[table["metric"] == table["metric"].iloc[0]]
    sizes, kinds = table["rare_cells"].unique(), table["kind"].unique()
    figure = Figure((WIDTH, 0.8 + 1.7 * len(sizes)), layout="constrained")
    grid = figure.subplots(len(sizes), len(kinds), squeeze=False, sharex=True, sharey=True)
    for (row, column), axes in np.ndenumerate(grid):
        _lines(
            table[(table["rare_cells"] == sizes[row]) & (table["kind"] == kinds[column])], "fold", "value", panel, axes
        )
        axes.set(
            title=f"{kinds[column]} markers, {sizes[row]} cells",
            xlabel="fold change",
            ylabel="F1 ↑",
            ylim=(-0.05, 1.05),
        )
        axes.label_outer()
    folds = table["fold"].unique()
    grid[0, 0].set_xscale("log")
    grid[0, 0].set_xticks(folds, [f"{fold:g}" for fold in folds])
    grid[0, 0].minorticks_off()
    return _with_legend(figure, panel, table)


def variance_by_tier(panel: Panel) -> Figure | None:
    """The genes' median variance in each tier of abundance. A method that stabilises variance is flat."""
    if (table := panel.details.get("variance_by_tier")) is None:
        return None
    figure, (axes,) = _row_of_axes(1)
    _lines(table.assign(value=np.log10(table["value"])), "tier", "value", panel, axes)
    axes.set(xlabel="abundance tier (1: most abundant)", ylabel="log10 median variance")
    return _with_legend(figure, panel, table)


FIGURES: tuple[Callable[[Panel], Figure | None], ...] = (
    overview,
    depth_by_tier,
    variance_by_depth,
    variance_by_tier,
    parameter_stability,
    rare_populations,
    rare_power,
)


def _look(panel: Panel, method: str) -> dict[str, Any]:
    """A fit for each sample looks like the pooled one, but hollow."""
    pooled = list(
        dict.fromkeys(
            name.partition("+per_sample")[0] for name in ["raw", *panel.methods] if name not in panel.controls
        )
    )
    name, per_sample, _ = method.partition("+per_sample")
    if method in panel.controls:
        return {
            "color": "0.75",
            "marker": "x+1234"[panel.controls.index(method) % 6],
            "markersize": 6,
            "markerfacecolor": "0.9",
        }
    colour, marker = (choices[pooled.index(name) % len(choices)] for choices in (COLOURS, MARKERS))
    return {"color": colour, "marker": marker, "markersize": 4, "markerfacecolor": "white" if per_sample else colour}


def _row_of_axes(count: int, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    figure = Figure((min(WIDTH, 2.5 + 3.3 * count), 3), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False, sharey=sharey)[0])


def _lines(rows: pd.DataFrame, x: str, y: str, panel: Panel, axes: Axes, dash: str = "-") -> None:
    """Each method's mean over replicates."""
    for method, own in rows.groupby("method", sort=False):
        means = own.groupby(x)[y].mean()
        axes.plot(means.index, means, linestyle=dash, **_look(panel, method))
    axes.locator_params(axis="x", integer=True)
    sns.despine(ax=axes)


def _with_legend(figure: Figure, panel: Panel, table: pd.DataFrame, more: dict[str, Line2D] | None = None) -> Figure:
    keys = {fill(method, 40): Line2D([], [], **_look(panel, method)) for method in table["method"].unique()} | (
        more or {}
    )
    figure.set_figheight(max(figure.get_figheight(), 0.2 * sum(label.count("\n") + 1 for label in keys) + 0.3))
    figure.legend(keys.values(), keys, loc="outside right upper", frameon=False)
    return figure
