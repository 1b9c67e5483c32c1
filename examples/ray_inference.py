"""Batch inference with Ray Data: each actor opens a device and runs an ONNX model on it.

    python examples/ray_inference.py MODEL.onnx ROWS.npy OUT.npy [--actors 2]

The model has one input and one output, whose first axis is the batch. This starts a cluster of its
own on loopback; on yours, call `ray.init` and then `predict`. Needs the `onnx` and `ray` extras.
"""

import argparse
import math
import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np

from gcops.onnx import InferenceSession

BATCH_ROWS = 32


class Predictor:
    """A session travels without its device, and opens the default one where it is unpickled."""

    def __init__(self, session):
        self.session = session

    def __call__(self, batch):
        (output,) = self.session.run(None, {self.session.get_inputs()[0].name: batch["input"]})
        return {"row": batch["row"], "output": output}


def predict(session, rows, actors, predictor=Predictor):
    """The model's output for each row. Ray replaces an actor that dies, and reruns its batch."""
    import ray

    items = [{"row": n, "input": row} for n, row in enumerate(rows)]
    dataset = ray.data.from_items(items, override_num_blocks=math.ceil(len(rows) / BATCH_ROWS))
    results = dataset.map_batches(
        predictor,
        fn_constructor_args=(session,),
        compute=ray.data.ActorPoolStrategy(size=actors),
        batch_size=BATCH_ROWS,
    )
    return np.stack([x["output"] for x in sorted(results.take_all(), key=lambda x: x["row"])])


@contextmanager
def local_cluster(cpus):
    """A cluster that talks to nothing beyond this machine."""
    if "ray" in sys.modules:
        raise RuntimeError("Ray reads its settings as it is imported, so import it only after this")
    with tempfile.TemporaryDirectory() as home:
        # Even with usage reporting off, Ray asks the clouds' metadata addresses where it runs,
        # unless it finds this file in the home folder.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        settings = {
            "HOME": home,
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
            "RAY_USAGE_STATS_ENABLED": "0",
            # On Linux too, this keeps Ray on loopback, and from looking for a route out.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        with mock.patch.dict(os.environ, settings):
            import ray

            with ray.init("local", num_cpus=cpus, include_dashboard=False, _temp_dir=home):
                yield


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name in ("model", "rows", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--actors", type=int, default=2)
    options = parser.parse_args()

    session, rows = InferenceSession(options.model), np.load(options.rows)
    with local_cluster(cpus=options.actors + 1):
        np.save(options.out, predict(session, rows, options.actors))


if __name__ == "__main__":
    main()
