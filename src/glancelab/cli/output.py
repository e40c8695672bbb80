"""What every command does around its work: progress, warnings, errors and printing."""

import json
import signal
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout

import typer

from glancelab.compute.progress import show_progress
from glancelab.errors import GlancelabError
from glancelab.validation.options import use_flag_names
lazy from glancelab.report.table_layout import format_terminal_table


def _escape_controls(message: object) -> str:
    """Escape line breaks and terminal codes, which a file name may hold."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(message))


@contextmanager
def handle_command() -> Iterator[None]:
    """Show progress and warnings on standard error; turn a user's error into one line, status 2."""
    printed_warnings = set()

    def print_warning(message: object, *args: object, **kwargs: object) -> None:
        if str(message) not in printed_warnings:
            printed_warnings.add(str(message))
            print(f"Warning: {_escape_controls(message)}", file=sys.stderr)

    # A batch scheduler's SIGTERM should clean up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # As with `python -m`, a user's own model may be in the working directory.
    sys.path.append("")
    try:
        with (
            warnings.catch_warnings(),
            redirect_stdout(sys.stderr),
            show_progress(),
            use_flag_names(),
        ):
            warnings.showwarning = print_warning
            yield
    except (GlancelabError, OSError) as error:
        typer.echo(f"Error: {_escape_controls(error)}", err=True)
        raise typer.Exit(2) from None
    except KeyboardInterrupt:
        typer.echo("Stopped.", err=True)
        raise typer.Exit(130) from None
    finally:
        sys.path.remove("")


def print_json(document: Mapping[str, object]) -> None:
    """Print one JSON document to standard output."""
    typer.echo(json.dumps(document, indent=2, allow_nan=False))


def print_table(
    header: Sequence[str], rows: Sequence[Sequence[object]], key_count: int = 1
) -> None:
    """Print a table within the terminal's width. The first `key_count` columns identify a row."""
    header_cells, *row_cells = ([_escape_controls(cell) for cell in row] for row in (header, *rows))
    typer.echo(format_terminal_table(header_cells, row_cells, key_count))


def print_line(text: str) -> None:
    """Print `text` on one line."""
    typer.echo(_escape_controls(text))


def print_written(**files: object) -> None:
    """Print a line `Label: path` for each output that is not None."""
    for label, path in files.items():
        if path is not None:
            typer.echo(f"{label.capitalize()}: {_escape_controls(path)}")
