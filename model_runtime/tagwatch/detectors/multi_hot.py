"""The plain recipe for token sequences: an autoencoder's error on which known tokens are present."""

import numpy as np

from tagwatch.detectors import networks
from tagwatch.detectors.contract import Tensors
from tagwatch.detectors.tokens import UNKNOWN, Numbered, Tokens, Vocabulary
from tagwatch.frame import Array, Flags, Floats
from tagwatch.spec.detectors import Sequence

DEFAULT_VOCABULARY = 750
_BLOCK = 1024  # sequences at a time


class MultiHot:
    def __init__(self, settings: Sequence, tensors: Tensors) -> None:
        self.extras: dict[str, float | None] = {}
        self.length = settings.length
        self.vocabulary = Vocabulary(tensors["vocabulary"])
        self.parameters = networks.stored_parameters(tensors)

    def score(self, sequences: list[Tokens]) -> tuple[Floats, dict[str, Array]]:
        scores = np.empty(len(sequences))
        for start in range(0, len(sequences), _BLOCK):
            present = encode(self.vocabulary, sequences[start : start + _BLOCK], self.length).T.astype(
                np.float64
            )
            rebuilt = networks.dense(networks.NUMPY.layer, self.parameters, present, "tanh")
            scores[start : start + _BLOCK] = mean_squared_difference(present, rebuilt)
        # Equal sequences must tie exactly, whatever they were scored along with.
        return scores.astype(np.float32).astype(np.float64), {}


def encode(vocabulary: Vocabulary, sequences: list[Tokens], length: int | None) -> Flags:
    """Unknown tokens are dropped, the rest are cut to `length`, and padding sets no entry."""
    numbered: Numbered = vocabulary.number(sequences)
    numbered = numbered.keeping(numbered.tokens != UNKNOWN)
    if length:
        numbered = numbered.keeping(numbered.positions < length)
    present = np.zeros((len(sequences), len(vocabulary.tokens)), dtype=bool)
    present[numbered.owners, numbered.tokens] = True
    return present


def mean_squared_difference(vectors: Array, rebuilt: Array) -> Array:
    """Each column is one sequence."""
    difference: Array = np.mean((vectors - rebuilt) ** 2, axis=0)
    return difference
