"""Writes the table of functions at the end of docs/operators.md from the code."""

import inspect
from collections import defaultdict
from pathlib import Path

from gcops.ops.registry import FUNCTIONS

PAGE = Path(__file__).parents[1] / "docs/operators.md"
HEADING = "## Every function\n"


def call_of(name, function):
    parameters = inspect.signature(function).parameters.values()
    bare = [parameter.replace(annotation=inspect.Parameter.empty) for parameter in parameters]
    return f"{name}{inspect.Signature(bare)}".replace("<class 'numpy.", "").replace("'>", "")


def page():
    families = defaultdict(list)
    for name, function in sorted(FUNCTIONS.items()):
        families[function.__module__].append((name, function))
    lines = [HEADING, "`tools/operator_table.py` writes this table.", ""]
    lines += ["| function | does |", "| --- | --- |"]
    for _, functions in sorted(families.items()):
        for name, function in functions:
            summary = inspect.getdoc(function).split("\n\n")[0].replace("\n", " ")
            cells = f"`{call_of(name, function)}`", summary
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return PAGE.read_text().partition(HEADING)[0] + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
