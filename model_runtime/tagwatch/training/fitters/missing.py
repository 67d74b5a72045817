"""How far off a model's expectations can be when an input is missing: a dead sensor must not alarm.

A missing reading is filled in along a straight line from the others. Where the true relation is curved,
that is far out at the ends of the range, however well it does on average.
"""

from collections.abc import Callable

import numpy as np

from tagwatch.frame import Array, Floats

_SAMPLE = 2048
_MOST_TRIED = 16  # rows for each input


def worst_squared_shift(
    inputs: Floats, precision: Array, predict: Callable[[Floats], Array], budget: int
) -> Array:
    """Inputs by targets, found by filling in each input on the rows where that goes most wrong.

    `inputs` are standardised and complete. `predict` is given about `budget` rows, twice.
    """
    sample, width = inputs[:: max(len(inputs) // _SAMPLE, 1)], inputs.shape[1]
    errors = sample @ precision / np.diagonal(precision)
    tried = min(max(budget // width, 1), _MOST_TRIED, len(sample))
    rows = np.argpartition(-np.abs(errors), tried - 1, axis=0)[:tried].ravel()
    columns = np.tile(np.arange(width), tried)
    filled = sample[rows]
    filled[np.arange(len(rows)), columns] -= errors[rows, columns]
    shifts = (predict(filled) - predict(sample[rows])).reshape(tried, width, -1)
    worst: Array = (shifts**2).max(axis=0).astype(np.float32)
    return worst
