"""A cluster, and one namespace in it, as a user with kubectl and Helm sees them."""

import json
import ssl
import subprocess
import time
from pathlib import Path

import httpx
import kubernetes
import yaml

from tagwatch_operator import resources
from tagwatch_operator.resources import Kind
from tests.tools import HELM, KUBERNETES, conda_bin

CHART = Path(__file__).parents[2] / "charts" / "tagwatch"

NAMESPACE = Kind("v1", "Namespace", "namespaces")
NODE = Kind("v1", "Node", "nodes")
QUOTA = Kind("v1", "ResourceQuota", "resourcequotas")
VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes")
_KINDS = {
    kind.name: kind
    for kind in (*vars(resources).values(), NAMESPACE, NODE, QUOTA, VOLUME)
    if isinstance(kind, Kind)
}


def eventually(check, within=30.0, explain=lambda: ""):
    """The first true result of `check`, which must come within the deadline."""
    deadline = time.monotonic() + within
    while not (result := check()):
        assert time.monotonic() < deadline, f"not within {within} s\n{explain()}"
        time.sleep(0.1)
    return result


def condition(resource, type="Ready"):
    """Empty until the operator has seen the present generation."""
    for found in resource.get("status", {}).get("conditions", ()):
        if found["type"] == type and found["observedGeneration"] == resource["metadata"]["generation"]:
            return found
    return {}


class Refused(Exception):
    pass


class Api:
    def __init__(self, context, kubeconfig=None, namespace=None, http=None):
        self.context, self.kubeconfig, self.namespace = context, kubeconfig, namespace
        self.http = http or self._connect()

    def _connect(self):
        found = kubernetes.client.Configuration()
        kubernetes.config.load_kube_config(self.kubeconfig, self.context, found, persist_config=False)
        tls = ssl.create_default_context(cafile=found.ssl_ca_cert)
        if found.cert_file:
            tls.load_cert_chain(found.cert_file, found.key_file)
        headers = {login["key"]: login["value"] for login in found.auth_settings().values()}
        return httpx.Client(base_url=found.host, verify=tls, headers=headers, timeout=30, trust_env=False)

    def inside(self, namespace):
        return Api(self.context, self.kubeconfig, namespace, self.http)

    def request(self, method, kind, *rest, **options):
        root = "apis" if "/" in kind.api_version else "api"
        scope = (
            ("namespaces", self.namespace) if self.namespace and kind not in (NAMESPACE, NODE, VOLUME) else ()
        )
        response = self.http.request(
            method, "/".join(("", root, kind.api_version, *scope, kind.plural, *rest)), **options
        )
        if response.status_code == 404 and method in ("GET", "DELETE"):
            return None
        if response.is_error:
            raise Refused(response.text)
        return response.json()

    def get(self, kind, name):
        return self.request("GET", kind, name)

    def list(self, kind, labels=""):
        return self.request("GET", kind, params={"labelSelector": labels})["items"]

    def create(self, body):
        return self.request("POST", _KINDS[body["kind"]], json=body)

    def patch(self, kind, name, changes, *subresource):
        headers = {"Content-Type": "application/merge-patch+json"}
        return self.request("PATCH", kind, name, *subresource, content=json.dumps(changes), headers=headers)

    def delete(self, kind, *name, **options):
        """With no name, all of that kind."""
        return self.request("DELETE", kind, *name, json={"propagationPolicy": "Background"} | options)

    def command(self, *arguments):
        """The kubectl command line."""
        options = ["--kubeconfig", self.kubeconfig] if self.kubeconfig else []
        options += ["--namespace", self.namespace] if self.namespace else []
        return [str(conda_bin(*KUBERNETES) / "kubectl"), "--context", self.context, *options, *arguments]

    def kubectl(self, *arguments, stdin=None):
        return _run(self.command(*arguments), stdin)

    def apply(self, *documents):
        return self.kubectl(
            "apply", "--filename=-", stdin=yaml.safe_dump_all(json.loads(json.dumps(documents)))
        )

    def helm(self, *arguments, version=4):
        options = ["--kubeconfig", self.kubeconfig] if self.kubeconfig else []
        options += ["--kube-context", self.context, "--namespace", self.namespace]
        return _run([conda_bin(HELM[version]) / "helm", *arguments, *options])


def _run(command, stdin=None):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=600)
    if done.returncode:
        raise Refused(done.stderr)
    return done.stdout
