import numpy as np
import pytest
from numpy.testing import assert_allclose

import gcops as gc
from gcops.core.tuning import CPU, GPU
from gcops.testing.compare import Tolerance, assert_same


def layer(rng, timesteps, batch, inputs, units):
    shapes = (2, 4 * units, inputs), (2, 4 * units, units), (2, 4 * units)
    weights = [rng.standard_normal(shape, np.float32) / shape[-1] ** 0.5 for shape in shapes]
    return rng.standard_normal((timesteps, batch, inputs), np.float32), *weights


def test_the_gates_are_input_output_forget_and_cell():
    gates = np.log(np.float32([1, 3, 1 / 3, 2]))  # sigmoids 1/2, 3/4, 1/4, and tanh 3/5
    zeros, cell = np.zeros((1, 4, 1), np.float32), np.float32([[[4]]])
    _, hidden, cell = gc.lstm(zeros[:, :1], zeros, zeros, gates[None], cell=cell)
    assert_allclose(cell.numpy(), 4 / 4 + 3 / 10, 1e-6)
    assert_allclose(hidden.numpy(), 3 / 4 * np.tanh(1.3), 1e-6)


@pytest.mark.parametrize("tuning", [CPU, GPU], ids=["cpu", "gpu"])
@pytest.mark.parametrize("sizes", [(9, 3, 5, 37), (2, 0, 3, 4), (40, 1, 640, 256)])
def test_against_the_reference(rng, pretend, tuning, sizes):
    pretend(tuning=tuning)
    inputs = layer(rng, *sizes)
    for got, want in zip(gc.lstm(*inputs), gc.reference.lstm(*inputs), strict=True):
        assert_same(got, want, Tolerance(1e-5, 1e-5))


def test_a_timestep_is_one_dispatch(rng):
    def dispatches(timesteps):
        with gc.trace() as events:
            gc.lstm(*layer(rng, timesteps, 1, 4, 4))
        return sum(event.name == "lstm" for event in events)

    assert dispatches(300) - dispatches(100) == 200


def test_errors(rng):
    x, weights, recurrence, bias = layer(rng, 2, 1, 3, 4)
    with pytest.raises(gc.ShapeError, match=r"lstm: needs x of \(steps, batch, inputs\)"):
        gc.lstm(x[0], weights, recurrence)
    with pytest.raises(gc.ShapeError, match=r"needs bias of shape \(2, 16\), got \(16,\)"):
        gc.lstm(x, weights, recurrence, bias[0])
    with pytest.raises(gc.DTypeError, match="one dtype"):
        gc.lstm(x.astype(np.float16), weights, recurrence)
