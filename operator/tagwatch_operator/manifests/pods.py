"""What a Fleet's trainers and servers have in common: mounts, placement and a locked-down pod."""

import json
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from tagwatch.spec import FleetSpec
from tagwatch.spec.fleet import PodSettings, Volume
from tagwatch_operator import layout
from tagwatch_operator.resources import FLEET_LABEL, SETTINGS_ANNOTATION, Json, child_name, labels

_GROUP = 65532  # the image's user


@dataclass(frozen=True)
class Image:
    name: str
    pull_policy: str = "IfNotPresent"
    pull_secrets: tuple[str, ...] = ()


@dataclass(frozen=True)
class Site:
    """A Fleet, and the facts about its namespace that shape its pods."""

    resource: Json
    spec: FleetSpec
    image: Image
    one_node: bool = False  # some claim is ReadWriteOnce
    unmounted: frozenset[str] = field(default_factory=frozenset)  # sources that lack their claim or Secret

    @property
    def name(self) -> str:
        return str(self.resource["metadata"]["name"])

    @property
    def namespace(self) -> str:
        return str(self.resource["metadata"]["namespace"])

    @property
    def token_secret(self) -> str:
        return self.spec.serving.token_secret_name or child_name(self.name, "token")

    @property
    def store_claim(self) -> str | None:
        if self.spec.store.s3:
            return None
        return (self.spec.store.volume or Volume()).claim_name or child_name(self.name, "store")


def template(
    site: Site, component: str, settings: PodSettings, told: Json, container: Json, **more: object
) -> Json:
    """`told` is the part of the Fleet's spec that the pod needs. Like its mounts, it is fixed for life."""
    resources = settings.resources.document() if settings.resources else container["resources"]
    # torch takes the cores. NumPy's matrices are small, and its idle threads would spin.
    threads = [
        {"name": "OMP_NUM_THREADS"} | _threads(resources),
        {"name": "OPENBLAS_NUM_THREADS", "value": "1"},
    ]
    volumes, mounts = _volumes(site, with_token=component == "server")
    container = container | {
        "name": component,
        "image": settings.image or site.image.name,
        "imagePullPolicy": site.image.pull_policy,
        "env": [*container.get("env", ()), *threads],
        "resources": resources,
        "volumeMounts": mounts,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    identity = settings.security_context
    if identity is None:
        identity = {"fsGroup": _GROUP, "fsGroupChangePolicy": "OnRootMismatch"}
    optional = {
        "imagePullSecrets": [{"name": name} for name in site.image.pull_secrets],
        "affinity": _affinity(site, settings.affinity),
        "nodeSelector": settings.node_selector,
        "tolerations": settings.tolerations,
        "priorityClassName": settings.priority_class_name,
        "runtimeClassName": settings.runtime_class_name,
    }
    fleet = {"name": site.name, "namespace": site.namespace, "spec": told}
    return {
        "metadata": {
            "labels": settings.labels | labels(site.name, component),
            "annotations": settings.annotations | {SETTINGS_ANNOTATION: json.dumps(fleet, sort_keys=True)},
        },
        "spec": {
            "serviceAccountName": child_name(site.name, component),
            "enableServiceLinks": False,
            "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}}
            | identity
            | {"runAsNonRoot": True},
            "containers": [container],
            "volumes": volumes,
            **{key: value for key, value in optional.items() if value},
            **more,
        },
    }


def _threads(resources: Json) -> Json:
    """Libraries would start a thread for each of the node's cores. Kubernetes rounds these up."""
    for bound in ("limits", "requests"):
        if "cpu" in resources.get(bound, {}):
            return {"valueFrom": {"resourceFieldRef": {"resource": f"{bound}.cpu"}}}
    return {"value": "1"}


def _volumes(site: Site, *, with_token: bool) -> tuple[list[Json], list[Json]]:
    volumes: dict[str, Json] = {}
    mounts: list[Json] = []

    def mount(path: PurePosixPath, volume: Json, *, read_only: bool = True) -> None:
        # A claim that is listed twice in one pod never mounts, so equal volumes are shared.
        key = volume.get("persistentVolumeClaim", {}).get("claimName") or json.dumps(volume)
        name = volumes.setdefault(key, {"name": f"volume-{len(volumes)}"} | volume)["name"]
        mounts.append({"name": name, "mountPath": f"/{path}", "readOnly": read_only})

    # A file, because Kubernetes would expand `$(...)` in an environment variable.
    settings = {
        "path": "fleet.json",
        "fieldRef": {"fieldPath": f"metadata.annotations['{SETTINGS_ANNOTATION}']"},
    }
    mount(layout.SETTINGS, {"downwardAPI": {"items": [settings]}})
    mount(PurePosixPath("tmp"), {"emptyDir": {}}, read_only=False)
    if with_token:
        mount(layout.TOKEN, {"secret": {"secretName": site.token_secret}})
    if site.store_claim:
        mount(layout.STORE, {"persistentVolumeClaim": {"claimName": site.store_claim}}, read_only=False)
    if site.spec.store.s3 and site.spec.store.s3.secret_name:
        mount(layout.STORE_SECRET, {"secret": {"secretName": site.spec.store.s3.secret_name}})
    for source in site.spec.sources:
        if source.name in site.unmounted:
            continue
        if claim := layout.claim_of(source):
            mount(
                layout.source_folder(source),
                {"persistentVolumeClaim": {"claimName": claim, "readOnly": True}},
            )
        if secret := source.secret_name:
            mount(layout.source_secret(source), {"secret": {"secretName": secret}})
    return list(volumes.values()), mounts


def _affinity(site: Site, given: Json) -> Json:
    if not site.one_node:
        return given
    # The scheduler lets the first pod go anywhere, because it matches its own term.
    together = {
        "labelSelector": {"matchLabels": {FLEET_LABEL: site.name}},
        "topologyKey": "kubernetes.io/hostname",
    }
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    pods = given.get("podAffinity", {})
    return given | {"podAffinity": pods | {required: [*pods.get(required, ()), together]}}
