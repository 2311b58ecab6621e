"""The panels of a figure, with their letters, titles, axis labels, legend and caption."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from vstbench.catalogue.prose import in_words
from vstbench.datasets.base.errors import InputError
from vstbench.figures.appearance import FONT_SIZE, ONE_COLUMN, TWO_COLUMNS, Keys, handles, labels, legend
from vstbench.figures.saving import add_caption, with_data
from vstbench.figures.wording import letter, wrapped

#: The points between a panel and its title.
TITLE_PAD = 5


class Grid:
    """Panels of `height` inches, on a figure one or two columns of a journal wide; or the caller's `ax`."""

    figure: Figure | SubFigure

    def __init__(
        self,
        ax: Axes | None,
        n_panels: int,
        *,
        columns: int | None = None,
        height: float = 1.4,
        wide: bool = False,
        sharex: bool = False,
        sharey: bool = False,
    ) -> None:
        if columns is None:
            columns = min(max(math.ceil(math.sqrt(n_panels)), 3), 5)
        self.notes: list[str] = []
        self.columns = min(n_panels, columns)
        self.has_callers_axes = ax is not None
        if ax is not None:
            if n_panels > 1:
                raise InputError(f"this figure has {n_panels} panels, so it takes no axes; choose one method or metric")
            self.figure = ax.figure
            self.axes = [ax]
            return

        rows = math.ceil(n_panels / self.columns)
        total_height = 0.4 + rows * height
        size = (TWO_COLUMNS, total_height) if wide or n_panels > 1 else (ONE_COLUMN, total_height + 0.5)
        self.figure = Figure(size, layout="constrained")
        panels = list(self.figure.subplots(rows, self.columns, squeeze=False, sharex=sharex, sharey=sharey).flat)
        for unused in panels[n_panels:]:
            unused.remove()
        self.axes = panels[:n_panels]

    def each(
        self, table: pd.DataFrame, by: str, title: Callable[[Any], str]
    ) -> Iterator[tuple[Any, pd.DataFrame, Axes]]:
        """Each group's key, its rows, and a panel with the `title` of that key."""
        groups: dict[Hashable, pd.DataFrame] = dict(iter(table.groupby(by, sort=False)))
        self.set_titles([title(key) for key in groups])
        return zip(groups, groups.values(), self.axes, strict=True)

    def set_titles(self, names: Sequence[str], width: int | None = None) -> None:
        """They are wrapped at `width` letters, or else to suit the number of columns."""
        distinct = list(dict.fromkeys(names))
        titles = dict(zip(distinct, labels(distinct, width or self._letters_across), strict=True))
        for axes, name in zip(self.axes, names, strict=True):
            axes.set_title(titles[name], pad=TITLE_PAD, x=0, y=1, horizontalalignment="left")

    def where(self, *panels: Axes) -> str:
        """Words for a caption, such as ` in panels a and c`; empty if the figure has only one."""
        if len(self.axes) == 1:
            return ""
        letters = [letter(self.axes.index(axes)) for axes in panels]
        return f" in {'panel' if len(letters) == 1 else 'panels'} {in_words(letters)}"

    def note(self, sentence: str) -> None:
        """Keep a sentence on something that was drawn, for the end of the caption. It is said only once."""
        if sentence not in self.notes:
            self.notes.append(sentence)

    def finish(
        self, data: pd.DataFrame, x: str = "", y: str = "", keys: Keys | None = None, *, caption: str = ""
    ) -> Figure:
        """Letter the panels, label the outer ones, add the legend, and note the data and the caption."""
        last_row = (len(self.axes) - 1) // self.columns
        for place, axes in enumerate(self.axes):
            row, column = divmod(place, self.columns)
            is_lowest_of_its_column = place + self.columns >= len(self.axes)
            if x and is_lowest_of_its_column:
                axes.set_xlabel(wrapped(x, self._letters_across) if row == last_row else "")
                axes.tick_params(labelbottom=True)
            if y and column == 0:
                axes.set_ylabel(y)
            if len(self.axes) > 1:
                _add_letter(axes, letter(place))
                _pin_empty_labels(axes)
        figure = with_data(self.figure, data)
        if caption:
            add_caption(figure, " ".join(filter(None, [caption, *self.notes])))
        if keys and self.has_callers_axes:
            self.axes[0].legend(handles(keys), labels(keys))
        elif keys:
            legend(figure, keys)
        return figure

    @property
    def _letters_across(self) -> int:
        return min(92 // self.columns, 44)


def _pin_empty_labels(axes: Axes) -> None:
    """To place even an empty label, matplotlib measures all the ticks again in every drawing."""
    for axis, place in (axes.xaxis, (0.5, -0.2)), (axes.yaxis, (-0.2, 0.5)):
        if not axis.get_label_text():
            axis.set_label_coords(*place)


def _add_letter(axes: Axes, text: str) -> None:
    """Left of the panel, where no title reaches, and level with the title's first line."""
    rise = TITLE_PAD + 1.2 * FONT_SIZE * axes.get_title().count("\n")
    axes.annotate(
        text,
        (0, 1),
        xycoords="axes fraction",
        xytext=(-4, rise),
        textcoords="offset points",
        ha="right",
        fontsize=FONT_SIZE + 1,
        fontweight="bold",
    )
