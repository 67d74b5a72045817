"""From Arrow columns, whether of a file, a request or a database, to one machine's readings."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagwatch.data.layout import Layout, find_layout
from tagwatch.data.names import Names, unknown_tag
from tagwatch.data.numbers import find_decimal_mark, is_text, to_numbers
from tagwatch.data.source import Query, Readings
from tagwatch.data.times import NO_TIME, TimeReader, unreadable_time
from tagwatch.errors import DataError, suggestion
from tagwatch.frame import SECOND, Array, Flags, Floats, Integers

Cells = Mapping[int, pa.Array]  # by the column's place in the table
DEFAULT_GOOD_QUALITY = ("good", "ok", "192")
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
    return pc.binary_join_element_wise(date, time_of_day, " ")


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
            yield from self._read(layout, cells, decimal)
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

    def check_quality(self) -> None:
        if self._quality_codes[False] and not self._quality_codes[True]:
            raise DataError(
                f"no reading has a good quality code (one is {self._bad_code!r}); "
                "list the good ones in source.goodQuality"
            )

    def _read(self, layout: Layout, cells: Cells, decimal: str | None) -> Iterator[Readings]:
        time, local = np.empty(0, np.int64), np.empty(0, bool)
        if layout.time:
            time, local = self.times.read(time_cells(layout, cells))
            newest = int(time.argmax()) if len(time) else None
            if newest is not None and time[newest] != NO_TIME:
                self.latest = max(self.latest, self.times.upper_bound(int(time[newest]), bool(local[newest])))
        if layout.where:
            own = self._own_rows(layout, cells)
            cells = {index: column.filter(own) for index, column in cells.items()}
            time, local = (time[own], local[own]) if layout.time else (time, local)
        if layout.tag is not None and not layout.time:
            raise DataError("a long table needs a time column; name it in source.timeColumn")
        if decimal is None:
            text = [cells[index].cast(pa.string()) for index in layout.number_cells if is_text(cells[index])]
            decimal = self.query.selection.decimal or (
                find_decimal_mark(pa.concat_arrays(text), None) if text else None
            )
        for column, part, rows in self._series(layout, cells):
            readings = self._readings(layout, part, column, decimal)
            if layout.time:
                self._set_times(readings, time[rows], local[rows], layout, part)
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

    def _series(self, layout: Layout, cells: Cells) -> Iterator[tuple[int | None, Cells, slice | Array]]:
        """A wide table whole; of a long table, each tag's rows."""
        if layout.tag is None:
            yield None, cells, slice(None)
            return
        encoded = _as_text(cells[layout.tag]).fill_null("").dictionary_encode()
        present, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        if len(self._known) < _NAMES_REMEMBERED:
            self._known.update(dict.fromkeys(present))
        order = np.argsort(codes, kind="stable")
        edges = np.searchsorted(codes[order], np.arange(len(present) + 1))
        names, wanted = Names(present), self.query.columns + self.query.text_columns
        if len(wanted) > 1 and self.query.text_columns:
            raise DataError("a long table holds one value a row; give the sequence detector a wide one")
        for column, name in enumerate(wanted):
            spelt = [
                code for code in names.spellings(name) if present[code] == name or present[code] not in wanted
            ]
            if spelt:
                self._found.add(name)
                rows = np.sort(np.concatenate([order[edges[code] : edges[code + 1]] for code in spelt]))
                yield column, {index: own.take(rows) for index, own in cells.items()}, rows

    def _readings(self, layout: Layout, cells: Cells, column: int | None, decimal: str | None) -> Readings:
        numbers, texts = layout.numbers, layout.texts
        if column is not None:
            numbers, texts = ((), (layout.value,)) if self.query.text_columns else ((layout.value,), ())
        rows = len(next(iter(cells.values())))
        values: Floats = np.empty((len(numbers), rows)).T
        readings = Readings(
            np.empty(0, np.int64), values, column if numbers else None, id_column=layout.id_column
        )
        for place, index in enumerate(numbers):
            if index is None:
                values[:, place] = np.nan
                continue
            values[:, place], words = to_numbers(cells[index], decimal)
            readings.unreadable.update(
                {(place + (column or 0), word): count for word, count in words.items()}
            )
        readings.text = [_texts(None if index is None else cells[index], rows) for index in texts]
        if layout.quality is not None and (bad := self._bad_quality(cells[layout.quality])).any():
            for place, count in enumerate((~np.isnan(values[bad])).sum(axis=0)):
                readings.unreadable[place + (column or 0), "bad quality"] += int(count)
            values[bad] = np.nan
            for text in readings.text:
                text[bad] = None
        return readings

    def _bad_quality(self, column: pa.Array) -> Flags:
        """A reading with no code at all is taken as it is."""
        good = [code.lower() for code in self.query.selection.good_quality or DEFAULT_GOOD_QUALITY]
        codes = pc.replace_substring_regex(pc.utf8_lower(_as_text(column)), r"[.,]0+$", "").fill_null("")
        bad = ~_flags(pc.is_in(codes, pa.array([*good, ""])))
        self._quality_codes.update({False: int(bad.sum()), True: int((~bad).sum())})
        if bad.any():
            self._bad_code = str(column[int(bad.argmax())].as_py())
        return bad

    def _set_times(
        self, readings: Readings, time: Integers, local: Flags, layout: Layout, cells: Cells
    ) -> None:
        """Rows with no time go: empty ones, totals and repeated headers. A garbled time is an error."""
        if (lost := time == NO_TIME).any():
            filled = ~np.isnan(readings.values).all(axis=1)
            for text in readings.text:
                filled |= np.not_equal(text, np.array(None))
            for cell in time_cells(layout, cells).filter(lost & filled).drop_null().to_pylist():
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
