"""Sources, and the one way from raw readings to a prepared frame.

Importing this loads NumPy alone. A source loads its libraries when it first reads, so servers start quickly.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from tagwatch.data.posted import frame_from_columns
from tagwatch.data.reading import Prepared, read_range, read_training
from tagwatch.data.simulated import SimulatedSource
from tagwatch.data.source import Access, Query, Readings, Source
from tagwatch.frame import Frame
from tagwatch.spec import sources
from tagwatch.spec.machine import MachineSpec

if TYPE_CHECKING:
    import pandas as pd

__all__ = [
    "Access",
    "Prepared",
    "Source",
    "frame_from_bytes",
    "frame_from_columns",
    "frame_from_file",
    "frame_from_pandas",
    "open_source",
    "read_range",
    "read_training",
    "source_of_pandas",
]


def open_source(source: sources.Source, access: Access) -> Source:
    """Does no I/O. Share the result between all machines of that source."""
    return SimulatedSource(source, access) if source.simulated else _LoadedOnUse(source, access)


def frame_from_file(spec: MachineSpec, path: Path) -> Frame:
    from tagwatch.data import given

    return given.frame_from_file(spec, path)


def frame_from_bytes(spec: MachineSpec, body: bytes, content_type: str) -> Frame:
    from tagwatch.data import given

    return given.frame_from_bytes(spec, body, content_type)


def frame_from_pandas(spec: MachineSpec, rows: "pd.DataFrame") -> Frame:
    from tagwatch.data import given

    return given.frame_from_pandas(spec, rows)


def source_of_pandas(rows: "pd.DataFrame") -> Source:
    from tagwatch.data import given

    return given.PandasSource(rows)


class _LoadedOnUse(Source):
    @cached_property
    def _source(self) -> Source:
        kind = self.spec.chosen or ""
        source: Source = getattr(import_module(f"{__name__}.{kind}"), f"{kind.title()}Source")(
            self.spec, self.access
        )
        return source

    def read(self, query: Query) -> Iterator[Readings]:
        return self._source.read(query)

    def read_many(self, queries: Sequence[Query]) -> list[list[Readings]]:
        return self._source.read_many(queries)
