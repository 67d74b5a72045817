"""`tagwatch validate`."""

import typer

from tagwatch.cli.options import Specs
from tagwatch.cli.terminal import complain
from tagwatch.errors import SpecError


def validate(specs: Specs) -> None:
    """Check Fleets and Machines, without reading any data."""
    from tagwatch.spec.load import load

    loaded = load(specs)
    for machine in loaded.machines:
        tags = len(machine.spec.tags)
        print(f"{machine.name}: valid ({tags} tag{'s' * (tags > 1)}, {machine.spec.detector.kind} detector)")
    for problem in loaded.problems:
        complain(problem)
    if loaded.problems:
        raise typer.Exit(SpecError.exit_code)
    if not loaded.machines:
        print("the Fleet is valid; there are no Machines")
