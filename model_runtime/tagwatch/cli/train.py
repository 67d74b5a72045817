"""`tagwatch train`."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tagwatch.cli.options import Specs, StorePlace
from tagwatch.cli.terminal import complain, progress
from tagwatch.errors import Learning, SpecError

if TYPE_CHECKING:
    from tagwatch.spec import Machine
    from tagwatch.store import Store


def train(
    specs: Specs,
    store: StorePlace,
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder that paths start from; else each spec file's own."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Train even if spec and rows are unchanged.")
    ] = False,
) -> None:
    """Train each Machine, find its thresholds by cross-validation, and store its model."""
    from tagwatch.spec.load import load
    from tagwatch.store import open_store

    loaded = load(specs)
    for problem in loaded.problems:
        complain(problem)
    if not loaded.machines and not loaded.problems:
        raise SpecError("there is a Fleet but no Machine to train; name the Machines' files too")
    folders = {name: data or folder for name, folder in loaded.folders.items()}
    failed = train_machines(loaded.machines, folders, open_store(store), reuse=not force)
    if loaded.problems or failed:
        raise typer.Exit(SpecError.exit_code if loaded.problems else 1)


def train_machines(
    machines: "Sequence[Machine]", folders: Mapping[str, Path], store: "Store", reuse: bool
) -> int:
    """Prints each outcome, and returns how many machines failed."""
    from tagwatch.data import Access, Source, open_source
    from tagwatch.scoring import summary
    from tagwatch.training.models import new_revision
    from tagwatch.training.pipeline import Order, train_orders

    now = time.time_ns()
    sources: dict[tuple[str, Path | None], Source] = {}
    orders = []
    for machine in machines:
        folder = folders[machine.name].resolve() if machine.name in folders else None
        key = (machine.source.model_dump_json(), folder)
        if key not in sources:
            sources[key] = open_source(machine.source, Access(folder=folder))
        orders.append(Order(machine, sources[key], new_revision(machine), *machine.spec.training.window(now)))

    failed = 0
    with progress("Training", len(orders)) as advance:
        for outcome in train_orders(orders, store, advance, reuse):
            name = outcome.order.machine.name
            if outcome.model:
                done = (
                    "kept, as the rows and the model's settings are unchanged"
                    if outcome.reused
                    else "trained"
                )
                rows = outcome.model.report["data"]["rows"]
                print(f"{name}: {done} ({rows:,} rows, revision {outcome.model.revision})", flush=True)
                for tag, note in summary.left_out(outcome.model.report).items():
                    print(f"{name}: tag {tag!r}: {note}")
            elif isinstance(outcome.error, Learning):
                print(f"{name}: {outcome.error}", flush=True)
            else:
                complain(f"{name}: {outcome.error}")
                failed += 1
    return failed
