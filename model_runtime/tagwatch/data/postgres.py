"""The `postgres` source. Sessions are read-only, values are bound, and every name is the table's own."""

import os
import socket
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import certifi
import psycopg
import pyarrow as pa
from psycopg import sql
from psycopg.postgres import types

from tagwatch.data.layout import Layout, names_machines
from tagwatch.data.names import Names, unknown_tag
from tagwatch.data.source import ATTEMPTS, Access, Query, Readings, Source, Unreachable
from tagwatch.data.tables import TableReader
from tagwatch.errors import DataError, SourceError
from tagwatch.frame import SECOND, format_time
from tagwatch.spec import sources

_PAGE_CELLS = 200_000
_DAY = 86_400 * SECOND
_NUMERIC = {types[name].oid for name in ("int2", "int4", "int8", "float4", "float8", "numeric")}
_ZONED, _LOCAL = {types["timestamptz"].oid}, {types["timestamp"].oid, types["date"].oid}


class Connection(psycopg.Connection[tuple[Any, ...]]):
    """Gives up on a frozen server, which keeps its socket open and cannot apply its own time-out."""

    patience = 60.0

    def wait(self, *arguments: Any, **options: Any) -> Any:
        watchdog = threading.Timer(self.patience, self._hang_up)
        watchdog.daemon = True
        watchdog.start()
        try:
            return super().wait(*arguments, **options)
        finally:
            watchdog.cancel()

    def _hang_up(self) -> None:
        with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(self.fileno())) as line:
            line.shutdown(socket.SHUT_RDWR)


@dataclass(frozen=True)
class _Select:
    statement: sql.Composed
    values: list[Any]
    layout: Layout
    types: list[pa.DataType]
    reader: TableReader

    def readings(self, rows: list[tuple[Any, ...]]) -> Iterator[Readings]:
        if rows:
            columns = zip(zip(*rows, strict=True), self.types, strict=True)
            yield from self.reader.read(
                self.layout, dict(enumerate(pa.array(c, kind) for c, kind in columns))
            )


class PostgresSource(Source):
    def __init__(self, spec: sources.Source, access: Access) -> None:
        super().__init__(spec, access)
        assert spec.postgres
        self._settings = spec.postgres
        self._table = sql.Identifier(*spec.postgres.table.split(".", 1))

    def read(self, query: Query) -> Iterator[Readings]:
        with self._session() as connection:
            table = self._describe(connection)
            select, answered = self._select(query, table), set()
            with psycopg.RawServerCursor(connection, "readings") as cursor:
                cursor.execute(select.statement, select.values, binary=True)
                while rows := cursor.fetchmany(_PAGE_CELLS // len(select.types) + 1):
                    for readings in select.readings(rows):
                        answered.add(readings.column)
                        yield readings
            if query.every_tag:
                select.reader.check_quality()
                select.reader.check_one_machine()
                self._check_silent_tags(connection, table, query, answered)

    def read_many(self, queries: Sequence[Query]) -> list[list[Readings]]:
        with self._session() as connection:
            table = self._describe(connection)
            selects = [self._select(query, table) for query in queries]
            with connection.pipeline():  # one round trip for all
                cursors = [connection.execute(one.statement, one.values, binary=True) for one in selects]
            answers = [cursor.fetchall() for cursor in cursors]
        return [list(select.readings(rows)) for select, rows in zip(selects, answers, strict=True)]

    @contextmanager
    def _session(self) -> Iterator[Connection]:
        try:
            with self._connect() as connection:
                connection.patience = self.spec.timeout.seconds + 1
                connection.read_only = True
                connection.execute(
                    "SELECT set_config('statement_timeout', $1, true), set_config('TimeZone', 'UTC', true)",
                    [str(min(self.spec.timeout.ns // 10**6, 2**31 - 1))],
                )
                yield connection
        except psycopg.errors.QueryCanceled:
            raise Unreachable(
                f"the source {self.spec.name!r} did not answer in time; "
                "index its time column, or raise its timeout"
            ) from None
        except psycopg.DataError as error:
            raise DataError(
                f"a tag or a value in source.where does not suit its column: {self._cause(error)}"
            ) from None
        except psycopg.Error as error:
            kind = Unreachable if isinstance(error, psycopg.OperationalError) else SourceError
            raise kind(
                f"cannot read the source {self.spec.name!r}: {self._cause(error)}; "
                "check the Fleet's source and its Secret"
            ) from None

    def _cause(self, error: psycopg.Error) -> str:
        return self.scrub(error.diag.message_primary or str(error).strip().splitlines()[0])[:300]

    def _connect(self) -> Connection:
        settings, authority = self._settings, self.secret("ca.crt")
        seconds = int(self.spec.timeout.seconds) + 1
        if not self.secret("username"):
            raise SourceError(
                f"the source {self.spec.name!r} has no user; give its Secret the keys username and password "
                "(with no cluster, set TAGWATCH_<SOURCE>_USERNAME and _PASSWORD)"
            )
        with ExitStack() as stack:
            options: dict[str, Any] = {
                "host": settings.host,
                "port": settings.port,
                "dbname": settings.database,
                "user": self.secret("username"),
                "password": self.secret("password"),
                "sslmode": settings.ssl_mode or ("verify-full" if authority else "prefer"),
                "application_name": "tagwatch",
                "client_encoding": "utf8",
                "connect_timeout": min(seconds, 10),
            }
            if authority and self.access.secrets:
                options["sslrootcert"] = str(self.access.secrets / "ca.crt")
            elif authority:  # libpq takes a CA only from a file
                file = stack.enter_context(tempfile.NamedTemporaryFile("w", suffix=".crt"))
                print(authority, file=file, flush=True)
                options["sslrootcert"] = file.name
            elif options["sslmode"] == "verify-full":
                options["sslrootcert"] = certifi.where()

            def connect() -> Connection:
                # Prepared statements would break behind a pooler such as PgBouncer.
                return Connection.connect(cursor_factory=psycopg.RawCursor, prepare_threshold=None, **options)

            for attempt in range(1, ATTEMPTS):
                try:
                    return connect()
                except psycopg.OperationalError as error:
                    if "authentication" in str(error) or isinstance(error, psycopg.errors.ConnectionTimeout):
                        raise
                    time.sleep(0.2 * attempt**2)
            return connect()

    def _describe(self, connection: Connection) -> dict[str, int]:
        """The table's columns, and their types."""
        cursor = connection.execute(sql.SQL("SELECT * FROM {} LIMIT 0").format(self._table))
        return {column.name: column.type_code for column in cursor.description or ()}

    def _select(self, query: Query, table: dict[str, int]) -> _Select:
        settings, names = self._settings, Names(list(table))
        picked: list[sql.Composable] = []
        kinds: list[pa.DataType] = []
        headings = [settings.time_column]

        def column(name: str, field: str) -> str:
            return names.names[names.require(name, field)]

        def pick(name: str, *, as_text: bool = False) -> int:
            number = table[name] in _NUMERIC and not as_text
            # By way of text a real keeps the digits that were written: 14.62, not 14.619999885.
            cast = "::text::float8" if table[name] == types["float4"].oid else "::float8"
            picked.append(sql.Identifier(name) + sql.SQL(cast if number else "::text"))
            kinds.append(pa.float64() if number else pa.string())
            headings.append(name)
            return len(picked) - 1

        def pick_tag(name: str, *, as_text: bool) -> int:
            if (index := names.find(name)) is None:
                raise unknown_tag(name, table)
            return pick(names.names[index], as_text=as_text)

        time_name = column(settings.time_column, "postgres.timeColumn")
        if table[time_name] not in _ZONED | _LOCAL:
            raise SourceError(f"postgres.timeColumn: {time_name!r} is not a timestamp; make it one in a view")
        moment = sql.Identifier(time_name)
        picked.append(sql.SQL("(date_part('epoch', {}) * 1e6)::int8").format(moment))
        kinds.append(pa.timestamp("us", "UTC" if table[time_name] in _ZONED else None))
        conditions, values = self._where(query, names)
        conditions.append(sql.SQL("isfinite({})").format(moment))
        # Wall-clock times are fetched with a day to spare, and cut once they are in UTC.
        spare = _DAY if table[time_name] in _LOCAL and query.selection.timezone else 0
        for edge, sign, margin in ((query.start, ">=", -spare), (query.end, "<", spare)):
            if edge is not None:
                values.append(format_time(-(-edge // 1000) * 1000 + margin))
                conditions.append(
                    sql.SQL("{} {} ${}").format(moment, sql.SQL(sign), sql.SQL(str(len(values))))
                )
        numbers: tuple[int, ...] = ()
        texts: tuple[int, ...] = ()
        tag = value = quality = None
        if settings.tag_column:
            tag_name = column(settings.tag_column, "postgres.tagColumn")
            tag = pick(tag_name, as_text=True)
            value = pick(
                column(settings.value_column, "postgres.valueColumn"), as_text=bool(query.text_columns)
            )
            values.append(list(query.columns + query.text_columns))
            conditions.append(
                sql.SQL("{} = ANY(${})").format(sql.Identifier(tag_name), sql.SQL(str(len(values))))
            )
        else:
            numbers = tuple(pick_tag(name, as_text=False) for name in query.columns)
            texts = tuple(pick_tag(name, as_text=True) for name in query.text_columns)
        if settings.quality_column:
            quality = pick(column(settings.quality_column, "postgres.qualityColumn"), as_text=True)
        used = {time_name, settings.tag_column, settings.value_column, *query.columns, *query.selection.where}
        others = sorted(
            (name for name in table if name not in used), key=lambda name: table[name] in _NUMERIC
        )
        machine = next((name for name in others if names_machines(name, table[name] in _NUMERIC)), None)
        layout = Layout(headings, (0,), numbers, texts, tag, value, quality, (), next(iter(others), None))
        if machine and query.every_tag and not query.text_columns:
            layout = replace(layout, machine=pick(machine, as_text=True))
        statement = sql.SQL("SELECT {} FROM {} AS t WHERE {} ORDER BY t.{}").format(
            sql.SQL(", ").join(picked), self._table, sql.SQL(" AND ").join(conditions), moment
        )
        reader = TableReader(
            replace(query, selection=query.selection.model_copy(update={"time_format": None}))
        )
        return _Select(statement, values, layout, kinds, reader)

    def _where(self, query: Query, names: Names) -> tuple[list[sql.Composable], list[Any]]:
        columns = [names.names[names.require(name, "source.where")] for name in query.selection.where]
        conditions: list[sql.Composable] = [
            sql.SQL("{} = ${}").format(sql.Identifier(name), sql.SQL(str(place + 1)))
            for place, name in enumerate(columns)
        ]
        return conditions, list(query.selection.where.values())

    def _check_silent_tags(
        self, connection: Connection, table: dict[str, int], query: Query, answered: set[int | None]
    ) -> None:
        """A tag with rows only outside the range is a dead sensor. One with no row at all is misspelt."""
        if not self._settings.tag_column or not answered or query.text_columns:
            return
        names = Names(list(table))
        tag = sql.Identifier(names.names[names.require(self._settings.tag_column, "postgres.tagColumn")])
        conditions, values = self._where(query, names)
        conditions.append(sql.SQL("{} = ${}").format(tag, sql.SQL(str(len(values) + 1))))
        exists = sql.SQL("SELECT 1 FROM {} WHERE {} LIMIT 1").format(
            self._table, sql.SQL(" AND ").join(conditions)
        )
        for column, name in enumerate(query.columns):
            if column not in answered and not connection.execute(exists, [*values, name]).fetchone():
                some = sql.SQL("SELECT DISTINCT * FROM (SELECT {}::text FROM {} LIMIT 100000) AS some_tags")
                raise unknown_tag(
                    name, [row[0] or "" for row in connection.execute(some.format(tag, self._table))]
                )
