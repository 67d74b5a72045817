"""Trains on the first part of a history, and scores the rest under the Machine's own retraining schedule."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise, takewhile
from typing import Any

import numpy as np
from cronsim import CronSim

from tagwatch import data
from tagwatch.errors import DataError, NotEnoughData, SpecError, TagwatchError
from tagwatch.frame import SECOND, Frame, format_time
from tagwatch.scoring import tails
from tagwatch.scoring.model import Model, State
from tagwatch.scoring.outputs import Outputs
from tagwatch.spec import Duration, Machine
from tagwatch.spec.durations import nanoseconds
from tagwatch.training import promotion, retraining
from tagwatch.training.fitters import Advance
from tagwatch.training.history import History
from tagwatch.training.models import Request, train_request

_FIRST_SHARE = 0.3
_KEPT = ("model-input", "model-output", "alarm-level", "alarm", "out-of-range")


@dataclass(frozen=True)
class Replay:
    first: Model
    outputs: Outputs  # for every row after the first training
    retrainings: list[tuple[int, dict[str, Any]]]  # each scheduled time, with its verdict


def replay(
    machine: Machine,
    source: data.Source,
    start: int | None = None,
    end: int | None = None,
    train: str | None = None,
    advance: Advance = lambda share: None,
) -> Replay:
    """`train` is where the first training ends: a share or a count of the rows, a duration or a time."""
    training = machine.spec.training
    start = nanoseconds(training.start) if start is None and training.start else start
    frame = data.read_range(machine, source, start, end)
    whole = machine.spec.model_copy(update={"training": training.model_copy(update={"lookback": None})})
    trainable = data.read_training(machine.model_copy(update={"spec": whole}), source, start, end).frame
    if not len(trainable):
        raise NotEnoughData("there are no running rows to replay; check --start, --end and runningWhen")
    split = _first_training_end(machine, frame.between(int(trainable.time[0]), None), train)
    if split > frame.time[-1]:
        raise NotEnoughData("training takes every row, which leaves none to replay; give a smaller --train")

    def window(rows: Frame, until: int) -> Frame:
        return rows.between(until - training.lookback.ns if training.lookback else None, until)

    times = [split, *_scheduled(machine, frame, split), int(frame.time[-1]) + 1]
    first = current = _train(
        machine, window(trainable, split), split, lambda share: advance(share / len(times))
    )
    pieces, retrainings, state = [], [], _warmed(current, frame, split)
    for now, then in pairwise(times):
        if now > split:
            candidate, verdict = _retrain(current, first, window(trainable, now), now)
            retrainings.append((now, verdict))
            if candidate and verdict["promote"]:
                current, state = candidate, _warmed(candidate, frame, now)
        outputs, state = current.score(frame.between(now, then), state)
        kept = {
            name: column
            for name, column in outputs.columns.items()
            if name in _KEPT or column.dtype == object
        }
        pieces += [replace(outputs, columns=kept)] if len(outputs) else []
        advance(1 / len(times))
    return Replay(first, _join(pieces), retrainings)


def read_time(text: str) -> int:
    """A time as typed on the command line, in UTC unless it says otherwise; or a row number."""
    if text.isdecimal() and len(text) < 10:
        return int(text) * SECOND
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise SpecError(f"{text!r} is not a time; write it like 2026-01-15 or 2026-01-15T08:00:00Z") from None
    return nanoseconds(moment if moment.tzinfo else moment.replace(tzinfo=UTC))


def _first_training_end(machine: Machine, frame: Frame, train: str | None) -> int:
    training, began = machine.spec.training, int(frame.time[0])

    def after(rows: float) -> int:
        return int(frame.time[int(rows)]) if rows < len(frame) else int(frame.time[-1]) + 1

    if train is None:
        if training.end and nanoseconds(training.end) <= frame.time[-1]:
            return nanoseconds(training.end)
        if training.lookback and began + training.lookback.ns <= after(0.8 * len(frame)):
            return began + training.lookback.ns
        return after(_FIRST_SHARE * len(frame))
    if train.isdecimal():
        return after(int(train))
    if share := re.fullmatch(r"(\d+\.?\d*) ?%|(0?\.\d+)", train):
        return after(len(frame) * (float(share[1]) / 100 if share[1] else float(share[2])))
    try:
        split = read_time(train) if "-" in train else began + Duration.parse(train).ns
    except ValueError:
        raise SpecError(
            f"--train {train!r} is not understood; write it like 30%, 5000, 30d or 2026-01-15"
        ) from None
    if not frame.timed:
        raise DataError("these rows have no times; give --train as a share (30%) or a count of rows (5000)")
    return split


def _scheduled(machine: Machine, frame: Frame, after: int) -> Iterator[int]:
    """With a fixed `training.end` the window never moves, so a schedule changes nothing."""
    training = machine.spec.training
    if training.schedule and frame.timed and not training.end:
        moments = CronSim(training.schedule, datetime.fromtimestamp(after // SECOND, UTC))
        yield from takewhile(lambda time: time <= frame.time[-1], map(nanoseconds, moments))


def _train(machine: Machine, rows: Frame, now: int, advance: Advance = lambda share: None) -> Model:
    return train_request(Request(History.of(machine, rows), format_time(now, rows.timed)), advance)


def _retrain(current: Model, accepted: Model, rows: Frame, now: int) -> tuple[Model | None, dict[str, Any]]:
    try:
        train, held_out = retraining.divide(current, rows)
        candidate = _train(current.machine, train, now)
    except TagwatchError as error:
        return None, {"promote": False, "reason": error.reason, "message": str(error)}
    return candidate, promotion.judge(candidate, current, accepted, rows, held_out)


def _warmed(model: Model, frame: Frame, now: int) -> State:
    """The state of a server that takes the model up at `now`."""
    past = frame.between(None, now)
    running = np.flatnonzero(past.running)[-model.warm_up - 1 :]
    return model.score(past.take(slice(int(running[0]) if len(running) else 0, None)))[1]


def _join(pieces: list[Outputs]) -> Outputs:
    # A retrained model may have `out-of-range` where the first had none.
    columns = {
        name: np.concatenate([piece.columns.get(name, np.zeros(len(piece), np.int8)) for piece in pieces])
        for name in {name: None for piece in pieces for name in piece.columns}
    }
    # An alarm from a model's warm-up may last into a stop and no further. The replay never saw it run.
    columns["alarm"] *= tails.episodes_with(columns["alarm"] > 0, ~np.isnan(columns["alarm-level"]))
    rows = {
        name: np.concatenate([getattr(piece, name) for piece in pieces])
        for name in ("time", "running", "actual", "blame")
    }
    return Outputs(
        timed=pieces[0].timed, inputs=pieces[0].inputs, targets=pieces[0].targets, columns=columns, **rows
    )
