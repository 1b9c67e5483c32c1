"""Products, convolutions and recurrent layers, in forms that the node cases leave out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gcops as gc
from gcops.onnx import InferenceSession


@pytest.fixture
def normal(rng):
    return lambda *shape: rng.standard_normal(shape).astype(np.float32)


def run(model, feeds):
    return InferenceSession(model).run(None, feeds)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 4, 70, 32), (2, 4, 90, 32)]),
        ("ij,jk,kl", [(2, 3), (3, 4), (4, 5)]),
        ("...ij,...jk->i...k", [(5, 1, 2, 3), (4, 3, 2)]),
        ("iji,j->ij", [(3, 4, 3), (4,)]),
        ("iii", [(3, 3, 3)]),
        ("bA", [(2, 3)]),
        ("ab,ab,ab->a", [(2, 3), (2, 1), (1, 3)]),
        ("ax,by->ba", [(2, 3), (4, 5)]),
        (",i", [(), (3,)]),
        ("ij,jk", [(2, 0), (0, 3)]),
    ],
)
def test_einsum(single, normal, equation, shapes):
    inputs = [normal(*shape) for shape in shapes]
    (got,) = run(*single("Einsum", *inputs, equation=equation))
    assert_allclose(got, np.einsum(equation, *inputs), 1e-5, 1e-5, strict=True)


def test_einsum_of_integers_is_exact(single):
    x = np.arange(2**30, 2**30 + 6).reshape(2, 3)
    assert_array_equal(run(*single("Einsum", x, x, equation="ij,kj"))[0], x @ x.T, strict=True)


@pytest.mark.parametrize("equation", ["ij", "ij,j1", "ijk,ij", "ij,ji", "ii,ij", "ij,ij->ii"])
def test_a_wrong_equation(single, normal, equation):
    with pytest.raises((gc.ArgumentError, gc.ShapeError), match="Einsum node"):
        run(*single("Einsum", normal(2, 3), normal(2, 3), equation=equation))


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
        ("GRU", "bidirectional", True, {"linear_before_reset": 1}),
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
    lengths = np.int32([5, 1, 3]) if with_lengths else None
    states = [normal(directions, 3, units) for _ in range(1 + (operator == "LSTM"))]
    attributes = {"direction": direction, "hidden_size": units, **attributes}
    inputs = normal(5, 3, 4), *weights, lengths, *states
    assert_agrees(*single(operator, *inputs, outputs=1 + len(states), **attributes))


@pytest.mark.parametrize(("operator", "gates"), [("GRU", 3), ("RNN", 1)])
def test_recurrent_at_a_realistic_size(single, normal, assert_agrees, operator, gates):
    weights = normal(1, gates * 128, 80) / 9, normal(1, gates * 128, 128) / 16
    assert_agrees(*single(operator, normal(100, 2, 80), *weights, hidden_size=128))
