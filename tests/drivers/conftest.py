"""Other vendors' drivers, through tools/drivers. All tests here are in the extended tier."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

DRIVERS = Path(__file__).parents[2] / "tools" / "drivers"
TESTS = Path(__file__).parents[1]


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.extended)


@pytest.fixture
def run_on(tmp_path):
    """Runs a command on a target of tools/drivers, unvalidated and in an empty folder.

    Keywords are variables. It returns the CompletedProcess, whatever its status.
    """

    def run(target, *command, timeout=600, **variables):
        return subprocess.run(
            [DRIVERS, target, *command],
            cwd=tmp_path,
            env={**os.environ, "GCOPS_VALIDATE": "0", "PYTHONPATH": str(TESTS), **variables},
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    return run


@pytest.fixture
def python_on(run_on):
    """Runs a script on a target. It must exit cleanly; what it printed is returned.

    It has `np` and `gc`, and can import the helper modules in tests/.
    """

    def run(target, script, **options):
        code = "import numpy as np, gcops as gc\n" + textwrap.dedent(script)
        done = run_on(target, sys.executable, "-c", code, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    return run
