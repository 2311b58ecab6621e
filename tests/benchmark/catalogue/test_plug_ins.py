"""Methods, metrics, simulations and data sets from functions, files and installed packages."""

import os
import sys
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import vstbench as vb
from vstbench.catalogue import plug_ins

CODE = '''
import numpy as np
import vstbench as vb

def root(y, k=2):
    """A root."""
    return y ** (1 / k)

@vb.metric("mine", "higher")
def largest(trial, times=1):
    return times * trial.z[:].max()

def poisson(rng, mean=3):
    return rng.poisson(mean, (50, 20))

def table():
    return np.arange(1, 601).reshape(30, 20)

def raises(*_):
    raise KeyError("oops")
'''
ENTRY_POINTS = """
[vstbench.methods]
root = my_package:root
bad = absent_module:f
log1p = my_package:root
[vstbench.metrics]
mine.largest = my_package:largest
mine.bad = absent_module:f
[vstbench.simulations]
poisson = my_package:poisson
[vstbench.datasets]
table = my_package:table
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    (site := tmp_path / "site").mkdir()
    (site / "my_package.py").write_text(CODE)
    (info := site / "my_package-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: my_package\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")])))
    plug_ins._entry_points.cache_clear()
    yield site / "my_package.py"
    plug_ins._entry_points.cache_clear()
    sys.modules.pop("my_package", None)


@pytest.mark.parametrize("origin", ["function", "file", "installed"])
def test_each_kind_works_in_worker_processes(package, origin):
    names = ["table", "poisson", "root", "largest"]
    if origin == "function":
        exec(CODE, code := {"__name__": "notebook"})
        table, poisson, root, largest = (code[name] for name in names)
    else:
        table, poisson, root, largest = (
            [f"{package}:{name}" for name in names] if origin == "file" else [*names[:3], "mine.largest"]
        )
    scores = vb.run([table, poisson], root, largest, replicates=2, jobs=2)
    assert scores["origin"].tolist() == ["given", "subsample", "simulated", "simulated"]
    assert set(scores["better"]) == {"higher"}
    assert scores["value"][0] == pytest.approx(np.sqrt(600))
    assert scores["value"][2] == np.sqrt(vb.simulate(poisson).X.max())
    assert scores.equals(vb.run([table, poisson], root, largest, replicates=2))


def test_parameters_reach_each_kind(command, package):
    words = [
        "poisson[mean=100|1000]",
        "--methods",
        "root[k=1]",
        "--metrics",
        f"{package}:largest[times=2]",
        "--jobs",
        1,
    ]
    assert command("run", *words)[0] == 0
    assert pd.read_parquet("results/latest/scores.parquet")["value"].tolist() == pytest.approx([270, 2200], rel=0.1)
    assert command("simulate", "poisson[mean=7]", "--out", "s.h5ad")[0] == 0
    assert (ad.read_h5ad("s.h5ad").X != vb.simulate("poisson", mean=7).X).nnz == 0
    assert command("transform", "table", "--method", "root", "--pcs", 2, "--out", "t.h5ad")[0] == 0


def test_a_broken_plug_in_does_not_stop_the_others(command, package):
    Path("typo.py").write_text("def f(:\n")
    data, methods = ["table", "typo.py:f", f"{package}:raises"], "root,bad,typo.py:f"
    status, _, err = command("run", *data, "--methods", methods, "--metrics", "mine,typo.py:f", "--jobs", 2)
    scores = pd.read_parquet("results/latest/scores.parquet")
    assert (status, len(scores)) == (1, 27)
    assert scores.query("status != 'failed'")[["dataset", "method", "metric"]].to_numpy().tolist() == [
        ["table", "root", "mine.largest"]
    ]
    for cause in "SyntaxError", "No module named 'absent_module'", "KeyError: 'oops'":
        assert cause in err
        assert cause.partition(" '")[0] in Path("results/latest/report.html").read_text("utf-8")


def test_installed_plug_ins_are_listed_and_never_replace_a_built_in_name(command, package, counts):
    status, out, _ = command("list")
    assert (status, "An installed plug-in. A root." in out, "bad cannot be loaded" in out) == (0, True, True)
    assert vb.normalize(counts, "log1p").model.spec == "log1p"


def test_misuse_of_a_metric_is_explained(counts):
    with pytest.raises(vb.InputError, match=r"not a metric: put @vstbench\.metric"):
        vb.run(counts, "raw", lambda trial: 1)

    @vb.metric("mine", "lower")
    def escapes(trial):
        return vb.Measurement(1, tables={"../table": pd.DataFrame({"a": [1]})})

    @vb.metric("mine", "lower")
    def meaningless(trial):
        raise vb.Undefined("no reason")

    assert vb.run(counts, "raw", [escapes, meaningless])["status"].tolist() == ["failed", "undefined"]


def test_two_files_keep_their_own_neighbours_of_one_name(tmp_path, counts):
    for folder, function in ("v1", "sqrt"), ("v2", "log1p"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "my_helpers.py").write_text(f"from numpy import {function} as g")
        (tmp_path / folder / "method.py").write_text("from my_helpers import g")
    methods = [f"{tmp_path}/v1/method.py:g", f"{tmp_path}/v2/method.py:g", "sqrt", "log1p_raw"]
    values = vb.run(counts, methods, "variance.spread")["value"]
    np.testing.assert_allclose(values[:2], values[2:])


def test_annotations_may_name_types_that_are_imported_only_for_a_type_checker(tmp_path, counts):
    script = tmp_path / "typed.py"
    script.write_text("def scaled(y: Unimported, times: Factor = 1) -> Unimported:\n    return times * y\n")
    np.testing.assert_array_equal(vb.normalize(counts, f"{script}:scaled[times=2]"), 2 * counts)

    def root(y: Unimported) -> Unimported:  # noqa: F821
        return np.sqrt(y)

    assert vb.run(counts, root, "variance.spread")["status"].tolist() == ["ok"]
    assert vb.run(counts, f"{script}:scaled", "variance.spread", jobs=2)["status"].tolist() == ["ok"]
