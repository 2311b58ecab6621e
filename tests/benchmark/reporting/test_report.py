"""The files of a report, and the exported tables."""

import io
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vstbench as vb
from vstbench import catalogue, figures
from vstbench.reporting import page
from vstbench.reporting.images import Gallery
from vstbench.running.executors import Helper

NASTY = "=1+1/../<script>alert(1)</script>$\\bad{$"
DRAWN = [*page.OF_SCORES, *page.OF_VALUES, figures.cost]
METRICS = [name.replace("stability", "stability[bootstraps=3]") for name in catalogue.DEFAULT_METRICS]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A run with every figure, and with names that are markup, a formula, a path and TeX."""
    adata = vb.simulate("cell_types", cells=240, genes=300, markers=10, types=2)
    adata.obs["label"] = adata.obs["cell_type"].cat.rename_categories({"type_0": NASTY})
    methods = {"raw": "raw", "sctransform_v1": "sctransform_v1", NASTY: "log1p"}
    metrics, out = [*METRICS, "cost", "power.rare[sizes=20,folds=2+8]"], tmp_path_factory.mktemp("run") / "out"
    vb.run({NASTY: adata}, methods, metrics, labels="label", truth="label", current=NASTY, replicates=3, out=out)
    return out


def test_each_figure_is_saved_in_three_formats_with_its_data(folder):
    assert [path.name for path in folder.parent.iterdir()] == ["out"]
    for name in [*(draw.__name__ for draw in DRAWN), "gains-clustering", "components"]:
        suffixes = {path.suffix for path in (folder / "figures").glob(f"*{name}.*")}
        assert suffixes == {".pdf", ".svg", ".png", ".csv"}, name


def test_a_helper_process_saves_the_same_files(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("vstbench.running.executors.thread_count", lambda: 2)
    with Helper("vstbench.figures") as helper:
        helper.ready.result()
        (image,) = Gallery(tmp_path, helper).add("mean_variance", figures.mean_variance, folder)
        assert not image.done()
    assert image.result().caption
    for file in tmp_path.iterdir():
        assert file.read_bytes() == next((folder / "figures").glob(f"*-{file.name}")).read_bytes()
    assert len(list(tmp_path.iterdir())) == 4


def test_exported_names_stay_text():
    table = pd.DataFrame({"=name": [NASTY, "a_b|c [x]", "@sum", None], "value": [-1.23456, 0.5, 1234.5, np.nan]})
    back = pd.read_csv(io.StringIO(vb.export(table, "csv")))
    assert back.iloc[:3].to_numpy().tolist() == [[f"'{NASTY}", -1.23456], ["a_b|c [x]", 0.5], ["'@sum", 1234.5]]
    assert list(back) == ["'=name", "value"]
    assert vb.export(table, "markdown").splitlines()[2:4] == [
        r"| =1+1/../\<script\>alert(1)\</script\>\$\\bad{\$ | -1.23 |",
        r"| a_b\|c \[x\] | 0.5 |",
    ]
    assert (
        r"\textgreater{}\$\textbackslash{}bad\{\$ & -1.23 \\" + "\n" + r"a\_b\textbar{}c {[}x{]} & 0.5 \\"
        in vb.export(table, "latex")
    )


def test_the_methods_paragraph(folder):
    text = (folder / "methods.txt").read_text()
    scores = vb.Results.read(folder).scores
    verdict = vb.compare(folder).verdict.query("purpose == 'clustering' and standing == 'recommended'")
    depth = vb.simulate("cell_types", cells=240, genes=300, markers=10, types=2)
    depth = depth.X[:, (depth.X > 0).sum(axis=0).A1 >= 5].sum() / 240
    for fact in (
        f"vstbench {vb.__version__}",
        f"240 cells by {scores['genes'].max()} genes",
        "multiplied by 3 for sctransform v1",
        f"clipped at {240**0.5:.4g}",
        f"scaled to a total of {depth:,.0f}",
        "over 2 random splits of the molecules",
        "2 subsamples of the cells (up to 120 in each)",
        f"purity of true labels of {verdict['score'].item():.1%}",
        "regularized negative binomial regression. Genome Biology 20, 296. doi:10.1186/s13059-019-1874-1",
    ):
        assert fact in text
    assert "None" not in text
    assert "Choudhary" not in text and "Bonferroni" not in text


def test_the_report_is_rebuilt_from_the_tables_alone(folder, command):
    Path("copy").mkdir()
    for table in folder.glob("*.parquet"):
        shutil.copy(table, "copy")
    assert command("report", "copy")[0] == 0

    def without_images(path):
        return re.sub('base64,[^"]*', "", (path / "report.html").read_text())

    assert without_images(Path("copy")) == without_images(folder)
    assert not Path("copy/earlier").exists()
