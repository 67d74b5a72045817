import io
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import tagwatch as library
from tests.product.running import TAGS, machine_yaml, readings, serving, tagwatch

TOKEN = "not-a-secret"
URL = "/v1/machines/pump/anomaly"
ROWS = readings(end=pd.Timestamp.now("UTC").floor("10min") - pd.Timedelta("20min"))
FAULTY = ROWS.copy()
FAULTY.iloc[-60:-30, 1] += 1


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    ROWS[:-100].to_csv(folder / "pump.csv")
    (folder / "pumps.yaml").write_text(machine_yaml("pump", detector={}) + machine_yaml("damaged"))
    assert tagwatch("train", folder, "--store", folder / "store").returncode == 0
    next((folder / "store" / "damaged").rglob("*.safetensors")).write_bytes(b"")
    FAULTY.to_csv(folder / "pump.csv")
    return folder


@pytest.fixture(scope="module")
def client(folder):
    with (
        serving("serve", "--store", folder / "store", TAGWATCH_TOKEN=TOKEN) as address,
        httpx.Client(base_url=address, headers={"authorization": f"Bearer {TOKEN}"}, timeout=60) as client,
    ):
        yield client


def as_json(rows):
    return {"time": [each.isoformat() for each in rows.index], "tags": rows.to_dict("list")}


def as_arrow(rows):
    table, sink = pa.Table.from_pandas(rows), io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def test_posted_rows_give_the_same_outputs_in_every_form(client, folder):
    expected = library.load("pump", folder / "store").score(FAULTY)
    replies = [client.post(URL, json=as_json(FAULTY))]
    replies += [
        client.post(URL, content=body) for body in (FAULTY.to_csv(), FAULTY.to_parquet(), as_arrow(FAULTY))
    ]
    for reply in replies:
        outputs = reply.json()
        assert outputs["time"][0] == FAULTY.index[0].isoformat().replace("+00:00", "Z")
        np.testing.assert_allclose(
            outputs["anomaly-confidence"]["head"], expected["anomaly-confidence/head"], atol=1e-6
        )
    parquet = client.post(URL, json=as_json(FAULTY), headers={"accept": "application/vnd.apache.parquet"})
    arrow = client.post(URL, json=as_json(FAULTY), params={"format": "arrow"})
    for table in (
        pd.read_parquet(io.BytesIO(parquet.content)),
        pa.ipc.open_stream(arrow.content).read_pandas(),
    ):
        np.testing.assert_allclose(table.set_index("time"), expected)


def test_listing_and_metadata(client):
    machines = {each["name"]: each for each in client.get("/v1/machines").json()["machines"]}
    assert machines["damaged"]["problem"]["reason"] == "DamagedArtifact"
    described = client.get("/v1/machines/pump").json()
    assert described["revision"] == machines["pump"]["revision"]
    assert list(described["thresholds"]["tags"]) == TAGS
    assert len(described["scores"]["r2"]["folds"]) == 3
    assert "/v1/machines/{name}/anomaly" in client.get("/openapi.json").json()["paths"]


def test_a_range_and_its_events_are_read_from_the_source(client):
    start = ROWS.index[-80].isoformat()
    outputs = client.get(f"{URL}?start={start}").json()  # the offset's + is not escaped, as people type it
    assert len(outputs["time"]) == 80
    assert all(outputs["alarm"][25:50])
    (event,) = client.get("/v1/machines/pump/events", params={"start": "1d"}).json()["events"]
    assert event["tags"][0]["tag"] == "head"


def test_live_scoring_reaches_the_metrics(client):
    deadline = time.monotonic() + 30
    while (
        'tagwatch_total_anomaly_confidence{fleet="default",machine="pump"}' not in client.get("/metrics").text
    ):
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.mark.parametrize(
    ("method", "url", "body", "status", "words"),
    [
        ("POST", URL, b'{"tags": {"flow": [1], "haed": [2], "motor current": [3]}}', 422, "pump: "),
        ("POST", URL, b'{"tags": {"flow": [1, 2], "head": [2], "motor current": [3]}}', 422, "'head' has 1"),
        ("POST", URL, b'{"tags": {"flow": [NaN]}}', 400, "null"),
        ("POST", URL, b'{"flow": [1]}', 400, "`tags`"),
        ("POST", URL, b"", 400, "empty"),
        ("POST", URL, b"PAR1 is not Parquet", 422, "pump: "),
        ("POST", f"{URL}?format=xml", b"{}", 400, "'xml'"),
        ("POST", "/v1/machines/pmup/anomaly", b"{}", 404, "did you mean 'pump'"),
        ("POST", "/v1/machines/damaged/anomaly", b"{}", 409, "train the machine again"),
        ("GET", f"{URL}?start=yesterday", None, 400, "start: "),
        ("GET", f"{URL}?start=1900-01-01T00:00:00Z", None, 413, "limit"),
        ("GET", f"{URL}?strat=6h", None, 400, "did you mean 'start'"),
        ("GET", "/v2", None, 404, "/openapi.json"),
    ],
)
def test_bad_requests_get_a_json_message(client, method, url, body, status, words):
    reply = client.request(method, url, content=body)
    assert reply.status_code == status
    assert words in reply.json()["message"]


def test_a_body_over_the_limit_is_refused_before_it_is_sent(client):
    with socket.create_connection((client.base_url.host, client.base_url.port), timeout=10) as connection:
        head = [
            f"POST {URL} HTTP/1.1",
            "host: x",
            f"authorization: Bearer {TOKEN}",
            f"content-length: {2**30}",
        ]
        connection.sendall("\r\n".join([*head, "", ""]).encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_overload_gets_503_while_small_requests_and_probes_are_answered(client):
    large, small = readings(40_000).to_parquet(), as_json(ROWS[:1])
    with ThreadPoolExecutor(48) as pool:
        posts = [pool.submit(client.post, URL + "?format=csv", content=large) for _ in range(48)]
        answered_meanwhile = 0
        while not all(post.done() for post in posts):
            assert client.post(URL, json=small).status_code == client.get("/readyz").status_code == 200
            answered_meanwhile += 1
    assert {post.result().status_code for post in posts} == {200, 503}
    assert answered_meanwhile > 1
    assert client.post(URL, content=large).status_code == 200


@pytest.mark.parametrize("path", ["/", "/v1/machines", URL, "/metrics", "/openapi.json"])
def test_everything_but_the_probes_needs_the_token(client, path):
    url = client.base_url.join(path)
    for headers in ({}, {"authorization": "Bearer wrong"}, {"authorization": "Basic !"}):
        assert httpx.get(url, headers=headers).status_code == 401
    assert httpx.get(url, auth=("anyone", TOKEN)).status_code == 200
    assert httpx.get(client.base_url.join("/healthz")).status_code == 200


def test_with_no_token_a_server_answers_only_as_localhost(folder):
    refused = tagwatch("serve", "--store", folder / "store", "--host", "0.0.0.0")
    assert (refused.returncode, "TAGWATCH_TOKEN" in refused.stderr) == (2, True)
    with serving("serve", "--store", folder / "store") as address:
        assert httpx.get(f"{address}/v1/machines").status_code == 200
        assert httpx.get(f"{address}/v1/machines", headers={"host": "rebound.example"}).status_code == 403
