from weedbench.cli import main

main(prog_name="weedbench")
