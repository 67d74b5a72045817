"""Delimited text as it is really exported: finding the header and the dialect, then reading it in blocks."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tagwatch.data.layout import NUMBER, Layout, Suit, find_layout
from tagwatch.data.names import TAG_NAMES, TIME_NAMES, VALUE_NAMES, fold
from tagwatch.data.numbers import find_decimal_mark
from tagwatch.data.source import Query
from tagwatch.data.tables import Cells
from tagwatch.data.times import LOOKS_LIKE_DATE
from tagwatch.errors import DataError, LimitError

_DELIMITERS = "\t;|,"  # the comma is last, since it may as well be a decimal mark
_NO_DELIMITER = "\x1f"
_HEAD_BYTES = 2**18
_HEAD_LINES = 120  # title lines, the header and enough rows to tell what the columns hold
_BLOCK_BYTES = 2**22
MAX_LINE_BYTES = 2**24

csv.field_size_limit(MAX_LINE_BYTES)


class DelimitedFile:
    def __init__(self, stream: IO[bytes], query: Query, suit: Suit | None) -> None:
        self._selection = selection = query.selection
        self.is_utf8 = selection.encoding in ("utf-8", "utf-8-sig")
        self._stream = stream if self.is_utf8 else codecs.EncodedFile(stream, "utf-8", selection.encoding)
        self._unread = self._read(_HEAD_BYTES)
        self.offset = len(codecs.BOM_UTF8) if self._unread.startswith(codecs.BOM_UTF8) else 0
        raw_lines = self._unread[self.offset :].splitlines(keepends=True)
        raw_lines = raw_lines[: min(_HEAD_LINES, len(raw_lines) - (len(self._unread) >= _HEAD_BYTES))]
        lines = [self._decode(line) for line in raw_lines]
        if "\0" in "".join(lines[:1]):
            raise self._not_text()
        stated = re.fullmatch(r'"?sep=(.)"?[;,\t]*\s*', lines[0], re.IGNORECASE) if lines else None
        if stated:
            lines[0] = ""
        self.delimiter = selection.delimiter or (stated[1] if stated else _find_delimiter(lines, query))
        rows = _split(lines, self.delimiter)
        header, first = _find_header(rows, query)
        self.offset += sum(len(line) for line in raw_lines[: rows[first - 1][0]]) if first else 0
        self._unread = self._unread[self.offset :]
        sample = [cells for _, cells in rows[first:]]
        self.width = len(header)
        self.examples = [_typical([row[i] for row in sample[:21] if i < len(row)]) for i in range(self.width)]
        self.layout: Layout = find_layout(suit(header) if suit else query, header, self.examples)
        self._numbers = [index for index in self.layout.number_cells if index not in self.layout.text_cells]
        if query.text_columns:
            self._numbers = [index for index in self._numbers if index != self.layout.value]
        self.decimal: str | None = selection.decimal

    def skip_to(self, offset: int) -> None:
        """Go on from a line's start that an earlier reading of the same file gave as `offset`."""
        if self.decimal is None and (whole_lines := self._unread[: _last_line_end(self._unread)]).strip():
            self._parse(whole_lines)
        self._stream.seek(offset)
        self.offset, self._unread = offset, b""

    def blocks(self, is_whole: Callable[[bytes], bool] = lambda line: True) -> Iterator[Cells]:
        """`is_whole` judges a last line that has no line end. `offset` moves on to each block's end."""
        while True:
            more = self._read(_BLOCK_BYTES)
            data = self._unread + more
            cut = _last_line_end(data)
            if len(data) - cut > MAX_LINE_BYTES:
                raise LimitError(
                    f"a line is over the limit of {MAX_LINE_BYTES // 2**20} MB; is a quote left open?"
                )
            finished = len(more) < _BLOCK_BYTES
            self._unread = data[cut:]
            self.offset += cut
            block = data if finished and is_whole(self._unread) else data[:cut]
            if block and not block.isspace():
                yield self._parse(block)
            if finished:
                return

    def _read(self, size: int) -> bytes:
        try:
            return bytes(self._stream.read(size))
        except UnicodeError:
            raise self._not_text() from None

    def _decode(self, data: bytes) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError:
            raise self._not_text() from None

    def _not_text(self) -> DataError:
        return DataError(
            f"this is not {self._selection.encoding} text; save it as CSV in UTF-8, or set source.encoding "
            "(Windows writes cp1252, and Excel's 'Unicode text' is utf-16)"
        )

    def _parse(self, block: bytes) -> Cells:
        """The quickest way first. Words among the numbers, and then uneven rows, each take a slower one."""
        only_points = self.delimiter == "," and b'"' not in block
        try:
            if self.decimal is None and not only_points:
                head = block[: _last_line_end(block[: _HEAD_BYTES // 16])]
                self._settle_decimal(self._convert(head or block, as_text=True))
            if self.decimal or only_points or (b"." not in block and b"," not in block):
                return self._convert(block, as_text=False)
        except (pa.ArrowInvalid, DataError):
            pass
        try:
            cells = self._convert(block, as_text=True)
        except pa.ArrowInvalid:
            cells = self._convert(self._even_rows(block), as_text=True)
        self._settle_decimal(cells)
        if self._selection.header:
            self._check_later_headers(cells)
        return cells

    def _check_later_headers(self, cells: Cells) -> None:
        """Exports that were joined end to end repeat the header, and not always in the same order."""
        names = [fold(name) for name in self.layout.names]
        words = pa.array([name for name in names if name and not _is_data(name)], pa.string())
        used = [*self.layout.time, *self._numbers]
        named = (pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(cells[index])), words) for index in used)
        counts = sum(flags.to_numpy(zero_copy_only=False).astype(int) for flags in named)
        for row in np.flatnonzero(counts > 1).tolist():
            written = {index: cells[index][row].as_py() or "" for index in used}
            moved = [index for index in used if fold(written[index]) != names[index]]
            if moved and not any(map(_is_data, written.values())):
                raise DataError(
                    f"a later header has {written[moved[0]]!r:.40} where the first has "
                    f"{self.layout.names[moved[0]]!r:.40}; save each export as a file of its own, and match "
                    "them all with a glob in source.path"
                )

    def _settle_decimal(self, cells: Cells) -> None:
        if self.decimal is None and self._numbers:
            self.decimal = find_decimal_mark(
                pa.concat_arrays([cells[i] for i in self._numbers]), self.delimiter
            )

    def _convert(self, block: bytes, *, as_text: bool) -> Cells:
        used = list(dict.fromkeys(self.layout.number_cells + self.layout.text_cells)) or [0]
        types = {str(index): pa.string() for index in used}
        if not as_text:
            types |= {str(index): pa.float64() for index in self._numbers}
        table = pyarrow.csv.read_csv(
            pa.py_buffer(block),
            pyarrow.csv.ReadOptions(
                column_names=[str(index) for index in range(self.width)],
                use_threads=False,
                block_size=len(block) + 1,
            ),
            pyarrow.csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=b'"' in block),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=[""],
                strings_can_be_null=True,
                decimal_point=self.decimal or ".",
            ),
        )
        return {index: _whole(table.column(str(index))) for index in used}

    def _even_rows(self, block: bytes) -> bytes:
        evened = io.StringIO()
        writer = csv.writer(evened, delimiter=self.delimiter)
        text = io.StringIO(self._decode(block), newline="")
        for row in csv.reader(text, delimiter=self.delimiter, skipinitialspace=True):
            if any(cell.strip() for cell in row[self.width :]):
                raise DataError(
                    f"the row that begins {row[0]!r:.40} has {len(row)} cells, but there are {self.width} "
                    "columns; put quotes around cells that hold the delimiter, or set source.delimiter"
                )
            if any(cell.strip() for cell in row):
                writer.writerow(row[: self.width] + [""] * (self.width - len(row)))
        return evened.getvalue().encode() or b"\n"


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _last_line_end(data: bytes) -> int:
    """The place after the last line end that is not inside quotes."""
    end = last = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
    if b'"' not in data:
        return end
    quotes = data.count(b'"', 0, end)
    for _ in range(100):
        if quotes % 2 == 0:
            return end
        earlier = data.rfind(b"\n", 0, end - 1) + 1
        quotes, end = quotes - data.count(b'"', earlier, end), earlier
    return last  # no cell has so many lines: the odd quote is an inch sign


Rows = list[tuple[int, list[str]]]  # each with the number of lines up to its end


def _split(lines: list[str], delimiter: str) -> Rows:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    return [(end, cells) for end, cells in rows if any(cells)]


def _is_data(cell: str) -> bool:
    return bool(NUMBER.match(cell) or LOOKS_LIKE_DATE.match(cell))


def _typical(cells: list[str]) -> str:
    return next(filter(_is_data, cells), next(filter(None, cells), ""))


def _expected_names(query: Query) -> set[str]:
    selection = query.selection
    stated = (selection.time_column, selection.tag_column, selection.value_column, *selection.where)
    return {
        fold(name)
        for name in (*query.tags, *query.columns, *query.text_tags, *query.text_columns, *stated)
        if name
    }


def _header_marks(rows: Rows, query: Query) -> list[int]:
    """How much each of the first rows looks like the header. A long file has tags' names in its rows too."""
    expected, usual = _expected_names(query), {*TIME_NAMES, *TAG_NAMES, *VALUE_NAMES}
    marks = []
    for _, cells in rows[:100]:
        folded = {fold(cell) for cell in cells}
        dated = any(LOOKS_LIKE_DATE.match(cell) for cell in cells)
        marks.append(0 if dated else len(folded & expected) + len(folded & usual))
        if marks[-1] >= max(len(expected), 3) or (dated and max(marks) > 2):
            break
    return marks


def _find_delimiter(lines: list[str], query: Query) -> str:
    filled = [line for line in lines if line.strip()]
    if not query.selection.header and len(query.selection.columns) == 1:
        return _NO_DELIMITER
    present = [mark for mark in _DELIMITERS if any(mark in line for line in filled)]
    common = [mark for mark in present if 2 * sum(mark in line for line in filled) > len(filled)]
    if not query.selection.header or not filled:
        return common[0] if common else _NO_DELIMITER
    candidates = list(dict.fromkeys([*common[:1], _NO_DELIMITER, *present]))
    marks: dict[str, int] = {}
    for mark in candidates:
        marks[mark] = max(_header_marks(_split(filled, mark), query), default=0)
        if marks[mark] > 2:
            break
    return max(marks, key=marks.__getitem__)


def _find_header(rows: Rows, query: Query) -> tuple[list[str], int]:
    """The columns' names, and the index of the first row of data."""
    selection = query.selection
    if not selection.header:
        width = max((len(cells) for _, cells in rows), default=0)
        return [*selection.columns, *(str(n + 1) for n in range(len(selection.columns), width))], 0
    if not rows:
        raise DataError("the file is empty")
    marks = _header_marks(rows, query)
    usual_width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
    full = [
        index for index, (_, cells) in enumerate(rows) if sum(map(bool, cells)) >= max(usual_width - 1, 2)
    ]
    # One known name may as well stand in a title line, unless no other line could be the header.
    no_other = not full or any(LOOKS_LIKE_DATE.match(cell) for cell in rows[full[0]][1])
    place = marks.index(max(marks)) if max(marks) > 1 or (max(marks) and no_other) else next(iter(full), 0)
    header = rows[place][1]
    if all(_is_data(cell) for cell in header if cell) and not _expected_names(query) & set(header):
        raise DataError(
            "no line names the columns; set source.header to false, and name them in source.columns or "
            "call them 1, 2, 3..."
        )
    first = place + 1
    # Units and descriptions stand between the header and the first row with a number or a date.
    if not query.text_columns:
        ahead = range(first, min(first + 4, len(rows)))
        first = next((index for index in ahead if any(map(_is_data, rows[index][1]))), first)
    return header, first
