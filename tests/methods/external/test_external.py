import subprocess
import sys
from pathlib import Path
from shutil import which

import numpy as np
import pandas as pd
import psutil
import pytest
import scipy.io

import vstbench as vb

START = """
import os, subprocess, sys, time
import numpy as np, pandas as pd, scipy.io
os.chdir(sys.argv[-1])
y = scipy.io.mmread("counts.mtx").toarray()
"""


def script(tmp_path, body):
    (file := tmp_path / "my method.py").write_text(START + body)
    return [sys.executable, str(file)]


def needs_r(*packages):
    finds = "; ".join(f"find.package('{name}')" for name in packages)  # loading them would take seconds
    if not which("Rscript") or subprocess.run(["Rscript", "-e", finds], capture_output=True).returncode:
        pytest.skip(f"R with {', '.join(packages)} is not installed")


@pytest.mark.parametrize(
    "body",
    [
        "np.savetxt('values.csv', np.sqrt(y), delimiter=',')",
        "np.sqrt(y).tofile('values.bin')",
        "scipy.io.mmwrite('values.mtx', scipy.sparse.coo_array(np.sqrt(y)))",
    ],
)
def test_values_come_back_through_a_file(adata, counts, tmp_path, body):
    np.testing.assert_allclose(vb.normalize(adata, vb.External(script(tmp_path, body))), np.sqrt(counts))


def test_names_go_out_and_an_empty_column_is_not_modelled(adata, counts, tmp_path):
    body = """
values = y * pd.read_csv("cells.csv")[["mito"]].to_numpy() + int(os.environ["VSTBENCH_SEED"])
values[:, pd.read_csv("genes.csv")["gene"] == "Gene3"] = np.nan
pd.DataFrame(values).to_csv("values.csv", header=False, index=False, na_rep="NA")
"""
    z = vb.normalize(adata, vb.External(script(tmp_path, body), seed=7))
    assert z.genes.equals(adata.var_names.drop("Gene3"))
    np.testing.assert_allclose(z, np.delete(counts, 3, 1) * adata.obs[["mito"]].to_numpy() + 7)

    z.model.save(tmp_path / "model")
    np.testing.assert_array_equal((model := vb.load(tmp_path / "model")).transform(adata), z)
    with pytest.raises(vb.InputError, match="command"):
        vb.normalize(adata, model)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("raise KeyError('no such thing')", "status 1.*KeyError: 'no such thing'"),
        ("os.abort()", "killed by signal 6"),
        ("pass", "must write one of values.csv"),
        ("np.savetxt('values.csv', y.T, delimiter=',')", r"has the shape \(\d+, 300\)"),
        ("pd.DataFrame(y).add_prefix('g').to_csv('values.csv')", "numbers alone"),
        ("(y * np.nan).tofile('values.bin')", "NaN"),
    ],
)
def test_a_crash_lands_in_failed_rows(counts, tmp_path, body, message):
    scores = vb.run(counts, [vb.External(script(tmp_path, body)), "raw"], "depth.cell_sum_r2")
    assert scores["status"].tolist() == ["failed", "ok"]
    assert scores["message"][:1].str.contains(message).all()


def test_the_time_limit_stops_the_command_and_its_children(counts, tmp_path):
    words = ["sh", "-c", 'sleep 600 & echo $! > "$0"; wait', str(tmp_path / "pid")]
    (message,) = vb.run(counts, vb.External(words, timeout=1), "depth.cell_sum_r2")["message"]
    assert "time limit" in message
    child = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE


def test_a_command_in_a_spec(command, adata, tmp_path):
    adata.write_h5ad("a.h5ad")
    program, file = script(tmp_path, "np.log1p(y).tofile('values.bin')")
    methods = f"""external[command='{program} "{file}" a,b',timeout=60]+centre,log1p_raw+centre"""
    assert command("run", "a.h5ad", "--methods", methods, "--metrics", "depth.leakage", "--jobs", 1)[0] == 0
    theirs, ours = pd.read_parquet("results/latest/scores.parquet")["value"]
    assert theirs == pytest.approx(ours)
    status, _, err = command("run", "a.h5ad", "--methods", "external[command=absent-program]")
    assert (status, "'absent-program', which is not on the PATH" in err) == (2, True)


def test_an_r_script_gets_its_parameters(counts, tmp_path):
    needs_r("Matrix")
    Path(file := tmp_path / "power.R").write_text("""
arguments <- commandArgs(trailingOnly = TRUE)
y <- as.matrix(Matrix::readMM(file.path(arguments[2], "counts.mtx")))
write.table(y ^ as.numeric(sub("k=", "", arguments[1])), file.path(arguments[2], "values.csv"),
            sep = ",", row.names = FALSE, col.names = FALSE)
""")
    np.testing.assert_allclose(vb.normalize(counts, f"{file}[k=0.5,timeout=60]"), np.sqrt(counts))


def test_rs_own_scran(counts):
    needs_r("scran")
    np.testing.assert_allclose(vb.normalize(counts, "r_scran"), vb.normalize(counts, "scran"), atol=1e-6)


@pytest.mark.parametrize("version", [1, 2])
def test_rs_own_sctransform(counts, version):
    needs_r("sctransform", "glmGamPoi")
    counts[:, 3] = 0
    theirs, ours = (vb.normalize(counts, s) for s in (f"r_sctransform[version={version}]", f"sctransform_v{version}"))
    assert theirs.genes.equals(ours.genes)
    assert np.quantile(np.abs(theirs[:] - ours[:]), 0.99) < 0.05


def test_the_trend_of_variance_agrees_with_scran(real, tmp_path):
    needs_r("scran")
    z = vb.normalize(real("kang_ifnb"))
    logged = z[:] / np.log(2)
    pd.DataFrame({"mean": logged.mean(axis=0), "var": logged.var(axis=0, ddof=1)}).to_csv(tmp_path / "genes.csv")
    fit = 'd <- read.csv("genes.csv"); cat(scran::fitTrendVar(d$mean, d$var)$trend(d$mean))'
    expected = np.array(subprocess.check_output(["Rscript", "-e", fit], cwd=tmp_path).split(), float)
    trend = (z.gene_variance() - z.gene_scores("trend")) / np.log(2) ** 2
    assert (trend / expected - 1).abs().quantile(0.99) < 0.02


OSCA = """
counts <- as(Matrix::t(Matrix::readMM("counts.mtx")), "CsparseMatrix")
logs <- scuttle::normalizeCounts(counts, size.factors = scran::calculateSumFactors(counts))
genes <- scran::getTopHVGs(scran::modelGeneVar(logs), n = 2000)
set.seed(0)
scores <- irlba::prcomp_irlba(Matrix::t(logs[genes, ]), n = 5)$x
write(genes - 1, "genes.txt", ncolumns = 1)
write(t(scores), "scores.txt", ncolumns = 5)
"""


def test_osca_agrees_with_bioconductor(real, tmp_path):
    needs_r("scran", "irlba")
    adata = real("pbmc3k")
    adata = adata[:, adata.X.getnnz(axis=0) >= 5].copy()
    scipy.io.mmwrite(tmp_path / "counts.mtx", adata.X)
    (tmp_path / "osca.R").write_text(OSCA, "utf-8")
    subprocess.run(["Rscript", "osca.R"], cwd=tmp_path, check=True)
    genes, scores = np.loadtxt(tmp_path / "genes.txt", int), np.loadtxt(tmp_path / "scores.txt")

    ours = vb.transform(adata, "osca")
    correlations = [np.corrcoef(ours.obsm["X_pca"][:, k], scores[:, k])[0, 1] for k in range(5)]
    assert ours.var["highly_variable"].iloc[genes].mean() >= 0.99
    assert np.abs(correlations).min() > 0.99
