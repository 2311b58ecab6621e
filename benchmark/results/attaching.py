"""A table of scores that carries the rest of its run along, and is still a plain DataFrame."""

from typing import Self

import pandas as pd

from vstbench.results.tables import Results

KEY = "vstbench"


class _Attached(str):
    """pandas copies `attrs` deeply into every derived table, keeps them in `concat` only if they are equal, and
    writes them to parquet as JSON. So this is text, which is never copied and equals only itself."""

    results: Results

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other

    __hash__ = str.__hash__


def scores_with_attached(results: Results) -> pd.DataFrame:
    attached = _Attached("the finer tables of the run, while it is in memory")
    attached.results = results
    scores = results.scores.copy()
    scores.attrs[KEY] = attached
    return scores


def attached_to(scores: pd.DataFrame) -> Results | None:
    attached = scores.attrs.get(KEY)
    return attached.results if isinstance(attached, _Attached) else None
