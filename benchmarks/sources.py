"""The CPU time to read and prepare 20 tags from each source, beside pandas code that only reads them.

The servers are real, and their own time is not counted. InfluxDB is left out where it is not installed.
"""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from tests import servers
from tests.data.conftest import remote_write
from tests.data.plant import long_form, machine_of, mount

from benchmarks import plant
from benchmarks.measuring import cpu_of, show
from tagwatch import data

Case = tuple[str, dict[str, Any], dict[str, Any], dict[str, str], Callable[[], pd.DataFrame]]
DAY_FIRST = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S"}


def widened(long: pd.DataFrame) -> pd.DataFrame:
    return long.pivot(index="time", columns="tag", values="value")


def files(folder: Path, rows: pd.DataFrame) -> Iterator[Case]:
    rows.to_csv(folder / "wide.csv")
    rows.to_csv(folder / "day-first.csv", **DAY_FIRST)
    long_form(rows).to_csv(folder / "long.csv", index=False)
    rows.to_parquet(folder / "wide.parquet")
    for name, read in {
        "wide.csv": lambda: pd.read_csv(folder / "wide.csv", index_col=0, parse_dates=True),
        "day-first.csv": lambda: pd.read_csv(
            folder / "day-first.csv", index_col=0, parse_dates=True, **DAY_FIRST
        ),
        "long.csv": lambda: widened(pd.read_csv(folder / "long.csv", parse_dates=["time"])),
        "wide.parquet": lambda: pd.read_parquet(folder / "wide.parquet"),
    }.items():
        yield name, {"files": {}}, {"path": name}, {}, read


def postgres(folder: Path, rows: pd.DataFrame) -> Iterator[Case]:
    with servers.postgres(folder) as server, server.connect() as connection:
        connection.execute("CREATE TABLE readings (time timestamptz, tag text, value float8)")
        with connection.cursor().copy("COPY readings FROM STDIN (FORMAT csv)") as copy:
            copy.write(long_form(rows).to_csv(index=False, header=False))
        table = {
            "host": server.host,
            "port": server.port,
            "database": "postgres",
            "table": "readings",
            "tagColumn": "tag",
        }

        def read() -> pd.DataFrame:
            return widened(
                pd.DataFrame(
                    connection.execute("TABLE readings").fetchall(), columns=["time", "tag", "value"]
                )
            )

        yield "postgres, long", {"postgres": table}, {}, server.secret, read


def influxdb(folder: Path, rows: pd.DataFrame) -> Iterator[Case]:
    if not shutil.which("influxd"):
        return
    with servers.influxdb(folder) as server, servers.client_of(server) as client:
        for _, part in rows.groupby(rows.index.strftime("%Y%m")):
            lines = (
                f"wide {','.join(f'{tag}={value}' for tag, value in row.items())} {time.value}"
                for time, row in part.iterrows()
            )
            client.post(
                "/write", params={"db": "plant"}, content="\n".join(lines), timeout=60
            ).raise_for_status()

        def read() -> pd.DataFrame:
            query = {"db": "plant", "q": "SELECT * FROM wide", "epoch": "ns", "chunked": "true"}
            chunks = client.get("/query", params=query, timeout=60).text.splitlines()
            parts = (json.loads(chunk)["results"][0]["series"][0] for chunk in chunks)
            return pd.concat(
                pd.DataFrame(part["values"], columns=part["columns"]) for part in parts
            ).set_index("time")

        yield (
            "influxdb",
            {"influxdb": {"url": server.url, "database": "plant", "measurement": "wide"}},
            {},
            server.secret,
            read,
        )


def prometheus(folder: Path, rows: pd.DataFrame) -> Iterator[Case]:
    with servers.prometheus(folder) as server, servers.client_of(server) as client:
        for start in range(0, len(rows), 5000):
            series = [({"__name__": "reading", "tag": tag}, rows[tag][start : start + 5000]) for tag in rows]
            client.post("/api/v1/write", content=remote_write(series), timeout=60).raise_for_status()

        def part(times: pd.DatetimeIndex) -> pd.DataFrame:
            query = {
                "query": "reading",
                "start": times[0].timestamp(),
                "end": times[-1].timestamp(),
                "step": 600,
            }
            found = client.get("/api/v1/query_range", params=query, timeout=60).json()["data"]["result"]
            return pd.DataFrame({each["metric"]["tag"]: dict(each["values"]) for each in found}).astype(float)

        def read() -> pd.DataFrame:
            return pd.concat(
                part(rows.index[start : start + 10_000]) for start in range(0, len(rows), 10_000)
            )

        source = {"url": server.url, "query": 'reading{tag="${tag}"}', "step": "10m"}
        yield "prometheus", {"prometheus": source}, {}, server.secret, read


def measure(folder: Path, rows: pd.DataFrame, case: Case) -> None:
    name, connection, selection, secret, read = case
    machine = machine_of(connection, tags=list(rows), source=selection, resolution="10m")
    source = data.open_source(machine.source, data.Access(folder, mount(folder / "secret", secret)))
    period = rows.index[0].value, (rows.index[-1] + pd.Timedelta("10min")).value
    assert data.read_training(machine, source, *period).frame.values.shape == read().shape == rows.shape
    ours, theirs = cpu_of(lambda: data.read_training(machine, source, *period), 3), cpu_of(read, 3)
    show(name, f"{len(rows):,}", f"{ours * 1000:.0f} ms", f"{theirs * 1000:.0f} ms", f"{theirs / ours:.1f}x")


if __name__ == "__main__":
    show("Source", "Rows", "Read and prepared", "pandas, read only", "Ratio")
    for cases in (files, postgres, influxdb, prometheus):
        for count in (5000, 50_000):
            with tempfile.TemporaryDirectory() as scratch:
                readings = plant.readings(count)
                for case in cases(Path(scratch), readings):
                    measure(Path(scratch), readings, case)
