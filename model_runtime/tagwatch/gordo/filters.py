"""Gordo's row filters. What they say of tags becomes `runningWhen`, and what they say of time, `exclude`."""

import ast
import itertools
import operator
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from tagwatch.spec.expression import parse_expression

_WORDS = {"&": " and ", "|": " or ", "~": " not "}
_SIGNS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_SECOND = timedelta(seconds=1)
Period = tuple[datetime, datetime]


class _SpellOutLists(ast.NodeTransformer):
    """`mode in [1, 2]` as `mode == 1 or mode == 2`."""

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        match node:
            case ast.Compare(
                ops=[ast.In() | ast.NotIn() as sign],
                comparators=[ast.List(elts=[_, *_] as members) | ast.Tuple(elts=[_, *_] as members)],
            ):
                either = ast.BoolOp(ast.Or(), [ast.Compare(node.left, [ast.Eq()], [m]) for m in members])
                return either if isinstance(sign, ast.In) else ast.UnaryOp(ast.Not(), either)
        return node


def translate(expression: str, training: Period) -> tuple[list[str], list[Period], list[str]]:
    """The conditions on tags, the periods that are not kept, and a note on each part that is neither."""
    tags: list[str] = []

    def respell(match: re.Match[str]) -> str:
        if match[0].startswith("`"):
            tags.append(match[0])
            return f" _backticked_{len(tags) - 1} "
        return _WORDS.get(match[0], match[0])

    plain = re.sub(r"""`[^`]*`|'[^']*'|"[^"]*"|[&|~]""", respell, expression)
    try:
        tree = _SpellOutLists().visit(ast.parse(" ".join(plain.split()), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError):
        return [], [], [f"{expression!r} is not carried over, since it cannot be read"]
    conditions, periods, lost = [], [], []
    for part in _conjuncts(tree):
        condition = re.sub(r"_backticked_(\d+)", lambda match: tags[int(match[1])], ast.unparse(part))
        about_time = any(isinstance(node, ast.Name) and node.id == "index" for node in ast.walk(part))
        try:
            if about_time:
                periods += _rejected(part, training)
            else:
                parse_expression(condition)
                conditions.append(f"({condition})" if isinstance(part, ast.BoolOp) else condition)
        except ValueError as error:
            reason = error if about_time else "runningWhen cannot say that"
            lost.append(f"{condition!r} is not carried over, since {reason}")
    return conditions, periods, lost


def _conjuncts(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        return [part for value in node.values for part in _conjuncts(value)]
    return [node]


def _rejected(condition: ast.expr, training: Period) -> list[Period]:
    """The verdict can change only at the times that are named, so it is asked once between each two."""
    named = [_moment(node) for node in ast.walk(condition) if isinstance(node, ast.Constant)]
    edges = {*training, *named, *(moment + _SECOND for moment in named)}
    periods: list[Period] = []
    for start, end in itertools.pairwise(sorted(edges)):
        if not _keeps(condition, start) and training[0] <= start < training[1]:
            periods.append((periods.pop()[0] if periods and periods[-1][1] == start else start, end))
    return periods


def _keeps(node: ast.expr, moment: datetime) -> bool:
    match node:
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return not _keeps(operand, moment)
        case ast.BoolOp(op=connective, values=values):
            verdicts = [_keeps(value, moment) for value in values]
            return all(verdicts) if isinstance(connective, ast.And) else any(verdicts)
        case ast.Compare(left=left, ops=signs, comparators=others) if all(type(s) in _SIGNS for s in signs):
            sides = [
                moment if getattr(side, "id", None) == "index" else _moment(side) for side in (left, *others)
            ]
            return all(
                _SIGNS[type(sign)](*pair) for sign, pair in zip(signs, itertools.pairwise(sides), strict=True)
            )
    raise ValueError("it does more than compare the time")


def _moment(node: ast.expr) -> datetime:
    if not isinstance(node, ast.Constant) or not isinstance(node.value, str):
        raise ValueError("one condition is about both tags and time")
    import pandas as pd

    moment: datetime = pd.Timestamp(node.value).to_pydatetime()  # as Gordo reads it
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
