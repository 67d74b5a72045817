"""Runs a server until it is told to stop."""

import asyncio
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp
from threadpoolctl import threadpool_limits

from tagwatch.errors import SpecError, TagwatchError
from tagwatch.server import live
from tagwatch.server.access import Token, is_loopback
from tagwatch.server.app import Api, metrics_app
from tagwatch.server.fleet import ServedFleet


async def serve(
    fleet: ServedFleet,
    *,
    host: str,
    port: int,
    metrics_port: int | None = None,
    token: Token = None,
    drain_seconds: float = 0.0,
    listening: Callable[[int], None] = lambda port: None,
) -> None:
    """Serve and score until SIGTERM or SIGINT.

    For `drain_seconds` after that, requests are still answered but each connection is then closed, so
    that callers move to another replica without losing a request.
    """
    check_exposure(host, token)
    api = Api(fleet, token, with_metrics=metrics_port is None)
    apps: list[tuple[ASGIApp, socket.socket]] = [(api, _listen(host, port))]
    if metrics_port is not None:
        apps.append((metrics_app(fleet), _listen(host, metrics_port)))
    threadpool_limits(1)  # the matrices are small, and idle BLAS threads spin

    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with asyncio.TaskGroup() as tasks:
        servers = [_Server(app) for app, _ in apps]
        for server, (_, listener) in zip(servers, apps, strict=True):
            tasks.create_task(server.serve([listener]))
        scoring = tasks.create_task(live.run(fleet))
        listening(apps[0][1].getsockname()[1])
        await stop.wait()
        api.draining = True
        await asyncio.sleep(drain_seconds)
        scoring.cancel()
        for server in servers:
            server.should_exit = True


def check_exposure(host: str, token: Token) -> None:
    if token is None and not is_loopback(host):
        raise SpecError(
            f"a server on {host} can be reached by others, so it needs a token; set TAGWATCH_TOKEN"
        )


def _listen(host: str, port: int) -> socket.socket:
    six = ":" in host
    try:
        listener = socket.create_server(
            (host, port),
            family=socket.AF_INET6 if six else socket.AF_INET,
            dualstack_ipv6=host == "::",
            backlog=2048,
        )
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise TagwatchError(
            f"cannot listen on {host}:{port}: {cause}; choose another --host or --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Server(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,  # longer than most clients' and proxies', so that they close first
            timeout_graceful_shutdown=20,
        )
        super().__init__(config)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # `serve` stops both of its servers together
