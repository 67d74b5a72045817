"""The `prometheus` source: range queries from the Fleet's template, many tags in each."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import orjson

from tagwatch.data.binning import check_size
from tagwatch.data.http import Server
from tagwatch.data.series import OneSeries
from tagwatch.data.source import Access, Query, Readings, Source
from tagwatch.errors import DataError
from tagwatch.frame import SECOND, Floats
from tagwatch.spec import sources

DEFAULT_HISTORY = 15 * 86_400 * SECOND  # when no start is asked for: Prometheus' own default retention
_POINTS_PER_QUERY = 10_000  # it refuses more than 11,000 for one series
_TAGS_PER_QUERY = 50
# No label can hold the first of these, since JSON escapes its quotes.
_POINTS_START, _POINTS_END = re.compile(rb'"values":\s*\[\s*\['), re.compile(rb"\]\s*\]")
_PLACE = "tagwatch_place"  # the label by which a series finds its way back to its tag


class PrometheusSource(Source):
    def __init__(self, spec: sources.Source, access: Access) -> None:
        super().__init__(spec, access)
        assert spec.prometheus
        self._settings = spec.prometheus
        self._server = Server(spec.prometheus.url, self, "Bearer")

    def read(self, query: Query) -> Iterator[Readings]:
        return (readings for _, readings in self._read_together([query]))

    def read_many(self, queries: Sequence[Query]) -> list[list[Readings]]:
        alike: dict[tuple[int, int], list[int]] = defaultdict(list)
        for index, query in enumerate(queries):
            step = self._step(query)
            alike[step, (query.start or 0) // (100 * step)].append(index)
        answers: list[list[Readings]] = [[] for _ in queries]
        for indices in alike.values():
            for place, readings in self._read_together([queries[index] for index in indices]):
                answers[indices[place]].append(readings)
        return answers

    def _step(self, query: Query) -> int:
        return (
            self._settings.step.ns
            if self._settings.step
            else min(query.resolution or 60 * SECOND, 60 * SECOND)
        )

    def _read_together(self, queries: Sequence[Query]) -> Iterator[tuple[int, Readings]]:
        if any(query.text_columns for query in queries):
            raise DataError(
                "Prometheus holds only numbers; give the sequence detector another kind of source"
            )
        step, now = self._step(queries[0]), time.time_ns()
        end = min(now, max(now if query.end is None else query.end for query in queries))
        start = min(end - DEFAULT_HISTORY if query.start is None else query.start for query in queries)
        # The times asked for are multiples of the step, so that every query sees the same readings.
        first, stop = -(-start // step), -(-end // step)
        wanted = [
            (index, column) for index, query in enumerate(queries) for column in range(len(query.columns))
        ]
        check_size((stop - first) * step // max(queries[0].resolution or step, step), len(wanted))
        matched = [OneSeries() for _ in queries]
        for begin in range(0, len(wanted), _TAGS_PER_QUERY):
            group = wanted[begin : begin + _TAGS_PER_QUERY]
            promql = " or ".join(
                f'label_replace({self._fill(queries[index], column)}\n, "{_PLACE}", "{place}", "", "")'
                for place, (index, column) in enumerate(group)
            )
            for tick in range(first, stop, _POINTS_PER_QUERY):
                last = min(tick + _POINTS_PER_QUERY, stop) - 1
                for labels, points in self._range_query(promql, tick * step, last * step, step):
                    index, column = group[int(labels.pop(_PLACE))]
                    seconds, values = points.T
                    moments = np.round(seconds * 1000).astype(np.int64) * 10**6
                    matched[index].check(queries[index].columns[column], labels, moments[0], moments[-1])
                    yield index, Readings(moments, values[:, None], column)
        for query, found in zip(queries, matched, strict=True):
            for column, name in enumerate(query.columns):
                if query.every_tag and name not in found and stop > first:
                    raise NoSeries(
                        f"the tag {query.tags[column]!r} matches no series in that range, by the query "
                        f"{self._fill(query, column)}; check its name, or set tagOptions.from"
                    )

    def _fill(self, query: Query, column: int) -> str:
        """Placeholders stand only inside double quotes, where PromQL reads JSON's escapes."""
        values = {**query.selection.where, "tag": query.columns[column]}
        return sources.PLACEHOLDER.sub(
            lambda match: orjson.dumps(values[match[1]]).decode()[1:-1], self._settings.query
        )

    def _range_query(
        self, promql: str, start: int, end: int, step: int
    ) -> list[tuple[dict[str, str], Floats]]:
        form = {"query": promql, "start": _seconds(start), "end": _seconds(end), "step": f"{step // 10**6}ms"}
        with self._server.post("/api/v1/query_range", form) as response:
            return _series_in(response.read())


class NoSeries(DataError):
    retry = True  # a new machine's series may yet appear


def _series_in(answer: bytes) -> list[tuple[dict[str, str], Floats]]:
    """Each series' labels and points. The points are cut out first: as Python lists they take far longer."""
    outline, *pieces = _POINTS_START.split(answer)
    points = []
    for place, piece in enumerate(pieces):
        numbers, rest = _POINTS_END.split(piece, maxsplit=1)
        points.append(np.fromstring(numbers.translate(None, b'[]"'), sep=",").reshape(-1, 2))
        outline += b'"points":%d%b' % (place, rest)
    result = orjson.loads(outline)["data"]["result"]
    return [(series["metric"], points[series["points"]]) for series in result if "points" in series]


def _seconds(time: int) -> str:
    return f"{time / SECOND:.3f}"
