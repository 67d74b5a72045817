"""Every failure that a user can cause or mend.

A message gives the cause and the remedy. Whoever knows the machine puts its name in front. The same
error becomes an exit code on the command line, a JSON reply over HTTP and a condition in the cluster.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class TagwatchError(Exception):
    reason = "Failed"  # the condition's reason, and the `error` field of an HTTP reply
    retry = False  # whether trying again, with nothing changed, can help
    status = 422
    exit_code = 1


class SpecError(TagwatchError):
    reason = "InvalidSpec"
    exit_code = 2


class DataError(TagwatchError):
    reason = "BadData"


class NotEnoughData(DataError):
    reason = "NotEnoughData"
    retry = True


class Learning(NotEnoughData):
    """The machine has not yet run for `training.minHistory`. That is a wait, not a failure."""

    reason = "Learning"
    status = 409

    def __init__(self, message: str, remaining_seconds: float = 0.0) -> None:
        super().__init__(message)
        self.remaining_seconds = remaining_seconds


class LimitError(DataError):
    reason = "OverLimit"
    status = 413


class SourceError(TagwatchError):
    reason = "SourceError"
    retry = True
    status = 502


class ArtifactError(TagwatchError):
    reason = "DamagedArtifact"
    status = 409


class StoreError(TagwatchError):
    reason = "StoreError"
    retry = True
    status = 503


class NotFound(TagwatchError):
    reason = "NotFound"
    status = 404


class InAlarm(TagwatchError):
    """Scheduled retraining waits, or the model would learn the fault as normal."""

    reason = "HeldInAlarm"
    retry = True
    status = 409


@contextmanager
def about(machine: str) -> Iterator[None]:
    """Puts the machine's name in front of any error raised inside."""
    try:
        yield
    except TagwatchError as error:
        error.args = (f"{machine}: {error}",)
        raise


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about a misspelt name: the nearest known one, or else what there is."""
    by_folded = {option.casefold(): option for option in known}
    for nearest in get_close_matches(name.casefold(), by_folded, n=1):
        return f"did you mean {by_folded[nearest]!r}?"
    if not by_folded:
        return "there are none"
    shown = ", ".join(repr(option) for option in list(by_folded.values())[:12])
    return f"choose from {shown}{', ...' if len(by_folded) > 12 else ''}"
