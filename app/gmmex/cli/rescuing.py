"""The command that saves what can be read from a damaged project."""

from pathlib import Path

import click

from gmmex.cli.options import PATH
from gmmex.cli.output import CommandResult, progress_bar, reports


@click.command()
@click.argument("project", type=PATH)
@click.argument("new_project", type=PATH)
@reports
def rescue(project: Path, new_project: Path) -> CommandResult:
    """Save what can be read from a damaged project as a new one. PROJECT is left as it is."""
    from gmmex.workflows.rescue import rescue

    with progress_bar() as progress:
        rescued = rescue(project, new_project, progress)
    return CommandResult(vars(rescued), rescued.summary(new_project))


COMMANDS = (rescue,)
