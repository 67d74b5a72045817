"""Live scoring as users run it: `tagwatch serve`, a PostgreSQL table that grows, and the real clock."""

import json
import re

import httpx
import pandas as pd
import pytest

from tests import servers
from tests.data.plant import TAGS, readings
from tests.product.running import serving, tagwatch


def test_metrics_equal_tagwatch_score_across_a_restart_and_an_outage(tmp_path, monkeypatch):
    start = pd.Timestamp.now("UTC").floor("s").tz_localize(None) - pd.Timedelta("3000s")
    rows = readings(rows=3000, start=start, step="1s")
    rows.iloc[2700:, 2] += 8
    rows.to_csv(tmp_path / "rows.csv")

    with servers.postgres(tmp_path) as server, server.connect() as database:

        def insert(part, table="readings"):
            with database.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
                copy.write(part.to_csv(header=False))

        database.execute(
            'CREATE TABLE readings (time timestamptz, flow float8, "motor current" float8, temp float8)'
        )
        insert(rows[:2500])
        for key in ("username", "password"):
            monkeypatch.setenv(f"TAGWATCH_PLANT_{key.upper()}", server.secret[key])
        table = {"host": server.host, "port": server.port, "database": "postgres", "table": "readings"}
        specs = {
            "Fleet": ("default", {"sources": [{"name": "plant", "postgres": table}]}),
            "Machine": ("pump", {"tags": TAGS, "resolution": "2s", "runningWhen": "flow > 1"}),
        }
        documents = [
            {"apiVersion": "tagwatch.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}
            for kind, (name, spec) in specs.items()
        ]
        (tmp_path / "fleet.yaml").write_text("\n---\n".join(map(json.dumps, documents)))
        assert tagwatch("train", "fleet.yaml", "--store", "store", cwd=tmp_path).returncode == 0
        tagwatch("score", "pump", "rows.csv", "--store", "store", "--output", "scored.csv", cwd=tmp_path)
        scored = pd.read_csv(tmp_path / "scored.csv", index_col="time", parse_dates=True)

        def gauge(name):
            found = re.search(
                rf"^tagwatch_{name}\S* (\S+)$", httpx.get(f"{address}/metrics").text, re.MULTILINE
            )
            return float(found[1]) if found else 0

        def assert_follows(row):
            servers.wait_for(lambda: gauge("last_scored_timestamp_seconds") > rows.index[row].timestamp() - 4)
            expected = scored.loc[pd.Timestamp(gauge("last_scored_timestamp_seconds"), unit="s", tz="UTC")]
            for name in ("alarm", "alarm-level", "total-anomaly-confidence"):
                assert gauge(name.replace("-", "_") + r"\{") == pytest.approx(
                    expected[name], rel=1e-4, abs=1e-6
                )

        with serving("serve", "--store", tmp_path / "store") as address:
            assert_follows(2499)
            database.execute("ALTER TABLE readings RENAME TO away")
            servers.wait_for(
                lambda: httpx.get(f"{address}/v1/machines/pump").json()["state"] == "source error"
            )
            insert(rows[2500:2800], "away")
            database.execute("ALTER TABLE away RENAME TO readings")
            assert_follows(2799)
            since = gauge("alarm_start")
            assert since == pytest.approx(rows.index[2700].timestamp(), abs=20)
        insert(rows[2800:2990])
        with serving("serve", "--store", tmp_path / "store") as address:
            assert_follows(2989)
            assert gauge("alarm_start") == since
    stored = b"".join(path.read_bytes() for path in (tmp_path / "store").rglob("*") if path.is_file())
    assert servers.PASSWORD.encode() not in stored
