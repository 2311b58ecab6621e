"""Running a tool in a watched process."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import psutil

from vstbench.datasets.counts.matrix import Counts
from vstbench.running.worker_process import kill_with_children
from vstbench.speed.jobs import JOBS

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


class Limits(NamedTuple):
    threads: int
    seconds: float
    bytes: float


class Timing(NamedTuple):
    status: str
    message: str | None = None
    seconds: float | None = None
    peak_mb: float | None = None
    digest: Any = None


def write_input(counts: Counts, folder: Path) -> None:
    """Bare CSR arrays, which both Python and R read in no time, and made-up annotations for the jobs that need some."""
    rng = np.random.default_rng(0)
    columns = {
        "sample": rng.choice(list("ab"), counts.n_cells),
        "label": rng.choice(list("stuvwxyz"), counts.n_cells),
    }
    pd.DataFrame({**columns, "covariate": rng.random(counts.n_cells)}).to_csv(folder / "cells.csv")
    matrix = counts.tocsr(np.float32)
    for name in "shape", "indices", "indptr":
        np.asarray(getattr(matrix, name), np.int32).tofile(folder / name)
    matrix.data.tofile(folder / "data")


def measure(folder: Path, job: str, tool: str, limits: Limits) -> Timing:
    result = folder / "result"
    log = folder / "log"
    work = JOBS[job].tools[tool]
    if callable(work):
        command = [sys.executable, "-m", "vstbench.speed.child", folder, result, job, tool]
    elif shutil.which("Rscript"):
        command = ["Rscript", Path(__file__).with_name("peers.R"), folder, result, str(limits.threads), *work]
    else:
        return Timing("not run", "R is not installed")
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(limits.threads))
    with log.open("wb") as output:
        process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT, env=environment)
    try:
        stopped, peak = _watch(process, limits)
    finally:
        kill_with_children(process)
        process.wait()
    if stopped is not None:
        return stopped
    if process.returncode:
        text = log.read_text(errors="replace")
        message = "".join(re.findall(r".*Error.*", text)[-1:])
        lacks_memory = re.search("MemoryError|cannot allocate", text)
        if "there is no package called" in text:
            return Timing("not run", message)
        return Timing("out of memory" if lacks_memory else "failed", message or f"exit status {process.returncode}")
    values = np.fromfile(result)
    return Timing("ok", None, values[0], peak / 1e6, values[1:])


def r_versions() -> str | None:
    if not shutil.which("Rscript"):
        return None
    names = 'c("base", "sctransform", "glmGamPoi", "scran", "glmpca")'
    script = f'for (name in {names}) try(cat(name, format(packageVersion(name)), ""))'
    return subprocess.run(["Rscript", "-e", script], capture_output=True, text=True).stdout.strip()


def _watch(process: psutil.Popen, limits: Limits) -> tuple[Timing | None, int]:
    """Wait for the process, unless it passes a limit; also gives its peak resident memory."""
    deadline = time.monotonic() + limits.seconds
    peak = 0
    while process.poll() is None:
        peak = max(peak, _peak_so_far(process))
        if peak > limits.bytes or psutil.virtual_memory().available < 0.05 * psutil.virtual_memory().total:
            return Timing("out of memory", f"stopped at {peak / 1e9:.1f} GB"), peak
        if time.monotonic() > deadline:
            return Timing("over time", f"stopped after {limits.seconds:g} s", peak_mb=peak / 1e6), peak
        time.sleep(0.02)
    return None, peak


def _peak_so_far(process: psutil.Process) -> int:
    """Linux keeps the peak itself; elsewhere the present size is sampled."""
    with suppress(OSError, StopIteration):
        lines = Path(f"/proc/{process.pid}/status").read_text("utf-8").splitlines()
        return 1024 * int(next(line for line in lines if line.startswith("VmHWM")).split()[1])
    with suppress(psutil.Error):
        return process.memory_info().rss
    return 0
