"""Ridge regression of every target on all the other tags, from one matrix inverse for all of them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tagwatch.detectors.relations import Relations, features
from tagwatch.frame import Array, Flags, Floats, Integers

_FOLDS = 5
_LEVEL_BLOCKS = 32
_PAIR_PENALTY = 100  # times the others: the products are many, and most are noise
_MOST_PAIRED = 12  # inputs; more span their interactions by themselves
_PENALTIES = (1e6, 1.0, 1e-2, 1e-4)  # the first leaves only the mean
_REACH = 0.3  # of an input's range, by which its line runs on beyond the training rows


@dataclass(frozen=True)
class Fitted:
    tensors: dict[str, Array]
    residuals: Floats  # each row's, from a fit that never saw its block; NaN where the target is missing
    # From a fit that gave each short block a level of its own, so that a lasting fault could not bend it.
    unbent: Floats


def fit_relations(inputs: Floats, actual: Floats, targets: Integers, used: Flags, distrust: Floats) -> Fitted:
    """Learn from the `used` rows. `inputs` has no NaN, and `targets` are columns, perhaps beyond its own.

    `distrust` multiplies each input's penalty: one that merely drifts correlates with anything by chance.
    """
    knots, ceiling = _place_knots(inputs[used])
    count = inputs.shape[1]
    pairs = np.array(np.triu_indices(count if count <= _MOST_PAIRED else 0, 1))
    design = features(inputs, knots, ceiling, pairs)
    offset = design[used].mean(axis=0)
    design -= offset
    is_input, as_input = targets < count, np.minimum(targets, count - 1)
    # A missing target is taught as the value that its neighbours imply.
    taught = np.where(np.isnan(actual), inputs[:, as_input] * is_input, actual)

    edges = np.flatnonzero(used)[np.linspace(0, used.sum(), _FOLDS, endpoint=False).astype(int)]
    blocks = [slice(*ends) for ends in pairwise([0, *edges[1:], len(used)])]
    sums = [_products(design[block][used[block]], taught[block][used[block]]) for block in blocks]
    whole = np.sum(sums, axis=0)
    # The one or two inputs that each feature reads. Every input is read by equally many.
    reads = np.concatenate([np.tile(np.arange(count), (2, len(knots))), pairs], axis=1)
    own = np.nonzero((reads[:, None] == as_input[:, None]).any(axis=0))[1].reshape(len(targets), -1)
    caution = distrust[reads].max(axis=0) * np.where(reads[0] == reads[1], 1, _PAIR_PENALTY)
    penalties = np.outer(_PENALTIES, caution)

    residuals = np.empty((len(_PENALTIES), *actual.shape))
    for block, part in zip(blocks, sums, strict=True):
        weights, bias = _solve(whole - part, penalties, own, is_input)
        residuals[:, block] = actual[block] - design[block] @ weights - bias[:, None]
    errors = np.nansum(residuals[:, used] ** 2, axis=1)
    best, each = errors.argmin(axis=0), np.arange(len(targets))

    within = whole - _between_blocks(design, taught, used)
    unbent = actual - design @ _solve(within, penalties, own, is_input)[0][best, :, each].T

    weights, bias = _solve(whole, penalties, own, is_input)
    weights = np.ascontiguousarray(weights[best, :, each].T)
    tensors = {
        "knots": knots,
        "ceiling": ceiling,
        "pairs": pairs,
        "weights": weights,
        "bias": bias[best, each] - offset @ weights,
    }
    tensors["slopes"], tensors["squared_slopes"] = _slopes(tensors, inputs[used], targets).astype(np.float32)
    return Fitted(tensors, np.ascontiguousarray(residuals[best, :, each].T), unbent)


def _slopes(tensors: dict[str, Array], inputs: Floats, targets: Integers) -> Floats:
    """Inputs by targets: the mean of how much each expectation moves with an input, and of its square."""
    if len(tensors["weights"]) == inputs.shape[1]:
        return np.array([tensors["weights"], tensors["weights"] ** 2])
    predict, sample = Relations(tensors, targets).predict, inputs[:: max(len(inputs) // 64, 1)]
    moves = (predict(sample + nudge) - predict(sample - nudge) for nudge in 0.5 * np.eye(inputs.shape[1]))
    return np.stack([(move.mean(axis=0), (move**2).mean(axis=0)) for move in moves], axis=1)


def _place_knots(inputs: Floats) -> tuple[Floats, Floats]:
    """A wide machine gets fewer bends: they cost the cube, and its many tags already span the curves."""
    bends = min(max(256 // inputs.shape[1] - 1, 0), 3)
    low, *inner, high = np.quantile(inputs, np.linspace(0, 1, max(bends, 1) + 1).clip(0.001, 0.999), axis=0)
    reach = _REACH * (high - low)
    return np.array([low - reach, low - reach, *inner][: 1 + bends]), high + reach


def _products(design: Floats, taught: Floats) -> Floats:
    """The sums of products of (1, features) with (1, features, targets)."""
    joined = np.column_stack([np.ones(len(design)), design, taught])
    products: Floats = joined[:, : 1 + design.shape[1]].T @ joined
    return products


def _between_blocks(design: Floats, taught: Floats, used: Flags) -> Floats:
    """The part of the `used` rows' products that the blocks' means account for."""
    blocks = zip(*(np.array_split(each, _LEVEL_BLOCKS) for each in (design, taught, used * 1.0)), strict=True)
    sums = np.array([np.concatenate([[w.sum()], w @ x, w @ y]) for x, y, w in blocks])
    products: Floats = sums[:, : 1 + design.shape[1]].T @ (sums / np.maximum(sums[:, :1], 1))
    products[0, 0] = 0.0  # the count of rows stays
    return products


def _solve(products: Floats, penalties: Floats, own: Integers, is_input: Flags) -> tuple[Floats, Floats]:
    """Weights and biases for each penalty. `own` lists, for each target, the features it may not use."""
    width = penalties.shape[1]
    moments = products / max(products[0, 0], 1)
    mean = moments[0, 1:]
    covariance = moments[1:, 1:] - np.outer(mean[:width], mean)
    inverse = np.linalg.inv(covariance[:, :width] + penalties[:, None] * np.eye(width))
    weights = inverse @ covariance[:, width:]
    # Holding some weights at zero is a low-rank correction of the unconstrained solution.
    columns, own = np.flatnonzero(is_input), own[is_input]
    pull = np.linalg.solve(
        inverse[:, own[:, :, None], own[:, None, :]], weights[:, own, columns[:, None], None]
    )
    weights[:, :, columns] -= np.einsum("pftk,ptk->pft", inverse[:, :, own], pull[..., 0])
    weights[:, own, columns[:, None]] = 0.0
    return weights, mean[width:] - mean[:width] @ weights
