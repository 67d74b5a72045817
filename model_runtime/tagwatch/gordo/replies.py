"""Outputs in Gordo's two-level columns, as JSON or Parquet."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import orjson

from tagwatch.gordo.requests import Keys
from tagwatch.scoring.outputs import Outputs

_ERRORS = ("tag-anomaly-scaled", "total-anomaly-scaled", "tag-anomaly-unscaled", "total-anomaly-unscaled")
PREDICTION = ("model-input", "model-output")
ANOMALY = (*PREDICTION, *_ERRORS, "anomaly-confidence", "total-anomaly-confidence")
ALL_COLUMNS = (*ANOMALY[:-2], *(f"smooth-{name}" for name in _ERRORS), *ANOMALY[-2:])

Column = tuple[str, str, Any]  # group, tag ("" for a single column), values


def columns_of(outputs: Outputs, groups: tuple[str, ...], keys: Keys, step: int) -> Iterator[Column]:
    starts: list[str | None] = [None] * len(keys)
    ends = starts
    if outputs.timed:
        moments: Any = keys
        length = timedelta(microseconds=step // 1000)
        starts = [key.isoformat() for key in moments]
        if groups != PREDICTION:
            ends = [(key + length).isoformat() for key in moments]
    yield from (("start", "", starts), ("end", "", ends))
    for group in groups:
        column = outputs.columns.get(group)
        if column is not None and column.ndim == 1:
            yield group, "", column
        elif column is not None:
            yield from (
                (group, tag, values) for tag, values in zip(outputs.tags_of(group), column.T, strict=True)
            )


def as_json(columns: Iterator[Column], keys: Keys) -> dict[str, Any]:
    rows = [str(key) for key in keys]
    data: dict[str, Any] = {}
    for group, tag, values in sorted(columns, key=lambda column: column[:2]):
        listed = values if isinstance(values, list) else values.tolist()
        data.setdefault(group, {})[tag or group] = dict(zip(rows, listed, strict=True))
    return data


def as_parquet(columns: Iterator[Column], keys: Keys) -> bytes:
    """The pandas metadata is written out here, as the pandas 1.5 of Gordo's client knows it."""
    import pyarrow as pa
    import pyarrow.parquet

    def describe(
        name: str | None, field: str | None, kinds: tuple[str, str], more: Any = None
    ) -> dict[str, Any]:
        return {
            "name": name,
            "field_name": field,
            "pandas_type": kinds[0],
            "numpy_type": kinds[1],
            "metadata": more,
        }

    arrays, described = {}, []
    for group, tag, values in columns:
        name, is_text = repr((group, tag)), isinstance(values, list)
        arrays[name] = pa.array(values, pa.string() if is_text else pa.float64(), from_pandas=True)
        described.append(describe(name, name, ("unicode", "object") if is_text else ("float64", "float64")))
    index = "__index_level_0__"
    if keys and isinstance(keys[0], datetime):
        zone = pa.array(keys[:1]).type.tz
        arrays[index] = pa.array(keys, pa.timestamp("ns", zone))
        kinds = ("datetimetz" if zone else "datetime", "datetime64[ns]")
        described.append(describe(None, index, kinds, {"timezone": zone} if zone else None))
    else:
        arrays[index] = pa.array(keys, pa.int64())
        described.append(describe(None, index, ("int64", "int64")))
    level = describe(None, None, ("unicode", "object"), {"encoding": "UTF-8"})
    pandas = {
        "index_columns": [index],
        "column_indexes": [level, level],
        "columns": described,
        "pandas_version": "1.5.3",
    }
    sink = pa.BufferOutputStream()
    table = pa.table(arrays, metadata={"pandas": orjson.dumps(pandas)})
    pyarrow.parquet.write_table(
        table, sink, compression="snappy", use_dictionary=False, write_statistics=False
    )
    return bytes(sink.getvalue())
