"""One pass over one Machine: the revision to make, those to delete, its status and when to look again."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from tagwatch.errors import ArtifactError, NotFound, SpecError
from tagwatch.spec import Machine, nanoseconds, resolve
from tagwatch_operator.decisions import readiness, schedule
from tagwatch_operator.decisions.conditions import Summary, summarize
from tagwatch_operator.decisions.history import Due, History
from tagwatch_operator.decisions.view import FleetView, Served
from tagwatch_operator.records import (
    MachineStatus,
    OpenAlarm,
    Problem,
    Revision,
    RevisionSpec,
    RevisionStatus,
    StoredModel,
)
from tagwatch_operator.resources import RETRAIN_ANNOTATION, Json, annotation, digest, fleet_of, revision_name

_LOST = (ArtifactError.reason, NotFound.reason)
_MAX_DAMAGED = 16
_GUARDED = (
    "Scheduled",
    "Requested",
)  # the spec is unchanged, so the current model still knows what is normal


@dataclass(frozen=True)
class Plan:
    status: MachineStatus
    create: Revision | None = None
    delete: list[str] = field(default_factory=list)
    wake: datetime | None = None


def plan(resource: Json, revisions: list[Revision], fleet: FleetView, now: datetime) -> Plan:
    """`revisions` are those that this very Machine owns, in any order."""
    metadata = resource["metadata"]
    served = fleet.served(metadata["name"])
    status = _observe(MachineStatus.model_validate(resource.get("status", {})), fleet_of(resource), served)

    def stop(summary: Summary) -> Plan:
        return Plan(summarize(status, summary, metadata["generation"], now))

    if isinstance(fleet.spec, Problem):
        missing = fleet.spec.reason == "FleetNotFound"  # it may be next in the same `kubectl apply`
        return stop(Summary.waiting(fleet.spec) if missing else Summary.stuck(fleet.spec))
    try:
        machine = resolve(resource, fleet.spec)
    except SpecError as error:
        return stop(Summary.stuck(Problem(error.reason, f"{metadata['name']}: {error}")))

    revisions = sorted(revisions, key=lambda revision: (revision.spec.number, revision.name))
    if revisions and revisions[-1].spec.number > status.revisions:
        status = _record(status, revisions[-1])  # the last pass made it, and died before it wrote the status
    here = [revision for revision in revisions if revision.spec.fleet == fleet_of(resource)]
    history = History(machine, here, status.damaged)
    model = history.choose(status.model)
    status = _reschedule(status.but(model=model, revision=model.revision if model else None), machine, now)

    request = annotation(resource, RETRAIN_ANNOTATION)
    inputs = digest(metadata["generation"], fleet.version)
    requested = request not in (None, status.last_handled_retrain)
    due = history.due(model, requested=requested, scheduled=status.next_scheduled, inputs=inputs, now=now)
    guarded = due is not None and due.trigger in _GUARDED and history.fits(model)
    held = bool(due and due.at <= now and guarded and status.alarm)
    created = None
    if due and due.at <= now and not held:
        incumbent = model if guarded else None
        created = _new_revision(resource, machine, status.revisions + 1, due, inputs, incumbent, now)
        status = _reschedule(_record(status, created), machine, now)
        history = History(machine, [*here, created], status.damaged)

    status = _tally(status, history)
    summary = readiness.summary(history, model, fleet, served, held=held)
    status = summarize(status, summary, metadata["generation"], now, **readiness.trained(history, held=held))
    elsewhere = [revision.name for revision in revisions if revision.spec.fleet != fleet_of(resource)]
    surplus = history.surplus(model, fleet.spec.training.history_limit) + elsewhere
    return Plan(status, created, surplus, due.at if due and due.at > now else None)


def _observe(status: MachineStatus, fleet: str, served: list[Served]) -> MachineStatus:
    """Take in what the servers say."""
    if status.model and status.model.fleet != fleet:
        status = status.but(model=None, revision=None, damaged=[])
    states = [report.state for report in served if report.state]
    state = min(states, key=lambda state: (state != "alarm", state == "warming up"), default=None)
    damaged = status.damaged
    if model := status.model:
        if any(report.refused == model.artifact and report.reason in _LOST for report in served):
            damaged = list(dict.fromkeys([*damaged, model.artifact]))[-_MAX_DAMAGED:]
        elif served and all(report.artifact == model.artifact for report in served):
            damaged = [artifact for artifact in damaged if artifact != model.artifact]
    if model is None:  # what a server still says of a namesake is not about this Machine
        return status.but(state=None, alarm=None)
    # Only a scored row ends an alarm: a server that has just started does not know of it yet.
    alarm = None if state in ("normal", "out of range") else status.alarm
    for report in served:
        if report.alarm_since:
            since = datetime.fromisoformat(report.alarm_since)
            alarm = status.alarm or OpenAlarm(since=since, tag=report.alarm_tag)
    return status.but(state=state, alarm=alarm, damaged=damaged)


def _record(status: MachineStatus, revision: Revision) -> MachineStatus:
    """A new revision answers the request and the scheduled time that stood when it was made."""
    scheduled = status.next_scheduled
    return status.but(
        revisions=revision.spec.number,
        latest_revision=revision.name,
        last_handled_retrain=revision.spec.request or status.last_handled_retrain,
        next_scheduled=scheduled if scheduled and scheduled > revision.spec.requested_at else None,
    )


def _reschedule(status: MachineStatus, machine: Machine, now: datetime) -> MachineStatus:
    """The next time counts from now, so downtime is caught up once and a new schedule trains nothing."""
    cron = machine.spec.training.schedule
    if cron == status.schedule and status.next_scheduled:
        return status
    upcoming = schedule.next_scheduled(cron, machine.name, now) if cron else None
    return status.but(schedule=cron, next_scheduled=upcoming)


def _tally(status: MachineStatus, history: History) -> MachineStatus:
    latest = history.latest
    if latest is None:
        return status
    if latest.status.outcome is None:
        return status if latest.spec.attempt > 1 else status.but(failures=0)
    failed = history.failed and latest.status.outcome not in ("Learning", "Held")
    status = status.but(failures=latest.spec.attempt if failed else 0)
    if latest.status.outcome == "Learning" and status.model is None:
        status = status.but(state=readiness.learning_state(latest))
    return status.but(verdict=latest.status.verdict) if latest.model else status


def _new_revision(
    resource: Json,
    machine: Machine,
    number: int,
    due: Due,
    inputs: str,
    incumbent: StoredModel | None,
    now: datetime,
) -> Revision:
    start, end = (
        None if moment is None else datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=moment // 1000)
        for moment in machine.spec.training.window(nanoseconds(now.replace(microsecond=0)))
    )
    spec = RevisionSpec(
        machine=machine.name,
        fleet=fleet_of(resource),
        number=number,
        trigger=due.trigger,
        restore_only=machine.spec.suspend or None,
        attempt=due.attempt,
        requested_at=now,
        request=annotation(resource, RETRAIN_ANNOTATION),
        inputs=inputs,
        training_hash=machine.training_hash,
        source=machine.source.name,
        start=start,
        end=end,
        incumbent=incumbent.artifact if incumbent else None,
        baseline=incumbent.baseline if incumbent and due.trigger == "Scheduled" else None,
        resolved=machine.spec.document(),
    )
    return Revision(revision_name(resource, number, machine.training_hash), spec, RevisionStatus())
