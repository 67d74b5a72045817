import pytest
import yaml

from tagwatch.errors import SpecError
from tagwatch.spec import Duration, FleetSpec, parse, resolve
from tagwatch.spec.load import load

HEAD = "apiVersion: tagwatch.dev/v1alpha1\nkind: Machine\nmetadata: {name: pump}\n"
DEFAULTS = """
tags: ["${id}.flow", "${id}.head"]
source: {path: "${name}.csv"}
resolution: 10m
training: {lookback: 90d, schedule: "0 3 * * 0"}
detector: {autoencoder: {epochs: 50}, smoothing: {window: 12}}
"""


def resolved(spec="{}", defaults=DEFAULTS, source="{name: exports, files: {claimName: a}}"):
    fleet = parse(FleetSpec, {"sources": [yaml.safe_load(source)], "defaults": yaml.safe_load(defaults)})
    return resolve(
        {"metadata": {"name": "pump"}, "spec": {"vars": {"id": "P7"}} | yaml.safe_load(spec)}, fleet
    )


def loaded(tmp_path, text):
    (tmp_path / "spec.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load([tmp_path])


def test_vars_are_filled_in_the_defaults_too():
    spec = resolved().spec
    assert (spec.tags, spec.source.path) == (["P7.flow", "P7.head"], "pump.csv")


def test_a_machines_value_wins_and_lists_and_detectors_replace():
    spec = resolved("{resolution: 2m, tags: [x], detector: {autoencoder: {batchSize: 8}}}").spec
    assert (str(spec.resolution), spec.tags) == ("2m", ["x"])
    assert (spec.detector.autoencoder.epochs, spec.detector.smoothing.window) == (10, 12)
    assert resolved("{detector: {linear: {}}}").spec.detector.kind == "linear"
    assert resolved("{training: {start: 2026-01-01T00:00:00Z}}").spec.training.lookback is None


@pytest.mark.parametrize(
    "spec",
    [
        "{alarm: {falseAlarmRate: 0.01, for: 1h}}",
        "{training: {schedule: '0 4 * * *', minHistory: 3d}}",
        "{suspend: true, source: {name: exports}}",
        "{resolution: 600s}",
        "{tagOptions: {P7.flow: {unit: bar}}}",
        "{vars: {id: P7, unused: x}}",
    ],
)
def test_these_do_not_retrain(spec):
    assert resolved(spec).training_hash == resolved().training_hash


def test_what_shapes_the_model_retrains():
    changes = [
        "{}",
        "{tags: [x]}",
        "{vars: {id: P8}}",
        "{detector: {linear: {}}}",
        "{detector: {kalman: {}}}",
    ]
    changes += ["{training: {notBefore: 2026-01-01T00:00:00Z}}", "{tagOptions: {P7.flow: {from: F}}}"]
    hashes = {resolved(spec).training_hash for spec in changes}
    hashes.add(resolved(source="{name: exports, files: {claimName: b}}").training_hash)
    assert len(hashes) == len(changes) + 1


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (
            "{detector: {autoencoder: {epoch: 3}}}",
            "spec.detector.autoencoder: unknown field 'epoch'; did you mean 'epochs'",
        ),
        ("{detector: {linear: {}, kalman: {}}}", "linear and kalman are both set"),
        ("{detector: {autoencoder: {kind: hourglass, dims: [3]}}}", "mix the kinds"),
        ("{resolution: 10min}", "not a duration"),
        ("{tags: [a, a]}", "names 'a' twice"),
        ("{tags: ['${idd}']}", "did you mean 'id'"),
        ("{source: {name: export}}", "did you mean 'exports'"),
        ("{tagOptions: {P7.flwo: {unit: bar}}}", "did you mean 'P7.flow'"),
        ("{training: {notBefore: '2026-01-01 10:00'}}", "has no time zone"),
    ],
)
def test_a_mistake_names_the_field_and_the_remedy(spec, message):
    with pytest.raises(SpecError, match=message):
        resolved(spec)


@pytest.mark.parametrize("text", ["90d", "1h30m", "250ms", "12", "0s"])
def test_a_duration_is_written_as_it_is_read(text):
    assert str(Duration.parse(text)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_tags_stay_as_they_were_typed(tmp_path, encoding):
    text = HEAD + "spec:\r\n  source: {path: a.csv}\r\n  tags: [007, no, 1e3, 10:30, Trykk før]\r\n"
    (machine,) = loaded(tmp_path, text.encode(encoding)).machines
    assert machine.spec.tags == ["007", "no", "1e3", "10:30", "Trykk før"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "spec: {tags: [a], tags: [b]}", "'tags' is set twice"),
        (HEAD + "spec:\n\ttags: [a]", "line 5"),
        (HEAD + "tags: [a]", "indent it under spec"),
        (HEAD + "spec: {tags: [a]}", "spec.source.path"),
        (HEAD.replace("Machine", "Machin"), "did you mean 'Machine'"),
        (HEAD.replace("pump", "Pump_7"), "lower-case"),
        (HEAD + "spec: &a {tags: *a}", "aliases"),
        ("# nothing", "is empty"),
        ("apiVersion: v1\nkind: Secret", "no Fleet or Machine"),
        (HEAD.replace("kind: ", "kind:\xa0"), r"\xa0"),
        ("navn: før".encode("cp1252"), "UTF-8"),
    ],
)
def test_a_bad_file_gets_one_message(tmp_path, text, message):
    (problem,) = loaded(tmp_path, text).problems
    assert message in problem


def test_other_kubernetes_resources_in_the_file_are_passed_over(tmp_path):
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n---\n"
    found = loaded(tmp_path, secret + HEAD + "spec: {tags: [a], source: {path: a.csv}}\n---\n")
    assert (len(found.machines), found.problems) == (1, [])
