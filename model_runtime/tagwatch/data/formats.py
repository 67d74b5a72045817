"""Opening one file, whatever its format, as a layout and blocks of cells."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet

from tagwatch.data.delimited import DelimitedFile
from tagwatch.data.layout import Suit, find_layout
from tagwatch.data.source import Query
from tagwatch.data.tables import Cells, examples_of
from tagwatch.errors import DataError

_BATCH_CELLS = 500_000
_DAY = 86_400 * 10**9
_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {"gz": gzip.open, "xz": lzma.open, "bz2": bz2.open}


class Unfinished(DataError):
    """The file is damaged, or is still being written."""

    retry = True


class ParquetFile:
    decimal = None

    def __init__(self, stream: IO[bytes], query: Query, suit: Suit | None) -> None:
        self._file = pyarrow.parquet.ParquetFile(stream)
        self._query = query
        schema = self._file.schema_arrow
        head = next(self._file.iter_batches(100, use_threads=False), schema.empty_table())
        self.examples = examples_of(head)
        self.layout = find_layout(suit(schema.names) if suit else query, schema.names, self.examples)
        self.readings = self._file.metadata.num_rows * len(self.layout.number_cells + self.layout.text_cells)

    def blocks(self) -> Iterator[Cells]:
        used = list(dict.fromkeys(self.layout.number_cells + self.layout.text_cells))
        names = [self.layout.names[index] for index in used]
        groups = [group for group in range(self._file.num_row_groups) if not self._ends_before_start(group)]
        if used and groups:
            for batch in self._file.iter_batches(_BATCH_CELLS // len(used), groups, names, use_threads=False):
                yield {index: batch.column(name) for index, name in zip(used, names, strict=True)}

    def _ends_before_start(self, group: int) -> bool:
        """Only a live poll may skip rows unseen: training must tell a misspelt tag from a silent one."""
        query, schema = self._query, self._file.schema_arrow
        if query.every_tag or query.start is None or len(self.layout.time) != 1 or self.layout.own_times:
            return False
        kind = schema.field(self.layout.time[0]).type
        if not pa.types.is_timestamp(kind) or self._file.metadata.num_columns != len(schema):
            return False
        statistics = self._file.metadata.row_group(group).column(self.layout.time[0]).statistics
        if statistics is None or not statistics.has_min_max:
            return False
        newest: int = pa.scalar(statistics.max, pa.timestamp("us", kind.tz)).value * 1000
        return newest + (1000 if kind.tz else _DAY) < query.start


@contextmanager
def open_table(
    stream: IO[bytes], name: str, query: Query, suit: Suit | None = None
) -> Iterator[DelimitedFile | ParquetFile]:
    """Errors from within name the file."""
    try:
        if decompress := _DECOMPRESSORS.get(name.rpartition(".")[2].lower()):
            stream = decompress(stream)
        magic = bytes(stream.read(4))
        stream.seek(0)
        if magic == b"PK\x03\x04":
            raise DataError("this is a workbook or a zip archive; save the data as CSV or Parquet")
        yield (ParquetFile if magic == b"PAR1" else DelimitedFile)(stream, query, suit)
    except DataError as error:
        raise type(error)(f"{name}: {error}") from None
    except (EOFError, OSError, lzma.LZMAError, zlib.error, pa.ArrowException) as error:
        raise Unfinished(f"{name} is damaged or not yet fully written ({error}); export it again") from None
