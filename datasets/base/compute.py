"""Serial kernels, run on threads over fixed blocks, so that no result depends on the thread count."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, reduce
from itertools import islice
from operator import iadd
from typing import Any, TypeAlias, cast

import numba
import numpy as np
import scipy.sparse as sp
from numba.core.compiler import Compiler
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from vstbench.datasets.base.cores import thread_count
from vstbench.datasets.base.errors import log

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Sparse: TypeAlias = sp.sparray | sp.spmatrix  # noqa: UP040 (isinstance takes it)
#: A matrix in memory.
type Matrix = np.ndarray | Sparse
Selection = Ints | slice
EVERY = slice(None)


# glibc hands freed blocks back to the system until it has seen a larger one freed, and faulting their pages in
# again for every block would triple the time of a quick pass. This shows it one; no page is touched.
np.empty(30 * 2**20, np.uint8)


class _AnnouncedCompiler(Compiler):
    """numba's compiler, with a notice. Only our kernels use it, and only when they are not in the cache."""

    def define_pipelines(self) -> Any:
        _announce_compilation()
        return super().define_pipelines()


@cache
def _announce_compilation() -> None:
    log.warning("Compiling numerical code, which takes a few seconds and is kept for later runs")


def kernel[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Compile and cache a loop. It may call only kernels of its own file: the cache watches no other."""
    compiled = numba.njit(nogil=True, error_model="numpy", pipeline_class=_AnnouncedCompiler, **options)(function)
    with suppress(RuntimeError):  # no folder is writable, the user's own cache included
        compiled.enable_caching()
    return cast(F, compiled)


def summing_kernel[F: Callable[..., Any]](function: F) -> F:
    """A kernel whose sums may be reordered into vector instructions."""
    return kernel(function, fastmath={"reassoc"})


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count() - 1, "vstbench")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def in_order[T, R](function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`map` on threads, with only a few results in memory at a time.

    The caller is one of the threads: rather than wait, it takes over work that has not started. That spares
    a quick pass most of its thread switches, and lets calls nest.
    """
    if len(items) < 2 or thread_count() == 1:
        yield from map(function, items)
        return
    pending: deque[tuple[T, Future[R]]] = deque()
    waiting = iter(items)
    try:
        for _ in items:
            ahead = islice(waiting, 3 * thread_count() - len(pending))
            pending.extend((item, _pool().submit(function, item)) for item in ahead)
            for place in range(len(pending)):
                _, first = pending[0]
                if first.done():
                    break
                item, future = pending[place]
                if future.cancel():
                    pending[place] = item, _done_here(function, item)
            _, first = pending.popleft()
            yield first.result()
    finally:
        for _, future in pending:
            future.cancel()


def _done_here[T, R](function: Callable[[T], R], item: T) -> Future[R]:
    future: Future[R] = Future()
    try:
        future.set_result(function(item))
    except Exception as error:  # raised in its turn, so that the first error is always the same one
        future.set_exception(error)
    return future


def for_each[T](function: Callable[[T], object], items: Sequence[T]) -> None:
    for _ in in_order(function, items):
        pass


def total(parts: Iterable[Floats]) -> Floats:
    """The sum of arrays, in their order. It overwrites the first."""
    return reduce(iadd, parts)


def chunks(length: int, size: int) -> list[slice]:
    """Runs of at most `size`, as even as can be."""
    count = -(-length // max(size, 1))
    return [slice(length * part // count, length * (part + 1) // count) for part in range(count)]


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # SciPy has a BLAS of its own, which must be loaded to be found

    return ThreadpoolController()


class _SerialBlas:
    """The limit holds for the whole process, so it is lifted only when its last user leaves."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _libraries().limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


#: Threaded BLAS would round differently for each thread count, and fight our own threads.
serial_blas = _SerialBlas()
