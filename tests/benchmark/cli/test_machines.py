"""Other people's processes, terminals, file systems and clusters."""

import errno
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import psutil
import pytest

import vstbench as vb
from vstbench.cli.main import cli
from vstbench.datasets.base import limits
from vstbench.methods import registry
from vstbench.methods.external import command as external
from vstbench.methods.external.command import External
from vstbench.results import folders

METRIC = "depth.gene_correlation"
MIB = 2**20
posix_only = pytest.mark.skipif(os.name != "posix", reason="it replaces flock")


def python(*words, folder, **variables):
    done = subprocess.run(
        [sys.executable, *map(str, words)], cwd=folder, env=os.environ | variables, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done


def write_files(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")


# The user's process

PLUG_IN = {
    "plug_in/mine.py": """
import helper
def power(y):
    import kit.powers
    return helper.raised(y, kit.powers.HALF)
""",
    "plug_in/helper.py": "from kit import ONE\ndef raised(y, power):\n    return ONE * y**power",
    "plug_in/kit/__init__.py": "from .units import ONE",
    "plug_in/kit/units.py": "ONE = 1",
    "plug_in/kit/powers.py": "from kit.units import ONE\nHALF = ONE / 2",
}
LIBRARIES = ["matplotlib.pyplot", "scipy.stats", "scipy.cluster", "scipy.io", "sklearn.neighbors", "pooch", "zarr"]


def test_using_vstbench_changes_nothing_for_other_code(tmp_path):
    write_files(tmp_path, PLUG_IN)
    done = python(Path(__file__).with_name("process_state.py"), *LIBRARIES, folder=tmp_path)
    assert json.loads(done.stdout.splitlines()[-1]) == {}
    assert list((tmp_path / "run").rglob("*.png"))


def test_only_our_own_compilation_is_announced_and_once(tmp_path):
    script = """
import sys, numba
from vstbench.datasets.base.compute import kernel
numba.njit(lambda: 0)()
print("ours:", file=sys.stderr)
kernel(lambda: 1)(), kernel(lambda: 2)()
"""
    (tmp_path / "kernels.py").write_text(script)
    first, cached = (python("kernels.py", folder=tmp_path).stderr.decode().splitlines() for _ in range(2))
    assert [line.split()[0] for line in first] == ["ours:", "Compiling"]
    assert cached == ["ours:"]


def test_a_plug_in_and_the_user_each_keep_their_own_helper(tmp_path, counts, monkeypatch):
    decoys = {"plug_in/json.py": "1 / 0", "plug_in/numpy.py": "1 / 0", "plug_in/uses.py": "import json, numpy as np"}
    write_files(tmp_path, PLUG_IN | decoys | {"user/helper.py": "raised = None"})
    (tmp_path / "plug_in/kit/units.py").write_text("import uses\nONE = uses.np.ones(1)")
    monkeypatch.syspath_prepend(tmp_path / "user")
    theirs = __import__("helper")
    try:
        for factor in 1, 2, 3:
            (tmp_path / "plug_in/kit/__init__.py").write_text(f"ONE = {factor}")
            z = vb.normalize(counts, f"{tmp_path}/plug_in/mine.py:power")
            np.testing.assert_allclose(z, factor * np.sqrt(counts))
    finally:
        assert sys.modules.pop("helper") is theirs


def test_a_plug_in_and_the_user_do_not_share_numbas_cache(tmp_path):
    fast = "import numba\n@numba.njit(cache=True)\ndef two():\n    return 2"
    write_files(tmp_path, {"plug_in/fast.py": fast, "plug_in/mine.py": "from fast import two"})
    as_plug_in = "from vstbench.catalogue.plug_ins import in_file; assert in_file('plug_in/mine.py:two').load()() == 2"
    python("-c", as_plug_in, folder=tmp_path)
    python("-c", "import fast; assert fast.two() == 2", folder=tmp_path / "plug_in")
    (tmp_path / "plug_in/mine.py").write_text("from fast import two  # edited")
    python("-c", as_plug_in, folder=tmp_path)


def test_the_command_line_runs_on_any_thread(command):
    results = []
    thread = threading.Thread(target=lambda: results.append(command("--version")))
    thread.start()
    thread.join()
    assert results[0][0] == 0


# Encodings

EVERY_COMMAND = r"""
import sys, warnings
from vstbench.cli.main import cli, main
warnings.filterwarnings("error", category=EncodingWarning, module="vstbench")
method = "external[command='{} copy_counts.py']".format(sys.executable.replace("\\", "/"))
run = ["--labels", "type", "--metrics", "depth.gene_correlation_within_labels", "--jobs", "1", "--out", "run"]
run += ["--name", "log1p", "\u03b2-log"]
for status, words in [
    *((0, [name, "--help"]) for name in cli.commands),
    (0, ["list"]),
    (0, ["run", "a.h5ad", "--methods", f"log1p,{method}", *run]),
    (0, ["report", "run"]),
    (2, ["run", "a.h5ad", "--labels", "absent"]),
]:
    try:
        main(words)
    except SystemExit as ended:
        assert ended.code == status, words
"""
NO_FIGURES = "from vstbench.reporting.images import Gallery; Gallery.add = lambda *_, **__: []"


@pytest.mark.parametrize("encoding", ["cp1252", "ascii", ""])
def test_commands_work_where_nothing_is_utf_8(tmp_path, adata, encoding):
    adata.obs["type"] = adata.obs["type"].map({"x": "γδ T", "y": "naïve"})
    adata.obs["細胞"] = 1
    adata.var_names = [f"β{name}" for name in adata.var_names]
    adata.uns["dataset_name"] = "β cells"
    adata.write_h5ad(tmp_path / "a.h5ad")
    copy = "import shutil, sys\nshutil.copy(f'{sys.argv[1]}/counts.mtx', f'{sys.argv[1]}/values.mtx')"
    write_files(tmp_path, {"copy_counts.py": copy})
    script = (NO_FIGURES if encoding else "") + EVERY_COMMAND
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": encoding}
    done = python("-X", "warn_default_encoding", "-c", script, folder=tmp_path, **locale)
    out = done.stdout.decode(encoding or "ascii")
    assert out.count("Usage:") == len(cli.commands)
    assert "^ higher is better; v lower is better" in out
    assert "depth.gene_correlation_within_labels v" in out
    assert "β-log" in (tmp_path / "run/report.html").read_text("utf-8")
    assert "naïve" in set(vb.Results.read(tmp_path / "run").tables["depth_by_label"]["label"])


# File systems without locks


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP], ids=errno.errorcode.get)
def no_locks(request, monkeypatch):
    def flock(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr("fcntl.flock", flock)


@posix_only
def test_without_locks_a_second_run_still_waits_its_turn(no_locks, tmp_path, counts, caplog):
    with folders.new_files(tmp_path) as staging:
        rival = threading.Thread(target=vb.run, args=(counts, "raw", METRIC), kwargs={"out": tmp_path}, daemon=True)
        rival.start()
        while "Waiting for another run" not in caplog.text:
            assert rival.is_alive()
            time.sleep(0.01)
        (staging / "report.html").write_text("first")
    rival.join(120)
    assert (tmp_path / "earlier/1/report.html").read_text() == "first"
    assert len(vb.Results.read(tmp_path).scores) == 1
    assert not list(tmp_path.glob(".vstbench/writer*"))


KILLED_WRITER = """
import errno, fcntl, os, pathlib
from vstbench.results.locks import locked
def flock(*_):
    raise OSError(errno.ENOLCK, "no locks")
fcntl.flock = flock
with locked(pathlib.Path(".vstbench")):
    os._exit(0)
"""


@posix_only
def test_without_locks_a_killed_run_is_never_waited_for(no_locks, tmp_path, counts, monkeypatch):
    (tmp_path / ".vstbench").mkdir()
    python("-c", KILLED_WRITER, folder=tmp_path)
    (claim,) = tmp_path.glob(".vstbench/writer*")
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(socket, "gethostname", lambda: "another_node")
        with pytest.raises(vb.InputError, match=f"If that run has ended, delete {claim}"):
            vb.run(counts, "raw", METRIC, out=tmp_path)
    assert list(tmp_path.glob(".vstbench/writer*")) == [claim]

    claim.with_name(f"writer_{os.getpid()}_1_1_{socket.gethostname()}").touch()  # its number is now ours
    assert vb.run(counts, "raw", METRIC, out=tmp_path)["status"].tolist() == ["ok"]
    assert not list(tmp_path.glob(".vstbench/writer*"))


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="it compiles a stand-in for flock")
def test_hdf5_files_are_read_and_written_without_locks(tmp_path, adata):
    adata.write_h5ad(tmp_path / "a.h5ad")
    (tmp_path / "flock.c").write_text("#include <errno.h>\nint flock(int f, int o) { errno = ENOLCK; return -1; }")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "flock.so", "flock.c"], cwd=tmp_path, check=True)
    words = ["transform", "a.h5ad", "--method", "log1p", "--pcs", 2, "--out", "b.h5ad", "--save-model", "model"]
    python("-m", "vstbench", *words, folder=tmp_path, LD_PRELOAD=str(tmp_path / "flock.so"))
    assert ad.read_h5ad(tmp_path / "b.h5ad").obsm["X_pca"].shape == (300, 2)


# Windows


@pytest.mark.parametrize(
    ("windows", "command", "words"),
    [
        (True, r"C:\R\bin\Rscript.exe \\server\share\new.R", [r"C:\R\bin\Rscript.exe", r"\\server\share\new.R"]),
        (True, r'"C:\Program Files\p.exe" "D:\my data\" #1', [r"C:\Program Files\p.exe", "D:\\my data\\", "#1"]),
        (False, r"python my\ file.py 'a b' #1", ["python", "my file.py", "a b", "#1"]),
    ],
)
def test_a_command_is_split_as_its_system_would(monkeypatch, windows, command, words):
    monkeypatch.setattr(external, "WINDOWS", windows)
    monkeypatch.setattr(shutil, "which", str)
    assert External(command).words() == words


@pytest.mark.skipif(os.name != "posix", reason="a Windows path stands in as the name of a file")
def test_a_spec_may_hold_a_windows_path(tmp_path, monkeypatch, counts):
    monkeypatch.chdir(tmp_path)
    path = r"C:\new\c++ (old)\my.py"
    Path(path).write_text("def root(y, k=2):\n    return y ** (1 / k)")
    roots = np.cbrt(counts)
    np.testing.assert_allclose(vb.normalize(counts, f"{path}:root[k=3]+centre"), roots - roots.mean(1)[:, None])
    assert vb.run(counts, f"{path}:root[k=2|3],raw", METRIC)["status"].tolist() == ["ok"] * 3


# Memory

JOB_2 = "system.slice/slurmstepd.scope/job_7"
JOB_1 = "memory/slurm/uid_1/job_7"
UNLIMITED_1 = "9223372036854771712"
TREES = {
    "version 2, SLURM": {
        "cgroup": f"0::/{JOB_2}/step_0/user/task_0\n",
        f"{JOB_2}/step_0/user/task_0/memory.max": "max\n",
        f"{JOB_2}/step_0/memory.max": f"{400 * MIB}\n",
        f"{JOB_2}/step_0/memory.stat": f"anon {10 * MIB}\n",
        f"{JOB_2}/memory.max": f"{300 * MIB}\n",
        f"{JOB_2}/memory.stat": f"anon {100 * MIB}\nfile {150 * MIB}\n",
        "system.slice/slurmstepd.scope/job_8/memory.max": f"{MIB}\n",
    },
    "version 2, a container": {
        "cgroup": "0::/\n",
        "memory.max": f"{300 * MIB}\n",
        "memory.stat": f"anon {100 * MIB}\n",
    },
    "version 1, SLURM": {
        "cgroup": "5:cpu,cpuacct:/other\n4:memory:/slurm/uid_1/job_7/step_0\n1:name=systemd:/a:b\n0::/\n",
        f"{JOB_1}/step_0/memory.limit_in_bytes": UNLIMITED_1,
        f"{JOB_1}/memory.limit_in_bytes": f"{300 * MIB}\n",
        f"{JOB_1}/memory.stat": f"rss 0\ntotal_cache {150 * MIB}\ntotal_rss {100 * MIB}\n",
        "memory/memory.limit_in_bytes": UNLIMITED_1,
    },
    "version 1, a container": {
        "cgroup": "4:memory:/docker/0123\n",
        "memory/memory.limit_in_bytes": f"{300 * MIB}\n",
        "memory/memory.stat": f"total_rss {100 * MIB}\n",
    },
}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """The folder of a machine's control groups, which starts with no limit of any kind."""
    monkeypatch.setattr(limits, "MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(limits, "CONTROL_GROUPS", tmp_path)
    for name in "MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE":
        monkeypatch.delenv(f"SLURM_{name}", raising=False)
    return tmp_path


@pytest.mark.parametrize("tree", TREES)
def test_a_control_groups_limit_is_seen(machine, tree):
    write_files(machine, TREES[tree])
    assert limits.machine_memory() == (300 * MIB, 200 * MIB)
    with pytest.raises(vb.InputError, match=r"would need 0\.8 GB of memory, and 0\.2 GB is available"):
        limits.require_dense((10_000, 10_000))


@pytest.mark.parametrize(
    ("variables", "megabytes"),
    [
        ({"MEM_PER_NODE": "1500"}, 1500),
        ({"MEM_PER_CPU": "500", "CPUS_ON_NODE": "3"}, 1500),
        ({"MEM_PER_NODE": "0"}, None),  # all that the node has
        ({"MEM_PER_CPU": "500"}, None),
        ({}, None),
    ],
)
def test_what_slurm_granted_is_seen(machine, monkeypatch, variables, megabytes):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    total, available = limits.machine_memory()
    assert total == (megabytes * MIB if megabytes else psutil.virtual_memory().total)
    assert available < total - 20 * MIB


# Degenerate counts

DEGENERATE = {
    "equal depths": lambda y: np.random.default_rng(0).multinomial(300, y.sum(0) / y.sum(), len(y)),
    "identical cells": lambda y: np.tile(y[0] + 1, (len(y), 1)),
    "identical genes": lambda y: np.tile(y.sum(1)[:, None], (1, y.shape[1])),
    "proportional cells": lambda y: np.outer(np.arange(1, len(y) + 1), y[0] + 1),
    "zeros and ones": lambda y: y.clip(0, 1),
    "five cells": lambda y: y[:5] + 1,
    "ten genes": lambda y: y[:, :10] + 1,
}


@pytest.mark.parametrize("kind", DEGENERATE)
def test_degenerate_counts_are_undefined_and_never_fail(counts, kind):
    y = DEGENERATE[kind](counts[:40, :60])
    obs = pd.DataFrame({"type": np.resize(["x", "y"], len(y)), "constant": 1.0}).rename(index=str)
    methods = [name for name, method in registry.methods().items() if not issubclass(method, External)]
    methods += ["sctransform_v2[batch=type]", "sctransform_v1[covariates=constant]", "log1p+hvg+zscore", "log1p+size"]
    families = sorted({name.partition(".")[0] for name in vb.catalogue.metrics()} - {"cost"})
    by_method = vb.run(ad.AnnData(y, obs), methods, "depth.leakage,variance.spread", replicates=1)
    by_metric = vb.run(ad.AnnData(y, obs), "log1p,pearson", families, labels="type", truth="type", replicates=1)
    for scores in by_method, by_metric:
        assert scores.loc[scores["status"] == "failed", ["method", "metric", "message"]].to_numpy().tolist() == []


def test_equal_depths_leave_sctransform_v1_undefined(command, shared):
    file = shared / "data/cases/equal_depths.h5ad"
    assert command("run", file, "--replicates", 1, "--jobs", 1)[0] == 0
    scores = pd.read_parquet("results/latest/scores.parquet").query("method == 'sctransform_v1'")
    assert set(scores["status"]) == {"undefined"}
    assert set(scores["message"]) == {"all cells have the same depth, so a slope on it cannot be estimated"}


# pandas' kinds of strings


class Remembering(vb.Method):
    def learn(self, counts):
        self.names_ = counts.genes.array

    def apply(self, counts):
        return counts.tocsr()


@pytest.mark.parametrize("dtype", ["string[python]", "string[pyarrow]", "large_string[pyarrow]", "category"])
@pytest.mark.parametrize("method", ["sctransform_v2[batch=donor]", "pearson+per_sample[column=donor]", Remembering])
def test_a_model_of_any_kind_of_names_saves_and_loads(adata, tmp_path, dtype, method):
    expected = vb.normalize(adata, method)
    adata.var.index = adata.var.index.astype(dtype)
    adata.var["gene_ids"] = adata.var["gene_ids"].astype(dtype).mask(adata.var.index == "Gene3")
    adata.obs["donor"] = adata.obs["donor"].astype(dtype)
    vb.normalize(adata, method).model.save(tmp_path / "model")
    z = vb.load(tmp_path / "model", plug_in=Remembering).transform(adata)
    assert list(z.genes) == list(expected.genes)
    np.testing.assert_array_equal(z, expected)
