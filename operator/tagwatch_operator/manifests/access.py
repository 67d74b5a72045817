"""What a Fleet's pods may reach: their accounts and roles, and the claim that holds the models."""

from collections.abc import Iterator

from tagwatch.spec.fleet import Volume
from tagwatch_operator.manifests import pods
from tagwatch_operator.resources import (
    CLAIM,
    GROUP,
    MACHINE,
    REVISION,
    ROLE,
    ROLE_BINDING,
    SERVICE_ACCOUNT,
    Json,
    Kind,
    child,
    child_name,
    labels,
)

_VERBS = {
    "trainer": {REVISION.plural: ["get"], f"{REVISION.plural}/status": ["patch"]},
    "server": {MACHINE.plural: ["list", "watch"], REVISION.plural: ["list"]},
}


def accounts(site: pods.Site) -> Iterator[tuple[Kind, Json]]:
    for component, verbs in _VERBS.items():
        name, labelled = child_name(site.name, component), labels(site.name, component)
        rules = [{"apiGroups": [GROUP], "resources": [plural], "verbs": verbs[plural]} for plural in verbs]
        binding = {
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": ROLE.name, "name": name},
            "subjects": [{"kind": SERVICE_ACCOUNT.name, "name": name, "namespace": site.namespace}],
        }
        yield SERVICE_ACCOUNT, child(SERVICE_ACCOUNT, site.resource, name, labelled)
        yield ROLE, child(ROLE, site.resource, name, labelled, rules=rules)
        yield ROLE_BINDING, child(ROLE_BINDING, site.resource, name, labelled, **binding)


def store_claim(site: pods.Site) -> Json | None:
    """The claim, if it is the operator's to make. It has no owner, so the models outlive the Fleet."""
    volume = site.spec.store.volume or Volume()
    if site.store_claim is None or volume.claim_name:
        return None
    spec: Json = {"accessModes": [volume.access_mode], "resources": {"requests": {"storage": volume.size}}}
    if volume.storage_class_name:
        spec["storageClassName"] = volume.storage_class_name
    claim = child(CLAIM, site.resource, site.store_claim, labels(site.name, "store"), spec=spec)
    del claim["metadata"]["ownerReferences"]
    return claim
