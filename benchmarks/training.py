"""`tagwatch train` beside `gordo build`: the same rows, network, folds and optimiser steps."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import tagwatch
from benchmarks import gordo, plant
from benchmarks.measuring import TAGWATCH, Cost, run, show

USUAL = (20_000, 20)
DENSE = {"autoencoder": {"epochs": 10, "batchSize": 32}}
LSTM = {"lstm": {"lookback": 12, "epochs": 2, "batchSize": 32}}


def train(folder: Path, shapes: list[tuple[int, int]], detector: dict[str, Any]) -> Cost:
    return run(
        [*TAGWATCH, "train", plant.write_machines(folder, shapes, detector), "--store", folder / "store"]
    )


def compare(case: str, ours: Cost, machines: int, theirs: Cost) -> None:
    each = ours.cpu / machines
    show(case, f"{each:.3g} s", f"{theirs.cpu:.3g} s", f"{theirs.cpu / each:.0f}x", f"{ours.wall:.1f} s",
         f"{ours.megabytes:.0f} MB", f"{theirs.megabytes:.0f} MB")  # fmt: skip


def compare_errors(case: str, store: Path, theirs: Path) -> None:
    ours = tagwatch.load("pump-0", store).describe()["scores"]["meanSquaredError"]["folds"]
    show(
        f"{case}, held-out MSE by fold",
        *(" ".join(f"{e:.5f}" for e in each) for each in (ours, gordo.held_out_errors(theirs))),
    )


def dense(folder: Path) -> None:
    one = train(folder / "one", [USUAL], DENSE)
    theirs = gordo.build(folder / "one" / "pump-0.csv", gordo.HOURGLASS, folder / "gordo" / "pump")
    compare("One machine", one, 1, theirs)
    compare("64 machines", train(folder / "fleet", [USUAL] * 64, DENSE), 64, theirs)
    # These average the usual shape. Gordo's time goes with the rows and hardly with the tags.
    random = np.random.default_rng(0)
    rows, tags = (
        random.permutation(np.linspace(*ends, 64).round()).astype(int).tolist()
        for ends in ((8000, 32_000), (6, 34))
    )
    compare(
        "64 mixed machines", train(folder / "mixed", list(zip(rows, tags, strict=True)), DENSE), 64, theirs
    )
    compare_errors("Hourglass", folder / "fleet" / "store", folder / "gordo" / "pump")


def lstm(folder: Path) -> None:
    ours = train(folder / "fleet", [USUAL] * 16, LSTM)
    theirs = gordo.build(folder / "fleet" / "pump-0.csv", gordo.LSTM, folder / "gordo" / "pump")
    compare("16 LSTM machines", ours, 16, theirs)
    compare_errors("LSTM", folder / "fleet" / "store", folder / "gordo" / "pump")


if __name__ == "__main__":
    show("Case", "CPU a machine", "Gordo", "Ratio", "On the clock, in all", "Peak memory", "Gordo's")
    for part in (dense, lstm):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
