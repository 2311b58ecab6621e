"""Where tasks run. An executor yields each task's position and outcome as it finishes."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait

from joblib.externals.loky import ProcessPoolExecutor

from vstbench.datasets.compute import thread_count
from vstbench.datasets.errors import one_line
from vstbench.sources import Source
from vstbench.tasks import Outcome, Task

Finished = Iterator[tuple[int, Outcome]]

_held: dict[str, Source] = {}  # in a worker: the data set that it is working on


def in_process(tasks: Sequence[Task], sources: Mapping[str, Source]) -> Finished:
    for position, task in enumerate(tasks):
        yield position, task.run(sources[task.dataset])


def in_workers(tasks: Sequence[Task], sources: Mapping[str, Source], jobs: int) -> Finished:
    """Each worker has an executor of its own, so that one that dies takes only its own task with it."""
    workers = [_Worker(max(1, thread_count() // jobs)) for _ in range(jobs)]
    waiting, idle = deque(enumerate(tasks)), list(workers)
    running: dict[Future[Outcome], tuple[int, _Worker]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                (position, task), worker = waiting.popleft(), idle.pop()
                running[worker.submit(task, sources[task.dataset])] = position, worker
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                position, worker = running.pop(future)
                if (error := future.exception()) is None:
                    yield position, future.result()
                else:
                    worker.stop()
                    died = isinstance(error, BrokenExecutor)
                    cause = "its worker process died, perhaps for lack of memory: " if died else ""
                    yield position, tasks[position].failed(cause + one_line(error))
                idle.append(worker)
    finally:
        for worker in workers:
            worker.stop()


class _Worker:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._executor: ProcessPoolExecutor | None = None
        self._holds: Source | None = None

    def submit(self, task: Task, source: Source) -> Future[Outcome]:
        if self._executor is None:
            self._executor = ProcessPoolExecutor(1, env={"OMP_NUM_THREADS": str(self._threads)})
        new, self._holds = None if self._holds is source else source, source
        return self._executor.submit(_work, task, new)

    def stop(self) -> None:
        if self._executor is not None:
            self._executor.shutdown(kill_workers=True)
        self._executor = self._holds = None


def _work(task: Task, new: Source | None) -> Outcome:
    if new is not None:
        _held.clear()
        _held[task.dataset] = new
    return task.run(_held[task.dataset])
