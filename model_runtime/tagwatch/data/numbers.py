"""Cells as people write them, turned into numbers. A cell that is no number is missing, and is counted."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagwatch.errors import DataError
from tagwatch.frame import Array, Floats

_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_SWITCHES = {
    **dict.fromkeys(("true", "on", "yes", "run", "running"), "1"),
    **dict.fromkeys(("false", "off", "no", "stop", "stopped"), "0"),
}
_WORDS_COUNTED = 20


def _grouped(mark: str) -> str:
    """1,234 or 1,234,567: digits that `mark` may be grouping in thousands."""
    return rf"^[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+"


def _any(cells: pa.Array, pattern: str, unless: str | None = None) -> bool:
    matching = cells.filter(pc.match_substring_regex(cells, pattern))
    if unless and len(matching):
        matching = matching.filter(pc.invert(pc.match_substring_regex(matching, unless)))
    return len(matching) > 0


def _tidy(cells: pa.Array) -> pa.Array:
    """A minus as typesetters, accountants and SAP write it; thousands as the French and the Swiss do."""
    cells = pc.utf8_rtrim(pc.utf8_trim_whitespace(pc.utf8_normalize(cells, "NFKC")), "% ")
    cells = pc.replace_substring_regex(cells, "^(?:\u2212(.*)|\\((\\d.*)\\)|(\\d.*)-)$", r"-\1\2\3")
    return pc.replace_substring_regex(cells, "[ '\u2019](\\d{3})", r"\1")


def find_decimal_mark(cells: pa.Array, delimiter: str | None) -> str | None:
    """None where every number is whole, so that nothing tells and nothing matters yet."""
    cells = _tidy(cells)
    ending = r"\d+([eE][-+]?\d+)?$"
    if _any(cells, rf"^[-+]?[\d.]*,{ending}", unless=_grouped(",") + "$") and not _any(
        cells, r"^[\d,]*\.\d{1,2}$"
    ):
        return ","
    if _any(cells, rf"^[-+]?[\d,]*\.{ending}", unless=_grouped(".") + "$"):
        return "."
    if _any(cells, _grouped(",") + r",\d{3}$"):
        return "."
    if _any(cells, _grouped(".") + r"\.\d{3}$"):
        return ","
    # Whatever has a mark is now like 1,234 or 1.234.
    commas, points = (cells.filter(pc.match_substring_regex(cells, _grouped(mark) + "$")) for mark in ",.")
    if len(commas) and delimiter == ";" and not len(points):
        return ","  # the reason for the semicolons
    if len(commas) or (len(points) and delimiter == ";" and _any(cells, r"^-?\d{2,3}$")):
        example = (commas if len(commas) else points)[0].as_py()
        raise DataError(
            f'the mark in {example!r} may set off decimals or thousands; set source.decimal to "," or "."'
        )
    return "." if len(points) else None


def is_text(column: pa.Array) -> bool:
    kind = column.type
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def to_numbers(
    column: pa.Array, decimal: str | None, *, switches: bool = False
) -> tuple[Floats, Counter[str]]:
    """The numbers, and how often each thing that is not one stood there. `switches` reads On and Off too."""
    if not is_text(column):
        return _as_floats(column), Counter()
    column = column.cast(pa.string())
    if decimal != ",":
        try:
            return _as_floats(column), Counter()
        except pa.ArrowInvalid:
            pass
    written = pc.utf8_trim_whitespace(column)
    cells = _tidy(written)
    mark, thousands = (",", ".") if decimal == "," else (".", ",")
    grouped = pc.match_substring_regex(cells, rf"{_grouped(thousands)}([{mark}]\d*)?$")
    cells = pc.if_else(grouped, pc.replace_substring(cells, thousands, ""), cells)
    if decimal == ",":
        cells = pc.replace_substring(cells, ",", ".")
    elif _any(cells, r"^[-+]?\d*,\d+$"):
        example = written.filter(pc.match_substring_regex(cells, r"^[-+]?\d*,\d+$"))[0].as_py()
        raise DataError(
            f"{example!r} has a decimal comma where other numbers have a point; write them all one way"
        )
    numbers = pc.if_else(pc.match_substring_regex(cells, _PLAIN), cells, None)
    if switches:
        switch = pc.index_in(pc.utf8_lower(cells), pa.array(list(_SWITCHES)))
        numbers = pc.coalesce(numbers, pa.array(list(_SWITCHES.values())).take(switch))
    words = written.filter(pc.and_(numbers.is_null(), pc.not_equal(written, "")))
    return _as_floats(numbers), _count(words)


def _as_floats(column: pa.Array) -> Floats:
    return as_numpy(column.cast(pa.float64(), safe=False), np.float64, np.nan)


def as_numpy(column: pa.Array, kind: type, missing: float) -> Array:
    """For 64-bit types. Arrow's own `to_numpy` loads pandas, which takes longer than reading most files."""
    if not len(column):
        return np.empty(0, kind)
    validity, content = column.buffers()
    rows = slice(column.offset, column.offset + len(column))
    values: Array = np.frombuffer(content, kind, count=rows.stop)[rows]
    if not column.null_count:
        return values
    return np.where(
        np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[rows], values, missing
    )


def _count(words: pa.Array) -> Counter[str]:
    if not len(words):
        return Counter()
    distinct, counts = pc.utf8_slice_codeunits(words, 0, 40).value_counts().flatten()
    commonest = np.argsort(-counts.to_numpy(), kind="stable")[:_WORDS_COUNTED]
    counted = Counter({distinct[int(index)].as_py(): counts[int(index)].as_py() for index in commonest})
    counted["other invalid text"] = len(words) - counted.total()
    return +counted
