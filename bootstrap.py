"""Installs this checkout into .venv, then opens the sample project or runs the tests.

python3 bootstrap.py         install, and open the sample project
python3 bootstrap.py test    install, and run the tests; further arguments go to pytest
python3 bootstrap.py setup   install only, with the tools that .ci/run uses
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SCRIPTS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")


def run(*arguments: str) -> None:
    if status := subprocess.call([str(SCRIPTS / "python"), "-m", *arguments], cwd=ROOT):
        sys.exit(status)


def install(extras: str) -> None:
    """Does nothing if this was installed already from the same pyproject.toml."""
    digest = hashlib.sha256(f"{extras} {ROOT}".encode() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = SCRIPTS.parent / f"installed-{digest[:16]}"
    if not stamp.exists():
        print("Installing gmmex into .venv. This takes a minute or two.", flush=True)
        if not any(SCRIPTS.glob("pip*")):
            venv.create(SCRIPTS.parent, with_pip=True, symlinks=os.name != "nt")
        run("pip", "install", "--quiet", "--editable", f".{extras}")
        stamp.touch()


def main(command: str = "sample", *rest: str) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (any Python may run this file)
        sys.exit(f"gmmex needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    if command not in ("sample", "test", "setup"):
        sys.exit(__doc__)
    install("" if command == "sample" else "[test,lint]")
    if command != "setup":
        run(
            *(
                ("gmmex", "--sample")
                if command == "sample"
                else ("pytest", "--numprocesses=2", "--dist=loadgroup", *rest)
            )
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
