"""A Machine for a file that has none yet."""

import glob
import re
from pathlib import Path
from typing import Any

import yaml

from tagwatch.data.given import columns_of
from tagwatch.data.names import fold
from tagwatch.errors import DataError, SpecError, suggestion
from tagwatch.frame import format_time
from tagwatch.spec import MachineSpec, parse
from tagwatch.spec.machine import API_VERSION
from tagwatch.training.backtest.faults import Period

_MOST_EXCLUDED = 256


def propose(path: Path, never_tags: list[str], settings: list[str]) -> dict[str, Any]:
    """Every numeric column is a tag, but for `never_tags`. Each setting is `field.inner=value`."""
    spec: dict[str, Any] = {"source": {"path": glob.escape(path.name)}}
    for setting in settings:
        _apply(spec, setting)
    columns = columns_of(path, parse(MachineSpec, spec).source)
    known = [*columns.numeric, *columns.text, *filter(None, [columns.time])]
    folded = {fold(column) for column in known}
    unwanted = [part for name in never_tags for part in ([name] if fold(name) in folded else name.split(","))]
    for name in unwanted:
        if fold(name) not in folded:
            raise DataError(f"{path.name} has no column {name!r}; {suggestion(name, known)}")
    spec.setdefault("tags", [tag for tag in columns.numeric if fold(tag) not in map(fold, unwanted)])
    if not spec["tags"]:
        raise DataError(
            f"{path.name} has no column of numbers to use as a tag; check --labels and --ignore or, for a "
            "column of codes, add --set 'tags=[COLUMN]' --set 'detector.sequence={}'"
        )
    name = re.sub("[^a-z0-9]+", "-", path.name.lower().partition(".")[0])[:63].strip("-") or "machine"
    return {"apiVersion": API_VERSION, "kind": "Machine", "metadata": {"name": name}, "spec": spec}


def as_yaml(document: dict[str, Any], faults: list[Period]) -> str:
    """The Machine will train on the whole file, so its known faults are excluded."""
    spec = dict(document["spec"])
    if faults:
        periods = [{"start": format_time(start), "end": format_time(end)} for start, end in faults]
        training = spec.get("training", {})
        spec["training"] = training | {"exclude": [*training.get("exclude", []), *periods][:_MOST_EXCLUDED]}
    return yaml.safe_dump(
        document | {"spec": spec}, sort_keys=False, allow_unicode=True, default_flow_style=None
    )


def _apply(spec: dict[str, Any], setting: str) -> None:
    field, equals, value = setting.partition("=")
    *sections, last = field.strip().split(".")
    for name in sections:
        spec = spec.setdefault(name, {})
        if not isinstance(spec, dict):
            raise SpecError(f"--set {setting!r}: {name} already has a plain value")
    if not equals:
        raise SpecError(f"--set {setting!r} has no value; write it like resolution=10m")
    try:
        plain = not re.fullmatch(r"[\[{].*|true|false|0\.\d+|[1-9]\d*", value)
        spec[last] = value if plain else yaml.safe_load(value)
    except yaml.YAMLError:
        raise SpecError(f"--set {setting!r}: the value is not valid YAML; close its brackets") from None
