"""With `linear`, Tagwatch gives the numbers that Gordo 6.0.4 gave on the same synthetic rows."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tagwatch.detectors import Detection, Detector
from tagwatch.frame import Frame
from tagwatch.spec import parse
from tagwatch.spec.detectors import Autoencoder
from tagwatch.training.cross_validation import build_model
from tagwatch.training.fitters import Split
from tagwatch.training.history import History
from tagwatch.training.models import Request, train_request
from tests import making

VECTORS = Path(__file__).parent / "vectors"
CASES = sorted(path.stem for path in VECTORS.glob("*.json") if path.stem != "hourglass-dims")
METRICS = {
    "explainedVariance": "explained-variance-score",
    "r2": "r2-score",
    "meanSquaredError": "mean-squared-error",
    "meanAbsoluteError": "mean-absolute-error",
}


def close(ours, theirs):
    np.testing.assert_allclose(
        np.array(ours, dtype=float), np.array(theirs, dtype=float), rtol=1e-6, atol=1e-10
    )


class LaggedRidge(Detector):
    """Predicts each row from the one two before it."""

    def __init__(self, task):
        super().__init__(task.spec, {})
        values = task.frame.values
        self.low, self.span = values.min(axis=0), np.ptp(values, axis=0)
        inputs, targets = (values[:-2] - self.low) / self.span, values[2:]
        self.input_mean, self.target_mean = inputs.mean(axis=0), targets.mean(axis=0)
        centred = inputs - self.input_mean
        self.weights = np.linalg.solve(
            centred.T @ centred + np.eye(4), centred.T @ (targets - self.target_mean)
        )

    def run(self, frame, state):
        expected = np.full(frame.values.shape, np.nan)
        scaled = (frame.values[:-2] - self.low) / self.span
        expected[2:] = (scaled - self.input_mean) @ self.weights + self.target_mean
        squares = (frame.values - expected) ** 2
        return Detection(expected, squares.mean(axis=1), squares), None


def rows_of(recorded, machine):
    table = pd.DataFrame(recorded["data"], columns=recorded["columns"])
    time = pd.DatetimeIndex(recorded["index"]).as_unit("ns").asi8
    tags = machine.spec.numeric_columns
    return Frame(time, tags, table[list(tags)].to_numpy(), np.ones(len(table), bool))


@pytest.fixture(scope="module", params=CASES)
def case(request):
    golden = json.loads((VECTORS / f"{request.param}.json").read_text())
    recorded, detector, splits = golden["thresholds"], {"linear": {"alpha": 1}}, None
    if recorded.get("window"):
        detector["smoothing"] = {"method": recorded["smoothing-method"], "window": recorded["window"]}
    if "threshold-percentile" in recorded:
        percentile = 100 * recorded["threshold-percentile"]
        detector["thresholds"] = {"method": "percentile", "percentile": percentile, "folds": 5}
        splits = [
            Split(np.array(f["train_indices"]), np.array(f["validation_indices"])) for f in golden["folds"]
        ]
    machine = making.machine(golden["input_tags"], targetTags=golden["target_tags"], detector=detector)
    history = History.of(machine, rows_of(golden["training_frame"], machine), splits)
    if not golden["model_offset"]:
        return golden, train_request(Request(history, "1"))
    fitted = [LaggedRidge(task) for task in history.tasks()]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tagwatch.detectors.restore", lambda spec, tensors: fitted[-1])
        return golden, build_model(history, fitted, "1", {})


def test_all_the_vectors_are_here():
    assert len(CASES) == 8


def test_folds_match(case):
    golden, model = case
    for ours, theirs in zip(model.report["data"]["folds"], golden["folds"], strict=True):
        assert ours["train"]["rows"] == len(theirs["train_indices"])
        first = golden["training_frame"]["index"][theirs["validation_indices"][0]]
        assert ours["validate"]["start"] == first.replace("+00:00", "Z")


def test_thresholds_match(case):
    golden, model = case
    recorded, report = golden["thresholds"], model.report["thresholds"]
    sections = {"": report}
    if recorded.get("smooth-aggregate-threshold") is not None:
        sections["smooth-"] = report["smooth"]
    for prefix, ours in sections.items():
        close(ours["aggregate"], recorded[f"{prefix}aggregate-threshold"])
        close(list(ours["tags"].values()), recorded[f"{prefix}feature-thresholds"])
        if report["method"] == "rollingMin":
            close(
                [f["aggregate"] for f in ours["folds"]],
                list(recorded[f"{prefix}aggregate-thresholds-per-fold"].values()),
            )
            for tag, folds in recorded[f"{prefix}feature-thresholds-per-fold"].items():
                close([fold["tags"][tag] for fold in ours["folds"]], list(folds.values()))


def test_scores_match(case):
    golden, model = case
    for metric, name in METRICS.items():
        ours = model.report["scores"][metric]
        by_key = {name: ours} | {f"{name}-{tag.replace(' ', '-')}": own for tag, own in ours["tags"].items()}
        for key, summary in by_key.items():
            theirs = golden["cv_scores"][key]
            close(summary["folds"], [theirs[f"fold-{n + 1}"] for n in range(len(golden["folds"]))])
            for statistic in ("mean", "std", "min", "max"):
                close(summary[statistic], theirs[f"fold-{statistic}"])


def test_outputs_match(case):
    golden, model = case
    ours = dict(model.score(rows_of(golden["scoring_frame"], model.machine))[0].flat())
    recorded = golden["anomaly_frame"]
    for index, (group, tag) in enumerate(recorded["columns"]):
        if group not in ("start", "end"):
            column = ours[f"{group}/{tag}" if tag else group][golden["model_offset"] :]
            close(column, [row[index] for row in recorded["data"]])


def test_tag_confidence_is_the_scaled_error_over_the_scaled_threshold(case):
    golden, model = case
    outputs, _ = model.score(rows_of(golden["scoring_frame"], model.machine))
    scaled = list(model.report["thresholds"]["scaledTags"].values())
    close(outputs["anomaly-confidence"], outputs["tag-anomaly-scaled"] / scaled)


def test_hourglass_sizes_match():
    for tags, factor, layers, encoder in json.loads((VECTORS / "hourglass-dims.json").read_text())["rows"]:
        settings = parse(Autoencoder, {"compressionFactor": factor, "encodingLayers": layers})
        assert settings.hidden_sizes(tags) == encoder + encoder[::-1]
