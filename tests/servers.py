"""Real servers for the tests. Each listens on one given address, and sends nothing anywhere."""

import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import httpx
import psycopg
import pytest

from tests.tools import conda_bin

POSTGRES, PROMETHEUS, SEAWEEDFS = "postgresql", "prometheus", "seaweedfs"
USER, PASSWORD = "reader", "s3cr3t pa55'w0rd"
S3_KEYS = {"AWS_ACCESS_KEY_ID": "testkeyid", "AWS_SECRET_ACCESS_KEY": "testsecretkey"}


def free_ports(count, host="127.0.0.1"):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((host, 0))).getsockname()[1] for _ in range(count)]


def debian_program(name, package):
    """For what conda-forge lacks. CI installs it, so there its absence is a failure."""
    if path := shutil.which(name):
        return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(
        f"{name} is missing: apt-get install {package}"
    )


def wait_for(probe, seconds=60, failure=lambda: ""):
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := probe():
                return result
        except (httpx.TransportError, psycopg.OperationalError):
            pass
        assert time.monotonic() < deadline, f"still waiting after {seconds} s: {failure()}"
        time.sleep(0.1)


@contextmanager
def running(command, folder, is_ready, stop=signal.SIGKILL, **options):
    log = folder / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, cwd=folder, **options)
    try:
        wait_for(lambda: process.poll() is not None or is_ready(), failure=lambda: log.read_text()[-2000:])
        assert process.poll() is None, log.read_text()[-2000:]
        yield process
    finally:
        process.send_signal(stop)
        process.wait()


def certificate(folder, host):
    """Writes server.crt and server.key, and returns the private CA that signed them."""
    folder.mkdir(parents=True, exist_ok=True)
    new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2"]
    for arguments in (
        ["-subj", "/CN=Test CA", "-keyout", "ca.key", "-out", "ca.crt", "-addext", "keyUsage=keyCertSign"],
        [
            *(
                "-subj",
                "/CN=server",
                "-keyout",
                "server.key",
                "-out",
                "server.crt",
                "-CA",
                "ca.crt",
                "-CAkey",
                "ca.key",
            ),
            *("-addext", f"subjectAltName=IP:{host}", "-addext", "basicConstraints=CA:FALSE"),
        ],
    ):
        openssl = conda_bin(POSTGRES) / "openssl"
        subprocess.run(
            [openssl, "req", "-x509", *new_key, *arguments], cwd=folder, check=True, capture_output=True
        )
    (folder / "server.key").chmod(0o600)
    return (folder / "ca.crt").read_text()


@dataclass
class Server:
    host: str
    port: int
    secret: dict  # what a Secret for this server holds
    url: str = ""

    def connect(self):
        """To PostgreSQL's database `postgres`, as its owner."""
        login = {"user": self.secret["username"], "password": self.secret["password"]}
        return psycopg.connect(host=self.host, port=self.port, dbname="postgres", autocommit=True, **login)


@contextmanager
def postgres(folder, host="127.0.0.1"):
    """With TLS and a password."""
    programs, (port,) = conda_bin(POSTGRES), free_ports(1, host)
    server = Server(host, port, {"username": USER, "password": PASSWORD, "ca.crt": certificate(folder, host)})
    # PostgreSQL refuses to run as root.
    as_user = ["unshare", "--user", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
    (folder / "password").write_text(PASSWORD)
    setup = [
        "-D",
        "data",
        "-U",
        USER,
        "--pwfile=password",
        "-A",
        "scram-sha-256",
        "-E",
        "UTF8",
        "--no-locale",
        "-N",
    ]
    subprocess.run([*as_user, programs / "initdb", *setup], cwd=folder, check=True, capture_output=True)
    (folder / "data" / "pg_hba.conf").write_text("host all all all scram-sha-256\n")
    settings = {
        "listen_addresses": host,
        "port": port,
        "unix_socket_directories": "",
        "fsync": "off",
        "ssl": "on",
        "ssl_cert_file": folder / "server.crt",
        "ssl_key_file": folder / "server.key",
    }
    command = [*as_user, programs / "postgres", "-D", "data", *(f"--{k}={v}" for k, v in settings.items())]
    with running(command, folder, lambda: server.connect().close() or True, stop=signal.SIGQUIT):
        yield server


@contextmanager
def seaweedfs(folder, host="127.0.0.1", bucket="plant"):
    """S3 with one bucket. `url` is plain HTTP, and `port` speaks TLS under the Secret's `ca.crt`."""
    names = ["master.port", "volume.port", "filer.port", "s3.port"]
    names += [f"{name}.grpc" for name in names] + ["s3.port.https"]
    ports = dict(zip(names, free_ports(len(names), host), strict=True))
    secret = S3_KEYS | {"ca.crt": certificate(folder, host)}
    key = {"accessKey": S3_KEYS["AWS_ACCESS_KEY_ID"], "secretKey": S3_KEYS["AWS_SECRET_ACCESS_KEY"]}
    identity = {"name": "test", "credentials": [key], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    options = ports | {
        "ip": host,
        "ip.bind": host,
        "s3.ip.bind": host,
        "dir": folder,
        "master.telemetry": "false",
    }
    options |= {"s3.config": "s3.json", "s3.cert.file": "server.crt", "s3.key.file": "server.key"}
    options |= {
        "s3.port.iceberg": 0,
        "master.volumeSizeLimitMB": 64,
        "volume.max": 32,
        "volume.minFreeSpace": 0,
    }
    options |= {"master.peers": "none"}
    command = [conda_bin(SEAWEEDFS) / "weed", "server", "-s3", *(f"-{k}={v}" for k, v in options.items())]
    url, filer = f"http://{host}:{ports['s3.port']}", f"http://{host}:{ports['filer.port']}"

    def is_ready():
        marker = f"{filer}/buckets/{bucket}/ready"
        return httpx.put(marker, content=b"x" * 4096).is_success and httpx.delete(marker) and httpx.get(url)

    with running(command, folder, is_ready):
        yield Server(host, ports["s3.port.https"], secret, url)


@contextmanager
def influxdb(folder):
    """With TLS, a password and a low `max-row-limit`."""
    program, (port, backup_port) = debian_program("influxd", "influxdb"), free_ports(2)
    secret = {"username": USER, "password": PASSWORD, "ca.crt": certificate(folder, "127.0.0.1")}
    (folder / "influxdb.conf").write_text(f"""
        reporting-disabled = true
        reporting-enabled = false
        bind-address = "127.0.0.1:{backup_port}"
        [meta]
        dir = "{folder}/meta"
        [data]
        dir = "{folder}/data"
        wal-dir = "{folder}/wal"
        [monitor]
        store-enabled = false
        [http]
        bind-address = "127.0.0.1:{port}"
        auth-enabled = true
        max-row-limit = 100
        https-enabled = true
        https-certificate = "server.crt"
        https-private-key = "server.key"
    """)
    server = Server("127.0.0.1", port, secret, f"https://127.0.0.1:{port}")
    with (
        client_of(server) as client,
        running([program, "-config", "influxdb.conf"], folder, lambda: client.get("/ping")),
    ):
        quoted = PASSWORD.replace("'", "\\'")
        for statement in (
            f"CREATE USER {USER} WITH PASSWORD '{quoted}' WITH ALL PRIVILEGES",
            "CREATE DATABASE plant",
        ):
            client.post("/query", data={"q": statement}).raise_for_status()
        yield server


@contextmanager
def prometheus(folder, config=None):
    """With TLS. It takes readings by remote write."""
    (port,), secret = free_ports(1), {"ca.crt": certificate(folder, "127.0.0.1")}
    tls = {"tls_server_config": {"cert_file": "server.crt", "key_file": "server.key"}}
    (folder / "web.yaml").write_text(json.dumps(tls))
    (folder / "prometheus.yml").write_text(json.dumps(config or {}))
    command = [conda_bin(PROMETHEUS) / "prometheus", f"--web.listen-address=127.0.0.1:{port}"]
    command += [
        "--web.config.file=web.yaml",
        "--web.enable-remote-write-receiver",
        "--storage.tsdb.retention.time=100y",
    ]
    server = Server("127.0.0.1", port, secret, f"https://127.0.0.1:{port}")
    with client_of(server) as client, running(command, folder, lambda: client.get("/-/ready").is_success):
        yield server


def client_of(server):
    login = (USER, PASSWORD) if "password" in server.secret else None
    trusted = ssl.create_default_context(cadata=server.secret["ca.crt"])
    return httpx.Client(base_url=server.url, auth=login, verify=trusted, timeout=30)
