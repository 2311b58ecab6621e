"""The figure that has every score."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from vstbench.figures.appearance import Keys, labels, styled
from vstbench.figures.grid import Grid
from vstbench.figures.selection import ResultsLike, View, select
from vstbench.verdict.findings import ARROWS

MOST_WITH_NUMBERS = 11
#: What stands for a missing score where there is no room for words.
SHORT_MARKS = {"n/a": "·", "failed": "x"}
GAPS = {"n/a": "the method has no such score on these data", "failed": "the method raised an error or was stopped"}
SHADES = sns.blend_palette(["#1f5f8b", "#e3eef7"], as_cmap=True)
BAR_COLOUR = "0.85"


@styled
def overview(
    results: ResultsLike, dataset: str | None = None, *, methods: Sequence[str] | None = None, ax: Axes | None = None
) -> Figure:
    """Every score of every method. Only scores with intervals are shaded, by how many other methods beat them.

    Parameters
    ----------
    results : str, path, Results or DataFrame, or a list of them
        A run's folder, its results or its table of scores.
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
    >>> scores = vb.run("null[cells=200,genes=300]", "raw,log1p", "depth.leakage", replicates=1)
    >>> figure = vb.figures.overview(scores)
    >>> [label.get_text() for label in figure.axes[0].get_xticklabels()]
    ['Raw counts', 'Log counts']
    """
    view = select(results, dataset, methods)
    table = view.rows_of(view.panel.brief_table, needs="scores")
    # Without an interval, no method is shown to beat another.
    table = table.assign(
        place=table["place"].where(table["reach"].notna()),
        has_intervals=table["reach"].notna().groupby(table["row"]).transform("any"),
    )
    rows = table.drop_duplicates("row").sort_values("has_intervals", ascending=False, kind="stable")
    columns = table["method"].unique()

    def cells(column: str) -> pd.DataFrame:
        return table.pivot(index="row", columns="method", values=column).loc[rows["row"], columns]

    has_numbers = len(columns) <= MOST_WITH_NUMBERS
    names = labels(map(view.label, columns), width=40, lines=1)
    inches_per_letter = 0.04 if has_numbers else 0.06
    height = 0.15 * len(rows) + inches_per_letter * max(map(len, names))
    grid = Grid(ax, 1, height=height, wide=len(columns) > 2)
    axes = grid.axes[0]
    places = cells("place").to_numpy(float)
    shaded = np.ma.masked_invalid(places[: rows["has_intervals"].sum()])
    if len(shaded):
        axes.pcolormesh(shaded, cmap=SHADES, vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    _draw_bars(axes, cells("value").to_numpy(float), ~rows["has_intervals"].to_numpy())
    _write_scores(axes, cells("text").fillna("").to_numpy(), places, has_numbers)

    axes.set_yticks(np.arange(len(rows)) + 0.5, _row_labels(view, rows))
    centres = np.arange(len(columns)) + 0.5
    if has_numbers:
        axes.set_xticks(centres, names, rotation=40, ha="right", rotation_mode="anchor")
    else:
        axes.set_xticks(centres, names, rotation=90)
    axes.set(xlim=(0, len(columns)), ylim=(len(rows), 0))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_title("Arrows say whether higher or lower is better", loc="right", pad=3, y=1)
    shown = table[["metric", "part", "method", "value", "reach", "status", "place"]]
    return grid.finish(shown, keys=_keys(table), caption=_caption(view, table, has_numbers))


def _draw_bars(axes: Axes, values: np.ndarray, is_measured_once: np.ndarray) -> None:
    """A bar shows a score's size, and so claims no more than its number does."""
    bars = []
    for row in np.flatnonzero(is_measured_once):
        columns = np.flatnonzero(np.isfinite(values[row]))
        scores = values[row, columns]
        sizes = scores - scores.min(initial=0)
        if not sizes.any():
            continue
        for column, share in zip(columns, sizes / sizes.max(), strict=True):
            left = column + 0.04
            right = left + 0.92 * share
            bars.append([(left, row + 0.1), (right, row + 0.1), (right, row + 0.9), (left, row + 0.9)])
    if bars:
        # One shape is far quicker to save than hundreds.
        shape = Path.make_compound_path_from_polys(np.array(bars))
        axes.add_artist(PathPatch(shape, facecolor=BAR_COLOUR, linewidth=0))


def _write_scores(axes: Axes, texts: np.ndarray, places: np.ndarray, has_numbers: bool) -> None:
    for (row, column), text in np.ndenumerate(texts):
        shown = text if has_numbers else SHORT_MARKS.get(text)
        if shown is not None:
            text_colour = "white" if places[row, column] < 0.35 else "black"
            axes.text(column + 0.5, row + 0.55, shown, ha="center", va="center", color=text_colour, in_layout=False)


def _row_labels(view: View, rows: pd.DataFrame) -> list[str]:
    """A part that stands under its metric does not repeat the metric's name."""
    names = labels(map(view.metric_name, rows["metric"], rows["part"], strict=True), width=42, lines=1)
    continues = rows["metric"] == rows["metric"].shift()
    texts = []
    for name, row, is_continued in zip(names, rows.itertuples(), continues, strict=True):
        if row.part and is_continued:
            (name,) = labels([f"… {view.findings.names.part(row.part)}"], width=42, lines=1)
        texts.append(f"{name} {ARROWS[row.better]}")
    return texts


def _keys(table: pd.DataFrame) -> Keys:
    colours: dict[str, Any] = {}
    if table["place"].notna().any():
        colours = {"beaten by none": SHADES(0.0), "by half": SHADES(0.5), "by all others": SHADES(1.0)}
    if not table["has_intervals"].all():
        colours["size, measured once"] = BAR_COLOUR
    return {name: {"color": shade, "marker": "s", "markersize": 7, "linestyle": ""} for name, shade in colours.items()}


def _caption(view: View, table: pd.DataFrame, has_numbers: bool) -> str:
    sentences = ["Each row is a score, and each column is a method."]
    if table["place"].notna().any():
        sentences.append(
            f"The blue rows are means of {view.replicates_of(table['metric'])}. A score there is darker where fewer of "
            "the run's methods are shown to beat it, by the 95% interval of their difference. "
            "The shade does not show the size of a gap."
        )
    if not table["has_intervals"].all():
        sentences.append(
            "The rows with grey bars have no intervals, so no method is shown to beat another there. "
            "A bar grows with the score, whether that is good or bad, and is full at the largest of its row."
        )
    if (table["has_intervals"] & table["method"].isin(view.panel.controls)).any():
        sentences.append("Controls compete with nothing, so they are never blue.")
    sentences += view.on_usual_components(table)
    for text, meaning in GAPS.items():
        if (table["text"] == text).any():
            sentences.append(f"The mark “{text if has_numbers else SHORT_MARKS[text]}” means that {meaning}.")
    if not has_numbers:
        sentences.append("The numbers are in the figure's data.")
    return " ".join(sentences)
