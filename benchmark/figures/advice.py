"""Figures of the verdict."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vstbench.datasets.base.errors import Undefined, unknown
from vstbench.figures.appearance import colour, labels, styled
from vstbench.figures.drawing import draw_curves, draw_ranking, keys_of_marks, ranking_height
from vstbench.figures.grid import Grid
from vstbench.figures.outliers import best_of, limits_of_curves
from vstbench.figures.selection import CURRENT, ResultsLike, View, select
from vstbench.figures.wording import distinct, with_direction
from vstbench.metrics.pipeline_space import COMPONENTS_SUFFIX
from vstbench.verdict.purposes import DECIDING, PURPOSES, Purpose
from vstbench.verdict.repeats import plain_name
from vstbench.verdict.standings import BEHIND, EQUIVALENT, MEASURED, RECOMMENDED, UNRESOLVED
from vstbench.verdict.wording import STANDINGS_IN_WORDS, points

#: The marker of each standing, and whether it is filled.
MARKS = {
    RECOMMENDED: ("*", True),
    EQUIVALENT: ("o", True),
    UNRESOLVED: ("o", False),
    BEHIND: ("x", True),
    MEASURED: ("D", True),
}
MEANINGS = {
    RECOMMENDED: "A star marks the recommended pipeline.",
    EQUIVALENT: "A filled circle is shown to be within {margin} of the best.",
    UNRESOLVED: "A hollow circle is too close to call: it may or may not be within {margin} of the best.",
    BEHIND: "A cross is shown to be behind the best by more than {margin}.",
    MEASURED: "A diamond is only a measurement, from which nothing is recommended.",
}


@styled
def gains(
    results: ResultsLike,
    dataset: str | None = None,
    *,
    methods: Sequence[str] | None = None,
    ax: Axes | None = None,
    purpose: str | None = None,
) -> Figure:
    """What each whole pipeline gains over the current one, or else how far it is from the best, for each purpose.

    Parameters
    ----------
    results : str, path, Results or DataFrame, or a list of them
        A run's folder, its results or its table of scores, with the metrics that decide.
    dataset : str, optional
        Which data set to draw, if there are several.
    methods : sequence of str, optional
        Which methods to show. By default, all.
    ax : matplotlib.axes.Axes, optional
        Where to draw, if there is only one panel. By default, in a new figure.
    purpose : {"clustering", "reading markers", "finding rare types", "choosing genes"}, optional
        The one purpose to draw. By default, all.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each purpose.

    Raises
    ------
    Undefined
        If the results lack what it shows.

    Examples
    --------
    >>> import vstbench as vb
    >>> scores = vb.run(vb.simulate("cell_types[cells=200,genes=600]"), "scanpy,raw", "heldout.neighbours")
    >>> print(vb.figures.gains(scores).axes[0].get_title())
    Clustering
    """
    view = select(results, dataset, methods)
    table = _pipelines(view, purpose)
    has_current = table["gain"].notna().all()
    if has_current:
        table = table.assign(difference=table["gain"], low=table["gain_low"], high=table["gain_high"])
    else:
        table = table.assign(difference=-table["loss"], low=-table["loss_high"], high=-table["loss_low"])
    table = table.assign(mark=table["standing"], colour=table["base"].map(colour))

    purposes = table.groupby("purpose", sort=False)
    names = {name: _pipeline_names(view, rows) for name, rows in purposes}
    inches = max(len(own) * ranking_height(own) for own in names.values())
    grid = Grid(ax, len(purposes), columns=2, height=inches + (0.8 if len(purposes) > 1 else 0.1))
    against = "the current pipeline" if has_current else "the best pipeline"
    opening = f"Each row shows by how much a pipeline scores above or below {against}, which is the dotted line."
    sentences = [opening]
    if any(" PCs" in name for own in names.values() for name in own):
        sentences.append("PCs are the principal components that a pipeline keeps.")

    drawn: set[str] = set()
    for name, rows, axes in grid.each(table, "purpose", str.capitalize):
        metric = view.as_run(rows["metric"].iloc[0])
        rows = rows.assign(name=names[name]).sort_values("score", ascending=False, kind="stable")
        _shade_margin(grid, axes, rows)
        # A scale without outliers still spans the margin, or gaps that do not matter would look large.
        keep = [rows["difference"].iloc[0] - rows["margin"].iloc[0]]
        keep += rows.loc[rows["standing"] == RECOMMENDED, "difference"].tolist()
        drawn |= draw_ranking(grid, axes, rows, MARKS, keep, in_points=True)
        (score,) = labels([view.metric_name(metric)], width=28)
        reference = "gain over current" if has_current else "difference from the best"
        # Long names leave a narrow panel, past whose edge centred text would reach.
        axes.set_xlabel(f"{score}:\n{reference},\nin percentage points", loc="right")
        judge = _purpose_named(name).judge_named(plain_name(metric))
        sentences.append(f"The score for {name}{grid.where(axes)} is {judge.meaning}.")

    sentences += _on_intervals(view, grid, table)
    margins = table.loc[table["standing"] != MEASURED, "margin"].unique()
    margin = points(margins[0]) if len(margins) == 1 else "the purpose's margin"
    sentences += [MEANINGS[standing].format(margin=margin) for standing in MARKS if standing in drawn]
    if (table.groupby("purpose")["loss"].min() > 0).any():
        sentences.append("The best is that of the whole run, which has methods that are not shown.")
    shown = table[["purpose", "metric", "method", "standing", "difference", "low", "high"]]
    keys = {STANDINGS_IN_WORDS[standing]: key for standing, key in keys_of_marks(MARKS, drawn).items()}
    return grid.finish(shown, keys=keys, caption=" ".join(sentences))


@styled
def components(
    results: ResultsLike,
    dataset: str | None = None,
    *,
    methods: Sequence[str] | None = None,
    ax: Axes | None = None,
    purpose: str | None = None,
) -> Figure:
    """Each score against the number of principal components that are kept.

    Parameters
    ----------
    results : str, path, Results or DataFrame, or a list of them
        A run's folder, its results or its table of scores, with a metric such as `heldout.neighbours`.
    dataset : str, optional
        Which data set to draw, if there are several.
    methods : sequence of str, optional
        Which methods to show. By default, all.
    ax : matplotlib.axes.Axes, optional
        Where to draw, if there is only one panel. By default, in a new figure.
    purpose : {"clustering", "reading markers", "finding rare types", "choosing genes"}, optional
        Draw only the metric that decides this purpose, and its costs. By default, all metrics.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each metric that is measured at several numbers of components.

    Raises
    ------
    Undefined
        If the results lack what it shows.

    Examples
    --------
    >>> import vstbench as vb
    >>> scores = vb.run("null[cells=200,genes=300]", "log1p", "depth.injected")
    >>> [label.get_text() for label in vb.figures.components(scores).axes[0].get_xticklabels()]
    ['5', '10', '20', '30', '50']
    """
    view = select(results, dataset, methods)
    table = view.panel.table.dropna(subset="value")
    table = table[table["part"].str.endswith(COMPONENTS_SUFFIX)]
    if purpose is not None:
        table = table[table["metric"].isin(_metrics_for(view, _purpose_named(purpose)))]
    table = view.rows_of(table, needs="scores by components" + (f" for {purpose}" if purpose else ""))
    table = table.assign(components=table["part"].str.removesuffix(COMPONENTS_SUFFIX).astype(int))
    # What decides comes before what it costs.
    table = table.sort_values("metric", key=lambda metrics: ~metrics.map(plain_name).isin(DECIDING), kind="stable")

    grid = Grid(ax, table["metric"].nunique(), height=2)
    sentences = ["Each line shows how a method's score changes with the number of principal components that are kept."]
    for metric, rows, axes in grid.each(table, "metric", view.metric_name):
        better = rows["better"].iloc[0]
        ylim = limits_of_curves(rows["value"], rows["method"], keep=best_of(rows["value"], better))
        draw_curves(grid, axes, view, rows, x="components", y="value", ylim=ylim)
        axes.set_ylabel(with_direction("score", better).replace("\n", " "))
        axes.locator_params(axis="y", nbins=5)
        sentences.append(view.definition(metric, grid.where(axes)))
        replicates = view.replicates_of([metric])
        sentences.append(f"Its points are means of {replicates}." if replicates else "It was measured once.")
    return grid.finish(
        table[["metric", "method", "components", "value", "reach"]],
        x="principal components kept",
        keys=view.labelled(view.keys_for(table)),
        caption=" ".join(sentences),
    )


def _purpose_named(name: str) -> Purpose:
    by_name = {purpose.name: purpose for purpose in PURPOSES}
    if name not in by_name:
        raise unknown("purpose", name, by_name)
    return by_name[name]


def _verdict(view: View) -> pd.DataFrame:
    verdict = view.findings.comparison.verdict
    return verdict[verdict["dataset"] == view.dataset]


def _metrics_for(view: View, purpose: Purpose) -> list[str]:
    """The one that decides, and its costs, as far as they were run."""
    verdict = _verdict(view)
    deciding = verdict.loc[verdict["purpose"] == purpose.name, "metric"].iloc[0]
    were_run = {plain_name(metric) for metric in view.panel.scores["metric"].unique()}
    return [view.as_run(metric) for metric in (deciding, *purpose.costs) if metric in were_run]


def _pipelines(view: View, purpose: str | None) -> pd.DataFrame:
    """The verdict's rows, for the purposes in which the scores differ."""
    verdict = _verdict(view)
    verdict = verdict[verdict["base"].isin(view.methods)]
    if purpose is not None:
        verdict = verdict[verdict["purpose"] == _purpose_named(purpose).name]
    has_choice = verdict.groupby("purpose")["score"].transform("nunique") > 1
    verdict = verdict[has_choice].dropna(subset="score")
    if verdict.empty:
        needs = "a verdict" if purpose is None else f"a verdict on {purpose}"
        raise Undefined(f"this figure needs {needs}, which these results lack for {view.dataset}")
    return verdict


def _pipeline_names(view: View, rows: pd.DataFrame) -> list[str]:
    names = []
    for row in rows.itertuples():
        # A method's own label may be any text, so the step that the verdict added to it is put in words apart.
        n_components = row.method.removeprefix(row.base).removeprefix("+pca[n=").removesuffix("]")
        has_components = n_components and _purpose_named(row.purpose).uses_components
        name = f"{view.name(row.base)}, {n_components} PCs" if has_components else view.name(row.base)
        names.append(name + CURRENT if row.is_current else name)
    return distinct(names, rows["base"].tolist())


def _shade_margin(grid: Grid, axes: Axes, rows: pd.DataFrame) -> None:
    """Standings go by the intervals of differences from the best. Beside any other bars, a band would mislead."""
    is_from_best = np.array_equal(rows["low"], -rows["loss_high"])
    if not is_from_best or (rows["standing"] == MEASURED).all():
        return
    margin = rows["margin"].iloc[0]
    axes.axvspan(-margin, 0, color="0.9", linewidth=0, zorder=0)
    axes.use_sticky_edges = False
    grid.note(
        f"The grey band{grid.where(axes)} is the margin of {points(margin)} below the best: "
        "a pipeline is as good as the best if its bar does not reach left of the band."
    )


def _on_intervals(view: View, grid: Grid, table: pd.DataFrame) -> list[str]:
    """Sentences on the panels that have bars, and on those that have none."""
    metrics = [view.as_run(metric) for metric in table["metric"].unique()]
    without = [axes for metric, axes in zip(metrics, grid.axes, strict=True) if not view.replicates_of([metric])]
    sentences = []
    if len(without) < len(metrics):
        sentences.append(f"Bars are 95% intervals of the difference, from {view.replicates_of(metrics)}.")
    if without:
        sentences.append(f"The scores{grid.where(*without)} were measured once, so they have no intervals.")
    return sentences
