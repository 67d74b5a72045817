"""All that the operator remembers. Any of it can be lost: it is read again from the cluster."""

from dataclasses import dataclass, field

from tagwatch.errors import SpecError
from tagwatch.spec import FleetSpec, parse
from tagwatch_operator.control import metrics
from tagwatch_operator.control.cache import Cache, key_of
from tagwatch_operator.control.queue import Key, Queue
from tagwatch_operator.decisions.view import FleetView
from tagwatch_operator.kube import Kube
from tagwatch_operator.manifests.pods import Image, Site
from tagwatch_operator.records import Problem
from tagwatch_operator.resources import FLEET, MACHINE, REVISION, Json, digest, fleet_of


@dataclass
class Fleet:
    key: Key
    uid: str
    generation: int
    view: FleetView
    site: Site | None = None  # once its accounts and claims are in place
    equipped: int = 0  # the generation whose objects have been applied
    unseen: set[str] = field(default_factory=lambda: {"equipment", "servers", "jobs"})  # passes not yet run
    applied: dict[tuple[str, str], str] = field(default_factory=dict)  # by kind and name; see `equipment`
    silent: dict[str, int] = field(default_factory=dict)  # by server pod: polls in a row that failed


class State:
    def __init__(self, kube: Kube, image: Image) -> None:
        self.kube, self.image = kube, image
        self.listed = False  # no pass runs before the first full listing
        self.fleets: dict[Key, Fleet] = {}
        self.unfinished: dict[Key, dict[str, Json]] = {}  # revisions with no outcome, by Fleet and name
        self.queues = {kind: Queue(kind) for kind in ("machine", "equipment", "servers", "jobs")}
        self.fleet_cache = Cache(kube, FLEET, lambda fleet: "", self._fleet_changed)
        self.machines = Cache(kube, MACHINE, fleet_of, self._machine_changed)
        self.revisions = Cache(
            kube, REVISION, lambda revision: revision["spec"]["machine"], self._revision_changed
        )

    def wake_machines(self, fleet: Key) -> None:
        for machine in self.machines.children(fleet):
            self.queues["machine"].add(key_of(machine))

    def seen(self, fleet: Fleet, kind: str) -> None:
        """Machines wait for each of their Fleet's passes, so that a restart writes no status on a guess."""
        if kind in fleet.unseen:
            fleet.unseen.remove(kind)
            self.wake_machines(fleet.key)

    def _fleet_changed(self, before: Json | None, after: Json | None) -> None:
        key = key_of(after or before or {})
        if after is None:
            del self.fleets[key]
            metrics.JOBS.remove(*key)
            self.wake_machines(key)
            return
        uid, generation = after["metadata"]["uid"], after["metadata"]["generation"]
        fleet = self.fleets.get(key)
        if fleet and (fleet.uid, fleet.generation) == (uid, generation):
            return
        spec: FleetSpec | Problem
        try:
            spec = parse(FleetSpec, after["spec"])
        except SpecError as error:
            spec = Problem("InvalidFleet", f"Fleet {key[1]}: {error}")
        if fleet is None or fleet.uid != uid:
            fleet = self.fleets[key] = Fleet(key, uid, generation, FleetView(spec))
        fleet.generation, fleet.site = generation, None
        fleet.view.spec, fleet.view.version = spec, digest(uid, generation)
        fleet.unseen.add("equipment")
        self.queues["equipment"].add(key)

    def _machine_changed(self, before: Json | None, after: Json | None) -> None:
        for machine in filter(None, (before, after)):
            self.queues["servers"].add((machine["metadata"]["namespace"], fleet_of(machine)), delay=1)
        if after:
            self.queues["machine"].add(key_of(after))

    def _revision_changed(self, before: Json | None, after: Json | None) -> None:
        revision = after or before or {}
        namespace, name = key_of(revision)
        fleet = namespace, fleet_of(revision)
        unfinished = self.unfinished.setdefault(fleet, {})
        was_unfinished = unfinished.pop(name, None)
        if after and "outcome" not in after.get("status", {}):
            unfinished[name] = after
            self.queues["jobs"].add(fleet, delay=1.1)  # just after the pause that closes a batch
        elif after and was_unfinished:
            metrics.count_training(fleet, after["status"])
        if not unfinished:
            del self.unfinished[fleet]
        self.queues["machine"].add((namespace, revision["spec"]["machine"]))
