import os
import select
import subprocess
import sys
from pathlib import Path

import pytest

CALLER = """
import sys
from faulty_driver import hang_with_open
from gcops.runtime.discovery import choose
from gcops.runtime.worker import Worker
Worker(choose(None)).call(hang_with_open, sys.argv[1])
"""


@pytest.mark.extended
def test_a_worker_that_hangs_ends_with_its_caller(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)

    def read():
        assert select.select([reader], [], [], 60)[0]
        return os.read(reader, 100)

    command = [sys.executable, "-c", CALLER, pipe]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1]) as caller:
        try:
            assert read() == b"hanging"
        finally:
            caller.kill()
    assert read() == b""  # the pipe ends when the worker does
    os.close(reader)
