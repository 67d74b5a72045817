"""Reads Fleets and Machines from YAML files, for use without a cluster."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import yaml

from tagwatch.errors import SpecError, suggestion
from tagwatch.spec.base import parse
from tagwatch.spec.fleet import FleetSpec
from tagwatch.spec.machine import API_VERSION, Machine
from tagwatch.spec.resolve import resolve

_KINDS = ("Fleet", "Machine")
_TOP_FIELDS = ("apiVersion", "kind", "metadata", "spec", "status")
_MAX_VALUES = 1_000_000  # in one document, with aliases expanded


@dataclass
class Loaded:
    machines: list[Machine] = field(default_factory=list)
    folders: dict[str, Path] = field(default_factory=dict)  # by machine: where its spec file lies
    problems: list[str] = field(default_factory=list)  # one message for each file or resource refused


def load(paths: Iterable[Path]) -> Loaded:
    """Load every file, and every YAML file in each folder. A bad resource does not stop the others."""
    loaded = Loaded()
    resources: dict[tuple[str, str], tuple[Path, dict[str, Any]]] = {}
    for file in dict.fromkeys(file for path in paths for file in _files(path)):
        try:
            for document in _documents(file):
                key = (document["kind"], document["metadata"]["name"])
                if key in resources:
                    other = resources[key][0]
                    loaded.problems.append(f"{key[1]}: declared twice, in {other} and {file}; rename one")
                resources.setdefault(key, (file, document))
        except SpecError as error:
            loaded.problems.append(f"{file}: {error}")

    fleets: dict[str, FleetSpec | None] = {}
    for (kind, name), (file, document) in sorted(resources.items(), key=lambda item: item[0][0]):
        try:
            _check_envelope(document)
            if kind == "Fleet":
                fleets[name] = parse(FleetSpec, document.get("spec") or {})
            else:
                loaded.machines.append(resolve(document, _fleet_of(document, fleets)))
                loaded.folders[name] = file.parent
        except SpecError as error:
            if kind == "Fleet":
                fleets[name] = None
            loaded.problems.append(f"{'Fleet ' if kind == 'Fleet' else ''}{name}: {error} (in {file})")
    if not resources and not loaded.problems:
        loaded.problems.append("no Fleet or Machine was found; name a YAML file or a folder that has some")
    return loaded


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted(file for file in path.iterdir() if file.suffix.lower() in (".yaml", ".yml"))
    return [path]


def _documents(file: Path) -> Iterator[dict[str, Any]]:
    try:
        content = file.read_bytes()
        documents = [document for document in yaml.load_all(content, _TextLoader) if document is not None]
    except OSError as error:
        raise SpecError(f"cannot be read: {error.strerror}; check the path") from None
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "key" in (error.context or "") else error.problem_mark
        line = mark.line if mark else 0
        # The line's repr shows a tab or a non-breaking space, which an editor hides.
        text = b"".join(content.splitlines()[line : line + 1]).decode(errors="replace")
        raise SpecError(f"line {line + 1}, {text[:80]!r}, is not valid YAML: {error.problem}") from None
    except yaml.YAMLError:
        raise SpecError("is not UTF-8 text; save it as UTF-8") from None
    if not documents:
        raise SpecError("is empty; write a Machine in it, or leave it out")
    for document in documents:
        if not isinstance(document, dict) or not isinstance(document.get("kind"), str):
            raise SpecError(
                f"a document has no kind; start it with apiVersion: {API_VERSION} and kind: Machine"
            )
        ours = str(document.get("apiVersion")).startswith("tagwatch")
        if not ours and document["kind"] not in _KINDS and "apiVersion" in document:
            continue  # a Secret or a claim that is applied along with the Machines
        if document["kind"] not in _KINDS:
            raise SpecError(f"unknown kind {document['kind']!r}; {suggestion(document['kind'], _KINDS)}")
        metadata = document.get("metadata")
        if not isinstance(metadata, dict) or not isinstance(metadata.get("name"), str):
            raise SpecError(f"a {document['kind']} has no metadata.name; give it one")
        yield document


def _check_envelope(document: dict[str, Any]) -> None:
    if document.get("apiVersion") != API_VERSION:
        raise SpecError(f"apiVersion: should be {API_VERSION}")
    for key in document:
        if key not in _TOP_FIELDS:
            raise SpecError(f"unknown field {key!r} at the top level; indent it under spec, or correct it")
    pending, seen = [document], 0
    while pending:
        value = pending.pop()
        seen += len(value)
        if seen > _MAX_VALUES:
            raise SpecError(f"its aliases expand to more than {_MAX_VALUES:,} values")
        children = value.values() if isinstance(value, dict) else value
        pending += [child for child in children if isinstance(child, dict | list)]  # type: ignore[misc]


def _fleet_of(document: dict[str, Any], fleets: dict[str, FleetSpec | None]) -> FleetSpec | None:
    spec = document.get("spec")
    name = str((isinstance(spec, dict) and spec.get("fleet")) or "default")
    if not fleets:
        return None
    if name not in fleets:
        raise SpecError(f"spec.fleet: there is no Fleet {name!r}; {suggestion(name, fleets)}")
    if fleets[name] is None:
        raise SpecError(f"its Fleet {name!r} is not valid; correct that first")
    return fleets[name]


class _TextLoader(yaml.CSafeLoader):
    """Leaves scalars as text for the spec models to convert, so that a tag `007` or `no` stays as typed."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"{key.value!r} is set twice; keep one, or put --- between two resources"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)
