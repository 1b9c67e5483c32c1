from typing import NamedTuple

import numpy as np
import pytest

from gcops.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def refusal(self):
        """The one line of a run that refused its input."""
        assert (self.status, self.out, self.err.count("\n")) == (2, "", 1), self
        return self.err


@pytest.fixture
def gcops(capsys, tmp_path, monkeypatch):
    """Runs the command line in this process, in an empty folder. Keywords become .npy files."""
    monkeypatch.chdir(tmp_path)

    def call(*words, **arrays):
        for name, array in arrays.items():
            np.save(name, array)
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        return Outcome(stop.value.code, *capsys.readouterr())

    return call
