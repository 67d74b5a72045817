"""The contract between a source, which knows where readings lie, and the preparation, which makes rows."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tagwatch.credentials import read_secret
from tagwatch.errors import SourceError
from tagwatch.frame import Array, Floats, Integers
from tagwatch.spec import sources

ATTEMPTS = 3  # of any call that fails in a way that may pass


@dataclass(frozen=True)
class Access:
    folder: Path | None = None  # the root of a files source
    secrets: Path | None = None  # a mounted Secret; without one, credentials come from the environment

    def secret(self, owner: str, key: str) -> str | None:
        return read_secret(self.secrets, owner, key)


class Unreachable(SourceError):
    """The source fails as a whole, whichever machine asks."""


@dataclass(frozen=True, slots=True)
class Query:
    """One machine's readings from `start` up to, but not including, `end`. None leaves that side open."""

    machine: str
    selection: sources.MachineSource
    tags: tuple[str, ...]
    columns: tuple[str, ...]  # what the source calls those tags
    text_tags: tuple[str, ...] = ()
    text_columns: tuple[str, ...] = ()
    resolution: int | None = None
    start: int | None = None
    end: int | None = None
    # Whether a tag with no trace in the source is an error. In a live poll it is only a silent sensor.
    every_tag: bool = True
    # The places in `columns` of those seen to be no switches. Reading adds to it, and a Feed keeps it.
    measured: set[int] = field(default_factory=set, compare=False)

    def is_switch(self, column: int, numbers: Floats) -> bool:
        """Whether it has only ever read 0 or 1. Among other numbers, `Off` is a logger's excuse."""
        if column not in self.measured and ((numbers != 0) & (numbers != 1) & ~np.isnan(numbers)).any():
            self.measured.add(column)
        return column not in self.measured


@dataclass(slots=True)
class Readings:
    """Some of the answer to a query, in any order."""

    time: Integers
    values: Floats  # rows by the query's columns, or by one column; NaN is missing
    column: int | None = None  # which one, if these are the readings of a single tag
    text: Sequence[Array] = ()
    timed: bool = True
    unreadable: Counter[tuple[int, str]] = field(default_factory=Counter)  # by column and what stood there
    removed: Counter[str] = field(default_factory=Counter)  # rows, by the reason
    id_column: str | None = None  # the column most likely to tell machines apart


class Source(ABC):
    """Shared by all machines of one of a Fleet's sources, and safe to call from several threads."""

    # A column that is above one half while a machine runs, for machines that have no `runningWhen`.
    running_column: str | None = None
    # How many machines' live polls go into one `read_many`.
    batch_size = 50

    def __init__(self, spec: sources.Source, access: Access) -> None:
        self.spec = spec
        self.access = access

    @property
    def lateness(self) -> int | None:
        return None if self.spec.lateness is None else self.spec.lateness.ns

    @abstractmethod
    def read(self, query: Query) -> Iterator[Readings]:
        """Readings outside the query's range may come along; the caller drops them."""

    def read_many(self, queries: Sequence[Query]) -> list[list[Readings]]:
        """Answer small queries together, in as few calls as the server allows."""
        return [list(self.read(query)) for query in queries]

    def secret(self, key: str) -> str | None:
        return self.access.secret(self.spec.name, key)

    def scrub(self, message: str) -> str:
        """A server's words, less any credential that they quote."""
        for key in ("password", "token", "username"):
            if secret := self.secret(key):
                message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", f"<{key}>", message)
        return message
