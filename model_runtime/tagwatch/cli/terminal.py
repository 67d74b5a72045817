"""Messages and progress bars. They go to standard error, which leaves standard output to results."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def complain(message: str) -> None:
    print(f"error: {message}", file=sys.stderr)


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yields a function that advances the bar. Nothing is drawn unless a person is watching."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(description, total=total)
        yield lambda done: bar.advance(task, done)
