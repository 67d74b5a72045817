"""The server's CPU time for a request, beside Gordo's and beside ONNX Runtime behind FastAPI."""

import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx
import pandas as pd

from benchmarks import gordo, plant
from benchmarks.measuring import TAGWATCH, run, serving, show

Send = Callable[[httpx.Client, int], httpx.Response]

FLEET = 1000
DENSE = {"autoencoder": {"epochs": 1}}
GORDO_ROUTE = "/gordo/v0/p/pump-0/anomaly/prediction"
JSON = {"content-type": "application/json"}
ROWS = plant.readings(10_000)


def on_v1(rows: pd.DataFrame, form: str, machines: int = 1) -> Send:
    columns = {"time": [time.isoformat() for time in rows.index], "tags": rows.to_dict("list")}
    body, headers = (json.dumps(columns), JSON) if form == "json" else (rows.to_parquet(), {})
    query = "" if form == "json" else f"?format={form}"
    return lambda client, n: client.post(
        f"/v1/machines/pump-{n % machines}/anomaly{query}", content=body, headers=headers
    )


def on_gordos_route(rows: pd.DataFrame, form: str) -> Send:
    if form == "parquet":
        parts = dict.fromkeys("Xy", rows.to_parquet())
        return lambda client, n: client.post(f"{GORDO_ROUTE}?format=parquet", files=parts)
    body = json.dumps(dict.fromkeys("Xy", rows.set_axis(rows.index.astype(str)).to_dict()))
    return lambda client, n: client.post(GORDO_ROUTE, content=body, headers=JSON)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds * 1000:,.0f} ms"


def one_machine(folder: Path) -> None:
    store = folder / "store"
    run([*TAGWATCH, "train", plant.write_machines(folder, [(2000, 20)], DENSE), "--store", store])
    gordo.build(folder / "pump-0.csv", gordo.HOURGLASS, folder / "100" / "pump-0")
    cases = {
        "1 row, JSON": (ROWS[:1], "json"),
        "144 rows, JSON": (ROWS[:144], "json"),
        "10,000 rows, Parquet": (ROWS, "parquet"),
    }

    with gordo.serve(folder / "100", "pump-0") as server:
        theirs = {name: server.cpu_per_request(on_gordos_route(*case)) for name, case in cases.items()}
        footprint = f"{server.seconds_to_ready:.1f} s", f"{server.megabytes():.0f} MB"
    with serving([sys.executable, "-m", "benchmarks.onnx_server", store], "/readyz") as server:
        onnx = {name: server.cpu_per_request(on_v1(*case)) for name, case in cases.items()}
    show("Request", "Tagwatch", "Gordo", "Ratio", "ONNX Runtime", "Ratio")
    with serving([*TAGWATCH, "serve", "--store", store], "/readyz") as server:
        server.settle()
        for name, case in cases.items():
            ours = server.cpu_per_request(on_v1(*case))
            show(name, milliseconds(ours), milliseconds(theirs[name]), f"{theirs[name] / ours:.0f}x",
                 milliseconds(onnx[name]), f"{onnx[name] / ours:.1f}x")  # fmt: skip
        for name, case in cases.items():
            ours = server.cpu_per_request(on_gordos_route(*case))
            show(
                f"{name}, on Gordo's route",
                milliseconds(ours),
                milliseconds(theirs[name]),
                f"{theirs[name] / ours:.0f}x",
            )
    print()
    show("Server", "Start to ready", "Memory", "144 rows to one machine", "Spread over all")
    show("Gordo, 1 model", *footprint)


def whole_fleet(folder: Path, name: str, detector: dict[str, Any]) -> None:
    store = folder / name
    run(
        [
            *TAGWATCH,
            "train",
            plant.write_simulated_fleet(folder / "fleet.yaml", FLEET, detector),
            "--store",
            store,
        ]
    )
    with serving([*TAGWATCH, "serve", "--store", store], "/readyz") as server:
        server.settle()
        one, spread = (
            server.cpu_per_request(on_v1(ROWS[:144], "json", count), FLEET) for count in (1, FLEET)
        )
        show(f"{FLEET:,} {name} models", f"{server.seconds_to_ready:.1f} s", f"{server.megabytes():.0f} MB",
             milliseconds(one), f"{milliseconds(spread)} ({spread / one - 1:+.0%})")  # fmt: skip


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        one_machine(Path(scratch))
        whole_fleet(Path(scratch), "autoencoder", DENSE)
        whole_fleet(Path(scratch), "standard", {})
