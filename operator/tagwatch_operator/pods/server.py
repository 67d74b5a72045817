"""The program of a server pod. It only reads the API, and goes on scoring without it."""

import asyncio
import logging
import socket
import time
from collections.abc import Callable
from contextlib import suppress

from tagwatch.errors import StoreError
from tagwatch.server import run
from tagwatch.server.fleet import ServedFleet
from tagwatch.store.sweep import sweep
from tagwatch_operator import layout
from tagwatch_operator.kube import UNREACHABLE, ApiError, Kube, pod_root
from tagwatch_operator.pods.loader import Loader
from tagwatch_operator.pods.mounts import Mounts
from tagwatch_operator.resources import HTTP_PORT, MACHINE, METRICS_PORT, REVISION

_TOKEN_SECONDS = 10
_DRAIN_SECONDS = 5  # for kube-proxy to stop sending requests to a pod that is about to end
_log = logging.getLogger(__name__)


async def serve(host: str) -> None:
    host = host or ("::" if socket.has_dualstack_ipv6() else "0.0.0.0")
    mounts, token = Mounts.open(), _token()
    fleet = ServedFleet(mounts.fleet, mounts.spec.serving.metric_labels)
    loader = Loader(mounts, fleet)
    async with Kube() as kube, asyncio.TaskGroup() as group:
        background = [
            group.create_task(work) for work in (_follow(kube, loader), loader.run(), _tidy(kube, mounts))
        ]
        await run.serve(
            fleet,
            host=host,
            port=HTTP_PORT,
            metrics_port=METRICS_PORT,
            token=token,
            drain_seconds=_DRAIN_SECONDS,
        )
        for task in background:
            task.cancel()


def _token() -> Callable[[], str]:
    """The kubelet replaces the file when the Secret changes, so a new token needs no restart."""
    path = pod_root() / layout.TOKEN / "token"
    token, read_at = "", -float("inf")

    def current() -> str:
        nonlocal token, read_at
        if time.monotonic() - read_at > _TOKEN_SECONDS:
            read_at = time.monotonic()
            with suppress(OSError):
                token = path.read_text().strip() or token
        return token

    if not current():
        raise SystemExit("the Secret in serving.tokenSecretName has no key `token`, or it is empty; add one")
    return current


async def _follow(kube: Kube, loader: Loader) -> None:
    mounts = loader.mounts
    own = f"spec.fleet={mounts.fleet}"
    while True:
        try:
            names, version = set(), ""
            async for page in kube.pages(MACHINE, mounts.namespace, fieldSelector=own):
                version = page["metadata"]["resourceVersion"]
                for resource in page["items"]:
                    names.add(resource["metadata"]["name"])
                    loader.put(resource)
            loader.keep_only(names)
            while True:
                async for event in kube.watch(MACHINE, mounts.namespace, version, fieldSelector=own):
                    version = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] == "DELETED":
                        loader.remove(event["object"]["metadata"]["name"])
                    elif event["type"] != "BOOKMARK":
                        loader.put(event["object"])
                await asyncio.sleep(0.5)
        except (ApiError, *UNREACHABLE, ValueError) as error:
            _log.warning("the Machines will be listed again: %r", error, extra={"fleet": mounts.fleet})
            await asyncio.sleep(2)


async def _tidy(kube: Kube, mounts: Mounts) -> None:
    grace = mounts.spec.store.grace_period.seconds
    while True:
        await asyncio.sleep(min(max(grace / 2, 1), 3600))
        try:
            keys = await asyncio.to_thread(mounts.store.blobs.keys, "")
            named = await _named(kube, mounts)
            for machine, revision in await asyncio.to_thread(
                sweep, mounts.store, keys, named, grace, time.time()
            ):
                _log.info("swept %s", revision, extra={"fleet": mounts.fleet, "machine": machine})
        except (ApiError, *UNREACHABLE, StoreError) as error:
            _log.warning("nothing was swept: %r", error, extra={"fleet": mounts.fleet})


async def _named(kube: Kube, mounts: Mounts) -> set[tuple[str, str]]:
    """Every stored model that a Machine or a ModelRevision names, from complete listings."""
    named = set()
    own = f"spec.fleet={mounts.fleet}"
    async for page in kube.pages(REVISION, mounts.namespace, fieldSelector=own):
        for revision in page["items"]:
            spec, status = revision["spec"], revision.get("status", {})
            for artifact in (revision["metadata"]["name"], status.get("artifact"), spec.get("baseline")):
                named.add((spec["machine"], artifact))
    async for page in kube.pages(MACHINE, mounts.namespace, fieldSelector=own):
        for machine in page["items"]:
            model = machine.get("status", {}).get("model", {})
            named |= {(machine["metadata"]["name"], model.get(key)) for key in ("artifact", "baseline")}
    return named
