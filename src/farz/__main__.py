from farz.cli.main import run

run()
