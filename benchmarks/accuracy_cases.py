"""The public, labelled data sets, each cut into training and test rows by its usual protocol."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Case:
    name: str
    rows: pd.DataFrame
    trained: int  # the first so many rows
    labels: np.ndarray  # for each later row: 1 in a fault, 0 in health, NaN if unlabelled
    causes: list[tuple[int, int, set[str]]] = field(default_factory=list)  # first row, row after, tags


def skab(data: Path) -> Iterator[Case]:
    files = sorted(str(path) for path in data.glob("skab/*/*.csv") if "free" not in path.name)
    for file in map(Path, files):
        rows = pd.read_csv(file, sep=";", index_col="datetime", parse_dates=True)
        labels = rows["anomaly"].to_numpy(float)[400:]
        sensors = rows.drop(columns=["anomaly", "changepoint"])
        yield Case(f"{file.parent.name}-{file.stem}", sensors, 400, labels)


def smd(data: Path) -> Iterator[Case]:
    for file in sorted(data.glob("smd/train/*.xz")):
        name = file.name.partition(".")[0]
        train, test = (
            np.loadtxt(data / "smd" / part / file.name, delimiter=",") for part in ("train", "test")
        )
        rows = pd.DataFrame(np.vstack([train, test]), columns=[f"m{n + 1}" for n in range(train.shape[1])])
        causes = []
        for line in (data / "smd" / "interpretation_label" / f"{name}.txt").read_text().split():
            period, metrics = line.split(":")
            first, after = (len(train) + int(row) for row in period.split("-"))
            causes.append((first, after, {f"m{metric}" for metric in metrics.split(",")}))
        labels = np.loadtxt(data / "smd" / "test_label" / f"{name}.txt")
        yield Case(name, rows, len(train), labels, causes)


def smd_recut(data: Path) -> Iterator[Case]:
    """Each machine five times more, with rows cut from the start and the end of its training period."""
    for case in smd(data):
        for start, end in ((2000, 0), (7000, 0), (0, 400), (1000, 150), (4000, 1200)):
            rows = case.rows[start:].reset_index(drop=True)
            labels = np.append(np.full(end, np.nan), case.labels)
            causes = [(first - start, after - start, tags) for first, after, tags in case.causes]
            yield Case(f"{case.name}-{start}-{end}", rows, case.trained - start - end, labels, causes)


def three_w(data: Path) -> Iterator[Case]:
    """Trained on the first 60% of each normal period. A transient counts as a fault."""
    for file in sorted(data.glob("3w/*/*.xz")):
        rows = pd.read_csv(file, index_col="timestamp", parse_dates=True)
        classes = rows.pop("class").to_numpy(float)
        trained = int(0.6 * (classes == 0).sum())
        name = file.name.partition(".")[0]
        yield Case(name, rows, trained, np.sign(classes[trained:]))


def tennessee_eastman(data: Path) -> Iterator[Case]:
    """Trained on the one healthy training run. Look at its figures only once a design is fixed."""
    for file in sorted(data.glob("tep/d*_te.dat"))[1:]:
        train, test = np.loadtxt(file.with_name("d00.dat")).T, np.loadtxt(file)
        rows = pd.DataFrame(np.vstack([train, test])).add_prefix("x")
        yield Case(file.stem, rows, len(train), (np.arange(len(test)) >= 160) * 1.0)


DATA_SETS = {"SKAB": skab, "SMD": smd, "SMD-recut": smd_recut, "3W": three_w, "TEP": tennessee_eastman}
