"""SciPy and scikit-learn compute on the device, and give what they give for NumPy arrays."""

import os
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).with_name("clients.py")
CLIENTS = runpy.run_path(str(SCRIPT))["CLIENTS"]
SCALAR_BYTES = 8  # they read single values, such as whether an input has a NaN


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    path = tmp_path_factory.mktemp("clients") / "seen.pickle"
    environment = {**os.environ, "SCIPY_ARRAY_API": "1"}
    subprocess.run([sys.executable, SCRIPT, path], env=environment, check=True)
    return pickle.loads(path.read_bytes())


@pytest.mark.parametrize("client", CLIENTS)
def test_client(client, observed):
    seen = observed[client]
    assert "error" not in seen, seen["error"]
    assert seen["type"] == "Tensor"
    assert seen["dispatches"] > 0
    assert seen["inputs read"] == []
    assert seen["largest read"] <= SCALAR_BYTES
    scale = np.abs(seen["want"]).max()
    np.testing.assert_allclose(seen["got"], seen["want"], 1e-5, 1e-5 * scale, strict=True)
