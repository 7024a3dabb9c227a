from gonadia.cli.app import run

run()
