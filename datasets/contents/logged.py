"""The note that a result's `X` holds logarithms, by which a reader finds its counts in a layer."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from vstbench.datasets.base.compute import Ints
from vstbench.datasets.contents import streamed
from vstbench.datasets.contents.parts import Contents

#: In `uns`: the record of a result, of which this note is a part.
RECORD = "vstbench"
#: The layer that holds a result's counts.
COUNTS = "counts"

_DESCRIPTION = "X"
_FINGERPRINTS = "X_fingerprints"


def note(description: str, fingerprints: Ints) -> dict[str, Any]:
    """What `X` holds, in words, and a hash of each of its cells."""
    return {_DESCRIPTION: description, _FINGERPRINTS: fingerprints}


def has_note(contents: Contents) -> bool:
    record = contents.uns.get(RECORD)
    return isinstance(record, Mapping) and _DESCRIPTION in record


def is_as_written(contents: Contents) -> bool:
    """Whether `X` holds nothing but logarithms that vstbench wrote, of any of the cells and in any order."""
    if not has_note(contents) or contents.X is None:
        return False
    written = contents.uns[RECORD].get(_FINGERPRINTS, [])
    return bool(np.isin(streamed.fingerprints(contents.X), written).all())


def remove_note(contents: Contents) -> None:
    """For when `X` gets other values. The rest of the record stays."""
    if not has_note(contents):
        return
    record = contents.uns.pop(RECORD)
    rest = {name: value for name, value in record.items() if name not in (_DESCRIPTION, _FINGERPRINTS)}
    if rest:
        contents.uns[RECORD] = rest
