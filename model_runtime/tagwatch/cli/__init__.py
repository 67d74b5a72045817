"""The `tagwatch` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import gc
import logging
import os
import sys
from typing import Annotated

import typer

from tagwatch import __version__
from tagwatch.cli import backtest, demo, import_gordo, inspect, score, serve, train, validate
from tagwatch.errors import TagwatchError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
_COMMANDS = (demo.demo, validate.validate, train.train, score.score, serve.serve, inspect.inspect)
for command in (*_COMMANDS, backtest.backtest, import_gordo.import_gordo):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def tagwatch(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Anomaly detection for a fleet of machines."""


def main() -> None:
    # The matrices are small, and BLAS threads that wait for work spin. This must precede NumPy's import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing torch makes a million objects that live for good, and the collector would keep visiting them.
    gc.set_threshold(100_000)
    logging.basicConfig(format="%(levelname)s %(message)s", level=logging.WARNING)
    try:
        app()
    except TagwatchError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    finally:
        gc.freeze()  # spares the last collection, at exit
