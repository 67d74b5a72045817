"""Rows that a caller hands over: a file, a request's body or a DataFrame. They get a source's preparation."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import pyarrow as pa

from tagwatch.data.binning import collect
from tagwatch.data.formats import ParquetFile, open_table
from tagwatch.data.layout import NUMBER
from tagwatch.data.names import fold
from tagwatch.data.preparation import finish, refuse_text
from tagwatch.data.recipe import Recipe, recipe_for
from tagwatch.data.source import Access, Query, Readings, Source
from tagwatch.data.tables import TableReader, time_cells
from tagwatch.errors import DataError, LimitError
from tagwatch.frame import Frame
from tagwatch.limits import MAX_REQUEST_READINGS
from tagwatch.spec import sources
from tagwatch.spec.machine import MachineSpec
from tagwatch.spec.sources import MachineSource

if TYPE_CHECKING:
    import pandas as pd

# A small compressed body can hold far more than it seems to. This leaves room for resampling.
_MOST_POSTED_CELLS = 8 * MAX_REQUEST_READINGS


@dataclass(frozen=True)
class Columns:
    """What a file holds, for a user who has not named its tags."""

    time: str | None
    numeric: list[str]
    text: list[str]


def frame_from_file(spec: MachineSpec, path: Path) -> Frame:
    return _from_stream(recipe_for(spec), lambda: _open(path), path.name)


def frame_from_bytes(spec: MachineSpec, body: bytes, content_type: str) -> Frame:
    """CSV, TSV, Parquet or Arrow."""
    if "arrow" not in content_type and not body.startswith((b"ARROW1", b"\xff\xff\xff\xff")):
        return _from_stream(recipe_for(spec), lambda: io.BytesIO(body), "the body", _MOST_POSTED_CELLS)
    try:
        if body.startswith(b"ARROW1"):
            file = pa.ipc.open_file(body)
            schema, batches = file.schema, (file.get_batch(n) for n in range(file.num_record_batches))
        else:
            batches = pa.ipc.open_stream(body)
            schema = batches.schema
        table = schema.empty_table()
        for batch in batches:
            table = pa.concat_tables([table, pa.Table.from_batches([batch])])
            _check_posted(table.num_rows * table.num_columns, _MOST_POSTED_CELLS)
        table.validate(full=True)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"the body is not valid Arrow data: {error}") from None
    return frame_from_table(spec, table)


def frame_from_pandas(spec: MachineSpec, rows: "pd.DataFrame") -> Frame:
    return frame_from_table(spec, _table_of(rows, spec.source))


class PandasSource(Source):
    """A DataFrame in the place of a Machine's source."""

    def __init__(self, rows: "pd.DataFrame") -> None:
        super().__init__(sources.Source.model_validate({"name": "rows", "files": {}}), Access())
        self._rows = rows

    def read(self, query: Query) -> Iterator[Readings]:
        return _read_table(query, _table_of(self._rows, query.selection))


def _table_of(rows: "pd.DataFrame", selection: MachineSource) -> pa.Table:
    """The times are the index, or a column."""
    columns = [(str(name), rows.iloc[:, place]) for place, name in enumerate(rows.columns)]
    if rows.index.dtype.kind == "M":
        name = selection.time_column or "timestamp"
        columns = [(name, rows.index.to_series()), *(column for column in columns if column[0] != name)]
    elif rows.index.name is not None and rows.index.name not in rows.columns:
        columns.insert(0, (str(rows.index.name), rows.index.to_series()))
    arrays = [to_array(column) for _, column in columns]
    return pa.Table.from_arrays(arrays, [name for name, _ in columns])


def frame_from_table(spec: MachineSpec, table: pa.Table, time_column: str | None = None) -> Frame:
    recipe = recipe_for(spec)
    return _prepare(recipe, lambda: _read_table(recipe.query(""), table, time_column))


def _read_table(query: Query, table: pa.Table, time_column: str | None = None) -> Iterator[Readings]:
    query = _suited(query, table.column_names)
    if time_column:
        query = replace(query, selection=query.selection.model_copy(update={"time_column": time_column}))
    reader = TableReader(query)
    for readings in reader.read_table(table):
        if time_column and readings.removed["no time"]:
            raise DataError("a row has no time that can be read; give each one, like 2026-01-15T08:00:00Z")
        yield readings
    reader.check_complete()


def to_array(values: Any) -> pa.Array:
    """A column of mixed numbers and words becomes text, which is then read cell by cell."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if value is None or value != value else str(value) for value in values])


def columns_of(path: Path, selection: MachineSource | None = None) -> Columns:
    """The columns of a wide file; of a long one, the tags."""
    query = Query("", selection or MachineSource.model_validate({}), (), ())
    with _open(path) as stream, open_table(stream, path.name, query) as table:
        layout = table.layout
        time = layout.names[layout.time[0]] if layout.time else None
        if layout.tag is not None:
            tags = (
                tag for cells in table.blocks() for tag in cells[layout.tag].unique().drop_null().to_pylist()
            )
            return Columns(time, list(dict.fromkeys(str(tag).strip() for tag in tags)), [])
    others = [i for i, name in enumerate(layout.names) if name and i not in layout.text_cells]
    numeric = [i for i in others if NUMBER.match(table.examples[i]) or not table.examples[i]]
    return Columns(
        time, [layout.names[i] for i in numeric], [layout.names[i] for i in others if i not in numeric]
    )


def _open(path: Path) -> IO[bytes]:
    try:
        return path.open("rb") if path.is_file() else io.BytesIO(path.read_bytes())  # a pipe cannot be reread
    except OSError as error:
        raise DataError(f"cannot open {path}: {error.strerror}") from None


def _suited(query: Query, names: Iterable[str]) -> Query:
    """Unlike the source's, given rows may go by the tags' own names, and hold just one machine."""
    selection, present = query.selection, {fold(name) for name in names}

    def pick(tags: tuple[str, ...], columns: tuple[str, ...]) -> tuple[str, ...]:
        pairs = zip(tags, columns, strict=True)
        return tuple(
            tag if fold(tag) in present and fold(column) not in present else column for tag, column in pairs
        )

    changes: dict[str, Any] = {"where": {k: v for k, v in selection.where.items() if fold(k) in present}}
    for field in ("time_column", "tag_column", "value_column", "quality_column"):
        if fold(getattr(selection, field) or "") not in present:
            changes[field] = None
    return replace(
        query,
        selection=selection.model_copy(update=changes),
        columns=pick(query.tags, query.columns),
        text_columns=pick(query.text_tags, query.text_columns),
    )


def _from_stream(
    recipe: Recipe, open_stream: Callable[[], IO[bytes]], name: str, limit: int | None = None
) -> Frame:
    with open_stream() as stream:

        def suit(names: Iterable[str]) -> Query:
            return _suited(recipe.query(""), names)

        def all_times() -> Iterator[pa.Array]:
            position = stream.tell()
            stream.seek(0)
            try:
                with open_table(stream, name, recipe.query(""), suit) as table:
                    yield from (time_cells(table.layout, cells) for cells in table.blocks())
            finally:
                stream.seek(position)

        def read() -> Iterator[Readings]:
            stream.seek(0)
            with open_table(stream, name, recipe.query(""), suit) as table:
                if isinstance(table, ParquetFile):
                    _check_posted(table.readings, limit)
                reader = TableReader(suit(table.layout.names), all_times)
                layout = reader.open(table.layout)
                for cells in table.blocks():
                    yield from reader.read(layout, cells, table.decimal)
                reader.check_complete()

        return _prepare(recipe, read)


def _check_posted(readings: int, limit: int | None) -> None:
    if limit and readings > limit:
        raise LimitError(f"{readings:,} cells are over the limit of {limit:,} for one body; send fewer rows")


def _prepare(recipe: Recipe, read: Callable[[], Iterable[Readings]]) -> Frame:
    bins = collect(recipe, read)
    refuse_text(recipe, bins)
    return finish(recipe, bins)
