"""The contract that every source keeps, held against each real server and file form."""

import http.server
import json
import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tagwatch import data
from tagwatch.data.feed import Feed
from tagwatch.errors import DataError, SourceError, SpecError, TagwatchError
from tagwatch.frame import concatenate
from tagwatch.training.models import train_model
from tests import servers
from tests.data.conftest import NETWORKED, ODD_TAG, PUMPS
from tests.data.plant import MINUTE, TAGS, as_table, assert_same_rows, machine_of, mount, ns

START, END = ns("2026-03-12 20:00"), ns("2026-03-13 06:00")
PREPARED = {"resolution": "5m", "runningWhen": "`motor current` > 5", "settlingTime": "10m"}
ONE_OF_EACH = ["s3:wide.csv", "postgres:wide", "influxdb:long", "prometheus:"]


def only(*plants):
    return pytest.mark.parametrize("plant", plants, indirect=True)


def test_rows_are_the_readings_when_there_is_no_resolution(plant):
    frame = data.read_range(plant.machine("P2"), plant.open(), START, END)
    assert as_table(frame).equals(PUMPS["P2"][TAGS])


def test_every_source_gives_the_same_frame_and_the_same_outputs(plant):
    machine = plant.machine(**PREPARED)
    given = data.source_of_pandas(PUMPS["P1"])
    expected, prepared = (
        data.read_training(machine, source, START, END).frame for source in (given, plant.open())
    )
    assert len(prepared) == 112
    assert_same_rows(prepared, expected)
    scored = data.read_range(machine, plant.open(), START, END)
    outputs = train_model(machine, prepared).score(scored)[0]
    reference = train_model(machine, expected).score(data.frame_from_pandas(machine.spec, PUMPS["P1"]))[0]
    for name, column in reference.columns.items():
        np.testing.assert_array_equal(outputs[name], column)


def test_a_range_gives_the_rows_that_the_whole_history_has_there(plant):
    machine, source = plant.machine(**PREPARED), plant.open()
    whole = data.read_range(machine, source, START, END)
    # This range begins while the machine is settling, and ends inside a bin.
    part = data.read_range(machine, source, START + 235 * MINUTE, START + 303 * MINUTE)
    assert not part.running[0]
    assert_same_rows(part, whole.between(START + 235 * MINUTE, START + 300 * MINUTE))


def test_polls_in_batches_add_up_to_the_whole_history(plant):
    machines, source = [plant.machine(pump, **PREPARED) for pump in PUMPS], plant.open()
    feeds = [Feed(source, START, lateness=0, patience=END - START) for _ in machines]
    frames = [[] for _ in machines]
    for now in [*range(START + 58 * MINUTE, END, 58 * MINUTE), END]:
        queries = [feed.query(machine, now) for feed, machine in zip(feeds, machines, strict=True)]
        for place, answer in enumerate(source.read_many(queries)):
            frames[place].append(feeds[place].advance(machines[place], queries[place], answer.copy))
    for machine, own in zip(machines, frames, strict=True):
        assert_same_rows(concatenate(own), data.read_range(machine, source, START, END))


def test_a_range_with_no_readings_is_empty_and_no_error(plant):
    assert len(data.read_range(plant.machine(), plant.open(), START - 900 * MINUTE, START)) == 0


def test_a_misspelt_tag_is_named(plant):
    with pytest.raises(DataError, match=r"'flwo'.*(did you mean 'flow'|matches no series)"):
        data.read_training(plant.machine(tags=["flwo", "temp"]), plant.open(), START, END)


def test_a_tag_may_have_any_name(plant):
    machine = plant.machine(tags=["odd"], tagOptions={"odd": {"from": ODD_TAG}})
    frame = data.read_training(machine, plant.open(), START, END).frame
    np.testing.assert_allclose(frame.values[:, 0], PUMPS["P1"][ODD_TAG], rtol=1e-15)


INJECTIONS = [
    "x' OR 'a'='a",
    "x\\' OR pump='P2' --",
    "x\" OR pump='P2' OR \"a",
    'P2"} or reading{tag="flow",pump="P2',
    'x\\"} or reading{tag="flow",pump="P2"} #\n',
    "x'; DROP TABLE wide; DROP MEASUREMENT wide; --",
    ".*",
    "P2\0",
]


@only(*NETWORKED[4:])
@pytest.mark.parametrize("text", INJECTIONS)
def test_what_a_machine_supplies_is_never_run_as_a_query(plant, text):
    source, attempts = plant.open(), [{"pump": text}, {"tags": [text]}, {"source": {"where": {text: "P2"}}}]
    for attempt in attempts:
        try:
            rows = len(data.read_range(plant.machine(**attempt), source, START, END))
        except (DataError, SpecError):
            rows = 0
        except SourceError as error:
            # InfluxQL has no way to write a NUL in a name.
            assert "\0" in text, error
            rows = 0
        assert rows == 0
    assert len(data.read_range(plant.machine(), source, START, END)) == 600


@pytest.mark.parametrize(
    "query", ["${tag}", 'reading{tag=~"${tag}"}', "reading{tag='${tag}'}", 'a{b="${tag}"} * ${k}', "up"]
)
def test_a_promql_template_is_refused_where_a_value_could_not_be_escaped(query):
    with pytest.raises(SpecError, match=r"prometheus\.query"):
        machine_of({"prometheus": {"url": "http://127.0.0.1:1", "query": query}})


@only(
    "exports:wide.csv",
    "exports:long.parquet",
    "postgres:wide",
    "postgres:long",
    "influxdb:wide",
    "influxdb:long",
)
def test_several_machines_are_never_averaged_into_one(plant):
    with pytest.raises(DataError, match=r"several.*pump"):
        data.read_training(plant.machine(resolution="5m", source={"where": {}}), plant.open(), START, END)


@only("prometheus:")
def test_a_tag_that_matches_several_series_says_how_they_differ(plant):
    machine = machine_of({"prometheus": plant.connection["prometheus"] | {"query": 'reading{tag="${tag}"}'}})
    with pytest.raises(DataError, match="'flow' matches several series at once, which differ in pump"):
        data.read_training(
            machine, data.open_source(machine.source, data.Access(None, plant.secrets)), START, END
        )


@only("prometheus:")
def test_a_range_of_more_points_than_prometheus_allows_is_split(plant):
    plant.connection["prometheus"]["step"] = "2s"
    prepared = data.read_training(plant.machine(resolution="1m"), plant.open(), START, END)
    assert prepared.quality["rowsRead"] == 3 * 18_000
    assert as_table(prepared.frame).equals(PUMPS["P1"][TAGS])


@only("postgres:wide")
def test_machines_that_log_seconds_apart_are_never_averaged_in_postgres(plant, postgres):
    with postgres.connect() as connection:
        connection.execute(
            "CREATE VIEW apart AS SELECT to_timestamp(n * 30) AS time, n % 2 AS pump_id, n AS flow "
            "FROM generate_series(0, 599) AS n"
        )
    plant.connection["postgres"] |= {"table": "apart", "timeColumn": "time"}
    machine = plant.machine(tags=["flow"], resolution="1m", source={"where": {}})
    with pytest.raises(DataError, match=r"several machines.*pump_id"):
        data.read_training(machine, plant.open(), None, None)


@only("postgres:wide")
def test_postgres_is_read_only_even_through_a_view_that_writes(plant, postgres):
    with postgres.connect() as connection:
        connection.execute(
            "CREATE SEQUENCE counter; CREATE VIEW writing AS SELECT *, nextval('counter') AS n FROM wide"
        )
    plant.connection["postgres"]["table"] = "writing"
    with pytest.raises(SourceError, match="read-only transaction"):
        data.read_range(plant.machine(tags=["n"]), plant.open(), START, END)


@only("postgres:long")
def test_postgres_takes_quality_codes_and_local_times(plant, postgres):
    with postgres.connect() as connection:
        connection.execute(
            "INSERT INTO historian.long VALUES ('local', '2026-07-01 12:00', 'flow', 1, 192),"
            "('local', '2026-07-01 12:01', 'flow', 2, 0), ('local', '2026-07-01 12:02', 'flow', 3, 192)"
        )
    machine = plant.machine("local", tags=["flow"], source={"timezone": "Europe/Oslo"})
    prepared = data.read_training(machine, plant.open(), ns("2026-07-01 10:00"), ns("2026-07-01 10:03"))
    assert prepared.frame.time.tolist() == [ns("2026-07-01 10:00"), ns("2026-07-01 10:02")]
    assert prepared.quality["tags"]["flow"]["invalidValues"] == {"bad quality": 1}


@only("s3:wide.csv")
@pytest.mark.parametrize(
    "path",
    ["../exports-private/wide.csv", "/exports-private/wide.csv", "%2e%2e/exports-private/*", "*-private/*"],
)
def test_a_path_cannot_leave_its_prefix(plant, path):
    with pytest.raises(TagwatchError, match=r"source\.path"):
        data.read_training(plant.machine(source={"path": path}), plant.open(), None, None)


@only(*ONE_OF_EACH[:3])
def test_wrong_credentials_are_explained_and_never_shown(plant):
    wrong = {key: f"wrong{value}" for key, value in plant.secret.items() if key != "ca.crt"}
    source = plant.open()
    mount(plant.secrets, wrong)
    with pytest.raises(SourceError, match="Secret") as caught:
        data.read_training(plant.machine(), source, START, END)
    assert "wrong" not in str(caught.value)
    assert caught.value.__cause__ is None
    mount(plant.secrets, plant.secret)
    quality = json.dumps(data.read_training(plant.machine(), source, START, END).quality)
    assert not any(value in quality for value in plant.secret.values())


@only(*ONE_OF_EACH)
def test_a_server_under_another_ca_is_not_trusted(plant, tmp_path):
    mount(plant.secrets, {"ca.crt": servers.certificate(tmp_path / "other", "127.0.0.1")})
    with pytest.raises(SourceError, match=r"(?i)certificate"):
        data.read_range(plant.machine(), plant.open(), START, END)


@only(*ONE_OF_EACH)
def test_with_no_cluster_credentials_come_from_the_environment(plant, monkeypatch):
    for key, value in plant.secret.items():
        monkeypatch.setenv(f"TAGWATCH_PLANT_{key.upper().replace('.', '_')}", value)
    plant.secrets = None
    assert len(data.read_range(plant.machine(), plant.open(), START, END)) == 600


@only(*ONE_OF_EACH)
@pytest.mark.parametrize("listening", [True, False], ids=["silent", "down"])
def test_a_server_that_does_not_answer_is_given_up_on(plant, listening):
    ((kind, settings),) = plant.connection.items()
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listening:
            silent.listen()
        port = silent.getsockname()[1]
        address = {"files": {"endpoint": f"http://127.0.0.1:{port}"}, "postgres": {"port": port}}
        plant.connection = {
            kind: settings | address.get(kind, {"url": f"http://127.0.0.1:{port}"}),
            "timeout": "200ms",
        }
        with pytest.raises(SourceError, match=r"in time|timeout|refused|cannot be reached") as caught:
            data.read_range(plant.machine(), plant.open(), START, END)
    assert caught.value.retry


@only("postgres:wide")
@pytest.mark.parametrize("frozen", [False, True], ids=["slow", "frozen"])
def test_postgres_is_given_up_on_in_the_middle_of_a_query(plant, postgres, frozen):
    plant.connection = {"postgres": plant.connection["postgres"] | {"table": "slow"}, "timeout": "1s"}
    asleep = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    with postgres.connect() as connection, ThreadPoolExecutor(1) as pool:
        connection.execute("CREATE OR REPLACE VIEW slow AS SELECT wide.* FROM wide, pg_sleep(30)")
        reading = pool.submit(data.read_range, plant.machine(), plant.open(), START, END)
        (backend,) = servers.wait_for(lambda: connection.execute(asleep).fetchone())
        os.kill(backend, signal.SIGSTOP if frozen else signal.SIGCONT)
        try:
            assert isinstance(reading.exception(timeout=20), SourceError)
        finally:
            if frozen:
                os.kill(backend, signal.SIGCONT)


def test_a_token_is_sent_a_busy_server_is_tried_three_times_and_its_echo_is_scrubbed(tmp_path):
    presented = []

    class Busy(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            presented.append(self.headers["Authorization"])
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(503)
            self.end_headers()
            self.wfile.write(json.dumps({"error": f"too busy for {presented[-1]}"}).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Busy) as server:
        threading.Thread(target=server.serve_forever).start()
        url = f"http://127.0.0.1:{server.server_port}"
        machine = machine_of({"prometheus": {"url": url, "query": '{__name__="${tag}"}'}})
        source = data.open_source(machine.source, data.Access(None, mount(tmp_path, {"token": "abc123\n"})))
        try:
            with pytest.raises(SourceError, match="too busy for Bearer <token>"):
                data.read_range(machine, source, START, END)
        finally:
            server.shutdown()
    assert presented == ["Bearer abc123"] * 3


def test_credentials_and_tuning_stay_out_of_the_training_hash():
    table = {"host": "db", "database": "plant", "table": "wide"}
    plain = machine_of({"postgres": table}).training_hash
    tuned = {
        "postgres": table | {"secretName": "other", "sslMode": "require"},
        "timeout": "5s",
        "lateness": "5m",
    }
    assert machine_of(tuned).training_hash == plain
    assert machine_of({"postgres": table | {"table": "other"}}).training_hash != plain


def test_an_address_may_not_hold_a_password():
    with pytest.raises(SpecError, match="move them into the Secret") as caught:
        machine_of({"influxdb": {"url": "http://me:hunter2@db", "database": "d", "measurement": "m"}})
    assert "hunter2" not in str(caught.value)
