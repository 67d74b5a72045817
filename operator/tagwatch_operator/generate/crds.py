"""The three CustomResourceDefinitions."""

from typing import NamedTuple

from pydantic import BaseModel

from tagwatch.spec import FleetSpec, MachineSpec
from tagwatch_operator.generate.schema import RULES, inlined, structural
from tagwatch_operator.records import FleetStatus, MachineStatus, RevisionSpec, RevisionStatus
from tagwatch_operator.resources import FLEET, GROUP, MACHINE, MAX_FLEET_NAME, REVISION, VERSION, Json, Kind


class Resource(NamedTuple):
    kind: Kind
    description: str
    spec: type[BaseModel]
    status: type[BaseModel]


RESOURCES = (
    Resource(
        MACHINE,
        "One machine to watch: its tags, where to read them, and its detector.",
        MachineSpec,
        MachineStatus,
    ),
    Resource(
        FLEET,
        "The connections, storage and capacity that a group of Machines shares.",
        FleetSpec,
        FleetStatus,
    ),
    Resource(
        REVISION, "One training of one Machine. The operator makes these.", RevisionSpec, RevisionStatus
    ),
)

_READY = '.status.conditions[?(@.type=="Ready")]'
_AGE = ("Age", "date", ".metadata.creationTimestamp")
_COLUMNS = {
    MACHINE: [
        ("Ready", "string", f"{_READY}.status"),
        ("State", "string", ".status.state"),
        ("Revision", "string", ".status.revision"),
        ("Trained", "date", ".status.model.trainedAt"),
        ("Reason", "string", f"{_READY}.reason"),
        _AGE,
    ],
    FLEET: [
        ("Ready", "string", f"{_READY}.status"),
        ("Machines", "integer", ".status.machines"),
        ("Machines ready", "integer", ".status.readyMachines"),
        ("Servers", "integer", ".status.servers"),
        ("Reason", "string", f"{_READY}.reason"),
        _AGE,
    ],
    REVISION: [
        ("Machine", "string", ".spec.machine"),
        ("Trigger", "string", ".spec.trigger"),
        ("Outcome", "string", ".status.outcome"),
        ("Reason", "string", ".status.reason"),
        _AGE,
    ],
}
_WIDE_COLUMNS = {
    MACHINE: [("Fleet", "string", ".spec.fleet"), ("Message", "string", f"{_READY}.message")],
    FLEET: [("URL", "string", ".status.url"), ("Message", "string", f"{_READY}.message")],
    REVISION: [("Message", "string", ".status.message")],
}
# Names become label values, and a Fleet's becomes part of its Service's.
_ROOT_RULES = {
    MACHINE: ("self.metadata.name.size() <= 63", "a Machine's name has at most 63 characters"),
    FLEET: (
        f"self.metadata.name.size() <= {MAX_FLEET_NAME} && !self.metadata.name.contains('.')",
        f"a Fleet's name has at most {MAX_FLEET_NAME} characters, and no dots",
    ),
}


def definition(resource: Resource) -> Json:
    kind = resource.kind
    columns: list[Json] = [
        {"name": name, "type": type, "jsonPath": path} for name, type, path in _COLUMNS[kind]
    ]
    columns += [
        {"name": name, "type": type, "jsonPath": path, "priority": 1}
        for name, type, path in _WIDE_COLUMNS[kind]
    ]
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": columns,
        "schema": {"openAPIV3Schema": _schema(resource)},
    }
    if kind != FLEET:
        version["selectableFields"] = [{"jsonPath": ".spec.fleet"}]
    names = {
        "kind": kind.name,
        "plural": kind.plural,
        "singular": kind.name.lower(),
        "categories": ["tagwatch"],
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{GROUP}"},
        "spec": {"group": GROUP, "scope": "Namespaced", "names": names, "versions": [version]},
    }


def _schema(resource: Resource) -> Json:
    spec: Json = structural(inlined(resource.spec), "spec") | {"description": "What is asked for."}
    status: Json = structural(inlined(resource.status), "status") | {"description": "What has come of it."}
    root: Json = {
        "type": "object",
        "description": resource.description,
        "properties": {"spec": spec, "status": status},
    }
    if resource.kind == MACHINE:
        # No Fleet can supply this one, and a server selects its Machines by it.
        spec["default"] = {}
        spec["properties"]["fleet"]["default"] = MachineSpec.model_fields["fleet"].default
    else:
        root["required"] = ["spec"]
    if resource.kind == REVISION:
        spec[RULES] = [{"rule": "self == oldSelf", "message": "a ModelRevision's spec never changes"}]
        return root
    rule, message = _ROOT_RULES[resource.kind]
    root[RULES] = [{"rule": rule, "message": message}]
    status["default"] = {"observedGeneration": -1}  # with none, kstatus would call a new resource healthy
    status["properties"]["conditions"] |= {
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
    }
    return root
