"""Fits the detector for token sequences."""

import re
from collections import Counter
from itertools import pairwise

import numpy as np

from tagwatch.detectors import Tensors
from tagwatch.detectors.tokens import MAX_WINDOW_ROWS, Sequences, read_sequences
from tagwatch.errors import DataError
from tagwatch.frame import SECOND
from tagwatch.spec import MachineSpec
from tagwatch.training.fitters import Advance, FitTask, Split, novelty

_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d{1,2})?")


def fit(tasks: list[FitTask], advance: Advance) -> list[Tensors]:
    fitted: list[Tensors] = []
    for task in tasks:
        settings = task.spec.detector.sequence
        assert settings
        sequences = _training_sequences(task)
        tokens = _by_frequency(sequences)
        if not tokens:
            raise DataError(
                f"the tag {task.spec.tags[0]!r} has no tokens in a fold's rows; check that it holds text"
            )
        if not settings.separator and (example := _as_measurement(task, tokens)):
            raise DataError(
                f"the tag {task.spec.tags[0]!r} holds numbers such as {example}, not text; choose another "
                "detector or, if these are codes, set detector.sequence.separator"
            )
        if settings.encoding == "multiHot":
            from tagwatch.training.fitters import multi_hot  # only this one needs torch

            tensors = multi_hot.fit(settings, sequences, tokens, task.seed)
        else:
            tensors = novelty.fit(settings, sequences, tokens, task.seed)
        fitted.append({**tensors, "warm_up": np.array([_warm_up(task)])})
        advance(1)
    return fitted


def split(spec: MachineSpec, rows: int) -> list[Split]:
    """Each fold trains on all the other blocks. Trained on few rows, it would find too much that is new."""
    blocks = np.array_split(np.arange(rows), max(spec.detector.thresholds.folds, 2))
    return [Split(np.delete(np.arange(rows), block), block) for block in blocks]


def rows_needed(spec: MachineSpec) -> int:
    window = spec.detector.sequence and spec.detector.sequence.window
    return 2 * window.ns // SECOND if window and window.counts_rows else 2


def _training_sequences(task: FitTask) -> Sequences:
    """No window reaches across a break."""
    edges = [*np.flatnonzero(task.breaks).tolist(), len(task.frame)]
    numbers: dict[tuple[str, ...], int] = {}
    of_row = []
    for start, stop in pairwise(edges):
        run, _ = read_sequences(task.spec, task.frame.take(slice(start, stop)))
        renumbered = [numbers.setdefault(tokens, len(numbers)) for tokens in run.distinct]
        of_row.append(np.array([*renumbered, -1])[run.of_row])
    return Sequences(list(numbers), np.concatenate(of_row))


def _by_frequency(sequences: Sequences) -> list[str]:
    counts: Counter[str] = Counter()
    for tokens, repeats in zip(sequences.distinct, sequences.repeats.tolist(), strict=True):
        for token in tokens:
            counts[token] += repeats
    return [token for token, _ in counts.most_common()]


def _as_measurement(task: FitTask, tokens: list[str]) -> str | None:
    """One of the column's values, if each is a single number and not all are whole, as event codes are."""
    cells = task.frame.text[task.spec.tags[0]]
    if not all(map(_NUMBER.fullmatch, tokens)) or any(cell and len(cell.split()) > 1 for cell in set(cells)):
        return None
    return next((token for token in tokens if float(token.replace(",", ".")) % 1), None)


def _warm_up(task: FitTask) -> int:
    window = task.spec.detector.sequence and task.spec.detector.sequence.window
    if not window:
        return 0
    if window.counts_rows:
        return window.ns // SECOND - 1
    return max(MAX_WINDOW_ROWS, -(-window.ns // task.step))
