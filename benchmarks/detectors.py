"""The Kalman and sequence detectors: their cost, beside statsmodels' filter, and their F1 on HDFS."""

import statistics
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from statsmodels.tsa.statespace.kalman_filter import MEMORY_CONSERVE, MEMORY_NO_FORECAST_MEAN, KalmanFilter
from tests.shared_data import DATA
from threadpoolctl import threadpool_limits

import tagwatch
from benchmarks import plant
from benchmarks.codes import hdfs_f1, part_codes
from benchmarks.measuring import TAGWATCH, cpu_of, run, show
from tagwatch.store import Store

PLAIN_RECIPE = {"encoding": "multiHot", "vocabulary": 750, "length": 4}


def kalman(folder: Path) -> None:
    cost = run(
        [
            *TAGWATCH,
            "train",
            plant.write_machines(folder, [(20_000, 20)], {"kalman": {}}),
            "--store",
            folder / "store",
        ]
    )
    show("kalman: train 20,000 rows of 20 tags", f"{cost.cpu:.1f} CPU s", f"{cost.megabytes:.0f} MB")
    rows, model = plant.readings(10_000), tagwatch.load("pump-0", folder / "store")
    learnt = Store(folder / "store").load("pump-0").detector.tensors

    peer = KalmanFilter(
        k_endog=20, k_states=20, design=np.eye(20), transition=np.eye(20), selection=np.eye(20)
    )
    peer["state_cov"], peer["obs_cov"] = (
        np.diag(learnt["process_noise"].ravel()),
        np.diag(learnt["reading_noise"]),
    )
    peer.initialize_known(learnt["mean"].ravel(), np.diag(learnt["covariance"].ravel()))
    peer.bind(np.ascontiguousarray(rows.to_numpy() - learnt["centre"]))
    ours = cpu_of(lambda: model.score(rows), 5)
    lean = MEMORY_CONSERVE & ~MEMORY_NO_FORECAST_MEAN
    for name, options in {
        "as it comes": {},
        "keeping only its predictions": {"conserve_memory": lean},
    }.items():
        theirs = cpu_of(lambda options=options: peer.filter(**options), 5)
        show("kalman: score 10,000 rows, every output", f"{ours * 1000:.0f} ms",
             f"statsmodels {name}: {theirs * 1000:.0f} ms", f"{theirs / ours:.1f}x")  # fmt: skip


def sequence(folder: Path) -> None:
    codes = part_codes(250_000, distinct=30_000)
    pd.DataFrame({"code": codes}).to_csv(folder / "codes.csv", index=False)
    for name, settings in {"plain": PLAIN_RECIPE, "default": {}}.items():
        spec = {"source": {"path": "codes.csv"}, "tags": ["code"], "detector": {"sequence": settings}}
        (folder / "codes.yaml").write_text(yaml.safe_dump(plant.resource("Machine", name, spec)))
        cost = run([*TAGWATCH, "train", folder / "codes.yaml", "--store", folder / "store"])
        model = tagwatch.load(name, folder / "store")
        shares = [
            f"{kind} {(model.score(pd.DataFrame({'code': cells}))['percentile-rank'] > 99).mean():.1%}"
            for kind, cells in malformed(codes[:2000]).items()
        ]
        show(f"sequence, {name}: train 250,000 codes", f"{cost.cpu:.1f} CPU s", f"{cost.megabytes:.0f} MB",
             f"above the 99th percentile: {', '.join(shares)}")  # fmt: skip


def malformed(codes: list[str]) -> dict[str, list[str]]:
    random = np.random.default_rng(1)
    found: dict[str, list[str]] = {"new token": [], "part missing": [], "two swapped": []}
    for parts in map(str.split, codes):
        first, second = random.choice(4, 2, replace=False)
        found["new token"].append(" ".join([*parts[:first], "new", *parts[first + 1 :]]))
        found["part missing"].append(" ".join(parts[:first] + parts[first + 1 :]))
        parts[first], parts[second] = parts[second], parts[first]
        found["two swapped"].append(" ".join(parts))
    return found


def hdfs() -> None:
    uncut = {"encoding": "multiHot"}
    for name, settings in {"default": {}, "plain recipe": PLAIN_RECIPE, "plain, not cut to 4": uncut}.items():
        runs = [hdfs_f1(DATA / "hdfs", settings, seed) for seed in range(5)]
        medians = (f"{key} {statistics.median(each[key] for each in runs):.4f}" for key in runs[0])
        show(f"HDFS, {name}: median of five seeds", *medians)


if __name__ == "__main__":
    threadpool_limits(1)
    with tempfile.TemporaryDirectory() as scratch:
        kalman(Path(scratch))
        sequence(Path(scratch))
    if DATA.is_dir():
        hdfs()
    else:
        print("HDFS is left out: point TAGWATCH_TEST_DATA at the public data sets")
