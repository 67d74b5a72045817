"""Scores sequences of tokens: codes, part numbers, or windows over a log of events."""

from dataclasses import dataclass, field

import numpy as np

from tagwatch.detectors.contract import Detection, Detector, Tensors
from tagwatch.detectors.multi_hot import MultiHot
from tagwatch.detectors.novelty import Novelty
from tagwatch.detectors.tokens import Tail, read_sequences
from tagwatch.frame import Array, Floats, Frame
from tagwatch.spec import MachineSpec

_GROUPS_KEPT = 10_000  # between pieces; those seen longest ago are forgotten

Groups = dict[str, tuple[float, float]]  # each one's weighted sum of scores, and its sum of weights


@dataclass(frozen=True)
class _State:
    tail: Tail | None = None
    groups: Groups = field(default_factory=dict)


class Sequence(Detector):
    def __init__(self, spec: MachineSpec, tensors: Tensors) -> None:
        super().__init__(spec, tensors)
        assert spec.detector.sequence
        self.settings = spec.detector.sequence
        self.scorer = (MultiHot if self.settings.encoding == "multiHot" else Novelty)(self.settings, tensors)
        self.extras = dict(self.scorer.extras)
        if self.settings.group_by:
            self.extras |= {"group": None, "group-score": np.nan}
        self.warm_up = int(tensors["warm_up"][0])

    def run(self, frame: Frame, state: _State | None) -> tuple[Detection, _State]:
        state = state or _State()
        sequences, tail = read_sequences(self.spec, frame, state.tail)
        scores, columns = self.scorer.score(sequences.distinct)
        score = _by_row(scores, sequences.of_row)
        extras = {name: _by_row(column, sequences.of_row) for name, column in columns.items()}
        groups = state.groups
        if self.settings.group_by:
            extras["group"] = frame.text[self.settings.group_by]
            weights = frame.values[:, 0] if self.settings.weight else np.ones(len(frame))
            extras["group-score"], groups = _group_scores(extras["group"], score, weights, groups)
        nothing = np.empty((len(frame), 0))
        return Detection(nothing, score, nothing, extras), _State(tail, groups)

    def after_gap(self, state: _State) -> _State:
        return _State(None, state.groups)


def _by_row(column: Array, of_row: Array) -> Array:
    """A row with no sequence, numbered -1, gets the null that is put last."""
    return np.append(column, np.array([None if column.dtype == object else np.nan]))[of_row]


def _group_scores(names: Array, scores: Floats, weights: Floats, before: Groups) -> tuple[Floats, Groups]:
    """The weighted mean of each group's rows so far, so that its last row holds the whole group's."""
    groups, means = dict(before), np.full(len(names), np.nan)
    for row, (name, score, weight) in enumerate(zip(names, scores.tolist(), weights.tolist(), strict=True)):
        if name is None:
            continue
        total, weighed = groups.pop(name, (0.0, 0.0))
        if weight > 0 and score == score:
            total, weighed = total + weight * score, weighed + weight
        groups[name] = (total, weighed)
        if weighed:
            means[row] = total / weighed
    return means, groups if len(groups) <= _GROUPS_KEPT else dict(list(groups.items())[-_GROUPS_KEPT:])
