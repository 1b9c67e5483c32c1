"""Runs the Python blocks of each page, in order, as one script.

`<!-- not run -->` just before a block leaves it out; `<!-- slow -->` keeps it for the slow tier.
"""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(
    r"(?:<!-- ([\w ]+) -->\s*)?^( *)```python\n(.*?)^ *```", re.MULTILINE | re.DOTALL
)


def script_of(page, marks):
    """The blocks with one of `marks`, each on the lines that it has in the page."""
    script = ""
    for block in BLOCK.finditer(page):
        mark, indent, code = block.groups("")
        if mark in marks:
            script += "\n" * (page.count("\n", 0, block.start(3)) - script.count("\n"))
            script += re.sub(f"(?m)^{indent}", "", code)
    return script


def scripts():
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        page = path.read_text()
        quick, whole = script_of(page, [""]), script_of(page, ["", "slow"])
        tools = [pytest.mark.needs_tools] if re.search(r"Kernel|validate=|shader", whole) else []
        if quick:
            yield pytest.param(quick, id=path.name, marks=tools)
        if whole != quick:
            yield pytest.param(whole, id=f"{path.name}, whole", marks=[pytest.mark.slow, *tools])


@pytest.mark.parametrize("script", list(scripts()))
def test_page(script, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "page.py").write_text(script)
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_marks_choose_the_blocks():
    fence = "```"
    blocks = [("", "a"), ("<!-- slow -->\n\n", "b"), ("<!-- not run -->\n", "c"), ("", "d")]
    page = "".join(f"{mark}{fence}python\n{code}\n{fence}\n" for mark, code in blocks)
    assert script_of(page, [""]).split() == ["a", "d"]
    assert script_of(page, ["", "slow"]).split() == ["a", "b", "d"]
    assert script_of(page, [""]).splitlines().index("d") == page.splitlines().index("d")


def test_the_table_of_functions_is_current():
    tool = runpy.run_path(str(ROOT / "tools/operator_table.py"))
    assert tool["PAGE"].read_text() == tool["page"](), "run tools/operator_table.py"
