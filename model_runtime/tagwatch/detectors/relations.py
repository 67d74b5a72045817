"""Expects each target from the other tags, as a sum of smooth curves."""

import numpy as np

from tagwatch.detectors.contract import Tensors
from tagwatch.frame import Floats, Integers

_SUSPECT = 4.0  # standard errors at which a reading stops being trusted to explain the others
_MOST_SUSPECTS = 3


def features(inputs: Floats, knots: Floats, ceiling: Floats, pairs: Integers) -> Floats:
    """A quadratic spline of each input (a line, then a bend at each further knot), and products of pairs.

    Below the first knot and above the ceiling everything is flat, so a wild reading has bounded effect.
    """
    hinges = np.maximum(np.minimum(inputs, ceiling)[:, None, :] - knots, 0)
    hinges[:, 1:] *= hinges[:, 1:] / 2
    splines: Floats = hinges.reshape(len(inputs), -1)
    if not pairs.size:
        return splines
    bounded = hinges[:, 0] + knots[0]
    return np.concatenate([splines, bounded[:, pairs[0]] * bounded[:, pairs[1]]], axis=1)


class Relations:
    """All values are standardised. No target has any weight on its own features."""

    def __init__(self, tensors: Tensors, targets: Integers) -> None:
        self.shape = tensors["knots"], tensors["ceiling"], tensors["pairs"]
        self.weights, self.bias = tensors["weights"], tensors["bias"]
        self.targets = targets

    def predict(self, inputs: Floats) -> Floats:
        expected: Floats = features(inputs, *self.shape) @ self.weights + self.bias
        return expected

    def overshoot(self, inputs: Floats) -> Floats:
        """How far each input is beyond the range over which the curves are known."""
        knots, ceiling, _ = self.shape
        beyond: Floats = np.maximum(np.maximum(inputs - ceiling, knots[0] - inputs), 0)
        return beyond

    def expect(self, inputs: Floats, actual: Floats, error: Floats) -> Floats:
        """The targets' expected values, with faulty sensors kept from dragging their neighbours'.

        The reading that is most standard errors from its expectation is the likeliest single fault. It is
        replaced by that expectation, and the others are expected afresh.
        """
        expected = self.predict(inputs)
        surprise = np.fmax(np.abs(actual - expected) / error, 0)
        if surprise.max() <= _SUSPECT:
            return expected
        inputs, error = inputs.copy(), np.broadcast_to(error, actual.shape)
        trusted = np.tile(self.targets < inputs.shape[1], (len(inputs), 1))
        rows = np.arange(len(inputs))
        for _ in range(_MOST_SUSPECTS):
            surprise *= trusted[rows]
            suspect = surprise.max(axis=1) > _SUSPECT
            rows, worst = rows[suspect], surprise[suspect].argmax(axis=1)
            if not len(rows):
                break
            trusted[rows, worst] = False
            inputs[rows, self.targets[worst]] = expected[rows, worst]
            expected[rows] = self.predict(inputs[rows])
            surprise = np.fmax(np.abs(actual[rows] - expected[rows]) / error[rows], 0)
        return expected
