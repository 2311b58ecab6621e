"""Where tasks run: in this process, in local workers, or on a dask cluster.

This module imports little, so that workers can start before the heavy libraries load.
"""

import time
import warnings
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from typing import Any, NamedTuple, Protocol, Self

from vstbench.datasets.base.cores import thread_count
from vstbench.datasets.base.errors import InputError, log, one_line
from vstbench.datasets.base.limits import machine_memory, size
from vstbench.datasets.base.parameters import UNBOUNDED
from vstbench.running.worker_process import WorkerDied, WorkerProcess

DEFAULT_JOBS = 4  # at most: each worker holds a copy of the data, and uses further cores through threads
CONNECT_SECONDS = 10
TIMEOUT = 3600
WATCH_SECONDS = 0.2
SPARE_MEMORY = 0.03  # of the machine's
DIED = "its worker process died: the method crashed, or memory ran out"


class Job[R](Protocol):
    """A picklable piece of work. It names its data, which travel to a worker on their own, and once."""

    @property
    def data_key(self) -> str: ...

    @property
    def batch(self) -> Hashable:
        """Jobs that have work in common, which a worker does only once, have the same."""

    def run(self, data: Any, /) -> R: ...

    def failed(self, message: str) -> R: ...


class Executor(ABC):
    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:  # noqa: B027
        """Release whatever the executor holds."""

    def outcomes[R](
        self,
        tasks: Sequence[Job[R]],
        sources: Mapping[str, object],
        on_finish: Callable[[Any, R], None] | None = None,
        activity: str = "Scoring",
    ) -> list[R]:
        """In the tasks' order, with a progress bar meanwhile. `on_finish` gets each task and its outcome at once."""
        from vstbench.running.progress import tracked

        finished = {}
        with closing(tracked(self.map(tasks, sources), len(tasks), activity)) as outcomes:
            for position, outcome in outcomes:
                if on_finish is not None:
                    on_finish(tasks[position], outcome)
                finished[position] = outcome
        return [finished[position] for position in range(len(tasks))]

    @abstractmethod
    def map[R](self, tasks: Sequence[Job[R]], sources: Mapping[str, object]) -> Iterator[tuple[int, R]]:
        """Each task's position and outcome, as it finishes."""


def executor_for(jobs: int | None, scheduler: str | None, timeout: float | None) -> Executor:
    if not scheduler:
        return Workers(jobs, timeout)
    if timeout is not None:
        raise InputError("a time limit needs local workers: dask cannot stop a task")
    return Cluster(scheduler)


class InProcess(Executor):
    def map[R](self, tasks: Sequence[Job[R]], sources: Mapping[str, object]) -> Iterator[tuple[int, R]]:
        for position, task in enumerate(tasks):
            yield position, task.run(sources[task.data_key])


class Workers(Executor):
    """Local processes. One that dies, or passes a limit of time or memory, takes only its own task with it."""

    def __init__(self, jobs: int | None = None, timeout: float | None = None) -> None:
        UNBOUNDED.also(None).check("timeout", timeout)
        self._timeout = timeout or TIMEOUT
        cores = thread_count()
        jobs = jobs or min(cores, DEFAULT_JOBS)
        # Twice a fair share of threads: idle ones sleep, and the last tasks can use the cores that fall free.
        threads = max(1, min(cores, 2 * cores // jobs))
        self._workers = [_Worker(threads) for _ in range(jobs)]
        self._workers[0].start()

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()

    def map[R](self, tasks: Sequence[Job[R]], sources: Mapping[str, object]) -> Iterator[tuple[int, R]]:
        waiting = _Waiting(tasks)
        # A worker gets no task until it has started, so a short run never waits for a second one.
        starting = {worker.start().ready: worker for worker in self._workers[: len(tasks)]}
        idle: deque[_Worker] = deque()
        running: dict[Future[R], _Assignment] = {}

        while waiting or running:
            while waiting and idle:
                worker = idle.popleft()
                position, task = waiting.next_for(worker)
                future = worker.submit(task, sources[task.data_key])
                running[future] = _Assignment(position, worker, since=time.monotonic())

            watched: list[Future[Any]] = [*running, *starting]
            done = wait(watched, WATCH_SECONDS, FIRST_COMPLETED).done
            for ready in done & starting.keys():
                idle.append(starting.pop(ready))

            failures = self._failures(running, done)
            for future, (position, worker, _) in list(running.items()):
                if future in failures:
                    del running[future]
                    worker.stop()
                    yield position, tasks[position].failed(failures[future])
                    if waiting:
                        starting[worker.start().ready] = worker
                elif future in done:
                    del running[future]
                    idle.append(worker)
                    yield position, future.result()

    def _failures[R](self, running: dict[Future[R], _Assignment], done: set[Future[Any]]) -> dict[Future[R], str]:
        """The tasks that have raised, have lost their worker, or must be stopped; each with the reason."""
        failures = {}
        unfinished = {}
        for future, assignment in running.items():
            if future in done:
                error = future.exception()
                if error is not None:
                    failures[future] = DIED if isinstance(error, WorkerDied) else one_line(error)
            else:
                unfinished[future] = assignment.worker
                if time.monotonic() - assignment.since > self._timeout:
                    failures[future] = f"it was stopped after {self._timeout:g} s; `timeout=` allows more"

        # Before memory runs out the largest worker goes: the system might choose this process, or swap.
        total, available = machine_memory()
        if unfinished and available < SPARE_MEMORY * total:
            held = {future: worker.memory() for future, worker in unfinished.items()}
            largest = max(held, key=lambda future: held[future])
            if held[largest] > 4 * available:  # or the shortage is another program's
                failures[largest] = f"it was stopped as memory ran out, when it held {size(held[largest])}"
        return failures


class _Waiting[R]:
    """The tasks that have not started. Those of one `batch` share work, so a worker stays with its batch."""

    def __init__(self, tasks: Sequence[Job[R]]) -> None:
        self._batches: dict[Hashable, deque[tuple[int, Job[R]]]] = defaultdict(deque)
        for position, task in enumerate(tasks):
            self._batches[task.batch].append((position, task))
        self._batch_of: dict[_Worker, Hashable] = {}

    def __bool__(self) -> bool:
        return bool(self._batches)

    def next_for(self, worker: _Worker) -> tuple[int, Job[R]]:
        """Of its batch; or else of the first that no other has; or else of the one with the most left."""
        if self._batch_of.get(worker) not in self._batches:
            free = [batch for batch in self._batches if batch not in self._batch_of.values()]
            fullest = max(self._batches, key=lambda batch: len(self._batches[batch]))
            self._batch_of[worker] = free[0] if free else fullest
        batch = self._batch_of[worker]
        position_and_task = self._batches[batch].popleft()
        if not self._batches[batch]:
            del self._batches[batch]
        return position_and_task


class _Assignment(NamedTuple):
    """A task's position, the worker that has it, and since when."""

    position: int
    worker: _Worker
    since: float


class _Worker:
    """A process that is started again when it is needed, and is sent a data set only if it lacks it."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._process: WorkerProcess | None = None
        self._data_key: str | None = None
        self._source: object = None

    def start(self) -> WorkerProcess:
        if self._process is not None and not self._process.is_alive:  # it died while idle, through no task's fault
            self.stop()
        if self._process is None:
            self._process = WorkerProcess(self._threads, "vstbench.running.tasks")
        return self._process

    def submit[R](self, task: Job[R], source: object) -> Future[R]:
        process = self.start()
        if self._data_key == task.data_key and self._source is source:
            return process.call(_run_on_held_data, task)
        self._data_key = task.data_key
        self._source = source
        return process.call(_run_on_new_data, task, source)

    def memory(self) -> int:
        return 0 if self._process is None else self._process.memory()

    def stop(self) -> None:
        if self._process is not None:
            self._process.stop()
        self._process = None
        self._data_key = None
        self._source = None


_held_data: dict[str, object] = {}  # in a worker: the one data set that it is working on


def _run_on_new_data[R](task: Job[R], source: object) -> R:
    _held_data.clear()
    _held_data[task.data_key] = source
    return task.run(source)


def _run_on_held_data[R](task: Job[R]) -> R:
    return task.run(_held_data[task.data_key])


class Cluster(Executor):
    """A dask.distributed cluster whose workers have vstbench installed."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
            from distributed.comm import get_address_host_port
        except ImportError:
            raise InputError("a scheduler needs dask.distributed: install vstbench's extra, [cluster]") from None
        try:
            get_address_host_port(address)  # a client with a malformed address would hang as it closes
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a dask scheduler at {address} ({one_line(error)})") from error

    def close(self) -> None:
        self._client.close()

    def map[R](self, tasks: Sequence[Job[R]], sources: Mapping[str, object]) -> Iterator[tuple[int, R]]:
        from distributed import KilledWorker, as_completed

        if not self._client.nthreads():
            log.warning("Waiting for the cluster to have a worker")
        # Each data set is one node of the graph: a worker fetches it once, and the scheduler can supply it
        # again after a death, which it could not do for scattered data.
        with warnings.catch_warnings(action="ignore"):  # that the graph is large
            data = {name: self._client.submit(_unchanged, source, pure=False) for name, source in sources.items()}
        positions = {
            self._client.submit(task.run, data[task.data_key], pure=False): position
            for position, task in enumerate(tasks)
        }
        for future in as_completed(positions, loop=self._client.loop):
            position = positions[future]
            try:
                outcome = future.result()
            except KilledWorker:
                outcome = tasks[position].failed(DIED)
            except Exception as error:
                outcome = tasks[position].failed(one_line(error))
            yield position, outcome


def _unchanged[R](source: R) -> R:
    return source


class Helper:
    """A second process. Once it has loaded `module`, it takes a call whenever it has under two waiting.

    Any other call runs here and now, as all do without a module or on a machine with one core.
    """

    def __init__(self, module: str | None) -> None:
        self._process = WorkerProcess(1, module) if module and thread_count() > 1 else None
        self.ready: Future[None] = Future() if self._process is None else self._process.ready
        self._unfinished: set[Future[Any]] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            if error_type is None:
                wait(self._unfinished)
        finally:
            if self._process is not None:
                self._process.stop()

    def share[R](self, function: Callable[..., R], *arguments: object) -> Future[R]:
        self._unfinished = {future for future in self._unfinished if not future.done()}
        is_ready = self.ready.done() and self.ready.exception() is None
        if self._process is not None and is_ready and len(self._unfinished) < 2:
            future = self._process.call(function, *arguments)
            self._unfinished.add(future)
        else:
            future = Future()
            future.set_result(function(*arguments))
        return future
