"""Starting the window."""

from pathlib import Path

from gmmex.gui.system import check_system


def launch(project: Path | None, sample: bool) -> int:
    """Check that the system can show a window, run it, and return the exit status."""
    check_system()
    from gmmex.gui.application import run  # importing Qt fails if the check would

    return run(project, sample)
