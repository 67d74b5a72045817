"""Runs Gordo, the peer, as a black box in an environment of its own."""

import json
import os
import subprocess
import sys
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from tests.tools import CACHE, conda_bin

from benchmarks.measuring import Cost, Server, run, serving

_PACKAGES = ("gordo==6.0.4", "gordo-client==6.3.0", "gordo-core==0.3.6", "setuptools<81")
_MODELS = "gordo.machine.model.models"
HOURGLASS = {f"{_MODELS}.KerasAutoEncoder": {"kind": "feedforward_hourglass", "epochs": 10, "batch_size": 32}}
LSTM = {
    f"{_MODELS}.KerasLSTMAutoEncoder": {
        "kind": "lstm_hourglass",
        "lookback_window": 12,
        "epochs": 2,
        "batch_size": 32,
    }
}


@cache
def gordo_bin() -> Path:
    """From `TAGWATCH_GORDO_ENV`, or else installed once (2.2 GB). pip compiles its bytecode."""
    if given := os.environ.get("TAGWATCH_GORDO_ENV"):
        return Path(given) / "bin"
    environment = CACHE / "gordo-6.0.4"
    if not (environment / ".installed").exists():
        python = sys.executable if sys.version_info[:2] == (3, 11) else conda_bin("python=3.11") / "python"
        subprocess.run([python, "-m", "venv", "--clear", environment], check=True)
        subprocess.run([environment / "bin" / "pip", "install", "--quiet", *_PACKAGES], check=True)
        (environment / ".installed").touch()
    return environment / "bin"


def build(csv: Path, network: dict[str, Any], output: Path) -> Cost:
    rows = pd.read_csv(csv, index_col="time", parse_dates=True)
    provider = "gordo_core.data_providers.contrib.csv_provider.CSVDataProvider"
    pipeline = {"sklearn.pipeline.Pipeline": {"steps": ["sklearn.preprocessing.MinMaxScaler", network]}}
    machine = {
        "name": output.name,
        "project_name": "p",
        "dataset": {
            "train_start_date": rows.index[0].isoformat(),
            "train_end_date": (rows.index[-1] + pd.Timedelta("1s")).isoformat(),
            "tag_list": list(rows.columns),
            "data_provider": {"type": provider, "file_path": str(csv), "timestamp_column": "time"},
        },
        "evaluation": {"cv_mode": "full_build", "scoring_scaler": "sklearn.preprocessing.MinMaxScaler"},
        "model": {"gordo.machine.model.anomaly.diff.DiffBasedAnomalyDetector": {"base_estimator": pipeline}},
    }
    output.mkdir(parents=True)
    return run([gordo_bin() / "gordo", "build", json.dumps(machine), output])


def held_out_errors(output: Path) -> list[float]:
    """The mean squared error in each fold."""
    built = json.loads((output / "metadata.json").read_text())["metadata"]["build_metadata"]
    return [
        built["model"]["cross_validation"]["scores"]["mean-squared-error"][f"fold-{n}"] for n in (1, 2, 3)
    ]


def serve(models: Path, machine: str) -> AbstractContextManager[Server]:
    return serving(
        [gordo_bin() / "gordo", "run-server", "--host", "127.0.0.1", "--workers", "1"],
        f"/gordo/v0/p/{machine}/healthcheck",
        MODEL_COLLECTION_DIR=str(models),
        PATH=f"{gordo_bin()}{os.pathsep}{os.environ['PATH']}",
    )
