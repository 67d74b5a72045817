import errno
import os

import pytest

from tagwatch.errors import ArtifactError, NotFound, StoreError
from tagwatch.scoring.model import Model
from tagwatch.store import Store
from tests import making


def model_of(revision, seed=0):
    model = making.trained(making.frame(making.coupled(100, 2, seed)), detector={"linear": {}})
    return Model(model.machine, revision, model.tensors, model.report)


def test_the_newest_revision_is_loaded_and_a_published_one_never_changes(tmp_path):
    store, first = Store(tmp_path), model_of("2")
    assert store.publish(first) and store.publish(model_of("1"))
    assert not store.publish(model_of("2", seed=1))
    assert store.load("pump").report == first.report
    store.delete("pump", "2")
    assert store.catalogue() == {"pump": ["1"]}


@pytest.mark.parametrize("files_written", [0, 1])
def test_a_full_disk_leaves_no_half_written_artifact(tmp_path, monkeypatch, files_written):
    outcomes = iter([None] * files_written)

    def fsync(descriptor):
        if next(outcomes, "full"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(StoreError, match="No space left"):
        Store(tmp_path).publish(model_of("1"))
    assert Store(tmp_path).catalogue() == {}
    assert not list(tmp_path.rglob("*.draft"))


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    Store(tmp_path).publish(model_of("1"))
    manifest = tmp_path / "pump" / "1" / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"format":1', '"format":2'))
    with pytest.raises(ArtifactError, match="upgrade"):
        Store(tmp_path).load("pump")


def test_a_name_cannot_leave_the_store(tmp_path):
    Store(tmp_path).publish(model_of("1"))
    with pytest.raises(NotFound):
        Store(tmp_path / "inner").load("../pump", "1")
