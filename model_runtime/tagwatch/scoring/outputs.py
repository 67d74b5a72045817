"""The outputs for some rows."""

from collections.abc import Iterator
from dataclasses import dataclass

from tagwatch.frame import Array, Flags, Floats, Integers


@dataclass(frozen=True, slots=True)
class Outputs:
    time: Integers
    timed: bool
    running: Flags
    inputs: tuple[str, ...]  # the columns of `model-input`
    targets: tuple[str, ...]  # the columns of every other per-tag output, and of `actual` and `blame`
    columns: dict[str, Array]  # by public name; a per-tag output is rows by tags
    actual: Floats  # the targets' readings
    blame: Floats  # how much each target adds to the score

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def tags_of(self, name: str) -> tuple[str, ...]:
        return self.inputs if name == "model-input" else self.targets

    def take(self, rows: slice | Array) -> "Outputs":
        columns = {name: column[rows] for name, column in self.columns.items()}
        time, running, actual, blame = (
            self.time[rows],
            self.running[rows],
            self.actual[rows],
            self.blame[rows],
        )
        return Outputs(time, self.timed, running, self.inputs, self.targets, columns, actual, blame)

    def flat(self) -> Iterator[tuple[str, Array]]:
        """Every column but the time, with per-tag outputs named `group/tag`."""
        for name, column in self.columns.items():
            if column.ndim == 1:
                yield name, column
            else:
                yield from zip((f"{name}/{tag}" for tag in self.tags_of(name)), column.T.copy(), strict=True)
