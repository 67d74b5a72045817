"""The routes that gordo-client and Gordo's other callers use."""

import hashlib
import re
import time
from collections.abc import Awaitable, Callable
from typing import Any

import orjson
from fastapi import APIRouter, Request, Response
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.types import Message

from tagwatch import __version__
from tagwatch.errors import NotFound, TagwatchError
from tagwatch.gordo import metadata, replies, requests
from tagwatch.scoring.model import Model
from tagwatch.server.capacity import Capacity
from tagwatch.server.fleet import ServedFleet
from tagwatch.server.parameters import BadRequest

# Gordo has one numbered revision for a whole project. Here each machine has its own, and a caller that asked
# for `latest` a moment ago must not be turned away because some other machine has since been retrained.
REVISION = "1"
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?")

Answer = dict[str, Any] | bytes
Handler = Callable[[Request], Awaitable[Answer]]


class Refusal(Exception):
    """An answer whose words Gordo's callers look for under `error`."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def gordo_routes(fleet: ServedFleet, capacity: Capacity) -> APIRouter:
    router, gordo = APIRouter(tags=["Gordo"]), _Gordo(fleet, capacity)
    project = "/gordo/v0/{project}"
    for method, path, handler in [
        ("GET", "/healthcheck", gordo.health),
        ("GET", "/server-version", gordo.version),
        ("GET", f"{project}/models", gordo.models),
        ("GET", f"{project}/expected-models", gordo.expected_models),
        ("GET", f"{project}/revisions", gordo.revisions),
        ("GET", f"{project}/{{name}}/metadata", gordo.metadata),
        ("GET", f"{project}/{{name}}/healthcheck", gordo.metadata),
        ("GET", f"{project}/{{name}}/download-model", gordo.download),
        ("POST", f"{project}/{{name}}/prediction", gordo.prediction),
        ("POST", f"{project}/{{name}}/anomaly/prediction", gordo.anomaly),
        ("DELETE", f"{project}/{{name}}/revision/{{revision}}", gordo.delete),
    ]:
        for slash in ("", "/"):
            router.add_route(path + slash, _endpoint(handler, capacity), [method], include_in_schema=False)
    return router


def _endpoint(handler: Handler, capacity: Capacity) -> Callable[[Request], Awaitable[Response]]:
    async def answer(request: Request) -> Response:
        began, status = time.perf_counter(), 200
        revision = request.query_params.get("revision") or request.headers.get("revision") or REVISION
        try:
            _check_revision(revision)
            content = await handler(request)
        except Refusal as refusal:
            status, content = refusal.status, {"error": str(refusal)}
        except TagwatchError as error:
            name = request.path_params.get("name")
            status, content = error.status, {"message": f"{name}: {error}" if name else str(error)}
        media_type = "application/json"
        if isinstance(content, dict):
            content = orjson.dumps(content | {"revision": revision})
        elif content.startswith(b"PAR1"):
            media_type = "application/octet-stream"
        headers = {
            "revision": re.sub(r"[^\w.-]", "", revision, flags=re.ASCII),
            "Server-Timing": f"request_walltime_s;dur={time.perf_counter() - began}",
        }
        if status != 200:
            return Response(content, status, headers, media_type)
        return capacity.reply(content, media_type, headers)

    return answer


def _check_revision(revision: str) -> None:
    if not revision.isdigit():
        raise Refusal(410, "Revision should only contains numbers.")
    if revision != REVISION:
        raise Refusal(410, f"Revision '{revision}' not found.")


class _Gordo:
    def __init__(self, fleet: ServedFleet, capacity: Capacity) -> None:
        self._fleet, self._capacity = fleet, capacity

    async def health(self, request: Request) -> Answer:
        return b""

    async def version(self, request: Request) -> Answer:
        return {"version": __version__}

    async def models(self, request: Request) -> Answer:
        return {"models": sorted(each.name for each in self._fleet if each.model and each.model.spec.targets)}

    async def expected_models(self, request: Request) -> Answer:
        return {"expected-models": sorted(e.name for e in self._fleet if not e.model or e.model.spec.targets)}

    async def revisions(self, request: Request) -> Answer:
        return {"latest": REVISION, "available-revisions": [REVISION]}

    async def metadata(self, request: Request) -> Answer:
        model = self._model(request)
        return {
            "metadata": metadata.document(model, request.path_params["project"]),
            "gordo-server-version": __version__,
            "checksum": hashlib.sha512(f"{model.revision} {model.created}".encode()).hexdigest(),
            "env": {"MODEL_COLLECTION_DIR": None},
        }

    async def download(self, request: Request) -> Answer:
        raise Refusal(
            403, "A Tagwatch model is no pickle. Copy the store, and use `tagwatch score` or its Python API."
        )

    async def delete(self, request: Request) -> Answer:
        if not request.path_params["revision"].isdigit():
            raise Refusal(422, "Revision should only contains numbers.")
        raise Refusal(
            409, "A server deletes nothing. Delete the Machine, or let the Fleet sweep its old revisions."
        )

    async def prediction(self, request: Request) -> Answer:
        return await self._score(request, replies.PREDICTION)

    async def anomaly(self, request: Request) -> Answer:
        return await self._score(
            request, replies.ALL_COLUMNS if "all_columns" in request.query_params else replies.ANOMALY
        )

    def _model(self, request: Request) -> Model:
        name = request.path_params["name"]
        if not _NAME.fullmatch(name):
            raise Refusal(422, "A machine's name has lower-case letters and digits, with - and . inside.")
        model = self._fleet.find(name).require_model()
        if not model.spec.targets:
            # Not 422, after which gordo-client stops asking any machine for its anomalies.
            raise NotFound("its tag is text, for which Gordo has no outputs; use /v1/machines")
        return model

    async def _score(self, request: Request, groups: tuple[str, ...]) -> Answer:
        began, model = time.perf_counter(), self._model(request)
        body = await self._capacity.receive(request)
        files = (
            await _files(request, body) if "multipart" in request.headers.get("content-type", "") else None
        )
        parquet = request.query_params.get("format") == "parquet"

        def score() -> bytes:
            parts = _json_parts(body) if files is None else files
            read = requests.from_json if files is None else requests.from_parquet
            if parts.get("X") is None:
                raise BadRequest('Cannot predict without "X"')
            if parts.get("y") is None and groups != replies.PREDICTION:
                raise BadRequest("Cannot perform anomaly without 'y' to compare against.")
            inputs = read("X", parts["X"], model.spec.tags)
            targets = None if parts.get("y") is None else read("y", parts["y"], model.spec.targets)
            frame, index = requests.to_frame(model, inputs, targets)
            scored = slice(metadata.offset_of(model), None)
            outputs, index = model.score(frame)[0].take(scored), index.take(scored)
            columns = replies.columns_of(outputs, groups, index, model.step)
            if parquet:
                return replies.as_parquet(columns, index)
            answer = {"data": replies.as_json(columns, index), "revision": REVISION}
            if groups != replies.PREDICTION:
                answer["time-seconds"] = f"{time.perf_counter() - began:.4f}"
            return orjson.dumps(answer)

        return await self._capacity.lane_for(body).run(score)


def _json_parts(body: bytes) -> dict[str, Any]:
    try:
        parts = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise BadRequest(f"the body is not valid JSON: {error}; write a missing reading as null") from None
    return parts if isinstance(parts, dict) else {}


async def _files(request: Request, body: bytes) -> dict[str, Any]:
    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    # Held in memory: a pod's root is read-only, so there may be nowhere to spool to.
    parser = MultiPartParser(
        request.headers, Request(request.scope, receive).stream(), max_files=2, max_fields=8
    )
    parser.spool_max_size = len(body) + 1
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise BadRequest(f"the form cannot be read: {error}") from None
    return {name: await part.read() for name, part in form.items() if isinstance(part, UploadFile)}
