"""Everything that an input holds, so that an output can hold it too."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from vstbench.datasets.base.compute import Bools, Ints
from vstbench.datasets.base.errors import log
from vstbench.datasets.contents import storable, streamed

MATRICES = ("layers", "obsm", "varm", "obsp", "varp")
#: The counts of the features that are not genes, in `obsm`, and their table, in `uns`.
OTHER_FEATURES = "other_features"
#: The matrix that was in `raw`, in `obsm`. With `_var`, it names its table of genes, in `uns`.
FORMER_RAW = "original_raw"
#: Marks in `uns`, that the counts are fractional,
FRACTIONAL_KEY = "fractional_counts"
#: that each cell is the sum of many,
META_KEY = "meta_cells"
#: and that the user has vouched for them as the raw counts of all measured genes.
TRUSTED_KEY = "trusted_counts"

#: The parts of an h5ad file, nested as they are there.
Elements = dict[str, Any]


@dataclass
class Contents:
    """The parts of an AnnData. Its matrices may be in memory, in a file or streamed, and none is ever changed."""

    X: Any
    obs: pd.DataFrame
    var: pd.DataFrame
    uns: dict[str, Any] = field(default_factory=dict)
    layers: dict[str, Any] = field(default_factory=dict)
    obsm: dict[str, Any] = field(default_factory=dict)
    varm: dict[str, Any] = field(default_factory=dict)
    obsp: dict[str, Any] = field(default_factory=dict)
    varp: dict[str, Any] = field(default_factory=dict)
    #: Its `X`, `var` and `varm`, or nothing.
    raw: Elements = field(default_factory=dict)
    #: Whether the matrices are the caller's, so that an AnnData of them needs copies.
    is_callers: bool = False
    #: What has had to change its name or its place, and what could not be kept.
    moved: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, adata: AnnData, is_callers: bool = False) -> Contents:
        layers = dict(adata.layers)
        layers.pop(None, None)  # anndata lists X among the layers
        raw = {} if adata.raw is None else {"X": adata.raw.X, "var": adata.raw.var, "varm": dict(adata.raw.varm)}
        return cls(
            X=adata.X,
            obs=pd.DataFrame(adata.obs),
            var=pd.DataFrame(adata.var),
            uns=dict(adata.uns),
            layers=layers,
            obsm=dict(adata.obsm),
            varm=dict(adata.varm),
            obsp=dict(adata.obsp),
            varp=dict(adata.varp),
            raw=raw,
            is_callers=is_callers,
        )

    def copy(self) -> Contents:
        """One whose parts can be added to, renamed and removed, without a copy of any matrix."""
        parts = {name: getattr(self, name).copy() for name in (*MATRICES, "uns", "raw", "moved", "left_out")}
        return replace(self, obs=self.obs.copy(deep=False), var=self.var.copy(deep=False), **parts)

    def of_cells(self, kept: Bools) -> Contents:
        contents = self.copy()
        contents.X = streamed.selected(self.X, kept)
        contents.obs = self.obs[kept]
        contents.layers = _selected(self.layers, kept)
        contents.obsm = _selected(self.obsm, kept)
        contents.obsp = _selected(self.obsp, kept, kept)
        if self.raw:
            contents.raw["X"] = streamed.selected(self.raw["X"], kept)
        return contents

    def of_genes(self, kept: Bools | Ints) -> Contents:
        """By a mask, or by positions in any order. `raw` has genes of its own, and stays whole."""
        contents = self.copy()
        contents.X = streamed.selected(self.X, None, kept)
        contents.var = self.var.iloc[kept]
        contents.layers = _selected(self.layers, None, kept)
        contents.varm = {name: _rows(matrix, kept) for name, matrix in self.varm.items()}
        contents.varp = {name: _rows(matrix, kept)[:, kept] for name, matrix in self.varp.items()}
        return contents

    def set_aside(self, group: str, name: str) -> None:
        """Free a name. What has it becomes `original_NAME`, and what has that name gives way in its turn."""
        part = getattr(self, group)
        new_name = f"original_{name}"
        is_table = isinstance(part, pd.DataFrame)
        if name not in part and not (is_table and part.index.name == name):
            return
        self.set_aside(group, new_name)
        if is_table:
            table = getattr(self, group).rename(columns={name: new_name})
            setattr(self, group, table.rename_axis(new_name) if table.index.name == name else table)
        else:
            part[new_name] = part.pop(name)
        self.moved.append(f"{place(group, name)} is now {place(group, new_name)}")

    def put(self, group: str, name: str, value: Any) -> None:
        self.set_aside(group, name)
        part = getattr(self, group)
        if isinstance(part, pd.DataFrame):
            part = part.copy(deep=False)
            setattr(self, group, part)
        part[name] = value

    def is_marked(self, key: str) -> bool:
        value = self.uns.get(key)
        return bool(np.isscalar(value) and value == 1)

    def mark(self, key: str) -> None:
        if not self.is_marked(key):
            self.put("uns", key, True)

    def names_in(self, *groups: str) -> list[str]:
        """Each part of these groups, as a user would write it."""
        names = [place(group, name) for group in groups if group != "raw" for name in getattr(self, group)]
        return [*names, "raw"] if self.raw and "raw" in groups else names

    def elements(self) -> Elements:
        obs = _with_text_index(self.obs)
        var = _with_text_index(self.var)
        elements: Elements = {"obs": obs, "var": var, "uns": self.uns}
        if self.X is not None:
            elements["X"] = self.X
        elements |= {group: dict(getattr(self, group)) for group in MATRICES}
        for group, index in ("obsm", obs.index), ("varm", var.index):
            for name, table in elements[group].items():
                if isinstance(table, pd.DataFrame):
                    elements[group][name] = table.set_axis(index)
        if self.raw:
            elements["raw"] = self.raw
        return elements

    def to_anndata(self, additions: Elements | None = None) -> AnnData:
        """In memory, with the `additions` beside its own parts."""
        elements = self.elements()
        if not self.is_callers:
            elements = storable.with_storable_types(elements)
        uns = elements.pop("uns")
        seen: set[int] = set()

        def in_memory(element: Any) -> Any:
            if isinstance(element, Mapping):
                return {name: in_memory(part) for name, part in element.items()}
            if streamed.is_deferred(element):
                return streamed.loaded(element)
            is_shared = self.is_callers or id(element) in seen  # or normalising X in place would change a layer
            seen.add(id(element))
            return element.copy() if is_shared or isinstance(element, pd.DataFrame) else element

        elements = in_memory(elements)
        elements["uns"] = deepcopy(uns) if self.is_callers else dict(uns)
        for group, added in (additions or {}).items():
            if group == "X":
                elements["X"] = streamed.loaded(added)
            elif isinstance(added, pd.DataFrame):
                elements[group] = elements[group].assign(**added.set_axis(elements[group].index))
            else:
                elements[group] |= {name: streamed.loaded(part) for name, part in added.items()}
        self.report()
        return AnnData(**elements)

    def report(self) -> None:
        """Name all that moved or was left out, however long the list."""
        if self.moved:
            log.warning("Kept under other names: %s", "; ".join(dict.fromkeys(self.moved)))
        if self.left_out:
            log.warning("Not kept, as the result has no place for them: %s", "; ".join(dict.fromkeys(self.left_out)))


def merged_contents(parts: Sequence[Contents], of_counts: Contents) -> Contents:
    """The contents of joined counts, with whatever all of their `parts`, which have the same genes, hold beside."""
    joined = replace(of_counts.copy(), is_callers=any(part.is_callers for part in parts))
    first = parts[0]
    for group in "uns", "varm", "varp":
        for name, value in getattr(first, group).items():
            if all(name in getattr(part, group) and is_equal(value, getattr(part, group)[name]) for part in parts):
                getattr(joined, group)[name] = value
    for group in "layers", "obsm":
        for name in getattr(first, group):
            has_same_columns = group == "layers" or _has_same_columns(name, parts, joined)
            if has_same_columns and all(name in getattr(part, group) for part in parts):
                matrix = streamed.stacked([getattr(part, group)[name] for part in parts])
                if matrix is not None:
                    getattr(joined, group)[name] = matrix
    groups = ("var", "uns", *MATRICES, "raw")
    kept = set(joined.names_in(*groups))
    for part in parts[1:]:
        differing = [name for name in joined.var if name in part.var and not _agree(joined.var[name], part.var[name])]
        joined.left_out += [f"a later input's {place('var', name)}" for name in differing]
        if not _agree(joined.var.index, part.var.index):
            joined.left_out.append("a later input's names of the genes")
    for part in parts:
        joined.moved += part.moved
        joined.left_out += [*part.left_out, *(name for name in part.names_in(*groups) if name not in kept)]
    return joined


def _has_same_columns(name: str, parts: Sequence[Contents], joined: Contents) -> bool:
    """A table in `uns` may list the columns of a matrix in `obsm`, and must then be the same for all."""
    if name == OTHER_FEATURES:
        tables = [OTHER_FEATURES]
    elif name.startswith("original_"):
        tables = ["original_var", f"{name}_var"]
    else:
        return True
    return all(table in joined.uns or not any(table in part.uns for part in parts) for table in tables)


def place(group: str, name: object) -> str:
    """A part of an AnnData, as a user would write it."""
    return f"{group}[{name!r}]"


def is_equal(first: Any, second: Any) -> bool:
    """For whatever an AnnData may hold. Sparse and streamed matrices count as different."""
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(is_equal(first[key], second[key]) for key in first)
    if isinstance(first, pd.DataFrame | pd.Series):
        return first.equals(second)
    is_plain = first is None or np.isscalar(first) or isinstance(first, np.ndarray | list)
    if not is_plain or type(first) is not type(second):
        return False
    return np.array_equal(np.array(first, object), np.array(second, object))


def _agree(first: pd.Series | pd.Index, second: pd.Series | pd.Index) -> bool:
    return first.equals(second) or pd.Index(first, dtype=object).equals(pd.Index(second, dtype=object))


def _selected(matrices: dict[str, Any], rows: Bools | None, columns: Bools | Ints | None = None) -> dict[str, Any]:
    return {name: streamed.selected(matrix, rows, columns) for name, matrix in matrices.items()}


def _rows(matrix: Any, kept: Bools | Ints) -> Any:
    return matrix.iloc[kept] if isinstance(matrix, pd.DataFrame) else matrix[kept]


def _with_text_index(table: pd.DataFrame) -> pd.DataFrame:
    """The cells and genes of an array are numbered."""
    return table.set_axis(table.index.astype(str)) if table.index.dtype.kind in "iuf" else table
