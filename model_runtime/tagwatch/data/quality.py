"""The data-quality report that is kept with a model."""

from collections import Counter
from typing import Any

import numpy as np

from tagwatch.data.binning import Bins
from tagwatch.frame import SECOND, Floats, Frame, Integers, format_time

_FROZEN_ROWS = 30


def report(frame: Frame, bins: Bins, max_gap: int | None) -> dict[str, Any]:
    """`frame` holds the rows that are trained on, and `bins` what they were made from."""
    unreadable: list[Counter[str]] = [Counter() for _ in frame.tags]
    for (column, word), count in bins.tally.unreadable.items():
        if column < len(frame.tags):
            unreadable[column][word] = count
    tags = {tag: _describe(frame.values[:, index], unreadable[index]) for index, tag in enumerate(frame.tags)}
    for tag, text in frame.text.items():
        missing = sum(value is None for value in text)
        tags[tag] = _describe(np.empty(0), Counter()) | {"missing": missing, "dead": missing == len(text)}
    return {
        "rowsRead": bins.tally.rows,
        "rows": len(frame),
        "removed": {reason: count for reason, count in bins.tally.removed.items() if count},
        "gaps": _gaps(
            bins.time if frame.text else bins.time[~np.isnan(bins.values).all(axis=1)], max_gap, frame.timed
        ),
        "tags": tags,
    }


def _describe(column: Floats, unreadable: Counter[str]) -> dict[str, Any]:
    column = np.ascontiguousarray(column)
    missing = np.isnan(column)
    readings = column[~missing] if missing.any() else column
    moved = readings[1:] != readings[:-1]
    still_rows = len(moved) - np.count_nonzero(moved)
    constant = len(readings) > 0 and bool(still_rows == len(moved))
    # A valve or a set point always stands still for long. Frozen is a tag that usually does not.
    frozen = 0
    if not constant and still_rows + 1 >= _FROZEN_ROWS:
        repeats = np.diff(np.flatnonzero(moved), prepend=-1, append=len(moved))
        frozen = int(repeats[repeats >= _FROZEN_ROWS * np.median(repeats)].sum())
    outages = np.diff(np.flatnonzero(~missing), prepend=-1, append=len(column)) - 1 if missing.any() else [0]
    return {
        "missing": int(missing.sum()),
        "longestMissing": int(np.max(outages)),
        "invalid": unreadable.total(),
        "invalidValues": dict(unreadable.most_common(5)),
        "frozen": frozen,
        "constant": constant,
        "dead": len(readings) == 0,
    }


def _gaps(time: Integers, max_gap: int | None, timed: bool) -> dict[str, Any]:
    steps = np.diff(time)
    gaps = np.flatnonzero(steps > (max_gap or 10 * max(np.median(steps), 1))) if len(steps) else steps
    if not len(gaps):
        return {"count": 0}
    longest = int(steps.argmax())
    return {
        "count": len(gaps),
        "longestSeconds": int(steps[longest]) / SECOND,
        "longestAfter": format_time(int(time[longest]), timed),
    }
