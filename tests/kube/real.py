"""A cluster with real pods: the one-node cluster of tests/cluster/run.sh, or one that the user names."""

import os
import re
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress

import httpx

from tagwatch_operator.resources import HTTP_PORT, METRICS_PORT, POD
from tests.kube import volumes
from tests.kube.client import CHART, NAMESPACE, Api, Refused
from tests.kube.plant import Plant, manifest

CONTEXT = os.environ.get("TAGWATCH_TEST_CONTEXT")
IMAGE = os.environ.get("TAGWATCH_TEST_IMAGE", "")
# These two are set only on the one-node cluster.
NODE_ADDRESS = os.environ.get("TAGWATCH_TEST_NODE")
VOLUMES = os.environ.get("TAGWATCH_TEST_VOLUMES")


class RealPlant(Plant):
    patience = 120

    @contextmanager
    def service(self, port=HTTP_PORT):
        """A client of the Fleet's Service, with the token. It stays with one pod."""
        command = self.command("port-forward", "service/tagwatch-default", f":{port}", "--address=127.0.0.1")
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as forward:
            try:
                address = re.search(r"127\.0\.0\.1:\d+", forward.stdout.readline())[0]
                headers = {"Authorization": f"Bearer {self.token()}"}
                with httpx.Client(
                    base_url=f"http://{address}", headers=headers, timeout=60, trust_env=False
                ) as client:
                    yield client
            finally:
                forward.kill()

    def metrics(self):
        return self.kubectl(
            "get",
            "--raw",
            f"/api/v1/namespaces/{self.namespace}/services/tagwatch-default:{METRICS_PORT}/proxy/metrics",
        )

    def start_shell(self, claim=None):
        """A pod called `shell` for `python`, with the claim at /data."""
        container = {
            "name": "shell",
            "image": IMAGE,
            "command": ["sleep", "3600"],
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        }
        identity = {"runAsNonRoot": True, "fsGroup": 65532, "seccompProfile": {"type": "RuntimeDefault"}}
        spec = {"containers": [container], "securityContext": identity, "terminationGracePeriodSeconds": 0}
        if claim:
            container["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
            spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]

        def created():
            with suppress(Refused):  # until the namespace has its default account
                return self.create(manifest("Pod", "shell", spec=spec))

        self.until(created)
        self.until(lambda: self.get(POD, "shell")["status"]["phase"] == "Running")

    def python(self, code, *arguments, stdin=""):
        return self.kubectl("exec", "--stdin", "shell", "--", "python", "-c", code, *arguments, stdin=stdin)

    def describe(self):
        logs = []
        for pod in self.list(POD):
            with suppress(Refused):
                logs.append(self.kubectl("logs", "--tail=15", pod["metadata"]["name"]))
        return "\n".join([super().describe(), *logs])


@contextmanager
def _provisioning(api):
    stop = threading.Event()

    def work():
        while not stop.wait(0.3):
            volumes.provision(api, VOLUMES)

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def installed():
    """The chart, in a namespace of its own that enforces `restricted`."""
    api = Api(CONTEXT)
    with ExitStack() as stack:
        if VOLUMES:
            stack.enter_context(_provisioning(api))
        system = RealPlant(api)
        stack.callback(api.delete, NAMESPACE, system.namespace)
        repository, _, tag = IMAGE.rpartition(":")
        values = f"image.repository={repository},image.tag={tag}"
        system.helm(
            "install", "tagwatch-test", CHART, "--set-string", values, "--set=crds.keep=false", "--wait"
        )
        stack.callback(system.helm, "uninstall", "tagwatch-test")
        yield system
