"""The log of errors that nothing expected."""

import traceback
from datetime import datetime

import platformdirs


def log_error(error: BaseException) -> str:
    """Append an error's traceback to the log, and return a sentence that says where it is."""
    try:
        log = platformdirs.user_log_path("gmmex", ensure_exists=True) / "errors.log"
        with log.open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(f"{datetime.now():%Y-%m-%d %H:%M:%S}\n{''.join(traceback.format_exception(error))}\n")
    except OSError as failure:
        return f"The details could not be logged: {failure}."
    return f"The details are in {log}."
