"""A database and a bucket, with their credentials in Secrets."""

import re
from datetime import UTC, datetime, timedelta

from tagwatch_operator.resources import CLAIM
from tests import servers
from tests.kube.plant import TAGS, fleet, machine, manifest, readings
from tests.kube.real import NODE_ADDRESS


def test_a_machine_trains_from_postgres_into_s3_and_its_metrics_follow_new_rows(
    plant, one_node_cluster, tmp_path_factory
):
    with (
        servers.postgres(tmp_path_factory.mktemp("postgres"), host=NODE_ADDRESS) as database,
        servers.seaweedfs(tmp_path_factory.mktemp("seaweedfs"), host=NODE_ADDRESS, bucket="models") as bucket,
        database.connect() as connection,
    ):
        healthy = readings(TAGS, rows=2000).to_numpy().tolist()
        newest = datetime.now(UTC).replace(microsecond=0)

        def insert(moment, values):
            connection.execute("insert into readings values (%s, %s, %s, %s)", [moment, *values])

        connection.execute(
            'create table readings (time timestamptz, flow float8, head float8, "current" float8)'
        )
        with connection.pipeline():
            for age, values in enumerate(reversed(healthy)):
                insert(newest - timedelta(seconds=age), values)

        table = {"host": NODE_ADDRESS, "port": database.port, "database": "postgres", "table": "readings"}
        plant.apply(
            manifest("Secret", "historian", stringData=database.secret),
            manifest("Secret", "models", stringData=bucket.secret),
            fleet(
                sources=[{"name": "historian", "postgres": table | {"secretName": "historian"}}],
                store={"s3": {"url": "s3://models/tagwatch", "endpoint": bucket.url, "secretName": "models"}},
                defaults={},
            ),
            machine("pump", tags=TAGS, resolution="1s", training={"lookback": "1h"}),
        )
        plant.ready("pump")
        assert plant.list(CLAIM) == [], "the model reached the server through the bucket"

        def metric(name):
            found = re.search(rf'^tagwatch_{name}\{{.*machine="pump".* (\S+)$', plant.metrics(), re.MULTILINE)
            return float(found[1]) if found else None

        def follows(values):
            """Insert rows up to now, and say whether the metrics have reached them."""
            nonlocal newest
            while newest < datetime.now(UTC) - timedelta(seconds=1):
                newest += timedelta(seconds=1)
                insert(newest, values())
            return (metric("last_scored_timestamp_seconds") or 0) >= newest.timestamp() - 15

        rows = iter(readings(TAGS, rows=3000).to_numpy().tolist()[2000:])
        trained_until = newest.timestamp()
        plant.until(
            lambda: follows(lambda: next(rows)) and metric("last_scored_timestamp_seconds") > trained_until
        )
        assert metric("total_anomaly_confidence") < 20

        def faulty():
            flow, head, current = next(rows)
            return flow, head + 5, current

        plant.until(lambda: follows(faulty) and metric("total_anomaly_confidence") > 100)
        told = plant.describe() + plant.kubectl("get", "tagwatch,pods,events", "--output=yaml")
        assert database.secret["password"] not in told
        assert bucket.secret["AWS_SECRET_ACCESS_KEY"] not in told
