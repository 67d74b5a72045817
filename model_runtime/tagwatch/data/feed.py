"""Following one machine's source: each poll asks only for readings that no finished row has used."""

from dataclasses import replace

import numpy as np

from tagwatch.data.binning import Bins, Read, collect
from tagwatch.data.preparation import finish
from tagwatch.data.recipe import recipe_for
from tagwatch.data.source import Query, Source
from tagwatch.frame import SECOND, Frame
from tagwatch.spec.machine import Machine

_LONGEST_WAIT = 7 * 86_400 * SECOND


class Feed:
    def __init__(self, source: Source, start: int, lateness: int, patience: int) -> None:
        """A row waits `lateness` for its readings. A silent source has `patience` to fill in its gap."""
        self._patience = min(patience, _LONGEST_WAIT)
        self._running_column = source.running_column
        self._lateness = lateness
        self._next = start  # the earliest time that a new row can have
        self._earlier: Bins | None = None  # the bins before that which later rows still depend on
        self._spacing = 0
        self._measured: set[int] = set()

    def query(self, machine: Machine, now: int) -> Query | None:
        """None while no further row can be finished."""
        recipe = recipe_for(machine.spec, self._running_column)
        if recipe.floor(now - self._lateness) <= self._next:
            return None
        start = self._next if self._earlier else recipe.floor(self._next - recipe.lead_in)
        return replace(recipe.query(machine.name, start, now, every_tag=False), measured=self._measured)

    def advance(self, machine: Machine, query: Query, read: Read) -> Frame:
        """The rows that the answer finishes: the very rows that preparing the whole history would give."""
        assert query.end is not None
        recipe = recipe_for(machine.spec, self._running_column)
        bins = collect(recipe, read, query.start, query.end)
        self._spacing = bins.spacing or self._spacing
        until = recipe.floor(query.end - self._lateness)
        if bins.newest is not None and not recipe.fill and recipe.resolution:
            # The source may lag the clock, as an hourly export does. Its last bin waits until it is full.
            until = min(until, recipe.floor(bins.newest + self._spacing))
        known = _join(self._earlier, _between(bins, query.start, until))
        frame = finish(recipe, known, until).between(self._next, until)
        if len(frame):
            self._next = int(frame.time[-1]) + (recipe.resolution or 1)
        self._next = max(self._next, recipe.floor(until - self._patience))
        self._earlier = _between(known, recipe.floor(self._next - recipe.lead_in), self._next)
        return frame


def _between(bins: Bins, start: int | None, end: int) -> Bins:
    """A copy, so that a long answer is not kept alive by its last few rows."""
    rows = np.arange(*np.searchsorted(bins.time, (start or 0, end)))
    return Bins(bins.time[rows], bins.values[rows], [column[rows] for column in bins.text])


def _join(earlier: Bins | None, later: Bins) -> Bins:
    if earlier is None or not len(earlier.time):
        return later
    return Bins(
        np.concatenate((earlier.time, later.time)),
        np.concatenate((earlier.values, later.values)),
        [np.concatenate(parts) for parts in zip(earlier.text, later.text, strict=True)],
    )
