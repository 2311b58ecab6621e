"""Serial kernels, run on threads over fixed blocks, so that no result depends on the thread count."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache, reduce
from operator import iadd
from typing import Any, TypeVar, cast

import numba
import numpy as np
from joblib import cpu_count
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Selection = Ints | slice
EVERY = slice(None)

T = TypeVar("T")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

_THREAD_NAME = "vstbench"


def kernel(function: F) -> F:
    """Compile and cache a loop. It may call only kernels of its own file: the cache watches no other."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def summing_kernel(function: F) -> F:
    """A kernel whose sums may be reordered into vector instructions."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})(function))


@cache
def thread_count() -> int:
    """The cores to use: all, unless `OMP_NUM_THREADS` asks for fewer."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(int(asked), cpu_count())) if asked.isdecimal() else cpu_count()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count(), _THREAD_NAME)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def in_order(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`map` on threads, with only a few results in memory at a time."""
    nested = threading.current_thread().name.startswith(_THREAD_NAME)
    if nested or len(items) < 2 or thread_count() == 1:
        yield from map(function, items)
        return
    pending: deque[Future[R]] = deque()
    for item in items:
        pending.append(_pool().submit(function, item))
        if len(pending) > 2 * thread_count():
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def for_each(function: Callable[[T], object], items: Sequence[T]) -> None:
    deque(in_order(function, items), maxlen=0)


def total(parts: Iterable[Floats]) -> Floats:
    """The sum of arrays, in their order. It overwrites the first."""
    return reduce(iadd, parts)


def chunks(length: int, size: int) -> list[slice]:
    size = max(size, 1)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # SciPy has a BLAS of its own, which must be loaded to be found

    return ThreadpoolController()


def serial_blas() -> AbstractContextManager[object]:
    """Threaded BLAS would round differently for each thread count, and fight our own threads."""
    return _libraries().limit(limits=1, user_api="blas")
