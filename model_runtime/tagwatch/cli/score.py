"""`tagwatch score`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from tagwatch.cli.options import MachineName, Revision, StorePlace
from tagwatch.cli.terminal import progress
from tagwatch.errors import SpecError, TagwatchError, about


def score(
    machine: MachineName,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The readings: CSV, TSV or Parquet.")],
    store: StorePlace,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="A .csv, .parquet, .json or .arrow file; else CSV on standard output."
        ),
    ] = None,
    revision: Revision = None,
) -> None:
    """Score a file of readings: one row of outputs for each prepared row."""
    from tagwatch import data, export
    from tagwatch.store import open_store

    form = output.suffix.lower().lstrip(".") if output else "csv"
    if form not in export.WRITERS:
        raise SpecError(
            f"--output {output}: end the name in {', '.join(f'.{name}' for name in export.WRITERS)}"
        )
    if output and output.resolve() == file.resolve():
        raise SpecError(f"--output {output} would overwrite the readings; choose another name")
    with about(machine), progress("Scoring", 3) as advance:
        model = open_store(store).load(machine, revision)
        frame = data.frame_from_file(model.spec, file)
        advance(1)
        outputs = model.score_given(frame)
        advance(1)
        content = export.WRITERS[form](outputs)
    if output is None:
        sys.stdout.buffer.write(content)
        return
    draft = output.with_name(f".{output.name}.draft")
    try:
        draft.write_bytes(content)
        draft.replace(output)
    except OSError as error:
        raise TagwatchError(
            f"{output} cannot be written: {error.strerror}; choose another --output"
        ) from None
    finally:
        if draft.exists():
            draft.unlink()
    in_alarm = int((outputs["alarm"] == 1).sum())
    print(f"{machine}: {len(outputs):,} rows, {in_alarm:,} in alarm, written to {output}")
