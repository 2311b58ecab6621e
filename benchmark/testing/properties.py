"""What must or may hold of a transform. Each is a function of the counts alone, so those replay it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from vstbench.datasets.base.compute import Bools, Floats, Ints
from vstbench.datasets.base.errors import BadResult, InputError, one_line
from vstbench.datasets.counts.matrix import Counts
from vstbench.testing.strategies import DTYPES, LAYOUTS, Matrix, fitting_dtypes
from vstbench.testing.subjects import Output, Subject

TOLERANCE = 1e-6
NARROW_TOLERANCE = 1e-3
#: How many rounding errors may add up in a value.
ROUNDINGS = 16
#: How many cells are transformed without the others.
ALONE = 3
#: What the counts of the first and of the last cell are multiplied by.
FACTORS = (2, 10)


class Violation(NamedTuple):
    detail: str
    values: Floats | None = None


@dataclass(frozen=True)
class Property:
    kind: Literal["required", "with a fit", "optional"]
    test: Callable[[Subject, Ints], Violation | None]

    @property
    def name(self) -> str:
        return self.test.__name__

    def is_owed(self, claimed: list[str]) -> bool:
        return self.kind != "optional" or self.name in claimed


def finite(subject: Subject, counts: Ints) -> Violation | None:
    """Every value is a finite number, and nothing is raised but a refusal."""
    values = subject.values(counts).values
    place = _first(~np.isfinite(values))
    if place is not None:
        return Violation(f"{_describe(place)} is {values[place]}", values)
    if not subject.has_stored_fit:
        return None
    try:
        model = subject.fit(subject.usual(counts))
        values = subject.transform(model, subject.usual(counts + 1)).values
    except BadResult as error:
        return Violation(f"{error} for a query of these counts plus 1")
    except InputError:
        return None
    place = _first(~np.isfinite(values))
    if place is not None:
        return Violation(f"{_describe(place)} is {values[place]} in a query of these counts plus 1", values)
    return None


def input_unchanged(subject: Subject, counts: Ints) -> Violation | None:
    """The caller's matrix is the same afterwards."""
    subject.values(counts)  # so that a refusal of these counts is not suppressed below
    for form, data in [("counts", subject.usual(counts)), *_stored(counts)]:
        before = deepcopy(_contents(data))
        with suppress(Exception):
            subject.fit_transform(data)
        with suppress(Exception):
            if subject.has_stored_fit:
                subject.transform(subject.fit(data), data)
        if not all(map(np.array_equal, before, _contents(data), strict=True)):
            return Violation(f"it changed the {form} that it was given")
    return None


def storage(subject: Subject, counts: Ints) -> Violation | None:
    """Every layout and dtype gives the same values. A function may raise on those that it does not take."""
    expected = _finite(subject.values(counts))
    for form, data in _stored(counts):
        try:
            other = subject.fit_transform(data)
        except Exception as error:
            if subject.checks_its_input:
                return Violation(f"as {form} it raised {one_line(error)}")
            continue
        violation = _difference(expected, other, f"as {form}")
        if violation and not subject.checks_its_input and data.dtype != np.float64:
            # NumPy works on a narrow dtype in a narrow float, which is imprecise, but no fault.
            narrow_float = np.result_type(data.dtype, np.float16)
            precision = max(other.precision, float(np.finfo(narrow_float).eps))
            allowed = ROUNDINGS * _sensitivity(subject, counts, expected, precision)
            other = other._replace(precision=precision)
            violation = _difference(expected, other, f"as {form}", tolerance=NARROW_TOLERANCE, beyond=allowed)
        if violation:
            return violation
    return None


def deterministic(subject: Subject, counts: Ints) -> Violation | None:
    """With its seed set, it gives the same values twice."""
    first = _finite(subject.values(counts))
    second = subject.values(counts)
    return _difference(first, second, "a second time", tolerance=0)


def fit_then_transform(subject: Subject, counts: Ints) -> Violation | None:
    """Fitting and then transforming gives the values of both at once."""
    model = subject.fit(subject.usual(counts))
    apart = subject.transform(model, subject.usual(counts))
    return _difference(_finite(subject.values(counts)), apart, "after a separate fit")


def cells_independent(subject: Subject, counts: Ints) -> Violation | None:
    """Under a stored fit, a cell's values do not depend on the other cells of the query."""
    model = subject.fit(subject.usual(counts))
    fewest = subject.method.smallest[0]
    together = _finite(subject.transform(deepcopy(model), subject.usual(counts)))  # in case a query leaves a trace
    for start in range(len(counts) - fewest + 1)[-ALONE:]:
        cells = slice(start, start + fewest)
        alone = subject.transform(deepcopy(model), subject.usual(counts[cells]))
        values = together.values.copy()
        values[cells] = alone.values
        violation = _difference(together, alone._replace(values=values), "when it is transformed without the others")
        if violation:
            return violation
    return None


def order(subject: Subject, counts: Ints) -> Violation | None:
    """Within a cell, a higher count never gets a lower value."""
    values, modelled, precision = _finite(subject.values(counts))
    genes = np.flatnonzero(modelled)
    y = counts[:, genes]
    z = values[:, genes]
    slack = max(1e-9, ROUNDINGS * precision) * np.abs(z).max(axis=1, initial=0)[:, None, None] + 1e-12
    # Cells by genes by genes.
    has_higher_count = y[:, :, None] > y[:, None]
    has_lower_value = z[:, :, None] < z[:, None] - slack
    place = _first(has_higher_count & has_lower_value)
    if place is None:
        return None
    cell = place[0]
    high = genes[place[1]]
    low = genes[place[2]]
    detail = (
        f"in cell {cell}, genes {high} and {low} have the counts {counts[cell, high]:.6g} > {counts[cell, low]:.6g} "
        f"but the values {values[cell, high]:.6g} < {values[cell, low]:.6g}"
    )
    return Violation(detail, values)


def zeros(subject: Subject, counts: Ints) -> Violation | None:
    """A zero count gets the value 0."""
    values = _finite(subject.values(counts)).values
    place = _first((counts == 0) & (values != 0))
    if place is not None:
        return Violation(f"{_describe(place)} has no counts, but the value {values[place]:.6g}", values)
    return None


def depth_invariant(subject: Subject, counts: Ints) -> Violation | None:
    """Multiplying a cell's counts changes no value; under the stored fit, if there is one."""
    expected = _finite(subject.values(counts))
    model = subject.fit(subject.usual(counts)) if subject.has_stored_fit else None
    for cell, factor in zip((0, len(counts) - 1), FACTORS, strict=True):
        scaled = counts.copy()
        scaled[cell] *= factor
        other = subject.values(scaled) if model is None else subject.transform(model, subject.usual(scaled))
        violation = _difference(expected, other, f"with {factor} times the counts in cell {cell}")
        if violation:
            return violation
    return None


def equivariant(subject: Subject, counts: Ints) -> Violation | None:
    """Reordering the cells and the genes reorders the values alike."""
    expected = _finite(subject.values(counts))
    reorderings: dict[str, Callable[[Ints], Ints]] = {"reversed": np.flip, "rotated by one": partial(np.roll, shift=1)}
    for how, reorder in reorderings.items():
        cells = reorder(np.arange(counts.shape[0]))
        genes = reorder(np.arange(counts.shape[1]))
        reordered = subject.values(counts[np.ix_(cells, genes)])
        restored = Output(
            values=reordered.values[np.ix_(cells.argsort(), genes.argsort())],
            modelled=reordered.modelled[genes.argsort()],
            precision=reordered.precision,
        )
        violation = _difference(expected, restored, f"with the cells and the genes {how}")
        if violation:
            return violation
    return None


PROPERTIES = {
    prop.name: prop
    for prop in [
        Property("required", finite),
        Property("required", input_unchanged),
        Property("required", deterministic),
        Property("required", storage),
        Property("with a fit", fit_then_transform),
        Property("with a fit", cells_independent),
        Property("optional", order),
        Property("optional", zeros),
        Property("optional", depth_invariant),
        Property("optional", equivariant),
    ]
}


def _finite(output: Output) -> Output:
    """A value that is not finite is one fault, and not another of each property."""
    if not np.isfinite(output.values).all():
        raise InputError("the values are not finite")
    return output


def _difference(
    expected: Output, other: Output, how: str, tolerance: float = TOLERANCE, beyond: float = 0
) -> Violation | None:
    """The first value that differs by more than `tolerance` of the largest, or than rounding, plus `beyond`."""
    genes = np.flatnonzero(expected.modelled != other.modelled)
    if len(genes):
        return Violation(f"gene {genes[0]} is modelled in only one of two calls: plainly, and {how}", expected.values)
    rounding = ROUNDINGS * max(expected.precision, other.precision)
    slack = max(tolerance, rounding) * max(np.abs(expected.values).max(), 1)
    agrees = np.abs(expected.values - other.values) <= slack + beyond  # which a NaN does not
    place = _first(~agrees)
    if place is None:
        return None
    detail = f"{_describe(place)} is {expected.values[place]:.7g}, but {other.values[place]:.7g} {how}"
    return Violation(detail, expected.values)


def _sensitivity(subject: Subject, counts: Ints, expected: Output, precision: float) -> float:
    """How far the values move when the counts are wrong by a rounding error, as a z-score's can a long way."""
    errors = np.random.default_rng(0).uniform(-precision, precision, (ROUNDINGS, *counts.shape))
    try:
        return max(np.abs(subject.values(counts * (1 + error)).values - expected.values).max() for error in errors)
    except Exception:
        return 0


def _stored(counts: Ints) -> Iterator[tuple[str, Matrix]]:
    """Each layout, and each dtype both dense and sparse."""
    forms = [(layout, DTYPES[0]) for layout in LAYOUTS]
    forms += [(layout, dtype) for dtype in fitting_dtypes(counts)[1:] for layout in ("dense", "csr")]
    for layout, dtype in forms:
        yield f"{layout} {dtype} counts", LAYOUTS[layout](counts.astype(dtype))


def _contents(data: Counts | Matrix) -> list[Any]:
    if isinstance(data, Counts):
        return [data.toarray(), data.depth, data.gene_totals, *data.profile, data.obs.columns, data.var.columns]
    return [data if isinstance(data, np.ndarray) else data.toarray()]


def _first(mask: Bools) -> tuple[int, ...] | None:
    """The index of the first True, if there is one."""
    places = np.argwhere(mask)
    return tuple(places[0]) if len(places) else None


def _describe(place: tuple[int, ...]) -> str:
    cell, gene = place
    return f"cell {cell}, gene {gene}"
