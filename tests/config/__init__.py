import shlex

import click

from framework.cli.job_options import job_options
from framework.config import load


@click.command()
@job_options
@click.argument("command", nargs=-1)
def _command(request, command):
    return request.with_command(command)


def request(line):
    return _command.main(shlex.split(line), standalone_mode=False)


def planned(line="", **options):
    return load(request(line), "plan", **options)


def runnable(line=""):
    return load(request(f"--num-executors 1 {line} -- work"), "run")


def group(line=""):
    return runnable(line).job.groups[0]
