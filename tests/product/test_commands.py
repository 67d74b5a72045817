import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import tagwatch as library
from tests.product.running import TAGS, machine_yaml, readings, tagwatch

GROUPS = ["model-input", "model-output", "tag-anomaly-scaled", "tag-anomaly-unscaled", "anomaly-confidence"]
SINGLE = ["total-anomaly-scaled", "total-anomaly-unscaled", "total-anomaly-confidence", "anomaly-score"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    readings().to_csv(folder / "pump.csv")
    smoothed = {"linear": {}, "smoothing": {"method": "sma", "window": 6}}
    (folder / "pump.yaml").write_text(machine_yaml("pump", detector=smoothed))
    assert tagwatch("train", folder / "pump.yaml", "--store", folder / "store").returncode == 0
    return folder


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "copy")


def test_score_gives_every_output_in_every_form_and_python_agrees(folder):
    expected = library.load("pump", folder / "store").score(readings())
    wanted = [f"{group}/{tag}" for group in [*GROUPS, "smooth-tag-anomaly-scaled"] for tag in TAGS]
    assert {*wanted, *SINGLE, "percentile-rank", "alarm-level", "alarm"} <= set(expected.columns)
    for name in ("out.csv", "out.parquet", "out.json"):
        assert (
            tagwatch("score", "pump", "pump.csv", "--store", "store", "--output", name, cwd=folder).returncode
            == 0
        )

    text = (folder / "out.csv").read_text()
    assert "nan" not in text.lower()
    from_csv = pd.read_csv(io.StringIO(text), index_col="time", parse_dates=True)
    from_parquet = pd.read_parquet(folder / "out.parquet").set_index("time")
    for table in (from_csv, from_parquet):
        assert (table.index == expected.index).all()
        np.testing.assert_allclose(table[expected.columns], expected, rtol=1e-6, atol=1e-9)
    nested = json.loads((folder / "out.json").read_text(), parse_constant=pytest.fail)
    assert nested["smooth-total-anomaly-scaled"][:5] == [None] * 5
    np.testing.assert_allclose(nested["model-output"]["head"], expected["model-output/head"])


def test_columns_are_matched_by_name_only(folder):
    readings()[TAGS[::-1]].assign(extra=1).to_csv(folder / "shuffled.csv")
    readings().rename(columns={"head": "haed"}).to_csv(folder / "misspelt.csv")
    clean, shuffled, misspelt = (
        tagwatch("score", "pump", name, "--store", "store", cwd=folder)
        for name in ("pump.csv", "shuffled.csv", "misspelt.csv")
    )
    assert shuffled.stdout == clean.stdout != ""
    assert (misspelt.returncode, misspelt.stdout) == (1, "")
    assert all(word in misspelt.stderr for word in ("pump", "'head'", "haed"))


def test_each_bad_machine_gets_one_message_and_the_others_finish(folder):
    readings(15).to_csv(folder / "short.csv")
    bad = {
        "field": ({"resolutoin": "10m"}, "did you mean 'resolution'"),
        "tag": ({"tags": ["flow", "motor curent"]}, "motor current"),
        "file": ({"path": "nowhere.csv"}, "nowhere.csv"),
        "folds": ({"path": "short.csv"}, "3 folds need 24"),
        "window": ({"detector": {"smoothing": {"window": 500}, "linear": {}}}, "smoothing window of 500"),
        "words": ({"detector": {"sequence": {}}, "tags": ["flow"]}, "'flow'"),
    }
    documents = [machine_yaml(name, **spec) for name, (spec, _) in bad.items()] + [machine_yaml("good")]
    (folder / "many.yaml").write_text("".join(documents))
    result = tagwatch("train", "many.yaml", "--store", "new", cwd=folder)
    messages = {line.split(": ")[1]: line for line in result.stderr.splitlines()}
    assert result.returncode == 2
    assert len(result.stderr.splitlines()) == len(bad)
    for name, (_, cause) in bad.items():
        assert cause in messages[name]
    assert [path.name for path in (folder / "new").iterdir()] == ["good"]


@pytest.mark.parametrize("pattern", ["*.safetensors", "manifest.json"])
def test_a_damaged_artifact_is_named_and_training_again_mends_it(folder, pattern):
    (file,) = (folder / "store").rglob(pattern)
    content = file.read_bytes()
    file.write_bytes(content.replace(b'"window":6', b'"window":7') if "json" in pattern else content[:-9])
    for command in (["inspect", "pump"], ["score", "pump", "pump.csv"]):
        result = tagwatch(*command, "--store", "store", cwd=folder)
        assert result.returncode == 1
        assert all(words in result.stderr for words in ("pump: ", "is damaged", "train the machine again"))
    assert tagwatch("train", "pump.yaml", "--store", "store", cwd=folder).returncode == 0
    assert tagwatch("inspect", "pump", "--store", "store", cwd=folder).returncode == 0


def test_a_new_alarm_setting_is_taken_up_without_training_but_new_rows_are_not(folder):
    def train_and_inspect():
        said = tagwatch("train", "pump.yaml", "--store", "store", cwd=folder).stdout
        return said, json.loads(tagwatch("inspect", "pump", "--store", "store", "--json", cwd=folder).stdout)

    _, before = train_and_inspect()
    with (folder / "pump.yaml").open("a") as file:
        file.write("  alarm: {falseAlarmRate: 0.05}\n")
    said, after = train_and_inspect()
    assert "kept" in said
    assert after["created"] == before["created"]
    assert after["alarm"]["line"] < before["alarm"]["line"]
    readings(1300).to_csv(folder / "pump.csv")
    assert train_and_inspect()[1]["data"]["rows"] == 1300


def test_inspect_shows_thresholds_scores_and_the_alarm_in_words(trained):
    shown = tagwatch("inspect", "pump", "--store", trained / "store").stdout
    assert all(words in shown for words in ("1,200 rows", "motor current", "R²", "false alarms a year"))
    assert "did you mean 'pump'" in tagwatch("inspect", "pmup", "--store", trained / "store").stderr


def test_score_never_overwrites_its_input(folder):
    before = (folder / "pump.csv").read_bytes()
    assert (
        tagwatch("score", "pump", "pump.csv", "--store", "store", "-o", "./pump.csv", cwd=folder).returncode
        == 2
    )
    assert (folder / "pump.csv").read_bytes() == before


def test_text_that_looks_like_a_formula_stays_text_in_csv(tmp_path):
    codes = pd.DataFrame({"=1+1": ["=SUM(A1) x", "@a x"] * 30})
    library.train(codes, {"tags": ["=1+1"], "detector": {"sequence": {}}}, name="log").save(
        tmp_path / "store"
    )
    codes.to_csv(tmp_path / "codes.csv", index=False)
    table = pd.read_csv(
        io.StringIO(tagwatch("score", "log", "codes.csv", "--store", "store", cwd=tmp_path).stdout)
    )
    assert table["model-input/=1+1"][:2].tolist() == ["'=SUM(A1) x", "'@a x"]


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import tagwatch.cli, tagwatch.spec.load", "numpy"),
        ("import tagwatch.server.run, tagwatch.server.local", "torch pandas pyarrow numba"),
        ("from tagwatch.detectors import autoencoder, linear, lstm, sequence, standard", "torch numba"),
        ("import tagwatch.detectors.kalman", "torch"),
    ],
)
def test_heavy_libraries_are_loaded_only_where_needed(code, absent):
    check = f"{code}; import sys; print(sorted(set({absent.split()}) & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, text=True).stdout == "[]\n"
