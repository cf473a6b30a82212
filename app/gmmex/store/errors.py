"""The ways in which a project file can stop being usable."""

from pathlib import Path

from gmmex_core.errors import GmmexError


class ProjectUnusable(GmmexError):
    """The project file cannot be used as it is, so trying again will not help."""


class ProjectMissing(ProjectUnusable):
    """The file of an open project is no longer where it was."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} has been moved or deleted. Wherever the file is now, it holds every finished edit.")


class ProjectReplaced(ProjectUnusable):
    """The file of an open project now holds a backup, or another project."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} was replaced by a backup or by another project while it was open.")


class ProjectDamaged(ProjectUnusable):
    """Some of a project file's bytes are missing or wrong."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged: part of the file cannot be read.")
        self.path = path
