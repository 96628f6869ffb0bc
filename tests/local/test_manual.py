import re

from tests.support import ROOT


def test_the_manuals_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/local-mode.md").read_text(), re.S)
    names = {}
    exec(example, names)
    assert len(names["state"]["slaves"]) == 2
