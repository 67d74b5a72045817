"""What a spec asks of the preparation, worked out once and in nanoseconds."""

import weakref
from dataclasses import dataclass

import numpy as np

from tagwatch.data.source import Query
from tagwatch.errors import SpecError
from tagwatch.frame import SECOND, Floats, Integers
from tagwatch.spec.expression import Expression, Operation, parse_expression, tags_in
from tagwatch.spec.machine import MachineSpec
from tagwatch.spec.preparation import TagOptions
from tagwatch.spec.sources import MachineSource

# No instrument measures this much: it is a logger's mark for "no value", such as -1.18e42 or 9.9e37.
IMPOSSIBLE = 1e20
DEFAULT_HOLD_ROWS = 5


@dataclass(frozen=True, slots=True)
class Recipe:
    selection: MachineSource
    kept: tuple[str, ...]  # the frame's tags
    tags: tuple[str, ...]  # those, then the ones that only `runningWhen` reads
    columns: tuple[str, ...]  # their names in the source
    text_tags: tuple[str, ...]
    text_columns: tuple[str, ...]
    resolution: int | None
    methods: tuple[str, ...]
    low: Floats
    high: Floats
    hold: Integers
    fill: int  # for how long after a reading a row is made although no tag reports
    counters: tuple[int, ...]
    angles: dict[int, float]  # where each one's circle starts
    condition: Expression | None
    # The condition's columns whose least and greatest readings follow the tags in each bin, pair by pair.
    watched: tuple[int, ...]
    settling: int
    memory: int  # how far back a counter's last value, or the last word on running, still counts

    @property
    def width(self) -> int:
        return len(self.tags) + 2 * len(self.watched)

    @property
    def lead_in(self) -> int:
        """How much earlier readings can matter to a row."""
        reach = int(self.hold.max(initial=0)) + (self.memory if self.counters else 0)
        return reach + (self.memory + self.settling if self.condition is not None else 0)

    def query(
        self, machine: str, start: int | None = None, end: int | None = None, *, every_tag: bool = True
    ) -> Query:
        return Query(
            machine,
            self.selection,
            self.tags,
            self.columns,
            self.text_tags,
            self.text_columns,
            self.resolution,
            start,
            end,
            every_tag,
        )

    def floor(self, time: int) -> int:
        return time - time % self.resolution if self.resolution else time


_known: dict[tuple[int, str | None], Recipe] = {}


def recipe_for(spec: MachineSpec, running_column: str | None = None) -> Recipe:
    """Kept for as long as the spec lives, because a request of one row cannot afford to work it out."""
    key = (id(spec), running_column)
    if key not in _known:
        _known[key] = _work_out(spec, running_column)
        weakref.finalize(spec, _known.pop, key, None)
    return _known[key]


def _work_out(spec: MachineSpec, running_column: str | None) -> Recipe:
    condition: Expression | None = None
    if spec.running_when:
        condition = parse_expression(spec.running_when)
    elif running_column:
        condition = Operation(">", (running_column, 0.5))
    kept = spec.numeric_columns
    tags = tuple(dict.fromkeys(kept + (() if condition is None else tags_in(condition))))
    plain = TagOptions.model_validate({})
    options = [spec.tag_options.get(tag, plain) for tag in tags]
    events = bool(spec.text_columns)
    resolution = spec.resolution.ns if spec.resolution and not events else None
    counters = tuple(column for column, option in enumerate(options) if option.kind == "counter")
    if counters and not resolution:
        raise SpecError(f"spec.resolution: set it, since {tags[counters[0]]!r} is a counter")
    hold = spec.hold.ns if spec.hold else DEFAULT_HOLD_ROWS * (resolution or 0)
    holds = [option.hold.ns if option.hold else hold for option in options]
    ranges = [(o.valid_range.min, o.valid_range.max) if o.valid_range else (None, None) for o in options]
    special = {"counter": "last", "angle": "circular"}
    methods = tuple(option.aggregation or special.get(option.kind, spec.aggregation) for option in options)
    read = [tags.index(tag) for tag in tags_in(condition)] if condition is not None and resolution else []
    return Recipe(
        selection=spec.source,
        kept=kept,
        tags=tags,
        columns=tuple(option.from_ or tag for tag, option in zip(tags, options, strict=True)),
        text_tags=spec.text_columns,
        text_columns=tuple(spec.tag_options.get(tag, plain).from_ or tag for tag in spec.text_columns),
        resolution=resolution,
        methods=methods,
        low=np.array([-IMPOSSIBLE if low is None else low for low, _ in ranges]),
        high=np.array([IMPOSSIBLE if high is None else high for _, high in ranges]),
        hold=np.array([0] * len(tags) if events else holds, dtype=np.int64),
        fill=hold if spec.hold and resolution else 0,
        counters=counters,
        angles={column: ranges[column][0] or 0.0 for column, o in enumerate(options) if o.kind == "angle"},
        condition=condition,
        watched=tuple(c for c in read if options[c].kind == "level" and methods[c] != "sum"),
        settling=spec.settling_time.ns if spec.settling_time else 0,
        memory=max([10 * resolution, *(holds[c] for c in counters)]) if resolution else 300 * SECOND,
    )
