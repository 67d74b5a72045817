"""What a large Fleet costs the operator, on a real control plane. It needs no root.

    python -m benchmarks.scale_operator [MACHINES [IDLE_SECONDS]]

Every Machine is trained and served, by processes that stand in for pods. They use the `linear` detector,
since only the operator is measured. The idle period spans one of its five-minute listings.
"""

import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
from tests.kube.client import condition, eventually
from tests.kube.installation import Installation, installation
from tests.kube.plant import Plant, fleet, machine

from benchmarks.measuring import show
from tagwatch_operator.resources import FLEET, MACHINE, METRICS_PORT

DEFAULTS = {"resolution": "1h", "training": {"lookback": "20d"}, "detector": {"linear": {}}}


def metric(tagwatch: Installation, name: str) -> float:
    text = httpx.get(
        f"http://{tagwatch.operator.address}:{METRICS_PORT}/metrics", timeout=60, trust_env=False
    ).text
    return sum(map(float, re.findall(rf"^{name}\S* (\S+)$", text, re.MULTILINE)))


def peak_megabytes(tagwatch: Installation) -> float:
    status = Path(f"/proc/{tagwatch.operator.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6


def wait_for_rest(tagwatch: Installation) -> None:
    eventually(lambda: metric(tagwatch, "tagwatch_operator_queue_depth") == 0 or time.sleep(1), 600)


def seconds_to_react(plant: Plant, name: str) -> float:
    began = time.perf_counter()
    plant.change(name, alarm={"for": "2h"})
    while not condition(plant.get(MACHINE, name)):
        time.sleep(0.01)
    return time.perf_counter() - began


def main(machines: int = 5000, idle_seconds: int = 310) -> None:
    names = [f"pump-{number}" for number in range(machines)]
    with tempfile.TemporaryDirectory() as folder, installation(Path(folder), fresh=True) as tagwatch:
        plant = Plant(tagwatch.plane.api)
        plant.add(fleet(defaults=DEFAULTS, training={"maxJobs": 2, "machinesPerJob": 250}))
        with ThreadPoolExecutor(4) as pool:
            list(
                pool.map(
                    plant.create,
                    (machine(name, tags=[f"{name}.tag-{tag:02}" for tag in range(20)]) for name in names),
                )
            )
        eventually(
            lambda: plant.get(FLEET, "default")["status"].get("readyMachines") == machines or time.sleep(1),
            3600,
        )
        time.sleep(30)  # for the servers to score every machine once
        wait_for_rest(tagwatch)

        process = psutil.Process(tagwatch.operator.process.pid)
        before = sum(process.cpu_times()[:2])
        time.sleep(idle_seconds)
        idle = (sum(process.cpu_times()[:2]) - before) / idle_seconds
        reactions = [seconds_to_react(plant, name) for name in names[1:21]]
        peak = peak_megabytes(tagwatch)

        with tagwatch.nodes.holding("operator"):
            tagwatch.nodes.kill("operator")
            plant.change(names[0], alarm={"for": "2h"})
        began = time.perf_counter()
        eventually(lambda: condition(plant.get(MACHINE, names[0])), 600)
        wait_for_rest(tagwatch)
        restart = time.perf_counter() - began

        show(f"The operator, with {machines:,} Machines", "Measured", "Target at 5,000")
        show("Peak memory", f"{max(peak, peak_megabytes(tagwatch)):.0f} MB", "400 MB")
        show("Idle", f"{idle:.2%} of a core", "2%")
        show("From a restart to an empty queue", f"{restart:.1f} s", "60 s")
        show(
            "Reaction, median and worst of 20",
            f"{statistics.median(reactions):.2f} s, {max(reactions):.2f} s",
            "1 s",
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
