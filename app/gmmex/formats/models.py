"""An exported model, read for importing."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import gmmex_core
from gmmex.formats.reading import clean_name

if TYPE_CHECKING:
    from gmmex_core.model import Model
    from gmmex_core.model_set import ModelSet

SUFFIX = ".npz"


@dataclass(frozen=True)
class ModelFile:
    """An exported model, with the name and the hash of its file."""

    name: str
    digest: str
    model: "Model | ModelSet"

    @classmethod
    def read(cls, path: Path) -> "ModelFile":
        model = gmmex_core.load_model(path)
        with path.open("rb") as file:
            return cls(clean_name(path.name), hashlib.file_digest(file, "sha256").hexdigest(), model)
