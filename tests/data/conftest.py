"""The same two pumps, put into every kind of source. The servers are real."""

import struct
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from obstore.store import S3Store

from tagwatch import data
from tests import servers
from tests.data.plant import long_form, machine_of, mount, readings

# Quotes, a backslash and the marks of placeholders: whatever a Machine supplies must stay a plain value.
ODD_TAG = 'it\'s "5%s" \\d $1; --'
PUMPS = {"P1": readings(), "P2": readings(seed=1)}
for table in PUMPS.values():
    table[ODD_TAG] = table["temp"] + 1
WIDE = pd.concat(PUMPS, names=["pump"]).reset_index().sort_values("time", kind="stable")
LONG = pd.concat({name: long_form(table) for name, table in PUMPS.items()}, names=["pump", None]).reset_index(
    "pump"
)


@dataclass
class Plant:
    connection: dict
    secret: dict = field(default_factory=dict)
    folder: Path | None = None
    selection: dict = field(default_factory=dict)
    secrets: Path | None = None

    def machine(self, pump="P1", **spec):
        source = self.selection | {"where": {"pump": pump}} | spec.pop("source", {})
        return machine_of(self.connection, source=source, **spec)

    def open(self):
        return data.open_source(self.machine().source, data.Access(self.folder, self.secrets))


@pytest.fixture(scope="package")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    WIDE.to_csv(folder / "wide.csv", index=False)
    WIDE.to_csv(folder / "wide.tsv.xz", index=False, sep="\t")
    WIDE.to_parquet(folder / "wide.parquet", index=False, row_group_size=100)
    LONG.to_csv(folder / "long.csv.gz", index=False)
    LONG.to_parquet(folder / "long.parquet", index=False)
    for hour, part in WIDE.groupby(WIDE["time"].dt.hour):
        (folder / "hours" / str(hour)).mkdir(parents=True)
        part.to_csv(folder / "hours" / str(hour) / "part.csv", index=False)
    return folder


@pytest.fixture(scope="package", autouse=True)
def seaweedfs(tmp_path_factory):
    """Started before the first test, since it takes no write in its first 15 seconds."""
    with servers.seaweedfs(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="package")
def s3(seaweedfs, exports):
    keys = {name.lower(): value for name, value in servers.S3_KEYS.items()}
    store = S3Store("plant", endpoint=seaweedfs.url, client_options={"allow_http": True}, **keys)
    for path in exports.rglob("*.*"):
        store.put(f"exports/{path.relative_to(exports)}", path.read_bytes())
    store.put("exports-private/wide.csv", (exports / "wide.csv").read_bytes())
    return seaweedfs


@pytest.fixture(scope="package")
def postgres(tmp_path_factory):
    with servers.postgres(tmp_path_factory.mktemp("postgres")) as server, server.connect() as connection:
        odd = ODD_TAG.replace('"', '""')
        connection.execute(
            f"CREATE TABLE wide (pump text, time timestamptz, flow numeric, "
            f'"Motor Current" float8, temp real, "{odd}" float8);'
            "CREATE SCHEMA historian;"
            "CREATE TABLE historian.long (pump text, stamp timestamp, tag text, "
            "value float8, quality int DEFAULT 192)"
        )
        for target, table in (("wide", WIDE), ("historian.long (pump, stamp, tag, value)", LONG)):
            with connection.cursor().copy(f"COPY {target} FROM STDIN (FORMAT csv)") as copy:
                copy.write(table.to_csv(index=False, header=False))
        yield server


@pytest.fixture(scope="package")
def influxdb(tmp_path_factory):
    def escape(name):
        return name.replace(" ", "\\ ").replace('"', '\\"')

    with servers.influxdb(tmp_path_factory.mktemp("influxdb")) as server, servers.client_of(server) as client:
        lines = []
        for pump, time, tag, value in LONG.itertuples(index=False):
            lines.append(f"wide,pump={pump} {escape(tag)}={value} {time.value}")
            lines.append(f"long,pump={pump},tag={tag.replace(' ', chr(92) + ' ')} Value={value} {time.value}")
        client.post("/write", params={"db": "plant"}, content="\n".join(lines)).raise_for_status()
        yield server


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number, content):
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def remote_write(series):
    """Prometheus' protocol buffer, from pairs of labels and a pandas Series."""
    message = b""
    for labels, values in series:
        parts = [_field(1, _field(1, k.encode()) + _field(2, v.encode())) for k, v in sorted(labels.items())]
        parts += [
            _field(2, b"\x09" + struct.pack("<d", value) + b"\x10" + _varint(time.value // 10**6))
            for time, value in values.items()
        ]
        message += _field(1, b"".join(parts))
    return pa.compress(message, "snappy", asbytes=True)


@pytest.fixture(scope="package")
def prometheus(tmp_path_factory):
    series = [
        ({"__name__": "reading", "pump": pump, "tag": tag}, table[tag])
        for pump, table in PUMPS.items()
        for tag in table
    ]
    with (
        servers.prometheus(tmp_path_factory.mktemp("prometheus")) as server,
        servers.client_of(server) as client,
    ):
        client.post("/api/v1/write", content=remote_write(series)).raise_for_status()
        yield server


FILES = ["wide.csv", "wide.tsv.xz", "wide.parquet", "long.csv.gz", "long.parquet", "hours/**/*.csv"]
NETWORKED = [
    *("s3:wide.csv", "s3:long.parquet", "s3:long.csv.gz", "s3:hours/*/part.csv"),
    *("postgres:wide", "postgres:long", "influxdb:wide", "influxdb:long", "prometheus:"),
]


@pytest.fixture(params=[f"exports:{name}" for name in FILES] + NETWORKED)
def plant(request, tmp_path):
    kind, form = request.param.split(":")
    server = request.getfixturevalue(kind)
    if kind == "exports":
        return Plant({"files": {"claimName": "exports"}}, folder=server, selection={"path": form})
    if kind == "s3":
        connection = {
            "files": {"url": "s3://plant/exports", "endpoint": f"https://{server.host}:{server.port}"}
        }
    elif kind == "postgres":
        long = {
            "table": "historian.long",
            "timeColumn": "stamp",
            "tagColumn": "tag",
            "qualityColumn": "quality",
        }
        table = long if form == "long" else {"table": "wide"}
        connection = {"postgres": {"host": server.host, "port": server.port, "database": "postgres", **table}}
    elif kind == "influxdb":
        long = {"tagKey": "tag", "field": "Value"} if form == "long" else {}
        connection = {"influxdb": {"url": server.url, "database": "plant", "measurement": form, **long}}
    else:
        connection = {"prometheus": {"url": server.url, "query": 'reading{tag="${tag}",pump="${pump}"}'}}
    selection = {"path": form} if kind == "s3" else {}
    return Plant(connection, server.secret, None, selection, mount(tmp_path / "secret", server.secret))
