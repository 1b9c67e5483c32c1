"""A test that takes `ort` runs on the real onnxruntime too, which shows that it is right."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import onnx.parser
import pytest

SCALE = """<ir_version: 10, opset_import: ["": 21]>
scale (float[batch, 2] x) => (float[batch, 2] y, float[batch, 2] z) <float[2] w = {2, 3}> {
    y = Mul(x, w)
    z = Neg(x)
}"""

# The slow tier installs these apart, since what they require clashes with the other tests' needs.
INSTALLS = Path.home() / ".cache/gcops-test-packages"
REQUIREMENTS = {
    "light": """fastembed==0.10.0 faster-whisper==1.2.1 magika==1.0.3 piper-tts==1.8.0
        rapidocr==3.10.0""",
    "torch": """onnx-ir onnxruntime-genai==0.11.4 optimum-onnx==0.1.0 sentence-transformers==5.7.0
        silero-vad==6.3 torch==2.13.0 transformers==4.57.6""",
}


@pytest.fixture(scope="session")
def python_with():
    """Runs Python with a group of REQUIREMENTS ahead of its own packages."""

    def run(group, *arguments, cwd):
        if not (folder := INSTALLS / group).exists():
            partial = folder.with_suffix(".partial")
            pip = sys.executable, "-m", "pip", "install", "-qU", "--no-compile", "--target", partial
            subprocess.run([*pip, *REQUIREMENTS[group].split()], check=True)
            partial.rename(folder)
        path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
        environment = {**os.environ, "GCOPS_VALIDATE": "0", "PYTHONPATH": path}
        subprocess.run([sys.executable, *arguments], cwd=cwd, env=environment, check=True)

    return run


@pytest.fixture(params=["onnxruntime", "gcops.onnxruntime"])
def ort(request):
    return importlib.import_module(request.param)


@pytest.fixture
def errors(ort):
    return ort.capi.onnxruntime_pybind11_state


@pytest.fixture
def model():
    return onnx.parser.parse_model(SCALE).SerializeToString()


@pytest.fixture
def session(ort, model):
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 2, 4  # run_async needs two
    return ort.InferenceSession(model, options)
