"""The program of a training Job. It writes each outcome to its ModelRevision as soon as it has it."""

import asyncio
import logging
import math
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import count

from tagwatch.errors import ArtifactError, InAlarm, Learning, NotEnoughData, NotFound, TagwatchError
from tagwatch.spec import Machine, MachineSpec, nanoseconds, parse
from tagwatch.store.sweep import last_served
from tagwatch.training.pipeline import Incumbent, Order, Outcome, train_orders
from tagwatch_operator.kube import UNREACHABLE, ApiError, Kube
from tagwatch_operator.pods.mounts import Mounts
from tagwatch_operator.records import Revision, RevisionStatus, now, shorten
from tagwatch_operator.resources import REVISION

_ATTEMPTS = 60  # at the API server; some five minutes
_log = logging.getLogger(__name__)


async def train(names: list[str], job: str) -> None:
    mounts = Mounts.open()

    def claim(status: RevisionStatus) -> RevisionStatus | None:
        return status.but(job=job, started_at=now()) if status.job in (None, job) else None

    async with Kube() as kube:
        claimed = await asyncio.gather(*(_update(kube, mounts.namespace, name, claim) for name in names))
        results = _results(mounts, [revision for revision in claimed if revision])
        while result := await asyncio.to_thread(next, results, None):
            await _report(kube, mounts, *result)


async def _report(kube: Kube, mounts: Mounts, revision: Revision, result: RevisionStatus) -> None:
    about = {"namespace": mounts.namespace, "fleet": mounts.fleet, "machine": revision.spec.machine}
    level = logging.WARNING if result.outcome == "Failed" else logging.INFO
    _log.log(level, result.message, extra=about | {"revision": revision.name, "reason": result.reason})
    fields = {name: getattr(result, name) for name in result.model_fields_set}
    fields |= {"message": shorten(result.message or ""), "finished_at": now()}
    await _update(kube, mounts.namespace, revision.name, lambda status: status.but(**fields))


async def _update(
    kube: Kube, namespace: str, name: str, change: Callable[[RevisionStatus], RevisionStatus | None]
) -> Revision | None:
    """None if the revision is gone, finished or not to be changed. Outlasts an API server's restart."""
    for attempt in count(1):
        try:
            resource = await kube.get(REVISION, namespace, name)
            revision = resource and Revision.read(resource)
            if (
                not resource
                or not revision
                or revision.status.outcome
                or not (status := change(revision.status))
            ):
                break
            await kube.write_status(REVISION, resource, status.document())
            return revision
        except (ApiError, *UNREACHABLE):
            if attempt == _ATTEMPTS:
                raise
            await asyncio.sleep(min(0.1 * 2**attempt, 5))
    return None


def _results(mounts: Mounts, revisions: list[Revision]) -> Iterator[tuple[Revision, RevisionStatus]]:
    orders = []
    for revision in revisions:
        try:
            if restored := _restored(mounts, revision):
                yield revision, restored
            elif revision.spec.restore_only:
                message = "training is suspended, and the store has no model of this spec"
                yield revision, RevisionStatus(outcome="Held", reason="Suspended", message=message)
            else:
                orders.append(_order(mounts, revision))
        except TagwatchError as error:
            yield revision, _failure(error)
    by_name = {revision.name: revision for revision in revisions}
    for outcome in train_orders(orders, mounts.store):
        yield by_name[outcome.order.revision], _status(outcome)


def _restored(mounts: Mounts, revision: Revision) -> RevisionStatus | None:
    """A Machine that comes back as it was takes up the model that it pins, or else last served."""
    spec = revision.spec
    if spec.trigger != "Initial":
        return None
    pin = spec.resolved.get("revision")
    pinned = pin is not None and pin in mounts.store.revisions(spec.machine)
    artifact = pin if pinned else last_served(mounts.store, spec.machine)
    try:
        model = mounts.store.load(spec.machine, artifact) if artifact else None
    except (ArtifactError, NotFound):
        return None
    if model is None or not (pinned or model.machine.training_hash == spec.training_hash):
        return None
    what = "the pinned model" if pinned else "a model of this spec"
    return RevisionStatus(
        outcome="Restored",
        reason="Restored",
        message=f"the store already had {artifact}, {what}",
        artifact=artifact,
        training_hash=model.machine.training_hash,
        trained_at=datetime.fromisoformat(model.created),
    )


def _order(mounts: Mounts, revision: Revision) -> Order:
    spec = revision.spec
    if spec.source not in mounts.sources:
        raise NotFound(f"the Fleet no longer has the source {spec.source!r}; correct spec.source.name")
    source = mounts.sources[spec.source]
    fields = {"name": spec.machine, "source": source.spec, "trainingHash": spec.training_hash}
    machine = parse(Machine, fields | {"spec": parse(MachineSpec, spec.resolved)})
    start, end = (None if moment is None else nanoseconds(moment) for moment in (spec.start, spec.end))
    return Order(machine, source, revision.name, start, end, _incumbent(mounts, revision, machine))


def _incumbent(mounts: Mounts, revision: Revision, machine: Machine) -> Incumbent | None:
    """With no baseline there is no comparison. If one of the two is damaged, the other stands in."""
    models = []
    for artifact in dict.fromkeys(filter(None, (revision.spec.incumbent, revision.spec.baseline))):
        try:
            models.append(mounts.store.load(machine.name, artifact).with_settings(machine))
        except (ArtifactError, NotFound) as error:
            _log.warning("not compared with %s: %s", artifact, error, extra={"machine": machine.name})
    return Incumbent(models[0], models[-1] if revision.spec.baseline else None) if models else None


def _status(outcome: Outcome) -> RevisionStatus:
    if outcome.model is None:
        failure = _failure(_as_learning(outcome) or outcome.error or TagwatchError("training gave no model"))
        # A machine that has stood still since its last training gives nobody anything to mend.
        scheduled = outcome.order.incumbent and outcome.order.incumbent.accepted
        return failure.but(outcome="Held") if scheduled and type(outcome.error) is NotEnoughData else failure
    verdict = outcome.verdict
    rejected = verdict is not None and not verdict["promote"]
    return RevisionStatus(
        outcome="Rejected" if rejected else "Trained",
        reason="CandidateRejected" if rejected else "Trained",
        message=verdict.get("message", verdict["reason"]) if verdict else "a model was trained",
        artifact=outcome.model.revision,
        trained_at=datetime.fromisoformat(outcome.model.created),
        verdict=verdict,
    )


def _as_learning(outcome: Outcome) -> Learning | None:
    """Too few rows since an overhaul is a wait, also with no `minHistory`."""
    order, training = outcome.order, outcome.order.machine.spec.training
    overhaul = training.not_before
    if type(outcome.error) is not NotEnoughData or overhaul is None or training.end or order.incumbent:
        return None
    if order.start is not None and order.start > nanoseconds(overhaul):
        return None  # the range is full, and waiting makes it no longer
    cause = str(outcome.error).partition("; ")[0]
    message = f"waiting for rows after training.notBefore, {overhaul:%Y-%m-%dT%H:%M:%SZ} ({cause})"
    return Learning(message, max((overhaul - now()).total_seconds(), 0))


def _failure(error: TagwatchError) -> RevisionStatus:
    status = RevisionStatus(outcome="Failed", reason=error.reason, message=str(error), retryable=error.retry)
    if isinstance(error, Learning):
        return status.but(outcome="Learning", wait_seconds=math.ceil(error.remaining_seconds))
    return status.but(outcome="Held") if isinstance(error, InAlarm) else status
