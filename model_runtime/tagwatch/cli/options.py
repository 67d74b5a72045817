"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Specs = Annotated[list[Path], typer.Argument(metavar="SPEC...", help="YAML files, or folders of them.")]
MachineName = Annotated[str, typer.Argument(metavar="MACHINE", help="The machine's name.")]
StorePlace = Annotated[
    str, typer.Option("--store", metavar="DIR", help="The model store: a folder, or s3://bucket/prefix.")
]
Revision = Annotated[str | None, typer.Option(help="A revision other than the newest.")]
Host = Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs TAGWATCH_TOKEN.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 picks a free one.")]
