"""The `detector` section of a Machine."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from tagwatch.spec.base import Spec, Tag
from tagwatch.spec.durations import PositiveDuration

Layers = Annotated[list[Annotated[int, Field(ge=1, le=4096)]], Field(min_length=1, max_length=16)]


class Standard(Spec):
    """The default detector. It has no settings."""


class Linear(Spec):
    """Ridge regression from the tags, scaled to [0, 1], to the targets."""

    alpha: float = Field(1.0, ge=0, description="Strength of the ridge penalty.")


class Network(Spec):
    kind: Literal["hourglass", "symmetric", "layers"] | None = Field(
        None,
        description="How the hidden layers are sized: from the number of tags, from `dims` and its mirror "
        "image, or as given in `layers`. Left out: `hourglass`, unless one of those is set.",
    )
    compression_factor: float = Field(
        0.5, ge=0, le=1, description="For `hourglass`: the narrowest layer, as a share of the tags."
    )
    encoding_layers: int = Field(
        3, ge=1, le=8, description="For `hourglass`: layers down to the narrowest one."
    )
    dims: Layers | None = Field(
        None, description="For `symmetric`: the encoder's sizes; 256, 128 and 64 if left out."
    )
    layers: Layers | None = Field(None, description="For `layers`: the size of every hidden layer.")
    epochs: int = Field(10, ge=1, le=10_000, description="Passes over the training rows.")
    batch_size: int = Field(32, ge=1, le=65_536, description="Rows in each step of the optimiser.")
    learning_rate: float = Field(0.001, gt=0, le=1, description="Adam's step size.")

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        changed = self.model_dump(exclude_defaults=True).keys()
        kinds: set[str] = {self.kind} if self.kind else set()
        kinds |= {"hourglass"} if changed & {"compressionFactor", "encodingLayers"} else set()
        kinds |= {"symmetric"} if self.dims else set()
        kinds |= {"layers"} if self.layers else set()
        if len(kinds) > 1:
            raise ValueError(f"these settings mix the kinds {' and '.join(sorted(kinds))}; keep one kind's")
        if self.kind == "layers" and not self.layers:
            raise ValueError("kind `layers` needs `layers`, the size of each hidden layer")
        return self

    def hidden_sizes(self, inputs: int) -> list[int]:
        if self.layers:
            return self.layers
        if self.dims or self.kind == "symmetric":
            encoder = self.dims or [256, 128, 64]
        else:
            narrowest = min(max(math.ceil(self.compression_factor * inputs), 1), inputs)
            slope = (inputs - narrowest) / self.encoding_layers
            encoder = [round(inputs - layer * slope) for layer in range(1, self.encoding_layers + 1)]
        return encoder + encoder[::-1]


class Autoencoder(Network):
    """A dense network that reconstructs each row's targets from its tags."""

    activation: Literal["tanh", "relu", "sigmoid", "linear"] = Field(
        "tanh", description="The hidden layers' activation."
    )


class Lstm(Network):
    """A recurrent network over the last `lookback` rows."""

    mode: Literal["autoencoder", "forecast"] = Field(
        "autoencoder", description="Reconstruct the window's last row, or forecast the row after it."
    )
    lookback: int = Field(12, ge=1, le=1024, description="Rows in each window.")

    @property
    def offset(self) -> int:
        """How many rows lie between a window's first row and the row that it predicts."""
        return self.lookback - (self.mode == "autoencoder")


class Season(Spec):
    period: PositiveDuration = Field(description="The length of one cycle, such as `1d`.")
    harmonics: int = Field(2, ge=1, le=12, description="Sine waves that make up the cycle's shape.")


class Kalman(Spec):
    """A Gaussian state-space model whose state is guarded against outliers."""

    trend: bool = Field(False, description="Give each tag a slope as well as a level.")
    seasons: list[Season] = Field([], max_length=4, description="Cycles that the tags follow.")
    guard: bool = Field(True, description="Keep outliers from moving the state.")
    prior_probability: float = Field(
        0.01, gt=0, lt=1, description="The probability of an anomaly before a row is seen."
    )
    responsibility_scaling: float = Field(
        1.0, gt=0, description="How sharply the guard accepts or rejects a reading; smaller is smoother."
    )
    alternative: Literal["cauchy", "studentT"] = Field(
        "cauchy", description="The distribution of anomalous readings."
    )
    degrees_of_freedom: float = Field(3.0, gt=0, le=30, description="For `studentT`.")
    _function: Callable[[Any, Any], Any] | None = PrivateAttr(None)

    @property
    def function(self) -> Callable[[Any, Any], Any] | None:
        """An alternative given through the Python API. No document can name one."""
        return self._function

    def use(self, function: Callable[[Any, Any], Any]) -> None:
        self._function = function


class Sequence(Spec):
    """For one text column of codes, part numbers or logged events."""

    separator: str | None = Field(
        None, min_length=1, max_length=8, description="What stands between tokens; whitespace if left out."
    )
    window: PositiveDuration | None = Field(
        None,
        description="Treat the rows as a stream of events. Each row's sequence is then the last this many "
        "rows (`20`), or the rows of the last this much time (`10m`); 1,000 rows at most.",
    )
    encoding: Literal["counts", "multiHot"] = Field(
        "counts",
        description="`counts` sees unknown tokens, counts and order. `multiHot` is the plain recipe: an "
        "autoencoder's mean squared error on which known tokens are present.",
    )
    vocabulary: int | None = Field(
        None,
        ge=1,
        le=100_000,
        description="Keep only this many of the most frequent tokens. Left out: all, or 750 for `multiHot`.",
    )
    length: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description="Cut each sequence to this many tokens; `multiHot` also pads to it.",
    )
    group_by: Tag | None = Field(
        None, description="A column that names each row's group, which adds the output `group-score`."
    )
    weight: Tag | None = Field(None, description="A column of weights for `group-score`; 1 if left out.")

    @model_validator(mode="after")
    def _check_weight(self) -> Self:
        if self.window and self.window.counts_rows and self.window.seconds > 1000:
            raise ValueError("window is over the limit of 1,000 rows")
        if self.weight and not self.group_by:
            raise ValueError("weight needs groupBy, the column that names each row's group")
        return self


class Smoothing(Spec):
    method: Literal["smm", "sma", "ewma"] = Field(
        "smm", description="Moving median, moving mean, or exponentially weighted mean."
    )
    window: int = Field(144, ge=1, le=100_000, description="Rows in the window; for `ewma`, its span.")


class Thresholds(Spec):
    method: Literal["rollingMin", "percentile"] = Field(
        "rollingMin",
        description="`rollingMin`: the highest error held for six rows in the last fold. `percentile`: a "
        "percentile of all out-of-fold errors, after smoothing if that is set.",
    )
    folds: int = Field(3, ge=1, le=20, description="Folds of the time-series cross-validation.")
    percentile: float = Field(99.0, gt=1, le=100, description="For `percentile`: from 1 to 100.")


class Detector(Spec):
    """The model and its thresholds. Name at most one detector; with none, the default one is used."""

    choice = ("standard", "autoencoder", "linear", "lstm", "kalman", "sequence")

    standard: Standard | None = Field(None, description=Standard.__doc__)
    autoencoder: Autoencoder | None = Field(None, description=Autoencoder.__doc__)
    linear: Linear | None = Field(None, description=Linear.__doc__)
    lstm: Lstm | None = Field(None, description=Lstm.__doc__)
    kalman: Kalman | None = Field(None, description=Kalman.__doc__)
    sequence: Sequence | None = Field(None, description=Sequence.__doc__)
    smoothing: Smoothing | None = Field(None, description="Adds the `smooth-` outputs.")
    thresholds: Thresholds = Field(
        default_factory=Thresholds, description="How the confidence outputs' thresholds are found."
    )
    scoring_scaler: Literal["minMax", "standard", "robust", "none"] = Field(
        "minMax",
        description="How targets are scaled for the cross-validation report, so that tags weigh alike.",
    )

    @property
    def kind(self) -> str:
        return self.chosen or "standard"
