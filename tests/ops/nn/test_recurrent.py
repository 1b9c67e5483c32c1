from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import gcops as gc
from gcops.core.backend import apply_all
from gcops.core.capabilities import Capabilities
from gcops.core.dims import Symbols, is_dim
from gcops.core.guards import Guards
from gcops.core.tensor_info import dense_info
from gcops.core.tuning import CPU, GPU
from gcops.lowering.ir import Repeat
from gcops.lowering.plan import lower
from gcops.ops import Gru, Lstm, Rnn
from gcops.ops.nn import recurrent_kernel
from gcops.ops.nn.gate_activations import ACTIVATIONS, Activation
from gcops.ops.nn.recurrent_kernel import Launch, Method, Sizes, choose_launch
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


OPERATORS = [Lstm(), Gru(), Gru(linear_before_reset=True), Rnn()]
LAUNCHES = [  # for up to 16 units
    Launch(Method.STEPWISE, 32, lanes=4, items=2, loads=2),
    Launch(Method.PERSISTENT, 32, lanes=2),
    Launch(Method.AFTER_GEMM),
]


def check_launch(device, op, launch, timesteps, batch, units, dtype=np.float32):
    """With initial states, and sequences of different lengths."""
    rng = np.random.default_rng(0)
    x, *parameters = layer(rng, timesteps, batch, 3, units, op.name)
    hidden, cell = rng.standard_normal((2, 2, batch, units))
    own = {"lstm": [cell], "gru": [rng.standard_normal((2, 3 * units))], "rnn": []}[op.name]
    inputs = [y.astype(dtype) for y in (x, *parameters, hidden, *own)]
    inputs.append(np.int32([timesteps, *rng.integers(0, timesteps + 1, batch - 1)]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recurrent_kernel, "choose_launch", lambda *_: launch)
        device._executables.clear()
        results = [y.numpy() for y in apply_all(op, *(gc.asarray(y, device) for y in inputs))]
        device._executables.clear()
    for got, want in zip(results, op.reference(*inputs), strict=True):
        assert_allclose(got, want, atol=5e-3 if dtype == np.float16 else 1e-5)


@pytest.mark.extended
@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    op=st.sampled_from(OPERATORS),
    launch=st.sampled_from(LAUNCHES),
    sizes=st.tuples(st.integers(1, 5), st.integers(1, 9), st.integers(1, 16)),
)
def test_each_method_takes_any_sizes(device, op, launch, sizes):
    check_launch(device, op, launch, *sizes)


def test_a_gemm_takes_each_pass_of_a_gru(device):
    check_launch(device, Gru(), LAUNCHES[2], 3, 5, 8)


@pytest.mark.parametrize(("op", "dtype"), [(Gru(), np.float32), (Lstm(), np.float16)])
def test_a_gemm_of_odd_units_is_padded_once(device, pretend, op, dtype):
    pretend(tuning=GPU)
    with gc.trace() as events:
        check_launch(device, op, LAUNCHES[2], 3, 5, 11, dtype)
    assert [event.name for event in events].count("pad") == 1


def test_a_persistent_workgroup_hands_its_states_to_the_next_dispatch(device):
    check_launch(device, Lstm(), LAUNCHES[1], recurrent_kernel.PERSISTENT_TIMESTEPS + 3, 2, 7)


@pytest.mark.extended
@pytest.mark.parametrize("launch", LAUNCHES, ids=lambda x: x.method.name)
@pytest.mark.parametrize(
    ("op", "units", "dtype", "without"),
    [
        (Lstm(), 12, np.float16, set()),
        (Gru(), 11, np.float16, {"subgroups", "narrow_storage"}),
        (Gru(linear_before_reset=True), 9, np.float32, set()),
    ],
)
def test_the_sanitizer_finds_nothing(launch, op, units, dtype, without):
    device = gc.Device(sanitize=True)
    features = device.capabilities.features - without
    device.capabilities = replace(device.capabilities, features=features)
    check_launch(device, op, launch, 3, 5, units, dtype)


@pytest.mark.parametrize(
    ("batch", "units", "method"),
    [
        (1, 128, Method.PERSISTENT),
        (64, 100, Method.PERSISTENT),
        (1, 129, Method.STEPWISE),
        (8, 2048, Method.STEPWISE),
        (64, 512, Method.AFTER_GEMM),
        (4096, 128, Method.AFTER_GEMM),
    ],
)
def test_the_method_on_a_large_gpu(batch, units, method):
    sizes = Sizes(directions=2, batch=batch, units=units, gates=4)
    assert choose_launch(sizes, np.dtype(np.float32), Capabilities()).method is method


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


def test_a_timestep_is_one_dispatch(rng, pretend):
    pretend(tuning=CPU)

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
    assert is_dim(loop.count)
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
