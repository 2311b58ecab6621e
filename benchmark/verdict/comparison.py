"""What `compare` returns."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from textwrap import fill

import pandas as pd

from vstbench.catalogue import CONTROLS
from vstbench.catalogue.names import Names
from vstbench.datasets.base.errors import unknown
from vstbench.results.merging import as_results
from vstbench.results.tables import Results, Row
from vstbench.verdict.advice import Advice
from vstbench.verdict.intervals import DIFFERENCES, INTERVALS, differences, intervals
from vstbench.verdict.purposes import CLUSTERING, PURPOSES
from vstbench.verdict.repeats import FAILED, Interval, Repeats, plain_name, repeats_of, with_parts
from vstbench.verdict.standings import RECOMMENDED, Contest
from vstbench.verdict.wording import Wording, basis_of

#: The one control that is also a method, and competes.
BASELINE = "raw"
VERDICT_COLUMNS = {
    **dict.fromkeys(["dataset", "purpose", "method", "standing", "base", "current", "metric"], object),
    **dict.fromkeys(["score", "score_low", "score_high", "loss", "loss_low", "loss_high"], float),
    **dict.fromkeys(["gain", "gain_low", "gain_high", "margin"], float),
    **dict.fromkeys(["is_current", "samples_agree"], "boolean"),
    **dict.fromkeys(["costs", "summary", "left_out", "basis"], object),
}

type Scores = pd.DataFrame | Results | str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What follows from a table of scores. Printing it gives each verdict in words.

    Attributes
    ----------
    verdict : DataFrame
        A row for each data set, purpose and pipeline, with its `standing`. At most one is `recommended`.
    intervals : DataFrame
        A row for each score, with its interval.
    differences : DataFrame
        A row for each metric and pair of methods, with the interval of their difference.
    advice : list
        The verdict in words, for each data set and purpose. Each has a `headline`, its `details` by topic, and the
        `pipeline` to apply, which is None if there is no recommendation.

    Examples
    --------
    >>> import vstbench as vb
    >>> scores = vb.run("null[cells=200,genes=300]", ["raw", "log1p"], "depth.leakage", replicates=3)
    >>> comparison = vb.compare(scores)
    >>> len(comparison.intervals), len(comparison.differences)
    (2, 1)
    """

    verdict: pd.DataFrame
    intervals: pd.DataFrame
    differences: pd.DataFrame
    advice: list[Advice]

    def __repr__(self) -> str:
        lines = []
        for advice in self.advice:
            text = f"{advice.dataset}, {advice.purpose}: {advice.in_brief}"
            lines.append(fill(text, 100, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False))
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        items = []
        for advice in self.advice:
            details = "".join(f"<li><i>{topic}.</i> {escape(text)}</li>" for topic, text in advice.details.items())
            spec = f" <code>{escape(advice.pipeline)}</code>" if advice.pipeline else ""
            heading = f"<b>{escape(advice.dataset)}, {advice.purpose}:</b> {escape(advice.headline)}{spec}"
            items.append(f"<details><summary>{heading}</summary><ul>{details}</ul></details>")
        return "".join(items)

    def answers(self) -> pd.DataFrame:
        """Each data set's and purpose's verdict in words.

        Returns
        -------
        DataFrame
            A row for each data set and purpose, with its `answer`.
        """
        columns = ["dataset", "purpose", "summary", "left_out", "basis"]
        rows = self.verdict[columns].drop_duplicates(["dataset", "purpose"]).fillna("").reset_index(drop=True)
        return rows.assign(
            answer=rows["summary"] + (" Left out: " + rows["left_out"] + ".").where(rows["left_out"] != "", "")
        )


def compare(scores: Scores | list[Scores] | tuple[Scores, ...], *, current: str | None = None) -> Comparison:
    """Work out intervals, paired differences and a verdict for each purpose.

    Parameters
    ----------
    scores : DataFrame, path or Results, or a list of them
        The table that `run` returns, or a folder that it wrote. Several are merged.
    current : str, optional
        The method, as the scores name it, from which gains are measured. By default it is the run's.

    Returns
    -------
    Comparison
        The tables `verdict`, `intervals` and `differences`.

    Examples
    --------
    >>> import vstbench as vb
    >>> scores = vb.run("null[cells=200,genes=300]", ["raw", "log1p"], "depth.leakage", replicates=3)
    >>> vb.compare(scores).differences["ahead"].tolist()
    ['log1p']
    """
    results = as_results(scores)
    whole, current, controls = _entrants(results, current)
    names = Names(results.provenance)
    genes = {method: own["genes"] for method, own in results.provenance.get("reductions", {}).items()}
    advice: list[Advice] = []
    verdict: list[Row] = []
    around: list[Row] = []
    between: list[Row] = []
    for _, rows in whole.groupby("dataset", sort=False):
        measured = list(repeats_of(rows))
        means = _mean_scores(rows)
        of_purposes = contests(measured, current, controls)
        deciding = [repeats for contest in of_purposes for repeats in contest.parts[:1]]
        basis = next(filter(None, map(basis_of, [*deciding, *measured])), "")
        for contest in of_purposes:
            wording = Wording(contest, means, names, genes)
            advice.append(wording.advice())
            verdict += [row | {"basis": basis} for row in _verdict_rows(wording, advice[-1])]
        for repeats in measured:
            if len(repeats.values) > 1:
                around += intervals(repeats)
                between += differences(repeats, controls)
    return Comparison(
        verdict=pd.DataFrame(verdict, columns=list(VERDICT_COLUMNS)).astype(VERDICT_COLUMNS),
        intervals=pd.DataFrame(around, columns=INTERVALS),
        differences=pd.DataFrame(between, columns=DIFFERENCES).astype({"ahead": "str"}),
        advice=advice,
    )


def clustering_contests(results: Results) -> Iterator[Contest]:
    """One for each data set, without the work of a whole comparison."""
    whole, current, controls = _entrants(results, None)
    deciding = [judge.metric for judge in (CLUSTERING.judge, *CLUSTERING.by_truth)]
    for _, rows in whole[whole["metric"].map(plain_name).isin(deciding)].groupby("dataset", sort=False):
        yield Contest(CLUSTERING, list(repeats_of(rows)), current, controls, components={})


def contests(measured: Sequence[Repeats], current: str | None, controls: Collection[str] = ()) -> list[Contest]:
    """One for each purpose. One whose score does not choose a number of components takes that of clustering."""
    clustering = Contest(CLUSTERING, measured, current, controls, components={})
    components = {candidate.method: candidate.components for candidate in clustering.candidates}
    if clustering.as_run_now is not None:
        components[clustering.as_run_now.method] = clustering.as_run_now.components
    others = [purpose for purpose in PURPOSES if purpose is not CLUSTERING]
    return [clustering, *(Contest(purpose, measured, current, controls, components) for purpose in others)]


def controls_of(results: Results) -> list[str]:
    """Tables of format 1 do not mark them: they are then known by the provenance or, without one, by their names."""
    scores = results.scores
    if scores["is_control"].notna().all():
        names = scores.loc[scores["is_control"], "method"].unique()
    else:
        named = [name for name in scores["method"].unique() if plain_name(name).partition("+")[0] in CONTROLS]
        names = results.provenance.get("controls", named)
    return [name for name in names if name.partition("+")[0] != BASELINE]


def _entrants(results: Results, current: str | None) -> tuple[pd.DataFrame, str | None, list[str]]:
    """The scores of whole data sets, the current method among them, and the controls that do not compete."""
    whole = results.scores[results.scores["sample"].isna()]
    current = _current_among(whole, current)
    return whole, current, [name for name in controls_of(results) if name != current]


def _current_among(scores: pd.DataFrame, named: str | None) -> str | None:
    if named is None:
        return next(iter(scores["current"].dropna()), None)
    if named not in set(scores["method"]):
        raise unknown("method among the scores", named, scores["method"].unique())
    return named


def _mean_scores(rows: pd.DataFrame) -> pd.Series:
    """By metric, part and method. A file as given is not pooled with its replicates, and stands for them."""
    rows = with_parts(rows)
    first_origin = rows.groupby("metric")["origin"].transform("first")
    rows = rows[rows["origin"] == first_origin]
    return rows.groupby([rows["metric"].map(plain_name), "part", "method"])["value"].mean()


def _verdict_rows(wording: Wording, advice: Advice) -> Iterator[Row]:
    """One for each pipeline, the recommended first; or a single one that says why there are none."""
    contest = wording.contest
    dissenting = contest.dissenting_samples
    shared = {
        "dataset": contest.measured[0].dataset,
        "purpose": contest.purpose.name,
        "current": contest.current,
        "metric": contest.judge.metric,
        "margin": contest.margin,
        "samples_agree": None if dissenting is None else not dissenting,
        "summary": advice.summary,
        "left_out": advice.left_out,
    }
    for candidate in sorted(contest.candidates, key=lambda candidate: contest.standing(candidate) != RECOMMENDED):
        yield {
            **shared,
            "method": candidate.spec,
            "standing": contest.standing(candidate),
            "base": candidate.method,
            "is_current": candidate is contest.as_run_now,
            **_columns("score", contest.score(candidate)),
            **_columns("loss", contest.loss(candidate)),
            **_columns("gain", contest.gain(candidate)),
            "costs": ", ".join(f"{cost.name} {value:.2f}" for cost, value in wording.costs[candidate].items()),
        }
    failed = [method for method, (status, _) in contest.left_out.items() if status == FAILED]
    for method in failed:
        yield {**shared, "method": method, "standing": FAILED, "base": method}
    if not contest.candidates and not failed:
        yield shared


def _columns(name: str, interval: Interval | None) -> Row:
    if interval is None:
        return {}
    return {name: interval.mean, f"{name}_low": interval.low, f"{name}_high": interval.high}
