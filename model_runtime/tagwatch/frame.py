"""Prepared rows: what the data layer makes and every detector reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Array = NDArray[Any]

SECOND = 10**9


@dataclass(frozen=True, slots=True)
class Frame:
    time: Integers  # nanoseconds since 1970 in UTC, ascending; only text events may share a time
    tags: tuple[str, ...]
    values: Floats  # rows by tags; NaN is a missing reading
    running: Flags
    text: Mapping[str, Array] = field(default_factory=dict)  # object arrays of str; None is missing
    timed: bool = True  # False when the data has no times: row n then stands at n seconds

    def __len__(self) -> int:
        return len(self.time)

    def take(self, rows: slice | Array) -> "Frame":
        text = {name: column[rows] for name, column in self.text.items()}
        return Frame(self.time[rows], self.tags, self.values[rows], self.running[rows], text, self.timed)

    def between(self, start: int | None, end: int | None) -> "Frame":
        """The rows from `start` up to, but not including, `end`."""
        first = 0 if start is None else int(np.searchsorted(self.time, start))
        last = len(self) if end is None else int(np.searchsorted(self.time, end))
        return self.take(slice(first, last))


def concatenate(frames: Sequence[Frame]) -> Frame:
    first = frames[0]
    return Frame(
        np.concatenate([frame.time for frame in frames]),
        first.tags,
        np.concatenate([frame.values for frame in frames]),
        np.concatenate([frame.running for frame in frames]),
        {name: np.concatenate([frame.text[name] for frame in frames]) for name in first.text},
        first.timed,
    )


def format_time(time: int, timed: bool = True) -> str:
    """An RFC 3339 time in UTC, or the row number where the data has no times."""
    if not timed:
        return str(time // SECOND)
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=int(time) // 1000)
    return moment.isoformat().replace("+00:00", "Z")
