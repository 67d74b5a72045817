"""The pass that gives a Fleet its accounts, claim, token and servers, and finds what it lacks."""

import secrets
from dataclasses import replace

from tagwatch_operator import layout
from tagwatch_operator.control.cache import key_of
from tagwatch_operator.control.queue import Key
from tagwatch_operator.control.state import Fleet, State
from tagwatch_operator.decisions import problems
from tagwatch_operator.kube import ApiError
from tagwatch_operator.manifests import access, serving
from tagwatch_operator.manifests.pods import Site
from tagwatch_operator.records import Problem
from tagwatch_operator.resources import (
    BUDGET,
    CLAIM,
    DEPLOYMENT,
    FLEET_LABEL,
    SECRET,
    SERVICE,
    Json,
    Kind,
    digest,
    owner_uid,
)

_IDLE_SECONDS = 60
_TROUBLED_SECONDS = 3  # Secrets and claims are not watched, or a namespace's worth would be in memory


class _Lacking(Exception):
    def __init__(self, reason: str, message: str) -> None:
        self.problem = Problem(reason, message)


async def reconcile(state: State, key: Key) -> None:
    fleet = state.fleets.get(key)
    if fleet is None:
        return
    view, generation = fleet.view, fleet.generation
    site, blocked, store = None, None, None
    sources: dict[str, Problem] = {}
    if not isinstance(view.spec, Problem):  # or else its servers go on as they are
        try:
            site = Site(state.fleet_cache.items[key], view.spec, state.image)
            store = await _claim_store(state, fleet, site)
            site, sources = await _survey(state, site)
            await _equip(state, fleet, site)
        except _Lacking as lacking:
            site, blocked = None, lacking.problem
        except ApiError as error:
            if error.status not in (403, 422):
                raise
            site, blocked = None, problems.refusal(str(error))
    if fleet.generation != generation:
        return  # the next pass is already queued
    if (view.blocked, view.sources) != (blocked, sources):
        view.blocked, view.sources = blocked, sources
        state.wake_machines(key)
    view.store = store
    fleet.site, fleet.equipped = site, generation
    state.seen(fleet, "equipment")
    state.queues["servers"].add(key)
    state.queues["jobs"].add(key)
    troubled = blocked or store or sources or not view.servers
    state.queues["equipment"].add(key, _TROUBLED_SECONDS if troubled else _IDLE_SECONDS)


async def _claim_store(state: State, fleet: Fleet, site: Site) -> Problem | None:
    """A claim that cannot grow or change its class still holds the models, so it stops nothing."""
    if claim := access.store_claim(site):
        try:
            await _ensure(state, fleet, CLAIM, claim)
        except ApiError as error:
            if error.status not in (403, 422) or not await state.kube.get(CLAIM, *key_of(claim)):
                raise
            return problems.unchanged_claim(claim["metadata"]["name"], str(error))
    return None


async def _survey(state: State, site: Site) -> tuple[Site, dict[str, Problem]]:
    """A source that lacks something stops only its own machines."""
    one_node = await _binds_to_node(state, site, site.store_claim, "store.volume.claimName")
    if bucket := site.spec.store.s3:
        await _require_secret(state, site, bucket.secret_name, "store.s3")
    await _require_secret(state, site, site.spec.serving.token_secret_name, "serving.tokenSecretName")
    lacking = {}
    for source in site.spec.sources:
        try:
            await _require_secret(state, site, source.secret_name, f"source {source.name}")
            one_node |= await _binds_to_node(state, site, layout.claim_of(source), f"source {source.name}")
        except _Lacking as error:
            lacking[source.name] = error.problem
    return replace(site, one_node=one_node, unmounted=frozenset(lacking)), lacking


async def _binds_to_node(state: State, site: Site, name: str | None, field: str) -> bool:
    if name is None:
        return False
    claim = await state.kube.get(CLAIM, site.namespace, name)
    if claim is None or "deletionTimestamp" in claim["metadata"]:
        raise _Lacking(
            "ClaimNotFound", f"there is no volume claim {name!r}; make it, or correct the Fleet's {field}"
        )
    modes = set(claim["spec"]["accessModes"])
    if "ReadWriteOncePod" in modes:
        message = f"servers and trainers cannot share the ReadWriteOncePod claim {name!r}; use ReadWriteOnce"
        raise _Lacking("ClaimNotShared", message)
    return modes == {"ReadWriteOnce"}


async def _require_secret(state: State, site: Site, name: str | None, field: str) -> None:
    if name and not await state.kube.get(SECRET, site.namespace, name, only_metadata=True):
        raise _Lacking(
            "SecretNotFound", f"there is no Secret {name!r}; make it, or correct the Fleet's {field}"
        )


async def _equip(state: State, fleet: Fleet, site: Site) -> None:
    kube = state.kube
    for kind, manifest in access.accounts(site):
        await _ensure(state, fleet, kind, manifest)
    if not await kube.get(SECRET, site.namespace, site.token_secret, only_metadata=True):
        await kube.create(SECRET, serving.token_secret(site, secrets.token_urlsafe(32)))
    await _ensure(state, fleet, SERVICE, serving.service(site))
    await _ensure(state, fleet, DEPLOYMENT, serving.deployment(site))
    budget = serving.budget(site)
    if serving.wants_budget(site):
        await _ensure(state, fleet, BUDGET, budget)
    elif (live := await kube.get(BUDGET, *key_of(budget))) and owner_uid(live) == fleet.uid:
        await kube.delete(BUDGET, live)


async def _ensure(state: State, fleet: Fleet, kind: Kind, wanted: Json) -> None:
    """Apply the object, unless neither it nor the wish has changed since the last time."""
    name = wanted["metadata"]["name"]

    def fingerprint(live: Json) -> str:
        metadata = live["metadata"]
        return digest(wanted, metadata["uid"], metadata.get("generation") or metadata["resourceVersion"])

    if live := await state.kube.get(kind, *key_of(wanted)):
        if live["metadata"].get("labels", {}).get(FLEET_LABEL) != fleet.key[1]:
            message = f"the {kind.name} {name!r} is not Tagwatch's; remove it, or give the Fleet another name"
            raise _Lacking("NameTaken", message)
        if owner_uid(live) is None:
            # Orphaned or restored from a backup. To change its owner would need the right to delete it.
            wanted["metadata"].pop("ownerReferences", None)
        elif owner_uid(live) != fleet.uid:
            raise _Lacking("Progressing", f"an earlier Fleet's {kind.name} {name!r} is still being deleted")
        if fleet.applied.get((kind.name, name)) == fingerprint(live):
            return
    fleet.applied[kind.name, name] = fingerprint(await state.kube.apply(kind, wanted))
