from pathlib import Path

import pytest


@pytest.fixture
def shaders():
    """This folder."""
    return Path(__file__).parent


@pytest.fixture
def fault_line():
    """The line of a broken shader that is marked as its fault."""

    def find(path):
        lines = path.read_text().splitlines()
        return next(n for n, line in enumerate(lines, 1) if line.endswith("// fault"))

    return find
