"""Finding columns by name. Letter case and stray spaces do not matter, unless they tell two names apart."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from tagwatch.errors import DataError, suggestion

# Bare, as `_bare` makes them; the likeliest first.
TIME_NAMES = (
    *("timestamp", "datetime", "time", "ts", "date", "timeutc", "timestamputc", "eventtime", "epoch"),
    *("tstamp", "timestring", "zeitstempel"),
)
TAG_NAMES = (
    "tag",
    "tagname",
    "tagid",
    "sensor",
    "sensorname",
    "sensorid",
    "signal",
    "metric",
    "variable",
    "varname",
    "tagpath",
    "name",
)
VALUE_NAMES = ("value", "val", "reading", "measurement", "varvalue", "realvalue")
QUALITY_NAMES = ("quality", "qualitycode", "dataintegrity")
# Quality columns that say yes or no, as PI's Web API and WinCC's panels write them.
VERDICT_NAMES = ("good", "validity")


def fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


class Names:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._folded: dict[str, list[int]] = {}
        for index, name in enumerate(names):
            self._folded.setdefault(fold(name), []).append(index)

    def find(self, wanted: str) -> int | None:
        alike = self._folded.get(fold(wanted), [])
        if len(alike) > 1:
            alike = [index for index in alike if self.names[index].strip() == wanted.strip()] or alike
        if len(alike) > 1:
            raise DataError(f"{len(alike)} columns are named {wanted!r}; rename or remove all but one")
        return alike[0] if alike else None

    def require(self, wanted: str, field: str) -> int:
        index = self.find(wanted)
        if index is None:
            raise DataError(f"{field}: there is no column {wanted!r}; {suggestion(wanted, self.names)}")
        return index

    def usual(self, usual_names: Iterable[str], taken: Iterable[int | None] = ()) -> int | None:
        """The column that goes by the likeliest of these names."""
        others = set(taken)
        free = {_bare(name): index for index, name in enumerate(self.names) if index not in others}
        return next((free[name] for name in usual_names if name in free), None)


def unknown_tag(column: str, known: Iterable[str]) -> DataError:
    return DataError(
        f"there is no tag {column!r}; {suggestion(column, filter(str.isprintable, known))} "
        "(tagOptions.from gives a tag's name in the source)"
    )
