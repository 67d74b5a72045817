"""A Machine's revisions: which one serves, whether another is due, and which can go."""

from dataclasses import dataclass
from datetime import datetime

from tagwatch.spec import Machine
from tagwatch_operator.decisions.schedule import next_attempt
from tagwatch_operator.records import Revision, StoredModel, Trigger

_FAILURES_KEPT = 2


@dataclass(frozen=True)
class Due:
    trigger: Trigger
    at: datetime
    attempt: int = 1


@dataclass(frozen=True)
class History:
    machine: Machine
    revisions: list[Revision]  # oldest first
    damaged: list[str]

    @property
    def latest(self) -> Revision | None:
        """The newest training of the spec as it stands."""
        return next((revision for revision in reversed(self.revisions) if self.counts(revision)), None)

    @property
    def pending(self) -> Revision | None:
        latest = self.latest
        return latest if latest and latest.status.outcome is None else None

    @property
    def failed(self) -> Revision | None:
        """The latest training, if it ended without a model that loads."""
        latest = self.latest
        if latest is None or latest.status.outcome is None:
            return None
        return latest if latest.status.artifact in (None, *self.damaged) else None

    def fits(self, model: StoredModel | None) -> bool:
        """Whether this is a sound model of the spec as it stands."""
        if model is None or model.artifact in self.damaged:
            return False
        return model.training_hash == self.machine.training_hash

    def pinned(self, serving: StoredModel | None) -> StoredModel | None:
        """A restored model also answers to its name in the store, which is that of its first revision."""
        pin = self.machine.spec.revision
        models = (serving, *(revision.model for revision in self.revisions))
        return next((model for model in models if model and pin in (model.revision, model.artifact)), None)

    def choose(self, serving: StoredModel | None) -> StoredModel | None:
        """The model to serve. The one that serves stays until there is a better one."""
        if self.machine.spec.revision:
            if pinned := self.pinned(serving):
                return pinned.but(baseline=pinned.artifact)  # a person has accepted it
            if serving:  # or else a wrong name would leave the machine unwatched
                return serving
        accepted = self._accepted()
        fitting = [model for model in accepted if self.fits(model)]
        if self.machine.spec.training.promotion == "manual" and serving:
            if self.fits(serving):
                return serving
            fitting = [model for model in fitting if model.number < serving.number] or fitting
        if serving and self.fits(serving):
            fitting.insert(0, serving)
        if fitting:
            return max(fitting, key=lambda model: model.number)
        if serving and serving.artifact not in self.damaged:
            return serving
        return accepted[-1] if accepted else serving

    def due(
        self,
        serving: StoredModel | None,
        *,
        requested: bool,
        scheduled: datetime | None,
        inputs: str,
        now: datetime,
    ) -> Due | None:
        """The next training, now or later."""
        if self.pending:
            return None
        if self.machine.spec.suspend:
            return None if serving else self._restoration(now)
        if requested:  # on a Machine that has just come back, the annotation is an old one
            return Due("Requested" if serving else "Initial", now)
        if failed := self.failed:
            trigger = "Replacement" if failed.status.artifact else failed.spec.trigger
            if failed.spec.inputs != inputs:
                return Due(trigger, now)
            return Due(trigger, next_attempt(failed), failed.spec.attempt + 1)
        if not any(map(self.fits, (serving, *self._accepted()))):
            if serving is None:
                return Due("Initial", now)
            return Due("Replacement" if serving.artifact in self.damaged else "SpecChanged", now)
        return Due("Scheduled", scheduled) if scheduled else None

    def surplus(self, serving: StoredModel | None, limit: int) -> list[str]:
        """Revisions to delete. Failed and rejected ones never push out a model to roll back to."""
        by_outcome: dict[str, list[Revision]] = {"accepted": [], "Rejected": [], "failed": [], "pending": []}
        for revision in self.revisions:
            if revision.status.outcome is None:
                by_outcome["pending"].append(revision)
            elif revision.status.artifact in (None, *self.damaged):
                by_outcome["failed"].append(revision)
            else:
                by_outcome.get(revision.status.outcome, by_outcome["accepted"]).append(revision)
        old = by_outcome["accepted"][:-limit] + by_outcome["pending"]
        old += by_outcome["Rejected"][:-_FAILURES_KEPT] + by_outcome["failed"][:-_FAILURES_KEPT]
        kept = (self.machine.spec.revision, serving and serving.revision, self.latest and self.latest.name)
        return [revision.name for revision in old if revision.name not in kept]

    def counts(self, revision: Revision) -> bool:
        """Whether it is a training of the spec as it stands. A scheduled failure ends with its schedule."""
        unscheduled = revision.spec.trigger == "Scheduled" and not self.machine.spec.training.schedule
        fruitless = revision.status.outcome is not None and revision.status.artifact is None
        return revision.spec.training_hash == self.machine.training_hash and not (unscheduled and fruitless)

    def _restoration(self, now: datetime) -> Due | None:
        """A suspended Machine trains nothing, but still looks in the store for the model that it had."""
        latest = self.latest
        if latest is None:
            return Due("Initial", now)
        if latest.spec.restore_only and latest.status.outcome == "Failed":
            return Due("Initial", next_attempt(latest), latest.spec.attempt + 1)
        return None

    def _accepted(self) -> list[StoredModel]:
        models = (revision.model for revision in self.revisions if revision.status.outcome != "Rejected")
        return [model for model in models if model and model.artifact not in self.damaged]
