import pytest

from tagwatch.store import Store
from tagwatch.store.sweep import last_served, mark_served, sweep

WEEK = 7 * 86_400


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path)
    for revision in ("r1", "r2", "r3"):
        store.blobs.create(f"pump/{revision}/manifest.json", b"{}")
    return store


def run(store, now, *named):
    return sweep(store, store.blobs.keys(""), {("pump", revision) for revision in named}, WEEK, now)


def test_a_model_goes_only_after_a_whole_grace_period_of_being_unused(store):
    assert run(store, 0, "r3") == []
    assert run(store, WEEK - 1, "r2", "r3") == []
    assert run(store, WEEK, "r3") == [("pump", "r1")]
    assert store.revisions("pump") == ["r2", "r3"]


def test_a_machine_that_has_gone_keeps_the_model_that_it_served_last(store):
    for revision in ("r3", "r2"):  # a rollback within one second
        mark_served(store, "pump", revision, now=5)
    run(store, 0)
    run(store, WEEK)
    assert store.revisions("pump") == [last_served(store, "pump")] == ["r2"]
    assert last_served(store, "other") is None


def test_what_a_killed_trainer_left_is_swept_but_not_while_its_revision_is_pending(store):
    store.blobs.create("pump/r4/.model.draft", b"half")
    everything = ("r1", "r2", "r3")
    assert run(store, 0, *everything, "r4") == run(store, WEEK, *everything, "r4") == []
    run(store, WEEK, *everything)
    assert run(store, 2 * WEEK, *everything) == [("pump", "r4")]
    assert store.blobs.keys("pump/r4") == []
