"""A Gordo machine's `model` and `evaluation` as a detector. Classes are known by name, and never imported."""

from typing import Any

from tagwatch.errors import SpecError
from tagwatch.gordo.fields import Fields

_SCALERS = {"MinMaxScaler": "minMax", "StandardScaler": "standard", "RobustScaler": "robust"}
_METRICS = {"explained_variance_score", "r2_score", "mean_squared_error", "mean_absolute_error"}
_LSTM_MODES = {"KerasLSTMAutoEncoder": "autoencoder", "KerasLSTMForecast": "forecast"}
_HOURGLASS = {"KerasAutoEncoder": {"kind": "feedforward_hourglass"}}


def convert_model(definition: Any, evaluation: Fields) -> tuple[dict[str, Any], int | None]:
    """The Machine's `detector`, and the seed."""
    name, arguments = _split(definition, "model", evaluation.notes)
    thresholds: dict[str, Any] = {}
    if name in ("DiffBasedAnomalyDetector", "DiffBasedKFCVAnomalyDetector"):
        by_percentile = "KFCV" in name
        base = arguments.take("base_estimator") or _HOURGLASS
        detector = _estimator(*_split(base, "model.base_estimator", evaluation.notes))
        method = arguments.take("smoothing_method") or "smm"
        if window := arguments.take("window", default=144 if by_percentile else None):
            detector["smoothing"] = {"method": method, "window": window}
        if by_percentile:
            percentile = round(100 * float(arguments.take("threshold_percentile", default=0.99)), 8)
            thresholds = {"method": "percentile", "percentile": percentile}
            arguments.note("", "thresholds come from validated rows only, so they are lower than Gordo's")
        scaler = _split(arguments.take("scaler") or "MinMaxScaler", "model.scaler", evaluation.notes)
        if scaler[0] != "MinMaxScaler":
            arguments.note(
                "scaler", f"{scaler[0]} is not carried over; the -scaled outputs use each tag's range"
            )
        scaler[1].finish()
        arguments.drop(
            "shuffle", "dense networks always shuffle, and the order means something to the others"
        )
        if arguments.take("require_thresholds") is False:
            arguments.note("require_thresholds", "thresholds are always found")
        arguments.finish()
    else:
        detector = _estimator(name, arguments)
        arguments.note("", "was no anomaly detector, and now gets thresholds and alarms too")
    thresholds |= _folds(evaluation)
    detector |= {"thresholds": thresholds} if thresholds else {}
    return detector | _scoring(evaluation), evaluation.take("seed")


def _split(definition: Any, path: str, notes: list[str]) -> tuple[str, Fields]:
    """A definition is an import path, or a mapping from one to its arguments."""
    if isinstance(definition, dict) and len(definition) == 1:
        ((import_path, arguments),) = definition.items()
    elif isinstance(definition, str):
        import_path, arguments = definition, None
    else:
        raise SpecError(f"{path}: should be an import path, or a mapping from one to its arguments")
    name = str(import_path).rpartition(".")[2]
    arguments = {"steps": arguments} if isinstance(arguments, list) else arguments
    return name, Fields(arguments, path if path == "model" else f"{path}.{name}", notes)


def _estimator(name: str, arguments: Fields, *, scaled: bool = False) -> dict[str, Any]:
    if name == "Pipeline":
        *before, last = arguments.take("steps") or ["an empty pipeline"]
        steps = [_split(step, arguments.path, arguments.notes) for step in before]
        scaled = steps[-1][0] == "MinMaxScaler" if steps else scaled
        detector = _estimator(*_split(last, arguments.path, arguments.notes), scaled=scaled)
        for step_name, step in steps:
            if step_name == "MinMaxScaler":
                step.finish()
            else:
                step.note(
                    "", "not carried over; Tagwatch scales the tags itself, and takes infinities as missing"
                )
    elif name == "TransformedTargetRegressor":
        detector = _estimator(
            *_split(arguments.take("regressor") or "LinearRegression", arguments.path, arguments.notes)
        )
        arguments.drop("transformer", "Tagwatch scales the targets itself")
    elif name in ("Ridge", "LinearRegression"):
        detector = {"linear": {"alpha": arguments.take("alpha", default=1.0 if name == "Ridge" else 0.0)}}
        if name == "Ridge" and not scaled:
            arguments.note("", "its inputs are now scaled to [0, 1], so the same alpha gives another fit")
    elif name == "KerasAutoEncoder":
        detector = {"autoencoder": _network(arguments, dense=True)}
    elif name in _LSTM_MODES:
        window = {"mode": _LSTM_MODES[name], "lookback": arguments.take("lookback_window", default=1)}
        detector = {"lstm": window | _network(arguments, dense=False)}
    else:
        arguments.note("", f"{name} and its arguments are not carried over; the default detector is used")
        return {"standard": {}}
    arguments.finish()
    return detector


def _network(arguments: Fields, *, dense: bool) -> dict[str, Any]:
    kind = str(arguments.take("kind"))
    network: dict[str, Any] = {"kind": "hourglass"}
    functions: list[Any] = []
    if kind.endswith("_hourglass"):
        sizes = {"compressionFactor": "compression_factor", "encodingLayers": "encoding_layers"}
        network |= {
            ours: value for ours, theirs in sizes.items() if (value := arguments.take(theirs)) is not None
        }
        functions = [arguments.take("func") or "tanh"]
    elif kind.endswith("_symmetric"):
        network = {"kind": "symmetric", "dims": list(arguments.take("dims") or (256, 128, 64))}
        functions = arguments.take("funcs") or ["tanh"]
    elif kind.endswith("_model"):
        encoder, decoder = (
            arguments.take("encoding_dim") or (256, 128, 64),
            arguments.take("decoding_dim") or (64, 128, 256),
        )
        network = {"kind": "layers", "layers": [*encoder, *decoder]}
        functions = [
            *(arguments.take("encoding_func") or ["tanh"]),
            *(arguments.take("decoding_func") or ["tanh"]),
        ]
    else:
        arguments.note("kind", f"{kind} is not carried over; an hourglass is used")
    if (used := set(map(str, functions))) - {"tanh"}:
        if dense and len(used) == 1 and used <= {"relu", "sigmoid", "linear"}:
            network["activation"] = used.pop()
        else:
            arguments.note(
                "", f"the activations {', '.join(sorted(used))} are not carried over; tanh is used"
            )
    arguments.drop("out_func", "the last layer is linear", unless="linear")
    optimizer = arguments.within("optimizer_kwargs")
    rate = optimizer.take("learning_rate", "lr")
    if str(arguments.take("optimizer") or "adam").lower() != "adam":
        arguments.note("optimizer", "not carried over; Adam is used, at its own learning rate")
    elif rate:
        network["learningRate"] = rate
    optimizer.finish()
    network |= {
        "epochs": arguments.take("epochs", default=1),
        "batchSize": arguments.take("batch_size", default=32),
    }
    arguments.note(
        "", "targets are scaled as well as tags, so the errors are smaller and the thresholds differ"
    )
    return network


def _folds(evaluation: Fields) -> dict[str, Any]:
    if evaluation.take("cv_mode", default="full_build") != "full_build":
        evaluation.note("cv_mode", "every Machine is cross-validated and then trained on all of its rows")
    if not (splitter := evaluation.take("cv")):
        return {}
    name, arguments = _split(splitter, "evaluation.cv", evaluation.notes)
    if name != "TimeSeriesSplit":
        arguments.note(
            "", "not carried over but for the number of folds; each fold trains on earlier rows only"
        )
    folds = {"folds": arguments.take("n_splits", default=5)}
    arguments.finish()
    return folds


def _scoring(evaluation: Fields) -> dict[str, Any]:
    metrics = {str(metric).rpartition(".")[2] for metric in evaluation.take("metrics") or ()}
    if others := metrics - _METRICS:
        evaluation.note(
            "metrics", f"{', '.join(sorted(others))} not carried over; the four default ones are reported"
        )
    given = evaluation.take("scoring_scaler", default="MinMaxScaler")
    if given is None:
        return {"scoringScaler": "none"}
    name, arguments = _split(given, "evaluation.scoring_scaler", evaluation.notes)
    if name not in _SCALERS:
        arguments.note("", "not carried over; scores are in units of each tag's range")
    arguments.finish()
    return {} if _SCALERS.get(name, "minMax") == "minMax" else {"scoringScaler": _SCALERS[name]}
