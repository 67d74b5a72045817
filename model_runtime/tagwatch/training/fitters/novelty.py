"""Counts what the training sequences hold, and how new each would have been had it been left out."""

import numpy as np

from tagwatch.detectors.novelty import Features, Novelty, known_features
from tagwatch.detectors.tokens import Sequences, Vocabulary
from tagwatch.frame import Array, Integers
from tagwatch.spec.detectors import Sequence

_MOST_STORED = 50_000  # count vectors
_MOST_TOUCHED = 30_000  # entries of the stored vectors that a search reads, on average
_MOST_MEASURED = 8192  # sequences that stand for all the distinct ones when each is left out
_NOISY_ORDER = 1e-4  # the share of rows in which familiar tokens may come in a new order


def fit(settings: Sequence, sequences: Sequences, tokens: list[str], seed: int) -> dict[str, Array]:
    random, repeats = np.random.default_rng(seed), sequences.repeats
    size = min(len(tokens), settings.vocabulary + 1) if settings.vocabulary else len(tokens)
    tensors = {"vocabulary": Vocabulary.store(tokens)}
    vocabulary = Vocabulary(tensors["vocabulary"])
    distinct = [sequence[: settings.length] for sequence in sequences.distinct]
    features = known_features(vocabulary.number(distinct), size)
    numbered = features.numbered
    frequency = np.bincount(numbered.tokens, repeats[numbered.owners], minlength=size)
    tensors["frequency"] = np.append(frequency, repeats.sum()).astype(np.int64)
    tensors["usual_length"] = np.array([np.median(np.repeat(numbered.lengths, repeats))])
    for name, (keys, owners) in features.keys.items():
        tensors[f"{name}_keys"], tensors[f"{name}_counts"] = _rows_holding(keys, owners, repeats)
    tensors |= _stored_vectors(features, repeats, random)

    novelty = Novelty(settings, tensors)
    for name in ("pairs", "places"):
        if _order_is_noise(novelty, features, name, repeats):
            del tensors[f"{name}_keys"], tensors[f"{name}_counts"]

    # Only a sequence that occurs once can be new when it is left out, so only those are sampled.
    once, weights = np.flatnonzero(repeats == 1), repeats.astype(np.float64)
    if len(once) > _MOST_MEASURED:
        weights[once] = 0
        weights[random.choice(once, _MOST_MEASURED, replace=False)] = len(once) / _MOST_MEASURED
    sample = np.flatnonzero(weights)
    sampled = known_features(vocabulary.number([distinct[index] for index in sample]), size)
    for name, values in novelty.measure(sampled, leave_out=1).values.items():
        levels, level_of = np.unique(values, return_inverse=True)
        as_bad = np.cumsum(np.bincount(level_of, weights[sample])[::-1])[::-1]
        tensors[f"{name}_levels"], tensors[f"{name}_rows"] = levels, np.append(as_bad, 0)
    return tensors


def _rows_holding(keys: Integers, owners: Integers, repeats: Integers) -> tuple[Array, Array]:
    """The distinct keys, and whether one row holds each or more do (2)."""
    distinct, numbers = np.unique(keys, return_inverse=True)
    owner, number = np.divmod(np.unique(owners * len(distinct) + numbers), len(distinct))
    return distinct, np.minimum(np.bincount(number, repeats[owner]), 2).astype(np.uint8)


def _stored_vectors(features: Features, repeats: Integers, random: np.random.Generator) -> dict[str, Array]:
    """The count vectors to search among: the most frequent ones, as many as can be searched quickly."""
    _, first, content = np.unique(features.keys["content"][0], return_index=True, return_inverse=True)
    ranked = first[np.argsort(-np.bincount(content, repeats) - random.random(len(first)))][:_MOST_STORED]
    rank = np.full(len(repeats), -1)
    rank[ranked] = np.arange(len(ranked))
    numbered = features.numbered
    owners = rank[numbered.owners]
    entries, counts = np.unique((owners * features.size + numbered.tokens)[owners >= 0], return_counts=True)
    sequence, token = np.divmod(entries, features.size)
    touched = (np.bincount(token).astype(np.float64) ** 2).sum() / len(ranked)
    count = max(int(len(ranked) * min(_MOST_TOUCHED / max(touched, 1), 1)), 1)
    kept = sequence < count
    return {
        "stored_sequence": sequence[kept],
        "stored_token": token[kept].astype(np.int32),
        "stored_value": np.log1p(counts[kept]),
        "stored_starts": np.searchsorted(sequence[kept], np.arange(count + 1)).astype(np.int32),
    }


def _order_is_noise(novelty: Novelty, features: Features, table: str, repeats: Integers) -> bool:
    """True if healthy rows bring familiar tokens in new orders, as the logs of concurrent work do."""
    unseen = (
        np.bincount(features.keys[table][1], novelty.unseen(features, table, leave_out=1), len(repeats)) > 0
    )
    reordered = unseen & ~novelty.unseen(features, "content", leave_out=1)
    return bool(reordered.sum() > max(_NOISY_ORDER * repeats.sum(), unseen.sum() / 10))
