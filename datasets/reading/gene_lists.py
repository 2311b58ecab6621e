"""Lists of genes on the command line: names with commas between them, and text files of names."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from vstbench.datasets.base.errors import InputError
from vstbench.datasets.counts import exclusion, families
from vstbench.datasets.formats.streams import open_bytes, reading

#: What no gene's name looks like, so that a mistyped path is not taken for an absent gene.
_LIKE_A_PATH = re.compile(r"(?i)\.(txt|csv|tsv|list|gz)$|^[.~]*[/\\]")


def read_gene_lists(lists: Iterable[str]) -> tuple[str, ...]:
    """The families and the genes of these lists, with each file replaced by the names in it."""
    names = []
    for text in lists:
        items = [text] if _is_file(text) else exclusion.names_in(text)  # a path may have a comma
        for item in items:
            if _is_file(item) or _LIKE_A_PATH.search(item):
                names += _names_in_file(Path(item).expanduser())
            else:
                names.append(item)
    return tuple(names)


def _is_file(text: str) -> bool:
    path = os.path.expanduser(text)  # noqa: PTH111  # pathlib refuses a list that is too long for a file's name
    return not families.is_family(text) and os.path.exists(path) and not os.path.isdir(path)  # noqa: PTH110, PTH112


def _names_in_file(path: Path) -> list[str]:
    with reading(str(path)), open_bytes(path) as file:
        text = file.read().decode("utf-8-sig")
    names = []
    for number, line in enumerate(text.splitlines(), start=1):
        name = line.strip().strip(",;").strip('"')
        if not name or name.startswith("#"):
            continue
        if re.search("[\t,;]", name):
            raise InputError(f"{path} must have one gene on each line, but line {number} has several columns")
        names.append(name)
    if not names:
        raise InputError(f"{path} lists no genes; it must have one on each line")
    return names
