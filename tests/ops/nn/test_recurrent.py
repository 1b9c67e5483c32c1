from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gcops as gc
from gcops.core.backend import apply_all
from gcops.core.dims import Symbols
from gcops.core.guards import Guards
from gcops.core.tensor_info import dense_info
from gcops.core.tuning import CPU, GPU
from gcops.lowering.ir import Repeat
from gcops.lowering.plan import lower
from gcops.ops import Gru, Lstm, Rnn
from gcops.ops.nn.gate_activations import ACTIVATIONS, Activation
from gcops.testing.compare import Tolerance, assert_same

GATES = {"lstm": 4, "gru": 3, "rnn": 1}
LAYERS = [("lstm", {}), ("gru", {}), ("gru", {"linear_before_reset": True}), ("rnn", {})]


def layer(rng, timesteps, batch, inputs, units, name="lstm"):
    rows = GATES[name] * units
    shapes = (2, rows, inputs), (2, rows, units), (2, rows)
    weights = [rng.standard_normal(shape, np.float32) / shape[-1] ** 0.5 for shape in shapes]
    return rng.standard_normal((timesteps, batch, inputs), np.float32), *weights


def test_the_gates_are_input_output_forget_and_cell():
    gates = np.log(np.float32([1, 3, 1 / 3, 2]))  # sigmoids 1/2, 3/4, 1/4, and tanh 3/5
    zeros, cell = np.zeros((1, 4, 1), np.float32), np.float32([[[4]]])
    _, hidden, cell = gc.lstm(zeros[:, :1], zeros, zeros, gates[None], cell=cell)
    assert_allclose(cell.numpy(), 4 / 4 + 3 / 10, 1e-6)
    assert_allclose(hidden.numpy(), 3 / 4 * np.tanh(1.3), 1e-6)


@pytest.mark.parametrize(("linear_before_reset", "recurrent"), [(False, 1.5), (True, 0.75)])
def test_the_gru_gates_are_update_reset_and_candidate(linear_before_reset, recurrent):
    gates = np.log(np.float32([[3, 1 / 3, 1]]))  # sigmoids 3/4 and 1/4
    zeros, last = np.zeros((1, 3, 1), np.float32), np.float32([[0, 0, 1]])
    inputs = zeros[:, :1], zeros, last[..., None], gates, np.float32([[[2]]]), last
    _, hidden = gc.gru(*inputs, linear_before_reset=linear_before_reset)
    assert_allclose(hidden.numpy(), 3 / 4 * 2 + np.tanh(recurrent) / 4, 1e-6)


@pytest.mark.parametrize(("name", "options"), LAYERS)
@pytest.mark.parametrize("tuning", [CPU, GPU], ids=["cpu", "gpu"])
@pytest.mark.parametrize("sizes", [(9, 3, 5, 37), (2, 0, 3, 4), (40, 1, 640, 256)])
def test_against_the_reference(rng, pretend, name, options, tuning, sizes):
    pretend(tuning=tuning)
    inputs = layer(rng, *sizes, name)
    results = (getattr(module, name)(*inputs, **options) for module in (gc, gc.reference))
    for got, want in zip(*results, strict=True):
        assert_same(got, want, Tolerance(1e-5, 1e-5))


@pytest.mark.parametrize(
    ("op", "optional"),
    [
        (Lstm(), ["cell", "lengths", "peepholes"]),
        (Gru(), ["bias", "lengths"]),
        (Rnn(), ["lengths"]),
    ],
)
def test_reverse_clip_and_lengths(rng, op, optional):
    x, *parameters = layer(rng, 5, 4, 3, 6, op.name)
    hidden, cell = rng.standard_normal((2, 1, 4, 6), np.float32)
    bias, peepholes = rng.standard_normal((2, 1, 18), np.float32)
    given = {"cell": cell, "bias": bias, "peepholes": peepholes, "lengths": np.int32([5, 0, 2, 9])}
    inputs = [x, *(y[:1] for y in parameters), hidden, *map(given.get, optional)]
    op = replace(op, reverse=True, clip=0.7)
    results = [y.numpy() for y in apply_all(op, *map(gc.asarray, inputs))]
    for got, want in zip(results, op.reference(*inputs), strict=True):
        assert_allclose(got, want, atol=1e-6)
    assert not results[0][2:, :, 1:3].any()
    assert (results[1][:, 1] == hidden[:, 1]).all()


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation_functions(name):
    x = np.float32([np.nan, -100, -3, -0.4, 0, 0.2, 0.4, 3, 100]).reshape(1, -1, 1)
    one, activation = np.ones((1, 1, 1), np.float32), Activation(name, 0.25, 0.75)
    inputs = x, one, one, 0 * one[0], np.zeros_like(x)
    _, got = apply_all(Rnn(activations=(activation,)), *map(gc.asarray, inputs))
    with np.errstate(invalid="ignore"):
        assert_allclose(got.numpy(), activation.reference(x.astype(float)), 1e-6, 1e-30)


def test_clip_keeps_nan():
    x, one = np.float32([np.nan, -3, 0.5, 3]).reshape(1, -1, 1), np.ones((1, 1, 1), np.float32)
    inputs = x, one, one, 0 * one[0], np.zeros_like(x)
    op = Rnn(activations=(Activation("affine", 1.0, 0.0),), clip=1.0)
    _, got = apply_all(op, *map(gc.asarray, inputs))
    assert_allclose(got.numpy().ravel(), [np.nan, -1, 0.5, 1])


def test_a_timestep_is_one_dispatch(rng):
    def dispatches(timesteps):
        with gc.trace() as events:
            gc.lstm(*layer(rng, timesteps, 1, 4, 4))
        return sum(event.name == "lstm" for event in events)

    assert dispatches(300) - dispatches(100) == 200


@pytest.mark.parametrize("op", [Lstm(), Gru(), Rnn()])
def test_one_plan_serves_many_lengths_and_batches(device, op):
    symbols = Symbols()
    timesteps, batch = symbols.symbol(0, "timesteps", 100), symbols.symbol(1, "batch", 3)
    rows, state = (2, op.gates * 8), (2, batch, 8)
    last = {"lstm": [state], "gru": [rows], "rnn": []}[op.name]
    shapes = [(timesteps, batch, 4), (*rows, 4), (*rows, 8), rows, state, *last]
    guards = Guards(symbols, [100, 3])
    with guards.active():
        infos = [dense_info(shape, np.dtype(np.float32)) for shape in shapes]
        steps = lower(op, infos, None, device.capabilities).steps
    (loop,) = (step for step in steps if isinstance(step, Repeat))
    assert loop.count is timesteps
    assert not [str(guard) for guard in guards.recorded.values() if guard.low == guard.high]


def test_errors(rng):
    x, weights, recurrence, bias = layer(rng, 2, 1, 3, 4)
    with pytest.raises(gc.ShapeError, match=r"lstm: needs x of \(steps, batch, inputs\)"):
        gc.lstm(x[0], weights, recurrence)
    with pytest.raises(gc.ShapeError, match=r"needs bias of shape \(2, 16\), got \(16,\)"):
        gc.lstm(x, weights, recurrence, bias[0])
    with pytest.raises(gc.DTypeError, match="one dtype"):
        gc.lstm(x.astype(np.float16), weights, recurrence)
    with pytest.raises(gc.ShapeError, match=r"gru: needs weights of shape \(2, 12, 3\)"):
        gc.gru(x, weights, recurrence)
    with pytest.raises(gc.ArgumentError, match="rnn: activation is one of"):
        gc.rnn(x, weights, recurrence, activation="gelu")
