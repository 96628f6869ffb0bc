"""Puts pymesos (BSD 3-Clause, by Douban Inc.) into the package, unchanged, at build time.

It cannot be an ordinary requirement: it needs http-parser, which does not build on Python 3.11+.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import setup

PYMESOS = (
    "pymesos==0.3.15 --hash=sha256:ee8d5ac0664467fcc70bb5a639d1520547523c80f0e83e73f689778f46a846de"
)
VENDOR = Path(__file__).resolve().parent / "framework" / "_vendor"


def vendor_pymesos() -> None:
    if (VENDOR / "pymesos" / "__init__.py").exists():
        return
    with tempfile.TemporaryDirectory() as scratch:
        # pip takes a hash only from a requirements file.
        requirements = Path(scratch, "requirements.txt")
        requirements.write_text(PYMESOS)
        options = ["--no-deps", "--no-build-isolation", "--no-compile", "--target", str(VENDOR)]
        subprocess.run(
            [sys.executable, "-m", "pip", "install", *options, "-r", str(requirements)], check=True
        )


vendor_pymesos()
setup()
