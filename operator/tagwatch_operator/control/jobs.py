"""The pass that starts a Fleet's Jobs, and hands back the work of those that died."""

import logging

from tagwatch_operator.control import metrics
from tagwatch_operator.control.queue import Key
from tagwatch_operator.control.state import Fleet, State
from tagwatch_operator.decisions import problems
from tagwatch_operator.decisions.batches import Job, batches, releases
from tagwatch_operator.kube import ApiError
from tagwatch_operator.manifests import training
from tagwatch_operator.manifests.pods import Site
from tagwatch_operator.records import Problem, Revision, now
from tagwatch_operator.resources import (
    EVENT,
    JOB,
    POD,
    TEMPLATE_ANNOTATION,
    annotation,
    selector,
    true_condition,
)

_POLL_SECONDS = 1  # while there is work, so that nothing waits on a watch
_log = logging.getLogger(__name__)


async def reconcile(state: State, key: Key) -> None:
    fleet = state.fleets.get(key)
    if fleet is None or "equipment" in fleet.unseen:
        return
    # Revisions are read before Jobs, so a Job that has taken one up is in the listing unless it is gone.
    resources = dict(state.unfinished.get(key, {}))
    own = selector(key[1], "trainer")
    listed = await state.kube.find(JOB, key[0], own)
    pods = await state.kube.find(POD, key[0], own) if listed else []
    jobs = [Job.with_pods(resource, pods) for resource in listed]
    metrics.JOBS.labels(*key).set(sum(job.live for job in jobs))

    # A Job that completed has written its outcomes. If they are not here yet, the watch is behind.
    done = [job for job in jobs if true_condition(job.resource, "Complete")]
    for name in resources.keys() & {name for job in done for name in job.revisions}:
        await state.revisions.refresh((key[0], name))
    unfinished = [
        Revision.read(resource)
        for name, resource in resources.items()
        if name in state.unfinished.get(key, ())
    ]

    if released := releases(unfinished, jobs, now()):
        for name, status in released.items():
            await state.revisions.write_status(resources[name], status.document())
            about = {"namespace": key[0], "machine": resources[name]["spec"]["machine"], "revision": name}
            _log.warning("its Job died before it was trained", extra=about)
        state.queues["jobs"].add(key)
        return

    problem = None
    if site := fleet.site:
        jobs = await _withdraw(state, site, jobs, wanted=set(resources))
        startable = [revision for revision in unfinished if revision.spec.source not in site.unmounted]
        problem = await _start(state, site, startable, jobs) or await _why_waiting(state, fleet, jobs)
    if problem != fleet.view.training:
        fleet.view.training = problem
        for revision in unfinished:
            state.queues["machine"].add((key[0], revision.spec.machine))
    state.seen(fleet, "jobs")
    if unfinished or any(job.live for job in jobs):
        state.queues["jobs"].add(key, _POLL_SECONDS)


async def _withdraw(state: State, site: Site, jobs: list[Job], wanted: set[str]) -> list[Job]:
    """Delete Jobs that have not started, if the Fleet has since been mended or their work has gone."""
    template = training.template_digest(site)
    kept = []
    for job in jobs:
        outdated = annotation(job.resource, TEMPLATE_ANNOTATION) != template
        if job.live and not job.started and (outdated or not await _has_work(state, site, job, wanted)):
            await state.kube.delete(JOB, job.resource)
        else:
            kept.append(job)
    return kept


async def _has_work(state: State, site: Site, job: Job, wanted: set[str]) -> bool:
    if wanted.intersection(job.revisions):
        return True
    for name in job.revisions:  # another operator's Job may name revisions that this one has not yet seen
        revision = await state.revisions.refresh((site.namespace, name))
        if revision and "outcome" not in revision.get("status", {}):
            return True
    return False


async def _start(state: State, site: Site, unfinished: list[Revision], jobs: list[Job]) -> Problem | None:
    finished = {job.slot: job for job in jobs if not job.live}
    for slot, revisions in batches(unfinished, jobs, site.spec.training, now()).items():
        if slot in finished:  # it was kept for its logs until now
            await state.kube.delete(JOB, finished[slot].resource)
        try:
            # A conflict means that another operator is ahead. It ends this pass, whose plan is out of date.
            await state.kube.create(JOB, training.job(site, slot, revisions))
        except ApiError as error:
            if error.status not in (403, 422):
                raise
            return problems.refusal(str(error))
        about = {"namespace": site.namespace, "fleet": site.name}
        _log.info("started Job %d for %d machines", slot, len(revisions), extra=about)
    return None


async def _why_waiting(state: State, fleet: Fleet, jobs: list[Job]) -> Problem | None:
    for job in jobs:
        if not job.live or job.started:
            continue
        if job.resource["spec"].get("suspend"):
            return Problem("Queued", "the training Job is suspended, as Kueue does until it has room")
        if problem := problems.of_pods(job.pods, "training"):
            return problem
        if not job.pods:  # why the Job's controller could make none is told only in an Event
            refusals = f"involvedObject.uid={job.uid},reason=FailedCreate"
            if events := await state.kube.find(EVENT, fleet.key[0], {}, fieldSelector=refusals):
                return problems.refusal(events[0]["message"])
    return None
