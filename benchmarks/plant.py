"""Made-up machines as files and specs, the same for Tagwatch and for its peers."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import yaml


def readings(rows: int = 20_000, tags: int = 20, seed: int = 0) -> pd.DataFrame:
    """Four wandering loads, seen through non-linear and noisy tags. They span 0 to 1, as Gordo needs."""
    random = np.random.default_rng(seed)
    periods = random.uniform(50, 1000, (3, 4))
    loads = np.sin(2 * np.pi * np.arange(rows)[:, None, None] / periods + random.uniform(0, 7, (3, 4))).mean(
        axis=1
    )
    values = np.tanh(loads @ random.normal(size=(4, tags))) + random.normal(0, 0.03, (rows, tags))
    values = (values - values.min(axis=0)) / np.ptp(values, axis=0)
    time = pd.date_range("2020-01-01", periods=rows, freq="10min", tz="UTC", name="time")
    return pd.DataFrame(values.round(6), index=time, columns=tag_names(tags))


def tag_names(count: int) -> list[str]:
    return [f"tag-{number:02}" for number in range(count)]


def write_csv(rows: pd.DataFrame, path: Path) -> None:
    table = rows.reset_index(drop=True)
    table.insert(
        0, "time", np.char.add(rows.index.tz_localize(None).to_numpy().astype("M8[s]").astype(str), "+00:00")
    )
    pyarrow.csv.write_csv(pa.Table.from_pandas(table), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def resource(kind: str, name: str, spec: dict[str, Any]) -> dict[str, Any]:
    return {"apiVersion": "tagwatch.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def write_machines(folder: Path, shapes: list[tuple[int, int]], detector: dict[str, Any]) -> Path:
    """A CSV file for each (rows, tags), and one spec file for them all."""
    folder.mkdir(parents=True, exist_ok=True)
    machines = []
    for number, (rows, tags) in enumerate(shapes):
        write_csv(readings(rows, tags, seed=number), folder / f"pump-{number}.csv")
        spec = {"source": {"path": f"pump-{number}.csv"}, "tags": tag_names(tags), "resolution": "10m"}
        machines.append(resource("Machine", f"pump-{number}", spec | {"detector": detector}))
    (folder / "machines.yaml").write_text(yaml.safe_dump_all(machines))
    return folder / "machines.yaml"


def write_simulated_fleet(path: Path, machines: int, detector: dict[str, Any]) -> Path:
    defaults = {
        "tags": tag_names(20),
        "resolution": "10m",
        "training": {"lookback": "14d"},
        "detector": detector,
    }
    fleet = resource(
        "Fleet", "default", {"sources": [{"name": "plant", "simulated": {}}], "defaults": defaults}
    )
    path.write_text(
        yaml.safe_dump_all([fleet, *(resource("Machine", f"pump-{n}", {}) for n in range(machines))])
    )
    return path
