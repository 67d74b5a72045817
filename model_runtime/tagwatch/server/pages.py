"""The web page: the fleet at `/`, and one machine at `/machines/NAME`. It is rendered here, in whole."""

import math
import time
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from fastapi import APIRouter, Response
from fastapi.responses import FileResponse, HTMLResponse

from tagwatch import plots
from tagwatch.errors import NotFound, TagwatchError
from tagwatch.frame import SECOND, format_time
from tagwatch.scoring import summary
from tagwatch.scoring.description import describe
from tagwatch.scoring.model import Model
from tagwatch.scoring.outputs import Outputs
from tagwatch.server import history, parameters, status
from tagwatch.server.capacity import Capacity
from tagwatch.server.fleet import Served, ServedFleet

_FOLDER = Path(__file__).parent / "web"
_HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; form-action 'self'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}
_WORST_FIRST = (
    status.ALARM,
    status.SOURCE_ERROR,
    status.STALE,
    status.OUT_OF_RANGE,
    status.NORMAL,
    status.WARMING_UP,
    status.LEARNING,
    status.STOPPED,
)
_RANGES = ("1h", "6h", "1d", "7d", "30d", "90d")
_PAGE_ROWS = 100
_PLOTTED_TAGS = 3
_LISTED_EVENTS = 50


def page_routes(fleet: ServedFleet, capacity: Capacity) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get("/")
    async def fleet_page(q: str = "", page: str = "1") -> Response:
        return _render(
            "fleet.html",
            fleet=fleet.name,
            **_fleet_view(fleet, q, int(page) if page.isdecimal() and len(page) < 9 else 1),
        )

    @router.get("/machines/{name}")
    async def machine_page(name: str, start: str = "", end: str = "") -> Response:
        try:
            served = fleet.find(name)
        except NotFound as error:
            return _render("layout.html", 404, fleet=fleet.name, problem=f"{name}: {error}")
        view = {"fleet": fleet.name, "machine": _row(served, time.time_ns()), "start": start, "end": end}
        try:
            if served.model:
                view |= _model_view(served.model)
                view |= await capacity.reading.run(lambda: _history_view(served, start, end))
        except TagwatchError as error:
            view["problem"] = f"No plots can be shown: {error}"
        return _render("machine.html", ranges=_RANGES, **view)

    @router.get("/static/{file}")
    async def static_file(file: str) -> Response:
        if file not in ("style.css", "refresh.js", "icon.svg"):
            raise NotFound("there is no such file")
        return FileResponse(_FOLDER / file, headers=_HEADERS)

    return router


def _fleet_view(fleet: ServedFleet, query: str, page: int) -> dict[str, Any]:
    now = time.time_ns()
    everything = [(served, status.current(served, now)) for served in fleet]
    states = [current.state for _, current in everything]
    words = query.casefold().split()
    found = [pair for pair in everything if not words or _matches(*pair, words)]
    found.sort(key=lambda pair: _urgency(*pair))
    pages = max(math.ceil(len(found) / _PAGE_ROWS), 1)
    page = min(max(page, 1), pages)
    return {
        "counts": {state: count for state in _WORST_FIRST if (count := states.count(state))},
        "total": len(everything),
        "found": len(found),
        "machines": [_row(served, now) for served, _ in found[(page - 1) * _PAGE_ROWS : page * _PAGE_ROWS]],
        "query": query,
        "page": page,
        "pages": pages,
    }


def _matches(served: Served, current: status.Status, words: list[str]) -> bool:
    labels = (f"{key}={value}" for key, value in served.labels.items())
    text = " ".join([served.name, current.state, *labels]).casefold()
    return all(word in text for word in words)


def _urgency(served: Served, current: status.Status) -> tuple[bool, int, float, str]:
    """An open alarm comes first even when its machine has stopped or gone silent."""
    return (
        current.alarm_since is None,
        _WORST_FIRST.index(current.state),
        -(current.alarm_level or 0),
        served.name,
    )


def _row(served: Served, now: int) -> dict[str, Any]:
    current = status.current(served, now)
    alarmed = current.alarm_since is not None
    return {
        "name": served.name,
        "path": quote(served.name),
        "labels": served.labels,
        "state": current.state,
        "level": current.alarm_level,
        "top_tag": current.top_tag if alarmed else None,
        "alarm_for": _ago(now - current.alarm_since) if current.alarm_since is not None else None,
        "message": "" if current.state == status.ALARM else current.message,
        "age": None if current.time is None else _ago(now - current.time),
    }


def _model_view(model: Model) -> dict[str, Any]:
    described = describe(model)
    return {
        "facts": summary.facts(described),
        "folds": summary.folds(described),
        "tags": summary.tags(described),
    }


def _history_view(served: Served, start: str, end: str) -> dict[str, Any]:
    model = served.require_model()
    first, last = parameters.time_range(model, start, end)
    outputs, events = history.range_with_events(model, served.require_source(), first, last)
    if not len(outputs):
        trained = model.report["data"]
        return {
            "empty": (format_time(first), format_time(last)),
            "trained": (trained["start"], trained["end"]),
        }
    units = {tag: options.unit for tag, options in model.spec.tag_options.items()}
    return {
        "level_plot": plots.level_plot(outputs),
        "tag_plots": [plots.tag_plot(outputs, tag, units.get(tag)) for tag in _top_tags(outputs, events)],
        "events": events[::-1][:_LISTED_EVENTS],
        "event_count": len(events),
        "open_event": events[-1] if events and events[-1]["end"] is None else None,
    }


def _top_tags(outputs: Outputs, events: list[dict[str, Any]]) -> list[str]:
    """The newest event's tags, and then those that add most to the score over the range."""
    by_blame = [outputs.targets[column] for column in np.argsort(-np.nansum(outputs.blame, axis=0))]
    of_event = [entry["tag"] for entry in events[-1]["tags"]] if events and outputs.targets else []
    return list(dict.fromkeys(of_event + by_blame))[:_PLOTTED_TAGS]


def _ago(nanoseconds: int) -> str:
    seconds = max(nanoseconds // SECOND, 0)
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size} {unit}"
    return f"{seconds} s"


def _render(template: str, status_code: int = 200, /, **view: Any) -> Response:
    return HTMLResponse(_templates().get_template(template).render(view), status_code, _HEADERS)


@cache
def _templates() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["apart"] = summary.told_apart
    environment.filters["level"] = lambda level: f"{level:.2f}" if level < 100 else summary.number(level)
    environment.filters["moment"] = lambda text: text[:19].replace("T", " ").removesuffix(":00")
    return environment
