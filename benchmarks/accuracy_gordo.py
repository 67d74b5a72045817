"""Run by Gordo's own Python: scores every FOLDER/*.npz, and saves the confidences beside it."""

import sys
from pathlib import Path

# This folder has a gordo.py of its own, which must not hide the package.
sys.path.pop(0)

import numpy as np
import pandas as pd
import tensorflow as tf
from gordo import serializer

for file in sorted(Path(sys.argv[1]).glob("*.npz")):
    case = np.load(file)
    train, test = (pd.DataFrame(case[part]).add_prefix("tag-") for part in ("train", "test"))
    network = {
        "kind": "feedforward_hourglass",
        "epochs": int(case["epochs"]),
        "batch_size": int(case["batch"]),
    }
    steps = ["sklearn.preprocessing.MinMaxScaler", {"gordo.machine.model.models.KerasAutoEncoder": network}]
    pipeline = {"base_estimator": {"sklearn.pipeline.Pipeline": {"steps": steps}}}
    tf.keras.utils.set_random_seed(0)
    model = serializer.from_definition(
        {"gordo.machine.model.anomaly.diff.DiffBasedAnomalyDetector": pipeline}
    )
    model.cross_validate(X=train, y=train)
    model.fit(train, train)
    confidence = model.anomaly(test, test)["total-anomaly-confidence"]
    np.save(file.with_suffix(".npy"), confidence.to_numpy().ravel())
    tf.keras.backend.clear_session()
