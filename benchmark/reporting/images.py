"""A report's figures: saved for a paper, and embedded in the page."""

import io
from base64 import b64encode
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import PIL.Image
from matplotlib.figure import Figure

from vstbench import figures
from vstbench.datasets.base.errors import Undefined
from vstbench.running.executors import Helper


class Image(NamedTuple):
    #: Of its files.
    stem: str
    caption: str
    is_wide: bool
    #: Both in base 64.
    png: str
    pdf: str


@dataclass(frozen=True)
class Gallery:
    """Saving takes far longer than drawing, so the helper shares it."""

    folder: Path
    helper: Helper

    def add(self, stem: str, draw: Callable[..., Figure], *arguments: Any, **options: Any) -> list[Future[Image]]:
        """The one image, or none if the results lack what it shows."""
        try:
            figure = draw(*arguments, **options)
        except Undefined:
            return []
        return [self.helper.share(_saved, figure, self.folder / stem)]


def _saved(figure: Figure, stem: Path) -> Image:
    """The page has it in 256 colours, which look the same and take a third of the room."""
    figures.save(figure, stem)
    png = io.BytesIO()
    with PIL.Image.open(f"{stem}.png") as image:
        image.convert("RGB").quantize(method=PIL.Image.Quantize.FASTOCTREE).save(png, "png")
    return Image(
        stem=stem.name,
        caption=figures.caption(figure),
        is_wide=figure.get_figwidth() > figures.ONE_COLUMN,
        png=b64encode(png.getvalue()).decode(),
        pdf=b64encode(Path(f"{stem}.pdf").read_bytes()).decode(),
    )
