"""Outputs in Gordo's two-level columns, as JSON or Parquet."""

from collections.abc import Iterator
from typing import Any

import orjson

from tagwatch.gordo.index import Index
from tagwatch.scoring.outputs import Outputs

_ERRORS = ("tag-anomaly-scaled", "total-anomaly-scaled", "tag-anomaly-unscaled", "total-anomaly-unscaled")
PREDICTION = ("model-input", "model-output")
ANOMALY = (*PREDICTION, *_ERRORS, "anomaly-confidence", "total-anomaly-confidence")
ALL_COLUMNS = (*ANOMALY[:-2], *(f"smooth-{name}" for name in _ERRORS), *ANOMALY[-2:])

Column = tuple[str, str, Any]  # group, tag ("" for a single column), values


def columns_of(outputs: Outputs, groups: tuple[str, ...], index: Index, step: int) -> Iterator[Column]:
    unknown = [None] * len(outputs)
    starts = index.as_iso() if index.timed else unknown
    ends = index.as_iso(later=step) if index.timed and groups != PREDICTION else unknown
    yield from (("start", "", starts), ("end", "", ends))
    for group in groups:
        column = outputs.columns.get(group)
        if column is not None and column.ndim == 1:
            yield group, "", column
        elif column is not None:
            yield from (
                (group, tag, values) for tag, values in zip(outputs.tags_of(group), column.T, strict=True)
            )


def as_json(columns: Iterator[Column], index: Index) -> dict[str, Any]:
    rows = index.as_text()
    data: dict[str, Any] = {}
    for group, tag, values in sorted(columns, key=lambda column: column[:2]):
        listed = values if isinstance(values, list) else values.tolist()
        data.setdefault(group, {})[tag or group] = dict(zip(rows, listed, strict=True))
    return data


def as_parquet(columns: Iterator[Column], index: Index) -> bytes:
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
    keys = "__index_level_0__"
    arrays[keys] = pa.array(index.keys, pa.timestamp("ns", index.zone) if index.timed else pa.int64())
    kinds = (
        ("datetimetz" if index.zone else "datetime", "datetime64[ns]") if index.timed else ("int64", "int64")
    )
    described.append(describe(None, keys, kinds, {"timezone": index.zone} if index.zone else None))
    level = describe(None, None, ("unicode", "object"), {"encoding": "UTF-8"})
    pandas = {
        "index_columns": [keys],
        "column_indexes": [level, level],
        "columns": described,
        "pandas_version": "1.5.3",
    }
    sink = pa.BufferOutputStream()
    table = pa.table(arrays, metadata={"pandas": orjson.dumps(pandas)})
    # Errors hardly ever repeat, so dictionaries and compression would cost time and save nothing.
    pyarrow.parquet.write_table(table, sink, compression="none", use_dictionary=False, write_statistics=False)
    return bytes(sink.getvalue())
