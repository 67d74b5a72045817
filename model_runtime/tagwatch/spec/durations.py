"""Durations as people write them (`10m`, `1h30m`, `90d`), and moments in time."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema

_SECOND = 10**9
_UNITS = {"w": 604_800 * _SECOND, "d": 86_400 * _SECOND, "h": 3600 * _SECOND, "m": 60 * _SECOND}
_UNITS |= {"s": _SECOND, "ms": 10**6}
_PART = r"([0-9]+)(ms|s|m|h|d|w)"
_PATTERN = rf"^([0-9]+|({_PART})+)$"
_LONGEST = 100 * 365 * _UNITS["d"]


class Duration(NamedTuple):
    """A length of time or, written as a bare number, a count of rows for data with no times.

    Such data has its rows one second apart, so `ns` serves both.
    """

    ns: int
    counts_rows: bool = False

    @classmethod
    def parse(cls, given: Any) -> "Duration":
        if isinstance(given, Duration):
            return given
        text = str(given).replace(" ", "")
        if not re.match(_PATTERN, text):
            raise ValueError(f"{given!r} is not a duration; write it like 30s, 10m, 1h30m or 90d")
        if text.isdigit():
            duration = cls(int(text) * _SECOND, counts_rows=int(text) > 0)
        else:
            duration = cls(sum(int(count) * _UNITS[unit] for count, unit in re.findall(_PART, text)))
        if duration.ns > _LONGEST:
            raise ValueError(f"{given!r} is longer than the limit of 100 years")
        return duration

    @property
    def seconds(self) -> float:
        return self.ns / _SECOND

    def __str__(self) -> str:
        if self.counts_rows:
            return str(self.ns // _SECOND)
        text, rest = "", self.ns
        for unit in ("d", "h", "m", "s", "ms"):
            count, rest = divmod(rest, _UNITS[unit])
            text += f"{count}{unit}" if count else ""
        return text or "0s"

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        as_text = core_schema.plain_serializer_function_ser_schema(str)
        return core_schema.no_info_plain_validator_function(cls.parse, serialization=as_text)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: CoreSchema, handler: GetJsonSchemaHandler) -> Any:
        return {"x-kubernetes-int-or-string": True, "pattern": _PATTERN, "maxLength": 32}


def _longer_than_zero(duration: Duration) -> Duration:
    if not duration.ns:
        raise ValueError("should be longer than zero")
    return duration


PositiveDuration = Annotated[Duration, AfterValidator(_longer_than_zero)]


def read_moment(given: Any) -> datetime:
    try:
        moment = given if isinstance(given, datetime) else datetime.fromisoformat(str(given))
    except ValueError:
        raise ValueError(f"{given!r} is not a time; write it like 2026-01-15T00:00:00Z") from None
    if moment.tzinfo is None:
        raise ValueError(f"{given!r} has no time zone; write it like {moment.isoformat()}Z, or with +01:00")
    if not 1700 < moment.year < 2250:
        raise ValueError(f"{given!r} is outside the years 1700 to 2250")
    return moment.astimezone(UTC)


Moment = Annotated[datetime, BeforeValidator(read_moment)]


def nanoseconds(moment: datetime) -> int:
    return (moment - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1) * 1000
