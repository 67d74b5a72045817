"""Plots as self-contained SVG, for the web page and the backtest report. All text is escaped.

Lines and labels take the page's text colour, so a plot suits a light page and a dark one.
"""

import math
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from html import escape

import numpy as np

from tagwatch.frame import SECOND, Array, Floats, Integers
from tagwatch.scoring.outputs import Outputs
from tagwatch.scoring.tails import stretches

ALARM, STOPPED, OUT_OF_RANGE, FAULT = "#e5484d", "#8b8d98", "#f5a623", "#8e4ec6"
READING, EXPECTED = "#2f7de1", "#f76b15"
_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 960, 64, 12, 24, 24
_GAP_STEPS = 10
_DAY = 86_400
_TICK_SECONDS = (
    1,
    5,
    15,
    60,
    300,
    900,
    3600,
    3 * 3600,
    6 * 3600,
    12 * 3600,
    *(n * _DAY for n in (1, 2, 7, 14, 28, 91, 364)),
)

Period = tuple[int, int]


def level_plot(outputs: Outputs, faults: Sequence[Period] = (), retrainings: Sequence[int] = ()) -> str:
    """The alarm level over time, with events, stops, spells out of range and known faults shaded."""
    level = outputs["alarm-level"]
    top = float(np.clip(np.nan_to_num(level).max(initial=0) * 1.1, 2, 100))
    plot = _Plot(outputs, 220, 0.0, math.log1p(top))
    ticks = (0, 0.5, 1, 1.5, 2, 3, 5) if top < 6 else (0, 1, 3, 10, 30, 100)
    plot.grid((math.log1p(tick), f"{tick:g}") for tick in ticks if tick <= top)
    for start, end in faults:
        plot.band(start, end, FAULT, 0.9, height=5)
    for time in retrainings:
        plot.stroke(f"M{plot.x(time):.1f} {_TOP}V{plot.floor}", opacity=0.5, dashes="2 4")
    plot.stroke(f"M{_LEFT} {plot.y(math.log1p(1)):.1f}H{_WIDTH - _RIGHT}", ALARM, dashes="6 4")
    plot.line(np.log1p(np.minimum(level, top)), READING)
    keys = [("alarm level", READING), ("in alarm", ALARM)]
    keys += [("stopped", STOPPED)] * (not outputs.running.all())
    keys += [("out of range", OUT_OF_RANGE)] * bool(np.any(outputs.columns.get("out-of-range", False)))
    keys += [("known fault", FAULT)] * bool(faults)
    return plot.finish("Alarm level over time", keys)


def tag_plot(outputs: Outputs, tag: str, unit: str | None = None) -> str:
    """One target's reading against its expected value, while the machine runs."""
    column = outputs.targets.index(tag)
    reading = np.where(outputs.running, outputs.actual[:, column], np.nan)
    expected = outputs["model-output"][:, column]
    shown = np.concatenate([reading, expected])
    shown = shown[np.isfinite(shown)]
    low, high = (float(shown.min()), float(shown.max())) if len(shown) else (0.0, 1.0)
    margin = (high - low) / 20 or abs(high) / 100 or 1.0
    plot = _Plot(outputs, 170, low - margin, high + margin)
    plot.grid(_value_ticks(plot.low, plot.high))
    plot.line(expected, EXPECTED)
    plot.line(reading, READING)
    name = f"{tag} ({unit})" if unit else tag
    return plot.finish(f"{name}: reading against expectation", [(name, READING), ("expected", EXPECTED)])


class _Plot:
    def __init__(self, outputs: Outputs, height: int, low: float, high: float) -> None:
        self.time, self.timed = outputs.time, outputs.timed
        self.height, self.floor, self.low, self.high = height, height - _BOTTOM, low, high
        self.step = max(int(np.median(np.diff(self.time))), 1) if len(self.time) > 1 else SECOND
        self.start, self.end = (
            (int(self.time[0]), int(self.time[-1]) + self.step) if len(self.time) else (0, 1)
        )
        self.parts: list[str] = []
        self._shade(~outputs.running, STOPPED)
        self._shade(outputs.columns.get("out-of-range", np.zeros(len(outputs))), OUT_OF_RANGE)
        self._shade(outputs["alarm"], ALARM)

    def stroke(
        self, path: str, colour: str = "currentColor", opacity: float = 1, dashes: str = "none"
    ) -> None:
        pen = f'stroke="{colour}" opacity="{opacity}" stroke-dasharray="{dashes}"'
        self.parts.append(
            f'<path d="{path}" fill="none" {pen} stroke-linejoin="round" stroke-linecap="round"/>'
        )

    def x(self, time: int | Integers) -> Floats:
        share = np.clip((time - self.start) / (self.end - self.start), 0, 1)
        return np.asarray(_LEFT + share * (_WIDTH - _LEFT - _RIGHT))

    def y(self, value: float | Floats) -> Floats:
        return np.asarray(self.floor - (value - self.low) / (self.high - self.low) * (self.floor - _TOP))

    def band(self, start: int, end: int, colour: str, opacity: float, height: int | None = None) -> None:
        if end > self.start and start < self.end:
            left = self.x(start)
            size = f'width="{max(float(self.x(end) - left), 1.0):.1f}" height="{height or self.floor - _TOP}"'
            self.parts.append(f'<rect x="{left:.1f}" y="{_TOP}" {size} fill="{colour}" opacity="{opacity}"/>')

    def _shade(self, flags: Array, colour: str) -> None:
        periods = stretches(flags)
        if not len(periods):
            return
        starts, ends = self.time[periods[:, 0]], self.time[periods[:, 1] - 1] + self.step
        apart = self.x(starts[1:]) - self.x(ends[:-1]) > 1  # bands less than a pixel apart are drawn as one
        for start, end in zip(starts[np.append(True, apart)], ends[np.append(apart, True)], strict=True):
            self.band(start, end, colour, 0.2)

    def grid(self, ticks: Iterable[tuple[float, str]]) -> None:
        for value, label in ticks:
            y = self.y(value)
            self.stroke(f"M{_LEFT} {y:.1f}H{_WIDTH - _RIGHT}", opacity=0.12)
            self._text(_LEFT - 6, float(y) + 4, label, "end")
        for time, label in _time_ticks(self.start, self.end, self.timed) if len(self.time) else ():
            x = float(self.x(time))
            self.stroke(f"M{x:.1f} {self.floor}v4", opacity=0.5)
            self._text(x, self.floor + 17, label, "end" if x > _WIDTH - 50 else "middle")

    def line(self, values: Floats, colour: str) -> None:
        """Each column of pixels shows its lowest and highest value, so that no spike is lost."""
        present = np.isfinite(values)
        time, y = self.time[present], self.y(values[present])
        if not len(time):
            return
        x = self.x(time)
        firsts = np.flatnonzero(np.diff(x.astype(int), prepend=-1))
        skipped = np.diff(np.flatnonzero(present), prepend=-2) > _GAP_STEPS
        broken = (skipped | (np.diff(time, prepend=time[0]) > _GAP_STEPS * self.step))[firsts]
        broken[0] = True
        columns = zip(
            broken, x[firsts], np.maximum.reduceat(y, firsts), np.minimum.reduceat(y, firsts), strict=True
        )
        path = "".join(
            f"{'M' if new else 'L'}{at:.1f} {low:.1f}V{high:.1f}" for new, at, low, high in columns
        )
        self.stroke(path, colour, 0.85)

    def finish(self, title: str, keys: list[tuple[str, str]]) -> str:
        legend = "".join(f'<tspan fill="{colour}">■ </tspan>{escape(name)}\u2003' for name, colour in keys)
        self.parts.append(f'<text x="{_LEFT}" y="14">{legend}</text>')
        if self.timed:
            self._text(_WIDTH - _RIGHT, 14, "UTC", "end")
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {self.height}" role="img" '
            f'aria-label="{escape(title)}" font-size="12" fill="currentColor">{"".join(self.parts)}</svg>'
        )

    def _text(self, x: float, y: float, text: str, anchor: str) -> None:
        self.parts.append(
            f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" opacity=".7">{escape(text)}</text>'
        )


def _round_step(least: float) -> float:
    decade = 10.0 ** math.floor(math.log10(least))
    return next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= least)


def _value_ticks(low: float, high: float) -> list[tuple[float, str]]:
    step = _round_step((high - low) / 5)
    # Enough digits to tell neighbours apart, for a large reading that moves little.
    digits = max(math.ceil(math.log10(max(abs(low), abs(high)) / step)) + 1, 6)
    counts = range(math.ceil(low / step), math.floor(high / step) + 1)
    return [(count * step, f"{count * step:.{digits}g}") for count in counts]


def _time_ticks(start: int, end: int, timed: bool) -> list[tuple[int, str]]:
    least = max((end - start) / SECOND / 8, 1)
    if timed:
        step = next((each for each in _TICK_SECONDS if each >= least), math.ceil(least / _DAY) * _DAY)
    else:
        step = int(_round_step(least))
    pattern = "%Y-%m-%d" if step >= _DAY else "%d %b %H:%M" if step >= 60 else "%H:%M:%S"
    seconds = range(-(-start // (step * SECOND)) * step, end // SECOND + 1, step)
    return [
        (at * SECOND, f"{datetime.fromtimestamp(at, UTC):{pattern}}" if timed else f"{at:,}")
        for at in seconds
    ]
