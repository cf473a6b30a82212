"""Runs the `gmmex` command for `python -m gmmex`."""

from gmmex.cli.main import run

run()
