"""Progress on standard error: bars on a terminal, and only status lines in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

lazy from rich import progress
lazy from rich.console import Console

from glancelab.compute.context import get_context, use_context


@contextmanager
def show_progress() -> Iterator[None]:
    """Show the progress of the calls inside a `with` block, on standard error.

    Bars appear on a terminal or in a notebook. Status lines are written in every case.
    """
    console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
    display = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (console.is_terminal or console.is_jupyter),
    )
    with use_context(replace(get_context(), progress=display)), display:
        yield


@contextmanager
def track_progress(label: str | None, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar. Without a label, or a display, it does nothing."""
    context = get_context()
    display = context.progress
    if display is None or label is None or context.is_worker:
        yield lambda steps: None
        return
    task = display.add_task(label, total=total)
    try:
        yield lambda steps: display.advance(task, steps)
    finally:
        display.remove_task(task)


def log_status(message: str) -> None:
    """Print a status line above the progress bars, if progress is shown."""
    if (display := get_context().progress) is not None:
        display.console.print(message, style="dim")
