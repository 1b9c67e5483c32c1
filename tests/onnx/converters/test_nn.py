"""Convolutions, norms, pools and recurrent layers, beyond the conformance cases."""

import cProfile

import numpy as np
import pytest
from numpy.testing import assert_allclose
from onnx_models import assert_as_onnxruntime, one_node

import gcops as gc
from gcops.onnx import InferenceSession


@pytest.fixture
def normal(rng):
    return lambda *shape: rng.standard_normal(shape).astype(np.float32)


@pytest.mark.parametrize(
    "attributes",
    [
        {"auto_pad": "SAME_LOWER", "strides": [2, 1]},
        {"auto_pad": "SAME_UPPER", "strides": [2, 2], "dilations": [2, 1]},
        {"output_shape": [10, 5], "strides": [2, 1]},
        {"output_shape": [16, 12], "strides": [3, 3]},
        {"pads": [1, 0, 2, 1], "output_padding": [1, 0], "strides": [2, 1], "group": 2},
    ],
)
def test_conv_transpose(single, normal, assert_agrees, attributes):
    assert_agrees(*single("ConvTranspose", normal(1, 4, 5, 4), normal(4, 3, 3, 2), **attributes))


@pytest.mark.parametrize(
    ("operator", "direction", "with_lengths", "attributes"),
    [
        ("LSTM", "reverse", False, {}),
        ("LSTM", "bidirectional", False, {}),
        ("LSTM", "bidirectional", True, {"clip": 0.5}),
        ("LSTM", "forward", False, {"input_forget": 1}),
        ("LSTM", "reverse", True, {"activations": ["Sigmoid", "Softsign", "Softplus"]}),
        ("GRU", "bidirectional", True, {"linear_before_reset": 1}),
        ("GRU", "bidirectional", True, {"clip": 0.5}),
        (
            "GRU",
            "bidirectional",
            False,
            {
                "activations": ["Sigmoid", "Elu", "HardSigmoid", "LeakyRelu"],
                "activation_alpha": [0.7, 0.3, 0.1],
                "activation_beta": [0.4],
            },
        ),
        (
            "GRU",
            "reverse",
            False,
            {
                "activations": ["HardSigmoid", "ScaledTanh"],
                "activation_alpha": [0.3, 0.9],
                "activation_beta": [0.4, 1.1],
            },
        ),
        ("RNN", "bidirectional", True, {"activations": ["Relu", "Softsign"]}),
    ],
)
def test_recurrent(single, normal, assert_agrees, operator, direction, with_lengths, attributes):
    directions, units = 1 + (direction == "bidirectional"), 8
    gates = {"LSTM": 4, "GRU": 3, "RNN": 1}[operator] * units
    weights = [
        normal(directions, *shape) / 3 for shape in ((gates, 4), (gates, units), [2 * gates])
    ]
    lengths = np.int32([5, 0, 3]) if with_lengths else None
    states = [normal(directions, 3, units) for _ in range(1 + (operator == "LSTM"))]
    attributes = {"direction": direction, "hidden_size": units, **attributes}
    inputs = normal(5, 3, 4), *weights, lengths, *states
    assert_agrees(*single(operator, *inputs, outputs=1 + len(states), **attributes))


@pytest.mark.parametrize(("operator", "gates"), [("GRU", 3), ("RNN", 1)])
def test_recurrent_at_a_realistic_size(single, normal, assert_agrees, operator, gates):
    weights = normal(1, gates * 128, 80) / 9, normal(1, gates * 128, 128) / 16
    assert_agrees(*single(operator, normal(100, 2, 80), *weights, hidden_size=128))


def test_an_lstm_of_no_steps_clears_its_state(single, normal):
    """ONNX Runtime clears the hidden state, and leaves the cell's memory unset."""
    weights, state = (normal(1, 24, 4), normal(1, 24, 6)), normal(1, 3, 6)
    inputs = normal(0, 3, 4), *weights, None, None, state, state
    model, feeds = single("LSTM", *inputs, outputs=["", "h", "c"], hidden_size=6)
    np.testing.assert_array_equal(InferenceSession(model).run(None, feeds), np.zeros((2, 1, 3, 6)))


@pytest.mark.parametrize("lengths", [None, np.int32([1, 5, 4]), np.int32([0, 0, 0])])
def test_lstm_with_peepholes(single, normal, assert_agrees, lengths):
    weights = [normal(2, *shape) / 3 for shape in ((24, 4), (24, 6), [48])]
    inputs = normal(5, 3, 4), *weights, lengths, normal(2, 3, 6), normal(2, 3, 6), normal(2, 18)
    assert_agrees(*single("LSTM", *inputs, outputs=3, direction="bidirectional", hidden_size=6))


@pytest.mark.parametrize(("operator", "gates"), [("LSTM", 4), ("GRU", 3), ("RNN", 1)])
def test_a_long_sequence_costs_python_no_more_than_a_short_one(single, normal, operator, gates):
    def python_calls(timesteps):
        inputs = normal(timesteps, 1, 4), normal(1, gates * 4, 4), normal(1, gates * 4, 4)
        model, feeds = single(operator, *inputs, hidden_size=4)
        with cProfile.Profile() as profile:
            InferenceSession(model).run(None, feeds)
        return sum(entry.callcount for entry in profile.getstats())

    python_calls(19)  # loads the shaders
    assert python_calls(1000) < 1.5 * python_calls(20)


def test_batch_normalization_of_each_position(rng):
    x, *statistics = rng.uniform(0.5, 2, (5, 3, 4)).astype(np.float32)
    assert_as_onnxruntime(*one_node("BatchNormalization", 7, [x[None], *statistics], spatial=0))


@pytest.mark.parametrize(
    ("operator", "options"),
    [
        ("Softmax", {"opset": 11}),
        ("LogSoftmax", {"opset": 11, "axis": -2}),
        ("GlobalLpPool", {"opset": 17, "p": 3}),
        ("MaxPool", {"kernel_shape": [2, 3], "outputs": 2}),
        ("MaxPool", {"kernel_shape": [2, 3], "outputs": 2, "storage_order": 1}),
    ],
)
def test_softmax_and_pools(single, assert_agrees, normal, operator, options):
    assert_agrees(*single(operator, normal(2, 3, 6, 7), **options))


def standardized(x, axes):
    centred = x.astype(float) - x.astype(float).mean(axes, keepdims=True)
    return centred / centred.std(axes, keepdims=True)


@pytest.mark.parametrize(("opset", "count"), [(18, 2), (21, 6)])
def test_group_normalization_far_from_zero(single, normal, opset, count):
    """Opset 18 has a scale and a bias for each group, and opset 21 for each channel."""
    x, scale, bias = normal(3, 6, 20) + 1000, normal(count), normal(count)
    model, feeds = single("GroupNormalization", x, scale, bias, opset=opset, num_groups=2)
    (got,) = InferenceSession(model).run(None, feeds)
    scale, bias = (np.repeat(p, 6 // count)[:, None] for p in (scale, bias))
    want = standardized(x.reshape(3, 2, -1), 2).reshape(x.shape) * scale + bias
    assert_allclose(got, want, atol=1e-4)


@pytest.mark.parametrize(("opset", "count"), [(18, 6), (21, 2)])
def test_group_normalization_refuses_the_other_opsets_scale(single, normal, opset, count):
    inputs = normal(1, 6, 4), normal(count), normal(count)
    model, feeds = single("GroupNormalization", *inputs, opset=opset, num_groups=2)
    with pytest.raises(gc.ShapeError, match="GroupNormalization node"):
        InferenceSession(model).run(None, feeds)


@pytest.mark.parametrize(("dtype", "within"), [(np.float32, 1e-5), (np.float16, 2e-3)])
def test_mean_variance_normalization_far_from_zero(single, normal, dtype, within):
    x = (normal(2, 3, 4, 5) * 4 + 1000).astype(dtype)
    model, feeds = single("MeanVarianceNormalization", x, opset=13)
    (got,) = InferenceSession(model).run(None, feeds)
    assert_allclose(got, standardized(x, (0, 2, 3)), atol=within)
