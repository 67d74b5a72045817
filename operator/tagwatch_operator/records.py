"""What the operator and the trainer write: ModelRevisions, and every status."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from tagwatch_operator.resources import Json

MAX_MESSAGE = 600  # keeps a status under 4 kB

Trigger = Literal["Initial", "SpecChanged", "Scheduled", "Requested", "Replacement"]
Outcome = Literal["Trained", "Restored", "Rejected", "Learning", "Held", "Failed"]


def now() -> datetime:
    return datetime.now(UTC)


def shorten(message: str) -> str:
    """Cuts out the middle, since the cause stands first and the remedy last."""
    half = MAX_MESSAGE // 2
    return message if len(message) <= MAX_MESSAGE else f"{message[: half - 5]} ... {message[-half:]}"


@dataclass(frozen=True)
class Problem:
    reason: str
    message: str


class Record(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, frozen=True
    )

    def document(self) -> Json:
        fields = self.model_dump(mode="json", exclude_none=True)
        return {key: value for key, value in fields.items() if value != []}

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Condition(Record):
    type: str = Field(description="Ready, Reconciling, Stalled or Trained.")
    status: Literal["True", "False", "Unknown"] = Field(description="Whether the condition holds.")
    reason: str = Field(description="The cause, in one word.")
    message: str = Field(description="The cause and the remedy.")
    last_transition_time: datetime = Field(description="When `status` last changed.")
    observed_generation: int = Field(0, description="The generation of the spec that this describes.")


class RevisionSpec(Record):
    machine: str = Field(description="The Machine.")
    fleet: str = Field(description="The Fleet whose Jobs train this revision and whose store holds it.")
    number: int = Field(description="Counts the Machine's trainings, from 1.")
    trigger: Trigger = Field(description="Why it is trained.")
    restore_only: bool | None = Field(
        None, description="The Machine is suspended: take up a stored model, and train none."
    )
    attempt: int = Field(1, description="1, and one more for each retry.")
    requested_at: datetime = Field(description="When the operator asked for it.")
    request: str | None = Field(None, description="The Machine's `tagwatch.dev/retrain` annotation then.")
    inputs: str = Field(description="Changes with the Machine's or the Fleet's spec, which ends a back-off.")
    training_hash: str = Field(description="Covers every field that shapes the model.")
    source: str = Field(description="The Fleet's source.")
    start: datetime | None = Field(None, description="The first moment to train on.")
    end: datetime | None = Field(None, description="The first moment after the training rows.")
    incumbent: str | None = Field(None, description="The stored model whose alarm periods are left out.")
    baseline: str | None = Field(
        None, description="For a scheduled candidate: the last normal that a person accepted."
    )
    resolved: dict[str, Any] = Field({}, description="The Machine's spec, with defaults and vars applied.")


class RevisionStatus(Record):
    outcome: Outcome | None = Field(None, description="Absent until training has ended.")
    reason: str | None = Field(None, description="The cause of the outcome, in one word.")
    message: str | None = Field(None, description="The outcome, in words.")
    artifact: str | None = Field(None, description="The model's name in the store.")
    training_hash: str | None = Field(
        None, description="A restored model's own, which differs from the spec's if it was pinned."
    )
    trained_at: datetime | None = Field(None, description="When the model was trained.")
    started_at: datetime | None = Field(None, description="When a trainer took it up.")
    finished_at: datetime | None = Field(None, description="When the outcome was known.")
    retryable: bool | None = Field(None, description="Whether a retry can succeed with nothing changed.")
    wait_seconds: int | None = Field(None, description="Running time that a learning machine still lacks.")
    verdict: dict[str, Any] | None = Field(None, description="The comparison with the incumbent.")
    job: str | None = Field(None, description="The UID of the Job that has taken it up.")
    crashes: list[str] = Field([], description="The UIDs of Jobs that died without finishing it.")
    group_size: int | None = Field(None, description="The most machines that it may share a Job with.")


class StoredModel(Record):
    revision: str = Field(description="The ModelRevision.")
    number: int = Field(description="The ModelRevision's number.")
    fleet: str = Field(description="The Fleet whose store holds it.")
    artifact: str = Field(description="Its name in the store.")
    baseline: str = Field(description="The last stored model that a person accepted as normal.")
    training_hash: str = Field(description="The training hash of the spec that it was trained for.")
    trained_at: datetime | None = Field(None, description="When it was trained.")


class OpenAlarm(Record):
    since: datetime = Field(description="When the alarm began.")
    tag: str | None = Field(None, description="The tag that weighed most when it was raised.")


class Observed(Record):
    observed_generation: int = Field(-1, description="The last generation that became Ready or Stalled.")
    conditions: list[Condition] = Field([], description="Ready sums up the others.")

    def condition(self, type: str) -> Condition | None:
        return next((condition for condition in self.conditions if condition.type == type), None)


class MachineStatus(Observed):
    state: str | None = Field(
        None, description="What the servers say of the machine, such as normal or alarm."
    )
    alarm: OpenAlarm | None = Field(None, description="Present while in alarm; a stop or a gap ends none.")
    revision: str | None = Field(None, description="The ModelRevision that the servers are to serve.")
    model: StoredModel | None = Field(None, description="That revision's model.")
    revisions: int = Field(0, description="The number of the newest ModelRevision.")
    latest_revision: str | None = Field(None, description="The newest ModelRevision.")
    verdict: dict[str, Any] | None = Field(None, description="How the last candidate compared.")
    failures: int = Field(0, description="Attempts in a row that gave no model, if the last one failed.")
    damaged: list[str] = Field([], description="Stored models that a server could not load.")
    schedule: str | None = Field(None, description="The schedule from which `nextScheduled` was found.")
    next_scheduled: datetime | None = Field(None, description="When the next scheduled training is due.")
    last_handled_retrain: str | None = Field(None, description="The last `tagwatch.dev/retrain` acted on.")


class FleetStatus(Observed):
    url: str | None = Field(None, description="The API and web page, from inside the cluster.")
    token_secret: str | None = Field(None, description="The Secret whose key `token` opens the API.")
    machines: int = Field(0, description="Machines in the Fleet.")
    ready_machines: int = Field(0, description="Those that are Ready.")
    servers: int = Field(0, description="Server pods that are ready.")


@dataclass(frozen=True)
class Revision:
    name: str
    spec: RevisionSpec
    status: RevisionStatus

    @classmethod
    def read(cls, resource: Json) -> "Revision":
        status = RevisionStatus.model_validate(resource.get("status", {}))
        return cls(resource["metadata"]["name"], RevisionSpec.model_validate(resource["spec"]), status)

    @property
    def model(self) -> StoredModel | None:
        if self.status.artifact is None:
            return None
        return StoredModel(
            revision=self.name,
            number=self.spec.number,
            fleet=self.spec.fleet,
            artifact=self.status.artifact,
            baseline=self.spec.baseline or self.status.artifact,
            training_hash=self.status.training_hash or self.spec.training_hash,
            trained_at=self.status.trained_at,
        )
