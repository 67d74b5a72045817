"""A work queue: one pass at a time for each key, with timers and back-off."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable

from tagwatch_operator.control import metrics
from tagwatch_operator.kube import UNREACHABLE, ApiError

Key = tuple[str, str]  # namespace and name

_LONGEST_BACKOFF = 10.0
_log = logging.getLogger(__name__)


class Queue:
    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._ready: asyncio.Queue[Key] = asyncio.Queue()
        self._wanted: set[Key] = set()
        self._running: dict[Key, float] = {}  # since when
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._failures: Counter[Key] = Counter()

    def __len__(self) -> int:
        return len(self._wanted)

    def longest_pass(self) -> float:
        """Seconds that the oldest unfinished pass has taken."""
        now = time.monotonic()
        return now - min(self._running.values(), default=now)

    def add(self, key: Key, delay: float = 0.0) -> None:
        """Ask for a pass within this many seconds."""
        loop = asyncio.get_running_loop()
        if timer := self._timers.get(key):
            if timer.when() <= loop.time() + delay and delay > 0:
                return
            self._timers.pop(key).cancel()
        if delay > 0:
            self._timers[key] = loop.call_later(delay, self.add, key)
        elif key not in self._wanted:
            self._wanted.add(key)
            if key not in self._running:
                self._ready.put_nowait(key)

    async def work(self, reconcile: Callable[[Key], Awaitable[None]]) -> None:
        while True:
            key = await self._ready.get()
            self._wanted.discard(key)
            started = self._running[key] = time.monotonic()
            result = await self._attempt(reconcile, key)
            del self._running[key]
            metrics.RECONCILES.labels(self.kind, result).inc()
            metrics.RECONCILE_DURATION.labels(self.kind).observe(time.monotonic() - started)
            if key in self._wanted:
                self._ready.put_nowait(key)
            if result == "ok":
                del self._failures[key]
            else:
                self._failures[key] += 1
                self.add(key, min(0.1 * 2 ** min(self._failures[key], 10), _LONGEST_BACKOFF))
            await asyncio.sleep(0)  # a pass that needs no request must not keep the others waiting

    async def _attempt(self, reconcile: Callable[[Key], Awaitable[None]], key: Key) -> str:
        about = {"namespace": key[0], "machine" if self.kind == "machine" else "fleet": key[1]}
        try:
            await reconcile(key)
        except (ApiError, *UNREACHABLE) as error:
            if isinstance(error, ApiError) and error.status in (404, 409):
                return "conflict"
            _log.warning("the %s pass will be retried: %r", self.kind, error, extra=about)
            return "error"
        except Exception:
            _log.exception("the %s pass failed", self.kind, extra=about)
            return "error"
        return "ok"
