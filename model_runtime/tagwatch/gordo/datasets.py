"""A Gordo machine's `dataset` as Machine fields and a Fleet's source."""

import re
from pathlib import PurePosixPath
from typing import Any, get_args
from urllib.parse import urlsplit

from tagwatch.errors import SpecError
from tagwatch.gordo import filters
from tagwatch.gordo.fields import Fields
from tagwatch.spec.durations import Duration, read_moment
from tagwatch.spec.preparation import Aggregation

CLAIM = "gordo-data"
_SPELLINGS = {
    "ms": "l ms",
    "s": "s sec second seconds",
    "m": "t min minute minutes",
    "h": "h hr hour hours",
    "d": "d day days",
    "w": "w",
}
_UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}


def convert_dataset(dataset: Fields) -> tuple[dict[str, Any], dict[str, Any]]:
    """The Machine's fields, and the Fleet's source that they need."""
    kind = str(dataset.take("type", default="TimeSeriesDataset")).rpartition(".")[2]
    if kind not in ("TimeSeriesDataset", "RandomDataset"):
        dataset.note("type", f"{kind} is not known, and is read as a TimeSeriesDataset")
    source, selection = _provider(dataset.within("data_provider"), random=kind == "RandomDataset")
    spec: dict[str, Any] = {"source": selection, "tags": _tags(dataset, "tag_list", "tags")}
    if (targets := _tags(dataset, "target_tag_list")) and targets != spec["tags"]:
        spec["targetTags"] = targets
    _tags(dataset, "additional_tags")
    for name in ("default_tag", "asset"):
        dataset.drop(name, "tags are plain names; pick a machine's rows with source.where")
    resolution = _duration(dataset, "resolution", "10T")
    if resolution:
        spec["resolution"] = str(resolution)
        if Duration.parse("1d").ns % resolution.ns:
            dataset.note(
                "resolution", "rows are counted from 1970, so they begin at other times than Gordo's"
            )
        _resampling(dataset, spec)
    period = _moment(dataset, "train_start_date", "from_ts"), _moment(dataset, "train_end_date", "to_ts")
    spec["training"] = {"start": period[0].isoformat(), "end": period[1].isoformat()}
    _filters(dataset, spec, period)
    if (buffer := dataset.take("row_filter_buffer_size")) and resolution:
        spec["settlingTime"] = str(Duration(int(buffer) * resolution.ns))
        dataset.note(
            "row_filter_buffer_size", "is now settlingTime, which drops rows after a stop but not before it"
        )
    elif buffer:
        dataset.note("row_filter_buffer_size", "not carried over; set settlingTime, as a duration")
    if (rows := dataset.take("n_samples_threshold")) and int(rows) > 0:
        spec["training"]["minHistory"] = int(rows) + 1
    dataset.drop("filter_periods", "outliers stay in the training rows, but do not raise the alarm line")
    dataset.finish()
    return spec, source


def _tags(dataset: Fields, *names: str) -> list[str]:
    given = dataset.take(*names) or []
    if not isinstance(given, list):
        raise SpecError(f"{dataset.path}.{names[0]}: should be a list")
    described = [tag for tag in given if isinstance(tag, dict | list)]
    if any(len(tag) > 1 for tag in described):
        dataset.note(names[0], "only each tag's name is carried over, not its asset or other fields")
    return [
        str(tag["name"] if isinstance(tag, dict) else tag[0] if isinstance(tag, list) else tag)
        for tag in given
    ]


def _moment(dataset: Fields, *names: str) -> Any:
    try:
        return read_moment(dataset.take(*names))
    except ValueError as error:
        raise SpecError(f"{dataset.path}.{names[0]}: {error}") from None


def _duration(dataset: Fields, name: str, default: str | None) -> Duration | None:
    """From a pandas frequency such as `10T` or `1H30min`."""
    given = dataset.take(name, default=default)
    if given is None:
        return None
    parts = re.findall(r"(\d+\.?\d*)?\s*([a-z]+)|(\S)", str(given).lower())
    if not parts or any(unit not in _UNITS for _, unit, _ in parts):
        raise SpecError(f"{dataset.path}.{name}: {given!r} is not a fixed length of time, such as 10T")
    return Duration(
        sum(round(float(count or 1) * Duration.parse(f"1{_UNITS[unit]}").ns) for count, unit, _ in parts)
    )


def _resampling(dataset: Fields, spec: dict[str, Any]) -> None:
    method = dataset.take("aggregation_methods", default="mean")
    method = method[0] if isinstance(method, list) and len(method) == 1 else method
    if method not in get_args(Aggregation):
        dataset.note("aggregation_methods", f"{method} is not carried over; the mean is used")
    elif method != "mean":
        spec["aggregation"] = method
    if dataset.take("interpolation_method") != "ffill":
        dataset.note(
            "interpolation_method", "a gap holds the last reading; a line to the next would need the future"
        )
    if hold := _duration(dataset, "interpolation_limit", None):
        spec["hold"] = str(hold)
    else:
        dataset.note(
            "interpolation_limit",
            "a reading is held for five rows, so that old data shows; set hold for longer",
        )


def _filters(dataset: Fields, spec: dict[str, Any], period: filters.Period) -> None:
    conditions, excluded = [], []
    for name in ("known_filter_periods", "row_filter"):
        given = dataset.take(name) or []
        for expression in given if isinstance(given, list) else [given]:
            about_tags, about_time, lost = filters.translate(str(expression), period)
            for note in lost:
                dataset.note(name, note)
            conditions += about_tags
            excluded += about_time
            if about_tags:
                dataset.note(name, "is now runningWhen, so the rows that it rejects are not scored either")
        if (
            isinstance(given, list)
            and len(given) > 1
            and any("|" in str(one) or " or " in str(one) for one in given)
        ):
            dataset.note(name, "every item must hold, whereas Gordo joins the items without brackets")
    if conditions:
        spec["runningWhen"] = " and ".join(conditions)
    if excluded:
        spec["training"]["exclude"] = [{"start": a.isoformat(), "end": b.isoformat()} for a, b in excluded]


def _provider(provider: Fields, *, random: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    kind = str(
        provider.take("type", default="RandomDataProvider" if random else "a missing type")
    ).rpartition(".")[2]
    selection: dict[str, Any] = {}
    source: dict[str, Any] = {"files": {"claimName": CLAIM}}
    if kind == "RandomDataProvider":
        source = {"simulated": {}}
        provider.note("type", "readings are now those of a simulated machine, not uniform noise")
    elif kind == "CSVDataProvider":
        path = PurePosixPath(str(provider.take("file_path", default="${name}.csv")))
        inside = PurePosixPath(*(part for part in path.parts if part not in ("/", "//", "..")))
        selection = {
            "path": str(inside),
            "timeColumn": provider.take("timestamp_column"),
            "delimiter": provider.take("sep"),
        }
        provider.note("file_path", f"is read as {inside} below the volume claim {CLAIM}, or below --data")
    elif kind == "InfluxDataProvider":
        source = {"influxdb": _influx(provider)}
    else:
        selection = {"path": "${name}.csv"}
        provider.note(
            "type", f"{kind} is not carried over; the Machine reads a file until you give the Fleet a source"
        )
    provider.finish()
    return source, {key: value for key, value in selection.items() if value is not None}


def _influx(provider: Fields) -> dict[str, Any]:
    uri = str(provider.take("uri") or "influxdb:8086/gordo")
    scheme, _, rest = uri.rpartition("://")
    address = urlsplit(f"//{rest.rpartition('@')[2]}")
    prefix, _, database = address.path.rpartition("/")
    provider.note(
        "uri", "check url, database and tagKey, and put username and password in the Secret gordo-influxdb"
    )
    provider.drop("api_key", "if it is an InfluxDB token, put it in the Secret gordo-influxdb as token")
    return {
        "url": f"{scheme if scheme == 'https' else 'http'}://{address.netloc}{prefix}",
        "database": database or "gordo",
        "measurement": provider.take("measurement"),
        "tagKey": "tag",
        "field": provider.take("value_name", default="Value"),
        "secretName": "gordo-influxdb",
    }
