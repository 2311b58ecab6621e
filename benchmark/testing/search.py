"""Looking for counts that break a property, and making them as small as can be."""

import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import seed as seeded
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir, storage_directory
from hypothesis.errors import Unsatisfiable

from vstbench.datasets.base.compute import Ints
from vstbench.datasets.base.errors import BadResult, InputError, log, one_line
from vstbench.testing.properties import Violation
from vstbench.testing.strategies import count_arrays, simulated_arrays

#: A slow method, such as an external one, gets fewer examples and less shrinking.
SECONDS = 20
SHRINKS = 2000

_HOME_LOCK = threading.Lock()


@dataclass
class Search:
    """The search for one property. `found` has the smallest counts so far that break it."""

    test: Callable[[Ints], Violation | None]
    #: The fewest cells and genes that the method takes.
    smallest: tuple[int, int]
    #: Whether a crash breaks this property; otherwise it counts as a refusal, since `finite` reports it.
    blames_crashes: bool
    #: How many inputs gave values, and why the last of the others did not.
    accepted: int = 0
    refusal: str = ""
    found: tuple[Ints, Violation] | None = None
    _deadline: float = field(default_factory=lambda: time.monotonic() + SECONDS)

    def attempt(self, counts: Ints) -> bool:
        """Whether these counts break the property."""
        try:
            with _quietly():
                violation = self.test(counts.copy())
        except (Exception, SystemExit) as error:
            is_refusal = isinstance(error, InputError) and not isinstance(error, BadResult)
            if is_refusal or not self.blames_crashes:
                self.refusal = one_line(error)
                return False
            violation = Violation(one_line(error) if isinstance(error, BadResult) else f"it raised {one_line(error)}")
        self.accepted += 1
        if violation is not None:
            self.found = counts, violation
        return violation is not None

    def explore(self, examples: int, seed: int) -> None:
        """Try small arbitrary arrays and then larger simulated ones, and shrink the first that breaks the property."""
        cells, genes = self.smallest
        small = count_arrays(min_cells=cells, min_genes=genes)
        large = simulated_arrays(min_cells=max(cells, 30), min_genes=max(genes, 40))
        for strategy, number in [(small, examples), (large, max(examples // 5, 1))]:
            for counts in _examples(strategy, number, seed):
                if self.attempt(counts):
                    self._shrink()
                    return
                if self.accepted and time.monotonic() > self._deadline:
                    return

    def _shrink(self) -> None:
        """Take the first smaller matrix that still breaks the property, until none does.

        Hypothesis shrinks its draws, not the matrix. On the rank reversals of `pearson` and `standardised` it stops at
        2 x 3 with counts of up to 30, where this reaches 2 x 2 or 2 x 3 with counts of at most 2, in about the same
        time. For `sctransform_v1` it needs 9 to 26 s to reach 3 x 14 or larger, and this 1 to 3 s to reach 2 x 10.
        Nor can Hypothesis bring a simulated array under 30 x 40.
        """
        self._deadline = time.monotonic() + SECONDS
        attempts_left = SHRINKS
        while self.found is not None:
            for counts in islice(self._smaller(self.found[0]), attempts_left):
                attempts_left -= 1
                if time.monotonic() > self._deadline:
                    return
                if counts.any(axis=1).all() and self.attempt(counts):
                    break
            else:
                return

    def _smaller(self, counts: Ints) -> Iterator[Ints]:
        """The boldest changes first: fewer cells, fewer genes, all counts divided, and then one count lowered."""
        for axis, least in enumerate(self.smallest):
            yield from _with_a_part_deleted(counts, axis, least)
        for divisor in (100, 10, 2):
            if counts.max() >= divisor:
                yield -(-counts // divisor)  # rounded up, so that no count becomes 0
        yield from _with_one_count_lowered(counts)


def _with_a_part_deleted(counts: Ints, axis: int, least: int) -> Iterator[Ints]:
    """Without each half, then each quarter, and so on, as long as `least` rows or columns are left."""
    length = counts.shape[axis]
    size = min(length // 2, length - least)
    while size > 0:
        for start in range(0, length, size):
            yield np.delete(counts, slice(start, start + size), axis)
        size //= 2


def _with_one_count_lowered(counts: Ints) -> Iterator[Ints]:
    """From the largest count down, each is tried at 0, 1, a half of itself, three quarters, and so on."""
    places = [tuple(place) for place in np.argwhere(counts)]
    for place in sorted(places, key=lambda place: -counts[place]):
        count = int(counts[place])
        fractions = [count - (count >> shift) for shift in range(count.bit_length())]
        for lower in sorted({0, 1, *fractions} - {count}):
            lowered = counts.copy()
            lowered[place] = lower
            yield lowered


@contextmanager
def _quietly() -> Iterator[None]:
    """Odd inputs draw many notices, which would bury the findings."""
    was_disabled = log.disabled
    log.disabled = True
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield
    finally:
        log.disabled = was_disabled


@contextmanager
def _temporary_hypothesis_home() -> Iterator[None]:
    """Even without a database, Hypothesis writes caches, by default to `.hypothesis` in the working directory."""
    with _HOME_LOCK, tempfile.TemporaryDirectory() as folder:
        previous = storage_directory(intent_to_write=False).path
        set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            set_hypothesis_home_dir(previous)


def _examples(strategy: st.SearchStrategy[Ints], number: int, seed: int) -> list[Ints]:
    drawn: list[Ints] = []

    @seeded(seed)
    @settings(
        max_examples=number,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        derandomize=False,
    )
    @given(strategy)
    def draw(counts: Ints) -> None:
        drawn.append(counts)

    with _temporary_hypothesis_home(), suppress(Unsatisfiable):
        draw()
    return drawn
