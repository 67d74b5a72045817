"""Runs the operator. kopf holds the watches; its handlers only record and enqueue, and write nothing."""

import asyncio
import logging
from functools import partial
from typing import Any

import aiohttp
import kopf

from tagwatch_operator.control import equipment, jobs, machines, metrics, probes, servers
from tagwatch_operator.control.cache import Cache
from tagwatch_operator.control.state import State
from tagwatch_operator.kube import UNREACHABLE, ApiError, Kube
from tagwatch_operator.manifests.pods import Image
from tagwatch_operator.resources import COMPONENT_LABEL, DEPLOYMENT, FLEET_LABEL, JOB, METRICS_PORT, POD, Kind

_RESYNC_SECONDS = 300
_WORKERS = {"machine": 8, "equipment": 2, "servers": 4, "jobs": 2}
_log = logging.getLogger(__name__)


async def run(image: Image, namespaces: list[str], host: str | None) -> None:
    """Watches all namespaces if none is named. Returns on SIGTERM."""
    timeout = aiohttp.ClientTimeout(total=10, connect=2)
    async with Kube() as kube, aiohttp.ClientSession(timeout=timeout) as http:
        state = State(kube, image)
        runner = await probes.listen(state, host, METRICS_PORT)
        control = asyncio.create_task(_control(state, http, namespaces))
        tasks = await kopf.spawn_tasks(
            registry=_handlers(state),
            settings=_settings(),
            standalone=True,
            clusterwide=not namespaces,
            namespaces=namespaces,
        )
        await kopf.run_tasks([*tasks, control])
        await runner.cleanup()


async def _control(state: State, http: aiohttp.ClientSession, namespaces: list[str]) -> None:
    passes = {
        "machine": partial(machines.reconcile, state),
        "equipment": partial(equipment.reconcile, state),
        "servers": partial(servers.reconcile, state, http),
        "jobs": partial(jobs.reconcile, state),
    }
    await _resync(state, namespaces)
    state.listed = True
    _log.info("watching %s", ", ".join(namespaces) or "all namespaces")
    async with asyncio.TaskGroup() as workers:
        for kind, count in _WORKERS.items():
            for _ in range(count):
                workers.create_task(state.queues[kind].work(passes[kind]))
        while True:
            await asyncio.sleep(_RESYNC_SECONDS)
            await _resync(state, namespaces)


async def _resync(state: State, namespaces: list[str]) -> None:
    while True:
        try:
            for cache in (state.fleet_cache, state.machines, state.revisions):
                await cache.resync(namespaces or [None])
        except (ApiError, *UNREACHABLE) as error:
            _log.warning("the listing will be retried: %r", error)
            await asyncio.sleep(5)
        else:
            metrics.LAST_RESYNC.set_to_current_time()
            return


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True  # so that it needs no right to watch CRDs and namespaces
    settings.posting.enabled = False
    settings.watching.server_timeout = 300
    settings.watching.client_timeout = 330
    settings.watching.connect_timeout = 10
    settings.watching.reconnect_backoff = 1
    settings.watching.chunk_size = 500
    settings.networking.request_timeout = 30
    for kind in (DEPLOYMENT, JOB, POD):
        settings.watching.label_selectors[kind.api_version, kind.plural] = FLEET_LABEL
    return settings


def _handlers(state: State) -> kopf.OperatorRegistry:
    registry = kopf.OperatorRegistry()

    @kopf.on.login(registry=registry)
    async def log_in(**_: Any) -> kopf.ConnectionInfo:
        kube = state.kube
        return kopf.ConnectionInfo(
            server=kube.address, ca_path=kube.ca_file, token=kube.token_file.read_text()
        )

    def record(cache: Cache) -> None:
        @kopf.on.event(cache.kind.api_version, cache.kind.plural, registry=registry)
        async def handle(event: Any, **_: Any) -> None:
            metrics.WATCH_EVENTS.labels(cache.kind.plural).inc()
            (cache.drop if event["type"] == "DELETED" else cache.put)(event["object"])

    def enqueue(kind: Kind, passes: dict[str, str]) -> None:
        """These are never cached: a pass lists them, so that a missed event costs only time."""

        @kopf.on.event(kind.api_version, kind.plural, registry=registry)
        async def handle(labels: Any, namespace: Any, **_: Any) -> None:
            metrics.WATCH_EVENTS.labels(kind.plural).inc()
            if queue := passes.get(labels.get(COMPONENT_LABEL)):
                state.queues[queue].add((namespace, labels[FLEET_LABEL]), delay=0.1)

    for cache in (state.fleet_cache, state.machines, state.revisions):
        record(cache)
    enqueue(DEPLOYMENT, {"server": "equipment"})
    enqueue(JOB, {"trainer": "jobs"})
    enqueue(POD, {"server": "servers", "trainer": "jobs"})
    return registry
