"""Every release must give a spec the same training hash, or an upgrade retrains whole fleets."""

import pytest
import yaml

from tagwatch.spec import FleetSpec, parse, resolve

EVERY_KIND_OF_VALUE = """
tags: [flow, head, énergie]
targetTags: [flow]
tagOptions: {flow: {from: FT01, validRange: {min: 0, max: 0.5}, hold: 1h}}
resolution: 10m
runningWhen: head > 5
training:
  lookback: 90d
  notBefore: "2026-01-15T01:00:00+01:00"
  exclude: [{start: "2026-03-02T00:00:00Z", end: "2026-03-09T00:00:00Z"}]
detector:
  kalman: {trend: true, seasons: [{period: 1d, harmonics: 2}]}
  smoothing: {method: smm, window: 144}
"""
# These values are in users' clusters and stores. If one fails, mend the code and leave the value.
RELEASED = {
    "simulated: {interval: 1m}": "60e48fdf898bffbe",
    "files: {claimName: exports}": "2efe54743d60a161",
    "files: {url: 's3://plant/exports'}": "0a6c38aff619b17a",
    "postgres: {host: db, database: plant, table: readings}": "391a7f3e5829083d",
    "influxdb: {url: 'http://influx:8086', database: plant, measurement: sensors}": "ce5ea5bc973fae46",
    "prometheus: {url: 'http://prometheus:9090', query: 'r{tag=\"${tag}\"}', step: 30s}": "4c5b623170c01ea1",
}


def training_hash(source):
    fleet = parse(FleetSpec, {"sources": [{"name": "plant"} | yaml.safe_load(source)]})
    spec = yaml.safe_load(EVERY_KIND_OF_VALUE) | ({"source": {"path": "*.csv"}} if "files" in source else {})
    return resolve({"metadata": {"name": "a"}, "spec": spec}, fleet).training_hash


@pytest.mark.parametrize("source", RELEASED)
def test_a_spec_has_the_training_hash_that_it_always_had(source):
    assert training_hash(source) == RELEASED[source]
