"""Which column is which: the time, the tags of a wide table, or the tag and value of a long one."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tagwatch.data.names import QUALITY_NAMES, TAG_NAMES, TIME_NAMES, VALUE_NAMES, VERDICT_NAMES, Names, fold
from tagwatch.data.source import Query
from tagwatch.data.times import LOOKS_LIKE_DATE
from tagwatch.errors import DataError

_TIME_OF_DAY = re.compile(r"\s*\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[AaPp][Mm])?\s*$")
_EPOCH = re.compile(r"\s*1\d{9}(\d{3}){0,3}(\.\d+)?\s*$")
_TIME_WORD = re.compile(r"time|date|epoch|stamp|^\W*$|^t$", re.IGNORECASE)
_ID_WORD = re.compile(r"(\b|_)id\b|machine|asset|unit|device|equipment|pump|well|turbine|name", re.IGNORECASE)
_TIME_HEADING = re.compile(r"time|stamp|zeit|^dat(e|um)\b|^\W*$", re.IGNORECASE)
_UTC_HEADING = re.compile(r"(date|time|stamp|[\W_])*utc(date|time|stamp|[\W_])*", re.IGNORECASE)
NO_DAY = r"^\S*(1899|1900)\S*[ T]"
_YEAR_AND_CLOCK = re.compile(r"(?=.*\b(19|20)\d\d\b).*\d:\d\d")
_EXCEL_DAY = re.compile(r"\s*[34]\d{4}([.,]\d+)?\s*$")
_MACHINE_HEADING = re.compile(
    r"(machine|asset|unit|device|equipment|pump|well|turbine|compressor)"
    r"([\W_]*(?P<id>id|name|no|nr|number|serial))?\.?"
)
_QUALITY_HEADING = re.compile(r"(?P<tag>.+?)[\W_]+(quality([\W_]*code)?|status|q)\W*")
_QUALITY_CODE = re.compile(r"good|bad|uncertain|192$", re.IGNORECASE)
NUMBER = re.compile(r"\s*[-+\u2212]?[.,]?\d[\d.,\s']*([eE][-+]?\d+)?[\s%]*$")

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
    # By the query's columns, in a wide table that gives each tag a time or a quality of its own.
    own_times: tuple[tuple[int, ...], ...] = ()
    own_qualities: tuple[int | None, ...] = ()
    machine: int | None = None  # a column that is named as if it told machines apart

    def only(self, column: int) -> "Layout":
        """The table of one tag that has its own times."""
        return replace(
            self,
            time=self.own_times[column],
            numbers=self.numbers[column : column + 1],
            own_qualities=self.own_qualities[column : column + 1],
        )

    @property
    def has_tags(self) -> bool:
        return any(index is not None for index in (*self.numbers, *self.texts, self.value))

    @property
    def number_cells(self) -> list[int]:
        return [index for index in dict.fromkeys((*self.numbers, self.value)) if index is not None]

    @property
    def text_cells(self) -> list[int]:
        used = (*self.time, *self.texts, self.tag, self.quality, *(index for index, _ in self.where))
        used += (*(index for own in self.own_times for index in own), *self.own_qualities, self.machine)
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
    blocks = (
        [] if texts or selection.time_column or selection.time_format == "rows" else _blocks(header, examples)
    )
    own_blocks = [next((b for b in blocks if index in b), blocks[0]) for index in numbers if blocks]
    own_qualities = _own_qualities(query, header, examples, numbers, own_blocks)
    quality = stated(selection.quality_column, "qualityColumn")
    if quality is None and (tag is not None or (selection.good_quality and not own_qualities)):
        quality = names.usual((*QUALITY_NAMES, *VERDICT_NAMES, "status"), used)
    elif quality is None and not own_blocks:
        # In a wide table, a "quality" that does not say Good is more likely the product's.
        named = names.usual(QUALITY_NAMES, used)
        quality = named if named is not None and examples[named].lower() in ("good", "bad") else None
    time = _find_time(query, names, examples, used)
    others = [index for index in range(len(header)) if index not in {*used, *time, quality}]
    others.sort(key=lambda index: (not _ID_WORD.search(header[index]), bool(NUMBER.match(examples[index]))))
    id_column = header[others[0]] if others else None
    own_times = tuple(_with_clock(block, examples) for block in own_blocks)
    machines = (
        index
        for index in others
        if examples[index] and names_machines(header[index], bool(NUMBER.match(examples[index])))
    )
    machine = next(machines, None) if time and query.columns and not query.text_columns else None
    return Layout(
        header, time, numbers, texts, tag, value, quality, where, id_column, own_times, own_qualities, machine
    )


def names_machines(heading: str, numeric: bool) -> bool:
    """A number under a bare `pump` is more likely a reading."""
    named = _MACHINE_HEADING.fullmatch(fold(heading))
    return bool(named and (named["id"] or not numeric))


def _blocks(header: Sequence[str], examples: Sequence[str]) -> list[range]:
    """Trend exports set the tags' tables side by side, all of one width, and each begins with its times."""
    dates = [i for i, example in enumerate(examples) if LOOKS_LIKE_DATE.match(example)]
    steps = [later - earlier for earlier, later in itertools.pairwise(dates)]
    if not steps or (width := min(steps)) < 2 or any(step % width for step in steps):
        return []
    starts = range(dates[0] % width, len(header) - 1, width)  # a tag with no rows has no date to show
    if all(_TIME_HEADING.search(header[i]) and (i in dates or not examples[i]) for i in starts):
        return [range(start, min(start + width, len(header))) for start in starts]
    return []


def _with_clock(block: range, examples: Sequence[str]) -> tuple[int, ...]:
    apart = ":" not in examples[block[0]] and _TIME_OF_DAY.match(examples[block[1]])
    return tuple(block[: 2 if apart else 1])


def _own_qualities(
    query: Query,
    header: Sequence[str],
    examples: Sequence[str],
    numbers: tuple[int | None, ...],
    own_blocks: list[range],
) -> tuple[int | None, ...]:
    """A column such as `flow quality`, or `quality` in the tag's block, if it holds quality codes."""
    stated = [code.lower() for code in query.selection.good_quality]
    taken, by_tag, bare = set(numbers), {}, []
    for index, (heading, example) in enumerate(zip(header, examples, strict=True)):
        if index in taken:
            continue
        heading = fold(heading)
        if _QUALITY_CODE.match(example) or example.lower() in stated or (stated and "quality" in heading):
            if heading in ("quality", "status"):
                bare.append(index)
            elif named := _QUALITY_HEADING.fullmatch(heading):
                by_tag[named["tag"]] = index
    if not by_tag and not own_blocks:
        return ()
    found = []
    for column, place in enumerate(numbers):
        heading = "" if place is None else fold(header[place])
        in_block = (i for i in bare if own_blocks and i in own_blocks[column])
        found.append(
            by_tag.get(heading, by_tag.get(re.sub(r"[\W_]+valuey?$", "", heading), next(in_block, None)))
        )
    return tuple(found) if any(index is not None for index in found) else ()


def _date_and_clock(names: Names, examples: Sequence[str], free: list[int]) -> tuple[int, ...]:
    """Databases pad a date with midnight, and a time of day with a day in 1899."""
    taken = set(range(len(examples))).difference(free)
    date, clock = names.usual(("date", "datum"), taken), names.usual(("time", "zeit", "uhrzeit"), taken)
    if date is None or clock is None or not _TIME_OF_DAY.match(re.sub(NO_DAY, "", examples[clock])):
        return ()
    return (
        (date, clock)
        if re.match(r"\s*\d{8}\s*$", examples[date]) or LOOKS_LIKE_DATE.match(examples[date])
        else ()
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
    elif apart := _date_and_clock(names, examples, free):
        return apart
    else:
        not_dates = [index for index in range(len(examples)) if index not in dates]
        epochs = (i for i in free if _EPOCH.match(examples[i]) and _TIME_WORD.search(names.names[i]))
        # Times in a form that is not known must be asked about, or the rows would silently be numbered.
        odd = (
            i
            for i in free
            if _YEAR_AND_CLOCK.match(examples[i])
            or (_EXCEL_DAY.match(examples[i]) and re.match("(?i)time|dat[eu]|zeit", names.names[i]))
        )
        # Beside a local time, the one in UTC is the one to read as UTC.
        in_utc = [i for i in dates if not selection.timezone and _UTC_HEADING.fullmatch(names.names[i])]
        usual = *in_utc, names.usual(TIME_NAMES, not_dates), *dates, names.usual(TIME_NAMES, used)
        candidates = itertools.chain(usual, epochs, odd)
        time = next((index for index in candidates if index is not None), None)
    if time is None and (selection.time_format or selection.day_first is not None):
        raise DataError("no column is named like a time; name it in source.timeColumn")
    if time is None and {"year", "month", "day"} <= {fold(names.names[index]) for index in free}:
        raise DataError(
            "the date is spread over the columns year, month and day; join them into one, or set "
            "source.timeFormat to rows"
        )
    if time is None:
        return ()
    if time in dates and ":" not in examples[time] and clocks:
        return time, clocks[0]
    return (dates[0], time) if time in clocks and dates else (time,)
