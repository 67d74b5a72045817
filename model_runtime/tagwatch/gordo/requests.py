"""Gordo's X and y, as JSON or Parquet, made into a frame. Its callers have prepared the rows themselves."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tagwatch.data.recipe import recipe_for
from tagwatch.errors import suggestion
from tagwatch.frame import SECOND, Floats, Frame
from tagwatch.gordo.index import Index
from tagwatch.scoring.model import Model
from tagwatch.server.capacity import check_readings
from tagwatch.server.parameters import BadRequest


@dataclass(frozen=True)
class Table:
    index: Index
    values: Floats  # rows by the tags that were asked for


def from_json(part: str, given: Any, tags: Sequence[str]) -> Table:
    """`{tag: {key: value}}`, `{tag: [values]}` or a list of rows."""
    try:
        if isinstance(given, list):
            values = np.array(given, dtype=np.float64).reshape(len(given), -1)
            if values.shape[1] != len(tags):
                raise BadRequest(
                    f"Unexpected features: {part} has {values.shape[1]} columns, but {list(tags)} are needed"
                )
            return Table(Index.numbered(len(given)), values)
        _check_tags(part, list(given), tags)
        columns = [given[tag] for tag in tags]
        if isinstance(columns[0], list):
            return Table(Index.numbered(len(columns[0])), _matrix(columns))
        keys = list(columns[0])
        if all(list(column) == keys for column in columns):
            return Table(Index.of_text(keys), _matrix([list(column.values()) for column in columns]))
        keys = list(dict.fromkeys(key for column in columns for key in column))
        return Table(Index.of_text(keys), _matrix([[column.get(key) for key in keys] for column in columns]))
    except (TypeError, ValueError, AttributeError, OverflowError):
        shapes = "{tag: {time: number}}, {tag: [numbers]} or a list of rows"
        raise BadRequest(f"{part} must be {shapes}, with ISO times or whole numbers as keys") from None


def from_parquet(part: str, content: bytes, tags: Sequence[str]) -> Table:
    import pyarrow as pa
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
        check_readings(file.metadata.num_rows, len(tags))
        _check_tags(part, file.schema_arrow.names, tags)
        table = file.read(list(tags), use_threads=False, use_pandas_metadata=True)
        zone = next((kind.tz for kind in table.schema.types if pa.types.is_timestamp(kind)), None)
        rows = table.to_pandas(use_threads=False)
        return Table(Index.of_pandas(rows.index, zone), rows[list(tags)].to_numpy(np.float64))
    except (pa.ArrowException, OSError, TypeError, ValueError, KeyError) as error:
        raise BadRequest(
            f"{part} is not a Parquet table of numbers with its index: {str(error)[:200]}"
        ) from None


def to_frame(model: Model, inputs: Table, targets: Table | None) -> tuple[Frame, Index]:
    """The rows in order of time. With no y, a target that is not an input is missing."""
    spec, rows, inputs = model.spec, len(inputs.values), _in_order("X", inputs)
    check_readings(rows, len(spec.numeric_columns))
    values = np.full((rows, len(spec.numeric_columns)), np.nan)
    values[:, : len(spec.tags)] = inputs.values
    if targets is not None:
        targets = _in_order("y", targets)
        if not np.array_equal(inputs.index.keys, targets.index.keys):
            raise BadRequest("X and y must have the same rows, but their times differ")
        place = {tag: index for index, tag in enumerate(spec.numeric_columns)}
        for tag, column in zip(spec.targets, targets.values.T, strict=True):
            if place[tag] >= len(spec.tags):
                values[:, place[tag]] = column
            elif (values[:, place[tag]] != column).any() and not np.array_equal(
                values[:, place[tag]], column, equal_nan=True
            ):
                raise BadRequest(f"X and y have different readings of {tag!r}; send the same in both")
    recipe, width = recipe_for(spec), values.shape[1]
    values[(values < recipe.low[:width]) | (values > recipe.high[:width])] = np.nan
    index = inputs.index
    # Numbered rows follow one another, whatever their numbers.
    time = index.keys if index.timed else np.arange(rows) * (model.step if model.timed else SECOND)
    return Frame(time, spec.numeric_columns, values, np.ones(rows, dtype=bool), timed=index.timed), index


def _in_order(part: str, table: Table) -> Table:
    order = np.argsort(table.index.keys, kind="stable")
    index = table.index.take(order)
    if not np.diff(index.keys).all():
        raise BadRequest(f"{part} has two rows at one time; send each once")
    return Table(index, table.values[order])


def _check_tags(part: str, given: list[str], tags: Sequence[str]) -> None:
    if absent := set(tags).difference(given):
        tag = next(tag for tag in tags if tag in absent)
        others = [str(name) for name in given if name not in tags]
        hint = f"; {suggestion(tag, others)}" if others else ""
        raise BadRequest(f"Unexpected features: {part} has no {tag!r}, and columns are matched by name{hint}")


def _matrix(columns: list[Any]) -> Floats:
    matrix = np.array(columns, dtype=np.float64)
    if matrix.ndim != 2:
        raise ValueError("two levels of columns")
    return matrix.T
