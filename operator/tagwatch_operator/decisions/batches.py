"""Which revisions share a Job, and what becomes of them when it dies.

A Fleet's Jobs are named by slot, from 0 to `maxJobs` - 1. The API server refuses a second Job of one name,
so the limit holds across restarts and between two operators.
"""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import groupby

from tagwatch.spec.fleet import FleetTraining
from tagwatch_operator.decisions.problems import was_out_of_memory
from tagwatch_operator.records import Problem, Revision, RevisionStatus
from tagwatch_operator.resources import REVISIONS_ANNOTATION, Json, annotation, owner_uid, true_condition

# A batch that is not full waits until arrivals have paused, but not for ever. A few machines in a quiet Fleet
# start almost at once; in a stream of them, a hiccup must not cost a pod.
_FEW = 8
_SHORT_PAUSE, _LONG_PAUSE = timedelta(seconds=1), timedelta(seconds=5)
_LONGEST_WAIT = timedelta(seconds=20)
_CRASHES_TO_FAIL = 3


@dataclass(frozen=True)
class Job:
    resource: Json
    pods: list[Json] = field(default_factory=list)

    @classmethod
    def with_pods(cls, resource: Json, pods: list[Json]) -> "Job":
        return cls(resource, [pod for pod in pods if owner_uid(pod) == resource["metadata"]["uid"]])

    @property
    def uid(self) -> str:
        return str(self.resource["metadata"]["uid"])

    @property
    def slot(self) -> int:
        return int(self.resource["metadata"]["name"].rpartition("-")[2])

    @property
    def revisions(self) -> list[str]:
        return (annotation(self.resource, REVISIONS_ANNOTATION) or "").split()

    @property
    def live(self) -> bool:
        return true_condition(self.resource, "Complete", "Failed") is None

    @property
    def started(self) -> bool:
        return any(pod["status"].get("phase") != "Pending" for pod in self.pods)


def releases(unfinished: list[Revision], jobs: list[Job], now: datetime) -> dict[str, RevisionStatus]:
    """New statuses for revisions whose Job died: a smaller group next time or, once alone, a failure."""
    live = {job.uid for job in jobs if job.live}
    failed = {job.uid: job for job in jobs if true_condition(job.resource, "Failed")}
    died_in: dict[str, str] = {}
    for revision in unfinished:
        status = revision.status
        if status.job is None:  # a Job may die before its trainer has taken anything up
            for uid, job in failed.items():
                if uid not in status.crashes and revision.name in job.revisions:
                    died_in[revision.name] = uid
        elif status.job not in live:
            died_in[revision.name] = status.job
    company = Counter(died_in.values())
    return {
        revision.name: _release(revision.status, uid, failed.get(uid), company[uid], now)
        for revision in unfinished
        if (uid := died_in.get(revision.name, ""))
    }


def _release(
    status: RevisionStatus, uid: str, job: Job | None, company: int, now: datetime
) -> RevisionStatus:
    alone = len(job.revisions) == 1 if job else status.group_size == 1
    status = status.but(job=None, crashes=[*status.crashes, uid], group_size=(company + 1) // 2)
    cause = _cause(job)
    if alone and (cause.reason != "Crashed" or len(status.crashes) >= _CRASHES_TO_FAIL):
        retryable = cause.reason != "OutOfMemory"
        return status.but(
            outcome="Failed", reason=cause.reason, message=cause.message, retryable=retryable, finished_at=now
        )
    return status


def _cause(job: Job | None) -> Problem:
    if job and any(map(was_out_of_memory, job.pods)):
        remedy = "raise the Fleet's training.resources.limits.memory, or train on fewer rows or tags"
        return Problem("OutOfMemory", f"training this machine alone ran out of memory; {remedy}")
    if job and (true_condition(job.resource, "Failed") or {}).get("reason") == "DeadlineExceeded":
        return Problem(
            "TimedOut", "training this machine alone took too long; raise the Fleet's training.timeout"
        )
    logs = f"see kubectl logs job/{job.resource['metadata']['name']}" if job else "its Job has been deleted"
    return Problem("Crashed", f"the trainer died, also with this machine alone; {logs}")


def batches(
    unfinished: list[Revision], jobs: list[Job], training: FleetTraining, now: datetime
) -> dict[int, list[str]]:
    """The revisions for each slot that can start now, lowest slot and oldest revision first."""
    live = [job for job in jobs if job.live]
    taken = {name for job in live for name in job.revisions}
    waiting = [revision for revision in unfinished if revision.name not in taken and not revision.status.job]

    def size(revision: Revision) -> int:
        return min(revision.status.group_size or training.machines_per_job, training.machines_per_job)

    groups: list[list[Revision]] = []
    waiting.sort(key=lambda revision: (size(revision), revision.spec.requested_at, revision.name))
    for limit, alike in groupby(waiting, size):
        members = list(alike)
        groups += [members[first : first + limit] for first in range(0, len(members), limit)]
    ready = [group for group in groups if len(group) == size(group[0]) or _gathered(group, live, now)]
    ready.sort(key=lambda group: group[0].spec.requested_at)
    busy = {job.slot for job in live}
    free = [slot for slot in range(training.max_jobs) if slot not in busy][
        : max(training.max_jobs - len(live), 0)
    ]
    return {slot: [revision.name for revision in group] for slot, group in zip(free, ready, strict=False)}


def _gathered(group: list[Revision], live: list[Job], now: datetime) -> bool:
    pause = _LONG_PAUSE if live or len(group) > _FEW else _SHORT_PAUSE
    return now - group[-1].spec.requested_at >= pause or now - group[0].spec.requested_at >= _LONGEST_WAIT
