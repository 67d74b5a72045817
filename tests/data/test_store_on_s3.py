from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tagwatch import data
from tagwatch.errors import StoreError
from tagwatch.spec.base import parse
from tagwatch.spec.sources import Bucket
from tagwatch.store import Store
from tagwatch.store.bucket import BucketBlobs
from tagwatch.training.models import train_model
from tests.data.plant import machine_of, mount, readings


@pytest.fixture
def blobs_at(s3, tmp_path):
    def open_blobs(prefix, url="s3://plant/models"):
        bucket = parse(Bucket, {"url": url, "endpoint": f"https://{s3.host}:{s3.port}"})
        return BucketBlobs(bucket, mount(tmp_path / "secret", s3.secret), prefix)

    return open_blobs


def test_a_model_comes_back_from_the_bucket_and_scores_the_same(blobs_at):
    machine, store = machine_of(), Store(blobs_at("round-trip"))
    frame = data.frame_from_pandas(machine.spec, readings())
    model = train_model(machine, frame)
    assert store.publish(model)
    loaded = store.load("pump", model.revision)
    np.testing.assert_array_equal(loaded.score(frame)[0]["alarm-level"], model.score(frame)[0]["alarm-level"])
    store.delete("pump", model.revision)
    assert not store.revisions("pump")


def test_a_key_is_written_once_however_many_try(blobs_at):
    blobs = blobs_at("once")
    with ThreadPoolExecutor(4) as pool:
        won = list(pool.map(lambda n: blobs.create("a/b", bytes([n])), range(4)))
    assert sum(won) == 1
    assert blobs.read("a/b") == bytes([won.index(True)])


def test_fleets_and_machines_with_like_names_stay_apart(blobs_at):
    one, other = blobs_at("fleet"), blobs_at("fleet-2")
    for blobs, key in ((one, "pump/1"), (one, "pump-2/1"), (other, "pump/2")):
        blobs.create(key, b"x")
    assert one.keys("pump") == ["pump/1"]
    assert one.keys("") == ["pump-2/1", "pump/1"]
    assert one.read("pump/2") is None
    one.delete("pump/2")
    assert other.keys("") == ["pump/2"]


def test_a_missing_bucket_is_an_error_and_not_an_empty_store(blobs_at):
    with pytest.raises(StoreError, match="no such bucket"):
        blobs_at("", "s3://absent").read("pump/1")
