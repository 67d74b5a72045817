"""The field reference, docs/fields.md."""

import json
from collections.abc import Iterator

from tagwatch_operator.generate.crds import RESOURCES
from tagwatch_operator.generate.schema import inlined
from tagwatch_operator.resources import Json

_INTRODUCTION = """# Fields

Every field of the `tagwatch.dev/v1alpha1` resources. `make generate` writes this page from the models in
`model_runtime/tagwatch/spec/`, and `kubectl explain machines.spec` gives the same text.

A duration is written like `30s`, `10m`, `1h30m` or `90d`; for data with no times, a bare number counts rows.
A time is written like `2026-01-15T00:00:00Z`.
"""
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def page() -> str:
    lines = [_INTRODUCTION]
    for resource in RESOURCES:
        lines += [f"## {resource.kind.name}\n", f"{resource.description}\n"]
        for part, model in (("spec", resource.spec), ("status", resource.status)):
            lines += [
                f"### {resource.kind.name} {part}\n",
                "| Field | Type | Default | Meaning |",
                "|---|---|---|---|",
            ]
            lines += [*_rows(inlined(model), ""), ""]
    return "\n".join(lines)


def _rows(schema: Json, prefix: str) -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        default = field.get("default")
        shown = "" if default in (None, [], {}) else f"`{json.dumps(default)}`"
        meaning = " ".join(field.get("description", "").split()).replace("|", "\\|")
        shown = "required" if name in schema.get("required", ()) else shown
        yield f"| `{prefix}{name}` | {_type(field)} | {shown} | {meaning} |"
        if f"{prefix}{name}" == "defaults":
            continue  # the Machine's table has them
        yield from _rows(field, f"{prefix}{name}.")
        yield from _rows(field.get("items", {}), f"{prefix}{name}[].")
        if isinstance(values := field.get("additionalProperties"), dict):
            yield from _rows(values, f"{prefix}{name}.*.")


def _type(field: Json) -> str:
    if "enum" in field:
        return ", ".join(f"`{option}`" for option in field["enum"])
    if "type" not in field:
        pattern = field.get("pattern", "")
        return "duration" if "ms" in pattern else "quantity" if pattern else "integer or string"
    if field["type"] == "array":
        return f"list of {_type(field['items'])}"
    if isinstance(values := field.get("additionalProperties"), dict):
        return f"map of {_type(values)}"
    bounds = [f"{sign} {field[key]}" for key, sign in _BOUNDS.items() if key in field]
    return " ".join(
        ["time" if field.get("format") == "date-time" else field["type"], ", ".join(bounds)]
    ).strip()
