"""What a run gives in Python, with no folder."""

import pickle

import pandas as pd
import pytest
from jupyter_client.manager import run_kernel

import vstbench as vb
from vstbench import catalogue
from vstbench.catalogue.names import Names
from vstbench.methods import registry

SMALL = "null[cells=120,genes=200]"
NASTY = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def scores():
    return vb.run(SMALL, "raw,pearson", "depth.gene_correlation", names={"pearson": NASTY})


def test_the_result_is_the_plain_table_of_the_folder(scores, tmp_path):
    vb.run(SMALL, "raw,pearson", "depth.gene_correlation", out=tmp_path)
    assert type(scores) is pd.DataFrame
    pd.testing.assert_frame_equal(vb.Results.read(tmp_path).scores, scores)
    scores.to_parquet(tmp_path / "mine.parquet")
    assert len(vb.compare(pd.read_parquet(tmp_path / "mine.parquet")).advice) == 4


def test_figures_of_finer_tables_follow_the_rows_that_are_left(scores):
    def titles(table):
        return [axes.get_title() for axes in vb.figures.mean_variance(table).axes]

    assert titles(scores) == titles(pickle.loads(pickle.dumps(scores))) == ["Raw counts", NASTY]
    assert titles(scores.query("method == 'raw'")) == ["Raw counts"]

    other = vb.run(SMALL, "log1p", "depth.gene_correlation")
    assert titles([scores, other]) == ["Raw counts", NASTY, "Log counts"]
    with pytest.raises(vb.Undefined):  # rather than a figure of only one of the runs
        titles(pd.concat([scores, other]))


def test_a_report_names_only_what_is_left_and_refuses_what_was_edited(scores):
    page = vb.report(scores.query("method == 'raw'")).html
    assert "We compared raw counts." in page and "Lause" not in page
    for edited in scores.replace({"method": {"raw": "mine"}}), scores.assign(value=scores["value"] + 1):
        with pytest.raises(vb.InputError, match="lost the record"):
            vb.report(edited)


def test_what_is_shown_is_short_and_stays_text(scores, adata, tmp_path):
    vb.run({NASTY: adata}, "raw", "depth.cell_sum_r2", out=tmp_path)
    diff = vb.diff(adata[:100], "raw", "pearson", names={"pearson": NASTY})
    for item in vb.Results.read(tmp_path), vb.compare(tmp_path), vb.report(scores), diff:
        assert len(repr(item).splitlines()) < 20 and "lt;script" in item._repr_html_()
        assert NASTY not in item._repr_html_()
    pca = vb.normalize(adata, "pearson").pca(5)
    assert repr(pca).startswith(f"<PCA: 300 cells x 5 components, with {pca.variance_ratios.sum():.0%} of")


def test_everything_has_a_name_and_a_sentence():
    table = vb.available()
    assert table["about"].str.endswith(".").all()
    assert set(vb.available("Methods")["spec"]) == set(registry.methods())
    names = Names()
    assert all(names.about_method(method) for method in registry.methods())
    words = [*map(names.method, registry.methods()), *map(names.metric, catalogue.metrics())]
    assert len(set(words)) == len(words) and not any("_" in word or "." in word for word in words)
    assert all("+" not in names.method(f"raw+{step}") for step in registry.steps())


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("pearson[theta=10]+pca[n=20]", "Pearson residuals (theta=10), 20 PCs"),
        ("mine.py:root+per_sample+pca[n=5]", "My root, per sample, 5 PCs"),
        ("log1p+pca[n=5]", "log1p, 5 PCs"),  # the user's label for another method
        ("C++ [draft", "C++ [draft"),
    ],
)
def test_names(label, name):
    assert Names({"names": {"mine.py:root": "My root"}, "specs": {"log1p": "root"}}).method(label) == name


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"metrics": "depth"}, "add heldout to `metrics=`"),
        ({"metrics": "planted.genes"}, "add heldout to `metrics=`"),
        ({"methods": "scanpy,noise"}, "add others to `methods=`"),
        ({"methods": "log1p,pearson"}, "with `current=`"),
        ({"replicates": 2}, "at least `replicates=3`"),
        ({"metrics": "heldout", "truth": "type"}, "add known to `metrics=`"),
        ({"replicates": 3}, None),
    ],
)
def test_a_run_that_can_give_no_verdict_says_so_first(adata, caplog, monkeypatch, options, remedy):
    monkeypatch.setattr("vstbench.running.plan.Plan.execute", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        vb.run(adata, **options)
    notices = [message for message in caplog.messages if "recommendation" in message]
    assert len(notices) == bool(remedy) and all(remedy in notice for notice in notices)


def test_a_notebook_shows_progress():
    outputs = []
    with run_kernel() as kernel:
        code = f"import vstbench as vb; _ = vb.run({SMALL!r}, 'raw,log1p', 'depth.cell_sum_r2')"
        reply = kernel.execute_interactive(code, output_hook=lambda message: outputs.append(message["content"]))
    assert reply["content"]["status"] == "ok"
    shown = [output["data"]["text/plain"] for output in outputs if "data" in output]
    assert shown == ["Scoring: 0 of 2", "Scoring: 1 of 2", "Scoring: 2 of 2", ""]
