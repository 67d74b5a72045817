"""Times as people write them, turned into nanoseconds. What the data cannot settle is asked."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagwatch.data.numbers import as_numpy, is_text, to_numbers
from tagwatch.errors import DataError
from tagwatch.frame import SECOND, Flags, Floats, Integers
from tagwatch.spec.sources import MachineSource

NO_TIME = -(2**63)
_WEEKDAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? +"
_YEAR_AFTER_CLOCK = r"([A-Za-z]{3}) +(\d\d?) (\d\d:\d\d:\d\d(?: [A-Z]{3,5})?) (\d{4})"  # as Java and C write
LOOKS_LIKE_DATE = re.compile(
    rf"\s*(?:{_WEEKDAY})?({_YEAR_AFTER_CLOCK}|"
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}"
    r"|[A-Za-z]{3,9} \d\d?,? \d{4})($|[T ,])"
)
_UNITS = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}
_HOUR = 3600 * SECOND
_YEAR = 8766 * _HOUR
_PLAIN_YEAR_LAST = r"^\d\d[-/.]\d\d[-/.]\d{4} \d\d:\d\d(:\d\d)?$"
_YEAR_LAST = r"^(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)[-/.](?P<year>\d{4}|\d\d)\b"
_HAS_ZONE = r"\d:\d\d(:\d\d)?([.,]\d+)? ?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)$"
_ZONE_NAME = r"(?P<before>:\d\d(?:\.\d+)?(?: ?[AP]M)?) (?P<name>[A-Z]{3,5})$"
_ASK_FORMAT = "state the format in source.timeFormat, such as '%d/%m/%Y %H:%M:%S'"


class TimeReader:
    """Reads the time column of one machine's data, piece after piece."""

    def __init__(self, selection: MachineSource, look_ahead: Callable[[], Iterable[pa.Array]] = list) -> None:
        """`look_ahead` gives all of the time column, for when the first dates do not tell day from month."""
        self._format = selection.time_format
        self._day_first = selection.day_first
        self._zone = ZoneInfo(selection.timezone) if selection.timezone else None
        self._look_ahead = look_ahead
        self._newest_first = False
        # By series and night: the wall times met, the last of them, and whether the clock has gone back.
        self._repeated_hours: dict[tuple[int | None, int], tuple[set[int], int, bool]] = {}

    def read(self, column: pa.Array) -> tuple[Integers, Flags]:
        """The times, NO_TIME where unreadable, and which of them state no zone."""
        everywhere = np.ones(len(column), dtype=bool)
        if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            return _nanoseconds(column), everywhere & (getattr(column.type, "tz", None) is None)
        if self._format and "%" in self._format:
            text = pc.utf8_trim_whitespace(column.cast(pa.string()))
            return _parse(text, self._format), everywhere & ("%z" not in self._format.lower())
        if not is_text(column):
            return self._from_numbers(column)
        if not self._format and len(column):
            zone = "UTC" if re.search(_HAS_ZONE, column[0].as_py() or "") else None
            with suppress(pa.ArrowInvalid):
                iso = self._year_first(column)
                return _nanoseconds(iso.cast(pa.timestamp("ns", zone))), everywhere & (zone is None)
        text = pc.utf8_trim_whitespace(column.cast(pa.string()))
        numeric = pc.match_substring_regex(text, r"^-?\d+([.,]\d+)?([eE]\+?\d+)?$")
        with_digits = pc.sum(pc.match_substring_regex(text, r"\d")).as_py() or 0
        if self._format or 2 * (pc.sum(numeric).as_py() or 0) > with_digits:
            return self._from_numbers(pc.if_else(numeric, pc.replace_substring(text, ",", "."), None))
        return self._from_text(text)

    def read_repeated(self, column: pa.Array) -> tuple[Integers, Flags]:
        """As `read`, for a long table, which usually writes each time once for every tag."""
        if not is_text(column):
            return self.read(column)
        runs = pc.run_end_encode(column.cast(pa.string()), pa.int64())
        lengths = np.diff(as_numpy(runs.run_ends, np.int64, 0), prepend=0)
        time, local = self.read(runs.values)
        return time.repeat(lengths), local.repeat(lengths)

    def _year_first(self, text: pa.Array) -> pa.Array:
        """A short cut for columns that are all like 31.12.2026 23:59. Any other comes back as it is."""
        if not all(
            pc.all(pc.match_substring_regex(part, _PLAIN_YEAR_LAST)).as_py() for part in (text[:1], text)
        ):
            return text
        text = text.cast(pa.string())
        first, second, year, clock = (
            pc.utf8_slice_codeunits(text, *ends) for ends in ((0, 2), (3, 5), (6, 10), (10, 19))
        )
        month, day = (second, first) if self._settle_day_first(text.drop_null()) else (first, second)
        return pc.binary_join_element_wise(year, month, pc.binary_join_element_wise(day, clock, ""), "-")

    def _from_numbers(self, column: pa.Array) -> tuple[Integers, Flags]:
        numbers = to_numbers(column, ".")[0]
        known = np.abs(numbers) < 1e19
        local = np.zeros(len(column), dtype=bool)
        if not known.any():
            return np.full(len(column), NO_TIME), local
        unit = self._format = self._format or _guess_unit(numbers[known])
        if "%" in unit:
            return self.read(column)
        if unit == "excel":  # days since 1899-12-30, on the wall clock
            numbers, unit, local = _excel_milliseconds(numbers, known), "ms", ~local
        elif unit not in _UNITS:
            raise DataError(
                f"source.timeFormat: {unit!r} is none of s, ms, us, ns, excel, rows or a % pattern"
            )
        known &= np.abs(numbers) < 9e18 / _UNITS[unit]
        numbers = np.where(known, numbers, 0)
        whole = np.floor(numbers)
        # A float holds today's times to a microsecond at best; what is finer is rounding.
        fraction = (np.round((numbers - whole) * _UNITS[unit] / 1000) * 1000).astype(np.int64)
        time = whole.astype(np.int64) * _UNITS[unit] + fraction
        if unit == "ns":
            time = (time + 500) // 1000 * 1000
        return np.where(known, time, NO_TIME), local

    def _from_text(self, text: pa.Array) -> tuple[Integers, Flags]:
        """Rewrites the usual forms as ISO 8601, for one strict parser to read."""

        def rewrite(pattern: str, replacement: str) -> pa.Array:
            """Most forms are absent, and looking costs far less than replacing."""
            return pc.replace_substring_regex(text, pattern, replacement) if matches(pattern).any() else text

        def matches(pattern: str) -> Flags:
            found: Flags = (
                pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)
            )
            return found

        text = rewrite("[\\s\u00a0\u202f]+", " ")
        text = rewrite(f"^{_WEEKDAY}", "")
        text = rewrite(f"^{_YEAR_AFTER_CLOCK}$", r"\2 \1 \4 \3")
        if (year_last := matches(_YEAR_LAST)).any():
            order = r"\4-\3-\1" if self._settle_day_first(text.filter(year_last)) else r"\4-\1-\3"
            text = pc.if_else(year_last, rewrite(_YEAR_LAST + ",?", order), text)
            text = pc.if_else(year_last, rewrite(r"^([7-9]\d)-", r"19\1-"), text)
            text = pc.if_else(year_last, rewrite(r"^(\d\d)-", r"20\1-"), text)
        text = rewrite(r"^(\d{4})[/.](\d\d?)[/.]", r"\1-\2-")
        text = rewrite(r" (\d\d?)\.(\d\d)\.(\d\d)\b", r" \1:\2:\3")  # as Windows writes in Finland
        text = rewrite(r" (\d\d?)\.(\d\d)$", r" \1:\2")
        text = rewrite(r"(:\d\d),(\d)|(:\d\d:\d\d):(\d{3})", r"\1\3.\2\4")
        if matches(r"[-+]\d.* [(A-Z]|(UTC|GMT)[-+]").any():  # an offset with a name, which adds nothing
            text = rewrite(r" ?(?:UTC|GMT)([-+])(\d)\b", r"\10\2")
            text = rewrite(
                r"(:\d\d(?:\.\d+)?) ?(?:UTC|GMT)?([-+]\d\d(?::?\d\d)?)(?: [A-Z]{3,5}| \(.*\))?$", r"\1\2"
            )
        text = rewrite(r" ?(UTC|GMT)$", "Z")
        zone_names = None
        if (named := matches(r" [A-Z]{3,5}$")).any():
            zone_names = pc.struct_field(pc.extract_regex(text, _ZONE_NAME), "name")
            text = rewrite(_ZONE_NAME, r"\1")
        if (day_end := matches(r"[ T]24:00")).any():
            text = rewrite(r"([ T])24:00", r"\100:00")
        spelt_month = matches(r"[A-Za-z]{3}") & matches(LOOKS_LIKE_DATE.pattern.replace(r"\s*", "^", 1))
        spelt_month &= ~matches(r"^\d{4}-|\d ?[A-Z]{3,5}$")
        afternoon, morning = matches(r"(?i) (0?[1-9]|1[01]):.*PM$"), matches(r"(?i) 12:.*AM$")
        time = _parse(
            pc.if_else(matches(r"^\d{4}-?\d\d?-?\d"), rewrite(r"(?i) ?[AP]M$", ""), None), "ISO8601"
        )
        time = np.where(time == NO_TIME, NO_TIME, time + 12 * _HOUR * (afternoon.astype(int) - morning))
        if spelt_month.any():
            time[spelt_month] = _parse(text.filter(spelt_month), "mixed")
        time[day_end & (time != NO_TIME)] += 24 * _HOUR
        if zone_names is not None:
            for name in zone_names.filter(time != NO_TIME).drop_null().unique().to_pylist():
                rows = pc.equal(zone_names, name).fill_null(False).to_numpy(zero_copy_only=False)
                rows = rows & (time != NO_TIME)
                time[rows] -= self._offset_of(name, int(time[rows][0]))
        return time, ~(matches(_HAS_ZONE) | named)

    def _offset_of(self, name: str, wall: int) -> int:
        """CST is Chicago's, China's and Cuba's, so only the stated zone says what such a name means."""
        moment = datetime.fromtimestamp(wall // SECOND, UTC).replace(tzinfo=self._zone)
        for fold in (0, 1):
            if (meant := moment.replace(fold=fold)).tzname() == name:
                return wall // SECOND * SECOND - int(meant.timestamp()) * SECOND
        raise DataError(
            f"the time {moment:%Y-%m-%d %H:%M} is marked {name}; set source.timezone to a zone where it was "
            "called that, such as Europe/Oslo for CET and CEST"
        )

    def _settle_day_first(self, dates: pa.Array) -> bool:
        if self._day_first is None:
            self._day_first = _tells_day_first(dates)
        if self._day_first is None:
            verdicts = (_tells_day_first(column) for column in self._look_ahead())
            self._day_first = next((verdict for verdict in verdicts if verdict is not None), None)
        if self._day_first is None:
            first, _, second, _ = pc.extract_regex(dates, _YEAR_LAST).flatten()
            unclear = dates.filter(pc.not_equal(first.cast(pa.int8()), second.cast(pa.int8())))
            if len(unclear):
                raise DataError(
                    f"no date tells whether {unclear[0].as_py()!r} has the day or the month first; "
                    "set source.dayFirst to true or false"
                )
        return bool(self._day_first)

    def to_utc(self, time: Integers, local: Flags, series: int | None = None) -> Integers:
        """In the hour that autumn repeats, the order in which rows are written tells which is which."""
        if self._zone is None or not local.any():
            return time
        wall = time[local]
        summer, winter = self._localize(wall, summer=True), self._localize(wall, summer=False)
        if (summer == NO_TIME).any():
            skipped = wall[summer == NO_TIME].view("datetime64[ns]").astype("datetime64[s]")[0]
            raise DataError(
                f"{skipped} never happened in {self._zone.key}, where the clocks skip that hour; if the "
                "logger keeps winter time, set source.timezone to a fixed zone, such as Etc/GMT-1 for UTC+1"
            )
        if len(wall) > 2:
            self._newest_first = bool(np.median(np.diff(wall)) < 0)
        for row in np.flatnonzero(summer != winter):
            if self._is_second_pass(int(wall[row]), series) != self._newest_first:
                summer[row] = winter[row]
        time = time.copy()
        time[local] = summer
        return time

    def _is_second_pass(self, wall: int, series: int | None) -> bool:
        key = series, (wall + 12 * _HOUR) // (24 * _HOUR)
        seen, previous, turned = self._repeated_hours.get(key, (set(), wall, False))
        turned = turned or (wall > previous if self._newest_first else wall < previous)
        second = turned or wall in seen
        seen.add(wall)
        self._repeated_hours[key] = seen, wall, turned
        return second

    def upper_bound(self, time: int, local: bool) -> int:
        """In UTC: after `time`, and after the repeated hour if it lies in that."""
        if self._zone is None or not local:
            return time
        wall = (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=time // 1000)).replace(
            tzinfo=self._zone
        )
        early, late = sorted(int(wall.replace(fold=fold).timestamp()) + 1 for fold in (0, 1))
        return (2 * late - early) * SECOND

    def _localize(self, wall: Integers, *, summer: bool) -> Integers:
        import pandas as pd

        index = pd.DatetimeIndex(wall.view("datetime64[ns]"))
        zoned = index.tz_localize(self._zone, ambiguous=np.full(len(wall), summer), nonexistent="NaT")
        return zoned.tz_convert(None).to_numpy().view(np.int64).copy()


def unreadable_time(cell: str) -> DataError:
    return DataError(f"cannot read the time {cell!r:.60}; correct it, or {_ASK_FORMAT}")


def _nanoseconds(column: pa.Array) -> Integers:
    try:
        column = column.cast(pa.timestamp("ns", getattr(column.type, "tz", None)))
    except pa.ArrowInvalid:
        raise DataError("a time lies outside the years 1678 to 2261; remove that row") from None
    return as_numpy(column, np.int64, NO_TIME)


def _parse(text: pa.Array, form: str) -> Integers:
    import pandas as pd

    try:
        parsed = pd.to_datetime(
            text.to_pandas(), format=form, errors="coerce", utc=True, dayfirst=form == "mixed"
        )
    except (ValueError, re.error) as error:
        raise DataError(f"source.timeFormat: {error}") from None
    parsed = parsed.where(parsed.dt.year.between(1678, 2261))
    time: Integers = parsed.dt.tz_convert(None).to_numpy("datetime64[ns]").view(np.int64).copy()
    return time


def _excel_milliseconds(days: Floats, known: Flags) -> Floats:
    """Excel saves the decimals that it shows, so 00:10:00 comes out as 00:09:59.6, in the bin before."""
    days = days - 25_569
    for decimals, step in ((4, 60), (5, 1), (6, 1), (7, 1)):
        seconds = np.round(days * 86_400 / step) * step
        if np.allclose(np.round(seconds / 86_400, decimals)[known], days[known], rtol=0, atol=1e-10):
            return seconds * 1000
    return np.round(days * 86_400_000)


def _guess_unit(numbers: Floats) -> str:
    typical = float(np.median(np.abs(numbers)))
    if 30_000 < numbers.min() < 60_000:
        raise DataError(
            f"the time {numbers[0]:.10g} may count days or seconds; set source.timeFormat to excel or s"
        )
    for digits, pattern in ((8, "%Y%m%d"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")):
        if 1.97 < typical / 10 ** (digits - 1) < 2.1:
            return pattern
    unit = next((unit for unit, size in _UNITS.items() if typical * size < 9e18), "ns")
    # A small number counts seconds from the start. Windows, .NET and LabVIEW count from other years.
    if typical > 1e8 and not 1995 < (year := 1970 + typical * _UNITS[unit] / _YEAR) < 2070:
        raise DataError(
            f"the time {numbers[0]:.0f} would be in the year {year:.0f}; if it counts from 1970, set "
            "source.timeFormat to s, ms, us or ns, and otherwise export the times as dates"
        )
    return unit


def _tells_day_first(column: pa.Array) -> bool | None:
    if not is_text(column):
        return None
    parts = pc.extract_regex(pc.utf8_trim_whitespace(column), _YEAR_LAST).drop_null()
    if not len(parts):
        return None
    first, mark, second, year = parts.flatten()
    if mark[0].as_py() == "-" and len(year[0].as_py()) == 2:
        raise DataError(f"the dates may have the year first or last; {_ASK_FORMAT}")
    if mark[0].as_py() == "." or pc.max(first.cast(pa.int8())).as_py() > 12:
        return True  # no country writes month.day.year
    return False if pc.max(second.cast(pa.int8())).as_py() > 12 else None
