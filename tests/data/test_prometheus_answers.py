import json

import numpy as np
import pytest

from tagwatch.data.prometheus import _series_in


@pytest.mark.parametrize("style", [{"separators": (",", ":")}, {"indent": 2}], ids=["compact", "spaced"])
def test_points_are_read_exactly_whatever_the_labels_hold(style):
    labels = {"values": '"values":[[1,"2"]]', "points": "]]"}
    points = [[1767225600.5, "0.30000000000000004"], [1767225660, "NaN"], [1767225720, "-Inf"]]
    result = [
        {"metric": {}, "values": []},
        {"metric": labels, "values": points},
        {"values": [[1767225600, "+Inf"]], "metric": {"tag": "flow"}},
    ]
    first, second = _series_in(json.dumps({"data": {"result": result}}, **style).encode())
    assert (first[0], second[0]) == (labels, {"tag": "flow"})
    np.testing.assert_array_equal(first[1], np.array(points, dtype=float))
    np.testing.assert_array_equal(second[1], [[1767225600, np.inf]])
