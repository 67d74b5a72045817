"""Whether a machine runs. A missing reading makes a comparison unknown (NaN), as NULL does in SQL."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from tagwatch.data.recipe import Recipe
from tagwatch.frame import Array, Flags, Floats, Integers
from tagwatch.spec.expression import Expression, Operation

_NEVER = -(2**62)


def running_rows(recipe: Recipe, time: Integers, values: Floats) -> Flags:
    """Where it is unknown, the last verdict stands for a while. After that the machine counts as running,
    because a dead sensor must not switch its monitoring off."""
    if recipe.condition is None:
        return np.ones(len(time), dtype=bool)
    with np.errstate(all="ignore"):
        verdict = _evaluate(recipe.condition, recipe.tags, values)
        stopped: Flags = verdict == 0
        # A bin in which the machine starts or stops averages two states into one that it was never in.
        for side in (0, 1) if recipe.watched else ():
            extreme = values.copy()
            extreme[:, recipe.watched] = values[:, len(recipe.tags) + side :: 2]
            stopped |= _evaluate(recipe.condition, recipe.tags, extreme) == 0
    if not stopped.any():
        return ~stopped
    last_stop = np.maximum.accumulate(np.where(stopped, time, _NEVER))
    last_run = np.maximum.accumulate(np.where(stopped | np.isnan(verdict), _NEVER, time))
    stopped |= (last_stop > last_run) & (time - last_stop <= recipe.memory)
    if recipe.settling:
        stopped = time - np.maximum.accumulate(np.where(stopped, time, _NEVER)) <= recipe.settling
    return ~stopped


def _evaluate(expression: Expression, tags: tuple[str, ...], values: Floats) -> Array:
    if isinstance(expression, str):
        return values[:, tags.index(expression)]
    if not isinstance(expression, Operation):
        return np.asarray(expression)
    operands = [_evaluate(operand, tags, values) for operand in expression.operands]
    if expression.operator in _UNARY:
        return _UNARY[expression.operator](operands[0])
    return reduce(_BINARY[expression.operator], operands)


def _comparison(compare: np.ufunc) -> Callable[[Array, Array], Array]:
    return lambda left, right: np.where(np.isnan(left) | np.isnan(right), np.nan, compare(left, right))


def _not(value: Array) -> Array:
    return np.where(np.isnan(value), np.nan, value == 0)


def _and(left: Array, right: Array) -> Array:
    return np.where((left == 0) | (right == 0), 0.0, np.abs(np.sign(left) * np.sign(right)))


_UNARY: dict[str, Callable[[Array], Array]] = {
    "not": _not,
    "negative": np.negative,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "log": np.log,
    "exp": np.exp,
}
_BINARY: dict[str, Callable[[Array, Array], Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "min": np.minimum,
    "max": np.maximum,
    "<": _comparison(np.less),
    "<=": _comparison(np.less_equal),
    ">": _comparison(np.greater),
    ">=": _comparison(np.greater_equal),
    "==": _comparison(np.equal),
    "!=": _comparison(np.not_equal),
    "and": _and,
    "or": lambda left, right: _not(_and(_not(left), _not(right))),
}
