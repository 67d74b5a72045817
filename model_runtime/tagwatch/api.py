"""The Python interface: DataFrames in, DataFrames out."""

from collections.abc import Callable, Mapping
from os import PathLike
from time import time_ns
from typing import Any

import pandas as pd

from tagwatch import data, export
from tagwatch.errors import DataError, SpecError, about
from tagwatch.scoring import model as scoring
from tagwatch.scoring.description import describe
from tagwatch.scoring.events import find_events
from tagwatch.scoring.outputs import Outputs
from tagwatch.spec import resolve
from tagwatch.store import open_store
from tagwatch.training.history import History
from tagwatch.training.models import Request, new_revision, train_request


class Model:
    """A trained model. Get one from `train` or `load`."""

    def __init__(self, model: scoring.Model) -> None:
        self._model = model
        self.name = model.machine.name
        self.revision = model.revision

    def __repr__(self) -> str:
        return f"<tagwatch.Model {self.name} {self.revision}: {self._model.spec.detector.kind}>"

    def score(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Every output for each prepared row, indexed by time, or like `rows` if they have no times."""
        outputs = self._outputs(rows)
        scored = export.to_pandas(outputs)
        return scored if outputs.timed or len(scored) != len(rows) else scored.set_axis(rows.index)

    def events(self, rows: pd.DataFrame) -> pd.DataFrame:
        """One row for each alarm: its start, end, peak and ranked tags."""
        outputs = self._outputs(rows)
        events = pd.DataFrame(
            find_events(self._model, outputs), columns=["start", "end", "peak", "peakTime", "tags"]
        )
        for name in ("start", "end", "peakTime"):
            times = events[name]
            events[name] = (
                pd.to_datetime(times, utc=True, format="ISO8601") if outputs.timed else pd.to_numeric(times)
            )
        return events

    def describe(self) -> dict[str, Any]:
        """Thresholds, cross-validation scores and data quality, as from `tagwatch inspect --json`."""
        return describe(self._model)

    def save(self, store: str | PathLike[str]) -> None:
        """Publish to a store, from which `load` and the commands can use it."""
        with about(self.name):
            kalman = self._model.spec.detector.kalman
            if kalman and kalman.function:
                raise SpecError(
                    "a stored model holds no code; to save it, use cauchy or studentT as the alternative"
                )
            open_store(store).publish(self._model)

    def _outputs(self, rows: pd.DataFrame) -> Outputs:
        with about(self.name):
            return self._model.score_given(data.frame_from_pandas(self._model.spec, _plain(rows)))


def train(
    rows: pd.DataFrame,
    spec: Mapping[str, Any] | None = None,
    *,
    name: str = "machine",
    alternative: Callable[[Any, Any], Any] | None = None,
) -> Model:
    """Train on `rows`, whose times are the index or a column.

    `spec` is a Machine's `spec` as in YAML, with no need for `source`. Without `tags`, every numeric
    column is one (for `sequence`, the text column).
    `alternative` is for the `kalman` detector: the log density of an anomalous reading,
    given torch tensors of its error and of the standard deviation that the filter expected.
    """
    with about(name):
        if not isinstance(spec, Mapping | None):
            raise SpecError('spec should be a dict of a Machine\'s fields, like {"detector": {"kalman": {}}}')
        rows, fields = _plain(rows), dict(spec or {})
        fields["source"] = {"path": "DataFrame", **fields.get("source", {})}
        if "tags" not in fields:
            fields["tags"] = _default_tags(rows, fields)
        machine = resolve({"metadata": {"name": name}, "spec": fields})
        if alternative:
            if not machine.spec.detector.kalman:
                raise SpecError("`alternative` is for the kalman detector; set spec.detector.kalman")
            machine.spec.detector.kalman.use(_also_on_arrays(alternative))
        prepared = data.read_training(
            machine, data.source_of_pandas(rows), *machine.spec.training.window(time_ns())
        )
        history = History.of(machine, prepared.frame)
        return Model(train_request(Request(history, new_revision(machine), {"quality": prepared.quality})))


def load(name: str, store: str | PathLike[str], revision: str | None = None) -> Model:
    """A machine's newest model from a store, or else the revision given."""
    with about(name):
        return Model(open_store(store).load(name, revision))


def _plain(rows: object) -> pd.DataFrame:
    """Gives times an index that is known. Several levels become columns, so two machines show as such."""
    if not isinstance(rows, pd.DataFrame):
        raise DataError(
            f"the rows should be a pandas DataFrame with a column for each tag, not {type(rows).__name__}"
        )
    if isinstance(rows.index, pd.MultiIndex):
        return rows.reset_index()
    if isinstance(rows.index, pd.PeriodIndex):
        return rows.to_timestamp()
    return rows.set_axis(pd.Timestamp(0) + rows.index) if isinstance(rows.index, pd.TimedeltaIndex) else rows


def _also_on_arrays(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Fitting passes torch tensors, and scoring passes NumPy arrays."""
    import torch

    def on_either(error: Any, deviation: Any) -> Any:
        density = function(torch.as_tensor(error), torch.as_tensor(deviation))
        return density if isinstance(error, torch.Tensor) else density.numpy()

    return on_either


def _default_tags(rows: pd.DataFrame, fields: Mapping[str, Any]) -> list[str]:
    text = "sequence" in (fields.get("detector") or {})
    columns = rows.select_dtypes(["object", "string", "category"] if text else ["number", "bool"]).columns
    times = (fields["source"].get("timeColumn", "time").casefold(), "timestamp")
    tags = [name for name in map(str, columns) if name.casefold() not in times]
    if not tags:
        raise SpecError(
            f"the rows have no {'text' if text else 'numeric'} column; name the columns in spec.tags"
        )
    return tags
