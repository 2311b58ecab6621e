"""Refusing at once what could not fit."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

from vstbench.datasets.base.errors import InputError

MOST_CELLS = 20_000_000
MOST_GENES = 2_000_000
NAME_BYTES = 200  # a cell's or a gene's name, with its place in the tables
#: Less is never worth a look at the machine.
SURELY_FITS = 2**27
MEMBERSHIPS = Path("/proc/self/cgroup")
CONTROL_GROUPS = Path("/sys/fs/cgroup")


class Memory(NamedTuple):
    """In bytes."""

    total: int
    available: int


def machine_memory() -> Memory:
    """That of the machine, or of this container or cluster job if it has less."""
    machine = psutil.virtual_memory()
    limits = [Memory(machine.total, machine.available), *_control_groups(), *_slurm_job()]
    return Memory(min(limit.total for limit in limits), min(limit.available for limit in limits))


def available_memory() -> int:
    """What this process could still take, within any limit on its address space."""
    process = psutil.Process()
    room = [machine_memory().available]
    with suppress(AttributeError):  # not every system has such limits
        cap, _ = process.rlimit(psutil.RLIMIT_AS)
        if cap != psutil.RLIM_INFINITY:
            room.append(cap - process.memory_info().vms)
    return max(min(room), 0)


def require_memory(needed: float, what: str, advice: str = "") -> None:
    """Refuse `what`, which takes `needed` bytes, if there is no room for it."""
    if needed <= SURELY_FITS:
        return
    available = available_memory()
    if needed > available:
        cause = f"{what} would need {size(needed)} of memory, and {size(available)} is available"
        raise InputError(f"{cause}; {advice}" if advice else cause)


def require_shape(cells: int, genes: int, most_genes: int = MOST_GENES) -> None:
    cells = int(cells)  # NumPy's integers could overflow
    genes = int(genes)
    what = f"a matrix of {cells:,} x {genes:,}"
    needed = (cells + genes) * NAME_BYTES
    if cells > MOST_CELLS or genes > most_genes:
        raise InputError(
            f"{what} is past the limit of {MOST_CELLS:,} cells and {MOST_GENES:,} genes; "
            f"it would need {size(needed)} for its names alone, and {size(4 * cells * genes)} in full"
        )
    require_memory(needed, what)


def require_dense(shape: tuple[int, int], item_bytes: int = 8) -> None:
    what = f"a dense matrix of {shape[0]:,} cells x {shape[1]:,} genes"
    require_memory(item_bytes * int(shape[0]) * int(shape[1]), what, "take fewer cells or genes")


def _control_groups() -> Iterator[Memory]:
    """Linux's limits on this process, in version 1 or 2 of its control groups."""
    try:
        memberships = os.fsdecode(MEMBERSHIPS.read_bytes()).splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, group = membership.split(":", 2)
        if not controllers:
            yield from _group_limits(CONTROL_GROUPS, group, "memory.max", "anon")
        elif "memory" in controllers.split(","):
            yield from _group_limits(CONTROL_GROUPS / controllers, group, "memory.limit_in_bytes", "total_rss")


def _group_limits(mount: Path, group: str, limit_file: str, held_key: str) -> Iterator[Memory]:
    """Any group above may set a limit: SLURM's is on the job, and a container sees its own at the top.

    Cached files do not count as held, since they give way.
    """
    path = PurePosixPath(group.lstrip("/"))
    for level in path, *path.parents:
        try:
            limit = int((mount / level / limit_file).read_text("ascii"))
        except OSError, ValueError:  # the group is hidden, or its limit is "max"
            continue
        held = 0
        with suppress(OSError, ValueError, KeyError):
            statistics = (mount / level / "memory.stat").read_text("ascii").splitlines()
            held = int(dict(map(str.split, statistics))[held_key])
        yield Memory(limit, limit - held)


def _slurm_job() -> Iterator[Memory]:
    """What the job was granted. A cluster without control groups kills a job that it finds to hold more."""
    megabytes = _slurm_number("MEM_PER_NODE")
    if not megabytes:
        megabytes = _slurm_number("MEM_PER_CPU") * _slurm_number("CPUS_ON_NODE")
    if not megabytes:
        return
    held = 0
    for process in psutil.Process(), *psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            memory = process.memory_info()
            held += memory.rss - getattr(memory, "shared", 0)
    granted = megabytes * 2**20
    yield Memory(granted, granted - held)


def _slurm_number(name: str) -> int:
    text = os.environ.get(f"SLURM_{name}", "")
    return int(text) if text.isdecimal() else 0


def size(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB"
