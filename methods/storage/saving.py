"""Saving a model or a reference: the same record in a file of its own, or in an AnnData."""

import json
from pathlib import Path
from typing import Any

import h5py
from anndata.io import read_elem, write_elem

from vstbench.datasets.base.errors import InputError
from vstbench.datasets.base.overwriting import Kind, replacing
from vstbench.datasets.reading.options import PathLike
from vstbench.methods.storage.encoding import Encoder

#: Since 2, a fit notes how it ranks genes, which a reader of 1 would ignore.
FORMAT_VERSION = 2
KEY = "vstbench_model"


def packed(fitted: object) -> dict[str, Any]:
    """The record of a model or a reference, which AnnData can write."""
    encoder = Encoder()
    state = json.dumps(encoder.encode(fitted))
    return {"format_version": FORMAT_VERSION, "kind": _kind_of(fitted).value, "state": state, "arrays": encoder.arrays}


def save(fitted: object, path: PathLike) -> None:
    """A model replaces only another model, and a reference only another reference."""
    path = Path(path).expanduser()
    kind = _kind_of(fitted)
    if path.is_file() and path.stat().st_size and kind_in(path) != kind:
        raise InputError(f"{path} exists and is not a saved {kind}, so it is not overwritten")
    with replacing(path, kind, force=True) as new:
        write(fitted, new)


def write(fitted: object, path: Path) -> None:
    record = packed(fitted)
    with h5py.File(path, "w") as file:
        write_elem(file, KEY, record)


def kind_in(path: PathLike) -> str | None:
    """What a file holds: a model, a reference, or neither."""
    try:
        with h5py.File(Path(path).expanduser()) as file:
            return read_elem(file[f"{KEY}/kind"])
    except OSError, KeyError:
        return None


def _kind_of(fitted: object) -> Kind:
    return getattr(type(fitted), "saved_kind", Kind.MODEL)
