"""From a Machine as written to the Machine that is trained: defaults, `vars` and the training hash."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from tagwatch.errors import SpecError, suggestion
from tagwatch.spec.base import NoRetrain, Spec, parse
from tagwatch.spec.detectors import Detector
from tagwatch.spec.durations import Duration
from tagwatch.spec.fleet import FleetSpec
from tagwatch.spec.machine import Machine, MachineSpec
from tagwatch.spec.sources import Source

_VARIABLE = re.compile(r"\$\{([^}]*)\}")
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?")


def resolve(document: Mapping[str, Any], fleet: FleetSpec | None = None) -> Machine:
    """Resolve a whole Machine document. With no Fleet, its source is local files.

    Raises a `SpecError` that names the field, but not the machine.
    """
    metadata = document.get("metadata") or {}
    name = metadata.get("name")
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise SpecError("metadata.name: use at most 63 lower-case letters and digits, with - and . inside")
    own = parse(MachineSpec, document.get("spec") or {})
    merged = _overlay(fleet.defaults.document() if fleet else {}, own.document())
    variables = {key: value.replace("${name}", name) for key, value in merged.pop("vars", {}).items()}
    variables = {"name": name} | variables
    spec = parse(MachineSpec, _fill(merged, variables))
    source = _find_source(spec, fleet)
    check_tags(spec, options=_fill(list(own.tag_options), variables))
    try:
        spec.source.check(source)
    except ValueError as error:
        raise SpecError(str(error)) from None
    resolved = {"name": name, "labels": metadata.get("labels") or {}, "spec": spec, "source": source}
    return parse(Machine, resolved | {"trainingHash": training_hash(spec, source)}, "metadata")


def check_tags(spec: MachineSpec, options: list[str]) -> None:
    """`options` are the Machine's own `tagOptions`: a Fleet's may cover tags that only others have."""
    if not spec.tags:
        raise SpecError("spec.tags: name at least one tag, here or in the Fleet's defaults")
    if spec.detector.sequence and (len(spec.tags) > 1 or spec.target_tags):
        raise SpecError("spec.tags: the sequence detector reads one text column, and has no targetTags")
    known = (*spec.numeric_columns, *spec.text_columns, *spec.condition_tags)
    for tag in options:
        if tag not in known:
            raise SpecError(f"spec.tagOptions: {tag!r} is not one of the tags; {suggestion(tag, known)}")


def training_hash(spec: MachineSpec, source: Source) -> str:
    """Covers what a user set that shapes the model. With built-in defaults, an upgrade would retrain."""
    covered = json.dumps([_model_fields(spec), source.identity()], sort_keys=True, default=str)
    return hashlib.sha256(covered.encode()).hexdigest()[:16]


def _model_fields(value: Any) -> Any:
    if isinstance(value, list):
        return [_model_fields(item) for item in value]
    if isinstance(value, dict):
        return {key: fields for key, item in value.items() if (fields := _model_fields(item)) != {}}
    if isinstance(value, Duration):
        return str(value)  # as it is written, which no later change to the class can alter
    if not isinstance(value, Spec):
        return value
    declared = type(value).model_fields
    fields = {
        declared[name].alias or name: _model_fields(getattr(value, name))
        for name in value.model_fields_set
        if NoRetrain not in declared[name].metadata
    }
    return {key: item for key, item in fields.items() if item not in ({}, []) or key in value.choice}


def _overlay(defaults: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge, and all else is replaced. So are choices: the detector, and the training range."""
    if own.get("detector", {}).keys() & Detector.choice:
        _drop(defaults.get("detector", {}), *Detector.choice)
    if "start" in own.get("training", {}):
        _drop(defaults.get("training", {}), "lookback")
    if "lookback" in own.get("training", {}):
        _drop(defaults.get("training", {}), "start", "end")
    return _merge(defaults, own)


def _drop(section: dict[str, Any], *keys: str) -> None:
    for key in keys:
        section.pop(key, None)


def _merge(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    return under | {
        key: _merge(under[key], value) if isinstance(value, dict) and key in under else value
        for key, value in over.items()
    }


def _fill(value: Any, variables: Mapping[str, str]) -> Any:
    def lookup(match: re.Match[str]) -> str:
        if match[1] not in variables:
            raise SpecError(f"spec.vars: {match[0]} is used but not set; {suggestion(match[1], variables)}")
        return variables[match[1]]

    if isinstance(value, str):
        return _VARIABLE.sub(lookup, value)
    if isinstance(value, list):
        return [_fill(item, variables) for item in value]
    if isinstance(value, dict):
        return {_fill(key, variables): _fill(item, variables) for key, item in value.items()}
    return value


def _find_source(spec: MachineSpec, fleet: FleetSpec | None) -> Source:
    wanted = spec.source.name
    if fleet is None:
        return parse(Source, {"name": wanted or "files", "files": {}})
    sources = {source.name: source for source in fleet.sources}
    if wanted is None and len(sources) == 1:
        return fleet.sources[0]
    if wanted is None:
        raise SpecError(f"spec.source.name: the Fleet has several sources; choose from {', '.join(sources)}")
    if wanted not in sources:
        raise SpecError(
            f"spec.source.name: the Fleet has no source {wanted!r}; {suggestion(wanted, sources)}"
        )
    return sources[wanted]
