"""What it costs `tagwatch serve` to score a fleet live: 20 tags, a row a minute, the default detector.

    python -m benchmarks.live [MACHINES]

Fifty machines are trained. The others are their twins, each with a copy of the model that is stored and
loaded by itself. The simulator runs inside the server, so its cost is counted too.
"""

import re
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import TAGWATCH, Server, serving, show
from tagwatch import data
from tagwatch.scoring.model import Model
from tagwatch.spec import Machine, parse, resolve
from tagwatch.spec.fleet import FleetSpec
from tagwatch.store import Store
from tagwatch.training.models import train_model

KINDS, SCRAPES, SCRAPE_SECONDS = 50, 8, 15
FLEET = parse(FleetSpec, {"sources": [{"name": "plant", "simulated": {}}]})
NEWEST, ROWS = "tagwatch_last_scored_timestamp_seconds", "tagwatch_rows_scored_total"


def machine(number: int) -> Machine:
    tags, twin = [f"tag-{tag:02}" for tag in range(20)], {"where": {"kind": number % KINDS}}
    spec = {"tags": tags, "resolution": "1m", "source": twin}
    return resolve({"metadata": {"name": f"pump-{number}"}, "spec": spec}, FLEET)


def fill(store: Store, machines: int) -> None:
    source = data.open_source(FLEET.sources[0], data.Access())
    for kind in range(min(KINDS, machines)):
        model = train_model(machine(kind), data.read_training(machine(kind), source, None, None).frame)
        for number in range(kind, machines, KINDS):
            store.publish(Model(machine(number), model.revision, model.tensors, model.report))


def values(scraped: str, name: str) -> list[float]:
    return [float(value) for value in re.findall(rf"^{name}{{.*}} (\S+)$", scraped, re.MULTILINE)]


def measure(server: Server, machines: int) -> None:
    began = time.monotonic()
    while len(values(server.client.get("/metrics").text, NEWEST)) < machines:
        time.sleep(5)
    show(f"Live scoring of {machines:,} machines", "Measured")
    show("---", "---")
    show("From ready until all history is replayed", f"{time.monotonic() - began:.0f} s")
    time.sleep(60)
    rows_before = sum(values(server.client.get("/metrics").text, ROWS))
    began, cpu_before, slowest, memory = time.monotonic(), server.cpu(), 0.0, 0.0
    for scrape in range(1, SCRAPES + 1):
        time.sleep(max(began + scrape * SCRAPE_SECONDS - time.monotonic(), 0))
        answer = server.client.get("/metrics")
        slowest, memory = max(slowest, answer.elapsed.total_seconds()), max(memory, server.megabytes())
    elapsed = time.monotonic() - began
    show("Rows scored a minute", f"{(sum(values(answer.text, ROWS)) - rows_before) * 60 / elapsed:,.0f}")
    show(
        "Longest time since a newest row ended",
        f"{time.time() - min(values(answer.text, NEWEST)) - 60:.0f} s",
    )
    show(f"CPU, with a scrape every {SCRAPE_SECONDS} s", f"{(server.cpu() - cpu_before) / elapsed:.2f} cores")
    show("Memory", f"{memory:,.0f} MB")
    show("Slowest `/metrics`", f"{slowest:.2f} s for {len(answer.text.splitlines()):,} lines")
    show(
        "Slowest fleet page", f"{max(server.client.get('/').elapsed.total_seconds() for _ in range(5)):.2f} s"
    )


def main(machines: int = 5000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        fill(Store(Path(folder)), machines)
        with serving([*TAGWATCH, "serve", "--store", folder], "/readyz") as server:
            measure(server, machines)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
