"""From bins to a frame: counters, angles, held values and stops. No row depends on a later one."""

import re

import numpy as np

from tagwatch.data.binning import Bins, check_size
from tagwatch.data.recipe import Recipe
from tagwatch.data.running import running_rows
from tagwatch.errors import DataError
from tagwatch.frame import SECOND, Floats, Frame, Integers

# What historians write in place of a reading. Any other word in a tag with no number at all is a mistake.
_STATUS_WORDS = re.compile(
    r"bad|no.?(data|sample|value|result)|time.?out|fail|err|invalid|missing|null|none|nan|n/?a\b|inf|off.?line"
    r"|shut.?down|comm|connect|scan|config|created|range|service|quality|unknown|uncertain|^\W*$|^#",
    re.IGNORECASE,
)


def finish(recipe: Recipe, bins: Bins, until: int | None = None) -> Frame:
    """`until` is where the known past ends; with an explicit `hold`, rows are made up to there."""
    time, values = bins.time, bins.values
    complete = not np.isnan(values).any()
    if not complete and not recipe.text_tags:
        empty = np.isnan(values).all(axis=1)
        if empty.any():
            bins.tally.removed["no readings"] += int(empty.sum())
            time, values = time[~empty], values[~empty]
    if recipe.fill and len(time):
        time, values = _add_empty_bins(recipe, time, values, until)
    if recipe.counters or recipe.angles or recipe.fill or (not complete and recipe.hold.any()):
        values = values.copy() if values is bins.values else values
        for column in recipe.counters:
            values[:, column] = _rise_per_second(time, values[:, column], recipe)
        for column, origin in recipe.angles.items():
            values[:, column] = (values[:, column] - origin) % 360 + origin
        _hold(time, values[:, : len(recipe.tags)], recipe.hold)
    running = running_rows(recipe, time, values)
    kept = np.ascontiguousarray(values[:, : len(recipe.kept)])
    return Frame(
        time, recipe.kept, kept, running, dict(zip(recipe.text_tags, bins.text, strict=True)), bins.timed
    )


def refuse_text(recipe: Recipe, bins: Bins) -> None:
    """A tag that holds only text is not a dead sensor: it was given to the wrong detector."""
    for column, word in bins.tally.unreadable:
        if not _STATUS_WORDS.search(word) and np.isnan(bins.values[:, column]).all():
            raise DataError(
                f"the tag {recipe.tags[column]!r} holds text such as {word!r} and no numbers; "
                "take it out of tags, or give codes and events to the sequence detector"
            )


def _add_empty_bins(
    recipe: Recipe, time: Integers, values: Floats, until: int | None
) -> tuple[Integers, Floats]:
    step = recipe.resolution or 1
    end = time[-1] + step if until is None else max(until, time[-1] + step)
    lengths = np.minimum(np.diff(time, append=end) // step, recipe.fill // step + 1)
    places = np.cumsum(lengths) - lengths
    rows = int(lengths.sum())
    check_size(rows, values.shape[1])
    filled = np.full((rows, values.shape[1]), np.nan)
    filled[places] = values
    return np.repeat(time - places * step, lengths) + np.arange(rows) * step, filled


def _rise_per_second(time: Integers, counter: Floats, recipe: Recipe) -> Floats:
    rows = np.flatnonzero(~np.isnan(counter))
    rise, elapsed = np.diff(counter[rows]), np.diff(time[rows])
    rate = np.full(len(time), np.nan)
    # A counter that falls was reset, and what it counted in that row is unknown.
    rate[rows[1:]] = np.where((rise >= 0) & (elapsed <= recipe.memory), rise / (elapsed / SECOND), np.nan)
    return rate


def _hold(time: Integers, values: Floats, limits: Integers) -> None:
    missing = np.isnan(values)
    for column in np.flatnonzero(missing.any(axis=0) & (limits > 0)):
        last = np.maximum.accumulate(np.where(missing[:, column], 0, np.arange(len(time))))
        values[:, column] = np.where(time - time[last] <= limits[column], values[last, column], np.nan)
