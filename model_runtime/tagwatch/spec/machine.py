"""The Machine resource, as it is written and as it stands once its Fleet's defaults are applied."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from tagwatch.spec.alarm import Alarm
from tagwatch.spec.base import MAX_TAGS, Name, NoRetrain, Spec, Tag, Text
from tagwatch.spec.detectors import Detector
from tagwatch.spec.preparation import Preparation
from tagwatch.spec.sources import MachineSource, Source
from tagwatch.spec.training import Training

API_VERSION = "tagwatch.dev/v1alpha1"


class MachineSpec(Preparation):
    """Every field may be left out here, since the Fleet's `defaults` may supply it."""

    fleet: Annotated[Name, NoRetrain] = Field("default", description="The Fleet, in the same namespace.")
    vars: Annotated[dict[Tag, Text], NoRetrain] = Field(
        {}, max_length=64, description="Values for `${...}`, here and in the defaults. `${name}` is built in."
    )
    source: MachineSource = Field(default_factory=MachineSource, description="Where the readings are.")
    tags: list[Tag] = Field([], max_length=MAX_TAGS, description="The sensors that the model reads.")
    target_tags: list[Tag] = Field(
        [],
        max_length=MAX_TAGS,
        description="The sensors that can alarm; all tags if left out. The other tags only explain them.",
    )
    training: Training = Field(default_factory=Training, description="Which rows to train on, and when.")
    detector: Detector = Field(default_factory=Detector, description=Detector.__doc__)
    alarm: Annotated[Alarm, NoRetrain] = Field(
        default_factory=Alarm, description="When scores become an alarm. Changing this does not retrain."
    )
    suspend: Annotated[bool, NoRetrain] = Field(
        False, description="Start no training. The current model goes on serving."
    )
    revision: Annotated[Text | None, NoRetrain] = Field(
        None, description="Serve this ModelRevision and no other: a rollback, or a promotion by hand."
    )

    @model_validator(mode="after")
    def _check_repeats(self) -> Self:
        for field, tags in (("tags", self.tags), ("targetTags", self.target_tags)):
            if len(set(tags)) < len(tags):
                repeated = next(tag for tag in tags if tags.count(tag) > 1)
                raise ValueError(f"{field} names {repeated!r} twice; keep one")
        return self

    @property
    def targets(self) -> tuple[str, ...]:
        """The tags that have an expected value and can alarm."""
        return () if self.detector.sequence else tuple(self.target_tags or self.tags)

    @property
    def numeric_columns(self) -> tuple[str, ...]:
        """The columns of a prepared frame: the tags, then the targets that are not among them."""
        if sequence := self.detector.sequence:
            return (sequence.weight,) if sequence.weight else ()
        return tuple(dict.fromkeys(self.tags + self.target_tags))

    @property
    def target_columns(self) -> list[int]:
        """Where the targets stand in `numeric_columns`."""
        position = {tag: column for column, tag in enumerate(self.numeric_columns)}
        return [position[tag] for tag in self.targets]

    @property
    def explaining_columns(self) -> list[int]:
        """Where the tags stand that only explain the targets."""
        targets = set(self.targets)
        return [column for column, tag in enumerate(self.tags) if targets and tag not in targets]

    @property
    def text_columns(self) -> tuple[str, ...]:
        if sequence := self.detector.sequence:
            return (*self.tags, sequence.group_by) if sequence.group_by else tuple(self.tags)
        return ()


class Machine(Spec):
    """A Machine with its Fleet's defaults and its `vars` applied: all that the runtime needs."""

    name: Name
    labels: dict[str, str] = Field({})
    spec: MachineSpec
    source: Source
    training_hash: str
