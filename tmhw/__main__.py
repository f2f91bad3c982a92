from tmhw.cli import run

run()
