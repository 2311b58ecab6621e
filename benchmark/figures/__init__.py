"""Figures for a paper. Each takes results (a folder, `Results` or a scores table) and returns a matplotlib figure.

The figures are in modules by what they show: `advice`, `switch`, `score_table`, `scores`, `scaling`, `depth`,
`genes` and `cells`. To add one:

1. Write a function under `@styled` in one of them, with the parameters that the others have. It picks its rows with
   `select`, draws them on a `Grid`, and returns `grid.finish(..., caption=...)`; `mean_variance` is a short example.
   It takes its names from the `View`, and its caption says only what it drew.
2. Export it here, and describe it in docs/figures.md.
3. For a run's report to show it, add it to `OF_SCORES` or `OF_VALUES` in reporting/page.py.

The other modules serve them. `selection` picks the results to show and names them, and `grid` lays out the panels.
`drawing` has the kinds of panel that several share, `overlap` keeps coinciding lines in sight, and `outliers` sets
scales. `appearance` has the style, colours, labels and legends, `wording` has pieces of text, and `saving` writes
the files.
"""

from vstbench.figures.advice import components, gains
from vstbench.figures.appearance import GUIDE, ONE_COLUMN, TWO_COLUMNS, Keys, colour, legend, looks, plain_log, style
from vstbench.figures.cells import embedding_by_depth, embedding_by_label, within_cell
from vstbench.figures.depth import expression_by_depth, variance_by_depth
from vstbench.figures.genes import mean_variance, parameters, variance_histogram
from vstbench.figures.saving import caption, save, with_data
from vstbench.figures.scaling import cost, rare_power
from vstbench.figures.score_table import overview
from vstbench.figures.scores import differences, trade_offs
from vstbench.figures.switch import switch

__all__ = [
    "GUIDE",
    "ONE_COLUMN",
    "TWO_COLUMNS",
    "Keys",
    "caption",
    "colour",
    "components",
    "cost",
    "differences",
    "embedding_by_depth",
    "embedding_by_label",
    "expression_by_depth",
    "gains",
    "legend",
    "looks",
    "mean_variance",
    "overview",
    "parameters",
    "plain_log",
    "rare_power",
    "save",
    "style",
    "switch",
    "trade_offs",
    "variance_by_depth",
    "variance_histogram",
    "with_data",
    "within_cell",
]
