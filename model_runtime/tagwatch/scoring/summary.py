"""A model's description in words and tables, for `inspect` and the web page."""

import math
from typing import Any

from tagwatch.spec import Duration

Row = dict[str, str]


def facts(described: dict[str, Any]) -> Row:
    data, thresholds, quality = described["data"], described["thresholds"], described["quality"]
    step = f", one every {Duration(data['stepNanoseconds'])}" if data["timed"] else ""
    lines = {
        "Revision": f"{described['revision']}, trained {described['created'][:19]}Z",
        "Detector": described["detector"],
        "Trained on": f"{data['rows']:,} rows from {data['start']} to {data['end']}{step}",
        "Threshold": f"{number(thresholds['aggregate'])} in total, by {thresholds['method']}",
        "Alarm": " ".join(described["alarm"]["summary"]),
    }
    if removed := {reason: count for reason, count in quality.get("removed", {}).items() if count}:
        counts = ", ".join(f"{count:,} {reason}" for reason, count in removed.items())
        lines["Left out"] = f"{counts} (of {quality['rowsRead']:,} rows read)"
    if gaps := quality.get("gaps", {}).get("count"):
        lines["Gaps"] = f"{gaps:,}"
    if notes := left_out(described):
        lines["Tags"] = "; ".join(f"{tag}: {note}" for tag, note in notes.items())
    if verdict := described.get("verdict"):
        lines["Comparison"] = str(verdict.get("message") or verdict.get("reason"))
    return lines


def left_out(report: dict[str, Any]) -> Row:
    """By tag: what training did without."""
    dead = (tag for tag, found in report["quality"].get("tags", {}).items() if found.get("dead"))
    return dict.fromkeys(dead, "left out: no readings") | dict(report["data"]["screened"])


def folds(described: dict[str, Any]) -> list[Row]:
    names = {
        "r2": "R²",
        "explainedVariance": "Explained",
        "meanSquaredError": "MSE",
        "meanAbsoluteError": "MAE",
    }
    scores = described["scores"]
    return [
        {
            "Fold": str(index + 1),
            "Trained rows": f"{fold['train']['rows']:,}",
            "Validated from": fold["validate"]["start"],
            "Threshold": number(described["thresholds"]["folds"][index]["aggregate"]),
        }
        | {name: number(scores[metric]["folds"][index]) for metric, name in names.items() if metric in scores}
        for index, fold in enumerate(described["data"]["folds"])
    ]


def tags(described: dict[str, Any]) -> list[Row]:
    rows = []
    for tag in dict.fromkeys(described["tags"] + described["targetTags"]):
        unit = described["spec"].get("tagOptions", {}).get(tag, {}).get("unit", "")
        found = described["quality"].get("tags", {}).get(tag, {})
        threshold = described["thresholds"]["tags"].get(tag)
        fault = described["alarm"]["smallestFaults"].get(tag)
        notes = [word for word in ("dead", "constant") if found.get(word)]
        notes += ["not a target"] if described["targetTags"] and tag not in described["targetTags"] else []
        notes += [f"invalid: {', '.join(found['invalidValues'])}"] if found.get("invalidValues") else []
        notes += [screened] if (screened := described["data"]["screened"].get(tag)) else []
        rows.append(
            {
                "Tag": tag,
                "Threshold": "" if threshold is None else f"{number(threshold)} {unit}".strip(),
                "Alarms at": "" if fault is None else f"±{number(fault)} {unit}".strip(),
                "R²": number(described["scores"].get("r2", {}).get("tags", {}).get(tag, {}).get("mean")),
                **{word.capitalize(): f"{found.get(word, 0):,}" for word in ("missing", "invalid", "frozen")},
                "Notes": "; ".join(notes),
            }
        )
    return rows


def told_apart(first: float | None, second: float | None) -> tuple[str, str]:
    """Two numbers, with as many digits as it takes to see how they differ."""
    if first is None or second is None or first == second:
        return number(first) or "nothing", number(second) or "nothing"
    size = max(abs(first), abs(second))
    digits = math.ceil(math.log10(size / abs(first - second))) + 2
    if digits <= 4:
        return number(first), number(second)
    digits = max(min(digits, 12), math.ceil(math.log10(size)))
    return f"{first:,.{digits}g}", f"{second:,.{digits}g}"


def number(value: float | None) -> str:
    if value is None or value != value:
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
