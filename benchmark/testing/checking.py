"""Every property of one method."""

import json
import shlex
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from vstbench.catalogue import named
from vstbench.catalogue.accepted import MethodLike
from vstbench.catalogue.recipes import make_method, method_label
from vstbench.datasets.base import specs
from vstbench.datasets.base.compute import Floats, Ints
from vstbench.datasets.base.errors import InputError
from vstbench.datasets.base.parameters import at_least
from vstbench.datasets.checking.gate import as_counts, refuse_empty_cells
from vstbench.methods.base import Method
from vstbench.methods.claims import CLAIMS, STABLE
from vstbench.testing.null_variance import null_counts, stable_variance
from vstbench.testing.properties import PROPERTIES, Property
from vstbench.testing.search import Search
from vstbench.testing.strategies import Matrix
from vstbench.testing.subjects import Subject, subject_of

if TYPE_CHECKING:
    import pytest

EXAMPLES = 100
SHOWN_ENTRIES = 100
ALL = {**PROPERTIES, STABLE: Property("optional", stable_variance)}
#: These compare two calls, which says nothing of a method whose calls differ anyway.
COMPARING = ("storage", "fit_then_transform", "cells_independent", "depth_invariant", "equivariant")


#: Several names, or one text with commas between them.
type Names = str | Iterable[str]
type CountsLike = ArrayLike | Matrix


@dataclass(frozen=True)
class Finding:
    """What was found of one property.

    Attributes
    ----------
    name : str
        The property.
    owed : bool
        Whether it is required of the method, or claimed by it.
    status : {"holds", "broken", "untested", "does not apply"}
        A property that holds has only not been broken.
    detail : str
        Where it is broken, on how many inputs it held, or why it was not tested.
    counts : ndarray of int, of shape (cells, genes), or None
        The smallest counts that were found to break it.
    values : ndarray of shape (cells, genes), or None
        The method's values for those counts, where they show the fault.
    replay : str
        A command or a call that breaks it again.

    Examples
    --------
    >>> import vstbench as vb
    >>> from vstbench import testing
    >>> finding = testing.check("pearson", "order", counts=[[1, 0], [2, 1]]).findings["order"]
    >>> print(finding.status, finding.owed, finding.fails)
    broken False False
    >>> print(finding.replay)
    vstbench check pearson --property order --counts '[[1,0],[2,1]]'
    """

    name: str
    owed: bool
    status: Literal["holds", "broken", "untested", "does not apply"]
    detail: str
    counts: Ints | None = None
    values: Floats | None = None
    replay: str = ""

    @property
    def fails(self) -> bool:
        """Whether the property is owed, and broken or untested."""
        return self.owed and self.status in ("broken", "untested")

    def __str__(self) -> str:
        if self.status != "broken":
            return f"{self.name:20}{self._verdict:24}{self.detail}"
        lines = [self.detail]
        for title, matrix in [("counts  ", self.counts), ("values  ", self.values)]:
            if matrix is not None and matrix.size <= SHOWN_ENTRIES:
                text = np.array2string(matrix, max_line_width=110, precision=5, suppress_small=True, prefix=title)
                lines.append(title + text)
        if self.counts is not None and self.counts.size > SHOWN_ENTRIES:
            n_cells, n_genes = self.counts.shape
            lines.append(f"the counts are {n_cells} cells x {n_genes} genes")
        lines.append(f"replay  {self.replay}")
        return f"{self.name:20}{self._verdict}\n" + textwrap.indent("\n".join(lines), "    ")

    @property
    def _verdict(self) -> str:
        if self.fails:
            return self.status.upper()
        if self.owed or self.status == "does not apply":
            return self.status
        return f"not claimed ({self.status})"


@dataclass(frozen=True)
class Report:
    """What `check` found. Printing it shows every finding, with its counterexample.

    Attributes
    ----------
    method : str
        The method's name.
    findings : dict of str to Finding
        By property. A control method is exempt, and has none.

    Examples
    --------
    >>> import vstbench as vb
    >>> from vstbench import testing
    >>> print(testing.check("log1p", "finite,zeros", counts=[[1, 0], [2, 1]]))
    finite              holds                   on 1 input
    zeros               holds                   on 1 input
    <BLANKLINE>
    log1p has what is required of it and what it claims.
    """

    method: str
    findings: dict[str, Finding]

    @property
    def passed(self) -> bool:
        """Whether no required or claimed property is broken or untested."""
        return not any(finding.fails for finding in self.findings.values())

    def __str__(self) -> str:
        if not self.findings:
            return f"{self.method} is a control, and so exempt from the checks."
        failed = [name for name, finding in self.findings.items() if finding.fails]
        if failed:
            ending = f"{self.method} fails {', '.join(failed)}."
        else:
            ending = f"{self.method} has what is required of it and what it claims."
        return "\n".join([*map(str, self.findings.values()), "", ending])


def check(
    method: MethodLike,
    properties: Names | None = None,
    *,
    claims: Names = (),
    counts: CountsLike | None = None,
    examples: int = EXAMPLES,
    seed: int = 0,
) -> Report:
    """Test a method's properties, by default all, on generated counts or on the `counts` that are given.

    It leaves no files behind, and Hypothesis's settings as they were.

    Parameters
    ----------
    method : str, Method, function or transformer
        A spec, a `Method`, a function of the counts, or an object with `fit` and `transform`.
    properties : str or iterable of str, optional
        Which to test, such as `"finite,order"`.
    claims : str or iterable of str
        Optional properties to require, beside those that the method declares.
    counts : array-like of shape (cells, genes), optional
        One matrix of whole counts to test, in place of generated ones. `stable_variance` always draws its null.
    examples : int
        How many small matrices to generate for each property. A fifth as many larger ones follow.
    seed : int
        The seed of the generated counts, and of the method.

    Returns
    -------
    Report
        A finding for each property. A broken one raises nothing.

    Examples
    --------
    >>> import vstbench as vb
    >>> from vstbench import testing
    >>> def centred(counts):
    ...     return counts - counts.mean(axis=0)
    >>> report = testing.check(centred, "zeros", claims="zeros")
    >>> print(report.passed, report.findings["zeros"].status)
    False broken
    """
    at_least(1).check("examples", examples)
    at_least(0).check("seed", seed)
    seeded = make_method(method).seeded(seed)
    names = list(ALL) if properties is None else _names(properties)
    chosen = [named("property", name, ALL) for name in names]
    known_claims = {claim: claim for claim in CLAIMS}
    checker = _Checker(
        spec=method if isinstance(method, str) else None,
        subject=subject_of(seeded),
        claimed=[named("claim", name, known_claims) for name in _claimed(seeded, claims)],
        counts=None if counts is None else _whole_counts(counts),
        examples=examples,
        seed=seed,
    )
    if seeded.is_control:
        return Report(method_label(method), {})
    return Report(method_label(method), {finding.name: finding for finding in checker.findings(chosen)})


def assert_conforms(
    method: MethodLike,
    properties: Names | None = None,
    *,
    claims: Names = (),
    counts: CountsLike | None = None,
    examples: int = EXAMPLES,
    seed: int = 0,
) -> None:
    """Raise an `AssertionError`, with the counterexamples, if a required or claimed property is broken.

    Parameters
    ----------
    method : str, Method, function or transformer
        As for `check`.
    properties : str or iterable of str, optional
        Which to test. By default, those that are required or claimed.
    claims, counts, examples, seed
        As for `check`.

    Examples
    --------
    >>> import vstbench as vb
    >>> import numpy as np
    >>> from vstbench import testing
    >>> testing.assert_conforms(np.sqrt, claims="order,zeros", examples=5)
    >>> testing.assert_conforms(np.exp, "zeros", claims="zeros")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    AssertionError: ...
    """
    if properties is None:
        properties = _owed(method, claims)
    report = check(method, properties, claims=claims, counts=counts, examples=examples, seed=seed)
    if not report.passed:
        failures = [str(finding) for finding in report.findings.values() if finding.fails]
        raise AssertionError("\n".join([report.method, *failures]))


def parametrize_with_checks(
    methods: Iterable[MethodLike],
    *,
    claims: Names = (),
    counts: CountsLike | None = None,
    examples: int = EXAMPLES,
    seed: int = 0,
) -> "pytest.MarkDecorator":  # noqa: UP037 (a signature must be readable without pytest)
    """A pytest decorator for a test `(method, check)` that calls `check(method)`: one case for each owed property.

    Parameters
    ----------
    methods : iterable of str, Method, function or transformer
        The methods to test.
    claims, counts, examples, seed
        As for `check`, and the same for every method.

    Returns
    -------
    pytest.MarkDecorator
        Its cases are named after the method and the property, as in `pearson-finite`.

    Examples
    --------
    >>> import vstbench as vb
    >>> from vstbench import testing
    >>> @testing.parametrize_with_checks(["pearson"], examples=20)
    ... def test_conformance(method, check):
    ...     check(method)
    >>> test_conformance.pytestmark[0].args[1][0].id
    'pearson-finite'
    """
    import pytest

    cases = []
    for method in methods:
        for name in _owed(method, claims):
            test = partial(
                assert_conforms, properties=[name], claims=claims, counts=counts, examples=examples, seed=seed
            )
            cases.append(pytest.param(method, test, id=f"{method_label(method)}-{name}"))
    return pytest.mark.parametrize(("method", "check"), cases)


@dataclass(frozen=True)
class _Checker:
    #: The method as text, if it was given so: the command line can then replay a finding.
    spec: str | None
    subject: Subject
    claimed: list[str]
    counts: Ints | None
    examples: int
    seed: int

    def findings(self, properties: Iterable[Property]) -> Iterator[Finding]:
        is_random = False
        for prop in properties:
            owed = prop.is_owed(self.claimed)
            if prop.kind == "with a fit" and not self.subject.has_stored_fit:
                yield Finding(prop.name, False, "does not apply", "it has no stored fit for new cells")
            elif is_random and prop.name in COMPARING:
                yield Finding(prop.name, owed, "untested", "it compares two calls, which differ anyway")
            else:
                finding = self._finding(prop, owed)
                if prop.name == "deterministic" and finding.status == "broken":
                    is_random = True
                yield finding

    def _finding(self, prop: Property, owed: bool) -> Finding:
        search = Search(partial(prop.test, self.subject), self._smallest, blames_crashes=prop.name == "finite")
        if prop.name == STABLE:
            search.attempt(null_counts(self.seed))
        elif self.counts is not None:
            search.attempt(self.counts)
        else:
            search.explore(self.examples, self.seed)

        if search.found is not None:
            counts, violation = search.found
            return Finding(
                name=prop.name,
                owed=owed,
                status="broken",
                detail=violation.detail,
                counts=counts,
                values=violation.values,
                replay=self._replay(prop.name, counts),
            )
        if not search.accepted:
            return Finding(prop.name, owed, "untested", f"no input gave values; the last: {search.refusal}")
        inputs = "input" if search.accepted == 1 else "inputs"
        return Finding(prop.name, owed, "holds", f"on {search.accepted} {inputs}")

    @property
    def _smallest(self) -> tuple[int, int]:
        smallest = self.subject.method.smallest
        if np.shape(smallest) != (2,):
            raise InputError(f"smallest must be (cells, genes), not {smallest!r}")
        for size in smallest:
            at_least(1).check("each side of smallest", size)
        return smallest[0], smallest[1]

    def _replay(self, name: str, counts: Ints) -> str:
        """A command for a spec, and otherwise a call."""
        options = self._replay_options(name, counts)
        if self.spec is not None:
            words = ["vstbench", "check", self.spec, "--property", name]
            for key, value in options.items():
                words += [f"--{key}", value]
            return shlex.join(words)
        arguments = ["method", repr(name)]
        for key, value in options.items():
            arguments.append(f"{key}={value!r}" if key == "claims" else f"{key}={value}")
        return f"vstbench.testing.check({', '.join(arguments)})"

    def _replay_options(self, name: str, counts: Ints) -> dict[str, str]:
        """Generated counts that are too large to show are found again by the same search."""
        options = {}
        if name in self.claimed and name not in self.subject.method.claims:
            options["claims"] = name
        were_given = self.counts is not None and name != STABLE
        if were_given or counts.size <= SHOWN_ENTRIES:
            options["counts"] = json.dumps(counts.tolist(), separators=(",", ":"))
        elif self.examples != EXAMPLES:
            options["examples"] = str(self.examples)
        if self.seed:
            options["seed"] = str(self.seed)
        return options


def _names(names: Names) -> list[str]:
    return specs.split(names) if isinstance(names, str) else list(names)


def _claimed(method: Method, claims: Names) -> list[str]:
    return [*_names(method.claims), *_names(claims)]


def _owed(method: MethodLike, claims: Names) -> list[str]:
    claimed = _claimed(make_method(method), claims)
    return [name for name, prop in ALL.items() if prop.is_owed(claimed)]


def _whole_counts(counts: CountsLike) -> Ints:
    checked = as_counts(counts)
    refuse_empty_cells(checked)
    checked.require_whole("the properties are tested on a matrix")
    return checked.toarray().astype(np.int64)
