"""Keeps a server's models in step with its Machines' statuses."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field

from tagwatch import data
from tagwatch.errors import ArtifactError, Learning, SpecError, StoreError, TagwatchError
from tagwatch.scoring.model import Model
from tagwatch.server.fleet import ServedFleet
from tagwatch.spec import Machine, resolve
from tagwatch.store.sweep import mark_served
from tagwatch_operator.pods.mounts import Mounts
from tagwatch_operator.resources import Json, ready_condition

_RETRY_SECONDS = 10
_CHUNK = 50  # loaded in one go on a thread, which keeps the cost of switching threads small
_PARALLEL = 8  # chunks at once, for a bucket's latency
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Wish:
    """All of a Machine that a server acts on, so that other changes cost nothing."""

    uid: str
    document: Json
    artifact: str | None
    waiting: tuple[str, str] | None  # why there is no model: a reason and a message

    @classmethod
    def read(cls, resource: Json, fleet: str) -> "Wish":
        metadata, model = resource["metadata"], resource.get("status", {}).get("model", {})
        artifact = model["artifact"] if model.get("fleet") == fleet else None
        ready = None if artifact else ready_condition(resource)
        kept = {"name": metadata["name"], "labels": metadata.get("labels", {})}
        document = {"metadata": kept, "spec": resource["spec"]}
        return cls(
            metadata["uid"], document, artifact, (ready["reason"], ready["message"]) if ready else None
        )


@dataclass
class _Loaded:
    machine: Machine | str
    model: Model | None = None
    source: data.Source | None = None
    problem: TagwatchError | None = None


@dataclass
class Loader:
    mounts: Mounts
    fleet: ServedFleet
    wishes: dict[str, Wish] = field(default_factory=dict)
    listed: bool = False
    _changed: set[str] = field(default_factory=set)
    _failed: set[str] = field(default_factory=set)
    _work: asyncio.Event = field(default_factory=asyncio.Event)

    def put(self, resource: Json) -> None:
        name, wish = resource["metadata"]["name"], Wish.read(resource, self.mounts.fleet)
        before = self.wishes.get(name)
        if before and before.uid != wish.uid:
            self.remove(name)  # a namesake must never be served the old model
        if before != wish:
            self.wishes[name] = wish
            self._changed.add(name)
            self._work.set()

    def remove(self, name: str) -> None:
        self.wishes.pop(name, None)
        self._failed.discard(name)
        self.fleet.remove(name)

    def keep_only(self, names: set[str]) -> None:
        """Called after each full listing."""
        for name in self.wishes.keys() - names:
            self.remove(name)
        self.listed = True
        self._work.set()

    async def run(self) -> None:
        limit = asyncio.Semaphore(_PARALLEL if self.mounts.spec.store.s3 else 1)
        retry_at = time.monotonic() + _RETRY_SECONDS
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._work.wait(), _RETRY_SECONDS)
            self._work.clear()
            if time.monotonic() >= retry_at:
                self._changed |= self._failed
                retry_at = time.monotonic() + _RETRY_SECONDS
            listed, names, self._changed = self.listed, sorted(self._changed), set()
            await asyncio.gather(
                *(self._swap(names[at : at + _CHUNK], limit) for at in range(0, len(names), _CHUNK))
            )
            if listed and not self.fleet.ready:
                self.fleet.ready = not self._store_is_down()

    def _store_is_down(self) -> bool:
        """Then this pod must not take over from one that still has the models."""
        refused = any(isinstance(served.problem, StoreError) for served in self.fleet)
        return refused and not any(served.model for served in self.fleet)

    async def _swap(self, names: list[str], limit: asyncio.Semaphore) -> None:
        async with limit:
            wishes = {name: self.wishes[name] for name in names if name in self.wishes}
            held = {name: served.model for name in wishes if (served := self.fleet.machines.get(name))}
            loaded = await asyncio.to_thread(
                lambda: {name: self._load(name, wish, held.get(name)) for name, wish in wishes.items()}
            )
        for name, result in loaded.items():
            if self.wishes.get(name) is not wishes[name]:
                continue  # it changed meanwhile, and is queued again
            failed = wishes[name].artifact is not None and result.problem is not None
            (self._failed.add if failed else self._failed.discard)(name)
            before = self.fleet.machines.get(name)
            if failed and not (before and str(before.problem) == str(result.problem)):
                _log.warning(str(result.problem), extra={"fleet": self.mounts.fleet, "machine": name})
            if failed and before and before.model:
                before.problem = result.problem  # its live scoring goes on undisturbed
            else:
                self.fleet.put(result.machine, result.model, result.source, result.problem)

    def _load(self, name: str, wish: Wish, held: Model | None) -> _Loaded:
        machine = None
        with suppress(SpecError):  # the operator reports it, and the model serves on as it was trained
            machine = resolve(wish.document, self.mounts.spec)
        if wish.artifact is None:
            reason, message = wish.waiting or ("Training", "it has no model yet; wait until it is Ready")
            return _Loaded(
                machine or name,
                problem=(Learning if reason in ("Learning", "Training") else TagwatchError)(message),
            )
        try:
            model = held if held and held.revision == wish.artifact else self._fetch(name, wish.artifact)
            model = model.with_settings(machine) if machine else model
        except Exception as error:  # no single model may take the others down
            kind = type(error) if isinstance(error, TagwatchError) else ArtifactError
            return _Loaded(machine or name, problem=kind(f"{wish.artifact}: {error}"))
        # A source can be renamed without retraining. After any other change, the old model reads as it did.
        reader = (
            machine if machine and machine.training_hash == model.machine.training_hash else model.machine
        )
        machine = machine or model.machine.model_copy(update={"labels": wish.document["metadata"]["labels"]})
        return _Loaded(machine, model, self.mounts.sources.get(reader.source.name))

    def _fetch(self, name: str, artifact: str) -> Model:
        model = self.mounts.store.load(name, artifact)
        try:
            mark_served(self.mounts.store, name, artifact, time.time())
        except StoreError as error:  # a full store stops no machine from being served
            _log.warning(str(error), extra={"fleet": self.mounts.fleet, "machine": name})
        return model
