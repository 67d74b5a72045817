"""Believable machines as a pure function of name and time, so that history and live readings agree.

A machine has a load that cycles and wanders, and a second, weaker demand. Each tag is its own curve of the
load, plus some of that demand, of their product and of the weather, plus noise. Cycles and stops are counted
in readings, so a few thousand rows show all of a machine's behaviour at any interval.
"""

import hashlib
import re
import time as clock
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tagwatch.data.binning import check_size
from tagwatch.data.source import Access, Query, Readings, Source
from tagwatch.errors import SpecError, suggestion
from tagwatch.frame import SECOND, Array, Flags, Floats, Integers
from tagwatch.spec import sources
from tagwatch.spec.durations import nanoseconds

RUNNING = "simulated running"
DEFAULT_ROWS = 10_000  # the history given when no start is asked for
_DAY = 86_400 * SECOND
_BATCH_READINGS = 100_000
_STOP_BLOCK = 1000  # readings, within which a machine stops at most once
_AMBIENT = re.compile("ambient|outside|outdoor", re.IGNORECASE)
# Words in a tag's name, with its level at no load, its range, and its share of that level when stopped.
_KINDS = [
    (re.compile(words, re.IGNORECASE), level, span, idle)
    for words, level, span, idle in [
        ("temp", 45.0, 30.0, 0.5),
        ("current|amp", 40.0, 50.0, 0.0),
        ("vibr|accel", 1.5, 2.0, 0.02),
        ("press", 4.0, 5.0, 0.25),
        ("speed|rpm", 1500.0, 1400.0, 0.0),
        ("flow|power", 120.0, 160.0, 0.0),
        ("", 50.0, 40.0, 0.0),
    ]
]


class SimulatedSource(Source):
    running_column = RUNNING

    def __init__(self, spec: sources.Source, access: Access) -> None:
        super().__init__(spec, access)
        assert spec.simulated
        self.settings = spec.simulated

    @property
    def lateness(self) -> int:
        return super().lateness or 0

    def read(self, query: Query) -> Iterator[Readings]:
        interval = self.settings.interval.ns if self.settings.interval else query.resolution or 60 * SECOND
        stop = -(-(clock.time_ns() if query.end is None else query.end) // interval)
        rows = DEFAULT_ROWS * max((query.resolution or interval) // interval, 1)
        first = stop - rows if query.start is None else -(-query.start // interval)
        check_size(stop - first, max(len(query.tags), 1))
        known = query.tags + query.text_tags
        for fault in query.selection.faults:
            if fault.tag not in known:
                raise SpecError(
                    f"spec.source.faults: {fault.tag!r} is not a tag; {suggestion(fault.tag, known)}"
                )
        batch = _BATCH_READINGS // len(known) + 1
        for begin in range(first, stop, batch):
            ticks = np.arange(begin, min(begin + batch, stop))
            values = _readings(query, ticks, interval, self.settings.stops)
            text = [_codes(query, tag, ticks, interval) for tag in query.text_tags]
            yield Readings(ticks * interval, values, text=text)


@dataclass(frozen=True, slots=True)
class _Traits:
    """What sets one machine and its tags apart. Each array has an entry per tag."""

    key: int
    keys: Array
    level: Floats
    span: Floats
    idle: Floats
    curve: Floats  # the weights of the terms in `_terms`, by tag
    weather: Floats
    ambient: list[int]


def _identity(query: Query) -> str:
    """As in any source, `where` picks the machine. Without it, the Machine's name does."""
    return " ".join(sorted(query.selection.where.values())) or query.machine


def _key(*names: str) -> int:
    return int.from_bytes(hashlib.blake2b("\0".join(names).encode(), digest_size=7).digest(), "big")


def _bits(counters: Integers, keys: int | Array) -> Array:
    """SplitMix64: random bits that depend on the counter and the key alone."""
    mixed = counters.astype(np.uint64) * 0x9E3779B97F4A7C15 + keys
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB
    bits: Array = mixed ^ (mixed >> 31)
    return bits


def _uniform(counters: Integers, keys: int | Array) -> Floats:
    return (_bits(counters, keys) >> 11) * 2.0**-53


def _normal(counters: Integers, keys: int | Array) -> Floats:
    """The sum of eight random bytes, which is close to normal and much cheaper."""
    bits = _bits(counters, keys)
    pairs = (bits & 0x00FF00FF00FF00FF) + ((bits >> 8) & 0x00FF00FF00FF00FF)
    total: Floats = ((pairs * 0x0001000100010001) >> 48).astype(np.float64)
    return (total - 1020.0) / 209.0


def _wander(position: Floats, keys: int | Array) -> Floats:
    """Goes smoothly from one random value in 0 to 1 to the next, once per unit of position."""
    whole = np.floor(position)
    part, knots = position - whole, whole.astype(np.int64)
    before, after = _uniform(np.stack((knots, knots + 1)), keys)
    smooth: Floats = before + (after - before) * part * part * (3 - 2 * part)
    return smooth


@lru_cache(maxsize=16_384)
def _traits(machine: str, tags: tuple[str, ...]) -> _Traits:
    keys = np.array([_key(machine, tag) for tag in tags], dtype=np.uint64)
    draws = _uniform(np.arange(-6, 0)[:, None], keys)
    kinds = [next(kind[1:] for kind in _KINDS if kind[0].search(tag)) for tag in tags]
    level, span, idle = np.array(kinds).reshape(-1, 3).T
    # Straight, square, saturating, and a hump that is not monotonic at all.
    shapes = np.array([[1, 0, 0], [0, 1, 0], [2, -1, 0], [3.4, -3, 0], [0.3, 0, 0.7]])
    curve = np.vstack([shapes[(draws[0] * len(shapes)).astype(int)].T, (draws[1:3] - 0.5) * 0.3])
    ambient = [column for column, tag in enumerate(tags) if _AMBIENT.search(tag)]
    warmed = np.array(["temp" in tag.lower() for tag in tags])
    weather = np.where(warmed, 0.01 + 0.01 * draws[3], 0.003 * (draws[3] - 0.5))
    level, span = level * (0.8 + 0.4 * draws[4]), span * (0.8 + 0.4 * draws[5])
    return _Traits(_key(machine), keys, level, span, level * idle, curve, weather, ambient)


def _terms(ticks: Integers, key: int) -> Floats:
    keys = np.array([key, key + 1, key + 2], dtype=np.uint64)
    slow, quick, demand = _wander(ticks[:, None] / np.array([41.0, 11.0, 29.0]), keys).T
    cycle = 0.5 + 0.5 * np.sin((ticks + key % 144) % 144 * (2 * np.pi / 144))
    load = 0.35 * cycle + 0.45 * slow + 0.2 * quick
    return np.array([load, load * load, load * load * load, demand, load * demand])


def _curves(terms: Floats, curve: Floats) -> Floats:
    """Not a matrix product, whose rounding would depend on how many rows are asked for."""
    shares: Floats = (terms[:, :, None] * curve[:, None, :]).sum(axis=0)
    return shares


def _outdoors(time: Integers, key: int) -> Floats:
    """Degrees Celsius, coldest on January nights."""
    days = time / _DAY
    seasons = -9 * np.cos((days - 20) * (2 * np.pi / 365.2425))
    degrees: Floats = (
        12 + seasons - 3.5 * np.cos((days - 0.15) * 2 * np.pi) + 6 * (_wander(days / 3, key + 3) - 0.5)
    )
    return degrees


def _stopped(ticks: Integers, key: int) -> Flags:
    block, place = np.divmod(ticks + key % _STOP_BLOCK, _STOP_BLOCK)
    chance, begin, length = _uniform(block, np.array([[key + 4], [key + 5], [key + 6]], dtype=np.uint64))
    since = place - begin * (_STOP_BLOCK - 60)
    stopped: Flags = (chance < 0.6) & (since >= 0) & (since < 15 + 45 * length)
    return stopped


def _during(fault: sources.Fault, time: Integers) -> Flags:
    active = time >= nanoseconds(fault.start)
    return active & (time < nanoseconds(fault.end)) if fault.end else active


def _readings(query: Query, ticks: Integers, interval: int, stops: bool, *, faulty: bool = True) -> Floats:
    traits, time = _traits(_identity(query), query.tags), ticks * interval
    noise = _normal(ticks[:, None], traits.keys)
    shares = _curves(_terms(ticks, traits.key), traits.curve)
    stopped = _stopped(ticks, traits.key) if stops else np.zeros(len(ticks), dtype=bool)
    faults = [
        (fault, query.tags.index(fault.tag), _during(fault, time))
        for fault in query.selection.faults
        if faulty and fault.tag in query.tags
    ]
    for fault, column, active in faults:
        if fault.kind == "relation":
            shares[active, column] = _curves(_terms(ticks[active], traits.key + 7), traits.curve)[:, column]
        if fault.kind != "wear":
            stopped &= ~active  # or a fault that was asked for might never show
    shares += 0.01 * noise
    if traits.ambient:
        outdoors = _outdoors(time, traits.key)[:, None]
        shares += (outdoors - 12) * traits.weather
    values = traits.level + traits.span * shares
    if stopped.any():
        values[stopped] = traits.idle + 0.001 * traits.span * np.abs(noise[stopped])
    if traits.ambient:
        values[:, traits.ambient] = outdoors + 0.1 * noise[:, traits.ambient]
    for fault, column, active in faults:
        start = nanoseconds(fault.start)
        if fault.kind in ("step", "wear"):
            growth = (time - start) / fault.over.ns if fault.kind == "wear" else 1.0
            values[:, column] += (active & ~stopped) * growth * fault.size * traits.span[column]
        elif fault.kind == "frozen":
            last = _readings(query, np.array([start // interval]), interval, stops=False, faulty=False)
            values[active, column] = last[0, column]
        elif fault.kind == "dead":
            values[active, column] = np.nan
    if query.tags and query.tags[-1] == RUNNING:
        values[:, -1] = ~stopped
    return values


def _codes(query: Query, tag: str, ticks: Integers, interval: int) -> Array:
    """Four-part codes such as `A1 B3 C2 D0`. During a fault, one part is a token never seen otherwise."""
    family, size, variant = (_uniform(ticks, _key(_identity(query), tag) + part) for part in range(3))
    faulty = np.zeros(len(ticks), dtype=bool)
    for fault in query.selection.faults:
        faulty |= _during(fault, ticks * interval) & (fault.tag == tag)
    parts = zip(
        (family * 4).astype(int), (size * 3).astype(int), (variant * 2).astype(int), faulty, strict=True
    )
    return np.array([f"A{a} B{a + b} {'X' if bad else 'C'}{b} D{c}" for a, b, c, bad in parts], dtype=object)
