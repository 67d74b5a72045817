"""The kinds that Tagwatch touches, and the names, labels and annotations it gives them."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from tagwatch.spec import API_VERSION

Json = dict[str, Any]


@dataclass(frozen=True)
class Kind:
    api_version: str
    name: str
    plural: str


FLEET = Kind(API_VERSION, "Fleet", "fleets")
MACHINE = Kind(API_VERSION, "Machine", "machines")
REVISION = Kind(API_VERSION, "ModelRevision", "modelrevisions")
BUDGET = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")
CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")
EVENT = Kind("v1", "Event", "events")
JOB = Kind("batch/v1", "Job", "jobs")
POD = Kind("v1", "Pod", "pods")
ROLE = Kind("rbac.authorization.k8s.io/v1", "Role", "roles")
ROLE_BINDING = Kind("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings")
SECRET = Kind("v1", "Secret", "secrets")
SERVICE = Kind("v1", "Service", "services")
SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")

GROUP, VERSION = API_VERSION.split("/")
FLEET_LABEL = f"{GROUP}/fleet"
MACHINE_LABEL = f"{GROUP}/machine"
COMPONENT_LABEL = "app.kubernetes.io/component"
RETRAIN_ANNOTATION = f"{GROUP}/retrain"
REVISIONS_ANNOTATION = f"{GROUP}/revisions"
SETTINGS_ANNOTATION = f"{GROUP}/settings"
TEMPLATE_ANNOTATION = f"{GROUP}/template"

HTTP_PORT = 8080
METRICS_PORT = 9090

# A Job's name has 63 characters at most, and must hold `tagwatch-<fleet>-train-<slot>`.
MAX_FLEET_NAME = 40


def digest(*parts: object, length: int = 12) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:length]


def child_name(fleet: str, *suffix: object) -> str:
    return "-".join(map(str, ("tagwatch", fleet, *suffix)))


def revision_name(machine: Json, number: int, training_hash: str) -> str:
    """Two operators choose the same name, and a re-created namesake or another spec never does."""
    metadata = machine["metadata"]
    return f"{metadata['name']}-{number:04}-{digest(metadata['uid'], training_hash, length=6)}"


def fleet_of(resource: Json) -> str:
    """The name of the Fleet that a Machine or a ModelRevision belongs to."""
    return str(resource["spec"]["fleet"])


def selector(fleet: str, component: str) -> dict[str, str]:
    return {FLEET_LABEL: fleet, COMPONENT_LABEL: component}


def labels(fleet: str, component: str) -> dict[str, str]:
    made_by = {"app.kubernetes.io/name": "tagwatch", "app.kubernetes.io/managed-by": "tagwatch-operator"}
    return made_by | selector(fleet, component)


def reference(resource: Json) -> Json:
    metadata = resource["metadata"]
    return {key: resource[key] for key in ("apiVersion", "kind")} | {
        key: metadata[key] for key in ("name", "uid")
    }


def child(kind: Kind, owner: Json, name: str, labelled: dict[str, str], **fields: Any) -> Json:
    """An object that is deleted along with its owner."""
    metadata = {
        "name": name,
        "namespace": owner["metadata"]["namespace"],
        "labels": labelled,
        "ownerReferences": [reference(owner) | {"controller": True}],
    }
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **fields}


def owner_uid(resource: Json) -> str | None:
    owners = resource["metadata"].get("ownerReferences", ())
    return next((str(owner["uid"]) for owner in owners if owner.get("controller")), None)


def annotation(resource: Json, key: str) -> str | None:
    value: str | None = resource["metadata"].get("annotations", {}).get(key)
    return value


def ready_condition(resource: Json) -> Json | None:
    conditions: list[Json] = resource.get("status", {}).get("conditions", [])
    return next((found for found in conditions if found["type"] == "Ready"), None)


def true_condition(resource: Json, *types: str) -> Json | None:
    conditions: list[Json] = resource.get("status", {}).get("conditions", [])
    return next((found for found in conditions if found["type"] in types and found["status"] == "True"), None)
