"""Trains the plain recipe's autoencoder on which tokens each sequence holds."""

import numpy as np

from tagwatch.detectors import networks
from tagwatch.detectors.multi_hot import DEFAULT_VOCABULARY, MultiHot, encode
from tagwatch.detectors.tokens import Sequences, Vocabulary
from tagwatch.errors import LimitError
from tagwatch.frame import Array
from tagwatch.spec.detectors import Sequence
from tagwatch.training.fitters.autoencoder import dense_recipe, initial_parameters, with_ones
from tagwatch.training.stack import Member
from tagwatch.training.stacking import Plan, train_networks

_MOST_TOKENS = 10_000
_MOST_ENTRIES = 25_000_000  # of the vectors that are trained on
_RECIPE = dense_recipe("tanh", batch_size=64, learning_rate=0.003)
_STEPS = 2000


def fit(settings: Sequence, sequences: Sequences, tokens: list[str], seed: int) -> dict[str, Array]:
    tokens = tokens[: settings.vocabulary or DEFAULT_VOCABULARY]
    if len(tokens) > _MOST_TOKENS:
        raise LimitError(
            f"multiHot takes at most {_MOST_TOKENS:,} tokens; lower detector.sequence.vocabulary"
        )
    tensors = {"vocabulary": Vocabulary.store(tokens)}
    random, width = np.random.default_rng(seed), len(tokens)
    rows = random.permutation(sequences.of_row[sequences.of_row >= 0])[: _MOST_ENTRIES // width]
    vectors = encode(
        Vocabulary(tensors["vocabulary"]), [sequences.distinct[row] for row in rows], settings.length
    )
    vectors = with_ones(vectors)
    outer, bottleneck = min(width, 64), min(-(-width // 2), 32)
    parameters = initial_parameters([width, outer, bottleneck, outer, width], random)
    epochs = -(-_STEPS * _RECIPE.batch_size // max(len(rows), _RECIPE.batch_size))
    member = Member(parameters, vectors, vectors, np.arange(len(rows)), epochs, random)
    tensors |= networks.as_tensors(
        train_networks([Plan(None, _RECIPE, 1, 1, lambda: member)], lambda done: None)[0]
    )

    # The recipe ranks a score among those of the training rows, so they stand in for out-of-fold scores.
    scores, _ = MultiHot(settings, tensors).score(sequences.distinct)
    return tensors | {"held_out": np.append(scores, np.nan)[sequences.of_row]}
