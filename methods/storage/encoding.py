"""A fitted object as JSON and arrays. No code is stored: classes and functions go by name."""

import hashlib
import inspect
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from pandas.api.extensions import ExtensionArray

from vstbench.datasets.base.errors import InputError

Code = Callable[..., Any]
type Array = np.ndarray | sp.sparray | sp.spmatrix


class Encoder:
    """Turns each value into one that JSON has, or into `{kind: content}`, and collects the arrays and plug-ins."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self.plug_ins: dict[str, Code] = {}

    def encode(self, value: Any, place: str = "the model") -> Any:
        """`place` names the value in an error."""
        each = partial(self._each, place=place)
        if isinstance(value, np.generic):
            return {"scalar": self.encode(np.asarray(value).reshape(1))}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if value is pd.NA:
            return None
        if type(value) is list:
            return each(value)
        if type(value) is tuple:
            return {"tuple": each(value)}
        if type(value) is set:
            return {"set": each(value)}
        if type(value) is dict:
            return {"dict": [[self.encode(key), self.encode(item, repr(key))] for key, item in value.items()]}
        if isinstance(value, np.ndarray) or sp.issparse(value):
            return self._array(value, place)
        if isinstance(value, ExtensionArray):  # such as the `values` of names that are nullable strings
            return self._array(value.to_numpy(), place)
        if isinstance(value, pd.RangeIndex):
            return {"range": [value.start, value.stop, value.step]}
        if isinstance(value, pd.Index):
            return {"index": each([value.to_numpy(), value.name])}
        if isinstance(value, pd.Series):
            return {"series": each([value.to_numpy(), value.index, value.name])}
        if isinstance(value, pd.DataFrame):
            columns = {name: column.to_numpy() for name, column in value.items()}
            return {"frame": each([columns, value.index])}
        if isinstance(value, partial):
            return {"partial": each([value.func, value.args, value.keywords])}
        if inspect.isclass(value) or inspect.isroutine(value) or isinstance(value, np.ufunc):
            return self._code(value)
        if hasattr(value, "__dict__") and not isinstance(value, dict | list | tuple) and not inspect.ismodule(value):
            return {"object": each([type(value), vars(value)])}
        raise InputError(
            f"cannot save {place}, which is a {type(value).__name__}; a fit may hold numbers, text, arrays and tables"
        )

    def _each(self, values: Iterable[Any], place: str) -> list[Any]:
        return [self.encode(value, place) for value in values]

    def _array(self, array: Array, place: str) -> dict[str, Any]:
        if array.dtype.kind in "biufc":
            key = str(len(self.arrays))
        elif array.ndim == 1 and pd.api.types.infer_dtype(array, skipna=False) == "string":
            # Each part of a model names the same genes, and a key made from them stores them once.
            key = hashlib.sha256("\0".join(array).encode()).hexdigest()[:16]
        elif array.dtype.kind in "OU":
            return {"objects": [self._each(array.ravel().tolist(), place), list(array.shape)]}
        else:
            raise InputError(f"cannot save {place}, an array of {array.dtype}")
        self.arrays[key] = sp.csr_array(array) if sp.issparse(array) else array
        return {"array": key}

    def _code(self, code: Code) -> dict[str, str]:
        name = built_in_name(code)
        if name is not None:
            return {"built_in": name}
        if _module_of(code).startswith("sklearn.") and code in sklearn_estimators().values():
            return {"sklearn": code.__name__}
        name = code.__name__
        while name in self.plug_ins and self.plug_ins[name] is not code:
            name += "'"
        self.plug_ins[name] = code
        return {"plug_in": name}


def built_in_name(code: Code) -> str | None:
    """The name under which one of vstbench's classes is saved. It is not the class's, which is free to change."""
    if not (inspect.isclass(code) and _module_of(code).startswith("vstbench.methods.")):
        return None
    declared = vars(code)
    if "name" in declared:
        return declared["name"]
    if "step" in declared:
        return f"+{declared['step']}"
    return declared.get("saved_name")


@cache
def sklearn_estimators() -> dict[str, type]:
    from sklearn.utils import all_estimators

    return dict(all_estimators())


def _module_of(code: Code) -> str:
    return getattr(code, "__module__", None) or ""
