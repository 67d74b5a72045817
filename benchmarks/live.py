"""What it costs `tagwatch serve` to score a fleet every minute: 20 tags, a row a minute, the default detector.

python -m benchmarks.live [MACHINES]

Each machine is trained first. The simulator runs inside the server, so its cost is counted too.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import psutil

from tagwatch import data
from tagwatch.spec import parse, resolve
from tagwatch.spec.fleet import FleetSpec
from tagwatch.store import Store
from tagwatch.training.pipeline import Order, train_orders

MEASURED_SECONDS = 120
TRAINED_ROWS = 2000


def fill(store: Store, machines: int) -> None:
    fleet = parse(FleetSpec, {"sources": [{"name": "plant", "simulated": {}}]})
    spec = {"tags": [f"tag-{number:02}" for number in range(20)], "resolution": "1m"}
    source, now = data.open_source(fleet.sources[0], data.Access()), time.time_ns()
    documents = ({"metadata": {"name": f"pump-{number}"}, "spec": spec} for number in range(machines))
    orders = [
        Order(resolve(each, fleet), source, "first", now - TRAINED_ROWS * 60 * 10**9, now)
        for each in documents
    ]
    for outcome in train_orders(orders, store):
        if outcome.error:
            raise outcome.error


def scrape(address: str) -> tuple[str, float]:
    began = time.perf_counter()
    text = httpx.get(f"{address}/metrics", timeout=60).text
    return text, time.perf_counter() - began


def values(text: str, name: str) -> list[float]:
    return [float(value) for value in re.findall(rf"^{name}{{.*}} (\S+)$", text, re.MULTILINE)]


def measure(address: str, server: psutil.Process, machines: int) -> None:
    began = time.monotonic()
    while len(values(scrape(address)[0], "tagwatch_last_scored_timestamp_seconds")) < machines:
        time.sleep(5)
    print(f"{machines:,} machines")
    print(
        f"  history replayed   {time.monotonic() - began:.0f} s after ready, {sum(server.cpu_times()[:2]):.0f} CPU s in all"
    )
    time.sleep(60)
    rows = sum(values(scrape(address)[0], "tagwatch_rows_scored_total"))
    began, cpu, slowest, memory = time.monotonic(), sum(server.cpu_times()[:2]), 0.0, 0
    for _ in range(MEASURED_SECONDS // 15):
        time.sleep(15)
        text, seconds = scrape(address)
        slowest, memory = max(slowest, seconds), max(memory, server.memory_info().rss)
    elapsed = time.monotonic() - began
    rows = sum(values(text, "tagwatch_rows_scored_total")) - rows
    oldest = time.time() - min(values(text, "tagwatch_last_scored_timestamp_seconds")) - 60
    print(
        f"  rows scored        {rows * 60 / elapsed:,.0f} a minute; no machine's newest ended over {oldest:.0f} s ago"
    )
    print(
        f"  CPU                {(sum(server.cpu_times()[:2]) - cpu) / elapsed:.2f} cores, with a scrape every 15 s"
    )
    print(f"  memory             {memory / 2**20:,.0f} MB")
    print(f"  slowest /metrics   {slowest:.2f} s for {text.count(chr(10)):,} lines")


def main(machines: int = 5000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        fill(Store(Path(folder)), machines)
        command = [sys.executable, "-m", "tagwatch", "serve", "--store", folder, "--port", "0"]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as server:
            try:
                addresses = (re.search(r"http://\S+(?=/)", line) for line in server.stdout or ())
                measure(next(match[0] for match in addresses if match), psutil.Process(server.pid), machines)
            finally:
                server.terminate()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
