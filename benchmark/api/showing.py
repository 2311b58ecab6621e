"""What the command line shows, for a notebook."""

from dataclasses import dataclass
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from vstbench.catalogue.listing import everything
from vstbench.datasets.base.errors import InputError
from vstbench.results.merging import as_results
from vstbench.verdict.comparison import Scores
from vstbench.verdict.findings import Findings


@dataclass(frozen=True, repr=False)
class Page:
    """A notebook shows it in a frame of its own, so that its style reaches nothing else."""

    html: str

    def __repr__(self) -> str:
        return f"<The report, {len(self.html) / 1e6:.1f} MB of HTML>"

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{escape(self.html)}" title="vstbench" style="width: 100%; height: 50rem"></iframe>'


def report(scores: Scores | list[Scores] | tuple[Scores, ...], *, all_figures: bool = False) -> Page:
    """Make the report of a run, with no second run and no folder.

    Parameters
    ----------
    scores : DataFrame, path or Results, or a list of them
        The table that `run` returned, or a folder that it wrote. Several are merged.
    all_figures : bool, default False
        Draw the figures of genes and cells for every data set, and not only for one.

    Returns
    -------
    Page
        A notebook shows it. Its `html` is the whole page with its figures, to save as one file.

    Examples
    --------
    >>> import vstbench as vb
    >>> scores = vb.run("null[cells=200,genes=300]", "raw,log1p", "depth.cell_sum_r2")
    >>> "Log counts" in vb.report(scores).html
    True
    """
    from vstbench.reporting.page import write_report  # which loads matplotlib

    results = as_results(scores)
    if not results.provenance:
        raise InputError("this table has lost the record of its run; give it as run returned it, or give its folder")
    with TemporaryDirectory() as folder:
        write_report(Findings(results), Path(folder), all_figures)
        return Page(Path(folder, "report.html").read_text("utf-8"))


def available(kind: str | None = None) -> pd.DataFrame:
    """List what `vstbench list` does: the methods, steps, metrics, simulations, suites and public data sets.

    Parameters
    ----------
    kind : {"method", "step", "metric", "simulation", "suite", "data set"}, optional
        List only those. Installed plug-ins are among them.

    Returns
    -------
    DataFrame
        A row for each, with its `kind`, the `spec` to type, its readable `name`, a sentence `about` it, and its
        `parameters` with their defaults.

    Examples
    --------
    >>> import vstbench as vb
    >>> methods = vb.available("method").set_index("spec")
    >>> print(methods.loc["pearson", "name"], "|", methods.loc["pearson", "parameters"])
    Pearson residuals | theta=100, clip=None
    """
    return pd.DataFrame(everything(kind))
