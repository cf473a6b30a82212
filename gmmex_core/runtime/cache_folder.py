"""The folder for files that gmmex can make again."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """The folder that GMMEX_CACHE_DIR names, or else the user's cache folder. It may not exist yet."""
    return Path(os.environ.get("GMMEX_CACHE_DIR") or platformdirs.user_cache_dir("gmmex"))
