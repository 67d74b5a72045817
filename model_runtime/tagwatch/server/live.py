"""Live scoring: who is polled when, in which batch, and on which thread.

Each source has threads of its own, so a slow one delays neither requests nor other sources. One of them polls
and one replays history, so a machine that is catching up does not hold back those that are current.
"""

import asyncio
import heapq
import itertools
import logging
import operator
import queue
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from tagwatch import data
from tagwatch.data.binning import Read
from tagwatch.data.source import Query, Readings, Unreachable
from tagwatch.errors import TagwatchError
from tagwatch.frame import SECOND, format_time
from tagwatch.scoring.outputs import Outputs
from tagwatch.server import metrics, status
from tagwatch.server.fleet import Served, ServedFleet
from tagwatch.server.follower import Follower

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.25
_TIME_PER_MACHINE = 12_000_000  # so that 5,000 machines are polled once a minute, however short their rows
_LONGEST_INTERVAL = 60 * SECOND
_IDLE_SECONDS = 120
# A batch is held in memory, and may have a reading every second. A longer read is streamed.
_BATCH_TAG_SECONDS = 2_000_000


async def run(fleet: ServedFleet) -> None:
    """Until cancelled."""
    schedule = Schedule(fleet)
    while True:
        schedule.dispatch(time.time_ns())
        await asyncio.sleep(_TICK_SECONDS)


def catch_up(followers: Sequence[Follower], now: int) -> None:
    for place, follower in enumerate(followers):
        try:
            with _timed(follower.source):
                follower.catch_up(now)
        except Unreachable as error:
            _fail(followers[place:], error)
            return
        except Exception as error:
            _fail([follower], error)
        else:
            poll([follower], now)


def poll(followers: Sequence[Follower], now: int) -> list[Outputs]:
    """Score what is new for these machines, which share a source."""
    asking = [(follower, query) for follower in followers if (query := follower.query(now))]
    return _ask(asking) if asking else []


def _ask(asking: list[tuple[Follower, Query]]) -> list[Outputs]:
    source, queries = asking[0][0].source, [query for _, query in asking]
    if len(asking) == 1 and _tag_seconds(queries[0]) > _BATCH_TAG_SECONDS:
        return _score(*asking[0], lambda: _stream(source, queries[0]))
    if sum(map(_tag_seconds, queries)) > _BATCH_TAG_SECONDS:
        return _ask_by_halves(asking)
    try:
        with _timed(source):
            answers = source.read_many(queries)
    except Exception as error:
        if len(asking) > 1 and not isinstance(error, Unreachable):
            return _ask_by_halves(asking)  # one machine's mistake is that machine's alone
        _fail([follower for follower, _ in asking], error)
        return []
    answered = zip(asking, answers, strict=True)
    return [
        outputs for (follower, query), answer in answered for outputs in _score(follower, query, answer.copy)
    ]


def _ask_by_halves(asking: list[tuple[Follower, Query]]) -> list[Outputs]:
    return _ask(asking[: len(asking) // 2]) + _ask(asking[len(asking) // 2 :])


def _tag_seconds(query: Query) -> int:
    return ((query.end or 0) - (query.start or 0)) // SECOND * len(query.columns + query.text_columns)


def _stream(source: data.Source, query: Query) -> Iterator[Readings]:
    with _timed(source):
        yield from source.read(query)


def _score(follower: Follower, query: Query, read: Read) -> list[Outputs]:
    before = follower.served.status
    try:
        outputs = follower.advance(query, read)
    except Exception as error:
        _fail([follower], error)
        return []
    _log_change(follower.served, before)
    if outputs is None:
        return []
    metrics.ROWS_SCORED.labels(follower.source.spec.name).inc(len(outputs))
    return [outputs]


@contextmanager
def _timed(source: data.Source) -> Iterator[None]:
    began, result = time.perf_counter(), "error"
    try:
        yield
        result = "ok"
    finally:
        metrics.observe_read(source.spec.name, result, time.perf_counter() - began)


def _fail(followers: Sequence[Follower], error: Exception) -> None:
    known = isinstance(error, TagwatchError)
    message = (
        str(error) if known else f"live scoring failed with {type(error).__name__}; see the server's log"
    )
    for follower in followers:
        if follower.served.status.message != message:
            extra = {"machine": follower.served.name}
            log.warning(
                "%s: %s", follower.served.name, message, extra=extra, exc_info=None if known else error
            )
        follower.fail(message)


def _log_change(served: Served, before: status.Status) -> None:
    after, name = served.status, served.name
    if before.state == status.SOURCE_ERROR:
        log.info("%s: the source answers again", name, extra={"machine": name})
    if after.alarm_since is not None and after.alarm_since != before.alarm_since:
        extra = {"machine": name, "tag": after.top_tag}
        log.warning("%s: in alarm since %s", name, format_time(after.alarm_since), extra=extra)
    elif after.alarm_since is None and before.alarm_since is not None:
        log.info("%s: the alarm has ended", name, extra={"machine": name})


class _Lane:
    """A thread that works through one source's followers in batches, and ends when it has long been idle."""

    def __init__(
        self, work: Callable[[list[Follower], int], object], done: "queue.SimpleQueue[Follower]"
    ) -> None:
        self._work, self._done = work, done
        self._waiting: queue.SimpleQueue[Follower | None] = queue.SimpleQueue()
        self.used = 0
        # A daemon, because a source that hangs must not keep the process from ending.
        threading.Thread(target=self._run, name="live", daemon=True).start()

    def add(self, follower: Follower, now: int) -> None:
        self.used = now
        self._waiting.put(follower)

    def close(self) -> None:
        self._waiting.put(None)

    def _run(self) -> None:
        while first := self._waiting.get():
            batch = [first]
            while len(batch) < first.source.batch_size and not self._waiting.empty():
                if (follower := self._waiting.get()) is None:
                    self.close()
                    break
                batch.append(follower)
            try:
                self._work(batch, time.time_ns())
            except Exception as error:
                _fail(batch, error)
            for follower in batch:
                self._done.put(follower)


class Schedule:
    def __init__(self, fleet: ServedFleet) -> None:
        self._fleet = fleet
        self._served: dict[str, Served] = {}
        self._followers: dict[str, Follower] = {}
        self._due: list[
            tuple[int, int, Follower]
        ] = []  # a heap; a follower that is being worked on is not in it
        self._order = itertools.count()
        self._done: queue.SimpleQueue[Follower] = queue.SimpleQueue()
        self._lanes: dict[tuple[data.Source, bool], _Lane] = {}

    def dispatch(self, now: int) -> None:
        self._follow_changes(now)
        while not self._done.empty():
            self._plan(self._done.get(), now)
        while self._due and self._due[0][0] <= now:
            follower = heapq.heappop(self._due)[2]
            if self._followers.get(follower.served.name) is follower:
                key = follower.source, follower.is_behind(now)
                if key not in self._lanes:
                    self._lanes[key] = _Lane(catch_up if key[1] else poll, self._done)
                self._lanes[key].add(follower, now)
        for key in [key for key, lane in self._lanes.items() if now - lane.used > _IDLE_SECONDS * SECOND]:
            if not any(follower.source is key[0] for follower in self._followers.values()):
                self._lanes.pop(key).close()

    def _plan(self, follower: Follower, now: int) -> None:
        """Each machine has its own moment in the interval, which spreads the load over it."""
        crowded = min(len(self._followers) * _TIME_PER_MACHINE, _LONGEST_INTERVAL)
        interval = follower.interval = max(follower.shortest_interval, crowded)
        moment = zlib.crc32(follower.served.name.encode()) * interval >> 32
        heapq.heappush(self._due, (now + interval - (now - moment) % interval, next(self._order), follower))

    def _follow_changes(self, now: int) -> None:
        machines = self._fleet.machines
        if len(machines) == len(self._served) and all(
            map(operator.is_, machines.values(), self._served.values())
        ):
            return
        for name in self._served.keys() - machines.keys():
            self._followers.pop(name, None)
        for name, served in machines.items():
            follower = self._followers.get(name)
            if self._served.get(name) is served or (follower and follower.adopt(served)):
                continue
            self._followers.pop(name, None)
            if served.model and served.source and served.model.timed:
                follower = self._followers[name] = Follower(served, served.model, served.source)
                heapq.heappush(self._due, (now, next(self._order), follower))
        self._served = dict(machines)
        # Left until its turn, a retired follower would keep its model in memory for up to a minute.
        self._due = [due for due in self._due if self._followers.get(due[2].served.name) is due[2]]
        heapq.heapify(self._due)
