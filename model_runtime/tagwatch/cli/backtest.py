"""`tagwatch backtest`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tagwatch.cli.terminal import complain, progress
from tagwatch.errors import SpecError, TagwatchError, about

if TYPE_CHECKING:
    from tagwatch.spec.load import Loaded

Inputs = Annotated[
    list[Path],
    typer.Argument(metavar="SPEC...|FILE", help="YAML files or folders; or one CSV or Parquet file."),
]


def backtest(
    inputs: Inputs,
    train: Annotated[
        str | None,
        typer.Option(
            help="The first training: 30%, 5000 (rows), 30d, or up to a time. Else the spec's, or 30%."
        ),
    ] = None,
    labels: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A column that is not zero during known faults.")
    ] = None,
    fault: Annotated[
        list[str] | None, typer.Option(metavar="[MACHINE=]START/END", help="A known fault. Repeatable.")
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="With FILE: columns that are no tags. Repeatable."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="FIELD=VALUE", help="With FILE: a field of the Machine. Repeatable."),
    ] = None,
    start: Annotated[str | None, typer.Option(metavar="TIME", help="Where the history begins.")] = None,
    end: Annotated[str | None, typer.Option(metavar="TIME", help="Where the history ends.")] = None,
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder that paths start from; else each spec file's own."),
    ] = None,
    output: Annotated[Path, typer.Option(metavar="PAGE", help="The HTML report.")] = Path("backtest.html"),
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
) -> None:
    """Replay history, retraining on schedule, and report the faults found and missed and the false alarms."""
    from tagwatch.data import Access, open_source
    from tagwatch.spec import resolve
    from tagwatch.spec.load import Loaded
    from tagwatch.training.backtest import faults, findings, proposal, report
    from tagwatch.training.backtest.replay import read_time, replay

    if output.suffix.lower() not in (".html", ".htm") or not output.parent.is_dir():
        raise SpecError(f"--output {output}: name an .html file in a folder that exists")
    document = None
    if len(inputs) == 1 and not _is_spec(inputs[0]):
        document = proposal.propose(inputs[0], [*(ignore or []), *filter(None, [labels])], settings or [])
        machine = resolve(document)
        loaded, data = Loaded([machine]), inputs[0].resolve().parent
    else:
        loaded = _load_specs(inputs, bool(ignore or settings))
    given = faults.given(fault or [], [machine.name for machine in loaded.machines])
    since, until = (read_time(text) if text else None for text in (start, end))

    sections, machine_yaml, exit_code = [], None, SpecError.exit_code if loaded.problems else 0
    with progress("Replaying", len(loaded.machines)) as advance:
        for machine in loaded.machines:
            try:
                with about(machine.name):
                    folder = (data or loaded.folders[machine.name]).resolve()
                    source = open_source(machine.source, Access(folder=folder))
                    periods = given[machine.name] + faults.simulated(machine)
                    periods += faults.labelled(machine, source, labels, since, until) if labels else []
                    replayed = replay(machine, source, since, until, train, advance)
            except TagwatchError as error:
                complain(str(error))
                exit_code = max(exit_code, error.exit_code)
                continue
            known = periods or labels or machine.source.simulated
            sections.append(report.section(replayed, periods if known else None))
            if document:
                machine_yaml = proposal.as_yaml(document, periods if replayed.outputs.timed else [])

    if sections:
        try:
            output.write_text(report.page(sections, machine_yaml), encoding="utf-8")
        except OSError as error:
            raise TagwatchError(f"cannot write {output}: {error.strerror}; choose another --output") from None
        if as_json:
            print(json.dumps([section.found for section in sections], indent=2))
        else:
            lines = [line for section in sections for line in findings.as_lines(section.found)]
            _print([*lines, f"The report, with plots, is in {output}"], machine_yaml)
    raise typer.Exit(exit_code)


def _is_spec(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (".yaml", ".yml")


def _load_specs(inputs: list[Path], has_file_options: bool) -> "Loaded":
    from tagwatch.spec.load import load

    if not all(map(_is_spec, inputs)):
        raise SpecError(
            "give YAML specs, or else one file of readings; for several, use a glob in source.path"
        )
    if has_file_options:
        raise SpecError("--ignore and --set are for a file of readings; with a spec, change the spec")
    loaded = load(inputs)
    for problem in loaded.problems:
        complain(problem)
    if not loaded.machines and not loaded.problems:
        raise SpecError("there is a Fleet but no Machine to replay; name the Machines' files too")
    return loaded


def _print(lines: list[str], machine_yaml: str | None) -> None:
    """Above a Machine the findings are comments, so that the whole output can be saved and applied."""
    for line in lines:
        printable = "".join(letter if letter.isprintable() else " " for letter in line)
        print(f"# {printable}" if machine_yaml else printable)
    if machine_yaml:
        print(machine_yaml, end="")
