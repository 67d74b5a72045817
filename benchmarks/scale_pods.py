"""From `kubectl apply` to Ready in real pods: 20 tags by 5,000 rows, and the default detector and Fleet.

PYTHON=.venv/bin/python tests/cluster/run.sh -m benchmarks.scale_pods [MACHINES]
"""

import subprocess
import sys
import time

from tests.kube import real
from tests.kube.client import NAMESPACE, eventually
from tests.kube.plant import SIMULATED, Plant, fleet, machine

from benchmarks.measuring import show
from tagwatch_operator.resources import FLEET

DEFAULTS = {
    "tags": [f"tag-{number:02}" for number in range(20)],
    "resolution": "10m",
    "training": {"lookback": "50000m"},
}


def seconds_until_ready(plant: Plant, documents: list[dict], machines: int) -> float:
    """Reads the Fleet's own count: listing every Machine again and again would be a load in itself."""
    began = time.perf_counter()
    plant.apply(*documents)
    eventually(
        lambda: time.sleep(0.4) or plant.get(FLEET, "default")["status"].get("readyMachines") == machines,
        3600,
        plant.describe,
    )
    return time.perf_counter() - began


def main(machines: int) -> None:
    with real.installed() as system:
        plant = real.RealPlant(system)
        watching = plant.command("get", "pods", "--watch", "--output=name")
        with subprocess.Popen(watching, stdout=subprocess.PIPE, text=True) as watch:
            try:
                plain = fleet() | {"spec": {"sources": [SIMULATED], "defaults": DEFAULTS}}
                pumps = [machine(f"pump-{number}") for number in range(machines)]
                everything = seconds_until_ready(plant, [plain, *pumps], machines)
            finally:
                watch.terminate()
            pods = len(set(watch.stdout)) + len(system.pods("operator"))
        one_more = seconds_until_ready(plant, [machine("one-more")], machines + 1)
        show("Figure", "Measured", "Target at 1,000")
        show(f"{machines:,} Machines, from kubectl apply to all Ready", f"{everything:.0f} s", "600 s")
        show("Pods ever made, the operator's included", pods, 25)
        show("One more Machine, to Ready", f"{one_more:.1f} s", "30 s")
        plant.delete(NAMESPACE, plant.namespace)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
