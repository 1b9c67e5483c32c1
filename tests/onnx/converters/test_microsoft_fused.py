"""What ONNX Runtime's optimizers and quantizers emit, against its CPU provider."""

import numpy as np
import pytest

import gcops as gc
from gcops.onnx import InferenceSession
from gcops.testing.compare import Tolerance, assert_same

CLOSE = Tolerance(1e-4, 1e-5)


@pytest.fixture
def normal(rng):
    return lambda *shape: rng.standard_normal(shape, np.float32)


@pytest.fixture
def node(single):
    return lambda name, *inputs, **options: single(f"com.microsoft.{name}", *inputs, **options)


def run(model, feeds):
    return InferenceSession(model).run(None, feeds)


@pytest.mark.parametrize(
    ("operator", "shapes", "attributes"),
    [
        ("Gelu", [(2, 7)], {}),
        ("BiasGelu", [(2, 3, 7), (7,)], {}),
        ("FastGelu", [(2, 7)], {}),
        ("FastGelu", [(2, 3, 7), (7,)], {}),
        ("QuickGelu", [(2, 7)], {}),
        ("QuickGelu", [(2, 7)], {"alpha": 1.0}),
        ("FusedMatMul", [(2, 4, 3), (5, 4)], {"transA": 1, "transB": 1, "alpha": 0.5}),
        ("FusedMatMul", [(4,), (2, 4, 5)], {"transA": 1}),
        ("FusedMatMul", [(3, 2, 6, 4), (2, 6, 4, 5)], {"transBatchA": 1}),
        ("FusedMatMul", [(2, 3, 4), (5, 2, 4)], {"transBatchB": 1, "transB": 1}),
        ("TransposeMatMul", [(3, 4), (5, 4)], {"transB": 1}),
    ],
)
def test_float_operators(node, normal, assert_agrees, operator, shapes, attributes):
    assert_agrees(*node(operator, *(normal(*x) for x in shapes), **attributes))


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        *((name, {}) for name in ("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh")),
        *((name, {"alpha": 0.3}) for name in ("Elu", "LeakyRelu", "ThresholdedRelu")),
        *((x, {"alpha": 0.3, "beta": 0.4}) for x in ("HardSigmoid", "ParametricSoftplus")),
        ("ScaledTanh", {"alpha": 0.3, "beta": 0.4}),
        ("Selu", {"alpha": 0.3, "gamma": 0.4}),
    ],
)
@pytest.mark.extended
def test_fused_gemm(node, normal, assert_agrees, activation, parameters):
    attributes = {f"activation_{name}": x for name, x in parameters.items()}
    inputs = normal(3, 4), normal(5, 4), normal(5)
    assert_agrees(
        *node("FusedGemm", *inputs, transB=1, beta=0.5, activation=activation, **attributes)
    )


@pytest.mark.parametrize(
    ("activation", "attributes"),
    [
        ("Relu", {}),
        ("Clip", {"activation_params": [-0.5, 1.5]}),
        ("HardSigmoid", {"activation_params": [0.3, 0.4]}),
    ],
)
def test_fused_conv(node, normal, assert_agrees, activation, attributes):
    inputs = normal(2, 4, 5, 5), normal(6, 2, 3, 3), normal(6), normal(2, 6, 5, 5)
    window = {"group": 2, "pads": [1] * 4}
    assert_agrees(*node("FusedConv", *inputs, activation=activation, **window, **attributes))


def test_an_unknown_activation_is_refused_at_load(node, normal):
    with pytest.raises(gc.UnsupportedError, match=r"activation must be among .*'Mystery'"):
        InferenceSession(node("FusedGemm", normal(1, 1), normal(1, 1), activation="Mystery")[0])


@pytest.mark.parametrize("optional", [True, False])
def test_embedding(node, rng, normal, assert_agrees, optional):
    ids, segment_ids, position_ids = (rng.integers(0, n, (2, 5), np.int32) for n in (9, 2, 6))
    mask = np.int32([[1, 1, 1, 1, 1], [1, 1, 0, 0, 0]])
    inputs = [ids, segment_ids, normal(9, 8), normal(6, 8), normal(2, 8), normal(8), normal(8)]
    if not optional:
        inputs[1] = inputs[4] = None
    inputs += [mask, position_ids[:1]] if optional else []
    assert_agrees(*node("EmbedLayerNormalization", *inputs, outputs=3))


def test_an_embedding_needs_enough_positions(node, normal):
    inputs = np.zeros((1, 7), np.int32), None, normal(9, 8), normal(1, 8), None, *normal(2, 8)
    with pytest.raises(gc.ShapeError, match="has 1 positions, got a length of 7"):
        run(*node("EmbedLayerNormalization", *inputs))


def test_quantized_embedding(node, rng, assert_agrees):
    ids, segment_ids, mask = (rng.integers(0, n, (2, 5), np.int32) for n in (9, 2, 2))
    tables = [rng.integers(0, 256, x, np.uint8) for x in ((9, 8), (6, 8), (2, 8), 8, 8)]
    steps = [np.array(n / 100, np.float32) for n in range(1, 6)]
    zero_points = [np.array(100 + n, np.uint8) for n in range(5)]
    inputs = ids, segment_ids, *tables, mask, *steps, *zero_points
    assert_agrees(*node("QEmbedLayerNormalization", *inputs, outputs=2))


@pytest.mark.extended
def test_operators_of_diffusion_models(node, normal):
    """The CPU provider lacks these, so they are compared with what their documentation says."""
    x, bias, skip, scale, shift = normal(2, 3, 3, 4), normal(4), normal(2, 4), *normal(2, 4)
    total = x + skip[:, None, None] + bias
    groups = total.reshape(2, 9, 2, 2)
    groups = groups - groups.mean((1, 3), keepdims=True)
    groups /= np.sqrt(groups.var((1, 3), keepdims=True) + 1e-5)
    y = groups.reshape(x.shape) * scale + shift
    got = run(
        *node("SkipGroupNorm", x, scale, shift, skip, bias, outputs=2, groups=2, activation=1)
    )
    assert_same(got[0], y / (1 + np.exp(-y)), CLOSE)
    assert_same(got[1], total, CLOSE)
    planes = total.transpose(0, 3, 1, 2)
    (got,) = run(*node("GroupNorm", planes, scale, shift, groups=2, activation=0, channels_last=0))
    assert_same(got, y.transpose(0, 3, 1, 2), CLOSE)

    rows, weights = x[0], normal(5, 1, 1, 4)
    assert_same(run(*node("BiasAdd", rows, bias, x[1]))[0], rows + bias + x[1], CLOSE)
    halves = (rows + bias)[..., :2] * gc.reference.gelu((rows + bias)[..., 2:])
    assert_same(run(*node("BiasSplitGelu", rows, bias))[0], halves, CLOSE)
    matrix = weights[:, 0, 0].T
    assert_same(run(*node("NhwcConv", x, weights))[0], x @ matrix, CLOSE)
    activated = gc.reference.gelu(rows @ matrix, "tanh")
    assert_same(run(*node("GemmFastGelu", rows, matrix))[0], activated, CLOSE)


@pytest.mark.extended
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize(
    ("operator", "shapes", "attributes"),
    [
        ("QLinearAdd", [(2, 3, 8), (8,)], {}),
        ("QLinearMul", [(2, 3, 8), (3, 1)], {}),
        ("QLinearSigmoid", [(5, 8)], {}),
        ("QLinearLeakyRelu", [(5, 8)], {"alpha": 0.3}),
        ("QLinearSoftmax", [(2, 3, 4)], {"axis": 1}),
        ("QLinearGlobalAveragePool", [(2, 3, 5, 5)], {}),
        ("QLinearGlobalAveragePool", [(2, 5, 5, 3)], {"channels_last": 1}),
        ("QLinearAveragePool", [(1, 2, 5, 5)], {"kernel_shape": [3, 3], "pads": [1] * 4}),
        ("QLinearConcat", [(2, 3), (2, 5)], {"axis": 1}),
        ("QLinearWhere", [(2, 8), (8,)], {}),
        ("QGemm", [(3, 4), (5, 4)], {"transB": 1, "alpha": 0.5}),
    ],
)
def test_static_quantization(node, peer, rng, operator, shapes, attributes, dtype):
    """A value that lies between two levels may round either way."""

    def parameters(step):
        return np.array(step, np.float32), np.array(np.iinfo(dtype).min + 120, dtype)

    def levels(shape):
        return rng.integers(0, 256, shape).astype(dtype)

    inputs = [x for n, s in enumerate(shapes) for x in (levels(s), *parameters(0.013 + n / 99))]
    result = parameters(1 / 256 if operator == "QLinearSoftmax" else 0.0171)
    inputs = {
        "QLinearConcat": [*result, *inputs],
        "QLinearWhere": [rng.random((2, 8)) < 0.5, *inputs, *result],
        "QGemm": [*inputs, rng.integers(-999, 999, 5, np.int32), *result],
    }.get(operator, [*inputs, *result])
    model, feeds = node(operator, *inputs, **attributes)
    if operator == "QLinearSoftmax":
        model.graph.node[0].attribute.add(name="opset", i=13, type="INT")
    (got,), (want,) = run(model, feeds), peer(model).run(None, feeds)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    assert np.abs(got.astype(int) - want).max() <= 1
    assert np.mean(got != want) < 0.1


@pytest.mark.extended
@pytest.mark.parametrize("scales", [(2,), (2, 24)])
def test_quantized_lstm(node, rng, normal, assert_agrees, scales):
    """ONNX Runtime rounds the activations to 8 bits, and gcops does not."""
    matrices = [rng.integers(-60, 60, (2, n, 24), np.int8) for n in (4, 6)]
    parameters = rng.uniform(0.005, 0.01, scales).astype(np.float32), np.zeros(scales, np.int8)
    inputs = normal(5, 3, 4), *matrices, normal(2, 48), *[None] * 4, *parameters * 2
    options = {"outputs": 3, "direction": "bidirectional", "hidden_size": 6}
    assert_agrees(*node("DynamicQuantizeLSTM", *inputs, **options), within=2e-2)
