"""`tagwatch demo`."""

import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import typer

from tagwatch.cli.options import Host, Port
from tagwatch.cli.serve import serve_store
from tagwatch.cli.train import train_machines

_UNITS = {
    "flow": "m³/h",
    "discharge pressure": "bar",
    "motor current": "A",
    "bearing temperature": "°C",
    "vibration": "mm/s",
    "speed": "rpm",
}
_MACHINES = [f"pump-{number}" for number in range(1, 9)]
_WORN = "pump-3"


def demo(host: Host = "127.0.0.1", port: Port = 8080) -> None:
    """Train a simulated fleet and serve it. A bearing is wearing out in one machine."""
    from tagwatch.spec import FleetSpec, parse, resolve
    from tagwatch.store import Store

    now = datetime.now(UTC).replace(second=0, microsecond=0)
    defaults = {
        "tags": list(_UNITS),
        "tagOptions": {tag: {"unit": unit} for tag, unit in _UNITS.items()},
        "resolution": "1m",
        "training": {"end": now - timedelta(days=2), "lookback": "14d"},
    }
    fleet = parse(FleetSpec, {"sources": [{"name": "plant", "simulated": {}}], "defaults": defaults})
    wear = {"kind": "wear", "tag": "bearing temperature", "start": now - timedelta(hours=18), "over": "18h"}
    specs: dict[str, Any] = {_WORN: {"source": {"faults": [wear]}}}
    machines = [resolve({"metadata": {"name": name}, "spec": specs.get(name)}, fleet) for name in _MACHINES]

    with tempfile.TemporaryDirectory(prefix="tagwatch-demo-") as folder:
        store = Store(Path(folder))
        if train_machines(machines, {}, store, reuse=False):
            raise typer.Exit(1)
        print(f"A bearing in {_WORN} has been wearing out since yesterday.")
        serve_store(store, host, port, None, "demo")
