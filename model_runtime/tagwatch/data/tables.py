"""From Arrow columns, whether of a file, a request or a database, to one machine's readings."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagwatch.data.layout import NO_DAY, Layout, find_layout
from tagwatch.data.mixing import OneMachine
from tagwatch.data.names import VERDICT_NAMES, fold, unknown_tag
from tagwatch.data.numbers import find_decimal_mark, is_text, to_numbers
from tagwatch.data.source import Query, Readings
from tagwatch.data.times import NO_TIME, TimeReader, unreadable_time
from tagwatch.errors import DataError, suggestion
from tagwatch.frame import SECOND, Array, Flags, Floats, Integers

Cells = Mapping[int, pa.Array]  # by the column's place in the table
_GOOD_QUALITY = r"^(good.*|ok|192|0x0*c0|)$"  # OPC adds a detail to its Good, and 0xC0 is 192
_GOOD_VERDICT = r"^(true|1|)$"
_OTHER_ZONE = re.compile(r"(UTC|GMT) ?[-+]0?[1-9]|\b(CES?T|EES?T|MES?Z|BST|IST|JST|[ECMP][SD]T)\b")
_NAMES_REMEMBERED = 10_000


def examples_of(table: pa.Table | pa.RecordBatch) -> list[str]:
    def example(column: pa.Array) -> str:
        if pa.types.is_timestamp(column.type):
            return "2000-01-01 00:00"
        present = column.drop_null()
        return str(present[len(present) // 2].as_py()) if len(present) else ""

    return [example(column) for column in table.slice(0, 100).columns]


def time_cells(layout: Layout, cells: Cells) -> pa.Array:
    if len(layout.time) == 1:
        return cells[layout.time[0]]
    date, time_of_day = (pc.utf8_trim_whitespace(cells[index].cast(pa.string())) for index in layout.time)
    date = pc.replace_substring_regex(date, r"[ T]\d\d?:\d\d.*", "")
    return pc.binary_join_element_wise(date, pc.replace_substring_regex(time_of_day, NO_DAY, ""), " ")


def _as_text(column: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(column.cast(pa.string()))


def _flags(mask: pa.Array) -> Flags:
    flags: Flags = mask.fill_null(False).to_numpy(zero_copy_only=False)
    return flags


class TableReader:
    """Reads all the tables that answer one query, and remembers what it has met in them."""

    def __init__(self, query: Query, look_ahead: Callable[[], Iterable[pa.Array]] = list) -> None:
        self.query = query
        self.times = TimeReader(query.selection, look_ahead)
        self.latest = NO_TIME  # no row so far, of any machine, is later than this
        self._rows = 0
        self._found: set[str] = set()
        self._known: dict[str, None] = {}
        self._where_values: dict[str, dict[str, None]] = {}
        self._where_matched = False
        self._quality_codes: Counter[bool] = Counter()
        self._bad_code = ""
        self._one_machine: OneMachine | None = None

    def read_table(self, table: pa.Table) -> Iterator[Readings]:
        layout = self.open(find_layout(self.query, table.column_names, examples_of(table)))
        used = layout.number_cells + layout.text_cells
        return self.read(layout, {index: table.column(index).combine_chunks() for index in used})

    def open(self, layout: Layout) -> Layout:
        """Note which tags a table has, even if it turns out to have no rows."""
        if layout.tag is None:
            places = zip(
                self.query.columns + self.query.text_columns, layout.numbers + layout.texts, strict=True
            )
            self._found.update(name for name, index in places if index is not None)
            self._known.update(dict.fromkeys(layout.names))
        return layout

    def read(self, layout: Layout, cells: Cells, decimal: str | None = None) -> Iterator[Readings]:
        if not layout.has_tags:
            return
        cells = {i: c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for i, c in cells.items()}
        try:
            if not layout.own_times:
                yield from self._read(layout, cells, decimal)
            for column in range(len(layout.own_times)):
                if layout.numbers[column] is not None:
                    own = layout.only(column)
                    used = (*own.time, *own.number_cells, *own.own_qualities, own.quality, own.machine)
                    used += tuple(index for index, _ in own.where)
                    yield from self._read(own, {i: cells[i] for i in used if i is not None}, decimal, column)
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise DataError(
                f"a column has a type that holds neither numbers, text nor times: {error}"
            ) from None

    def check_complete(self) -> None:
        """Tables that never had a tag, the machine or a good reading point to a mistake in the spec."""
        query = self.query
        if query.every_tag and self._where_values and not self._where_matched:
            name = next(
                (
                    name
                    for name, seen in self._where_values.items()
                    if query.selection.where[name] not in seen
                ),
                next(iter(self._where_values)),
            )
            value = query.selection.where[name]
            raise DataError(
                f"source.where: no row has {value!r} in {name!r}; "
                f"{suggestion(value, self._where_values[name])}"
            )
        absent = [name for name in query.columns + query.text_columns if name not in self._found]
        if absent and self._known and query.every_tag:
            raise unknown_tag(absent[0], self._known)
        if query.every_tag:
            self.check_quality()
        self.check_one_machine()

    def check_one_machine(self) -> None:
        if self._one_machine:
            self._one_machine.check()

    def check_quality(self) -> None:
        if self._quality_codes[False] and not self._quality_codes[True]:
            raise DataError(
                f"no reading has a good quality code (one is {self._bad_code!r}); "
                "list the good ones in source.goodQuality"
            )

    def _read(
        self, layout: Layout, cells: Cells, decimal: str | None, column: int | None = None
    ) -> Iterator[Readings]:
        time, local, written = np.empty(0, np.int64), np.empty(0, bool), pa.nulls(0)
        if layout.time:
            written = time_cells(layout, cells)
            time, local = (
                self.times.read(written) if layout.tag is None else self.times.read_repeated(written)
            )
            heading = layout.names[layout.time[-1]]
            if (
                not self.query.selection.timezone
                and _OTHER_ZONE.search(heading)
                and local[time != NO_TIME].any()
            ):
                raise DataError(
                    f"the times under {heading!r} are not in UTC; set source.timezone, such as Europe/Oslo, "
                    "or Etc/GMT-1 for UTC+1 all year"
                )
            newest = int(time.argmax()) if len(time) else None
            if newest is not None and time[newest] != NO_TIME:
                self.latest = max(self.latest, self.times.upper_bound(int(time[newest]), bool(local[newest])))
        places = np.arange(len(time))  # of the rows that are kept, in `written`
        if layout.where:
            own = self._own_rows(layout, cells)
            cells = {index: column.filter(own) for index, column in cells.items()}
            places = places[own] if layout.time else places
        if layout.tag is not None and not layout.time:
            raise DataError("a long table needs a time column; name it in source.timeColumn")
        parts: list[tuple[int | None, slice]] = [(column, slice(None))]
        if layout.tag is not None:
            order, parts = self._group_by_tag(cells[layout.tag])
            needed = {layout.value, layout.quality, layout.machine}
            cells, places = {i: own.take(order) for i, own in cells.items() if i in needed}, places[order]
        time, local = time[places], local[places]
        for readings, rows in self._convert(layout, cells, parts, decimal, time == NO_TIME):
            if layout.machine is not None:
                self._one_machine = self._one_machine or OneMachine(layout.names[layout.machine])
                self._one_machine.add(readings.column, time[rows], _as_text(cells[layout.machine][rows]))
            if layout.time:
                self._set_times(readings, time[rows], local[rows], written, places[rows])
            else:
                readings.time, readings.timed = (self._rows + np.arange(len(readings.values))) * SECOND, False
                self._rows += len(readings.values)
            yield readings

    def _own_rows(self, layout: Layout, cells: Cells) -> Flags:
        own = np.ones(len(cells[layout.where[0][0]]), dtype=bool)
        for name, (index, value) in zip(self.query.selection.where, layout.where, strict=True):
            text = _as_text(cells[index])
            own &= _flags(pc.equal(text, value.strip()))
            seen = self._where_values.setdefault(name, {})
            if not self._where_matched and len(seen) < _NAMES_REMEMBERED:
                seen.update(dict.fromkeys(text.unique().drop_null()[:_NAMES_REMEMBERED].to_pylist()))
        self._where_matched |= bool(own.any())
        return own

    def _group_by_tag(self, tags: pa.Array) -> tuple[Integers, list[tuple[int | None, slice]]]:
        """The wanted rows of a long table, tag after tag, and where each tag's lie among them."""
        encoded = tags.cast(pa.string()).fill_null("").dictionary_encode()
        present = _as_text(encoded.dictionary).to_pylist()
        wanted = self.query.columns + self.query.text_columns
        if len(self._known) < _NAMES_REMEMBERED:
            self._known.update(dict.fromkeys(present))
        if len(wanted) > 1 and self.query.text_columns:
            raise DataError("a long table holds one value a row; give the sequence detector a wide one")
        # A row's group is the first column that wants it. Two tags may read the same name.
        first = {name: column for column, name in reversed(list(enumerate(wanted)))}
        alike = {fold(name): column for name, column in first.items()}
        group_of = [first.get(name, alike.get(fold(name), -1)) for name in present]
        groups = np.array(group_of, dtype=np.int16)[encoded.indices.to_numpy()]
        order = np.argsort(groups, kind="stable")[np.count_nonzero(groups < 0) :]
        edges = np.searchsorted(groups[order], np.arange(len(wanted) + 1)).tolist()
        spans = ((column, slice(*edges[first[name] : first[name] + 2])) for column, name in enumerate(wanted))
        parts: list[tuple[int | None, slice]] = [part for part in spans if part[1].start < part[1].stop]
        self._found.update(wanted[column or 0] for column, _ in parts)
        return order, parts

    def _convert(
        self,
        layout: Layout,
        cells: Cells,
        parts: list[tuple[int | None, slice]],
        decimal: str | None,
        timeless: Flags,
    ) -> Iterator[tuple[Readings, slice]]:
        """Each part's readings, as yet without their times. `timeless` rows are totals and the like."""
        numbers, texts = layout.numbers, layout.texts
        if layout.tag is not None:
            numbers, texts = ((), (layout.value,)) if self.query.text_columns else ((layout.value,), ())
        written = [cells[i].cast(pa.string()) for i in numbers if i is not None and is_text(cells[i])]
        decimal = decimal or self.query.selection.decimal
        if decimal is None and written:
            decimal = find_decimal_mark(pa.concat_arrays(written), None)
        length = len(next(iter(cells.values())))
        values: Floats = np.empty((len(numbers), length)).T
        words = [Counter[str]() for _ in numbers]
        for place, index in enumerate(numbers):
            values[:, place], words[place] = (
                (np.nan, Counter()) if index is None else to_numbers(cells[index], decimal)
            )
        text = [_texts(None if index is None else cells[index], length) for index in texts]
        bad = np.zeros((length, 1), bool)
        if layout.quality is not None:
            bad[:, 0] = self._bad_quality(layout, cells, layout.quality)
            for column_of_text in text:
                column_of_text[bad[:, 0]] = None
        if layout.own_qualities:
            bad = bad.repeat(len(numbers), axis=1)
            for place, index in enumerate(layout.own_qualities):
                if index is not None:
                    bad[:, place] |= self._bad_quality(layout, cells, index)
        any_bad = bad.any()
        ignored = np.broadcast_to(bad | timeless[:, None] if layout.time else bad, values.shape)
        bad, any_ignored = np.broadcast_to(bad, values.shape), any_bad or timeless.any()
        for column, rows in parts:
            own_text, own_column = [each[rows] for each in text], column if numbers else None
            part = values[rows].copy() if len(parts) > 1 else values[rows]  # two tags may read one name
            readings = Readings(np.empty(0, np.int64), part, own_column, own_text, id_column=layout.id_column)
            for place, (index, counted) in enumerate(zip(numbers, words, strict=True)):
                tag, own, own_bad = (column or 0) + place, part[:, place], bad[rows, place]
                switch = self.query.is_switch(tag, own[~ignored[rows, place]] if any_ignored else own)
                # Only now is it known which tags are switches, and a long table's words are of all its tags.
                if index is not None and counted and (switch or layout.value is not None):
                    own[:], counted = to_numbers(cells[index][rows], decimal, switches=switch)
                if any_bad:
                    counted = counted + Counter({"bad quality": int((own_bad & ~np.isnan(own)).sum())})
                    own[own_bad] = np.nan
                for word, count in counted.items():
                    readings.unreadable[tag, word] = count
            yield readings, rows

    def _bad_quality(self, layout: Layout, cells: Cells, index: int) -> Flags:
        """A reading with no code at all is taken as it is."""
        column, good = cells[index], [code.lower() for code in self.query.selection.good_quality]
        codes = pc.replace_substring_regex(pc.utf8_lower(_as_text(column)), r"[.,]0+$", "").fill_null("")
        if good:
            bad = ~_flags(pc.is_in(codes, pa.array([*good, ""])))
        else:
            verdict = fold(layout.names[index]) in VERDICT_NAMES
            bad = ~_flags(pc.match_substring_regex(codes, _GOOD_VERDICT if verdict else _GOOD_QUALITY))
        self._quality_codes.update({False: int(bad.sum()), True: int((~bad).sum())})
        if bad.any():
            self._bad_code = str(column[int(bad.argmax())].as_py())
        return bad

    def _set_times(
        self, readings: Readings, time: Integers, local: Flags, written: pa.Array, places: Integers
    ) -> None:
        """Rows with no time go: empty ones, totals and repeated headers. A garbled time is an error."""
        if (lost := time == NO_TIME).any():
            filled = ~np.isnan(readings.values).all(axis=1)
            for text in readings.text:
                filled |= np.not_equal(text, np.array(None))
            for cell in written.take(places[lost & filled]).drop_null().to_pylist():
                if re.search(r"\d", str(cell)) or self.latest == NO_TIME:
                    raise unreadable_time(str(cell))
            readings.removed["no time"] += int((lost & filled).sum())
            time, local, readings.values = time[~lost], local[~lost], readings.values[~lost]
            readings.text = [text[~lost] for text in readings.text]
        readings.time = self.times.to_utc(time, local, readings.column)


def _texts(column: pa.Array | None, rows: int) -> Array:
    if column is None:
        return np.full(rows, None, dtype=object)
    text = _as_text(column)
    texts: Array = pc.if_else(pc.equal(text, ""), None, text).to_numpy(zero_copy_only=False)
    return texts
