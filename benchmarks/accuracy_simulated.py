"""The default detector on simulated machines, through `tagwatch backtest`."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks.measuring import TAGWATCH, show

MACHINES = 24
START, FAULT, END = "2026-01-01T00:00:00Z", "2026-04-10T00:00:00Z", "2026-06-09T00:00:00Z"


def backtest(end: str, **spec: object) -> list[dict]:
    """Machines of 5, 8, 12 and 20 tags, with a row every ten minutes, trained on 90 days."""
    fleet = {"sources": [{"name": "plant", "simulated": {}}], "defaults": {"resolution": "10m"}}
    documents = [("Fleet", "default", fleet)]
    for number in range(MACHINES):
        tags = [f"tag-{n}" for n in range((5, 8, 12, 20)[number % 4])]
        documents.append(("Machine", f"pump-{number}", {"tags": tags, **spec}))
    with tempfile.TemporaryDirectory() as folder:
        resources = (
            {"apiVersion": "tagwatch.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": fields}
            for kind, name, fields in documents
        )
        Path(folder, "fleet.yaml").write_text(yaml.safe_dump_all(resources))
        command = [
            *TAGWATCH,
            "backtest",
            "fleet.yaml",
            "--start",
            START,
            "--end",
            end,
            "--train",
            "90d",
            "--json",
        ]
        return json.loads(subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout)


def main() -> None:
    show("Rate asked for", "Measured, mean of the fleet", "Machines within a factor of 2")
    show(*["---"] * 3)
    for rate in (0.0001, 0.001, 0.01, 0.05):
        found = backtest("2027-01-01", alarm={"falseAlarmRate": rate})
        ratios = np.array([machine["falseAlarmRate"] for machine in found]) / rate
        show(
            f"{rate:g}",
            f"{ratios.mean() * rate:.2g}",
            f"{np.sum((ratios > 0.5) & (ratios < 2))} of {MACHINES}",
        )
    print()
    show("Fault", "Found", "Delay", "Stays on from", "In alarm after the first", "Right tag first")
    show(*["---"] * 6)
    for name, fault in (
        ("Wear: 0.3 of the range in 60 days", {"kind": "wear", "size": 0.3, "over": "60d"}),
        ("Broken relation", {"kind": "relation"}),
        ("Frozen sensor", {"kind": "frozen"}),
    ):
        found = backtest(END, source={"faults": [fault | {"tag": "tag-1", "start": FAULT}]})
        during = [[event for event in machine["events"] if event["duringFault"]] for machine in found]
        during = [events for events in during if events]
        delay, steady = (
            np.median([_hours(FAULT, events[end]["start"]) for events in during]) for end in (0, -1)
        )
        shares = [
            sum(_hours(event["start"], event["end"]) for event in events) / _hours(events[0]["start"], None)
            for events in during
        ]
        right = sum(events[-1]["tags"][0]["tag"] == "tag-1" for events in during)
        in_alarm = f"{np.median(shares):.1%} (least {min(shares):.1%})"
        show(name, f"{len(during)} of {MACHINES}", f"{delay:.1f} h", f"{steady:.1f} h", in_alarm, right)


def _hours(start: str, end: str | None) -> float:
    return (pd.Timestamp(end or END) - pd.Timestamp(start)) / pd.Timedelta("1h")
