"""The pass over one Machine."""

import logging
from contextlib import suppress

from tagwatch_operator.control.cache import key_of
from tagwatch_operator.control.queue import Key
from tagwatch_operator.control.state import State
from tagwatch_operator.decisions import events, problems
from tagwatch_operator.decisions.conditions import Summary, summarize
from tagwatch_operator.decisions.machine import Plan, plan
from tagwatch_operator.decisions.view import FleetView
from tagwatch_operator.kube import UNREACHABLE, ApiError
from tagwatch_operator.records import MachineStatus, Problem, Revision, now
from tagwatch_operator.resources import (
    EVENT,
    FLEET_LABEL,
    MACHINE_LABEL,
    REVISION,
    Json,
    child,
    fleet_of,
    owner_uid,
    reference,
)

_log = logging.getLogger(__name__)


async def reconcile(state: State, key: Key) -> None:
    machine = state.machines.items.get(key)
    if machine is None:
        return  # its revisions go with it, by their owner reference
    fleet_key = key[0], fleet_of(machine)
    fleet = state.fleets.get(fleet_key)
    if fleet and fleet.unseen:
        return
    before = MachineStatus.model_validate(machine.get("status", {}))
    if before.latest_revision and (key[0], before.latest_revision) not in state.revisions.items:
        await state.revisions.refresh((key[0], before.latest_revision))  # another operator may have made it

    owned = {
        revision["metadata"]["name"]: revision
        for revision in state.revisions.children(key)
        if owner_uid(revision) == machine["metadata"]["uid"]
    }
    view = fleet.view if fleet else _missing(*fleet_key)
    version = view.version
    decided = plan(machine, [Revision.read(revision) for revision in owned.values()], view, now())

    if decided.create or decided.delete:
        # A status write is refused if it rests on an old copy. These writes are not, so look first.
        await state.fleet_cache.refresh(fleet_key)
        if await state.machines.refresh(key) is not machine or state.fleets.get(fleet_key) is not fleet:
            return
        if view.version != version:
            return
    if decided.create:
        await _create(state, machine, before, decided.create)
    await _write(state, machine, before, decided.status)
    for name in decided.delete:
        await state.kube.delete(REVISION, owned[name])
        state.revisions.drop(owned[name])
    _wake(state, key, decided)


def _missing(namespace: str, name: str) -> FleetView:
    message = f"there is no Fleet {name!r} in the namespace {namespace}; apply it, or correct spec.fleet"
    return FleetView(Problem("FleetNotFound", message))


def _wake(state: State, key: Key, decided: Plan) -> None:
    if decided.wake:
        state.queues["machine"].add(key, delay=max((decided.wake - now()).total_seconds(), 0.1))


async def _create(state: State, machine: Json, before: MachineStatus, revision: Revision) -> None:
    labelled = {FLEET_LABEL: revision.spec.fleet, MACHINE_LABEL: revision.spec.machine}
    manifest = child(REVISION, machine, revision.name, labelled, spec=revision.spec.document())
    try:
        state.revisions.put(await state.kube.create(REVISION, manifest))
    except ApiError as error:
        if error.status == 409:
            await state.revisions.refresh(key_of(manifest))
        elif error.status in (403, 422):
            waiting = Summary.waiting(problems.refusal(str(error)))
            await _write(
                state, machine, before, summarize(before, waiting, machine["metadata"]["generation"], now())
            )
        raise


async def _write(state: State, machine: Json, before: MachineStatus, after: MachineStatus) -> None:
    if after == before:
        return
    await state.machines.write_status(machine, after.document())
    namespace, name = key_of(machine)
    for event in events.events(before, after):
        _log.info(event.message, extra={"namespace": namespace, "machine": name, "reason": event.reason})
        with suppress(ApiError, *UNREACHABLE):  # an Event is a courtesy; the status has the facts
            await state.kube.create(EVENT, _event(machine, event))


def _event(machine: Json, event: events.Event) -> Json:
    namespace, name = key_of(machine)
    moment = now().isoformat(timespec="seconds")
    return event._asdict() | {
        "metadata": {"namespace": namespace, "generateName": f"{name}-"},
        "involvedObject": reference(machine) | {"namespace": namespace},
        "source": {"component": "tagwatch-operator"},
        "reportingComponent": "tagwatch-operator",
        "firstTimestamp": moment,
        "lastTimestamp": moment,
        "count": 1,
    }
