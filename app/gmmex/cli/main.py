"""The `gmmex` command: the window, or one of the subcommands."""

import gc
import io
import json
import logging
import sys
from pathlib import Path
from typing import NoReturn

import click

from gmmex.cli import detecting, finding, labelling, models, projects, rescuing, scoring, training
from gmmex.cli.advice import message_with_advice
from gmmex.cli.output import printable
from gmmex_core.errors import GmmexError


class _Commands(click.Group):
    """The group of subcommands, which takes any other first argument for a project to open."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or args[0] not in (*self.commands, "--help", "-h", "--version"):
            if args and not args[0].startswith("-") and not Path(args[0]).exists():
                raise GmmexError(f"'{args[0]}' is neither a project nor a command. See gmmex --help.")
            args = ["open", *args]
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="gmmex")
def gmmex() -> None:
    """Train and inspect part detectors. `gmmex [PROJECT]` opens the window."""


@gmmex.command("open")
@click.argument("project", required=False, type=click.Path(path_type=Path))
@click.option("--sample", is_flag=True, help="Open the sample project.")
def open_window(project: Path | None, sample: bool) -> None:
    """Open the window. This is what gmmex does with no command."""
    from gmmex.gui.launch import launch

    sys.exit(launch(project, sample))


for module in (projects, finding, labelling, training, scoring, detecting, models, rescuing):
    for command in module.COMMANDS:
        gmmex.add_command(command)


def main(args: list[str] | None = None) -> None:
    """Run a command, and turn any error into one line of text and an exit status."""
    args = sys.argv[1:] if args is None else args

    def fail(message: str, status: int) -> NoReturn:
        if "--json" in args:
            click.echo(json.dumps({"error": message}))
        click.echo(f"gmmex: {printable(message)}", err=True)
        sys.exit(status)

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.getLogger("gmmex").setLevel(logging.ERROR)  # the progress bar and the window say when it is compiling
    try:
        gmmex(args, "gmmex", standalone_mode=False)
    except click.ClickException as error:
        fail(" ".join(error.format_message().split()), 2)
    except click.Abort:
        fail("Cancelled.", 130)
    except GmmexError as error:
        fail(message_with_advice(error), 1)
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.", 1)
    except MemoryError:
        fail("There is not enough memory.", 1)
    except Exception as error:
        from gmmex.error_log import log_error

        fail(f"Something went wrong in gmmex: {error!r}. {log_error(error)}", 70)


def run() -> None:
    """Run the command as a process of its own.

    Garbage is collected seldom, since searching the libraries' objects for it, as they load and at exit, is slow.
    """
    gc.set_threshold(50_000)
    main()
    gc.freeze()
