"""What a load beyond anything in training can explain, and what it cannot.

Beyond their trained ranges the curves are flat. Under a new load, a tag would go on along their slopes.
"""

import bottleneck as bn
import numpy as np

from tagwatch.detectors.measures import DEPARTURE_ROWS, FORECAST_ROWS, known, less_leeway
from tagwatch.detectors.relations import Relations
from tagwatch.frame import Flags, Floats

_FEWEST_TAGS = 3  # beyond their ranges at once; two may well be one fault
_LEEWAY = 0.5  # of a new load's effect, by which a straight line may misjudge it


def under_new_load(relations: Relations, recent: Floats) -> Flags:
    """`recent` has the standardised inputs, and starts with `FORECAST_ROWS` rows that get no result."""
    lately = bn.move_max(known(relations.overshoot(recent)), DEPARTURE_ROWS, axis=0)[FORECAST_ROWS:]
    loaded: Flags = (lately > 0).sum(axis=1) >= _FEWEST_TAGS
    return loaded


def unexplained(relations: Relations, slopes: Floats, inputs: Floats, actual: Floats) -> Floats:
    """Each target's error from straight lines, less the leeway. All values are standardised."""
    return less_leeway(actual - inputs @ slopes, _LEEWAY * relations.overshoot(inputs) @ np.abs(slopes))
