"""Stands in for the kubelets, which need root: each scheduled pod runs as a local process.

The programs are the real ones, with the pod's own arguments, mounts and service account. Each listens on
a loopback address of its own.
"""

import base64
import itertools
import multiprocessing
import os
import random
import re
import shutil
import signal
import threading
import traceback
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx

from tagwatch_operator.resources import COMPONENT_LABEL, METRICS_PORT, POD, SECRET, SERVICE_ACCOUNT
from tests.kube import container, volumes
from tests.kube.client import NODE, Refused
from tests.kube.plant import manifest

_ACCOUNT = "var/run/secrets/kubernetes.io/serviceaccount"
_PRELOADED = [
    "tagwatch_operator.control.run",
    "tagwatch_operator.pods.server",
    "tagwatch_operator.pods.trainer",
]


@dataclass
class Running:
    pod: dict
    root: object
    address: str
    process: object = None
    reported: tuple = ()
    ending: bool = False
    lease: str = ""  # the Secret to which its token is bound

    @property
    def component(self):
        return self.pod["metadata"]["labels"][COMPONENT_LABEL]

    @property
    def log(self):
        return (self.root / "log").read_text()

    def resident_mb(self):
        with open(f"/proc/{self.process.pid}/status") as status:  # noqa: PTH123
            return int(re.search(r"VmRSS:\s+(\d+)", status.read())[1]) / 1024


class Nodes:
    """With `fresh`, each program starts its own interpreter. Otherwise it is forked, to save time."""

    def __init__(self, plane, *, fresh=False):
        self.plane, self.api, self.fresh = plane, plane.api, fresh
        self.volumes = plane.folder / "volumes"
        self.operator_port = plane.port  # where the operator finds the API server
        self.file_size_limit = None  # for the next trainer
        self.running = {}
        self._held, self._freezing = set(), False
        self._lock = threading.RLock()
        self._stop = threading.Event()
        network = random.SystemRandom().randrange(1, 255)  # so that two test runs can share a machine
        self._addresses = (
            f"127.{network}.{number // 250}.{number % 250 + 1}" for number in itertools.count()
        )
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(_PRELOADED)
        self._http = httpx.Client(timeout=1, trust_env=False)

    def __enter__(self):
        for name in ("node-a", "node-b", "node-c"):
            node = manifest("Node", name)
            node["metadata"]["labels"] = {"kubernetes.io/hostname": name}
            self.api.create(node)
            room = {"cpu": "16", "memory": "64Gi", "pods": "200"}
            status = {
                "capacity": room,
                "allocatable": room,
                "conditions": [{"type": "Ready", "status": "True"}],
            }
            self.api.patch(NODE, name, {"status": status}, "status")
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._stop.set()
        self._thread.join()
        for running in self.find():
            running.process.kill()

    def find(self, component=None, namespace=None):
        with self._lock:
            return [
                running
                for running in self.running.values()
                if running.process
                and running.process.is_alive()
                and component in (None, running.component)
                and namespace in (None, running.pod["metadata"]["namespace"])
            ]

    def kill(self, component, namespace=None):
        with self._lock:
            for running in self.find(component, namespace):
                running.process.kill()
                running.process.join()

    def hold(self, component):
        """No such container starts, or starts again, until it is released."""
        with self._lock:
            self._held.add(component)

    def release(self, component):
        self._held.discard(component)

    @contextmanager
    def holding(self, component):
        self.hold(component)
        try:
            yield
        finally:
            self.release(component)

    @contextmanager
    def freezing_trainers(self):
        """Trainers start, and then stand still."""
        self._freezing = True
        try:
            yield
        finally:
            with self._lock:
                self._freezing = False
                for running in self.find("trainer"):
                    os.kill(running.process.pid, signal.SIGCONT)

    def rotate_tokens(self, *pods):
        """Give each of these a new token, and revoke its old one."""
        with self._lock:
            for running in pods:
                old = running.lease
                self._issue_token(running)
                self.api.inside(running.pod["metadata"]["namespace"]).delete(SECRET, old)

    def _work(self):
        while not self._stop.wait(0.15):
            try:
                volumes.provision(self.api, self.volumes)
                pods = {
                    pod["metadata"]["uid"]: pod for pod in self.api.list(POD) if "nodeName" in pod["spec"]
                }
                with self._lock:
                    for uid in self.running.keys() - pods.keys():
                        if process := self.running.pop(uid).process:
                            process.kill()
                    for pod in pods.values():
                        with suppress(Refused):  # its namespace or account is being deleted
                            self._tend(pod)
            except (httpx.TransportError, Refused):
                pass  # the API server is restarting
            except Exception:
                traceback.print_exc()

    def _tend(self, pod):
        metadata = pod["metadata"]
        api = self.api.inside(metadata["namespace"])
        if metadata["uid"] not in self.running:
            root = self.plane.folder / "pods" / f"{metadata['namespace']}.{metadata['name']}"
            self.running[metadata["uid"]] = Running(pod, root, next(self._addresses))
        running = self.running[metadata["uid"]]
        process, once = running.process, pod["spec"]["restartPolicy"] == "Never"
        if process and process.is_alive():
            if "deletionTimestamp" in metadata and not running.ending:
                running.ending = True
                process.terminate()
            self._report(
                api,
                running,
                "Running",
                ready=once or running.reported == ("Running", True) or self.probe(running),
            )
        elif "deletionTimestamp" in metadata:
            if pod["status"]["phase"] in ("Pending", "Running"):
                self._report(api, running, "Failed")
            api.delete(POD, metadata["name"], gracePeriodSeconds=0)
        elif process and once:
            self._report(api, running, "Failed" if process.exitcode else "Succeeded")
        else:
            if process:
                self._report(api, running, "Running")
            if running.component not in self._held and (process or self._mount(api, running)):
                self._start(running)

    def probe(self, running):
        with suppress(httpx.TransportError):
            return self._http.get(f"http://{running.address}:{METRICS_PORT}/readyz").is_success
        return False

    def _report(self, api, running, phase, ready=False):
        if running.reported != (phase, ready):
            conditions = [
                {"type": "Ready", "status": str(ready), "lastTransitionTime": "2020-01-01T00:00:00Z"}
            ]
            status = {"phase": phase, "podIP": running.address, "conditions": conditions}
            api.patch(POD, running.pod["metadata"]["name"], {"status": status}, "status")
            running.reported = (phase, ready)

    def _mount(self, api, running):
        pod, root = running.pod, running.root
        shutil.rmtree(root, ignore_errors=True)
        by_name = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
        for mount in pod["spec"]["containers"][0]["volumeMounts"]:
            volume, path = by_name[mount["name"]], root / mount["mountPath"].lstrip("/")
            path.parent.mkdir(parents=True, exist_ok=True)
            if claim := volume.get("persistentVolumeClaim"):
                path.symlink_to(volumes.folder_of(self.volumes, api.namespace, claim["claimName"]))
                continue
            path.mkdir()
            for item in volume.get("downwardAPI", {}).get("items", ()):
                (path / item["path"]).write_text(_field(pod, item))
            if "secret" in volume:
                if not (secret := api.get(SECRET, volume["secret"]["secretName"])):
                    return False
                for key, value in secret.get("data", {}).items():
                    (path / key).write_bytes(base64.b64decode(value))
        shutil.copy(self.plane.ca_file, root / _ACCOUNT / "ca.crt")
        self._issue_token(running)
        return True

    def _issue_token(self, running):
        api = self.api.inside(running.pod["metadata"]["namespace"])
        running.lease = api.create(manifest("Secret", f"lease-{os.urandom(4).hex()}"))["metadata"]["name"]
        bound = {"boundObjectRef": {"apiVersion": "v1", "kind": "Secret", "name": running.lease}}
        account = running.pod["spec"]["serviceAccountName"]
        token = api.request("POST", SERVICE_ACCOUNT, account, "token", json={"spec": bound})["status"][
            "token"
        ]
        draft = running.root / _ACCOUNT / "draft"
        draft.write_text(token)
        draft.replace(draft.with_name("token"))

    def _start(self, running):
        spec, trainer = running.pod["spec"]["containers"][0], running.component == "trainer"
        environment = {
            variable["name"]: variable.get("value") or _field(running.pod, variable["valueFrom"])
            for variable in spec.get("env", ())
        }
        port = self.operator_port if running.component == "operator" else self.plane.port
        environment |= {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(port)}
        environment["TAGWATCH_ROOT"] = str(running.root)
        arguments = spec["args"] + ([] if trainer else [f"--host={running.address}"])
        limit = None
        if trainer:
            limit, self.file_size_limit = self.file_size_limit, None
        settings = (arguments, environment, running.root / "log", limit, self.fresh)
        running.process = self._context.Process(target=container.run, args=settings)
        running.process.start()
        if trainer and self._freezing:
            os.kill(running.process.pid, signal.SIGSTOP)


def _field(pod, source):
    if "resourceFieldRef" in source:
        return "1"  # a thread count
    section, key = re.fullmatch(r"metadata\.(\w+)\['(.+)'\]", source["fieldRef"]["fieldPath"]).groups()
    return pod["metadata"][section][key]
