"""bfloat16, 4-bit integers and 8-bit floats in models, against ONNX's reference evaluator."""

import pickle

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

import gcops as gc
from gcops.core.dtypes import BFLOAT16, FLOAT8_E8M0, FLOAT8S, INT4, NIBBLES, STORAGE_ONLY
from gcops.onnx import InferenceSession
from gcops.testing.compare import EXACT, assert_same
from gcops.testing.inputs import values
from gcops.testing.models import verify_model

SIGNED_FLOAT8S = [x for x in FLOAT8S if x != FLOAT8_E8M0]
code_of = helper.np_dtype_to_tensor_dtype

# Every tie of an 8-bit float is a bfloat16, so this has them all, and the floats beside them.
AROUND_TIES = (np.arange(1 << 16)[:, None] << 16) + [-1, 0, 1]
AROUND_TIES = AROUND_TIES.astype(np.uint32).view(np.float32).ravel()

# ml_dtypes warns of NaN and overflow, which these tests are about.
pytestmark = [pytest.mark.extended, pytest.mark.filterwarnings("ignore::RuntimeWarning")]


def assert_as_onnx(model, feeds):
    (got,), (want,) = (x(model).run(None, feeds) for x in (InferenceSession, ReferenceEvaluator))
    assert_same(got, want, EXACT)
    assert_same(np.signbit(got[got == 0].astype(float)), np.signbit(want[want == 0].astype(float)))


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("dtype", SIGNED_FLOAT8S, ids=str)
def test_cast_to_float8(dtype, saturate, single):
    assert_as_onnx(*single("Cast", AROUND_TIES, to=code_of(dtype), saturate=saturate))


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("round_mode", ["up", "nearest", "down"])
def test_cast_to_e8m0(round_mode, saturate, single):
    options = {"to": TensorProto.FLOAT8E8M0, "saturate": saturate, "round_mode": round_mode}
    x = AROUND_TIES[(AROUND_TIES > 0) & (np.inf > AROUND_TIES)]
    model, feeds = single("Cast", x, opset=24, **options)
    assert_as_onnx(model, feeds)
    folded = gc.compile(lambda: InferenceSession(model).run_on_device(None, feeds))
    assert_same(folded()[0], ReferenceEvaluator(model).run(None, feeds)[0])

    # Here ONNX's reference departs from the specification's table, and ONNX Runtime does not.
    model, feeds = single("Cast", np.float32([0, np.inf, np.nan]), opset=24, **options)
    (got,) = InferenceSession(model).run(None, feeds)
    assert got.view(np.uint8).tolist() == ([0, 254, 255] if saturate else [255] * 3)


GRANULARITIES = {
    "tensor": ((), {}),
    "axis": ((5,), {"axis": 0}),
    "block": ((5, 3, 4), {"axis": 1, "block_size": 4}),
}


@pytest.mark.parametrize("granularity", GRANULARITIES)
@pytest.mark.parametrize("dtype", [*NIBBLES, *SIGNED_FLOAT8S], ids=str)
def test_quantization(dtype, granularity, single, rng):
    shape, options = GRANULARITIES[granularity]
    scale = np.asarray(rng.uniform(0.1, 2, shape), np.float32)
    zero_point = values(rng, shape, dtype) if dtype in NIBBLES else np.zeros(shape, dtype)
    x = values(rng, (5, 11, 4), np.float32) ** 9
    assert_as_onnx(*single("QuantizeLinear", x, scale, zero_point, **options))
    levels = values(rng, x.shape, dtype)
    assert_as_onnx(*single("DequantizeLinear", levels, scale, zero_point, **options))


@pytest.mark.parametrize("dtype", SIGNED_FLOAT8S, ids=str)
def test_quantization_without_saturation(dtype, single):
    x = np.float32([1, -0.0, -1e-9, 1e9, -1e9, np.inf, np.nan])
    options = {"saturate": 0, "output_dtype": code_of(dtype)}
    assert_as_onnx(*single("QuantizeLinear", x, np.array(2, np.float32), **options))


@pytest.mark.parametrize("output", [np.dtype(np.float32), BFLOAT16], ids=str)
def test_microscaling(output, single, rng):
    levels = values(rng, (3, 64), gc.float8_e4m3fn)
    scales = (2.0 ** rng.integers(-20, 20, (3, 2))).astype(FLOAT8_E8M0)
    options = {"block_size": 32, "output_dtype": code_of(output), "opset": 24}
    assert_as_onnx(*single("DequantizeLinear", levels, scales, **options))


@pytest.mark.parametrize("output", [gc.float8_e5m2, gc.int8])
def test_a_quantized_product_of_float8(output, single, rng):
    a, b = (rng.integers(-8, 8, (2, 9, 9)) / 4).astype(gc.float8_e4m3fn)  # sums are exact
    zero, half = np.zeros((), a.dtype), np.array(0.5, np.float32)
    model, feeds = single("QLinearMatMul", a, half, zero, b, half, zero, half, zero.astype(output))
    levels = a.astype(float) @ b.astype(float) / 2
    want = (np.rint(levels) if output is gc.int8 else levels).astype(output)
    assert_same(*InferenceSession(model).run(None, feeds), want)


@pytest.mark.parametrize("mode", ["linear", "circular"])
def test_a_cache_of_float8(mode, single, rng):
    cache, update = (values(rng, (2, rows, 5), gc.float8_e4m3fn) for rows in (7, 2))
    assert_as_onnx(*single("TensorScatter", cache, update, np.int64([1, 4]), mode=mode, opset=24))


def test_a_scan_carries_them(parse, rng):
    text = """m (float8e5m2[3] first, float8e5m2[4, 3] x) => (last, y) {
        last, y = Scan<num_scan_inputs = 1, body = b (before, row) => (after, out) {
            after = Identity(row)
            out = Identity(before)
        }>(first, x)
    }"""
    rows = values(rng, (5, 3), gc.float8_e5m2)
    last, y = InferenceSession(parse(text)).run(None, {"first": rows[0], "x": rows[1:]})
    assert_same(np.concatenate([y, last[None]]), rows)


@pytest.mark.parametrize("operator", ["IsNaN", "IsInf"])
def test_special_values_of_float8(operator, single):
    x = np.arange(256, dtype=np.uint8).view(gc.float8_e5m2)
    assert_as_onnx(*single(operator, x))


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("size", [7, 140_001])
def test_initializers_come_back_as_they_were(size, external, parse, rng, tmp_path):
    weights = {x.name: values(rng, (1, size), x) for x in (BFLOAT16, *STORAGE_ONLY)}
    weights = {f"w{n}": x for n, x in enumerate(weights.values())}
    outputs = ", ".join(f"{name}t" for name in weights)
    nodes = "\n".join(f"{name}t = Transpose({name})" for name in weights)
    model = parse(f"m () => ({outputs}) {{ {nodes} }}", opset=24, **weights)
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=external, size_threshold=0)
    session = InferenceSession(tmp_path / "m.onnx")
    for opened in (session, pickle.loads(pickle.dumps(session))):
        for got, want in zip(opened.run(None, {}), weights.values(), strict=True):
            assert_same(got, want.T)


@pytest.mark.parametrize("shape", [(64, 128, 3, 3), (129, 127, 3, 3)], ids=["small", "odd"])
def test_4_bit_weights_take_no_more_memory_than_in_the_file(shape, parse, rng, device):
    layers = 24
    weights = {f"w{n}": values(rng, shape, INT4) for n in range(layers)}
    nodes = [f"f{n} = DequantizeLinear(w{n}, s)" for n in range(layers)]  # all first, as is usual
    for n in range(layers):
        nodes.append(f"c{n} = Conv(x{n}, f{n}) m{n} = ReduceMean(c{n}) x{n + 1} = Add(x{n}, m{n})")
    text = f"m (float[1, {shape[1]}, 3, 3] x0) => (x{layers}) {{ {' '.join(nodes)} }}"
    model = parse(text, s=np.array(2**-10, np.float32), **weights)
    feeds = {"x0": values(rng, (1, shape[1], 3, 3), np.float32)}

    device.scheduler.sync()
    before = device.memory().used_bytes
    session = InferenceSession(model)
    (got,) = session.run(None, feeds)
    device.scheduler.sync()
    scratch = 8 * weights["w0"].size  # a layer's, in bytes and in floats, and the next one's bytes
    assert device.memory().used_bytes - before < 1.1 * model.ByteSize() + scratch
    np.testing.assert_allclose(got, ReferenceEvaluator(model).run(None, feeds)[0], atol=1e-5)


def test_python_numbers_take_an_inputs_dtype(parse):
    session = InferenceSession(
        parse("m (int4[2] a, float8e4m3fn[2] b) => (y, z) { y = Identity(a) z = Identity(b) }")
    )
    y, z = session.run(None, {"a": [-8, 7], "b": [0.5, 3.1]})
    assert (y.tolist(), z.tolist()) == ([-8, 7], [0.5, 3])
    with pytest.raises(gc.DTypeError, match="int4 can't hold the value 8"):
        session.run(None, {"a": [0, 8], "b": [0, 0]})
    with pytest.raises(gc.DTypeError, match="float8_e4m3fn can't hold the value 500"):
        session.run(None, {"a": [0, 0], "b": [0, 500]})


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_verify_takes_a_model_of_these_dtypes(precision, parse, rng):
    text = """m (bfloat16[4, 16] x) => (y, q) {
        w = DequantizeLinear(levels, scale)
        product = MatMul(x, w)
        y = LayerNormalization(product, gain)
        q = Cast<to = 17>(y)
    }"""
    weights = {"scale": np.array(0.1, BFLOAT16), "gain": values(rng, 8, BFLOAT16)}
    model = parse(text, levels=values(rng, (16, 8), INT4), **weights)
    session = InferenceSession(model, precision=precision)
    report = verify_model(session, {"x": values(rng, (4, 16), BFLOAT16)})
    assert report.first_difference is None
    assert report.compared >= 3


def test_projections_in_bfloat16_may_add_float32_biases(parse, rng):
    text = """m (bfloat16[5, 8] x) => (y) {
        q = MatMul(x, wq) wide_q = Cast<to = 1>(q) biased_q = Add(wide_q, bias)
        k = MatMul(x, wk) wide_k = Cast<to = 1>(k) biased_k = Add(wide_k, bias)
        columns = Transpose(biased_k)
        y = MatMul(biased_q, columns)
    }"""
    x, wq, wk, bias = (
        rng.integers(-3, 4, n).astype(np.float32) for n in [(5, 8), (8, 8), (8, 8), 8]
    )
    model = parse(text, wq=wq.astype(BFLOAT16), wk=wk.astype(BFLOAT16), bias=bias)
    (y,) = InferenceSession(model).run(None, {"x": x.astype(BFLOAT16)})
    assert y.tolist() == ((x @ wq + bias) @ (x @ wk + bias).T).tolist()
