"""The package as users get it. These read the last commit, and need the package index."""

import json
import subprocess
import sys
import zipfile

import pytest

from tests.support import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_wheels_built_from_a_git_url_install_offline_and_run_outside_the_checkout(tmp_path):
    wheels, programs = tmp_path / "wheels", tmp_path / "venv/bin"
    run(sys.executable, "-m", "pip", "wheel", "-q", "-w", wheels, f"git+{ROOT.as_uri()}")
    (wheel,) = wheels.glob("offerwise-*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert "framework/_vendor/pymesos/scheduler.py" in names
    assert {name.split("/")[0].split("-")[0] for name in names} == {"framework", "offerwise"}

    run(sys.executable, "-m", "venv", programs.parent)
    run(programs / "pip", "install", "-q", "--no-index", "--find-links", wheels, "offerwise")

    def offerwise(*arguments):
        return run(programs / "offerwise", *arguments, cwd=tmp_path)

    offerwise("run", "--master", "local", "--num-executors", "2", "--init", "true", "--", "true")
    status = json.loads(offerwise("status", "--name", "true", "--json"))
    assert [each["state"] for each in status["executors"]] == ["finished"] * 2
    offerwise("report", "--hosts", "3x16c32g", "-o", "report.html")
    assert "<style" in (tmp_path / "report.html").read_text()
