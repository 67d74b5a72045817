"""Notices a table that holds several machines whose times never quite coincide."""

import numpy as np
import pyarrow as pa

from tagwatch.errors import DataError
from tagwatch.frame import Integers

_SAMPLED_ROWS = 1000  # of each piece
_FEWEST_TURNS = 20


class OneMachine:
    """Names that follow one another, as when a pump is swapped, are one machine. Interleaved ones are not."""

    def __init__(self, column: str) -> None:
        self._column = column
        self._codes: dict[str, int] = {}
        self._samples: dict[int | None, list[Integers]] = {}
        self._random = np.random.default_rng(0)  # a stride might keep meeting the same machine

    def add(self, series: int | None, time: Integers, names: pa.Array) -> None:
        rows = self._random.choice(len(time), min(len(time), _SAMPLED_ROWS), replace=False)
        sampled = zip(time[rows].tolist(), names.take(rows).to_pylist(), strict=True)
        pairs = [(moment, self._codes.setdefault(name, len(self._codes))) for moment, name in sampled if name]
        if pairs:
            self._samples.setdefault(series, []).append(np.array(pairs))

    def check(self) -> None:
        for samples in self._samples.values():
            time, codes = np.concatenate(samples).T
            turns = np.count_nonzero(np.diff(codes[np.argsort(time, kind="stable")]))
            if turns >= max(_FEWEST_TURNS, len(time) / 4):
                first, second = list(self._codes)[:2]
                raise DataError(
                    f"rows of {first!r:.40} and {second!r:.40} take turns, so this seems to hold several "
                    f"machines; pick one with source.where: {{{self._column}: ...}}"
                )
