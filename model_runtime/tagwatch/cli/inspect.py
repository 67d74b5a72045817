"""`tagwatch inspect`."""

import sys
from typing import Annotated, Any

import typer

from tagwatch.cli.options import MachineName, Revision, StorePlace
from tagwatch.errors import about


def inspect(
    machine: MachineName,
    store: StorePlace,
    as_json: Annotated[bool, typer.Option("--json", help="Print everything, as JSON.")] = False,
    revision: Revision = None,
) -> None:
    """Show a model's thresholds, cross-validation scores, alarm setting and data quality."""
    from tagwatch.export import dump_json
    from tagwatch.scoring.description import describe
    from tagwatch.store import open_store

    with about(machine):
        described = describe(open_store(store).load(machine, revision))
    if as_json:
        sys.stdout.buffer.write(dump_json(described, indent=True) + b"\n")
    else:
        _show(described)


def _show(described: dict[str, Any]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from tagwatch.scoring import summary

    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 160)
    console.print(described["name"], style="bold")
    facts = Table.grid(padding=(0, 2))
    for label, text in summary.facts(described).items():
        facts.add_row(label, text)
    console.print(facts)
    for rows in (summary.folds(described), summary.tags(described)):
        table = Table(*rows[0], box=box.SIMPLE_HEAD)
        for column in table.columns:
            column.overflow = "fold"
        for row in rows:
            table.add_row(*row.values())
        console.print(table)
