"""Fits the detector for token sequences."""

from collections import Counter

import numpy as np

from tagwatch.detectors import Tensors
from tagwatch.detectors.tokens import MAX_WINDOW_ROWS, Sequences, read_sequences
from tagwatch.errors import DataError
from tagwatch.frame import SECOND
from tagwatch.spec import MachineSpec
from tagwatch.training.fitters import Advance, FitTask, Split, novelty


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
    for start, stop in zip(edges[:-1], edges[1:], strict=True):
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


def _warm_up(task: FitTask) -> int:
    window = task.spec.detector.sequence and task.spec.detector.sequence.window
    if not window:
        return 0
    if window.counts_rows:
        return window.ns // SECOND - 1
    return max(MAX_WINDOW_ROWS, -(-window.ns // task.step))
