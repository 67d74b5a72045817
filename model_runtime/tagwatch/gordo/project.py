"""A whole Gordo project as a Fleet and its Machines, with a note on all that does not carry over."""

import json
from dataclasses import dataclass, field
from typing import Any

import yaml

from tagwatch.errors import SpecError
from tagwatch.gordo.datasets import convert_dataset
from tagwatch.gordo.definitions import convert_model
from tagwatch.gordo.fields import Fields, read_mapping
from tagwatch.spec.base import parse
from tagwatch.spec.fleet import FleetSpec
from tagwatch.spec.machine import API_VERSION
from tagwatch.spec.resolve import resolve

METADATA_ANNOTATION = "tagwatch.dev/gordo-metadata"
_MOST_VALUES = 5_000_000
_ALIASES = {"tags": "tag_list", "from_ts": "train_start_date", "to_ts": "train_end_date"}
_PROJECT = "(project)"


@dataclass
class Imported:
    documents: list[dict[str, Any]] = field(default_factory=list)  # the Fleet, then its Machines
    notes: dict[str, list[str]] = field(default_factory=dict)  # by machine
    failures: list[str] = field(default_factory=list)  # the machines that are left out, and why

    def summary(self) -> list[str]:
        """Each note once, with its machines. The rarest come last, where a terminal leaves them in view."""
        owners: dict[str, list[str]] = {}
        for name, notes in self.notes.items():
            for note in notes:
                owners.setdefault(note, []).append(name)
        everyone = len(self.notes) - 1
        return [
            f"{f'all {everyone} machines' if len(names) == everyone > 3 else ', '.join(names)}: {note}"
            for note, names in sorted(owners.items(), key=lambda item: -len(item[1]))
        ]

    def as_yaml(self) -> str:
        """Each document has its notes above it, as comments."""
        parts = []
        for document in self.documents:
            owner = document["metadata"]["name"] if document["kind"] == "Machine" else _PROJECT
            comments = "".join(f"# {_one_line(note)}\n" for note in self.notes.get(owner, ()))
            unshared = json.loads(json.dumps(document))  # or YAML would write what is shared as aliases
            parts.append(f"---\n{comments}{yaml.safe_dump(unshared, sort_keys=False, allow_unicode=True)}")
        return "".join(parts)


def import_project(text: str, fleet: str | None = None) -> Imported:
    """`text` is a project file or a `Gordo` resource."""
    imported, sources = Imported(), list[dict[str, Any]]()
    notes = imported.notes[_PROJECT] = []
    document, metadata = read_mapping(text, "the file"), {}
    _check_size(document)
    if "spec" in document:
        metadata = read_mapping(document.get("metadata"), "metadata")
        resource = Fields(document["spec"], "spec", notes)
        document = read_mapping(resource.take("config"), "spec.config")
        resource.finish()
    project = Fields(document, "project", notes)
    machines, shared = project.take("machines"), read_mapping(project.take("globals"), "globals")
    project.finish()
    if not machines or not isinstance(machines, list):
        raise SpecError("machines: there are none; give a Gordo project file, or a Gordo resource")
    notes += [
        f"globals.{name}: not carried over"
        for name in shared.keys() - {"dataset", "model", "evaluation", "metadata", "runtime"}
    ]
    fleet = fleet or str(metadata.get("name", "default"))
    place = {"namespace": metadata["namespace"]} if metadata.get("namespace") else {}
    for number, given in enumerate(machines):
        name = (
            str(given.get("name") or f"machines[{number}]")
            if isinstance(given, dict)
            else f"machines[{number}]"
        )
        try:
            if name in imported.notes:
                raise SpecError("another machine has this name; rename one")
            machine = Fields(given, name, imported.notes.setdefault(name, []))
            imported.documents.append(_convert(machine, shared, fleet, place, sources))
        except SpecError as error:
            imported.failures.append(f"{name}: {error}")
        except (TypeError, ValueError, KeyError, AttributeError, IndexError, RecursionError) as error:
            imported.failures.append(
                f"{name}: a field has a value of the wrong kind ({error!r:.100}); correct it"
            )
    if imported.documents:
        spec = {"sources": sources, "defaults": _take_common([each["spec"] for each in imported.documents])}
        imported.documents.insert(0, _document("Fleet", {"name": fleet, **place}, spec))
    kept = {_PROJECT, *(document["metadata"]["name"] for document in imported.documents[1:])}
    imported.notes = {name: list(dict.fromkeys(own)) for name, own in imported.notes.items() if name in kept}
    return imported


def _convert(
    machine: Fields, shared: dict[str, Any], fleet: str, place: dict[str, str], sources: list[dict[str, Any]]
) -> dict[str, Any]:
    notes = machine.notes
    if not machine.take("name"):
        raise SpecError("name: it is missing; give the machine one")
    metadata: dict[str, Any] = {"name": machine.path, **place}

    def section(name: str) -> dict[str, Any]:
        own, common = (
            read_mapping(machine.take(name), name),
            read_mapping(shared.get(name), f"globals.{name}"),
        )
        _check_size([own, common])
        own, common = (
            {_ALIASES.get(k, k) if name == "dataset" else k: v for k, v in m.items()} for m in (own, common)
        )
        return _overlay(common, own, name, notes if name == "dataset" else [])

    spec, source = convert_dataset(Fields(section("dataset"), "dataset", notes))
    evaluation = Fields(section("evaluation"), "evaluation", notes)
    definition = machine.take("model") or shared.get("model")
    if isinstance(definition, str) and ":" in definition:
        definition = read_mapping(definition, "model")
    spec["detector"], seed = convert_model(
        definition.strip() if isinstance(definition, str) else definition, evaluation
    )
    evaluation.finish()
    if seed:
        spec["training"]["seed"] = seed
    if described := section("metadata"):
        metadata["annotations"] = {METADATA_ANNOTATION: json.dumps(described, default=str)}
        notes.append(f"metadata: is kept in the annotation {METADATA_ANNOTATION}, and is not served")
    notes += [
        f"runtime.{name}: not carried over; the Fleet's training and serving set up the pods"
        for name in section("runtime")
    ]
    machine.path = "machine"
    machine.finish()
    kind = next(iter(source))
    alike = [each for each in sources if kind in each]
    entry = next((each for each in alike if each[kind] == source[kind]), None)
    entry = entry or {"name": f"{kind}-{len(alike) + 1}" if alike else kind, **source}
    spec["source"] = {"name": entry["name"], **spec["source"]}
    document = _document("Machine", metadata, {"fleet": fleet, **spec})
    resolve(document, parse(FleetSpec, {"sources": [entry]}))
    if entry not in sources:
        sources.append(entry)
    return document


def _overlay(common: dict[str, Any], own: dict[str, Any], path: str, notes: list[str]) -> dict[str, Any]:
    merged = dict(common)
    for key, value in own.items():
        if isinstance(value, dict) and isinstance(common.get(key), dict):
            value = _overlay(common[key], value, f"{path}.{key}", notes)
        elif key in common and common[key] != value:
            notes.append(
                f"{path}.{key}: the machine's own value is used, whereas Gordo lays the global one over it"
            )
        merged[key] = value
    return merged


def _take_common(specs: list[dict[str, Any]]) -> dict[str, Any]:
    """Moves what all machines have alike into the Fleet's defaults."""
    first = specs[0] if len(specs) > 1 else {}
    common = {
        key: value
        for key, value in first.items()
        if key != "fleet" and all(s.get(key) == value for s in specs)
    }
    for spec in specs:
        for key in common:
            del spec[key]
    return common


def _document(kind: str, metadata: dict[str, Any], spec: dict[str, Any]) -> dict[str, Any]:
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}


def _check_size(document: Any) -> None:
    """YAML's aliases let a short file stand for an endless one."""
    waiting, count = [document], 0
    while waiting:
        value = waiting.pop()
        inner = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []
        count += len(inner)
        if count > _MOST_VALUES:
            raise SpecError(f"the project is over the limit of {_MOST_VALUES:,} values; do its aliases loop?")
        waiting += inner


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
