"""The figure of a switch between two pipelines."""

import colorsys
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from vstbench.analysing.fates import AFTER, BEFORE, SIDES
from vstbench.analysing.switch import Diff
from vstbench.datasets.base.errors import Undefined
from vstbench.figures.appearance import plain_log, styled
from vstbench.figures.grid import Grid
from vstbench.figures.selection import ResultsLike, select

type Colour = tuple[float, float, float]


@styled
def switch(results: Diff | ResultsLike, dataset: str | None = None) -> Figure:
    """The cells' maps before and after a switch of pipelines, coloured by cluster and by depth.

    Parameters
    ----------
    results : Diff; or str, path, Results or DataFrame, or a list of them
        What `diff` returns; or a run whose verdict advises a switch for clustering.
    dataset : str, optional
        Which data set of a run to draw, if there are several.

    Returns
    -------
    matplotlib.figure.Figure
        Four panels and a colour bar.

    Raises
    ------
    Undefined
        If the run advises no switch.

    Examples
    --------
    >>> import vstbench as vb
    >>> diff = vb.diff(vb.simulate("cell_types", cells=150, genes=600), "scanpy", "pearson+pca[n=5]")
    >>> print(vb.figures.switch(diff).axes[1].get_title())
    After: Pearson residuals, 5 PCs
    """
    diff = results if isinstance(results, Diff) else _advised(results, dataset)
    cells = diff.cells
    grid = Grid(None, 4, columns=2, height=2.5)
    before, after = (diff.names.method(spec) for spec in (diff.before, diff.after))
    grid.set_titles([f"Before: {before}", f"After: {after}", "Before, by depth", "After, by depth"])
    colours = _cluster_colours(diff.crosstab)
    low, high = np.quantile(cells["depth"], [0.01, 0.99])
    depths = ScalarMappable(LogNorm(low, max(high, 1.01 * low)), "viridis")
    for side, by_cluster, by_depth in zip(SIDES, grid.axes[:2], grid.axes[2:], strict=True):
        _draw_map(by_cluster, cells, side, np.array(colours[side])[cells[f"cluster_{side}"]])
        _number_clusters(by_cluster, cells, side)
        _draw_map(by_depth, cells, side, depths.to_rgba(cells["depth"].to_numpy()))
    bar = grid.figure.colorbar(depths, ax=grid.axes[2:], label="molecules per cell", fraction=0.04, pad=0.02)
    plain_log(bar.ax, "y")
    caption = (
        f"Each point is one of {len(cells):,} cells on a UMAP map, which puts similar cells close together. Panels a "
        "and b number the old and the new clusters; a new cluster has the hue of the old one that most of its cells "
        "come from. Panels c and d colour the same maps by sequencing depth. A smooth gradient across a group of "
        "cells suggests that depth helped to arrange them."
    )
    return grid.finish(cells, "UMAP 1", "UMAP 2", caption=caption)


def _advised(results: ResultsLike, dataset: str | None) -> Diff:
    view = select(results, dataset, None)
    if view.dataset not in view.findings.switches:
        raise Undefined(f"this figure needs an advised switch, which these results lack for {view.dataset}; use diff")
    return view.findings.switches[view.dataset]


def _cluster_colours(crosstab: pd.DataFrame) -> dict[str, list[Colour]]:
    """Old clusters get hues that lie far apart in turn. New ones that share an origin get shades of its hue."""
    n_old = len(crosstab)
    old = list(sns.color_palette("tab10" if n_old <= 10 else "husl", n_old))
    if n_old > 10:
        old = old[::3] + old[1::3] + old[2::3]
    origins = crosstab.to_numpy().argmax(axis=0)
    new = []
    for cluster, origin in enumerate(origins):
        siblings = np.flatnonzero(origins == origin).tolist()
        hue, lightness, saturation = colorsys.rgb_to_hls(*old[origin])
        if len(siblings) > 1:
            lightness = np.linspace(0.42, 0.82, len(siblings))[siblings.index(cluster)]
        new.append(colorsys.hls_to_rgb(hue, lightness, saturation))
    return {BEFORE: old, AFTER: new}


def _draw_map(axes: Axes, cells: pd.DataFrame, side: str, colours: np.ndarray) -> None:
    size = np.clip(6000 / len(cells), 1, 12)
    axes.scatter(cells[f"x_{side}"], cells[f"y_{side}"], s=size, c=colours, linewidths=0, rasterized=True)
    axes.set(xticks=[], yticks=[])
    axes.margins(0.07)


def _number_clusters(axes: Axes, cells: pd.DataFrame, side: str) -> None:
    """Each at its most central cell that is clear of the numbers before it."""
    places = cells[[f"x_{side}", f"y_{side}"]].to_numpy()
    room = np.ptp(places, axis=0) * [0.055, 0.06]
    is_clear = np.ones(len(places), bool)
    for cluster, members in cells.groupby(f"cluster_{side}").indices.items():
        centre = np.median(places[members], axis=0)
        distances = np.linalg.norm(places[members] - centre, axis=1)
        x, y = places[members[np.lexsort([distances, ~is_clear[members]])[0]]]
        is_clear &= (np.abs(places - [x, y]) > room).any(axis=1)
        halo = [withStroke(linewidth=2, foreground="white")]
        is_tiny = (np.abs(places[members] - centre) < room / 2).all(axis=1).mean() > 0.5  # a number would hide it
        offset = (0, 6 if is_tiny else 0)
        look: dict[str, Any] = {"ha": "center", "va": "center", "weight": "bold", "path_effects": halo}
        axes.annotate(str(cluster), (x, y), offset, textcoords="offset points", in_layout=False, **look)
