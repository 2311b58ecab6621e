"""Where in an AnnData the counts are: `X`, a layer or `raw`."""

import re
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from vstbench.datasets.base.errors import NotCounts, unknown
from vstbench.datasets.checking.normalising import sign_of_normalising, sign_of_rounding
from vstbench.datasets.contents import logged, streamed
from vstbench.datasets.contents.parts import Contents, place
from vstbench.datasets.counts.entries import Checker
from vstbench.datasets.counts.matrix import Counts

#: Layers that hold a part of the molecules, or a model's version of them. They are read only when they are named.
_NOT_THE_COUNTS = re.compile(
    r"(?i)spli|unspl|ambig|spann|mature|nascent|intron|exon|label|velocity|correct|imput|denois|magic|decont|soup"
    r"|cellbender|^original_|^[sua]$|(?:^|[\W_])(?:m[su]|new|old|[su][lu]|sct)(?:[\W_]|$)"
)


def other_places(contents: Contents) -> dict[str, Any]:
    """Each matrix beside `X`, by the name that `layer=` takes."""
    if contents.raw:
        return {"raw": contents.raw["X"]} | contents.layers
    return contents.layers


def places_with_counts(contents: Contents) -> list[str]:
    """Those beside `X`."""
    return [name for name, matrix in other_places(contents).items() if starts_with_counts(matrix)]


def holds_logs(contents: Contents) -> bool:
    """Whether this is a result of `transform` or `project`, into whose `X` no one has put counts again."""
    return logged.has_note(contents) and not starts_with_counts(contents.X)


def usual_place(contents: Contents) -> str:
    """Where to look first for the counts, unless the user says."""
    return logged.COUNTS if logged.COUNTS in contents.layers and holds_logs(contents) else "X"


def rivals_of_x(contents: Contents) -> list[str]:
    """The places that may hold the counts, and that are not just a copy of `X`."""
    places = other_places(contents)
    candidates = filter(may_be_the_counts, places_with_counts(contents))
    return [name for name in candidates if not _start_alike(places[name], contents.X)]


def may_be_the_counts(layer: str) -> bool:
    return _NOT_THE_COUNTS.search(str(layer)) is None


def starts_with_counts(matrix: Any) -> bool:
    """Whether its first entries would pass for counts, whole or fractional, and are not a mask's 0 and 1."""
    if matrix is None or matrix.dtype.kind not in "iuf":
        return False
    if getattr(matrix, "format", "csr") not in ("csr", "csc"):
        matrix = matrix.tocsr()
    is_by_gene = getattr(matrix, "format", "") == "csc" and not sp.issparse(matrix)  # on disk
    start = matrix[:, :2000] if is_by_gene else matrix[:200]
    values = start.data if sp.issparse(start) else start
    if not ((values >= 0) & np.isfinite(values)).all() or not (values > 1).any():
        return False
    obs = pd.DataFrame(index=pd.RangeIndex(start.shape[0]))
    var = pd.DataFrame(index=pd.RangeIndex(start.shape[1]))
    counts = Counts(Checker(obs.index, var.index, whole=False).copy(start), obs, var)
    is_whole = (values == values.round()).all()
    return not (sign_of_rounding(counts) if is_whole else sign_of_normalising(counts))


def with_counts_in_x(contents: Contents, layer: str) -> Contents:
    """The counts also stay where they were, and what `X` held becomes the layer `original_X`."""
    places = other_places(contents)
    if layer not in places:
        if layer != "X":
            raise unknown("layer", layer, places)
        if holds_logs(contents):  # which would pass, where `uns` says that the counts are fractional or trusted
            raise NotCounts("X holds the logarithms of an earlier result, and not its counts")
        return contents
    contents = _without_own_logs(contents)
    if layer in contents.layers:
        changed = contents.copy()
    elif contents.raw["var"].index.equals(contents.var.index):
        changed = contents.copy()
        changed.var = _with_further_columns(contents.var, contents.raw["var"])
    else:
        return _with_genes_of_raw(contents)
    changed.X = places[layer]
    changed.set_aside("uns", "log1p")  # scanpy's note that X is logged
    if contents.X is not None:
        changed.put("layers", "original_X", contents.X)
        changed.moved.append(f"X is now {place('layers', 'original_X')}, and the counts take its place")
    return changed


def _without_own_logs(contents: Contents) -> Contents:
    """A result's logarithms can be made again, so they are kept only if someone has changed them."""
    changed = contents.copy()
    if logged.is_as_written(contents):
        changed.X = None
        changed.uns.pop("log1p", None)
        changed.left_out.append("the logarithms in X, which vstbench wrote and can make again from the counts")
    logged.remove_note(changed)
    return changed


def _start_alike(first: Any, second: Any) -> bool:
    if first.shape != second.shape:
        return False
    starts = [sp.csr_array(streamed.first_rows(matrix, 20)) for matrix in (first, second)]
    return starts[0].shape == starts[1].shape and (starts[0] != starts[1]).nnz == 0


def _with_genes_of_raw(contents: Contents) -> Contents:
    """`X` and the layers have other genes than the counts, so they go to `obsm`, which takes any columns."""
    changed = contents.copy()
    changed.X = contents.raw["X"]
    changed.var = contents.raw["var"]
    changed.varm = dict(contents.raw["varm"])
    changed.layers = {}
    changed.varp = {}
    if contents.var.index.is_unique:
        nullable = contents.var.convert_dtypes(convert_string=False, convert_floating=False, convert_integer=False)
        changed.var = _with_further_columns(changed.var, nullable.reindex(changed.var.index))
    changed.set_aside("uns", "log1p")
    matrices = [("X", "X", contents.X)] if contents.X is not None else []
    matrices += [(name, place("layers", name), layer) for name, layer in contents.layers.items()]
    for name, old_place, matrix in matrices:
        changed.put("obsm", f"original_{name}", matrix)
        changed.moved.append(f"{old_place} is now {place('obsm', f'original_{name}')}, as raw has other genes")
    changed.put("uns", "original_var", contents.var)
    changed.moved.append(f"var, which lists the columns of those matrices, is now {place('uns', 'original_var')}")
    for group in "varm", "varp":
        for name, matrix in getattr(contents, group).items():
            changed.put("uns", f"original_{group}_{name}", matrix)
            changed.moved.append(f"{place(group, name)} is now {place('uns', f'original_{group}_{name}')}")
    return changed


def _with_further_columns(table: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    further = other.loc[:, ~other.columns.isin(table.columns)]
    return pd.concat([table, further.set_axis(table.index)], axis=1)
