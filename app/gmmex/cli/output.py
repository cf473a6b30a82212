"""How a command speaks: progress on standard error, and its result as text or as one JSON object."""

import functools
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import click

from gmmex.formats.json_lists import pieces_of
from gmmex_core.runtime.progress import COMPILING, COMPILING_STAGE, Progress

MAX_LISTED = 20  # parts or rows; more are left to --json and --csv


@dataclass(frozen=True)
class CommandResult:
    """What a command prints: `data` with --json, and otherwise `lines`."""

    data: dict[str, Any]
    lines: Iterable[str]
    failure: str | None = None  # if set, the command fails after giving the result


def printable(text: str) -> str:
    """Return text with the characters spelled out that a terminal would act on, or could not encode."""
    if text.replace("\t", "").isprintable():
        return text
    return "".join(
        character if character.isprintable() or character == "\t" else character.encode("unicode_escape").decode()
        for character in text
    )


def _json(data: dict[str, Any]) -> Iterator[str]:
    """Yield a JSON object in pieces. A value that is an iterator is written as a list, without being held in memory."""
    yield "{"
    for place, (key, value) in enumerate(data.items()):
        if place > 0:
            yield ", "
        yield f"{json.dumps(key)}: "
        yield from pieces_of(value) if isinstance(value, Iterator) else [json.dumps(value)]
    yield "}\n"


def reports(command: Callable[..., CommandResult]) -> Callable[..., None]:
    """Give a command the --json option, and print what it returns."""

    @click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
    @functools.wraps(command)
    def run(as_json: bool, **options: Any) -> None:
        result = command(**options)
        sys.stdout.writelines(_json(result.data) if as_json else (f"{printable(line)}\n" for line in result.lines))
        sys.stdout.flush()
        if result.failure:
            click.echo(f"gmmex: {printable(result.failure)}", err=True)
            sys.exit(1)

    return run


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Give a `Progress` that draws a bar on a terminal, and is silent elsewhere."""
    if not sys.stderr.isatty():
        yield Progress()
        return
    from rich import console, progress

    class Stage(progress.ProgressColumn):
        """The column that names the current stage of the work."""

        def render(self, task: progress.Task) -> str:
            return COMPILING_STAGE if COMPILING.is_set() else task.description

    columns = progress.SpinnerColumn(), Stage(), *progress.Progress.get_default_columns()[1:]
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=1)
        yield Progress(lambda stage, share: bar.update(task, description=stage, completed=share))
