"""Keeps a tag to one series, in the servers where labels tell series apart."""

from collections.abc import Mapping

from tagwatch.errors import DataError

Labels = tuple[tuple[str, str], ...]


class OneSeries:
    """Series that follow one another, as when a logger is replaced, are one. Overlapping ones are not."""

    def __init__(self) -> None:
        self._spans: dict[str, dict[Labels, tuple[int, int]]] = {}

    def check(self, tag: str, labels: Mapping[str, str], first: int, last: int) -> None:
        spans, own = self._spans.setdefault(tag, {}), tuple(sorted(labels.items()))
        for other, (other_first, other_last) in spans.items():
            if other != own and first <= other_last and other_first <= last:
                differing = sorted({name for name, _ in set(own) ^ set(other)})
                raise DataError(
                    f"the tag {tag!r} matches several series at once, "
                    f"which differ in {', '.join(differing)}; "
                    "narrow it to one with source.where, or in the Fleet's source"
                )
        known_first, known_last = spans.get(own, (first, last))
        spans[own] = min(first, known_first), max(last, known_last)

    def __contains__(self, tag: str) -> bool:
        return tag in self._spans
