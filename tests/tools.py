"""Real servers and clients for the tests, installed from conda-forge without conda or root."""

import asyncio
import hashlib
import os
from pathlib import Path

import rattler
from filelock import FileLock

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tagwatch"

KUBERNETES = ("kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16", "openssl")
NODE = ("kubernetes-node=1.34.3", "coredns=1.8.4")
HELM = {3: "kubernetes-helm=3.19.0", 4: "kubernetes-helm=4.2.0"}


def conda_bin(*specs: str) -> Path:
    """The folder that holds the programs of these packages; the first call installs them."""
    prefix = CACHE / hashlib.sha256(" ".join(sorted(specs)).encode()).hexdigest()[:10]
    finished = prefix / ".installed"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if not finished.exists():
            asyncio.run(_install(specs, prefix))
            finished.touch()
    return prefix / "bin"


async def _install(specs: tuple[str, ...], prefix: Path) -> None:
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)
