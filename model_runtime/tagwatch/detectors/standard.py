"""The default detector. It looks for three kinds of trouble, and reports whichever is the rarest in health.

A departure is one tag that stays away from what the other tags imply: wear, a leak, a drifting sensor.
A shift is a longer departure in a tag whose healthy spikes would hide it. Nothing in that model adapts,
so wear is never absorbed. A disturbance is many tags at once that move unexpectedly or stand at
unusual levels.
"""

from typing import NamedTuple

import bottleneck as bn
import numpy as np

from tagwatch.detectors import inertia, loads, rounding, sensors
from tagwatch.detectors.contract import Detection, Detector, SmallestFault, Tensors, join, section
from tagwatch.detectors.measures import (
    DEPARTURE_ROWS,
    DISTURBANCE_ROWS,
    FORECAST_ROWS,
    LARGEST,
    SHIFT_ROWS,
    damped,
    faded,
    forecast,
    known,
    rarities,
    share_out,
    squares_at,
    standardise,
    sustained,
)
from tagwatch.detectors.relations import Relations
from tagwatch.detectors.scaling import Scaling
from tagwatch.detectors.sensors import SCREENED_ROWS
from tagwatch.frame import Flags, Floats, Frame, Integers
from tagwatch.spec import MachineSpec

ERRATIC = 7.0**2  # a rare departure, in squared standard errors, beyond which a machine counts as erratic
_DULLED = 4  # times the fault that a tag's quiet rows alone would take
_CHUNK_READINGS = 12_000  # whose intermediate arrays stay in the cache


class Errors(NamedTuple):
    plain: Floats  # in the units of a departure
    clipped: Floats  # in those of a shift


class Recent(NamedTuple):
    """The rows that the windows still need, and how long each column has stood at its last reading."""

    unscreened: Floats
    readings: Floats
    expectations: Floats
    errors: Errors
    astray: Errors | None  # what no new load explains of them; kept for erratic machines only
    unrest: Floats
    last: Floats
    repeats: Integers
    time: int | None = None


class Doubts(NamedTuple):
    """The variance that missing and newly rounded readings add to each measure of each target."""

    readings: Floats | float
    residuals: Floats | float  # by way of the other tags alone
    jolts: Floats | float


_NO_DOUBTS = Doubts(0.0, 0.0, 0.0)


class Standard(Detector):
    def __init__(self, spec: MachineSpec, tensors: Tensors) -> None:
        super().__init__(spec, tensors)
        self.inputs = len(spec.tags)
        self.scaling = Scaling(tensors["centre"], tensors["spread"], tensors["precision"])
        self.relations = Relations(tensors, np.arange(len(spec.numeric_columns))[self.target_columns])
        self.rounding = rounding.Rounding(section(tensors, "rounding/"))
        limits = tensors["freeze_limits"]
        longest_freeze = int(limits[np.isfinite(limits)].max(initial=0))
        lagging = len(tensors["inertia/targets"]) > 0
        self.inertia = inertia.Inertia(section(tensors, "inertia/")) if lagging else None
        longest_window = inertia.ROWS + SHIFT_ROWS if lagging else DISTURBANCE_ROWS
        self.glitchy = bool(np.isfinite(tensors["glitch_limits"][1]).any())
        self.warm_up = max(self.rounding.past_rows + longest_window, longest_freeze)
        self.warm_up += self.glitchy * SCREENED_ROWS
        self.erratic = bool(tensors["bounds"][0, 1] > ERRATIC)
        self.constant = tensors["constant"] if tensors["constant"].any() else None
        if self.inertia:
            self.settling_rows = self.inertia.settling_rows(tensors["departure_variance"]) + DEPARTURE_ROWS

    def run(self, frame: Frame, state: Recent | None) -> tuple[Detection, Recent]:
        state, rows = state or self._fresh(), max(_CHUNK_READINGS // len(frame.tags), 256)
        if len(frame) <= rows:
            return self._run(frame.time, frame.values, state)
        parts = []
        # The first rows go apart, since they alone lack a past and need the slow path for missing values.
        cuts = range(FORECAST_ROWS, len(frame), rows)
        for time, values in zip(np.split(frame.time, cuts), np.split(frame.values, cuts), strict=True):
            part, state = self._run(time, values, state)
            parts.append(part)
        return join(parts), state

    def _run(self, time: Integers, values: Floats, state: Recent) -> tuple[Detection, Recent]:
        learnt, targets = self.tensors, self.target_columns
        repeats, last = sensors.repeats(values, state.last, state.repeats), values[-1].copy()
        unscreened = state.unscreened
        if self.glitchy:
            unscreened = np.concatenate([unscreened, values])
            values = sensors.without_glitches(unscreened, learnt["glitch_limits"])[SCREENED_ROWS:]
        readings = np.concatenate([state.readings, values])
        scaled = standardise(readings[-FORECAST_ROWS - len(values) :], learnt["origin"], learnt["unit"])
        actual, inputs = scaled[FORECAST_ROWS:, targets], scaled[FORECAST_ROWS:, : self.inputs]
        surprises = actual - forecast(scaled[:, targets], learnt["forecast"])
        elapsed = time - np.concatenate([time[:1] if state.time is None else [state.time], time[:-1]])
        if elapsed.max() > learnt["longest_step"][0]:
            # Over a longer step than training had, a healthy machine moves further.
            surprises /= np.maximum(elapsed / learnt["longest_step"], 1)[:, None] ** 2

        steps = self.rounding.steps(readings)
        frozen = repeats >= learnt["freeze_limits"]
        any_frozen, doubts = frozen.any(), _NO_DOUBTS
        if steps is not None:
            frozen &= steps < learnt["coarse_steps"]  # a coarsely rounded tag does stand still
        if steps is not None or any_frozen or bn.anynan(inputs) or bn.anynan(surprises):
            trusted = np.where(frozen, np.nan, values)[:, : self.inputs]
            doubts = self._doubts(np.isnan(trusted), np.isnan(surprises), steps)
            inputs = np.clip(self.scaling.apply(trusted), -LARGEST, LARGEST)

        row_error = np.sqrt(learnt["row_variance"] + doubts.readings + doubts.residuals)
        expected = self.relations.expect(inputs, actual, row_error)
        doubt, expectations = doubts.residuals, state.expectations
        if self.inertia:
            expected, doubt, expectations = self.inertia.delay(expected, doubt, elapsed, expectations)
        residuals = self._unrounded(actual - expected, values, steps)
        squares, errors = self._squares(residuals, doubt, state.errors)

        surprises = known(surprises)
        unusual = damped(known(actual) ** 2 / (learnt["level_variance"] + doubts.readings))
        jolts = damped((surprises @ learnt["whitening"]) ** 2 / (1 + doubts.jolts))
        unrest = np.concatenate([state.unrest, (unusual + jolts).sum(axis=1)])
        measures = np.array([*squares.max(axis=2), faded(unrest)[DISTURBANCE_ROWS:]])
        rarity = rarities(measures, learnt["bounds"])

        # Whitening mixes the tags, so a disturbance is blamed on each tag's own surprise.
        surprising = damped(surprises**2 / (learnt["surprise_variance"] + doubts.readings))
        blame = share_out(rarity, np.array([*damped(squares), unusual + surprising]))
        expected = expected * learnt["unit"][targets] + learnt["origin"][targets]
        found = Detection(expected, rarity.max(axis=0), blame)
        astray = state.astray
        if astray is not None:
            residuals = loads.unexplained(self.relations, learnt["slopes"], inputs, actual)
            firm, astray = self._squares(self._unrounded(residuals, values, steps), doubt, astray)
            squares = np.minimum(squares, firm)
            beyond = loads.under_new_load(self.relations, scaled[:, : self.inputs])
            rarity[:2] = rarities(squares.max(axis=2), learnt["bounds"][:2])
            blame = share_out(rarity, np.array([*damped(squares), surprising]))
            found.firm = Detection(expected, np.where(beyond, rarity[:2].max(axis=0), np.nan), blame)
        for each in filter(None, (found, found.firm)):
            self._add_sensors(each, actual, frozen[:, targets] if any_frozen else None, repeats)

        recent = Recent(
            unscreened[-SCREENED_ROWS:].copy(),
            readings[-self.rounding.past_rows :].copy(),
            expectations,
            errors,
            astray,
            unrest[-DISTURBANCE_ROWS:].copy(),
            last,
            repeats[-1].copy(),
            int(time[-1]),
        )
        return found, recent

    def after_gap(self, state: Recent) -> Recent:
        """The windows start afresh, but a stop does not thaw a frozen sensor."""
        return self._fresh()._replace(last=state.last, repeats=state.repeats)

    def strangeness(self, readings: Floats) -> Floats:
        """A spike of a size that a tag has shown before says less than one that breaks its record."""
        learnt, targets = self.tensors, self.target_columns
        usual, below, above = learnt["extent"]
        offsets = known(standardise(readings, learnt["origin"][targets], learnt["unit"][targets]) - usual)
        weights: Floats = 0.25 + np.log1p(np.maximum(offsets / above, -offsets / below).max(axis=0) ** 2)
        return weights

    def smallest_faults(self, line: float) -> dict[str, SmallestFault]:
        learnt = self.tensors
        variances = np.array([learnt["departure_variance"], learnt["shift_variance"]])
        squares = squares_at(line, learnt["bounds"])
        departure, shift = np.sqrt(squares[:, None] * variances)
        sizes = np.minimum(departure, np.where(shift < learnt["shift_limit"], shift, np.inf))
        dulled = sizes > _DULLED * np.sqrt(squares[0] * learnt["quiet_variance"])
        faults = map(SmallestFault, (sizes * learnt["unit"][self.target_columns]).tolist(), dulled)
        return dict(zip(self.spec.targets, faults, strict=True))

    def _add_sensors(self, found: Detection, actual: Floats, frozen: Flags | None, repeats: Integers) -> None:
        """What frozen, stirring and missing readings do to the score and the blame."""
        if frozen is not None:
            least = np.where(frozen.any(axis=1), self.tensors["frozen_score"], -np.inf)
            found.score = np.maximum(found.score, least)
            found.blame += frozen * found.score[:, None] ** 2
        if self.constant is not None:
            # A tag that never moved has no scale to be judged by, and any move of it is worth a mention.
            stirred = self.constant & (repeats[:, self.target_columns] == 0) & (np.abs(actual) > 1e-9)
            found.blame += stirred * found.score[:, None] ** 2 / 2
        if bn.anynan(actual):
            found.blame[np.isnan(actual)] = np.nan
            found.score[np.isnan(actual).all(axis=1)] = np.nan

    def _fresh(self) -> Recent:
        columns, targets = len(self.tensors["unit"]), len(self.relations.targets)
        errors = Errors(np.zeros((DEPARTURE_ROWS, targets)), np.zeros((SHIFT_ROWS, targets)))
        return Recent(
            unscreened=np.full((self.glitchy * SCREENED_ROWS, columns), np.nan),
            readings=np.full((self.rounding.past_rows, columns), np.nan),
            expectations=self.inertia.no_past() if self.inertia else np.empty(0),
            errors=errors,
            astray=errors if self.erratic else None,
            unrest=np.zeros(DISTURBANCE_ROWS),
            last=np.full(columns, np.nan),
            repeats=np.zeros(columns, np.int64),
        )

    def _unrounded(self, residuals: Floats, values: Floats, steps: Floats | None) -> Floats:
        if steps is None:
            return residuals
        targets = self.target_columns
        return rounding.unexcused(residuals, values[:, targets], (steps / self.tensors["unit"])[:, targets])

    def _squares(self, residuals: Floats, doubt: Floats | float, past: Errors) -> tuple[Floats, Errors]:
        """Each target's departure and shift, in squared standard errors, and the new past."""
        learnt, limit = self.tensors, self.tensors["shift_limit"]
        plain = known(residuals) / np.sqrt(learnt["departure_variance"] + doubt)
        clipped = np.minimum(np.maximum(known(residuals - learnt["shift_centre"]), -limit), limit)
        clipped /= np.sqrt(learnt["shift_variance"] + doubt)
        plain, clipped = np.concatenate([past.plain, plain]), np.concatenate([past.clipped, clipped])
        means = np.array([sustained(plain)[DEPARTURE_ROWS:], sustained(clipped, SHIFT_ROWS)[SHIFT_ROWS:]])
        return means**2, Errors(plain[-DEPARTURE_ROWS:].copy(), clipped[-SHIFT_ROWS:].copy())

    def _doubts(self, missing: Flags, unforecast: Flags, steps: Floats | None) -> Doubts:
        learnt = self.tensors
        rounded = np.zeros((1, len(learnt["unit"]))) if steps is None else (steps / learnt["unit"] / 2) ** 2
        own = rounded[:, self.target_columns]
        in_inputs = rounded[:, : self.inputs] + missing / np.diagonal(self.scaling.precision)
        in_surprises = own + unforecast * learnt["surprise_variance"]
        in_residuals = in_inputs @ learnt["squared_slopes"] + missing @ learnt["missing_shift"]
        return Doubts(own, in_residuals, in_surprises @ learnt["whitening"] ** 2)
