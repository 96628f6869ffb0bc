from framework.cli.main import main

main(prog_name="offerwise")
