"""Puts the routes together: one app for the API and the page, and one for the metrics port."""

import asyncio
import logging
import time
from http import HTTPStatus

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tagwatch import __version__
from tagwatch.errors import TagwatchError
from tagwatch.gordo.routes import gordo_routes
from tagwatch.server import metrics
from tagwatch.server.access import Token, check_access
from tagwatch.server.capacity import Capacity
from tagwatch.server.fleet import ServedFleet
from tagwatch.server.pages import page_routes
from tagwatch.server.routes import condition, json_response, v1_routes

_PROBES = ("/healthz", "/readyz")


class Api:
    """The outermost layer: checks the token, counts requests, and sends callers elsewhere at shutdown."""

    def __init__(self, fleet: ServedFleet, token: Token, with_metrics: bool) -> None:
        self.token = token
        self.capacity = Capacity()
        self.draining = False
        v1 = v1_routes(fleet, self.capacity)
        self.scoring = next(
            route for route in v1.routes if isinstance(route, APIRoute) and route.methods == {"POST"}
        )
        routers = [v1, page_routes(fleet, self.capacity), _probe_routes(fleet)]
        routers += [_metrics_routes(fleet)] if with_metrics else []
        self.app = _app([*routers, gordo_routes(fleet, self.capacity)], openapi_url="/openapi.json")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _PROBES:
            await self.app(scope, receive, send)
            return
        began, status = time.perf_counter(), 500

        async def observed(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                if self.draining:
                    message["headers"] = [*message["headers"], (b"connection", b"close")]
            await send(message)

        handler: ASGIApp = self._dispatch
        try:
            check_access(dict(scope["headers"]), self.token)
        except TagwatchError as error:
            handler = _refusal(scope, error)
        try:
            await handler(scope, receive, observed)
        finally:
            self.capacity.release(scope)
            route = getattr(scope.get("route"), "path", "other")
            metrics.observe_request(route, scope["method"], status, time.perf_counter() - began)

    async def _dispatch(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Posted rows skip FastAPI's layers, which take as long as scoring a row does."""
        match, found = self.scoring.matches(scope)
        if match != Match.FULL:
            await self.app(scope, receive, send)
            return
        scope.update(found)
        request = Request(scope, receive)
        try:
            response = await self.scoring.endpoint(request)
        except Exception as error:
            response = await _handle(request, error)
            if response.status_code == 500:
                logging.getLogger(__name__).exception(
                    "scoring failed", extra={"machine": request.path_params["name"]}
                )
        await response(scope, receive, send)


def metrics_app(fleet: ServedFleet) -> FastAPI:
    """Needs no token, and carries no readings."""
    router = APIRouter()

    @router.get("/served")
    async def served() -> Response:
        now = time.time_ns()
        return json_response({"machines": {each.name: condition(each, now) for each in fleet}})

    return _app([router, _probe_routes(fleet), _metrics_routes(fleet)], openapi_url=None)


def _app(routers: list[APIRouter], openapi_url: str | None) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(
        title="Tagwatch", version=__version__, openapi_url=openapi_url, docs_url=None, redoc_url=None
    )
    for router in routers:
        app.router.routes += router.routes
    for kind in (TagwatchError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _handle)
    return app


def _probe_routes(fleet: ServedFleet) -> APIRouter:
    router = APIRouter()

    @router.get("/healthz")
    async def alive() -> Response:
        return json_response({"alive": True})

    @router.get("/readyz")
    async def ready() -> Response:
        return json_response({"ready": fleet.ready}, 200 if fleet.ready else 503)

    return router


def _metrics_routes(fleet: ServedFleet) -> APIRouter:
    router = APIRouter()

    @router.get("/metrics")
    async def prometheus_metrics() -> Response:
        content = await asyncio.to_thread(metrics.render, fleet)
        return Response(content, media_type=metrics.CONTENT_TYPE)

    return router


async def _handle(request: Request, error: Exception) -> Response:
    if isinstance(error, TagwatchError):
        return _refusal(request.scope, error)
    if isinstance(error, HTTPException):
        reason = HTTPStatus(error.status_code).phrase.replace(" ", "")
        message = f"{request.method} {request.url.path}: {error.detail}; /openapi.json lists the routes"
        return json_response(
            {"error": reason, "message": message}, error.status_code, dict(error.headers or {})
        )
    if isinstance(error, ClientDisconnect):
        return Response(status_code=400)
    return json_response(
        {"error": "InternalError", "message": "the request failed; see the server's log"}, 500
    )


def _refusal(scope: Scope, error: TagwatchError) -> Response:
    machine = scope.get("path_params", {}).get("name")
    body = {"error": error.reason, "message": f"{machine}: {error}" if machine else str(error)}
    headers = {}
    if error.status == 401:
        headers["www-authenticate"] = 'Basic realm="Tagwatch", charset="UTF-8"'
    if error.status == 503:
        headers["retry-after"] = "1"
    return json_response(body | ({"machine": machine} if machine else {}), error.status, headers)
