"""The Machine fields that turn raw readings into rows."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from tagwatch.spec.base import MAX_TAGS, NoRetrain, Spec, Tag, Text
from tagwatch.spec.durations import Duration, PositiveDuration
from tagwatch.spec.expression import parse_expression, tags_in

Aggregation = Literal["mean", "median", "min", "max", "first", "last", "sum"]


class ValidRange(Spec):
    min: float | None = Field(None, description="The lowest believable reading.")
    max: float | None = Field(None, description="The highest believable reading.")

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min must not be above max")
        return self


class TagOptions(Spec):
    from_: Text | None = Field(None, alias="from", description="The tag's name in the source.")
    unit: Annotated[Text | None, NoRetrain] = Field(None, description="Shown beside the tag's readings.")
    valid_range: ValidRange | None = Field(None, description="Readings outside it count as missing.")
    kind: Literal["level", "counter", "angle"] = Field(
        "level",
        description="A `counter` becomes its rise per second. An `angle`, in degrees, is averaged on the "
        "circle and given from `validRange.min`, or else from 0.",
    )
    aggregation: Aggregation | None = Field(None, description="Replaces the Machine's `aggregation`.")
    hold: Duration | None = Field(None, description="Replaces the Machine's `hold`, say for a lab sample.")


class Preparation(Spec):
    tag_options: dict[Tag, TagOptions] = Field(
        {}, max_length=MAX_TAGS, description="Settings for single tags."
    )
    resolution: PositiveDuration | None = Field(
        None, description="The length of a row. Left out, a wide file's rows are used as they are."
    )
    aggregation: Aggregation = Field("mean", description="How the readings within one row are combined.")
    hold: Duration | None = Field(
        None,
        description="How long a reading stands in for missing ones. Left out: five rows of `resolution`, "
        "while some tag still reports. Set it for a source that records only changes.",
    )
    max_gap: PositiveDuration | None = Field(
        None, description="Windows and smoothing start afresh after a longer gap. Left out: ten usual steps."
    )
    running_when: Text | None = Field(None, description="An expression that is true while the machine runs.")
    settling_time: Duration | None = Field(
        None, description="The machine still counts as stopped for this long after each start."
    )

    @field_validator("running_when")
    @classmethod
    def _check_expression(cls, text: str | None) -> str | None:
        # With a variable in it, the text is checked once that has been filled in.
        if text and "${" not in text and not tags_in(parse_expression(text)):
            raise ValueError(f"{text!r} reads no tag; write it like `motor current` > 5")
        return text

    @property
    def condition_tags(self) -> tuple[str, ...]:
        """The tags that `runningWhen` reads."""
        return tags_in(parse_expression(self.running_when)) if self.running_when else ()
