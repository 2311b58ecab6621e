"""One process that takes calls in turn, keeps its state between them, and can be killed at any moment.

No pool does all that. loky's replaces a process that has grown by 300 MB, which here is the data set that it was
sent. The standard library's runs a script again that has no main guard, and cannot stop a call. So loky only starts
the process, and the calls go through a pipe, by cloudpickle, which can send a notebook's functions.
"""

import atexit
import faulthandler
import gc
import os
import pickle
import signal
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import NoReturn

import cloudpickle
import psutil
from joblib.externals.loky.backend import get_context

from vstbench.datasets.base.errors import log

POLL_SECONDS = 0.2
COLLECT_SECONDS = 1  # at least, between collections of garbage


class WorkerDied(RuntimeError):
    """The process ended before it had answered a call."""


class WorkerProcess:
    """It starts at once, and imports `module`. The future `ready` is done when it has."""

    def __init__(self, threads: int, module: str) -> None:
        context = get_context("loky")
        self._connection, far_end = context.Pipe()
        self._process = context.Process(
            target=_serve, args=(far_end, os.getpid()), env={"OMP_NUM_THREADS": str(threads)}
        )
        self._process.start()
        far_end.close()  # or its death would not end the pipe
        self._status = psutil.Process(self._process.pid)
        self._caller = ThreadPoolExecutor(1)
        atexit.register(self.stop)  # Python would otherwise wait for it for ever
        self.ready = self.call(_load, module)

    @property
    def is_alive(self) -> bool:
        return self._process.is_alive()

    def call[R](self, function: Callable[..., R], *arguments: object) -> Future[R]:
        return self._caller.submit(self._exchange, function, arguments)

    def memory(self) -> int:
        """In bytes, with that of the programs that it has started."""
        try:
            processes = [self._status, *self._status.children(recursive=True)]
            return sum(process.memory_info().rss for process in processes)
        except psutil.Error:  # it has died
            return 0

    def stop(self) -> None:
        """Kill it, and the programs that it has started."""
        atexit.unregister(self.stop)
        kill_with_children(self._status)
        self._caller.shutdown(cancel_futures=True)
        self._process.join()
        self._connection.close()

    def _exchange[R](self, function: Callable[..., R], arguments: tuple[object, ...]) -> R:
        """Send a call and wait for its answer, on the thread of `_caller`."""
        request = cloudpickle.dumps((function, arguments))
        try:
            self._connection.send_bytes(request)
            del request  # it may hold a whole data set
            while not self._connection.poll(POLL_SECONDS):
                if not self.is_alive:  # and a fork of it holds the pipe open
                    raise EOFError
            answer = self._connection.recv_bytes()
        except EOFError, OSError:
            raise WorkerDied("a worker process died") from None
        result, error = pickle.loads(answer)
        if error is not None:
            raise error
        return result


def kill_with_children(process: psutil.Process) -> None:
    with suppress(psutil.Error):
        _kill([process, *process.children(recursive=True)])


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


# What follows runs in the worker.


def _serve(connection: Connection, parent: int) -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then stops its workers
    faulthandler.enable()  # a method that crashes shows where
    log.disabled = True  # notices are the parent's to give
    if os.name == "posix":
        threading.Thread(target=_exit_after, args=[parent], daemon=True).start()

    collected = time.monotonic()
    with suppress(EOFError, OSError):  # the parent has gone
        while True:
            _answer_call(connection)
            if time.monotonic() - collected > COLLECT_SECONDS:
                gc.collect()  # large arrays in cycles are too few objects to set it off
                collected = time.monotonic()
    _exit()


def _answer_call(connection: Connection) -> None:
    """The answer is the result and None, or None and the exception."""
    request = connection.recv_bytes()
    try:
        function, arguments = pickle.loads(request)
        del request
        answer = cloudpickle.dumps((function(*arguments), None))
    except BaseException as error:
        error.add_note(f"In a worker process:\n{traceback.format_exc()}")
        answer = cloudpickle.dumps((None, error))
    connection.send_bytes(answer)


def _load(module: str) -> None:
    import_module(module)
    gc.freeze()  # or each collection would walk through all the libraries' objects


def _exit_after(parent: int) -> NoReturn:
    while os.getppid() == parent:
        time.sleep(POLL_SECONDS)
    _exit()


def _exit() -> NoReturn:
    _kill(psutil.Process().children(recursive=True))
    os._exit(1)
