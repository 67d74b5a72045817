"""Reads a request's query parameters and JSON rows."""

import time
from typing import Any

import orjson
from starlette.requests import Request

from tagwatch import data, export
from tagwatch.errors import TagwatchError, suggestion
from tagwatch.frame import Frame
from tagwatch.scoring.model import Model
from tagwatch.server.capacity import check_readings
from tagwatch.spec.durations import Duration, nanoseconds, read_moment

_DEFAULT_ROWS = 1440  # in a range with no start
_SHAPE = '{"time": [...], "tags": {"flow": [...]}}'


class BadRequest(TagwatchError):
    reason = "BadRequest"
    status = 400


def refuse_unknown(request: Request, *known: str) -> None:
    for name in request.query_params if request.scope["query_string"] else ():
        if name not in known:
            raise BadRequest(f"unknown parameter {name!r:.80}; {suggestion(name[:80], known)}")


def output_format(request: Request) -> str:
    if request.scope["query_string"] and (asked := request.query_params.get("format")):
        if asked not in export.WRITERS:
            raise BadRequest(f"format: {asked!r} is not known; {suggestion(asked, export.WRITERS)}")
        return asked
    accept = request.headers.get("accept", "")
    return next((name for name in export.WRITERS if name in accept), "json")


def time_range(model: Model, start: str | None, end: str | None) -> tuple[int, int]:
    """`start` may also be a duration, which counts back from `end`."""
    last = _moment("end", end, model) if end else time.time_ns()
    if not model.timed:
        if not end:
            raise BadRequest("end: this machine's data has no times; give start and end as row numbers")
        first = _moment("start", start or "0", model)
    elif not start:
        first = last - _DEFAULT_ROWS * model.step
    else:
        try:
            span = Duration.parse(start)
            first = _moment("start", start, model) if span.counts_rows else last - span.ns
        except ValueError:
            first = _moment("start", start, model)
    if first >= last:
        raise BadRequest("start must come before end")
    check_readings((last - first) // model.step, len(model.spec.tags))
    return first, last


def _moment(name: str, text: str, model: Model) -> int:
    try:
        if not model.timed:
            return Duration.parse(int(text)).ns
        # An offset's + that was not escaped arrives as a space.
        return nanoseconds(
            read_moment(f"{text[:-6]}+{text[-5:]}" if text[-6:-5] == " " and len(text) > 19 else text)
        )
    except ValueError as error:
        raise BadRequest(
            f"{name}: {error if model.timed else 'this data has no times; give a row number'}"
        ) from None


def posted_frame(model: Model, body: bytes, content_type: str) -> Frame:
    if not body or body.isspace():
        raise BadRequest(f"the body is empty; send rows as JSON like {_SHAPE}, or as CSV, Parquet or Arrow")
    if is_json(body, content_type):
        document = _json_rows(body)
        frame = data.frame_from_columns(model.spec, document.get("time"), document["tags"])
    else:
        frame = data.frame_from_bytes(model.spec, body, content_type)
    check_readings(len(frame), len(model.spec.tags))
    return frame


def is_json(body: bytes, content_type: str) -> bool:
    """curl labels whatever it posts as a form, so the body has a say too."""
    return "json" in content_type or body[:64].lstrip().startswith(b"{")


def _json_rows(body: bytes) -> dict[str, Any]:
    try:
        document = orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        raise BadRequest(f"the body is not valid JSON: {error}; write a missing reading as null") from None
    if not isinstance(document, dict) or not isinstance(document.get("tags"), dict):
        raise BadRequest(f"the body has no `tags` object; send rows like {_SHAPE}")
    for key in document.keys() - {"time", "tags"}:
        raise BadRequest(f"the body has an unknown field {key!r:.80}; send rows like {_SHAPE}")
    return document
