"""The `files` source. It remembers how far in time each file reaches, so a poll reads only what is new."""

import re
import time
import zlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import pyarrow as pa

from tagwatch.data.delimited import DelimitedFile
from tagwatch.data.formats import Unfinished, open_table
from tagwatch.data.locations import Entry, Folder, Location, Prefix
from tagwatch.data.source import Access, Query, Readings, Source
from tagwatch.data.tables import TableReader, time_cells
from tagwatch.data.times import NO_TIME
from tagwatch.errors import DataError, SourceError
from tagwatch.spec import sources

_STILL_WRITTEN_SECONDS = 600
_MARKS_KEPT = 256
_FILES_REMEMBERED = 200_000


class NoSuchFile(DataError):
    retry = True


@dataclass(frozen=True)
class _Mark:
    """No row before this place in a file is later than `latest`."""

    offset: int
    latest: int
    checksum: int  # of the bytes just before it, which tells a file that has grown from a new one


@dataclass(frozen=True)
class _Seen:
    entry: Entry
    latest: int | None  # None unless the whole file was read
    marks: tuple[_Mark, ...]


class FilesSource(Source):
    def __init__(self, spec: sources.Source, access: Access) -> None:
        super().__init__(spec, access)
        assert spec.files
        self._location: Location = Prefix(spec, access) if spec.files.url else Folder(access.folder or Path())
        self._seen: dict[tuple[str, str], _Seen] = {}

    def read(self, query: Query) -> Iterator[Readings]:
        pattern = query.selection.path or ""
        entries = sorted(self._location.find(pattern), key=_natural_order)
        if not entries:
            raise NoSuchFile(
                f"source.path: no file matches {pattern!r}; check the path, which is case-sensitive"
            )
        entries = [entry for entry in entries if entry.size] or entries
        reader = TableReader(query, lambda: self._all_times(entries, query))
        for entry in entries:
            try:
                yield from self._read_file(entry, reader)
            except Unfinished:
                if len(entries) == 1 or not _is_fresh(entry):
                    raise
        reader.check_complete()

    def _read_file(self, entry: Entry, reader: TableReader) -> Iterator[Readings]:
        query = reader.query
        # Machines that share a file share what is known of it, if they read its times alike.
        key = (entry.name, query.selection.model_dump_json(exclude={"where", "path"}))
        seen = self._seen.get(key)
        # Only a poll may skip rows unseen: training must tell a misspelt tag from a silent one.
        start = NO_TIME if query.every_tag or query.start is None else query.start
        if seen and seen.entry == entry and seen.latest is not None and seen.latest < start:
            return
        with self._location.open(entry) as stream, open_table(stream, entry.name, query) as table:
            if not reader.open(table.layout).has_tags:
                return
            if not table.layout.time and not query.every_tag:
                raise SourceError(f"{entry.name} has no times to follow; name them in source.timeColumn")
            if isinstance(table, DelimitedFile):
                seen = yield from self._read_text(table, stream, entry, reader, seen, start)
            else:
                reader.latest = NO_TIME
                for cells in table.blocks():
                    yield from reader.read(table.layout, cells)
                seen = _Seen(entry, max(reader.latest, start - 1), ())  # what was skipped is before the start
        if len(self._seen) > _FILES_REMEMBERED:
            self._seen.clear()
        if table.layout.time:
            self._seen[key] = seen

    def _read_text(
        self,
        table: DelimitedFile,
        stream: IO[bytes],
        entry: Entry,
        reader: TableReader,
        seen: _Seen | None,
        start: int,
    ) -> Generator[Readings, None, _Seen]:
        resumable = table.is_utf8 and not entry.name.lower().endswith((".gz", ".xz", ".bz2"))
        marks = _usable_marks(seen, start, entry, stream) if resumable else []
        if marks:
            table.skip_to(marks[-1].offset)
        reader.latest = marks[-1].latest if marks else NO_TIME
        growing = resumable and _is_fresh(entry) and isinstance(self._location, Folder)
        left_over = False

        def is_whole(line: bytes) -> bool:
            """A logger may be halfway through it. An editor may just have left the line end off."""
            nonlocal left_over
            complete = line.count(table.delimiter.encode()) >= table.width - 1 and stream.tell() == entry.size
            left_over = bool(line) and growing and not (complete and reader.query.end is None)
            return not left_over

        for cells in table.blocks(is_whole):
            yield from reader.read(table.layout, cells, table.decimal)
            if resumable:
                marks.append(_Mark(table.offset, reader.latest, _checksum(stream, table.offset)))
        if len(marks) > _MARKS_KEPT:
            marks = marks[: -_MARKS_KEPT // 2 : 2] + marks[-_MARKS_KEPT // 2 :]
        return _Seen(entry, None if left_over else reader.latest, tuple(marks))

    def _all_times(self, entries: list[Entry], query: Query) -> Iterator[pa.Array]:
        query = replace(query, start=None)
        for entry in entries:
            with self._location.open(entry) as stream, open_table(stream, entry.name, query) as table:
                if table.layout.time:
                    yield from (time_cells(table.layout, cells) for cells in table.blocks())


def _natural_order(entry: Entry) -> list[str | int]:
    """part2 before part10. Order decides which of two readings wins, and numbers rows with no time."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+)", entry.name))]


def _is_fresh(entry: Entry) -> bool:
    return time.time() - entry.modified < _STILL_WRITTEN_SECONDS


def _checksum(stream: IO[bytes], offset: int) -> int:
    position = stream.tell()
    stream.seek(max(offset - 256, 0))
    checksum = zlib.crc32(stream.read(min(offset, 256)))
    stream.seek(position)
    return checksum


def _usable_marks(seen: _Seen | None, start: int, entry: Entry, stream: IO[bytes]) -> list[_Mark]:
    marks = [mark for mark in seen.marks if mark.latest < start] if seen else []
    if marks and marks[-1].offset <= entry.size and _checksum(stream, marks[-1].offset) == marks[-1].checksum:
        return marks
    return []
