"""The `training` section of a Machine."""

from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from cronsim import CronSim, CronSimError
from pydantic import Field, field_validator, model_validator

from tagwatch.spec.base import NoRetrain, Spec, Text
from tagwatch.spec.durations import Duration, Moment, PositiveDuration, nanoseconds


class Period(Spec):
    rules = (("self.start < self.end", "start must come before end"),)

    start: Moment = Field(description="The period's first moment.")
    end: Moment = Field(description="The first moment after the period.")

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.start >= self.end:
            raise ValueError("start must come before end")
        return self


class Training(Spec):
    rules = (
        ("!has(self.start) || !has(self.lookback)", "start and lookback are both set; keep one"),
        ("!has(self.start) || !has(self.end) || self.start < self.end", "start must come before end"),
    )

    start: Moment | None = Field(None, description="The first moment to train on.")
    end: Moment | None = Field(None, description="The first moment after the training rows.")
    lookback: PositiveDuration | None = Field(
        None, description="Train on this much history, counted back from `end` or else from now."
    )
    not_before: Moment | None = Field(None, description="The last overhaul: a new normal starts here.")
    exclude: list[Period] = Field(
        [], max_length=256, description="Periods to leave out, such as known faults."
    )
    seed: int = Field(0, ge=0, le=2**31 - 1, description="The same seed and rows give the same model.")
    min_history: Annotated[Duration | None, NoRetrain] = Field(
        None, description="Running time needed before the first training; until then the machine is learning."
    )
    schedule: Annotated[Text | None, NoRetrain] = Field(
        None, description="When to retrain, as cron in UTC. Empty turns the Fleet's schedule off."
    )
    promotion: Annotated[Literal["automatic", "manual"], NoRetrain] = Field(
        "automatic",
        description="Whether a candidate that passes its comparison takes over by itself, or waits to be "
        "named in `revision`. A model for a changed spec always takes over.",
    )

    @field_validator("schedule")
    @classmethod
    def _check_schedule(cls, schedule: str | None) -> str | None:
        if not schedule:
            return schedule  # a Machine turns its Fleet's schedule off with ""
        try:
            times = CronSim(schedule, datetime.now(UTC))
            next(times), next(times)
        except (CronSimError, StopIteration):
            raise ValueError(
                f"{schedule!r} is not a schedule; write minute, hour, day, month, weekday, like '0 3 * * 0'"
            ) from None
        return schedule

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.start and self.lookback:
            raise ValueError("start and lookback are both set; keep one")
        if self.start and self.end and self.start >= self.end:
            raise ValueError("start must come before end")
        return self

    @model_validator(mode="after")
    def _check_history_fits(self) -> Self:
        """History is counted within the range, so a machine that needs more would learn for ever."""
        need, lookback = self.min_history, self.lookback
        comparable = need and lookback and need.counts_rows == lookback.counts_rows
        # A moving window's last row is unfinished, so it never holds its full length.
        if need and lookback and comparable and need.ns > lookback.ns - (0 if need.counts_rows else 1):
            raise ValueError(
                f"minHistory ({need}) can never be reached within lookback ({lookback}); "
                "make lookback longer, with room for stops, or minHistory shorter"
            )
        span = nanoseconds(self.end) - nanoseconds(self.start) if self.start and self.end else None
        if need and span and not need.counts_rows and need.ns > span:
            raise ValueError(f"minHistory ({need}) is longer than start to end; shorten or remove it")
        return self

    def window(self, now: int) -> tuple[int | None, int | None]:
        """The range to train on, in nanoseconds. None leaves that side to the source."""
        start = nanoseconds(self.start) if self.start else None
        end = nanoseconds(self.end) if self.end else None
        if self.lookback and not self.lookback.counts_rows:
            end = now if end is None else end
            start = end - self.lookback.ns
        return start, end
