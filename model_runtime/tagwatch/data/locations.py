"""Where a files source keeps its files: below a folder, or below a prefix in a bucket."""

import io
import re
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, Any, Protocol

from tagwatch.data.source import Access
from tagwatch.errors import DataError, LimitError, SourceError
from tagwatch.spec.sources import Source

MAX_FILES = 100_000


@dataclass(frozen=True)
class Entry:
    name: str
    size: int
    modified: float


class Location(Protocol):
    def find(self, pattern: str) -> list[Entry]: ...

    def open(self, entry: Entry) -> IO[bytes]: ...


def _within_limit(entries: list[Entry], pattern: str) -> list[Entry]:
    if len(entries) > MAX_FILES:
        raise LimitError(f"source.path: {pattern!r} matches more than {MAX_FILES:,} files; narrow it")
    return entries


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def find(self, pattern: str) -> list[Entry]:
        entries: list[Entry] = []
        try:
            literal = self._root / pattern
            for path in [literal] if literal.is_file() else self._root.glob(pattern):
                name = path.relative_to(self._root).as_posix()
                # Hidden files are half-written copies and editors' leftovers.
                if (path == literal or not path.name.startswith((".", "~$"))) and path.is_file():
                    status = self._inside(name, pattern).stat()
                    entries.append(Entry(name, status.st_size, status.st_mtime))
                    _within_limit(entries, pattern)
        except (ValueError, NotImplementedError, IndexError):
            raise DataError(f"source.path: {pattern!r} is not a glob below the source's root") from None
        except OSError as error:
            raise SourceError(f"cannot list {pattern!r}: {error.strerror}") from None
        return entries

    def open(self, entry: Entry) -> IO[bytes]:
        try:
            return self._inside(entry.name, entry.name).open("rb")
        except OSError as error:
            raise SourceError(f"cannot open {entry.name}: {error.strerror}") from None

    def _inside(self, name: str, pattern: str) -> Path:
        real = (self._root / name).resolve()
        if not real.is_relative_to(self._root.resolve()):
            raise DataError(
                f"source.path: {pattern!r} leads out of the source's root by a link; put the file there"
            )
        return real


class Prefix:
    def __init__(self, spec: Source, access: Access) -> None:
        from tagwatch.s3 import Connection

        assert spec.files and spec.files.url
        files = spec.files
        self._connection = Connection(
            spec.files.url,
            files.endpoint,
            files.region,
            lambda key: access.secret(spec.name, key),
            spec.timeout.seconds,
            SourceError,
        )

    def find(self, pattern: str) -> list[Entry]:
        parts = [part for part in pattern.split("/") if part not in ("", ".")]
        fixed = next(
            (place for place, part in enumerate(parts) if re.search(r"[*?\[]", part)), len(parts) - 1
        )
        entries: list[Entry] = []
        with self._connection.use(f"list {pattern!r}") as store:
            if not re.search(r"[*?\[]", pattern):
                with suppress(
                    FileNotFoundError
                ):  # the listing then tells a missing bucket from a missing file
                    item = store.head("/".join(parts))
                    return [Entry("/".join(parts), item["size"], item["last_modified"].timestamp())]
            for page in store.list("/".join(parts[:fixed]) or None, chunk_size=1000):
                entries += [
                    Entry(item["path"], item["size"], item["last_modified"].timestamp())
                    for item in page
                    if _matches(item["path"].split("/"), parts)
                ]
                _within_limit(entries, pattern)
        return entries

    def open(self, entry: Entry) -> IO[bytes]:
        return io.BufferedReader(_RemoteFile(self._connection, entry), buffer_size=2**20)


def _matches(path: list[str], pattern: list[str]) -> bool:
    """As a folder's glob: `*` stays within one name, and `**` is any number of folders."""
    reached = {0}
    for part in pattern:
        if part == "**":
            reached = set(range(min(reached, default=len(path) + 1), len(path) + 1))
        else:
            reached = {
                n + 1 for n in reached if n < len(path) and (path[n] == part or fnmatchcase(path[n], part))
            }
    return len(path) in reached


class _RemoteFile(io.RawIOBase):
    def __init__(self, connection: Any, entry: Entry) -> None:
        self._connection, self._entry, self._position = connection, entry, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._entry.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        length = min(len(buffer), self._entry.size - self._position)
        if length <= 0:
            return 0
        with self._connection.use(f"read {self._entry.name}") as store:
            data = memoryview(store.get_range(self._entry.name, start=self._position, length=length))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
