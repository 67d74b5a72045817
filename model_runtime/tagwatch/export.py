"""Outputs as JSON, CSV, Parquet, Arrow or a DataFrame. What cannot be computed is null in each."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson

from tagwatch.frame import SECOND, Array
from tagwatch.scoring.outputs import Outputs

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

MEDIA_TYPES = {
    "json": "application/json",
    "csv": "text/csv; charset=utf-8",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.stream",
}
_JSON = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NAIVE_UTC | orjson.OPT_UTC_Z
_LONG = 2000  # rows; orjson holds the GIL, so longer columns are written one call at a time


def dump_json(content: Any, indent: bool = False) -> bytes:
    return orjson.dumps(content, option=_JSON | (orjson.OPT_INDENT_2 if indent else 0))


def to_json(outputs: Outputs) -> bytes:
    long = len(outputs) > _LONG

    def plain(column: Array) -> Any:
        values = column.tolist() if column.dtype == object else np.ascontiguousarray(column)
        return orjson.Fragment(dump_json(values)) if long else values

    document: dict[str, Any] = {"time": plain(_times(outputs))}
    for name, column in outputs.columns.items():
        if column.ndim == 1:
            document[name] = plain(column)
        else:
            by_tag = np.ascontiguousarray(column.T)
            values = map(plain, by_tag) if long or column.dtype == object else by_tag
            document[name] = dict(zip(outputs.tags_of(name), values, strict=True))
    return dump_json(document)


def to_csv(outputs: Outputs) -> bytes:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    table = _table(outputs)
    columns = [
        # A spreadsheet would run text that starts like a formula. Names are safe: each starts with its group.
        pc.replace_substring_regex(column, r"^([=+\-@\t\r])", r"'\1")
        if column.type == pa.string()
        else column
        for column in table.columns
    ]
    columns[0] = pa.array(orjson.loads(dump_json(np.ascontiguousarray(_times(outputs)))))
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table(columns, table.column_names), sink)
    return bytes(sink.getvalue())


def to_parquet(outputs: Outputs) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet

    sink = pa.BufferOutputStream()
    # Errors hardly ever repeat, so dictionaries and compression would cost time and save nothing.
    pyarrow.parquet.write_table(
        _table(outputs), sink, use_dictionary=False, compression="none", write_statistics=["time"]
    )
    return bytes(sink.getvalue())


def to_arrow(outputs: Outputs) -> bytes:
    import pyarrow as pa

    table, sink = _table(outputs), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def to_pandas(outputs: Outputs) -> "pd.DataFrame":
    import pandas as pd

    index = pd.Index(_times(outputs), name="time")
    if isinstance(index, pd.DatetimeIndex):
        index = index.tz_localize("UTC")
    return pd.DataFrame(dict(outputs.flat()), index=index)


WRITERS: dict[str, Callable[[Outputs], bytes]] = {
    "json": to_json,
    "csv": to_csv,
    "parquet": to_parquet,
    "arrow": to_arrow,
}


def _times(outputs: Outputs) -> Array:
    return outputs.time.view("datetime64[ns]") if outputs.timed else outputs.time // SECOND


def _table(outputs: Outputs) -> "pa.Table":
    import pyarrow as pa

    columns = {"time": pa.array(_times(outputs), pa.timestamp("ns", "UTC") if outputs.timed else None)}
    for name, column in outputs.flat():
        if column.dtype == object:
            columns[name] = pa.array(column, pa.string())
        else:
            finite = np.isfinite(column)
            columns[name] = pa.array(column, mask=None if finite.all() else ~finite)
    return pa.table(columns)
