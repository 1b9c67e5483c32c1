"""Whole networks that need no download."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

from gcops.onnx import InferenceSession
from gcops.testing import verify_model

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"

CONVOLUTIONAL = """net (float[batch, 3, 20, 20] image) => (float[batch, 10] classes) {
    a = Conv<pads = [1, 1, 1, 1]>(image, stem, stem_bias)
    variance = Abs(spread)
    b = BatchNormalization(a, scale, shift, mean, variance)
    c = Relu(b)
    d = MaxPool<kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1>(c)
    e = Conv<group = 16, auto_pad = "SAME_UPPER">(d, depthwise)
    f = HardSwish(e)
    g = Conv(f, pointwise)
    h = Add(g, d)
    i = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(d)
    j = Concat<axis = 1>(h, i)
    k = GlobalAveragePool(j)
    l = Flatten(k)
    m = Gemm<transB = 1>(l, head, head_bias)
    classes = Softmax(m)
}"""

TRANSFORMER = """net (int64[batch, length] ids) => (float[batch, length, 50] logits)
    <int64[4] heads = {0, 0, 4, 8}, int64 one = {1}, int64 zero = {0}, float root = {0.35},
     float never = {-1e9}> {
    shape = Shape(ids)
    length = Gather(shape, one)
    places = Range(zero, length, one)
    words = Gather(vocabulary, ids)
    placed = Gather(positions, places)
    x = Add(words, placed)
    normal = LayerNormalization(x, scale, shift)
    qkv = MatMul(normal, project)
    q, k, v = Split<axis = -1, num_outputs = 3>(qkv)
    q4 = Reshape(q, heads)
    k4 = Reshape(k, heads)
    v4 = Reshape(v, heads)
    queries = Transpose<perm = [0, 2, 1, 3]>(q4)
    keys = Transpose<perm = [0, 2, 3, 1]>(k4)
    values = Transpose<perm = [0, 2, 1, 3]>(v4)
    scores = MatMul(queries, keys)
    scaled = Mul(scores, root)
    ones = Constant<value_ints = [1]>()
    column = Unsqueeze(places, ones)
    visible = LessOrEqual(places, column)
    masked = Where(visible, scaled, never)
    shares = Softmax(masked)
    mixed = MatMul(shares, values)
    joined = Transpose<perm = [0, 2, 1, 3]>(mixed)
    x_shape = Shape(x)
    attended = Reshape(joined, x_shape)
    y = Add(x, attended)
    up = MatMul(y, expand)
    bent = Gelu(up)
    down = MatMul(bent, contract)
    z = Add(y, down)
    transposed = Transpose(vocabulary)
    logits = MatMul(z, transposed)
}"""


def weights(rng, **shapes):
    return {name: rng.standard_normal(shape, np.float32) / 4 for name, shape in shapes.items()}


@pytest.fixture
def convolutional(parse, rng):
    shapes = dict.fromkeys(("stem_bias", "scale", "shift", "mean", "spread"), 16)
    shapes |= {"stem": (16, 3, 3, 3), "depthwise": (16, 1, 3, 3), "pointwise": (16, 16, 1, 1)}
    model = parse(CONVOLUTIONAL, **weights(rng, head=(10, 32), head_bias=10, **shapes))
    return model, *({"image": rng.standard_normal((n, 3, 20, 20), np.float32)} for n in (1, 3))


@pytest.fixture
def transformer(parse, rng):
    shapes = {"vocabulary": (50, 32), "positions": (40, 32), "scale": 32, "shift": 32}
    shapes |= {"project": (32, 96), "expand": (32, 64), "contract": (64, 32)}
    model = parse(TRANSFORMER, **weights(rng, **shapes))
    return model, *({"ids": rng.integers(0, 50, shape)} for shape in ((1, 7), (2, 33), (1, 1)))


@pytest.fixture(params=["convolutional", "transformer"])
def network(request):
    return request.getfixturevalue(request.param)


def test_it_agrees_with_onnxruntime(network, assert_agrees):
    assert_agrees(*network)


def test_it_is_close_in_half_precision(network, assert_agrees):
    assert_agrees(*network[:2], within=1e-2, precision="fp16")


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_it_matches_the_reference(network, precision):
    report = verify_model(InferenceSession(network[0], precision=precision), network[1])
    assert report.first_difference is None
    assert report.compared >= 13


@pytest.mark.extended
@pytest.mark.parametrize(
    "name",
    [
        "bvlc_alexnet",
        "densenet121",
        "inception_v1",
        "inception_v2",
        "resnet50",
        "shufflenet",
        "squeezenet",
        "vgg19",
        "zfnet512",
    ],
)
def test_the_light_models_in_the_onnx_wheel(name):
    """Their weights are all alike, so this shows little more than that they run."""
    session = InferenceSession(LIGHT / f"light_{name}.onnx")
    (image,) = session.get_inputs()
    pixels = np.linspace(0, 1, np.prod(image.shape), dtype=np.float32).reshape(image.shape)
    want = onnx.numpy_helper.to_array(onnx.load_tensor(LIGHT / f"light_{name}_output_0.pb"))
    assert_allclose(session.run(None, {image.name: pixels})[0], want, 2e-3, strict=True)
