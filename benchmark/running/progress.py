"""A progress bar, in a terminal or in a notebook."""

from collections.abc import Generator, Iterable, Iterator

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn


def tracked[T](items: Iterable[T], total: int, activity: str) -> Generator[T]:
    """The items, with a bar that goes when they end."""
    console = Console(stderr=True)
    if console.is_jupyter:  # where rich's own bar would need ipywidgets
        yield from _in_notebook(items, total, activity)
        return
    columns = activity, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_interactive) as progress:
        yield from progress.track(items, total)


def _in_notebook[T](items: Iterable[T], total: int, activity: str) -> Iterator[T]:
    from IPython.display import DisplayHandle

    def bar(done: int) -> dict[str, str]:
        text = f"{activity}: {done} of {total}"
        return {"text/plain": text, "text/html": f'<progress value="{done}" max="{total}"></progress> {text}'}

    output = DisplayHandle()
    output.display(bar(0), raw=True)
    try:
        for done, item in enumerate(items, 1):
            output.update(bar(done), raw=True)
            yield item
    finally:
        output.update({"text/plain": "", "text/html": ""}, raw=True)
