"""The pass that asks a Fleet's servers what they serve, and writes the Fleet's status."""

import asyncio
import logging

import aiohttp
import orjson

from tagwatch_operator.control.queue import Key
from tagwatch_operator.control.state import Fleet, State
from tagwatch_operator.decisions import fleet as fleet_status
from tagwatch_operator.decisions import problems, readiness
from tagwatch_operator.decisions.view import Served
from tagwatch_operator.kube import UNREACHABLE
from tagwatch_operator.manifests import serving
from tagwatch_operator.records import FleetStatus, Problem, now
from tagwatch_operator.resources import (
    DEPLOYMENT,
    METRICS_PORT,
    POD,
    Json,
    child_name,
    ready_condition,
    selector,
    true_condition,
)

_IDLE_SECONDS = 10
_BUSY_SECONDS = 1
_PATIENCE = 3  # one slow answer must not rewrite the status of thousands of Machines
_log = logging.getLogger(__name__)


async def reconcile(state: State, http: aiohttp.ClientSession, key: Key) -> None:
    fleet = state.fleets.get(key)
    if fleet is None or "equipment" in fleet.unseen:
        return
    namespace, name = key
    equipped = fleet.equipped
    deployment = await state.kube.get(DEPLOYMENT, namespace, child_name(name, "server"))
    pods = await state.kube.find(POD, namespace, selector(name, "server"))
    ready = [
        pod for pod in pods if true_condition(pod, "Ready") and "deletionTimestamp" not in pod["metadata"]
    ]
    answers = await asyncio.gather(*(_ask(http, fleet, pod) for pod in ready))
    servers = {pod["metadata"]["uid"]: answer for pod, answer in zip(ready, answers, strict=True)}
    fleet.silent = {uid: count for uid, count in fleet.silent.items() if uid in servers}
    _update_view(state, fleet, servers, _problem(fleet, deployment, pods))
    if "servers" in fleet.unseen and 0 < max(fleet.silent.values(), default=0) < _PATIENCE:
        state.queues["servers"].add(key, _BUSY_SECONDS)
        return
    state.seen(fleet, "servers")

    conditions = [ready_condition(machine) or {} for machine in state.machines.children(key)]
    busy = fleet.silent or any(condition.get("reason") == readiness.LOADING for condition in conditions)
    state.queues["servers"].add(key, _BUSY_SECONDS if busy else _IDLE_SECONDS)
    if state.fleets.get(key) is not fleet or fleet.generation != equipped:
        return
    resource = state.fleet_cache.items[key]
    before = FleetStatus.model_validate(resource.get("status", {}))
    counted = before.but(
        machines=len(conditions),
        ready_machines=sum(condition.get("status") == "True" for condition in conditions),
        servers=len(ready),
    )
    if fleet.site:
        counted = counted.but(url=serving.url(fleet.site), token_secret=fleet.site.token_secret)
    settled = deployment is not None and fleet_status.rolled_out(deployment)
    after = fleet_status.summarized(counted, fleet.view, settled=settled, generation=equipped, now=now())
    if after != before:
        await state.fleet_cache.write_status(resource, after.document())


async def _ask(http: aiohttp.ClientSession, fleet: Fleet, pod: Json) -> dict[str, Served]:
    uid, address = pod["metadata"]["uid"], pod["status"]["podIP"]
    host = f"[{address}]" if ":" in address else address
    try:
        async with http.get(f"http://{host}:{METRICS_PORT}/served", raise_for_status=True) as response:
            machines = orjson.loads(await response.read())["machines"]
    except (*UNREACHABLE, ValueError, KeyError) as error:
        fleet.silent[uid] = fleet.silent.get(uid, 0) + 1
        if fleet.silent[uid] == _PATIENCE:
            about = {"namespace": fleet.key[0], "fleet": fleet.key[1]}
            _log.warning("the server %s does not answer: %r", pod["metadata"]["name"], error, extra=about)
        return fleet.view.servers.get(uid, {}) if fleet.silent[uid] < _PATIENCE else {}
    fleet.silent.pop(uid, None)
    return {name: Served.read(report) for name, report in machines.items()}


def _problem(fleet: Fleet, deployment: Json | None, pods: list[Json]) -> Problem | None:
    if max(fleet.silent.values(), default=0) >= _PATIENCE:
        message = f"a server does not answer the operator on port {METRICS_PORT}; check the network policies"
        return Problem(readiness.UNREACHABLE, message)
    if deployment and (failure := true_condition(deployment, "ReplicaFailure")):
        return problems.refusal(failure["message"])
    return problems.of_pods(pods, "serving")


def _update_view(
    state: State, fleet: Fleet, servers: dict[str, dict[str, Served]], problem: Problem | None
) -> None:
    view, before = fleet.view, fleet.view.servers
    if problem != view.serving or servers.keys() != before.keys():
        state.wake_machines(fleet.key)
    else:
        for uid, machines in servers.items():
            for name, _ in machines.items() ^ before[uid].items():
                state.queues["machine"].add((fleet.key[0], name))
    view.servers, view.serving = servers, problem
