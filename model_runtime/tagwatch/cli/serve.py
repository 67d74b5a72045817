"""`tagwatch serve`."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tagwatch.cli.options import Host, Port, StorePlace
from tagwatch.errors import NotFound

if TYPE_CHECKING:
    from tagwatch.store import Store


def serve(
    store: StorePlace,
    host: Host = "127.0.0.1",
    port: Port = 8080,
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder to read live files from; else the one trained from."),
    ] = None,
    fleet: Annotated[
        str | None, typer.Option(help="The Fleet's name in metrics; else the Machines' own.")
    ] = None,
) -> None:
    """Serve each machine's newest model: the web page, the API, live scoring and /metrics."""
    from tagwatch.store import open_store

    serve_store(open_store(store), host, port, data.resolve() if data else None, fleet)


def serve_store(store: "Store", host: str, port: int, folder: Path | None, name: str | None) -> None:
    import asyncio

    import uvloop

    from tagwatch.server import run
    from tagwatch.server.fleet import ServedFleet
    from tagwatch.server.local import StoreFollower

    token = os.environ.get("TAGWATCH_TOKEN") or None
    run.check_exposure(host, token)
    fleet = ServedFleet()
    follower = StoreFollower(fleet, store, folder)
    follower.load()
    if not len(fleet):
        raise NotFound(f"the store {store.blobs} has no models; run `tagwatch train` first, or check --store")

    named = {served.model.spec.fleet for served in fleet if served.model}
    fleet.name = name or (named.pop() if len(named) == 1 else fleet.name)
    logging.getLogger("tagwatch").setLevel(logging.INFO)  # an alarm's end, and a source's recovery

    def announce(bound: int) -> None:
        address = f"http://[{host}]:{bound}/" if ":" in host else f"http://{host}:{bound}/"
        print(f"Serving {len(fleet)} machine{'s' * (len(fleet) > 1)} at {address} (Ctrl+C stops)", flush=True)

    async def serve_and_follow() -> None:
        following = asyncio.create_task(follower.follow())
        await run.serve(fleet, host=host, port=port, token=token, listening=announce)
        following.cancel()

    uvloop.run(serve_and_follow())
