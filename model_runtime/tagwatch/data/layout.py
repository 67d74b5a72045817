"""Which column is which: the time, the tags of a wide table, or the tag and value of a long one."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tagwatch.data.names import QUALITY_NAMES, TAG_NAMES, TIME_NAMES, VALUE_NAMES, Names
from tagwatch.data.source import Query
from tagwatch.data.times import LOOKS_LIKE_DATE
from tagwatch.errors import DataError

_TIME_OF_DAY = re.compile(r"\s*\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[AaPp][Mm])?\s*$")
_EPOCH = re.compile(r"\s*1\d{9}(\d{3}){0,3}(\.\d+)?\s*$")
_TIME_WORD = re.compile(r"time|date|epoch|stamp|^\W*$|^t$", re.IGNORECASE)
_ID_WORD = re.compile(r"(\b|_)id\b|machine|asset|unit|device|equipment|pump|well|turbine|name", re.IGNORECASE)
NUMBER = re.compile(r"\s*[-+\u2212]?[.,]?\d[\d.,\s']*([eE][-+]?\d+)?\s*$")

# Adapts a query to the columns that a table turns out to have.
Suit = Callable[[Sequence[str]], Query]


@dataclass(frozen=True)
class Layout:
    names: Sequence[str]
    time: tuple[int, ...]  # none, one, or a date and a time of day
    numbers: tuple[
        int | None, ...
    ]  # in a wide table, by the query's columns; None where it has no such column
    texts: tuple[int | None, ...]
    tag: int | None  # in a long table, as is `value`
    value: int | None
    quality: int | None
    where: tuple[tuple[int, str], ...]
    id_column: str | None

    @property
    def has_tags(self) -> bool:
        return any(index is not None for index in (*self.numbers, *self.texts, self.value))

    @property
    def number_cells(self) -> list[int]:
        return [index for index in dict.fromkeys((*self.numbers, self.value)) if index is not None]

    @property
    def text_cells(self) -> list[int]:
        used = (*self.time, *self.texts, self.tag, self.quality, *(index for index, _ in self.where))
        return [index for index in dict.fromkeys(used) if index is not None]


def find_layout(query: Query, header: Sequence[str], examples: Sequence[str]) -> Layout:
    """`examples` holds a typical cell of each column, as text."""
    names, selection = Names(header), query.selection

    def stated(name: str | None, field: str) -> int | None:
        return None if name is None else names.require(name, f"source.{field}")

    numbers = tuple(names.find(column) for column in query.columns)
    texts = tuple(names.find(column) for column in query.text_columns)
    where = tuple((names.require(name, "source.where"), value) for name, value in selection.where.items())
    tag, value = stated(selection.tag_column, "tagColumn"), stated(selection.value_column, "valueColumn")
    if tag is not None or value is not None or (not texts and all(index is None for index in numbers)):
        taken = [index for index, _ in where]
        tag = names.usual(TAG_NAMES, taken) if tag is None else tag
        value = names.usual(VALUE_NAMES, taken) if value is None else value
        if (selection.tag_column or selection.value_column) and (tag is None or value is None):
            raise DataError("a long table needs both source.tagColumn and source.valueColumn; set the other")
    if tag is None or value is None:
        tag = value = None
    else:
        numbers, texts = (), ()
    used = [*numbers, *texts, tag, value, *(index for index, _ in where)]
    quality = stated(selection.quality_column, "qualityColumn")
    if quality is None and (tag is not None or selection.good_quality):
        quality = names.usual((*QUALITY_NAMES, "status"), used)
    elif quality is None:
        # In a wide table, a "quality" that does not say Good is more likely the product's.
        named = names.usual(QUALITY_NAMES, used)
        quality = named if named is not None and examples[named].lower() in ("good", "bad") else None
    time = _find_time(query, names, examples, used)
    others = [index for index in range(len(header)) if index not in {*used, *time, quality}]
    others.sort(key=lambda index: (not _ID_WORD.search(header[index]), bool(NUMBER.match(examples[index]))))
    return Layout(
        header, time, numbers, texts, tag, value, quality, where, header[others[0]] if others else None
    )


def _find_time(
    query: Query, names: Names, examples: Sequence[str], used: list[int | None]
) -> tuple[int, ...]:
    selection = query.selection
    if selection.time_format == "rows":
        return ()
    free = sorted(set(range(len(examples))).difference(used))
    dates = [index for index in free if LOOKS_LIKE_DATE.match(examples[index])]
    clocks = [index for index in free if _TIME_OF_DAY.match(examples[index])]
    if selection.time_column:
        time: int | None = names.require(selection.time_column, "source.timeColumn")
    else:
        not_dates = [index for index in range(len(examples)) if index not in dates]
        epochs = (i for i in free if _EPOCH.match(examples[i]) and _TIME_WORD.search(names.names[i]))
        candidates = (names.usual(TIME_NAMES, not_dates), *dates, names.usual(TIME_NAMES, used), *epochs)
        time = next((index for index in candidates if index is not None), None)
    if time is None and selection.time_format:
        raise DataError("no column is named like a time; name it in source.timeColumn")
    if time is None:
        return ()
    if time in dates and ":" not in examples[time] and clocks:
        return time, clocks[0]
    return (dates[0], time) if time in clocks and dates else (time,)
