"""A real etcd, kube-apiserver, controller manager and scheduler on loopback. It needs no root."""

import json
import secrets
import socket
import subprocess
from contextlib import contextmanager, suppress

import httpx

from tests.kube.client import Api, eventually
from tests.tools import KUBERNETES, conda_bin

_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class ControlPlane:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.ca_file = folder / "server.crt"
        self._bin = conda_bin(*KUBERNETES)
        self._etcd = f"http://127.0.0.1:{free_port()}"
        self._processes = {}

    def __enter__(self):
        try:
            self._write_credentials()
            self._start(
                "etcd",
                "--data-dir=etcd",
                "--unsafe-no-fsync",
                f"--listen-client-urls={self._etcd}",
                f"--advertise-client-urls={self._etcd}",
                f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
            )
            self.api = Api("test", str(self.folder / "kubeconfig"))
            self._start_api_server()
            self.start_controllers()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        for name in list(self._processes):
            self._stop(name)

    @contextmanager
    def api_server_down(self):
        self._stop("kube-apiserver")
        try:
            yield
        finally:
            self._start_api_server()
            self.start_controllers()  # or their watches would come back only after a back-off

    def audit(self):
        """Every request so far from Tagwatch's own accounts."""
        lines = (self.folder / "audit.log").read_text().split("\n")[:-1]
        return [entry for entry in map(json.loads, lines) if "objectRef" in entry]

    def _write_credentials(self):
        request = (
            "req -x509 -newkey rsa:2048 -nodes -days 2 -keyout server.key -out server.crt -subj /CN=test"
        )
        names = "-addext subjectAltName=IP:127.0.0.1 -addext keyUsage=digitalSignature,keyCertSign"
        subprocess.run(
            [self._bin / "openssl", *request.split(), *names.split()],
            cwd=self.folder,
            check=True,
            capture_output=True,
        )
        token = secrets.token_hex()
        (self.folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        (self.folder / "audit.json").write_text(json.dumps(_AUDIT_POLICY))
        cluster = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        (self.folder / "kubeconfig").touch(0o600)
        (self.folder / "kubeconfig").write_text(json.dumps(config))

    def _start_api_server(self):
        self._start(
            "kube-apiserver",
            f"--etcd-servers={self._etcd}",
            f"--secure-port={self.port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--authorization-mode=RBAC",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--disable-admission-plugins=TaintNodesByCondition",
            "--token-auth-file=tokens.csv",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=server.key",
            "--service-account-signing-key-file=server.key",
            "--audit-policy-file=audit.json",
            "--audit-log-path=audit.log",
            "--audit-log-maxsize=10000",
        )

        def ready():
            with suppress(httpx.TransportError):
                return self.api.http.get("/readyz").is_success

        eventually(ready, 120, lambda: (self.folder / "kube-apiserver.log").read_text()[-3000:])

    def start_controllers(self):
        common = ("--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0")
        self._start("kube-scheduler", *common)
        self._start(
            "kube-controller-manager",
            *common,
            # No kubelet reports on the nodes, and their pods' addresses are not valid endpoints.
            "--controllers=*,-nodelifecycle,-endpoint,-endpointslice,-endpointslicemirroring",
            "--service-account-private-key-file=server.key",
            "--flex-volume-plugin-dir=flex",
            "--kube-api-qps=500",
            "--pvclaimbinder-sync-period=1s",
        )

    def _start(self, name, *arguments):
        self._stop(name)
        with (self.folder / f"{name}.log").open("a") as log:
            self._processes[name] = subprocess.Popen(
                [self._bin / name, *arguments], cwd=self.folder, stdout=log, stderr=log
            )

    def _stop(self, name):
        if process := self._processes.pop(name, None):
            process.kill()
            process.wait()
