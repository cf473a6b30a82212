"""Error messages for the command line, which name the flag or command that puts a mistake right."""

import shlex

from gmmex.errors import AmbiguousCategory, AmbiguousModel, NoExemplars, OutputExists, UnknownModelFormat
from gmmex.store.errors import ProjectDamaged
from gmmex_core.errors import GmmexError


def message_with_advice(error: GmmexError) -> str:
    """Return an error's message, with the flag or command that would help if there is one."""
    match error:
        case OutputExists():
            return f"{str(error).removesuffix('.')}, or give --overwrite."
        case AmbiguousCategory():
            return f"Choose one with --category: {', '.join(error.names)}."
        case AmbiguousModel():
            return f"Name one with --model. The project has: {', '.join(error.names)}."
        case NoExemplars():
            return f"{error} Draw one in the window, or give --exemplar, --parts or --at-keypoints."
        case UnknownModelFormat() if error.path.suffix.lower() == ".html":
            return f"{error} An HTML page is made by `gmmex report`."
        case ProjectDamaged():
            return f"{error} To save the rest, run: gmmex rescue {shlex.quote(str(error.path))} rescued.gmmex"
    return str(error)
