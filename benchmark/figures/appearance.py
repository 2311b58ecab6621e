"""What makes all figures look alike: the style, the methods' colours, labels, legends and log axes."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import wraps
from textwrap import wrap
from typing import Any
from zlib import crc32

import matplotlib as mpl
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

#: The width of one column of a journal, in inches: 89 mm.
ONE_COLUMN = 3.5
#: The width of two: 183 mm.
TWO_COLUMNS = 7.2
FONT_SIZE = 7

#: Okabe and Ito's colours, and three of Tol's; they stay apart for colour-blind readers.
CORE_COLOURS = {
    "raw": "#999999",
    "log1p": "#0072B2",
    "standardised": "#009E73",
    "standardized": "#009E73",
    "pflogpf": "#E69F00",
    "pearson": "#D55E00",
    "sctransform_v1": "#CC79A7",
    "sctransform_v2": "#000000",
    "scanpy": "#56B4E9",
    "seurat": "#117733",
    "seurat_sct": "#882255",
    "osca": "#332288",
}
#: More of Tol's. Any other method gets one by its name alone, so that it keeps it in every figure.
OTHER_COLOURS = ("#6699CC", "#999933", "#44AA99", "#AA4499", "#997700", "#CCBB44", "#661100", "#CC6677")
MARKERS = "osD^vP<X>p*h"

#: The properties of a dotted line for reference, as in `ax.axhline(0, **GUIDE)`.
GUIDE: dict[str, Any] = {"color": "0.6", "linestyle": ":", "linewidth": 0.8}

#: For each name in a legend, the properties of its line.
Keys = dict[str, dict[str, Any]]

#: What is changed in seaborn's style for papers.
SETTINGS: dict[Any, Any] = {
    "font.size": FONT_SIZE,
    "axes.labelsize": FONT_SIZE,
    "axes.titlesize": FONT_SIZE,
    "xtick.labelsize": FONT_SIZE,
    "ytick.labelsize": FONT_SIZE,
    "legend.fontsize": FONT_SIZE,
    "legend.title_fontsize": FONT_SIZE,
    "figure.labelsize": FONT_SIZE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,
    "axes.formatter.limits": (-5, 7),
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "lines.linewidth": 1,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "vstbench",
}


def style() -> AbstractContextManager[None]:
    """The figures' style, for a `with` block. Text stays editable, and a `$` in a name starts no formula.

    Returns
    -------
    context manager
        On leaving it, matplotlib's settings are as they were.

    Examples
    --------
    >>> import vstbench as vb
    >>> from matplotlib.figure import Figure
    >>> with vb.figures.style():
    ...     ax = Figure((vb.figures.ONE_COLUMN, 2)).subplots()
    >>> ax.xaxis.label.get_fontsize()
    7.0
    """
    return mpl.rc_context({**sns.axes_style("ticks"), **sns.plotting_context("paper", 0.75), **SETTINGS})


def styled[**P](draw: Callable[P, Figure]) -> Callable[P, Figure]:
    """Make a function draw in the figures' style."""

    @wraps(draw)
    def draw_in_style(*arguments: P.args, **keywords: P.kwargs) -> Figure:
        with style():
            return draw(*arguments, **keywords)

    return draw_in_style


def colour(method: str) -> str:
    """A method's colour, which depends on its name alone. A fit for each sample has the pooled one's colour.

    Parameters
    ----------
    method : str
        Its name, as in a table of scores.

    Returns
    -------
    str
        A hex colour. Each default method has one to itself, and all others share eight more.

    Examples
    --------
    >>> import vstbench as vb
    >>> vb.figures.colour("pearson")
    '#D55E00'
    """
    name = method.partition("+per_sample")[0]
    if name in CORE_COLOURS:
        return CORE_COLOURS[name]
    return OTHER_COLOURS[crc32(name.encode()) % len(OTHER_COLOURS)]


def looks(methods: Iterable[str]) -> Keys:
    """Each method's colour, and a marker that tells it from the others of that colour.

    Parameters
    ----------
    methods : iterable of str
        Their names, which may repeat. Markers are given in this order.

    Returns
    -------
    dict of str to dict
        For each method, the keywords `color` and `marker` of `Axes.plot`. `legend` takes it as it is.

    Examples
    --------
    >>> import vstbench as vb
    >>> vb.figures.looks(["pearson", "pearson+per_sample"])["pearson+per_sample"]
    {'color': '#D55E00', 'marker': 's'}
    """
    uses: Counter[str] = Counter()
    keys = {}
    for method in dict.fromkeys(methods):
        method_colour = colour(method)
        keys[method] = {"color": method_colour, "marker": MARKERS[uses[method_colour] % len(MARKERS)]}
        uses[method_colour] += 1
    return keys


def labels(names: Iterable[str], width: int = 44, lines: int = 2) -> list[str]:
    """Names that fit: on several lines if need be, and shortened only after that. No two are the same."""
    room = width * lines
    full = [" ".join(name.split()) for name in names]
    short = [_without_middle(name, room) for name in full]
    for places in _alike(short):
        common = os.path.commonprefix([full[place] for place in places])  # noqa: RUF071
        start = max(len(common) - room // 3, 0)
        for place in places:
            excerpt = f"…{full[place][start:]}" if start and len(full[place]) > room else full[place]
            short[place] = _without_middle(excerpt, room)
    # Names that differ in several far places may be alike even so.
    for places in _alike(short):
        for place in places:
            short[place] = _without_middle(f"{short[place]} #{place + 1}", room)
    return [_on_lines(name, width, lines) for name in short]


def _alike(names: list[str]) -> list[list[int]]:
    """The places of each name that occurs more than once."""
    repeated = [name for name, uses in Counter(names).items() if uses > 1]
    return [[place for place, name in enumerate(names) if name == each] for each in repeated]


def _without_middle(name: str, room: int) -> str:
    if len(name) <= room:
        return name
    return f"{name[: room // 2 - 1]}…{name[room // 2 - room :]}"


def _on_lines(name: str, width: int, lines: int) -> str:
    """Broken between words, if that takes no more lines."""
    by_words = wrap(name, width)
    if len(by_words) <= lines:
        return "\n".join(by_words)
    return "\n".join(name[start : start + width] for start in range(0, len(name), width))


def handles(keys: Keys) -> list[Line2D]:
    return [Line2D([], [], **look) for look in keys.values()]


def legend(figure: Figure, keys: Keys) -> None:
    """Put a legend under the panels, in as many columns as fit. The figure grows to hold it.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        One with `layout="constrained"`.
    keys : dict of str to dict
        For each name, the properties of its line, as from `looks`. Long names are wrapped and shortened.

    Examples
    --------
    >>> import vstbench as vb
    >>> from matplotlib.figure import Figure
    >>> figure = Figure(layout="constrained")
    >>> vb.figures.legend(figure, vb.figures.looks(["raw", "pearson"]))
    >>> [text.get_text() for text in figure.legends[0].get_texts()]
    ['raw', 'pearson']
    """
    texts = labels(keys, width=44 if figure.get_figwidth() > ONE_COLUMN else 25)
    widest = max(len(line) for text in texts for line in text.split("\n"))
    column_inches = 0.35 + 0.055 * widest
    n_columns = max(1, min(len(texts), int(figure.get_figwidth() / column_inches)))
    line_counts = [text.count("\n") + 1 for text in texts]
    n_rows = max(int(column.sum()) for column in np.array_split(line_counts, n_columns))
    figure.set_figheight(figure.get_figheight() + 0.1 + 0.15 * n_rows)
    figure.legend(handles(keys), texts, loc="outside lower center", ncols=n_columns, columnspacing=1, handlelength=1.6)


def plain_log(axes: Axes, which: str, few: bool = False) -> None:
    """A log scale whose labels need no formulas, whose exponents would be too small to read.

    Parameters
    ----------
    axes : matplotlib.axes.Axes
        The panel.
    which : {"x", "y"}
        Its axis. Values that are not positive are left out.
    few : bool
        Whether to have at most three ticks, for a small panel, in place of five.

    Examples
    --------
    >>> import vstbench as vb
    >>> from matplotlib.figure import Figure
    >>> ax = Figure().add_subplot(xlim=(1, 1000))
    >>> vb.figures.plain_log(ax, "x")
    >>> [label.get_text() for label in ax.get_xticklabels()]
    ['1', '10', '100', '1,000']
    """
    getattr(axes, f"set_{which}scale")("log", nonpositive="mask")
    axis: Axis = getattr(axes, f"{which}axis")
    axis.set_major_formatter(_plain_number)
    axis.set_major_locator(_RoundLogs(3 if few else 5))
    axis.set_minor_locator(NullLocator())


def _plain_number(value: float, _position: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e7 else f"{value:g}"


class _RoundLogs(LogLocator):
    """At most so many round numbers, evenly spread."""

    def __init__(self, most: int) -> None:
        super().__init__()
        self.most = most

    def tick_values(self, vmin: float, vmax: float) -> Any:
        low, high = sorted((max(vmin, 1e-300), max(vmax, 1e-300)))
        powers = 10.0 ** np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
        for steps in [(1,), (1, 3), (1, 2, 5), range(1, 10)]:  # the roundest that give two ticks
            ticks = np.outer(powers, steps).ravel()
            ticks = ticks[(low <= ticks) & (ticks <= high)]
            if len(ticks) > 1:
                stride = math.ceil(len(ticks) / self.most)
                first = (len(ticks) - 1) % stride // 2
                return ticks[first::stride]
        return [float(f"{np.sqrt(low * high):.3g}")]
