from gmmex.cli.main import main

main()
