from gmmex.cli.main import run

run()
