import os
from functools import cache
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

import vstbench as vb
from vstbench.cli.main import main

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

os.environ["OMP_NUM_THREADS"] = "2"  # memory follows the number of threads, and some tests bound it

SHARED = Path(__file__).parents[2] / "shared"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a missing program is a failure, or its tests could go unrun for good."""
    report = yield
    if os.environ.get("CI") and report.skipped and "not installed" in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"CI must run this test: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """The tests run side by side, where the oracles' threads would only spin against each other."""
    import scipy.linalg  # noqa: F401

    with threadpool_limits(1, "blas"):
        yield


@pytest.fixture(autouse=True)
def no_figures(request, monkeypatch):
    """They take most of the time of a small run, so only the report's own tests draw them."""
    if request.module.__name__ not in ("test_report", "test_browser", "test_docs"):
        monkeypatch.setattr("vstbench.reporting.images.Gallery.add", lambda *_, **__: [])


@pytest.fixture
def no_workers(monkeypatch):
    """The command `run` does its tasks in this process. Starting a worker takes longer than a small run."""
    from vstbench.running import executors

    monkeypatch.setattr(executors, "executor_for", lambda *_: executors.InProcess())


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the real data and R's results belong in ../shared, which is absent")
    return SHARED


@pytest.fixture(scope="session")
def real(shared):
    return cache(lambda name: vb.read(shared / "data" / f"{name}.h5ad"))


@pytest.fixture
def counts():
    """300 cells by 500 genes of negative-binomial counts with varied depths, made without vstbench."""
    rng = np.random.default_rng(1)
    mean = np.outer(rng.lognormal(0, 0.5, 300), rng.lognormal(-0.5, 1.5, 500))
    mean[:100, :25] *= 5
    return rng.negative_binomial(5, 5 / (5 + mean))


@pytest.fixture
def adata(counts):
    """The same counts with names, two types, three interleaved donors and a covariate."""
    rng = np.random.default_rng(2)
    columns = {"type": ["x"] * 100 + ["y"] * 200, "donor": rng.choice(["a", "b", "c"], 300), "mito": rng.random(300)}
    obs = pd.DataFrame(columns, [f"cell{n}" for n in range(300)])
    var = pd.DataFrame({"gene_ids": [f"ENSG{n:011}" for n in range(500)]}, [f"Gene{n}" for n in range(500)])
    return ad.AnnData(sp.csr_matrix(counts, dtype=np.int32), obs, var)


@pytest.fixture
def command(capsys, caplog, monkeypatch, tmp_path):
    """Run the command line in a scratch folder, and return its status, output and error output."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return ended.value.code, *capsys.readouterr()

    return call
