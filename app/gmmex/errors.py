"""Mistakes whose remedy differs between the command line and the window.

Their messages name no flag and no key. `cli.advice` adds the flags, and the window adds its own keys.
"""

from collections.abc import Sequence
from pathlib import Path

from gmmex_core.errors import GmmexError


class OutputExists(GmmexError):
    """An output file exists, and replacing it was not asked for."""

    def __init__(self, path: Path, alternative: str) -> None:
        super().__init__(f"{path} exists. Choose another {alternative}.")


class UnknownModelFormat(GmmexError):
    """A model was to be exported under a suffix that is no model format's."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"A model is exported as an .npz or an .onnx file, and {path.name} is neither.")
        self.path = path


class AmbiguousCategory(GmmexError):
    """No category was named, and several could be meant."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(f"Choose a category: {', '.join(names)}.")
        self.names = names


class AmbiguousModel(GmmexError):
    """No model was named, and the project has several."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(f"Name a model. The project has: {', '.join(names)}.")
        self.names = names


class NoExemplars(GmmexError):
    """Training needs drawn exemplars, and the category has none."""

    def __init__(self, category: str, *, has_objects: bool) -> None:
        super().__init__(f"'{category}' has no exemplars.")
        self.has_objects = has_objects  # so exemplars could be sampled, or a detector trained


class TooFewBoxes(GmmexError):
    """No category has enough object boxes to train a detector."""
