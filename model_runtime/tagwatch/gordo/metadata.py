"""A model described as Gordo describes one, with all that gordo-client needs. It names no server or key."""

import re
from typing import Any

from tagwatch import __version__
from tagwatch.frame import SECOND
from tagwatch.scoring.model import Model

_METRICS = {
    "explainedVariance": "explained-variance-score",
    "r2": "r2-score",
    "meanSquaredError": "mean-squared-error",
    "meanAbsoluteError": "mean-absolute-error",
}
# The client reads the data itself. Where it has no provider for the source, it must fail, not make data up.
_NO_PROVIDER = "pass_your_own.DataProvider"


def offset_of(model: Model) -> int:
    """The rows at the start of a request that have no output."""
    lstm = model.spec.detector.lstm
    return lstm.offset if lstm else 0


def document(model: Model, project: str) -> dict[str, Any]:
    spec, report = model.spec, model.report
    tags = dict.fromkeys(spec.numeric_columns + spec.condition_tags)
    start, end = _spaced(report["data"]["start"]), _spaced(report["data"]["end"])
    # The client's expressions have no min or max of two tags.
    row_filter = "" if re.search(r"\b(min|max)\s*\(", spec.running_when or "") else spec.running_when or ""
    dataset = {
        "type": "gordo_core.time_series.TimeSeriesDataset",
        "data_provider": _provider(model),
        "tag_list": spec.tags,
        "target_tag_list": spec.target_tags or None,
        "train_start_date": (spec.training.start or start),
        "train_end_date": (spec.training.end or end),
        "resolution": _frequency(model.step),
        "aggregation_methods": spec.aggregation,
        "interpolation_method": "ffill",
        "interpolation_limit": _frequency(max(spec.hold.ns if spec.hold else 5 * model.step, model.step)),
        "row_filter": row_filter,
    }
    dataset_meta = {
        "row_filter_tags": list(spec.condition_tags),
        "tag_loading_metadata": {"tags": {tag: {"name": tag} for tag in tags}},
        "train_start_date_actual": start,
        "train_end_date_actual": end,
    }
    built = {
        "model_offset": offset_of(model),
        "model_creation_date": _spaced(model.created),
        "model_builder_version": __version__,
        "model_meta": _thresholds(model, report["thresholds"]),
        "cross_validation": {
            "scores": _scores(report.get("scores") or {}),
            "splits": _splits(report["data"]["folds"]),
        },
    }
    return {
        "name": model.machine.name,
        "project_name": project,
        "dataset": dataset,
        "model": {f"tagwatch.{spec.detector.kind}": spec.detector.document()},
        "evaluation": {"cv_mode": "full_build", "seed": spec.training.seed},
        "runtime": {},
        "metadata": {
            "user_defined": {"global-metadata": {}, "machine-metadata": model.machine.labels},
            "build_metadata": {"model": built, "dataset": {"dataset_meta": dataset_meta}},
        },
    }


def _spaced(moment: str) -> str:
    return moment.replace("T", " ").replace("Z", "+00:00")


def _frequency(length: int) -> str:
    for unit, size in (("T", 60 * SECOND), ("S", SECOND)):
        if length % size == 0:
            return f"{length // size}{unit}"
    return f"{length // 1000}U"


def _provider(model: Model) -> dict[str, Any]:
    selection, source = model.spec.source, model.machine.source
    renamed = any(options.from_ or options.kind != "level" for options in model.spec.tag_options.values())
    plain = not (selection.where or selection.timezone or renamed)
    if source.files and plain and re.fullmatch(r"[^*?\[]+\.csv", selection.path or ""):
        return {
            "type": "gordo_core.data_providers.contrib.csv_provider.CSVDataProvider",
            "file_path": selection.path,
            "timestamp_column": selection.time_column or "time",
            "sep": selection.delimiter or ",",
        }
    if source.simulated:
        return {"type": "gordo_core.data_providers.providers.RandomDataProvider"}
    return {"type": _NO_PROVIDER}


def _thresholds(model: Model, found: dict[str, Any]) -> dict[str, Any]:
    meta: dict[str, Any] = {}
    for prefix, own in (("", found), ("smooth-", found.get("smooth"))):
        if own:
            folds = {f"fold-{number}": fold for number, fold in enumerate(own["folds"])}
            by_tag = {tag: {name: fold["tags"][tag] for name, fold in folds.items()} for tag in own["tags"]}
            meta[f"{prefix}feature-thresholds"] = [own["tags"][tag] for tag in model.spec.targets]
            meta[f"{prefix}aggregate-threshold"] = own["aggregate"]
            meta[f"{prefix}feature-thresholds-per-fold"] = by_tag
            meta[f"{prefix}aggregate-thresholds-per-fold"] = {
                name: fold["aggregate"] for name, fold in folds.items()
            }
    if smoothing := model.spec.detector.smoothing:
        meta |= {"window": smoothing.window, "smoothing-method": smoothing.method}
    if "percentile" in found:
        meta["threshold-percentile"] = found["percentile"] / 100
    return meta


def _scores(report: dict[str, Any]) -> dict[str, Any]:
    def by_fold(summary: dict[str, Any]) -> dict[str, Any]:
        folds = {f"fold-{number}": value for number, value in enumerate(summary["folds"], 1)}
        return folds | {f"fold-{name}": summary[name] for name in ("mean", "std", "min", "max")}

    scores = {}
    for ours, theirs in _METRICS.items():
        if ours in report:
            scores[theirs] = by_fold(report[ours])
            scores |= {
                f"{theirs}-{tag.replace(' ', '-')}": by_fold(own) for tag, own in report[ours]["tags"].items()
            }
    return scores


def _splits(folds: list[dict[str, Any]]) -> dict[str, Any]:
    splits = {}
    for number, fold in enumerate(folds, 1):
        for theirs, ours in (("train", "train"), ("test", "validate")):
            splits[f"fold-{number}-n-{theirs}"] = fold[ours]["rows"]
            splits |= {
                f"fold-{number}-{theirs}-{edge}": _spaced(fold[ours][edge]) for edge in ("start", "end")
            }
    return splits
