"""The default score for token sequences: how unlike the training sequences one is, in four ways.

- content: the distance from its token counts to the nearest training sequence's.
- shortness: how many tokens it lacks of the usual length.
- pairs: tokens that were never next to each other in this order.
- places: tokens that were never at this position.

Each becomes a surprise, -ln of the share of training rows that did as badly when left out, and the score
is their sum. A sequence with a token that was never seen scores above any that has none.
"""

import math
from dataclasses import dataclass

import numpy as np

from tagwatch.detectors.contract import Tensors
from tagwatch.detectors.tokens import UNKNOWN, Numbered, Tokens, Vocabulary
from tagwatch.frame import Array, Flags, Floats, Integers
from tagwatch.spec.detectors import Sequence

MEASURES = ("content", "shortness", "pairs", "places")
_PLACES = 16  # later positions count as one
_LEAST_DISTANCE = 1e-6
_MOST_NAMED = 10


@dataclass(frozen=True)
class Features:
    """What is looked up of some sequences. Each table's keys come with the sequence that each is from."""

    numbered: Numbered
    keys: dict[str, tuple[Integers, Integers]]
    size: int  # of the vocabulary; this number itself stands for the start and the end

    @classmethod
    def of(cls, numbered: Numbered, size: int) -> "Features":
        tokens, owners, each = numbered.tokens, numbered.owners, np.arange(len(numbered))
        offsets = numbered.offsets
        before, after = np.insert(tokens, offsets[:-1], size), np.insert(tokens, offsets[1:], size)
        content = np.zeros(len(numbered), dtype=np.int64)
        np.add.at(content, owners, _scrambled(tokens))
        keys = {
            "content": (content, each),
            "pairs": (before * (size + 1) + after, np.repeat(each, numbered.lengths + 1)),
            "places": (tokens * _PLACES + np.minimum(numbered.positions, _PLACES - 1), owners),
        }
        return cls(numbered, keys, size)

    def vector(self, start: int, stop: int) -> tuple[Integers, Floats]:
        """The distinct tokens of one sequence, and the logarithms of their counts."""
        tokens, counts = np.unique(self.numbered.tokens[start:stop], return_counts=True)
        return tokens, np.log1p(counts)


@dataclass(frozen=True)
class Measured:
    values: dict[str, Floats]
    nearest: dict[int, int]  # for each sequence of new content, the nearest stored one
    misplaced: Flags  # for each token


class Novelty:
    def __init__(self, settings: Sequence, tensors: Tensors) -> None:
        self.extras: dict[str, float | None] = {"unexpected-tokens": None, "missing-tokens": None}
        self.settings = settings
        self.tensors = tensors
        self.vocabulary = Vocabulary(tensors["vocabulary"])
        self.size = len(tensors["frequency"]) - 1
        # The stored count vectors by token, so that a search touches only those that share one.
        stored, token, value = tensors["stored_sequence"], tensors["stored_token"], tensors["stored_value"]
        order = np.argsort(token, kind="stable")
        self._sharing, self._shared_value = stored[order], value[order]
        self._token_starts = np.searchsorted(token[order], np.arange(self.size + 1)).tolist()
        self._half_norms = np.bincount(stored, value**2, minlength=1) / 2

    def score(self, sequences: list[Tokens]) -> tuple[Floats, dict[str, Array]]:
        sequences = [tokens[: self.settings.length] for tokens in sequences]
        numbered = self.vocabulary.number(sequences)
        unknown = np.bincount(numbered.owners[numbered.tokens == UNKNOWN], minlength=len(numbered))
        features = known_features(numbered, self.size)
        measured = self.measure(features, leave_out=0)

        rows = int(self.tensors["frequency"][-1])
        scores = np.zeros(len(sequences))
        for name, values in measured.values.items():
            levels = self.tensors[f"{name}_levels"]
            as_bad = self.tensors[f"{name}_rows"][np.searchsorted(levels, values)]
            # The last term, below 1, keeps the order among values beyond all of training.
            scores += np.log((rows + 1) / (as_bad + 1)) + values / (values + levels[-1] + 1)
        ceiling = len(MEASURES) * (math.log(rows + 1) + 1)
        scores = np.where(unknown > 0, ceiling + 0.1 * unknown / (unknown + 1), scores)
        return scores, self._differences(sequences, numbered, features, measured)

    def measure(self, features: Features, leave_out: int) -> Measured:
        """With `leave_out` 1, each is a training sequence, measured against the others."""
        numbered, frequency = features.numbered, self.tensors["frequency"].astype(np.float64)
        values: dict[str, Array] = {
            "shortness": np.maximum(self.tensors["usual_length"] - numbered.lengths, 0.0)
        }

        values["content"], nearest, offsets = np.zeros(len(numbered)), {}, numbered.offsets.tolist()
        for index in np.flatnonzero(self.unseen(features, "content", leave_out)).tolist():
            vector = features.vector(offsets[index], offsets[index + 1])
            nearest[index], values["content"][index] = self._nearest(*vector, leave_out)

        misplaced = np.zeros(len(numbered.tokens), dtype=bool)
        if "pairs_keys" in self.tensors:
            keys, owners = features.keys["pairs"]
            unseen = self.unseen(features, "pairs", leave_out)
            before, after = np.divmod(keys, self.size + 1)
            by_chance = frequency[before] * frequency[after] / frequency.sum()
            values["pairs"] = np.bincount(owners, unseen * np.log1p(by_chance), minlength=len(numbered))
            misplaced = unseen[after != self.size]
        if "places_keys" in self.tensors:
            unseen = self.unseen(features, "places", leave_out)
            elsewhere = np.log1p(frequency[numbered.tokens] - leave_out)
            values["places"] = np.bincount(numbered.owners, unseen * elsewhere, minlength=len(numbered))
            # Where a sequence has tokens out of place, they tell more than the pairs that they broke.
            misplaced = np.where(values["places"][numbered.owners] > 0, unseen, misplaced)
        rounded: dict[str, Array] = {name: value.round(9) for name, value in values.items()}
        return Measured(rounded, nearest, misplaced)

    def unseen(self, features: Features, table: str, leave_out: int) -> Flags:
        keys, known = features.keys[table][0], self.tensors[f"{table}_keys"]
        places = np.minimum(np.searchsorted(known, keys), len(known) - 1)
        unseen: Flags = (known[places] != keys) | (self.tensors[f"{table}_counts"][places] <= leave_out)
        return unseen

    def _nearest(self, tokens: Integers, values: Floats, leave_out: int) -> tuple[int, float]:
        # Half the squared distance to each stored vector, less a term that is the same for all.
        far = self._half_norms.copy()
        for token, value in zip(tokens.tolist(), values.tolist(), strict=True):
            sharing = slice(self._token_starts[token], self._token_starts[token + 1])
            np.subtract.at(far, self._sharing[sharing], value * self._shared_value[sharing])
        own = float(values @ values)
        nearest = int(far.argmin())
        if leave_out and len(far) > 1 and 2 * far[nearest] + own < _LEAST_DISTANCE:
            far[nearest] = np.inf
            nearest = int(far.argmin())
        return nearest, max(2 * far[nearest] + own, _LEAST_DISTANCE)

    def _differences(
        self, sequences: list[Tokens], numbered: Numbered, features: Features, measured: Measured
    ) -> dict[str, Array]:
        """Names what each sequence has more and less of than the nearest stored one."""
        unexpected, missing = (np.full(len(sequences), "", dtype=object) for _ in range(2))
        known = features.numbered
        odd = {
            *measured.nearest,
            *numbered.owners[numbered.tokens == UNKNOWN],
            *known.owners[measured.misplaced],
        }
        offsets, known_offsets = numbered.offsets, known.offsets
        for index in odd:
            start, stop = known_offsets[index : index + 2]
            numbers = numbered.tokens[offsets[index] : offsets[index + 1]]
            more = [
                token for token, number in zip(sequences[index], numbers, strict=True) if number == UNKNOWN
            ]
            if index in measured.nearest:
                surplus = self._surplus(measured.nearest[index], *features.vector(start, stop))
                more += [self._name(token) for token, amount in surplus if amount > 0]
                missing[index] = self._joined([self._name(token) for token, amount in surplus if amount < 0])
            if (
                not more and not missing[index]
            ):  # a token lost or added shifts the rest, which is not their fault
                more = [
                    self._name(token) for token in known.tokens[start:stop][measured.misplaced[start:stop]]
                ]
            unexpected[index] = self._joined(more)
        return {"unexpected-tokens": unexpected, "missing-tokens": missing}

    def _surplus(self, stored: int, tokens: Integers, values: Floats) -> list[tuple[int, float]]:
        """How much more of each token there is than in a stored sequence, largest difference first."""
        start, stop = self.tensors["stored_starts"][stored : stored + 2]
        surplus = dict(zip(tokens.tolist(), values.tolist(), strict=True))
        others = (
            self.tensors["stored_token"][start:stop].tolist(),
            self.tensors["stored_value"][start:stop].tolist(),
        )
        for token, value in zip(*others, strict=True):
            surplus[token] = round(surplus.get(token, 0.0) - value, 9)
        return sorted(surplus.items(), key=lambda item: -abs(item[1]))

    def _name(self, token: int) -> str:
        return "(rare)" if token == self.settings.vocabulary else self.vocabulary.tokens[token]

    def _joined(self, tokens: list[str]) -> str:
        return (self.settings.separator or " ").join(list(dict.fromkeys(tokens))[:_MOST_NAMED])


def known_features(numbered: Numbered, size: int) -> Features:
    """Unknown tokens are left out, and those beyond the vocabulary's size share its last number."""
    known = numbered.keeping(numbered.tokens != UNKNOWN)
    return Features.of(Numbered(np.minimum(known.tokens, size - 1), known.lengths), size)


def _scrambled(numbers: Integers) -> Integers:
    """Well-mixed 64-bit values, so that their sum identifies a sequence's tokens whatever their order."""
    mixed = (numbers + 1).astype(np.uint64)
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed = mixed * np.uint64(factor)
        mixed ^= mixed >> np.uint64(31)
    return mixed.view(np.int64)
