"""Each detector through the command line, Python and HTTP at three sizes, and the commands' start."""

import sys
import tempfile
from pathlib import Path

from threadpoolctl import threadpool_limits

import tagwatch
from benchmarks import plant
from benchmarks.measuring import TAGWATCH, cpu_of, run, serving, show
from benchmarks.serving import milliseconds, on_v1

SHAPES = [(5000, 20), (50_000, 20), (5000, 200)]
DETECTORS = {"standard": {}, "linear": {}, "autoencoder": {}, "lstm": {"epochs": 1}, "kalman": {}}


def detector(folder: Path, kind: str, shape: tuple[int, int]) -> None:
    store = ["--store", folder / "store"]
    training = run(
        [*TAGWATCH, "train", plant.write_machines(folder, [shape], {kind: DETECTORS[kind]}), *store]
    )
    scoring = run(
        [*TAGWATCH, "score", "pump-0", folder / "pump-0.csv", *store, "--output", folder / "out.parquet"]
    )
    model, rows = tagwatch.load("pump-0", folder / "store"), plant.readings(*shape)
    in_python = cpu_of(lambda: model.score(rows), 2)
    with serving([*TAGWATCH, "serve", *store], "/readyz") as server:
        server.settle()
        request = server.cpu_per_request(on_v1(rows[:144], "json"))
    show(
        kind,
        f"{shape[0]:,} x {shape[1]}",
        f"{training.cpu:.1f} s",
        f"{training.megabytes:.0f} MB",
        f"{scoring.cpu:.1f} s",
        milliseconds(in_python),
        milliseconds(request),
    )


def fleets(folder: Path) -> None:
    show("Simulated machines, default detector", "train", "Peak memory")
    for machines in (20, 200):
        spec = plant.write_simulated_fleet(folder / "fleet.yaml", machines, {})
        cost = run([*TAGWATCH, "train", spec, "--store", folder / f"store-{machines}"])
        show(machines, f"{cost.cpu:.1f} s", f"{cost.megabytes:.0f} MB")


def starts(folder: Path) -> None:
    spec, store = folder / "machines.yaml", ["--store", folder / "store"]
    show("Command", "On the clock")
    for arguments in (["--help"], ["validate", spec], ["inspect", "pump-0", *store]):
        show(arguments[0], f"{min(run([*TAGWATCH, *arguments]).wall for _ in range(5)):.2f} s")
    show("backtest", f"{run([*TAGWATCH, 'backtest', folder / 'pump-0.csv'], cwd=folder).wall:.2f} s")


if __name__ == "__main__":
    threadpool_limits(1)
    with tempfile.TemporaryDirectory() as scratch:
        show("Detector", "Rows x tags", "train", "Peak memory", "score", "Model.score", "POST 144 rows")
        kinds = sys.argv[1:] or list(DETECTORS)
        for kind in kinds:
            for shape in SHAPES:
                detector(Path(scratch, f"{kind}-{shape[0]}-{shape[1]}"), kind, shape)
        print()
        fleets(Path(scratch))
        print()
        starts(Path(scratch, f"{kinds[0]}-5000-20"))
