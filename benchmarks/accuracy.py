"""How true the default detector's alarms are, beside Gordo, PCA and always alarming; see docs/accuracy.md."""

import argparse
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from tests.shared_data import DATA

import tagwatch
from benchmarks import accuracy_simulated
from benchmarks.accuracy_cases import DATA_SETS, Case
from benchmarks.gordo import gordo_bin
from benchmarks.measuring import show


@dataclass(frozen=True)
class Result:
    level: np.ndarray  # for each test row
    alarm: np.ndarray
    named: list[bool] = field(default_factory=list)  # for each fault found: a true tag is among the top three


def default_detector(cases: list[Case]) -> list[Result]:
    results = []
    for case in cases:
        model = tagwatch.train(case.rows[: case.trained])
        outputs = model.score(case.rows)
        index = case.rows.index
        times = index.tz_localize("UTC") if isinstance(index, pd.DatetimeIndex) else index
        test = outputs[["alarm-level", "alarm"]].reindex(times[case.trained :]).fillna(0)
        named = _named(case, model.events(case.rows)) if case.causes else []
        results.append(Result(test["alarm-level"].to_numpy(), test["alarm"].to_numpy() > 0, named))
    return results


def _named(case: Case, events: pd.DataFrame) -> list[bool]:
    """Each labelled fault is judged by the highest event that overlaps it."""
    starts, ends = events["start"].astype(float), events["end"].astype(float).fillna(np.inf)
    named = []
    for first, after, causes in case.causes:
        if len(overlapping := events[(starts < after) & (ends > first)]):
            tags = overlapping.loc[overlapping["peak"].idxmax(), "tags"]
            named.append(any(entry["tag"] in causes for entry in tags[:3]))
    return named


def pca(cases: list[Case]) -> list[Result]:
    """Reconstruction error beyond 90% of the variance, against its 99.9th percentile in training."""
    results = []
    for case in cases:
        train, test = _scaled(case)
        mean = train.mean(axis=0)
        _, strengths, directions = np.linalg.svd(train - mean, full_matrices=False)
        kept = np.searchsorted(np.cumsum(strengths**2), 0.9 * np.sum(strengths**2)) + 1
        rest = directions[min(kept, len(directions) - 1) :]
        healthy, errors = (np.square((rows - mean) @ rest.T).sum(axis=1) for rows in (train, test))
        results.append(Result(errors, errors > np.quantile(healthy, 0.999)))
    return results


def gordo(cases: list[Case]) -> list[Result]:
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            train, test = _scaled(case)
            epochs, batch = (100, 32) if "Thermocouple" in case.rows else (10, 128)
            np.savez(Path(folder, f"{case.name}.npz"), train=train, test=test, epochs=epochs, batch=batch)
        script = Path(__file__).with_name("accuracy_gordo.py")
        subprocess.run([gordo_bin() / "python", script, folder], check=True, capture_output=True)
        levels = [np.nan_to_num(np.load(Path(folder, f"{case.name}.npy"))) for case in cases]
    return [Result(level, level > 1) for level in levels]


def always(cases: list[Case]) -> list[Result]:
    return [Result(np.ones(len(case.labels)), np.ones(len(case.labels), bool)) for case in cases]


def _scaled(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """For the peers, which need it: no impossible or missing values, and training rows from 0 to 1."""
    rows = case.rows.where(case.rows.abs() < 1e30)
    train = rows[: case.trained].dropna(axis=1, how="all").dropna(how="all")
    scaled = ((rows[train.columns].ffill() - train.min()) / (train.max() - train.min()).replace(0, 1)).fillna(
        0.5
    )
    return scaled.loc[train.index].to_numpy(), scaled[case.trained :].to_numpy()


def average_precision(labels: np.ndarray, level: np.ndarray) -> float:
    order = np.argsort(-level[~np.isnan(labels)], kind="stable")
    labels, level = labels[~np.isnan(labels)][order], level[~np.isnan(labels)][order]
    last_of_ties = np.append(np.flatnonzero(np.diff(level)), len(level) - 1)
    found = np.cumsum(labels)[last_of_ties]
    return float(np.sum(np.diff(found, prepend=0) * found / (last_of_ties + 1)) / labels.sum())


def figures(scored: list[tuple[Case, Result]], pooled: bool) -> dict[str, float]:
    """F1 and false alarms from the rows of all cases together, or as means over the cases."""
    counts = np.array(
        [
            [np.sum((result.alarm == alarm) & (case.labels == label)) for alarm in (1, 0) for label in (1, 0)]
            for case, result in scored
        ]
    )
    hits, false, missed, quiet = (counts.sum(axis=0, keepdims=True) if pooled else counts).T
    return {
        "f1": float(np.mean(hits / (hits + (false + missed) / 2))),
        "far": float(np.mean(false / (false + quiet))),
        "auc": float(np.mean([average_precision(case.labels, result.level) for case, result in scored])),
    }


METHODS = {"tagwatch": default_detector, "gordo": gordo, "pca": pca, "always": always}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    data = [*DATA_SETS, "simulated"]
    parser.add_argument(
        "--data", nargs="+", choices=data, default=[name for name in data if name != "SMD-recut"]
    )
    parser.add_argument("--each", action="store_true", help="also give the figures of each file or machine")
    asked = parser.parse_args()
    public = [name for name in asked.data if name in DATA_SETS]
    if public and not DATA.is_dir():
        print("The public data sets are absent; point TAGWATCH_TEST_DATA at them.\n")
    elif public:
        show("Data", "Method", "Part", "F1", "False alarms", "AUC-PR", "True tag in top three")
        show(*["---"] * 7)
        for name in public:
            cases = list(DATA_SETS[name](DATA))
            for method in asked.methods if cases else []:
                _report(name, method, list(zip(cases, METHODS[method](cases), strict=True)), asked.each)
        print()
    if "simulated" in asked.data:
        accuracy_simulated.main()


def _report(name: str, method: str, scored: list[tuple[Case, Result]], each: bool) -> None:
    parts = {pair[0].name: [pair] for pair in scored if each} | {"whole": scored}
    for part, pairs in parts.items():
        found = figures(pairs, pooled=not name.startswith("SMD"))
        named = [hit for _, result in pairs for hit in result.named]
        faults = sum(len(case.causes) for case, _ in pairs)
        top = f"{np.mean(named):.3f} ({sum(named)} of {len(named)} found; {faults} labelled)" if named else ""
        show(name, method, part, f"{found['f1']:.3f}", f"{found['far']:.1%}", f"{found['auc']:.3f}", top)


if __name__ == "__main__":
    main()
