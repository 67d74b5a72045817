"""A replay's alarms held against the known faults: found, missed, how early, and how many were false."""

from typing import Any

import numpy as np

from tagwatch.frame import SECOND, format_time
from tagwatch.scoring import tails
from tagwatch.scoring.alarm_description import describe_alarm
from tagwatch.scoring.events import find_events
from tagwatch.scoring.summary import told_apart
from tagwatch.spec import Duration
from tagwatch.training.backtest.faults import Period
from tagwatch.training.backtest.replay import Replay

_MONTH = 30 * 86_400 * SECOND
_LISTED = 10


def findings(replay: Replay, periods: list[Period] | None) -> dict[str, Any]:
    """`periods` is None if nothing is known of faults. Lengths of time are in seconds, or rows if untimed."""
    outputs, step = replay.outputs, replay.first.step
    time, timed, alarm = outputs.time, outputs.timed, outputs["alarm"] > 0
    events, spans = find_events(replay.first, outputs), tails.stretches(alarm)
    faulty, faults = np.zeros(len(time), dtype=bool), []
    for start, end in sorted(periods or []):
        first, after = np.searchsorted(time, [start, end])
        if not outputs.running[first:after].any():
            continue
        faulty[first:after] = True
        end = min(end, int(time[-1]) + step)
        fault: dict[str, Any] = {
            "start": format_time(start, timed),
            "end": format_time(end, timed),
            "found": False,
        }
        if len(overlapping := np.flatnonzero((spans[:, 0] < after) & (spans[:, 1] > first))):
            raised = int(time[spans[overlapping[0], 0]])
            fault |= {"found": True, "delay": (raised - start) / SECOND, "leadTime": (end - raised) / SECOND}
            worst = max((events[place] for place in overlapping), key=lambda event: event["peak"])
            fault["tags"] = [entry["tag"] for entry in worst["tags"][:3]]
        faults.append(fault)
    for event, (first, after) in zip(events, spans, strict=True):
        event["duringFault"] = bool(faulty[first:after].any())

    healthy, faulty = outputs.running & ~faulty, outputs.running & faulty
    false_alarms = sum(not event["duringFault"] for event in events)
    hits, errors = int((alarm & faulty).sum()), int((alarm & healthy).sum() + (~alarm & faulty).sum())
    return {
        "machine": replay.first.machine.name,
        "timed": timed,
        "trained": {name: replay.first.report["data"][name] for name in ("start", "end", "rows")},
        "replayed": {
            "start": format_time(time[0], timed),
            "end": format_time(time[-1], timed),
            "rows": len(time),
        },
        "faults": None if periods is None else faults,
        "faultsInTraining": sum(start < int(time[0]) for start, _ in periods or []),
        "events": events,
        "falseAlarms": false_alarms,
        "healthySeconds": int(healthy.sum()) * step / SECOND,
        "falseAlarmsPerMonth": false_alarms * _MONTH / (int(healthy.sum()) * step)
        if timed and healthy.any()
        else None,
        "falseAlarmRate": float(alarm[healthy].mean()) if healthy.any() else None,
        "f1": hits / (hits + errors / 2) if faulty.any() else None,
        "outOfRangeShare": float(np.mean(outputs.columns.get("out-of-range", 0))),
        "retrainings": [{"time": format_time(at), **verdict} for at, verdict in replay.retrainings],
        "alarm": describe_alarm(replay.first),
    }


def facts(found: dict[str, Any]) -> dict[str, str]:
    """The headline results in words."""
    faults, retrainings = found["faults"], found["retrainings"]
    lines = {
        name: "{rows:,} rows from {start} to {end}".format(**found[key])
        for name, key in (("Trained on", "trained"), ("Replayed", "replayed"))
    }
    if retrainings:
        reasons = [verdict["reason"] for verdict in retrainings if not verdict["promote"]]
        refused = "".join(f", {reasons.count(reason)} {reason}" for reason in dict.fromkeys(reasons))
        lines["Retrainings"] = f"{len(retrainings) - len(reasons)} of {len(retrainings)} promoted{refused}"
    if faults is not None:
        leads = [fault["leadTime"] for fault in faults if fault["found"]]
        lines["Faults"] = f"{len(leads)} found, {len(faults) - len(leads)} missed"
        if found["faultsInTraining"]:
            lines["Faults"] += f"; {found['faultsInTraining']} began in the training period"
        if leads:
            lines["Lead time"] = (
                f"{length(float(np.median(leads)), found['timed'])} before a fault's end (median)"
            )
    count = f"{found['falseAlarms']:,}"
    if found["falseAlarmRate"] is not None:
        running = "running" if faults is None else "healthy running"
        count += f" in {length(found['healthySeconds'], found['timed'])} of {running}"
        count += f", {found['falseAlarmsPerMonth']:,.1f} a month" if found["timed"] else ""
        count += f", {found['falseAlarmRate']:.2%} of that time"
    lines["Alarms" if faults is None else "False alarms"] = count
    if found["f1"] is not None:
        lines["F1 by row"] = f"{found['f1']:.3f}"
    if found["outOfRangeShare"]:
        lines["Out of range"] = f"{found['outOfRangeShare']:.1%} of the rows, on which faults may be missed"
    return lines | {"Setting": " ".join(found["alarm"]["summary"])}


def as_lines(found: dict[str, Any]) -> list[str]:
    """For the terminal: the headline results, then the first faults and the worst alarms."""
    lines = [found["machine"], *(f"  {name:<14}{text}" for name, text in facts(found).items())]
    faults = sorted(found["faults"] or [], key=lambda fault: fault["found"])
    for fault in faults[:_LISTED]:
        lines.append(f"  Fault {fault['start']} to {fault['end']}: {outcome(fault, found['timed'])}")
    events = worst_events(found, _LISTED)
    for event in events:
        tags = "; ".join(map(evidence, event["tags"][:3]))
        lines.append(
            f"  Alarm {event['start']} to {event['end'] or 'the end'}, peak {event['peak']:.1f}: {tags}"
        )
    if more := len(faults[_LISTED:]) + len(found["events"]) - len(events):
        lines.append(f"  and {more:,} more{' faults and' if faults[_LISTED:] else ''} alarms")
    return lines


def worst_events(found: dict[str, Any], count: int) -> list[dict[str, Any]]:
    """The events with the highest peaks, in order of time."""
    events = found["events"]
    places = sorted(range(len(events)), key=lambda place: -events[place]["peak"])[:count]
    return [events[place] for place in sorted(places)]


def outcome(fault: dict[str, Any], timed: bool) -> str:
    if not fault["found"]:
        return "missed"
    when = f"{length(abs(fault['delay']), timed)} {'before' if fault['delay'] < 0 else 'after'} its start"
    return f"found {when}, {length(fault['leadTime'], timed)} before its end"


def evidence(entry: dict[str, Any]) -> str:
    """One tag of an event, in words."""
    reading, expected, unit = (
        entry["reading"],
        entry["expected"],
        f" {entry['unit']}" if entry["unit"] else "",
    )
    if reading is None or expected is None:
        odd = [
            f"{kind} {entry[f'{kind}-tokens']}"
            for kind in ("unexpected", "missing")
            if entry.get(f"{kind}-tokens")
        ]
        return ", ".join([f"{entry['tag']} {reading or ''}".strip(), *odd])
    shown, expected = told_apart(reading, expected)
    return f"{entry['tag']}{' frozen at' if entry['frozen'] else ''} {shown}{unit}, expected {expected}"


def length(seconds: float, timed: bool) -> str:
    """A length of time to its two largest units."""
    if not timed:
        return f"{seconds:,.0f} rows"
    unit = 3600 if seconds >= 86_400 else 60 if seconds >= 3600 else 1
    return str(Duration(round(seconds / unit) * unit * SECOND))
