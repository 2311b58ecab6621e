"""The figures: what they draw, what they call it, and what their captions say."""

import json
import pickle
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PathCollection, QuadMesh
from matplotlib.figure import Figure
from matplotlib.text import Text

import vstbench as vb
from vstbench import catalogue, figures
from vstbench.catalogue.inputs import Reading
from vstbench.figures.appearance import labels
from vstbench.figures.grid import Grid
from vstbench.figures.wording import letter
from vstbench.running.executors import InProcess
from vstbench.running.plan import Plan
from vstbench.verdict.findings import Findings

NASTY = "=1+1/../<script>alert(1)</script>$\\bad{$"
DRAWN = [getattr(figures, name) for name in figures.__all__ if hasattr(getattr(figures, name), "__wrapped__")]
DRAWN.remove(figures.switch)  # which is not of methods, and has a test of its own
RASTERISED = {"mean_variance", "within_cell", "parameters", "embedding_by_depth", "embedding_by_label"}
METRICS = [
    *("known.purity", "heldout", "planted.genes", "depth.injected", "depth.leakage", "depth.gene_correlation"),
    *("depth.variance_imbalance", "monotonicity.violations", "neighbours.thinning", "rare.f1", "cost"),
    *("stability.parameter_sd[bootstraps=2]", "power.rare[sizes=20,folds=2+8]"),
]
MANY = [
    "raw",
    "sctransform_v1",
    *catalogue.DEFAULT_METHODS[1:5],
    "log1p[target=1e4]",
    "some/long/folder/of/mine.py:my_own_transform[k=30,power=0.5]+hvg[n=500]",
    *(f"pearson_fitted[alpha=0.{k}]+zscore" for k in range(17)),
]


@pytest.fixture(scope="module")
def results():
    """What every figure needs, with a name that is markup, a formula, a path and TeX. No report is drawn."""
    adata = vb.simulate("cell_types", cells=240, genes=300, markers=10, types=2)
    adata.obs["label"] = adata.obs["cell_type"].cat.rename_categories({"type_0": NASTY})
    methods = {"raw": "raw", "sctransform_v1": "sctransform_v1", NASTY: "log1p"}
    plan = Plan.of({"cells": adata}, methods, METRICS, "label", False, None, Reading(), current=NASTY, truth="label")
    return plan.execute(InProcess())


@pytest.fixture(scope="module")
def findings(results):
    return Findings(results)


def as_methods(results, names):
    """The same results under so many names. From the third on, they coincide, and the last is the current one."""
    own = results.scores["method"].unique()
    tables = {}
    for key, table in results.tables.items():
        if "method" in table and "replicate" in table:
            copies = [table[table["method"] == own[min(n, 2)]].assign(method=name) for n, name in enumerate(names)]
            tables[key] = pd.concat(copies, ignore_index=True)
    tables["scores"]["current"] = names[-1]
    return Findings(vb.Results(tables, results.provenance))


def with_scores(results, means, current=None):
    """Scores of `heldout.neighbours` with these means at any number of components, and a little noise."""
    splits = results.scores.query("metric == 'heldout.neighbours' and method == 'raw' and origin == 'split'")
    rng = np.random.default_rng(0)
    tables = []
    for method, mean in means.items():
        values = mean + rng.normal(0, 1e-4, len(splits))
        parts = [json.dumps({"5 components": value, "50 components": value}) for value in values]
        tables.append(splits.assign(method=method, value=values, parts=parts, is_control=False, current=current))
    return pd.concat(tables, ignore_index=True)


def visible_texts(figure):
    drawn = []
    real = Text.draw
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", lambda text, renderer: drawn.append(text) or real(text, renderer))
        FigureCanvasAgg(figure).draw()
    return [text for text in dict.fromkeys(drawn) if text.get_visible() and text.get_text()]


def words(texts):
    return [" ".join(text.get_text().split()) for text in texts]


def points_of(axes):
    """Those of a ranking, from the top."""
    points = np.vstack([each.get_offsets() for each in axes.collections if isinstance(each, PathCollection)])
    return points[np.argsort(points[:, 1]), 0]


def assert_legible(figure):
    assert figure.get_figwidth() in (figures.ONE_COLUMN, figures.TWO_COLUMNS)
    texts = visible_texts(figure)
    assert min(text.get_fontsize() for text in texts) >= 7
    boxes = {text: text.get_window_extent().padded(-0.5) for text in texts}
    assert [text for text in texts if not all(figure.bbox.contains(*corner) for corner in boxes[text].corners())] == []
    upright = [text for text in texts if text.get_rotation() % 90 == 0]  # a slanted text's box is mostly empty
    assert [pair for pair in combinations(upright, 2) if boxes[pair[0]].overlaps(boxes[pair[1]])] == []


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_switch_shows_each_cell_and_numbers_each_cluster():
    cells = vb.simulate("cell_types", cells=400, genes=600, types=12, markers=10, fold=8)
    diff = vb.diff(cells, "pearson+pca[n=20]", "log1p+pca[n=5]", names={"log1p+pca[n=5]": 3 * NASTY})
    figure = figures.switch(diff)
    assert_legible(figure)
    for axes, side in zip(figure.axes, ["before", "after"] * 2, strict=False):
        np.testing.assert_array_equal(axes.collections[0].get_offsets(), diff.cells[[f"x_{side}", f"y_{side}"]])
    assert words(figure.axes[0].texts) == [*map(str, diff.crosstab.index), "a"]
    assert "400 cells" in figures.caption(figure)


@pytest.fixture(scope="module", params=[2, 25])
def renamed(request, results):
    return as_methods(results, MANY[: request.param])


@pytest.mark.parametrize("draw", DRAWN)
@pytest.mark.filterwarnings("error::UserWarning")
def test_nothing_overlaps_or_is_cut_off(renamed, draw):
    assert_legible(draw(renamed))


@pytest.mark.filterwarnings("error::UserWarning")
def test_one_purpose_fits_one_column(renamed):
    figure = figures.gains(renamed, purpose="reading markers")
    assert figure.get_figwidth() == figures.ONE_COLUMN
    assert_legible(figure)


@pytest.mark.parametrize("draw", DRAWN)
def test_a_figure_has_readable_names_letters_and_a_caption_and_its_data_has_specs(findings, draw, tmp_path):
    figure = pickle.loads(pickle.dumps(draw(findings)))
    caption = figures.caption(figure)
    assert caption[0].isupper() and caption.endswith(".")
    panels = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
    letters = [text.get_text() for axes in panels for text in axes.texts if text.get_fontweight() == "bold"]
    assert letters == (list("abcdefghi"[: len(panels)]) if len(panels) > 1 else [])

    figures.save(figure, tmp_path / "figure")
    svg = ElementTree.parse(tmp_path / "figure.svg")
    shown = " ".join("".join(text.itertext()) for text in svg.findall(".//{*}text"))
    assert "sctransform v1" in shown
    specs = ["sctransform_v1", "+pca", "gmean", "tier", *findings.results.scores["metric"].unique()]
    assert [spec for spec in specs if spec in shown + caption] == []
    assert not svg.findall(".//{*}script")
    assert bool(svg.findall(".//{*}image")) == (draw.__name__ in RASTERISED)
    assert b"/Type3" not in (tmp_path / "figure.pdf").read_bytes()
    methods = pd.read_csv(tmp_path / "figure.csv")["method"].str.replace(r"\+pca\[n=\d+\]$", "", regex=True)
    assert {"sctransform_v1"} <= set(methods) <= {"raw", "sctransform_v1", f"'{NASTY}"}


def test_a_users_names_are_used_and_two_methods_never_share_one(results):
    names = {"raw": "Mine", "sctransform_v1": "Mine", NASTY: "Old way", "depth.leakage": "My score"}
    named = vb.Results(results.tables, results.provenance | {"names": names})
    figure = figures.trade_offs(named)
    assert words(figure.legends[0].get_texts()) == ["Mine [raw]", "Mine [sctransform_v1]", "Old way (current)"]
    assert figure.axes[0].get_xlabel() == "My score\n(lower is better)"


@pytest.mark.parametrize(
    "names",
    [
        [f"my_methods.py:variance_stabilised[theta={theta},clip=30]+hvg" for theta in range(5, 21)],
        [f"{'x' * 30}{first}{'y' * 30}{second}{'z' * 30}" for first in "ab" for second in "ab"],
        ["a b", "a  b"],
    ],
)
def test_shortened_names_stay_distinct(names):
    short = labels(names, 26, 1)
    assert len(set(short)) == len(names)
    assert max(map(len, short)) <= 26


def test_letters_go_on_past_z():
    assert [letter(place) for place in (0, 25, 26, 27, 52, 702)] == ["a", "z", "aa", "ab", "ba", "aaa"]


def test_a_caption_is_that_of_the_grid_and_its_notes():
    grid = Grid(None, 3)
    for _ in range(2):
        grid.note(f"Look{grid.where(grid.axes[0], grid.axes[2])}.")
    assert figures.caption(grid.figure) == ""
    assert figures.caption(grid.finish(pd.DataFrame(), caption="Mine.")) == "Mine. Look in panels a and c."


def test_a_method_keeps_its_colour_and_a_panel_takes_axes(results):
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert figures.mean_variance(results, methods=[NASTY], ax=left) is figure
    figures.trade_offs(results.scores, methods=["raw", NASTY], ax=right)
    assert left.lines[0].get_color() == right.get_legend().legend_handles[1].get_color() != figures.colour("raw")
    with pytest.raises(vb.InputError, match="3 panels"):
        figures.mean_variance(results, ax=left)
    with pytest.raises(vb.Undefined, match=r"depth\.gene_correlation"):
        figures.mean_variance(results.scores)


@pytest.mark.parametrize("has_current", [True, False])
def test_gains_shows_the_verdict(results, has_current):
    scores = results.scores if has_current else results.scores.assign(current=None)
    verdict = vb.compare(scores).verdict.query("purpose == 'clustering'")
    verdict = verdict.sort_values("score", ascending=False, kind="stable")
    if has_current:
        expected = verdict[["gain_low", "gain_high", "gain"]]
    else:
        expected = -verdict[["loss_high", "loss_low", "loss"]]

    (axes,) = figures.gains(scores, purpose="clustering").axes
    (bars,) = [each for each in axes.collections if isinstance(each, LineCollection)]
    ends = np.array(bars.get_segments())[:, :, 0]
    np.testing.assert_array_equal(ends, expected.iloc[:, :2])
    np.testing.assert_array_equal(points_of(axes), expected.iloc[:, 2].clip(*axes.get_xlim()))
    (star,) = [each for each in axes.collections[1:] if each.get_sizes()[0] > 40]
    assert star.get_offsets()[:, 1].tolist() == np.flatnonzero(verdict["standing"] == "recommended").tolist()
    starts = verdict["base"].map({"raw": "Raw ", "sctransform_v1": "sctr", NASTY: NASTY[:4]})
    names = words(axes.get_yticklabels())
    assert [name[:4] for name in names] == starts.tolist()
    assert [name.endswith("(current)") for name in names] == verdict["is_current"].tolist()
    assert axes.get_xlabel().startswith("Purity of true labels")
    assert ("gain over current" in axes.get_xlabel()) == has_current


@pytest.mark.parametrize(("current", "has_band"), [(None, True), ("pearson", True), ("log1p", False)])
def test_the_margin_is_shaded_only_where_the_bars_are_from_the_best(results, current, has_band):
    figure = figures.gains(with_scores(results, {"log1p": 0.5, "pearson": 0.6}, current))
    bands = [(patch.get_x(), patch.get_width()) for patch in figure.axes[0].patches]
    assert bands == ([(-0.01, 0.01)] if has_band else [])
    caption = figures.caption(figure)
    assert ("grey band" in caption) == has_band
    assert "A cross" in caption and "hollow" not in caption and "panel" not in caption


def test_a_purpose_chooses_the_panels(findings):
    def titles(draw, purpose):
        return [axes.get_title() for axes in draw(findings, purpose=purpose).axes]

    assert titles(figures.components, "clustering") == ["Purity of true labels", "Leakage of injected depth"]
    assert titles(figures.gains, "reading markers") == ["Reading markers"]
    with pytest.raises(vb.Undefined, match="reading markers"):
        figures.components(findings, purpose="reading markers")
    with pytest.raises(vb.Undefined, match="finding rare types"):
        figures.gains(findings, purpose="finding rare types")
    with pytest.raises(vb.InputError, match="did you mean 'clustering'"):
        figures.gains(findings, purpose="clusters")


def test_components_shows_the_mean_of_the_splits(results):
    scores = results.scores.query("metric == 'heldout.neighbours'")
    (axes,) = figures.components(scores).axes
    splits = scores.query("origin == 'split'").groupby("method", sort=False)["parts"]
    ticks = words(axes.get_xticklabels())
    for line, (_, parts) in zip(axes.lines[::2], splits, strict=True):
        means = pd.DataFrame(map(json.loads, parts)).mean()
        assert [f"{ticks[x]} components" for x in line.get_xdata()] == list(means.index)
        np.testing.assert_allclose(line.get_ydata(), means)


@pytest.mark.parametrize("draw", [figures.gains, figures.components])
def test_a_name_in_the_advice_is_neither_tex_nor_markup(results, draw, tmp_path):
    name = r"$\bad{$<b>"
    scores = results.scores.replace({"method": {NASTY: name}, "current": {NASTY: name}})
    figures.save(draw(scores), tmp_path / "figure")
    texts = ["".join(text.itertext()) for text in ElementTree.parse(tmp_path / "figure.svg").findall(".//{*}text")]
    assert any(text.startswith(name) and text.endswith("(current)") for text in texts)
    with pytest.raises(vb.Undefined):
        draw(scores.query("metric == 'depth.leakage'"))


@pytest.mark.parametrize(("raw", "is_far"), [(0.1, True), (0.58, False)])
def test_an_outlier_is_marked_at_the_edge_and_only_then_mentioned(results, raw, is_far):
    scores = with_scores(results, {"raw": raw, "log1p": 0.6, "pearson": 0.62, "osca": 0.64}, "log1p")
    ranking = figures.gains(scores)
    (axes,) = ranking.axes
    assert axes.get_xlim()[0] > -0.1
    assert (points_of(axes)[-1] == axes.get_xlim()[0]) == is_far
    assert words(axes.texts) == (["\N{MINUS SIGN}50"] if is_far else [])
    assert ("off the scale" in figures.caption(ranking)) == is_far

    curves = figures.components(scores)
    assert curves.axes[0].get_ylim()[0] > 0.5
    np.testing.assert_allclose(curves.axes[0].lines[0].get_ydata(), raw, atol=1e-3)
    assert ("“Raw counts” reaches 0.1." in figures.caption(curves)) == is_far


@pytest.mark.parametrize("draw", [figures.gains, figures.components, figures.differences])
def test_the_best_is_never_left_off_the_scale(results, draw):
    scores = with_scores(results, {"raw": 0.9, "log1p": 0.3, "pearson": 0.32, "osca": 0.34}, "log1p")
    assert "off the scale" not in figures.caption(draw(scores))


def test_the_front_is_drawn_only_with_intervals(results):
    first = with_scores(results, {"log1p": 0.5, "pearson": 0.6})
    second = with_scores(results, {"log1p": 0.6, "pearson": 0.5}).assign(metric="heldout.markers")
    repeated = pd.concat([first, second], ignore_index=True)
    once = repeated[repeated["replicate"] == repeated["replicate"].iloc[0]]
    for scores, has_front in (repeated, True), (once, False):
        figure = figures.trade_offs(scores, x="heldout.neighbours", y="heldout.markers")
        assert any(line.get_linestyle() == ":" for line in figure.axes[0].lines) == has_front
        assert ("dotted line" in figures.caption(figure)) == has_front


def test_a_far_cell_is_marked_at_the_edge(results):
    cells = results.tables["embedding"].query("method == 'sctransform_v1'").copy()
    cells[["pc1", "pc2"]] = np.random.default_rng(0).uniform(size=(len(cells), 2))
    cells.loc[cells.index[0], "pc2"] = 100
    figure = figures.embedding_by_depth(vb.Results(results.tables | {"embedding": cells}, results.provenance))
    axes = figure.axes[0]
    assert axes.collections[-1].get_offsets().tolist() == [[cells["pc1"].iloc[0], axes.get_ylim()[1]]]
    assert axes.get_ylim()[1] < 2
    assert figures.caption(figure).endswith("off the scale: 1 cell.")


def test_methods_that_coincide_all_show(results):
    alike = as_methods(results, ["raw", "sctransform_v1", "log1p", "scanpy", "pflogpf"])
    figure = figures.components(alike, methods=["log1p", "scanpy", "pflogpf"], purpose="clustering")
    lines = figure.axes[0].lines[::2]
    points = figure.axes[0].lines[1::2]
    assert len({tuple(line.get_ydata()) for line in lines + points}) == 1
    assert len({each.get_xdata()[0] for each in points}) == 3
    assert [line.is_dashed() for line in lines] == [False, True, True]
    assert "dashed" in figures.caption(figure)

    points = figures.trade_offs(alike, methods=["log1p", "scanpy", "pflogpf"]).axes[0].lines
    assert points[0].get_markersize() > points[1].get_markersize() > points[2].get_markersize()

    apart = figures.caption(figures.components(with_scores(results, {"log1p": 0.5, "pearson": 0.6})))
    assert "dashed" not in apart and "sideways" not in apart


def test_overview_shades_only_scores_with_intervals(results):
    figure = figures.overview(results.scores.query("metric in ['depth.leakage', 'heldout.neighbours']"))
    axes = figure.axes[0]
    (mesh,) = [each for each in axes.collections if isinstance(each, QuadMesh)]
    assert words(axes.get_yticklabels()) == ["Neighbour agreement ↑", "Depth in the first ten components ↓"]
    assert np.ma.getmaskarray(mesh.get_array()).tolist() == [[False] * 3]

    leakage = results.scores.query("metric == 'depth.leakage'")["value"]
    widths = [np.ptp(bar[:, 0]) for bar in axes.patches[0].get_path().to_polygons()]
    np.testing.assert_allclose(widths / np.max(widths), leakage / leakage.max())

    once = figures.overview(results.scores.query("metric == 'depth.leakage'"))
    assert words(once.legends[0].get_texts()) == ["size, measured once"]
    assert "blue" in figures.caption(figure) and "blue" not in figures.caption(once)


@pytest.mark.parametrize(("better", "first"), [("higher", "Pearson residuals"), ("lower", "Raw counts")])
def test_differences_lists_the_best_first(results, better, first):
    scores = with_scores(results, {"log1p": 0.5, "pearson": 0.6, "raw": 0.45}).assign(better=better)
    (axes,) = figures.differences(scores).axes
    assert words(axes.get_yticklabels())[:2] == [first, "Log counts"]
    expected = [0, -0.1, -0.15] if better == "higher" else [0, 0.05, 0.15]
    np.testing.assert_allclose(points_of(axes), expected, atol=1e-3)


def test_the_tables_behind_the_figures(counts):
    y = counts[:, counts.any(axis=0)]
    z, depth = np.asarray(vb.normalize(y, "pearson")), y.sum(axis=1)
    cell = vb.measure(y, "pearson", "monotonicity.violations").tables["values_in_cell"]
    genes, typical = cell["gene"].astype(int), np.argsort(depth, kind="stable")[150]
    np.testing.assert_allclose(cell["value"], z[typical, genes])
    is_reversed = ((y[typical, genes, None] > y[typical]) & (z[typical, genes, None] < z[typical])).any(axis=1)
    assert cell["reversed"].tolist() == is_reversed.tolist() and 0 < is_reversed.mean() < 1

    y = y[np.unique(depth, return_index=True)[1]]  # in order of depth, and without ties
    z = np.asarray(vb.normalize(y, "log1p"))
    tiers = vb.measure(y, "log1p", "depth.gene_correlation").tables["depth_by_gene"]["tier"]
    curve = vb.measure(y, "log1p", "depth.variance_imbalance").tables["expression_by_depth"].query("tier == 2")
    scores = (z[:, tiers == 2] - z[:, tiers == 2].mean(axis=0)) / z[:, tiers == 2].std(axis=0, ddof=1)
    np.testing.assert_allclose(curve["mean"], [part.mean() for part in np.array_split(scores, 5)], atol=1e-9)
