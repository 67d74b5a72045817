"""The keys of a request's rows, which the reply gives back in the form that they came in."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from typing import TYPE_CHECKING

import numpy as np

from tagwatch.frame import SECOND, Array, Integers

if TYPE_CHECKING:
    import pandas as pd

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class Index:
    keys: Integers  # nanoseconds in UTC, or the rows' numbers
    timed: bool = False
    offsets: Integers | None = None  # nanoseconds ahead of UTC, where the times state a zone
    zone: str | None = None  # as Arrow names it

    @classmethod
    def numbered(cls, rows: int) -> "Index":
        return cls(np.arange(rows))

    @classmethod
    def of_text(cls, keys: list[str]) -> "Index":
        if all(key.lstrip("-").isdigit() for key in keys):
            return cls(np.array([int(key) for key in keys], dtype=np.int64))
        given = [datetime.fromisoformat(key) for key in keys]
        moments = [moment if moment.tzinfo else moment.replace(tzinfo=UTC) for moment in given]
        time = np.array([(moment - _EPOCH) // _MICROSECOND * 1000 for moment in moments], dtype=np.int64)
        if not any(moment.tzinfo for moment in given):
            return cls(time, timed=True)
        offsets = np.array([(each.utcoffset() or timedelta()) // _MICROSECOND * 1000 for each in moments])
        return cls(time, True, offsets, _suffix(int(offsets[0])) if offsets[0] else "UTC")

    @classmethod
    def of_pandas(cls, index: "pd.Index[int]", zone: str | None) -> "Index":
        import pandas as pd

        if not isinstance(index, pd.DatetimeIndex):
            return cls(index.to_numpy(np.int64))
        if index.hasnans:
            raise ValueError("a row has no time")
        wall = index.as_unit("ns").tz_localize(None).to_numpy().view(np.int64)
        if index.tz is None:
            return cls(wall, timed=True)
        time = index.as_unit("ns").tz_convert(None).to_numpy().view(np.int64)
        return cls(time, True, wall - time, zone or "UTC")

    def take(self, rows: slice | Array) -> "Index":
        return Index(
            self.keys[rows], self.timed, None if self.offsets is None else self.offsets[rows], self.zone
        )

    def as_iso(self, later: int = 0) -> list[str]:
        """Each time, or one that much later, at the offset that it was given with."""
        wall = self.keys + later if self.offsets is None else self.keys + later + self.offsets
        unit = "us" if (wall % SECOND).any() else "s"
        written = [
            text.removesuffix(".000000")
            for text in wall.view("M8[ns]").astype(f"M8[{unit}]").astype(str).tolist()
        ]
        if self.offsets is None:
            return written
        suffixes = {offset: _suffix(offset) for offset in np.unique(self.offsets).tolist()}
        return [text + suffixes[offset] for text, offset in zip(written, self.offsets.tolist(), strict=True)]

    def as_text(self) -> list[str]:
        return (
            [text.replace("T", " ") for text in self.as_iso()]
            if self.timed
            else list(map(str, self.keys.tolist()))
        )


def _suffix(offset: int) -> str:
    return _EPOCH.replace(tzinfo=timezone(offset // 1000 * _MICROSECOND)).isoformat()[19:]
