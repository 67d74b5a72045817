"""A cluster in miniature, in which the real decisions run on a simulated clock and may die between writes."""

import copy
from collections import Counter
from datetime import UTC, datetime, timedelta

from tagwatch.spec import FleetSpec, parse, resolve
from tagwatch_operator.decisions import batches, machine
from tagwatch_operator.decisions.view import FleetView, Served
from tagwatch_operator.records import MachineStatus, Revision, RevisionStatus
from tagwatch_operator.resources import RETRAIN_ANNOTATION, REVISIONS_ANNOTATION
from tests.kube.plant import fleet

NEVER = 10**6  # writes before the operator dies


class World:
    def __init__(self, names=("a",), **training):
        self.now = datetime(2026, 1, 1, tzinfo=UTC)
        self.view = FleetView(parse(FleetSpec, fleet(training=training)["spec"]), "1", servers={"pod": {}})
        self.machines, self.revisions, self.jobs = {}, {}, {}
        self.store = {}  # the training hash of each artifact
        self.damaged = set()
        self.fitted = Counter()
        self._serial = 0
        for name in names:
            self.recreate(name)

    def _uid(self):
        self._serial += 1
        return f"uid-{self._serial}"

    # What users and time do.

    def recreate(self, name):
        metadata = {"name": name, "uid": self._uid(), "generation": 1}
        self.machines[name] = {"metadata": metadata, "spec": {"fleet": "default"}}
        self.revisions = {key: each for key, each in self.revisions.items() if each.spec.machine != name}
        self.view.servers["pod"].pop(name, None)

    def change(self, name, training=(), **spec):
        resource = self.machines[name]
        resource["spec"] |= spec | {"training": resource["spec"].get("training", {}) | dict(training)}
        resource["metadata"]["generation"] += 1

    def request(self, name):
        self.machines[name]["metadata"]["annotations"] = {RETRAIN_ANNOTATION: self._uid()}

    def wait(self, **span):
        self.now += timedelta(**span)

    # What the operator does.

    def reconcile(self, name, writes=NEVER):
        resource = self.machines[name]
        plan = machine.plan(copy.deepcopy(resource), self.history(name), self.view, self.now)
        steps = [lambda: self.revisions.setdefault(plan.create.name, plan.create)] if plan.create else []
        steps.append(lambda: resource.update(status=plan.status.document()))
        steps += [lambda doomed=doomed: self.revisions.pop(doomed) for doomed in plan.delete]
        for step in steps[:writes]:
            step()
        return plan

    def dispatch(self, writes=NEVER):
        unfinished = [revision for revision in self.revisions.values() if not revision.status.outcome]
        jobs = [batches.Job(resource, resource["pods"]) for resource in self.jobs.values()]
        if released := batches.releases(unfinished, jobs, self.now):
            for name, status in list(released.items())[:writes]:
                self._set(name, status)
            return
        for slot, names in list(batches.batches(unfinished, jobs, self.view.spec.training, self.now).items())[
            :writes
        ]:
            assert slot not in self.live_slots()
            annotations = {REVISIONS_ANNOTATION: " ".join(names)}
            metadata = {"name": f"train-{slot}", "uid": self._uid(), "annotations": annotations}
            self.jobs[slot] = {"metadata": metadata, "pods": []}

    # What the pods do.

    def train(self, slot, outcome="Trained", finishes=NEVER, greedy=()):
        """The trainer dies after `finishes` machines, or on reaching one that is too `greedy` for memory."""
        if slot not in self.live_slots():
            return
        job = batches.Job(self.jobs[slot])
        mine = [name for name in job.revisions if name in self.revisions]
        mine = [
            name
            for name in mine
            if not self.revisions[name].status.outcome and not self.revisions[name].status.job
        ]
        for name in mine:
            self._set(name, self.revisions[name].status.but(job=job.uid))
        ending = "Complete"
        for done, name in enumerate(mine):
            if self.revisions[name].spec.machine in greedy:
                killed = {"state": {"terminated": {"reason": "OOMKilled"}}}
                job.resource["pods"] = [{"status": {"containerStatuses": [killed]}}]
            if done == finishes or job.resource["pods"]:
                ending = "Failed"
                break
            self._finish(self.revisions[name], outcome)
        job.resource["status"] = {"conditions": [{"type": ending, "status": "True"}]}

    def _finish(self, revision, outcome):
        if revision.spec.restore_only and outcome != "Failed":
            outcome = "Held"
        if outcome == "Rejected" and not revision.spec.baseline:
            outcome = "Trained"
        status = RevisionStatus(outcome=outcome, reason=outcome, message=outcome, finished_at=self.now)
        if outcome in ("Trained", "Rejected"):
            self.store[revision.name] = revision.spec.training_hash
            self.fitted[revision.name] += 1
            status = status.but(artifact=revision.name)
        self._set(revision.name, status)

    def serve(self, name, alarm=False):
        served = self.view.servers["pod"]
        held = served.get(name, Served()).artifact
        wanted = model.artifact if (model := self.status(name).model) else None
        report = (
            Served(wanted, "alarm", alarm_since=self.now.isoformat()) if alarm else Served(wanted, "normal")
        )
        if wanted in self.damaged and wanted != held:
            report = report._replace(artifact=held, refused=wanted, reason="DamagedArtifact")
        served[name] = report

    def settle(self, rounds=8, **training):
        for _ in range(rounds):
            for name in self.machines:
                self.serve(name)
                self.reconcile(name)
            self.wait(seconds=3)
            self.dispatch()
            for slot in self.live_slots():
                self.train(slot, **training)

    # What can be seen.

    def status(self, name="a"):
        return MachineStatus.model_validate(self.machines[name].get("status", {}))

    def history(self, name="a"):
        return [revision for revision in self.revisions.values() if revision.spec.machine == name]

    def training_hash(self, name):
        return resolve(self.machines[name], self.view.spec).training_hash

    def live_slots(self):
        return [slot for slot, job in self.jobs.items() if "status" not in job]

    def _set(self, name, status):
        self.revisions[name] = Revision(name, self.revisions[name].spec, status)
