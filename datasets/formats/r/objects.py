"""R's objects as Python's. Only what is asked for is converted, so functions and models never get in the way."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from rdata.parser import CharFlags, RObject, RObjectType

#: The key, in a converted table's `attrs`, of the columns that a table cannot hold, such as lists.
LEFT_OUT = "left_out"

_VECTORS = (RObjectType.LGL, RObjectType.INT, RObjectType.REAL, RObjectType.STR)
_LATIN1 = int(CharFlags.LATIN1)


class Dense(NamedTuple):
    """One of base R's matrices."""

    values: np.ndarray
    rows: pd.Index | None
    columns: pd.Index | None
    #: The names of its dimnames, such as "gene" and "cell".
    axes: list[str | None]


class Record(Mapping[str, Any]):
    """A list, a workspace, an environment or an S4 object. An item without a name goes by its number, from 1."""

    def __init__(self, source: RObject, items: Iterable[tuple[str | None, RObject]]) -> None:
        self.classes = _classes(source)
        self.is_s4 = source.info.type is RObjectType.S4
        #: Tells an environment that is met again, as one that holds itself is.
        self.identity = id(source)
        self._items = _by_unique_name(items)

    def __getitem__(self, name: str) -> Any:
        return converted(self._items[name])

    def __contains__(self, name: object) -> bool:
        return name in self._items

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def find(self, *path: str) -> Any:
        """The item at the end of a path of names, or None."""
        item: Any = self
        for name in path:
            if not isinstance(item, Record):
                return None
            item = item.get(name)
        return item

    def record(self, name: str) -> Record:
        """The columns of one of Bioconductor's tables, or the items of one of its lists, without converting them."""
        source = _resolved(self._items[name])
        source = _attributes(source).get("listData", source)
        return Record(source, _list_items(source))


def converted(source: RObject) -> Any:
    """A DataFrame, a `Dense`, a Series or a `Record`; None for NULL, a function and whatever else holds no data."""
    source = _resolved(source)
    kind = source.info.type
    attributes = _attributes(source)
    if kind is RObjectType.VEC and "data.frame" in _classes(source):
        return _data_frame(source)
    if kind is RObjectType.S4 and "listData" in attributes and "nrows" in attributes:
        return _bioconductor_frame(source)
    if kind in _VECTORS and "dim" in attributes:
        return _dense(source)
    if kind in _VECTORS:
        return pd.Series(_column(source), index=_index(attributes.get("names")), copy=False)
    if kind is RObjectType.VEC:
        return Record(source, _list_items(source))
    if kind is RObjectType.LIST:
        return Record(source, _pairs(source))
    if kind is RObjectType.S4:
        return Record(source, attributes.items())
    if kind is RObjectType.ENV:
        buckets = [source.value.frame, *(source.value.hash_table.value or [])]
        return Record(source, [pair for bucket in buckets for pair in _pairs(bucket)])
    return None


def as_names(text: Any) -> pd.Index | None:
    """A vector as the names of cells or genes. A missing name is "NA", as R prints it."""
    if text is None or len(text) == 0:
        return None
    return pd.Index(["NA" if pd.isna(name) else str(name) for name in text.tolist()], dtype=object)


def _resolved(source: RObject) -> RObject:
    return source if source.referenced_object is None else source.referenced_object


def _pairs(pair: RObject | None) -> Iterator[tuple[str | None, RObject]]:
    while pair is not None and pair.info.type is RObjectType.LIST:
        name = None if pair.tag is None else _decoded(_resolved(pair.tag).value)
        item, pair = pair.value
        yield name, item


def _attributes(source: RObject) -> dict[str, RObject]:
    return {name: _resolved(item) for name, item in _pairs(source.attributes) if name}


def _classes(source: RObject) -> list[str | None]:
    return _strings(_attributes(source).get("class"))


def _list_items(source: RObject) -> Iterable[tuple[str | None, RObject]]:
    items = source.value or []
    names = _strings(_attributes(source).get("names")) or [None] * len(items)
    return zip(names, items, strict=True)


def _by_unique_name(items: Iterable[tuple[str | None, Any]]) -> dict[str, Any]:
    """R allows a name twice. The second gets a number, as from make.unique()."""
    named: dict[str, Any] = {}
    for position, (given, item) in enumerate(items, 1):
        name = stem = given or str(position)
        repeats = 0
        while name in named:
            repeats += 1
            name = f"{stem}.{repeats}"
        named[name] = item
    return named


def _decoded(string: RObject) -> str | None:
    if string.value is None:
        return None
    try:
        return string.value.decode("cp1252" if string.info.gp & _LATIN1 else "utf-8")
    except UnicodeDecodeError:  # unmarked text from an older R on Windows
        return string.value.decode("latin-1")


def _strings(source: RObject | None) -> list[str | None]:
    if source is None or source.info.type is not RObjectType.STR:
        return []
    return [_decoded(string) for string in source.value]


def _index(source: RObject | None) -> pd.Index | None:
    names = ["NA" if name is None else name for name in _strings(source)]
    return pd.Index(names, dtype=object) if names else None


def _dense(source: RObject) -> Dense | None:
    attributes = _attributes(source)
    shape = tuple(attributes["dim"].value)
    if len(shape) != 2 or source.info.type is RObjectType.STR:
        return None
    values = source.value
    if np.ma.is_masked(values):
        values = values.astype(float).filled(np.nan)
    values = values.reshape(shape, order="F")
    if "dimnames" not in attributes:
        return Dense(values, None, None, [])
    rows, columns = attributes["dimnames"].value
    axes = _strings(_attributes(attributes["dimnames"]).get("names"))
    return Dense(values, _index(rows), _index(columns), axes)


def _column(source: RObject) -> Any:
    """A vector, in a type that anndata can write."""
    classes = _classes(source)
    values = source.value
    if source.info.type is RObjectType.STR:
        return _text(_strings(source))
    if "factor" in classes:
        return _factor(source)
    if "Date" in classes or "POSIXct" in classes:
        return _dates(values, unit="D" if "Date" in classes else "s")
    if "integer64" in classes:  # integers in the bits of doubles
        values = np.ma.masked_equal(values.view(np.int64), np.iinfo(np.int64).min)
    if not np.ma.is_masked(values):
        return np.asarray(values)
    if values.dtype == bool:
        return pd.arrays.BooleanArray(values.data, values.mask)
    return pd.arrays.IntegerArray(values.data.astype(np.int64), values.mask)


def _text(strings: list[str | None]) -> Any:
    if None not in strings:
        return np.array(strings, dtype=object)
    categories = sorted({string for string in strings if string is not None})
    return pd.Categorical(strings, pd.Index(categories, dtype=object))


def _factor(source: RObject) -> pd.Categorical:
    levels = _strings(_attributes(source).get("levels"))
    # A level may itself be NA, or come twice, and pandas allows neither.
    categories = pd.Index([level for level in levels if level is not None], dtype=object).unique()
    recoded = np.append(-1, categories.get_indexer(levels))
    codes = recoded[np.ma.filled(source.value, 0)]
    return pd.Categorical.from_codes(codes, categories, ordered="ordered" in _classes(source))


def _dates(since_1970: np.ndarray, unit: str) -> Any:
    """As ISO text, since an h5ad file holds no dates. Times are in UTC."""
    numbers = np.ma.filled(since_1970.astype(float), np.nan)
    is_known = np.isfinite(numbers)
    moments = np.floor(np.where(is_known, numbers, 0)).astype(np.int64).astype(f"datetime64[{unit}]")
    strings = np.datetime_as_string(moments, timezone="UTC")
    return _text([str(string) if known else None for string, known in zip(strings, is_known, strict=True)])


def _data_frame(source: RObject) -> pd.DataFrame:
    row_names = _attributes(source).get("row.names")
    index = _index(row_names)
    if index is None:
        numbers = [] if row_names is None else row_names.value
        is_short_form = len(numbers) == 2 and np.ma.is_masked(numbers)  # NA, then the number of rows
        index = pd.RangeIndex(abs(int(numbers[1])) if is_short_form else len(numbers))
    return _frame(source, index)


def _bioconductor_frame(source: RObject) -> pd.DataFrame:
    slots = _attributes(source)
    index = _index(slots.get("rownames"))
    if index is None:
        index = pd.RangeIndex(int(slots["nrows"].value[0]))
    return _frame(slots["listData"], index)


def _frame(source: RObject, index: pd.Index) -> pd.DataFrame:
    columns = []
    left_out = []
    for name, item in _by_unique_name(_list_items(source)).items():
        for full_name, values in _flat_columns(name, _resolved(item)):
            if values is not None and len(values) == len(index):
                columns.append((full_name, values))
            else:
                left_out.append(full_name)
    frame = pd.DataFrame(_by_unique_name(columns), index=index)
    frame.attrs[LEFT_OUT] = left_out
    return frame


def _flat_columns(name: str, source: RObject) -> list[tuple[str, Any]]:
    """A column that is a table gives `name.inner`, as in as.data.frame(). One that cannot be held has no values."""
    attributes = _attributes(source)
    if source.info.type in _VECTORS:
        shape = attributes["dim"].value if "dim" in attributes else ()
        if np.prod(shape[1:]) == 1:  # also a matrix of one column, such as scale() returns
            return [(name, _column(source))]
    if "Rle" in _classes(source) and attributes["values"].info.type in _VECTORS:
        return [(name, _column(attributes["values"]).repeat(attributes["lengths"].value.astype(np.int64)))]
    inner = converted(source)
    if isinstance(inner, Dense):
        labels = range(1, inner.values.shape[1] + 1) if inner.columns is None else inner.columns
        return [(f"{name}.{label}", values) for label, values in zip(labels, inner.values.T, strict=True)]
    if isinstance(inner, pd.DataFrame):
        held = [(f"{name}.{label}", column.values) for label, column in inner.items()]
        return [*held, *((f"{name}.{label}", None) for label in inner.attrs[LEFT_OUT])]
    return [(name, None)]
