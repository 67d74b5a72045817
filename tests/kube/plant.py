"""A namespace with a Fleet and Machines in it, and what the tests wait for there."""

import base64
import secrets

import numpy as np
import pandas as pd

from tagwatch.spec import API_VERSION
from tagwatch_operator.resources import (
    COMPONENT_LABEL,
    EVENT,
    FLEET,
    JOB,
    MACHINE,
    MACHINE_LABEL,
    POD,
    RETRAIN_ANNOTATION,
    REVISION,
    SECRET,
)
from tests.kube.client import Api, condition, eventually

TAGS = ["flow", "head", "current"]
SIMULATED = {"name": "simulated", "simulated": {"stops": False}}
QUICK = {"tags": TAGS, "resolution": "1m", "training": {"lookback": "2d"}, "detector": {"linear": {}}}
_SMALL = {"resources": {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"memory": "2Gi"}}}


def manifest(kind, name, api_version="v1", **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def fleet(name="default", **spec):
    spec = {"sources": [SIMULATED], "defaults": QUICK} | spec
    spec |= {section: _SMALL | spec.get(section, {}) for section in ("training", "serving")}
    return manifest("Fleet", name, API_VERSION, spec=spec)


def machine(name, **spec):
    return manifest("Machine", name, API_VERSION, spec=spec)


def claim(name, mode="ReadWriteOnce"):
    spec = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
    return manifest("PersistentVolumeClaim", name, spec=spec)


def readings(tags, rows=600):
    """Tags that follow one load, a minute apart."""
    random = np.random.default_rng(0)
    load = np.sin(np.arange(rows) / 20)
    columns = {tag: 10 * place + load + random.normal(0, 0.02, rows) for place, tag in enumerate(tags)}
    return pd.DataFrame(columns, pd.date_range("2026-01-01", periods=rows, freq="min", tz="UTC", name="time"))


class Plant(Api):
    """Its namespace enforces the `restricted` Pod Security standard."""

    patience = 30  # seconds: the deadline for every recovery

    def __init__(self, cluster, namespace=None):
        super().__init__(
            cluster.context, cluster.kubeconfig, namespace or f"tagwatch-{secrets.token_hex(3)}", cluster.http
        )
        created = manifest("Namespace", self.namespace)
        created["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.create(created)

    def add(self, *documents):
        for document in documents:
            self.create(document)

    def change(self, name, **spec):
        self.patch(MACHINE, name, {"spec": spec})

    def change_fleet(self, name="default", **spec):
        self.patch(FLEET, name, {"spec": spec})

    def retrain(self, name):
        token = secrets.token_hex(4)
        self.patch(MACHINE, name, {"metadata": {"annotations": {RETRAIN_ANNOTATION: token}}})
        self.until(lambda: self.status(name).get("lastHandledRetrain") == token)

    def status(self, name):
        return self.get(MACHINE, name)["status"]

    def revisions(self, name=None):
        found = self.list(REVISION, f"{MACHINE_LABEL}={name}" if name else "")
        return sorted(found, key=lambda revision: revision["spec"]["number"])

    def outcomes(self, name=None):
        return [revision.get("status", {}).get("outcome") for revision in self.revisions(name)]

    def pods(self, component):
        found = self.list(POD, f"{COMPONENT_LABEL}={component}")
        return [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]

    def events(self, name):
        return [event["reason"] for event in self.list(EVENT) if event["involvedObject"]["name"] == name]

    def token(self, name="default"):
        return base64.b64decode(self.get(SECRET, f"tagwatch-{name}-token")["data"]["token"]).decode()

    def until(self, check, within=None):
        return eventually(check, within or self.patience, self.describe)

    def reason(self, name, reason, kind=MACHINE, within=None):
        """Wait for this reason on the Ready condition, and return the condition."""

        def reached():
            ready = condition(self.get(kind, name))
            return ready.get("reason") == reason and ready

        return self.until(reached, within)

    def ready(self, *names, within=None):
        """Wait until these Machines are Ready with no training under way, and return their revisions."""

        def settled():
            found = {item["metadata"]["name"]: item for item in self.list(MACHINE)}
            wanted = [found[name] for name in names]
            if all(
                condition(item).get("status") == "True" and not condition(item, "Reconciling")
                for item in wanted
            ):
                return [item["status"]["revision"] for item in wanted]
            return None

        return self.until(settled, within)

    def rolled_out(self, name="default"):
        return self.reason(name, "Serving", FLEET)

    def describe(self):
        kinds = ",".join(kind.plural for kind in (FLEET, MACHINE, REVISION, JOB, POD))
        return "\n".join(self.kubectl("get", kinds, "--output=wide").splitlines()[:60])
