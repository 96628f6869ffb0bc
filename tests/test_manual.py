"""The README's commands run, its answer is today's, and the manual's links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from framework import api
from framework.cli.main import COMMANDS, main
from tests.support import ROOT, offerwise

README = (ROOT / "README.md").read_text()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def shown_commands():
    blocks = "".join(re.findall(r"```sh\n(.*?)```", README, re.DOTALL)).replace("\\\n", " ")
    lines = (shlex.split(line, comments=True) for line in blocks.splitlines())
    return [words[1:] for words in lines if words[0] == "offerwise"]


def test_the_readme_shows_todays_answer():
    command, answer = re.search(
        r"```console\n\$ offerwise (.*?)\n(.*?)```", README, re.DOTALL
    ).groups()
    assert offerwise(*shlex.split(command)).stdout == answer


def test_the_readmes_commands_run(mesos, tmp_path):
    mesos.start(agents=1, resources="cpus:16;mem:32768")
    (tmp_path / "conf").symlink_to(ROOT / "conf")
    commands = shown_commands()
    assert {"plan", "run", "why", "stop"} <= {words[0] for words in commands}
    try:
        for words in commands:
            done = offerwise(
                *(w.replace("mesos1:5050", mesos.address) for w in words), cwd=tmp_path
            )
            assert done.returncode == 0, (words, done.stdout, done.stderr)
    finally:
        with suppress(api.BadInput):
            api.attach("etl").stop()
    assert mesos.state()["frameworks"] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    assert page.name == "README.md" or f"(docs/{page.name})" in README


@pytest.mark.parametrize("name", COMMANDS)
def test_every_commands_help_has_an_example(name):
    assert re.search(
        rf"Examples?:\s+offerwise {name} ", CliRunner().invoke(main, [name, "--help"]).output
    )


@pytest.mark.parametrize(
    ("typed", "completed"),
    [("offerwise dec", "declines"), ("offerwise run --executor-m", "--executor-memory")],
)
def test_bash_completes_commands_and_flags(typed, completed):
    words = typed.split()
    script = f"""
        eval "$(_OFFERWISE_COMPLETE=bash_source offerwise)"
        COMP_WORDS=({typed}) COMP_CWORD={len(words) - 1}
        _offerwise_completion offerwise && echo "${{COMPREPLY[@]}}"
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    printed = subprocess.check_output(
        ["bash", "-c", script], env={**os.environ, "PATH": path}, text=True
    )
    assert printed.split() == [completed]
