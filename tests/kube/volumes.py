"""A provisioner, for clusters that have none: a folder for each claim."""

from pathlib import Path

from tagwatch_operator.resources import CLAIM
from tests.kube.plant import manifest

_ANY_NODE = {
    "nodeSelectorTerms": [{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}]
}


def volume(name, path, namespace, claim_name, access_modes=("ReadWriteOnce",)):
    spec = {
        "capacity": {"storage": "1Ti"},
        "accessModes": access_modes,
        "claimRef": {"namespace": namespace, "name": claim_name},
        "local": {"path": str(path)},  # unlike hostPath, it honours fsGroup
        "nodeAffinity": {"required": _ANY_NODE},
    }
    return manifest("PersistentVolume", name, spec=spec)


def folder_of(root, namespace, claim_name):
    return Path(root, f"{namespace}.{claim_name}")


def provision(api, root):
    for claim in api.list(CLAIM):
        namespace, name = claim["metadata"]["namespace"], claim["metadata"]["name"]
        folder = folder_of(root, namespace, name)
        if claim["status"]["phase"] == "Pending" and not folder.exists():
            folder.mkdir(parents=True)
            api.create(volume(folder.name, folder, namespace, name, claim["spec"]["accessModes"]))
