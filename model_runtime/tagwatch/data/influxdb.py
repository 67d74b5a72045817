"""The `influxdb` source: InfluxQL over HTTP, with quoted names and bound values."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import orjson

from tagwatch.data.http import Server
from tagwatch.data.names import unknown_tag
from tagwatch.data.series import OneSeries
from tagwatch.data.source import Access, Query, Readings, Source
from tagwatch.errors import DataError, SourceError
from tagwatch.frame import Floats
from tagwatch.spec import sources


class InfluxdbSource(Source):
    def __init__(self, spec: sources.Source, access: Access) -> None:
        super().__init__(spec, access)
        assert spec.influxdb
        self._settings = spec.influxdb
        self._server = Server(spec.influxdb.url, self, "Token")
        names = (spec.influxdb.retention_policy, spec.influxdb.measurement)
        self._measurement = ".".join(_quote(name) for name in names if name)

    def read(self, query: Query) -> Iterator[Readings]:
        if query.every_tag:
            self._check_tags(query)
        return (readings for _, readings in self._read_together([query]))

    def read_many(self, queries: Sequence[Query]) -> list[list[Readings]]:
        answers: list[list[Readings]] = [[] for _ in queries]
        for index, readings in self._read_together(queries):
            answers[index].append(readings)
        return answers

    def _check_tags(self, query: Query) -> None:
        """InfluxDB answers a misspelt name with no rows, and no error."""
        measurement, key = _quote(self._settings.measurement), self._settings.tag_key
        fields = {
            row[0]
            for _, series in self._ask(f"SHOW FIELD KEYS FROM {measurement}", {})
            for row in series["values"]
        }
        if not fields or (key and self._settings.field not in fields):
            absent = f"field {self._settings.field!r} in the measurement" if fields else "measurement"
            raise SourceError(
                f"InfluxDB has no {absent} {self._settings.measurement!r}; correct the Fleet's source"
            )
        known = fields
        if key:
            listing = self._ask(f"SHOW TAG VALUES FROM {measurement} WITH KEY = {_quote(key)}", {})
            known = {row[1] for _, series in listing for row in series["values"]}
        for name in query.columns + query.text_columns:
            if name not in known:
                raise unknown_tag(name, sorted(known))

    def _read_together(self, queries: Sequence[Query]) -> Iterator[tuple[int, Readings]]:
        bound: dict[str, str] = {}
        statements = ";".join(self._select(query, bound) for query in queries)
        matched = [OneSeries() for _ in queries]
        for index, series in self._ask(statements, bound):
            query, labels = queries[index], series.get("tags", {})
            time, *columns = zip(*series["values"], strict=True)
            if key := self._settings.tag_key:
                names = [labels[key]]
                places = (
                    []
                    if query.text_columns
                    else [i for i, name in enumerate(query.columns) if name == names[0]]
                )
            else:
                names = list(query.columns + query.text_columns)
                places = []
            for name, column in zip(names, columns, strict=True):
                if any(value is not None for value in column):
                    matched[index].check(name, labels, time[0], time[-1])
            moments = np.array(time, dtype=np.int64)
            if places:
                yield from ((index, _readings(query, moments, columns, place)) for place in places)
            else:
                yield index, _readings(query, moments, columns, None)

    def _select(self, query: Query, bound: dict[str, str]) -> str:
        def equals(key: str, value: str) -> str:
            name = f"p{len(bound)}"
            bound[name] = value
            return f"{_quote(key)}::tag = ${name}"

        names = query.columns + query.text_columns
        conditions = [equals(key, value) for key, value in query.selection.where.items()]
        conditions += [f"time >= {query.start}"] if query.start is not None else []
        conditions += [f"time < {query.end}"] if query.end is not None else []
        if key := self._settings.tag_key:
            if query.text_columns and len(names) > 1:
                raise DataError("with tagKey a point holds one value; give the sequence detector one tag")
            conditions.append(f"({' OR '.join(equals(key, name) for name in names)})")
            names = (self._settings.field,)
        fields = ", ".join(f"{_quote(name)}::field" for name in names)
        where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
        return f"SELECT {fields} FROM {self._measurement}{where} GROUP BY *"

    def _ask(self, statements: str, bound: Mapping[str, str]) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each series of each statement. Only a chunked answer is safe from the server's `max-row-limit`."""
        form = {"db": self._settings.database, "q": statements, "epoch": "ns", "chunked": "true"}
        with self._server.post("/query", form | {"params": orjson.dumps(bound).decode()}) as response:
            for line in _lines(response.iter_bytes()):
                answer = orjson.loads(line)
                for result in [answer] if "error" in answer else answer["results"]:
                    if "error" in result:
                        raise SourceError(
                            f"the source {self.spec.name!r} answered: {self.scrub(result['error'])}"
                        )
                    for series in result.get("series", ()):
                        if series.get("values"):
                            yield result["statement_id"], series


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Not `iter_lines`, which also cuts at characters that JSON allows inside text."""
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        if b"\n" in chunk:
            *whole, pending = pending.split(b"\n")
            yield from (bytes(line) for line in whole if line.strip())
    if pending.strip():
        yield bytes(pending)


def _quote(name: str) -> str:
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"').replace("\r", "\n").replace("\n", "\\n") + '"'


def _readings(query: Query, time: Any, columns: list[tuple[Any, ...]], column: int | None) -> Readings:
    numeric = len(columns) - (len(query.text_columns) if column is None else 0)
    readings = Readings(time, np.empty((numeric, len(time))).T, column)
    for place, cells in enumerate(columns[:numeric]):
        readings.values[:, place], words = _numbers(cells)
        if query.is_switch(place + (column or 0), readings.values[:, place]) and words:
            readings.values[:, place], words = _numbers(cells, switches=True)
        readings.unreadable.update({(place + (column or 0), word): count for word, count in words.items()})
    readings.text = [
        np.array([None if c is None else str(c) for c in cells], object) for cells in columns[numeric:]
    ]
    return readings


def _numbers(cells: tuple[Any, ...], *, switches: bool = False) -> tuple[Floats, Counter[str]]:
    try:
        return np.array(cells, dtype=np.float64), Counter()
    except ValueError:
        from tagwatch.data.given import to_array
        from tagwatch.data.numbers import to_numbers

        return to_numbers(to_array(cells), ".", switches=switches)
