"""How long work reports progress and learns that it should end."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Event

from gmmex_core.errors import Cancelled

# Set while a kernel is being compiled, which happens once for an installation and takes some seconds.
COMPILING = Event()
COMPILING_STAGE = "Compiling for this computer (first use only)"


class Stopped(Exception):
    """Unwinds the piece of work in hand, up to the loop that keeps what is finished."""


@dataclass(frozen=True)
class Progress:
    """A progress callback with two flags, which any thread may set.

    `callback` gets what is being done and the share of the whole job that is finished. `stop` ends the
    job and keeps its finished pieces; `cancel` ends it with `Cancelled`.
    """

    callback: Callable[[str, float], None] = lambda stage, share: None
    stop: Event = field(default_factory=Event)
    cancel: Event = field(default_factory=Event)

    def check(self) -> None:
        """Raise `Cancelled` or `Stopped` if the job has been asked to end."""
        if self.cancel.is_set():
            raise Cancelled
        if self.stop.is_set():
            raise Stopped

    def report(self, stage: str, share: float) -> None:
        """Say what is being done and what share of it is finished, unless `check` ends the job first."""
        self.check()
        self.callback(stage, share)

    def unstoppable(self) -> "Progress":
        """Return the progress of a step that a stop lets finish. It can still be cancelled."""
        return Progress(self.callback, cancel=self.cancel)

    def about(self, subject: str) -> "Progress":
        """Return a progress whose stages have `subject` after them in brackets."""
        return Progress(lambda stage, share: self.callback(f"{stage} ({subject})", share), self.stop, self.cancel)

    def span(self, start: float, end: float) -> "Progress":
        """Return the progress of a step that takes the job from the share `start` to the share `end`."""
        return Progress(
            lambda stage, share: self.callback(stage, start + share * (end - start)), self.stop, self.cancel
        )
