"""`tagwatch import-gordo`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from tagwatch.cli.terminal import complain
from tagwatch.errors import SpecError


def import_gordo(
    config: Annotated[Path, typer.Argument(help="A Gordo project file, or a Gordo resource.")],
    fleet: Annotated[
        str | None,
        typer.Option(help="The Fleet's name: your callers' project name. Default: the resource's."),
    ] = None,
) -> None:
    """Print a Gordo project as a Fleet and Machines, and list what does not carry over."""
    from tagwatch.gordo.project import import_project

    try:
        text = config.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SpecError(f"cannot read {config}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SpecError(f"{config} is not UTF-8 text; save it as that") from None
    imported = import_project(text, fleet)
    print(imported.as_yaml(), end="")
    for note in imported.summary():
        print(f"note: {note}", file=sys.stderr)
    for failure in imported.failures:
        complain(f"{failure} (this machine is left out)")
    if imported.failures:
        raise typer.Exit(SpecError.exit_code)
