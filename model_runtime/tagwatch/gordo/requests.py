"""Gordo's X and y, as JSON or Parquet, made into a frame. Its callers have prepared the rows themselves."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from tagwatch.data.recipe import recipe_for
from tagwatch.errors import suggestion
from tagwatch.frame import SECOND, Floats, Frame
from tagwatch.scoring.model import Model
from tagwatch.server.capacity import check_readings
from tagwatch.server.parameters import BadRequest

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
Keys = list[datetime] | list[int]


@dataclass(frozen=True)
class Table:
    keys: Keys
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
            return Table(list(range(len(given))), values)
        _check_tags(part, list(given), tags)
        columns = [given[tag] for tag in tags]
        if isinstance(columns[0], list):
            return Table(list(range(len(columns[0]))), _matrix(columns))
        keys = list(columns[0])
        if all(list(column) == keys for column in columns):
            return Table(_read_keys(keys), _matrix([list(column.values()) for column in columns]))
        keys = list(dict.fromkeys(key for column in columns for key in column))
        return Table(_read_keys(keys), _matrix([[column.get(key) for key in keys] for column in columns]))
    except (TypeError, ValueError, AttributeError, OverflowError):
        shapes = "{tag: {time: number}}, {tag: [numbers]} or a list of rows"
        raise BadRequest(f"{part} must be {shapes}, with ISO times or whole numbers as keys") from None


def from_parquet(part: str, content: bytes, tags: Sequence[str]) -> Table:
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
        check_readings(file.metadata.num_rows, len(tags))
        _check_tags(part, file.schema_arrow.names, tags)
        rows = file.read(list(tags), use_threads=False, use_pandas_metadata=True).to_pandas(use_threads=False)
        timed = isinstance(rows.index, pd.DatetimeIndex) and not rows.index.hasnans
        keys = rows.index.to_pydatetime() if timed else rows.index.astype("int64")
        return Table(keys.tolist(), rows[list(tags)].to_numpy(np.float64))
    except (pa.ArrowException, OSError, TypeError, ValueError, KeyError) as error:
        raise BadRequest(
            f"{part} is not a Parquet table of numbers with its index: {str(error)[:200]}"
        ) from None


def to_frame(model: Model, inputs: Table, targets: Table | None) -> tuple[Frame, Keys]:
    """The rows in order of time. With no y, a target that is not an input is missing."""
    spec, keys = model.spec, inputs.keys
    check_readings(len(keys), len(spec.numeric_columns))
    time, order = _order("X", keys)
    values = np.full((len(keys), len(spec.numeric_columns)), np.nan)
    values[:, : len(spec.tags)] = inputs.values[order]
    if targets is not None:
        target_time, target_order = (time, order) if targets.keys == keys else _order("y", targets.keys)
        if not np.array_equal(time, target_time):
            raise BadRequest("X and y must have the same rows, but their times differ")
        place = {tag: index for index, tag in enumerate(spec.numeric_columns)}
        for tag, column in zip(spec.targets, targets.values[target_order].T, strict=True):
            if place[tag] >= len(spec.tags):
                values[:, place[tag]] = column
            elif (
                (values[:, place[tag]] != column) & ((column == column) | ~np.isnan(values[:, place[tag]]))
            ).any():
                raise BadRequest(f"X and y have different readings of {tag!r}; send the same in both")
    recipe, width = recipe_for(spec), values.shape[1]
    values[(values < recipe.low[:width]) | (values > recipe.high[:width])] = np.nan
    timed = bool(keys) and isinstance(keys[0], datetime)
    # Numbered rows follow one another, whatever their numbers.
    time = time if timed else np.arange(len(keys)) * (model.step if model.timed else SECOND)
    frame = Frame(time, spec.numeric_columns, values, np.ones(len(keys), dtype=bool), timed=timed)
    ordered: Any = [keys[row] for row in order.tolist()]
    return frame, ordered


def _order(part: str, keys: Any) -> tuple[Any, Any]:
    if keys and isinstance(keys[0], datetime):
        keys = [
            ((key if key.tzinfo else key.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND * 1000 for key in keys
        ]
    try:
        time = np.array(keys, dtype=np.int64)
    except OverflowError:
        raise BadRequest(f"{part} has a time outside the years 1678 to 2261") from None
    order = np.argsort(time, kind="stable")
    if not np.diff(time[order]).all():
        raise BadRequest(f"{part} has two rows at one time; send each once")
    return time[order], order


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


def _read_keys(keys: list[str]) -> Keys:
    if all(key.lstrip("-").isdigit() for key in keys):
        return [int(key) for key in keys]
    return [datetime.fromisoformat(key) for key in keys]
