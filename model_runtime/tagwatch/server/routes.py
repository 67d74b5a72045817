"""The `/v1` routes."""

import time
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from tagwatch import export
from tagwatch.frame import format_time
from tagwatch.scoring.description import describe
from tagwatch.server import history, parameters, status
from tagwatch.server.capacity import SMALL_BYTES, Capacity
from tagwatch.server.fleet import Served, ServedFleet

Start = Annotated[str | None, Query(description="An RFC 3339 time, or a duration before `end` such as `6h`.")]
End = Annotated[str | None, Query(description="An RFC 3339 time, which is not included; now if left out.")]

_OUTPUTS: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "Every output for every row. Choose the form with `Accept` or `?format=`.",
        "content": {media_type: {} for media_type in export.MEDIA_TYPES.values()},
    }
}
_ROWS = {
    "type": "object",
    "required": ["tags"],
    "properties": {
        "time": {"type": "array", "items": {"type": "string", "format": "date-time"}},
        "tags": {
            "type": "object",
            "additionalProperties": {"type": "array", "items": {"type": ["number", "string", "null"]}},
        },
    },
}
_POSTED = {
    "parameters": [{"name": "name", "in": "path", "required": True, "schema": {"type": "string"}}],
    "requestBody": {
        "required": True,
        "content": {media_type: {} for media_type in export.MEDIA_TYPES.values()}
        | {"application/json": {"schema": _ROWS}},
    },
}


def json_response(content: Any, status_code: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(export.dump_json(content), status_code, headers, export.MEDIA_TYPES["json"])


def condition(served: Served, now: int) -> dict[str, Any]:
    """What is served for a machine, and its state. The metrics port shows this: no readings."""
    current = status.current(served, now)
    return {
        "revision": served.model and served.model.revision,
        "state": current.state,
        "message": current.message,
        "alarmLevel": current.alarm_level,
        "alarmSince": None if current.alarm_since is None else format_time(current.alarm_since),
        "topTag": current.top_tag,
        "lastScored": None if current.time is None else format_time(current.time),
        "problem": served.problem and {"reason": served.problem.reason, "message": str(served.problem)},
    }


def v1_routes(fleet: ServedFleet, capacity: Capacity) -> APIRouter:
    router = APIRouter(prefix="/v1/machines")

    # Takes the bare request, so that the app can call it directly.
    @router.post("/{name}/anomaly", responses=_OUTPUTS, openapi_extra=_POSTED)
    async def score_posted_rows(request: Request) -> Response:
        """Scores the rows sent, from a fresh start, and changes nothing."""
        model = fleet.find(request.path_params["name"]).require_model()
        parameters.refuse_unknown(request, "format")
        form, content_type = parameters.output_format(request), request.headers.get("content-type", "")
        body = await capacity.receive(request)

        def score() -> bytes:
            return export.WRITERS[form](model.score_given(parameters.posted_frame(model, body, content_type)))

        quick = model.quick and form == "json" and len(body) <= SMALL_BYTES
        content = (
            score()
            if quick and parameters.is_json(body, content_type)
            else await capacity.lane_for(body).run(score)
        )
        return capacity.reply(content, export.MEDIA_TYPES[form], {"revision": model.revision})

    @router.get("")
    async def list_machines() -> Response:
        """Every machine's state."""
        now = time.time_ns()
        machines = [
            {"name": served.name, "labels": served.labels, **condition(served, now)} for served in fleet
        ]
        return json_response(
            {"fleet": fleet.name, "machines": sorted(machines, key=lambda each: each["name"])}
        )

    @router.get("/{name}")
    async def get_machine(name: str) -> Response:
        """One machine's state and its model: thresholds, scores and data quality."""
        served = fleet.find(name)
        described = describe(served.model) if served.model else {"name": name}
        return json_response(described | {"labels": served.labels} | condition(served, time.time_ns()))

    @router.get("/{name}/anomaly", responses=_OUTPUTS)
    async def score_range(request: Request, name: str, start: Start = None, end: End = None) -> Response:
        """Reads the range from the machine's source, with the warm-up before it, and scores it."""
        parameters.refuse_unknown(request, "start", "end", "format")
        served = fleet.find(name)
        model, source, form = (
            served.require_model(),
            served.require_source(),
            parameters.output_format(request),
        )
        first, last = parameters.time_range(model, start, end)
        content = await capacity.reading.run(
            lambda: export.WRITERS[form](history.score_range(model, source, first, last))
        )
        return capacity.reply(content, export.MEDIA_TYPES[form], {"revision": model.revision})

    @router.get("/{name}/events")
    async def list_events(request: Request, name: str, start: Start = None, end: End = None) -> Response:
        """The alarms in the range, each with its start, end, peak and ranked tags."""
        parameters.refuse_unknown(request, "start", "end")
        served = fleet.find(name)
        model, source = served.require_model(), served.require_source()
        first, last = parameters.time_range(model, start, end)
        _, events = await capacity.reading.run(lambda: history.range_with_events(model, source, first, last))
        return json_response({"events": events}, headers={"revision": model.revision})

    return router
