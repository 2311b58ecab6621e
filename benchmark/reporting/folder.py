"""`vstbench report`: all that is worked out from stored results, made again."""

from collections.abc import Sequence
from pathlib import Path

from vstbench.analysing.switch import Diff, stored_diffs
from vstbench.datasets.base.errors import InputError
from vstbench.reporting.page import write_diff_report, write_report
from vstbench.results.folders import new_files
from vstbench.results.merging import as_results
from vstbench.results.tables import VERDICT_TABLES, Results, folder_metadata, write_table
from vstbench.verdict.findings import Findings


def rebuild(folders: Sequence[Path], out: Path | None, all_figures: bool) -> Findings:
    """One folder's report in its place, where its scores are not touched; or that of several, merged, in `out`."""
    if out is None and len(folders) > 1:
        raise InputError(f"{len(folders)} folders are given: add `out=`, a folder for the merged results")
    folder = folders[0]
    if out is None or (len(folders) == 1 and out.resolve() == folder.resolve()):
        return _rebuild_in_place(folder, all_figures)
    findings = Findings(as_results(list(folders)))
    with new_files(out) as staging:
        write_report(findings, staging, all_figures)
        findings.with_verdict().write_tables(staging)
    return findings


def rebuild_diff(folder: Path) -> Diff:
    """The same for the folder of `vstbench diff`."""
    with new_files(folder, is_new_run=False) as staging:
        results = Results.read(folder)
        diff = next(stored_diffs(results), None)
        if diff is None:
            raise InputError(f"{folder} lacks some of the tables of its comparison; run vstbench diff again")
        write_diff_report(diff, results.provenance, staging)
    return diff


def _rebuild_in_place(folder: Path, all_figures: bool) -> Findings:
    if not folder_metadata(folder):
        Results.read(folder)  # which says why, before anything is written there
    with new_files(folder, is_new_run=False) as staging:  # a run that is still writing must finish first
        findings = Findings(as_results(folder))
        write_report(findings, staging, all_figures)
        metadata = folder_metadata(folder)
        for name in VERDICT_TABLES:
            write_table(getattr(findings.comparison, name), staging / f"{name}.parquet", metadata)
    return findings
