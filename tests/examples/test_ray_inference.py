import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from numpy.testing import assert_array_equal

EXAMPLES = Path(__file__).parents[2] / "examples"
MODEL = """
    <ir_version: 8, opset_import: ["": 17]>
    model (float[N, 4] x) => (float[N, 4] y) <float[4] w = {1, 2, 3, 4}> { y = Mul(x, w) }
"""
SCRIPT = """
import os, signal, sys
from pathlib import Path
import numpy as np
from ray_inference import InferenceSession, Predictor, local_cluster, predict

folder = Path.cwd()

class Mortal(Predictor):
    def __call__(self, batch):
        result = super().__call__(batch)
        (folder / f"actor {os.getpid()}").touch()
        if 100 in batch["row"] and not (folder / "killed").exists():
            (folder / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return result

with local_cluster(cpus=3):
    import ray
    assert ray.util.get_node_ip_address() == "127.0.0.1"
    np.save("out", predict(InferenceSession("model.onnx"), np.load("rows.npy"), 2, Mortal))
"""


@pytest.mark.extended
def test_no_row_is_lost_when_one_of_two_workers_is_killed(tmp_path):
    rows = np.arange(4000, dtype=np.float32).reshape(-1, 4)
    np.save(tmp_path / "rows", rows)
    onnx.save(onnx.parser.parse_model(MODEL), tmp_path / "model.onnx")
    # Ray's workers are niced by default, and would starve beside other tests.
    variables = {"PYTHONPATH": str(EXAMPLES), "GCOPS_VALIDATE": "0", "RAY_worker_niceness": "0"}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        cwd=tmp_path,
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "killed").exists()
    assert len(list(tmp_path.glob("actor *"))) >= 2
    assert_array_equal(np.load(tmp_path / "out.npy"), rows * np.float32([1, 2, 3, 4]), strict=True)
