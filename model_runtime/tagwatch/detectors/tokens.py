"""Turns a text column into sequences of tokens, and those into numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import orjson

from tagwatch.frame import SECOND, Array, Frame, Integers
from tagwatch.spec import MachineSpec

MAX_WINDOW_ROWS = 1000
UNKNOWN = -1

Tokens = tuple[str, ...]
Tail = tuple[Integers, list[Tokens]]  # the times and tokens of the rows that later windows may reach


@dataclass(frozen=True)
class Sequences:
    """The distinct sequences of some rows. Logs repeat themselves, so each is handled once."""

    distinct: list[Tokens]
    of_row: Integers  # which one each row has; -1 for a row with none

    @property
    def repeats(self) -> Integers:
        return np.bincount(self.of_row[self.of_row >= 0], minlength=len(self.distinct))


def read_sequences(
    spec: MachineSpec, frame: Frame, tail: Tail | None = None
) -> tuple[Sequences, Tail | None]:
    settings = spec.detector.sequence
    assert settings
    cells = frame.text[spec.tags[0]].tolist()
    split = {
        cell: tuple(filter(None, map(str.strip, cell.split(settings.separator))))
        for cell in set(cells)
        if cell is not None
    }
    rows: list[Tokens | None] = [split.get(cell) for cell in cells]
    if settings.window:
        rows, tail = _windows(frame.time, rows, settings.window.ns, settings.window.counts_rows, tail)
    numbers: dict[Tokens, int] = {}
    of_row = [-1 if tokens is None else numbers.setdefault(tokens, len(numbers)) for tokens in rows]
    return Sequences(list(numbers), np.array(of_row, dtype=np.int64)), tail


def _windows(
    time: Integers, rows: list[Tokens | None], length: int, counts_rows: bool, tail: Tail | None
) -> tuple[list[Tokens | None], Tail]:
    """Each row's window ends with that row. A window of rows that is not yet full is no sequence."""
    earlier_time, earlier = tail or (time[:0], [])
    time = np.concatenate([earlier_time, time])
    events = earlier + [tokens or () for tokens in rows]
    ends = np.arange(len(earlier), len(events)) + 1
    if counts_rows:
        starts = ends - length // SECOND
    else:
        starts = np.maximum(
            np.searchsorted(time, time[len(earlier) :] - length, side="right"), ends - MAX_WINDOW_ROWS
        )
    flat = tuple(token for tokens in events for token in tokens)
    offsets = [0, *np.cumsum([len(tokens) for tokens in events]).tolist()]
    windows = [
        None if tokens is None or start < 0 else flat[offsets[start] : offsets[end]]
        for tokens, start, end in zip(rows, starts.tolist(), ends.tolist(), strict=True)
    ]
    first_kept = max(int(starts[-1]), 0)
    return windows, (time[first_kept:], events[first_kept:])


class Vocabulary:
    """Tokens, numbered from the most frequent."""

    def __init__(self, stored: Array) -> None:
        self.tokens: list[str] = orjson.loads(stored.tobytes())
        self._numbers = {token: number for number, token in enumerate(self.tokens)}

    @staticmethod
    def store(tokens: list[str]) -> Array:
        return np.frombuffer(orjson.dumps(tokens), dtype=np.uint8).copy()

    def number(self, sequences: Sequence[Tokens]) -> "Numbered":
        numbers = [self._numbers.get(token, UNKNOWN) for tokens in sequences for token in tokens]
        lengths = np.array([len(tokens) for tokens in sequences], dtype=np.int64)
        return Numbered(np.array(numbers, dtype=np.int64), lengths)


@dataclass(frozen=True)
class Numbered:
    """Sequences of token numbers, laid end to end."""

    tokens: Integers
    lengths: Integers

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def owners(self) -> Integers:
        """The sequence that each token is in."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def offsets(self) -> Integers:
        return np.concatenate([[0], np.cumsum(self.lengths)])

    @property
    def positions(self) -> Integers:
        return np.arange(len(self.tokens)) - np.repeat(self.offsets[:-1], self.lengths)

    def keeping(self, kept: Array) -> "Numbered":
        """Without the tokens for which `kept` is False."""
        return Numbered(self.tokens[kept], np.bincount(self.owners[kept], minlength=len(self)))
