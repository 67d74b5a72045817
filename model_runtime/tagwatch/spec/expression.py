"""The language of `runningWhen`: tags, numbers, arithmetic, comparisons, `and`, `or` and `not`.

Python's parser reads the text into a tree of the few nodes below. Nothing is ever executed.
"""

import ast
import itertools
import re
from dataclasses import dataclass
from functools import lru_cache

_DEEPEST = 64
_FUNCTIONS = {"abs": 1, "sqrt": 1, "log": 1, "exp": 1, "min": 2, "max": 2}
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "**",
    ast.USub: "negative",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.And: "and",
    ast.Or: "or",
    ast.Not: "not",
}
_HELP = (
    "write it like `motor current` > 5 and flow > 0, from tags (in backticks unless one plain word), "
    f"numbers, + - * / **, comparisons, and, or, not, and {', '.join(_FUNCTIONS)}; "
    "a tag that says On or Running is 1, and Off or Stopped is 0"
)


@dataclass(frozen=True)
class Operation:
    operator: str
    operands: tuple["Expression", ...]


Expression = float | str | Operation  # a str is a tag


@lru_cache(maxsize=1024)
def parse_expression(text: str) -> Expression:
    """Raises a ValueError that says how to write one."""
    quoted: dict[str, str] = {}

    def stand_in(match: re.Match[str]) -> str:
        name = f"_backticked_{len(quoted)}"
        quoted[name] = match[1]
        return f" {name} "

    try:
        plain = " ".join(re.sub(r"`([^`]+)`", stand_in, text).split())
        if "#" in plain:
            raise ValueError("a comment would hide the rest of the expression")
        return _convert(ast.parse(plain, mode="eval").body, quoted, depth=0)
    except (SyntaxError, ValueError, KeyError, OverflowError, RecursionError, MemoryError):
        raise ValueError(f"cannot read {text!r:.120}; {_HELP}") from None


def tags_in(expression: Expression) -> tuple[str, ...]:
    if isinstance(expression, Operation):
        return tuple(dict.fromkeys(tag for operand in expression.operands for tag in tags_in(operand)))
    return (expression,) if isinstance(expression, str) else ()


def _convert(node: ast.expr, quoted: dict[str, str], depth: int) -> Expression:
    def apply(operator: str, *operands: ast.expr) -> Operation:
        return Operation(operator, tuple(_convert(operand, quoted, depth + 1) for operand in operands))

    if depth > _DEEPEST:
        raise ValueError("nested too deeply")
    match node:
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.Name(id=name):
            return quoted.get(name, name)
        case ast.UnaryOp(op=unary, operand=operand):
            return apply(_OPERATORS[type(unary)], operand)
        case ast.BinOp(left=left, op=binary, right=right):
            return apply(_OPERATORS[type(binary)], left, right)
        case ast.BoolOp(op=connective, values=values):
            return apply(_OPERATORS[type(connective)], *values)
        case ast.Compare(left=left, ops=comparisons, comparators=others):
            links = zip(comparisons, itertools.pairwise([left, *others]), strict=True)
            return Operation("and", tuple(apply(_OPERATORS[type(sign)], *pair) for sign, pair in links))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            if _FUNCTIONS[name] == len(arguments):
                return apply(name, *arguments)
    raise ValueError("not part of the language")
