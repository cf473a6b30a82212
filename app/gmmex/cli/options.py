"""Options that several commands share."""

import functools
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from gmmex.cli.output import CommandResult
from gmmex.workflows.train.request import MAX_PARTS, TrainRequest
from gmmex_core.errors import GmmexError
from gmmex_core.features.choice import AUTO, CHOICES
from gmmex_core.settings import OPTIONS, Option, Settings

PATH = click.Path(path_type=Path)
_Callback = Callable[..., None]

features_option = click.option(
    "--features",
    type=click.Choice(CHOICES),
    default=AUTO,
    help="HOG, the pretrained network, or both. Default: auto, which is both if the network can be fetched.",
)
overwrite = click.option("--overwrite", is_flag=True, help="Replace a file that exists.")
chosen_model = click.option("--model", metavar="NAME", help="Default: the project's only model.")


def on_cluster(command: Callable[..., CommandResult]) -> Callable[..., CommandResult]:
    """Give a command the --scheduler option."""

    @click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster of this scheduler.")
    @functools.wraps(command)
    def run(scheduler: str | None, **options: Any) -> CommandResult:
        if scheduler is None:
            return command(**options)
        if not find_spec("distributed"):
            raise GmmexError("--scheduler needs Dask. Install gmmex with its extra: pip install '.[cluster]'")
        from gmmex.workflows.cluster.connection import connected

        with connected(scheduler):
            return command(**options)

    return run


class _Setting(click.ParamType):
    """The type of an option that sets one of the engine's settings, and is checked by the engine's own rules."""

    def __init__(self, option: Option) -> None:
        self._option = option
        self.name = "|".join([*option.choices, "NUMBER"] if option.number else option.choices)

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return self._option.parse(str(value), param.opts[0] if param else self._option.label)


def training_options(command: _Callback) -> _Callback:
    """Give a command the options that say what to train on, and one for each of the engine's settings.

    Those that the user does not give are None.
    """
    count = click.IntRange(1, MAX_PARTS)
    options = [
        click.option("--category", metavar="NAME", help="Default: the one that the exemplars belong to."),
        click.option("--split", metavar="NAME", help="Train on this split alone. Default: all but val and test."),
        click.option("--parts", metavar="N", type=count, help="Sample N exemplars from the object boxes."),
        click.option("--at-keypoints", metavar="N", type=count, help="Sample N exemplars on each keypoint name."),
    ]
    for name, option in OPTIONS.items():
        default = "the method's" if getattr(Settings, name) is None else getattr(Settings, name)
        flag = f"--{name.replace('_', '-')}"
        options.append(click.option(flag, type=_Setting(option), help=f"{option.help} Default: {default}."))
    for decorate in reversed(options):
        command = decorate(command)
    return command


def request_of(name: str, options: dict[str, Any], **more: Any) -> TrainRequest:
    """Make a training request from the values of `training_options`."""
    given = {key: value for key, value in options.items() if value is not None}
    settings = Settings(**{key: given.pop(key) for key in OPTIONS if key in given})
    return TrainRequest(name, settings, **given, **more)
