"""What a figure carries with it, its data and its caption, and saving it."""

import os
import warnings
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure, SubFigure

from vstbench.figures.appearance import style
from vstbench.results.exporting import to_csv

DPI = 200
#: How each format is written: without dates, so that the same figure gives the same bytes, and with quick compression.
FORMATS: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 3}},
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
}
#: The attribute of a figure that holds its tables.
DATA = "vstbench_data"
#: The one that holds its captions: several, if it was drawn on in several calls.
CAPTIONS = "vstbench_captions"


def with_data(figure: Figure | SubFigure, table: pd.DataFrame) -> Figure:
    """Note what a figure shows, for `save` to write beside it.

    Parameters
    ----------
    figure : matplotlib.figure.Figure or SubFigure
        The figure, or a part of it.
    table : pandas.DataFrame
        Its data. The tables of several calls are written one under another.

    Returns
    -------
    matplotlib.figure.Figure
        The whole figure.

    Examples
    --------
    >>> import vstbench as vb
    >>> import pandas as pd
    >>> from matplotlib.figure import Figure
    >>> figure = vb.figures.with_data(Figure(), pd.DataFrame({"x": [1, 2]}))
    >>> vb.figures.save(figure, "mine")
    >>> pd.read_csv("mine.csv")["x"].tolist()
    [1, 2]
    """
    root = figure.get_figure(root=True)
    assert isinstance(root, Figure)
    vars(root).setdefault(DATA, []).append(table)
    return root


def add_caption(figure: Figure, text: str) -> None:
    vars(figure).setdefault(CAPTIONS, []).append(text)


def caption(figure: Figure) -> str:
    """What a figure shows and how to read it, in sentences that describe only what was drawn.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        Any figure. It keeps its caption when it is pickled.

    Returns
    -------
    str
        Plain text, which is empty if no function of this package drew on the figure. If several did, through `ax`,
        their captions follow one another.

    Examples
    --------
    >>> import vstbench as vb
    >>> from matplotlib.figure import Figure
    >>> scores = vb.run("null[cells=200,genes=300]", "raw,log1p", "depth.leakage", replicates=1)
    >>> vb.figures.caption(vb.figures.overview(scores))
    'Each row is a score, and each column is a method. ...'
    >>> vb.figures.caption(Figure())
    ''
    """
    return " ".join(getattr(figure, CAPTIONS, ()))


def save(figure: Figure, stem: str | os.PathLike[str]) -> None:
    """Write `stem.pdf`, `.svg` and `.png`, and the data that the figure shows as `stem.csv`.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        Any figure. It gets a CSV file if it is one of this package's, or went through `with_data`.
    stem : str or path
        The files' path without an extension. Its folder is made, and files of these names are replaced.

    Examples
    --------
    >>> import vstbench as vb
    >>> from pathlib import Path
    >>> from matplotlib.figure import Figure
    >>> vb.figures.save(Figure(), "plots/empty")
    >>> sorted(file.name for file in Path("plots").glob("empty.*"))
    ['empty.pdf', 'empty.png', 'empty.svg']
    """
    Path(stem).parent.mkdir(parents=True, exist_ok=True)
    with style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # of a name that the font lacks; the SVG still has its text
        engine = figure.get_layout_engine()
        if engine is not None:
            engine.execute(figure)
        figure.set_layout_engine(None)  # laying out again for each format would take most of the time
        for extension, options in FORMATS.items():
            figure.savefig(f"{stem}.{extension}", dpi=DPI, **options)
        figure.set_layout_engine(engine)
    tables = getattr(figure, DATA, None)
    if tables:
        Path(f"{stem}.csv").write_text(to_csv(pd.concat(tables)), "utf-8")
