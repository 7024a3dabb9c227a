from gonadia.cli.app import app

app(prog_name="gonadia")
