"""`/gordo/v0` answers as Gordo 6.0.4 did in `http-exchanges.json`, less its faults."""

import io
import json
from pathlib import Path

import httpx
import pandas as pd
import pyarrow.parquet
import pytest

from tests.gordo.conftest import TOKEN, case, table

RECORDED = {
    each["name"]: each
    for each in json.loads((Path(__file__).parent / "http-exchanges.json").read_text())["exchanges"]
}
ANOMALY = "/gordo/v0/demo/diff-smm/anomaly/prediction"
ROWS = table(case("diff-smm")["scoring_frame"])


@pytest.fixture
def client(address):
    with httpx.Client(base_url=address, headers={"Authorization": f"Bearer {TOKEN}"}) as opened:
        yield opened


def send(client, name):
    request, recorded = RECORDED[name]["request"], RECORDED[name]["response"]
    response = client.request(
        request["method"], request["path"], headers=request["headers"], json=request["json"]
    )
    assert response.status_code == recorded["status"], response.text
    assert response.headers["server-timing"].startswith("request_walltime_s;dur=")
    if "json" in recorded:
        assert response.headers["content-type"] == "application/json"
        assert response.json().keys() == recorded["json"].keys()
        assert response.json()["revision"] == response.headers["revision"]
    return response, recorded.get("json")


def leaves(value, path=()):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {key: leaf for name, item in items for key, leaf in leaves(item, (*path, name)).items()}
    return {path: None if value == "__NaN__" else value}


def assert_same(ours, theirs):
    close = {
        path: pytest.approx(leaf, rel=1e-6, abs=1e-10) if type(leaf) is float else leaf
        for path, leaf in leaves(theirs).items()
    }
    assert leaves(ours) == close


def as_gordo(rows):
    return rows.set_axis(rows.index.map(str)).to_dict()


@pytest.mark.parametrize(
    "name", [name for name, each in RECORDED.items() if "data" in each["response"].get("json", {})]
)
def test_scores_are_gordos(client, name):
    response, recorded = send(client, name)
    assert "NaN" not in response.text
    assert list(response.json()["data"]) == list(recorded["data"])
    assert_same(response.json()["data"], recorded["data"])


@pytest.mark.parametrize(
    "name",
    [
        *(
            "revisions",
            "server-version",
            "healthcheck",
            "revision-unknown",
            "revision-malformed",
            "model-unknown",
        ),
        *("name-malformed", "missing-X", "missing-y", "wrong-width", "delete-current", "delete-malformed"),
    ],
)
def test_statuses_and_shapes_are_gordos(client, name):
    send(client, name)


def test_models_are_listed_with_or_without_a_last_slash(client):
    for name in ("models", "expected-models"):
        assert send(client, name)[0].json()[name] == ["diff-smm", "diff-target-tags"]
        assert client.get(f"/gordo/v0/demo/{name}/").status_code == 200


def test_metadata_has_gordos_thresholds_scores_and_splits(client):
    response, recorded = send(client, "metadata")
    ours, theirs = (
        each["metadata"]["metadata"]["build_metadata"]["model"] for each in (response.json(), recorded)
    )
    for name in ("base_estimator", "scaler", "shuffle"):
        del theirs["model_meta"][name]
    del theirs["cross_validation"]["cv_duration_sec"]
    for section in ("model_meta", "cross_validation", "model_offset"):
        assert_same(ours[section], theirs[section])


def test_parquet_has_gordos_schema_and_the_same_numbers_as_json(client):
    recorded, content = RECORDED["anomaly-parquet-schema"]["response"], ROWS.rename_axis(None).to_parquet()
    response = client.post(f"{ANOMALY}?format=parquet", files={"X": content, "y": content})
    assert response.headers["content-type"] == "application/octet-stream"
    answer = pyarrow.parquet.read_table(io.BytesIO(response.content))
    assert [[field.name, str(field.type)] for field in answer.schema] == recorded["parquet_fields"]
    for key in ("index_columns", "column_indexes", "columns"):
        assert answer.schema.pandas_metadata[key] == recorded["pandas_metadata"][key]
    in_json = client.post(ANOMALY, json={"X": as_gordo(ROWS), "y": as_gordo(ROWS)}).json()["data"]
    assert answer.to_pandas()["anomaly-confidence", "temp"].tolist() == list(
        in_json["anomaly-confidence"]["temp"].values()
    )


@pytest.mark.parametrize(
    ("inputs", "targets", "message"),
    [
        (as_gordo(ROWS.rename(columns={"temp": "tmep"})), as_gordo(ROWS), "X has no 'temp'"),
        (as_gordo(ROWS), as_gordo(ROWS.shift(freq="1h")), "their times differ"),
        (as_gordo(ROWS), as_gordo(ROWS[:5]), "their times differ"),
        (as_gordo(ROWS), as_gordo(ROWS + 1), "different readings of 'temp'"),
        ({tag: {"a": {"0": 1}} for tag in ROWS}, [[1, 2, 3, 4]], "X must be"),
        ({tag: ["high"] for tag in ROWS}, [[1, 2, 3, 4]], "X must be"),
        (7, 7, "X must be"),
    ],
    ids=range(7),
)
def test_what_gordo_would_score_wrongly_or_crash_on_is_refused(client, inputs, targets, message):
    response = client.post(ANOMALY, json={"X": inputs, "y": targets})
    assert response.status_code == 400
    assert message in response.json()["message"]


def test_bad_parquet_is_the_callers_error(client):
    assert client.post(ANOMALY, files={"X": b"PAR1?", "y": b""}).status_code == 400


def test_rows_may_span_a_change_of_the_clock(client):
    rows = as_gordo(
        ROWS.set_axis(pd.date_range("2026-10-25 00:00", periods=48, freq="10min", tz="Europe/Oslo"))
    )
    starts = client.post(ANOMALY, json={"X": rows, "y": rows}).json()["data"]["start"]["start"]
    assert list(starts) == list(rows["temp"])


@pytest.mark.parametrize("zone", [None, "Europe/Oslo", "-03:30"])
@pytest.mark.parametrize("form", ["json", "parquet"])
def test_times_come_back_in_order_and_as_they_were_given(client, zone, form):
    times = pd.date_range("2026-10-25 00:00", periods=48, freq="600500ms", tz=zone)
    backwards = ROWS.set_axis(times)[::-1]
    rows = as_gordo(backwards) if form == "json" else backwards.to_parquet()
    sent = {"json" if form == "json" else "files": {"X": rows, "y": rows}}
    answer = pd.read_parquet(io.BytesIO(client.post(f"{ANOMALY}?format=parquet", **sent).content))
    assert answer.index.tolist() == times.tolist()
    assert answer["start"].tolist() == [time.isoformat() for time in times]
    assert answer["model-input", "temp"].tolist() == ROWS["temp"].tolist()


def test_downloads_and_deletions_are_refused_with_the_reason_and_all_needs_the_token(client, address):
    assert "no pickle" in client.get("/gordo/v0/demo/diff-smm/download-model").json()["error"]
    assert "deletes nothing" in client.delete("/gordo/v0/demo/diff-smm/revision/1").json()["error"]
    assert httpx.get(f"{address}/gordo/v0/demo/models").status_code == 401
