"""The Machine fields that turn raw readings into rows."""

from typing import Annotated

from pydantic import Field

from tagwatch.spec.base import MAX_TAGS, NoRetrain, Spec, Tag, Text
from tagwatch.spec.durations import PositiveDuration


class TagOptions(Spec):
    from_: Text | None = Field(None, alias="from", description="The tag's name in the source.")
    unit: Annotated[Text | None, NoRetrain] = Field(None, description="Shown beside the tag's readings.")


class Preparation(Spec):
    tag_options: dict[Tag, TagOptions] = Field(
        {}, max_length=MAX_TAGS, description="Settings for single tags."
    )
    resolution: PositiveDuration | None = Field(
        None, description="The length of a row. Left out, a wide file's rows are used as they are."
    )
    max_gap: PositiveDuration | None = Field(
        None, description="Windows and smoothing start afresh after a longer gap. Left out: ten usual steps."
    )
    running_when: Text | None = Field(None, description="An expression that is true while the machine runs.")

    @property
    def condition_tags(self) -> tuple[str, ...]:
        """The tags that `runningWhen` reads."""
        return ()
