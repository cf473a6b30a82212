"""Fetching the pretrained network's weights, and making sure that they are the published ones."""

import hashlib
import os
import tempfile
from pathlib import Path
from typing import Any

import platformdirs

from gmmex_core.errors import GmmexError
from gmmex_core.runtime.atomic_files import replacing
from gmmex_core.runtime.progress import Progress

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
FILE_NAME = "model.safetensors"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
SIZE = 88_249_960  # bytes


class WeightsUnavailable(GmmexError):
    """The weights are not on this computer, and could not be fetched."""


def weights_path() -> Path:
    """Return where the weights are kept: in GMMEX_WEIGHTS_DIR, or else in the user's data folder."""
    folder = os.environ.get("GMMEX_WEIGHTS_DIR") or platformdirs.user_data_path("gmmex", appauthor=False) / "weights"
    return Path(folder) / "dinov2-small.safetensors"


def has_weights() -> bool:
    """Return whether the weights are on this computer."""
    return weights_path().is_file() and weights_path().stat().st_size == SIZE


def read_weights() -> bytes:
    """Return the weights' file. A damaged one is deleted, so that it will be fetched again."""
    if not has_weights():
        raise WeightsUnavailable("The pretrained network's weights are not on this computer.")
    if not _is_published(data := weights_path().read_bytes()):
        weights_path().unlink(missing_ok=True)
        raise WeightsUnavailable("The pretrained network's weights were damaged. They will be fetched again.")
    return data


def copy_weights(folder: Path) -> None:
    """Take the weights from a folder that holds the model's safetensors file, under any name."""
    if not folder.is_dir():
        raise GmmexError(f"{folder} is not a folder.")
    for file in sorted(folder.rglob("*.safetensors")):
        if file.is_file() and file.stat().st_size == SIZE and _is_published(data := file.read_bytes()):
            weights_path().parent.mkdir(parents=True, exist_ok=True)
            with replacing(weights_path()) as draft:
                draft.write_bytes(data)
            return
    raise GmmexError(f"{folder} holds no intact {FILE_NAME} of {REPOSITORY}, whose SHA-256 is {SHA256}.")


def download_weights(progress: Progress) -> None:
    """Fetch the weights from huggingface.co. The request holds no token and nothing about the user."""
    from huggingface_hub import constants, hf_hub_download
    from huggingface_hub.utils import tqdm

    constants.HF_HUB_DISABLE_TELEMETRY = True

    class Reporting(tqdm):
        received = 0

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})

        def update(self, count: float | None = 1) -> None:
            self.received += int(count or 0)
            progress.report("Downloading the pretrained network", min(1, self.received / SIZE))

    try:
        weights_path().parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=weights_path().parent, prefix=".download-") as folder:
            hf_hub_download(
                REPOSITORY,
                FILE_NAME,
                revision=REVISION,
                local_dir=folder,
                token=False,
                headers={"user-agent": "gmmex"},
                tqdm_class=Reporting,
            )
            copy_weights(Path(folder))
    except Exception as error:  # the hub's client raises its transport's errors as well as its own
        progress.check()
        cause = "the download was damaged" if isinstance(error, GmmexError) else "huggingface.co could not be reached"
        if isinstance(error, OSError) and error.filename:
            cause = f"{error.filename} could not be written"
        raise WeightsUnavailable(f"The pretrained network could not be fetched: {cause}.") from error


def _is_published(data: bytes) -> bool:
    return hashlib.sha256(data).hexdigest() == SHA256
