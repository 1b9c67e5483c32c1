"""Weights stream to the device, are there once, and can be read back from any form."""

import gc as collector
import os
import pickle
import tempfile
import tracemalloc

import ml_dtypes
import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from onnx import helper, numpy_helper

import gcops as gc
from gcops.core.constant import strided
from gcops.onnx import InferenceSession
from gcops.onnx.files import read_model
from gcops.onnx.runner import ModelRunner
from gcops.onnx.session import runner_of
from gcops.runtime.tensor import Tensor
from gcops.runtime.transfers import reader_of, upload
from gcops.runtime.weights import Weight, WeightStore

W = np.random.default_rng(0).integers(-3, 4, (512, 512)).astype(np.float32)
X = W[:3].copy()


def in_initializer(parse):
    return parse("m (float[?, 512] x) => (y) { y = MatMul(x, w) }", w=W)


def in_float_data(parse):
    model = in_initializer(parse)
    model.graph.initializer[0].CopyFrom(helper.make_tensor("w", 1, W.shape, W.ravel()))
    return model


def in_constant_node(parse):
    model = in_initializer(parse)
    node = helper.make_node("Constant", [], ["w"], value=model.graph.initializer.pop())
    model.graph.node.insert(0, node)
    return model


def in_subgraph(parse):
    text = """m (float[?, 512] x) => (y) { y = If(c) <
        then_branch = t () => (r) { r = MatMul(x, w) }, else_branch = e () => (x) {}> }"""
    model = parse(text, c=np.array(True))
    model.graph.node[0].attribute[0].g.initializer.append(numpy_helper.from_array(W, "w"))
    return model


def used_bytes(device):
    collector.collect()
    device.scheduler.sync()
    return device.memory().used_bytes


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("build", [in_initializer, in_float_data, in_constant_node, in_subgraph])
def test_weights_are_on_the_device_alone(parse, device, tmp_path, build, external):
    options = {"save_as_external_data": external, "convert_attribute": True}
    onnx.save(build(parse), tmp_path / "m.onnx", **options)
    InferenceSession(tmp_path / "m.onnx")  # so that its imports and caches don't count
    before = used_bytes(device)
    tracemalloc.start()
    session = InferenceSession(tmp_path / "m.onnx")
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (held if build is in_float_data else peak) < 0.2 * W.nbytes
    assert used_bytes(device) - before == W.nbytes
    for path in tmp_path.iterdir():
        path.write_bytes(b"")
    for opened in (session, pickle.loads(pickle.dumps(session))):
        assert_array_equal(opened.run(None, {"x": X})[0], X @ W)


FORMS = {
    "as it is": ("y = MatMul(x, w)", X @ W),
    "transposed": ("y = Gemm<transB = 1>(x, w)", X @ W.T),
    "transposed twice": ("t = Transpose(w)\n s = Gemm<transB = 1>(x, t)\n y = MatMul(s, w)", None),
    "folded": ("t = Transpose(w)\n s = Mul(two, t)\n y = MatMul(x, s)", X @ (2 * W.T)),
    "split": (
        "a, b = Split<axis = 1, num_outputs = 2>(w)\n p = MatMul(x, a)\n q = MatMul(x, b)\n"
        "y = Sub(p, q)",
        X @ (W[:, :256] - W[:, 256:]),
    ),
    "scaled filters": (
        "i = Reshape(x, images)\n f = Reshape(w, filters)\n c = Conv(i, f)\n"
        "s = Mul(c, twos)\n y = Flatten(s)",
        2 * X @ W.T,
    ),
}


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("form", FORMS)
def test_a_derived_form_takes_the_weights_place(parse, device, form, precision):
    nodes, want = FORMS[form]
    small = {
        "two": np.array(2, np.float32),
        "twos": np.full((512, 1, 1), 2, np.float32),
        "images": np.array([-1, 128, 2, 2]),
        "filters": np.array([512, 128, 2, 2]),
    }
    before = used_bytes(device)
    model = parse(f"m (float[?, 512] x) => (y) {{ {nodes} }}", w=W, **small)
    session = InferenceSession(model, precision=precision)
    for rows in (1, 2, 3):
        (y,) = session.run(None, {"x": X[:rows]})
    want = X @ W @ W if want is None else want
    assert abs(y - want).max() <= (2e-3 * abs(want).max() if precision == "fp16" else 0)
    assert used_bytes(device) - before < (1.1 if precision == "fp32" else 0.6) * W.nbytes
    assert_array_equal(runner_of(session).read_back().weights["w"], W)


@pytest.mark.parametrize(
    ("node", "x", "w"),
    [
        ("Gemm<transB = 1>(x, w)", X, W),
        ("MatMulInteger(x, w)", X.astype(np.int8), W.astype(np.int8)),
        ("Conv<group = 2>(x, w)", X.reshape(1, 256, 2, 3), W.reshape(512, 128, 2, 2)),
    ],
    ids=["Gemm", "MatMulInteger", "Conv"],
)
def test_common_weights_arrive_as_their_kernels_take_them(parse, monkeypatch, node, x, w):
    type_ = "int8" if x.dtype == np.int8 else "float"
    session = InferenceSession(parse(f"m ({type_}[] x) => (y) {{ y = {node} }}", w=w))
    with monkeypatch.context() as patch:
        patch.delattr("gcops.runtime.weights.download_constant")
        session.run(None, {"x": x})
    assert_array_equal(runner_of(session).read_back().weights["w"], w)


def test_many_forms_of_the_same_weights_are_bound_at_once(parse, monkeypatch):
    """That takes threads. Each weight is read as it is, transposed and folded."""
    monkeypatch.setattr("gcops.runtime.transfers.THREADED_UPLOAD_BYTES", 0)
    nodes = [
        f"n{n} = Neg(w{n})\n a{n} = MatMul(x, n{n})\n b{n} = Gemm<transB = 1>(x, w{n})\n"
        f"c{n} = MatMul(x, w{n})\n y{n} = Sum(a{n}, b{n}, c{n})\n"
        for n in range(4)
    ]
    weights = {f"w{n}": W + n for n in range(4)}
    model = parse(f"m (float[?, 512] x) => (y0, y1, y2, y3) {{ {''.join(nodes)} }}", **weights)
    for y, w in zip(InferenceSession(model).run(None, {"x": X}), weights.values(), strict=True):
        assert_array_equal(y, X @ w.T)


def test_the_rows_that_each_length_takes_are_not_copied(parse, device):
    text = """m (float[?, 512] x) => (y) {
        length = Shape<end = 1>(x)
        end = Add(start, length)
        rows = Slice(w, start, end)
        y = Add(x, rows)
    }"""
    before = used_bytes(device)
    session = InferenceSession(parse(text, w=W, start=np.array([2])))
    for length in (500, 400):
        assert_array_equal(session.run(None, {"x": W[:length]})[0], W[:length] + W[2:][:length])
    assert used_bytes(device) - before < 1.1 * W.nbytes


def test_a_weight_comes_back_for_a_program_that_needs_it_as_it_was(parse):
    text = "m (float[?, 512] x) => (y, z) { s = Neg(w)\n y = MatMul(x, s)\n z = MatMul(x, w) }"
    session = InferenceSession(parse(text, w=W))
    assert_array_equal(session.run(["y"], {"x": X})[0], X @ -W)
    assert_array_equal(session.run(["z"], {"x": X})[0], X @ W)


def test_4_bit_weights_are_packed_from_the_start(parse, device):
    levels = np.tile(W, 2).astype(ml_dtypes.int4)
    text = "m (float[?, 512] x) => (y) { w = DequantizeLinear(levels, one)\n y = MatMul(x, w) }"
    model, before = parse(text, levels=levels, one=np.array(1, np.float32)), used_bytes(device)
    session = InferenceSession(model)
    copy = pickle.loads(pickle.dumps(session))
    assert used_bytes(device) - before == 2 * levels.size // 2
    assert_array_equal(copy.run(None, {"x": X})[0], X @ np.tile(W, 2))


@pytest.mark.parametrize("build", [in_initializer, in_constant_node, in_subgraph])
def test_a_model_whose_data_were_once_external(parse, tmp_path, build):
    """onnx.load leaves a data_location of DEFAULT in each tensor, after its data."""
    onnx.save(build(parse), tmp_path / "m.onnx", save_as_external_data=True, convert_attribute=True)
    (y,) = InferenceSession(onnx.load(tmp_path / "m.onnx")).run(None, {"x": X})
    assert_array_equal(y, X @ W)


def test_folding_needs_no_disk(parse, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    session = InferenceSession(
        parse("m (float[?, 512] x) => (y) { s = Neg(w)\n y = MatMul(x, s) }", w=W)
    )
    assert_array_equal(session.run(None, {"x": X})[0], X @ -W)
    assert_array_equal(runner_of(session).read_back().weights["w"], W)


def test_a_weight_makes_room_first_and_survives_a_failed_upload(device):
    store = WeightStore(device)
    weight, before = Weight(store, gc.TensorInfo(W.shape, W.dtype)), used_bytes(device)
    store.fill({weight: reader_of(W)}, {})

    def fail(values):
        assert device.memory().used_bytes == before
        raise gc.OutOfMemoryError("the device is full")

    with pytest.raises(gc.OutOfMemoryError):
        weight.viewed(weight.info.permuted((1, 0))).uploaded(device, fail)
    assert_array_equal(weight.values, W)


def test_a_first_run_can_be_recorded(parse, device):
    session = InferenceSession(
        parse("m (float[?, 512] x) => (y) { y = Gemm<transB = 1>(x, w) }", w=W)
    )
    x = gc.asarray(X)
    with device.scheduler.record() as recording:
        (y,) = session.run_on_device(None, {"x": x})
    recording.replay()
    assert_array_equal(y, X @ W.T)


def test_a_closed_session_frees_its_weights_at_once(parse, device):
    before = used_bytes(device)
    session = InferenceSession(in_initializer(parse))
    del session
    assert device.memory().used_bytes == before


@pytest.mark.parametrize("kept", [30, 1000, W.nbytes])
def test_a_file_that_ends_within_a_weight(parse, kept):
    with pytest.raises(gc.ModelError, match="truncated"):
        InferenceSession(in_initializer(parse).SerializeToString()[:kept])


def test_a_weight_with_too_few_bytes(parse):
    model = in_initializer(parse)
    model.graph.initializer[0].dims[0] += 1
    with pytest.raises(gc.ModelError, match="'w' is damaged"):
        InferenceSession(model)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [(os.unlink, "can't be read"), (lambda path: os.truncate(path, 9), "was truncated")],
)
def test_data_that_change_while_the_model_opens(parse, device, tmp_path, damage, cause):
    onnx.save(in_initializer(parse), tmp_path / "m", save_as_external_data=True, location="data")
    model = read_model(tmp_path / "m")
    damage(tmp_path / "data")
    with pytest.raises(gc.ModelError, match=f"its external data 'data' {cause}"):
        ModelRunner(model, device, "fp32")


@st.composite
def views(draw, info):
    kind = draw(st.sampled_from(["permute", "permute", "reshape", "slice", "flip", "broadcast"]))
    axis = draw(st.integers(0, info.ndim - 1))
    extent = info.shape[axis]
    if kind == "reshape":
        return info.reshaped((1, info.size // extent, extent))
    if kind == "slice":
        return info.sliced(axis, extent // 2, extent - extent // 2)
    if kind == "flip":
        return info.sliced(axis, extent - 1, extent, -1)
    if kind == "broadcast":
        return info.sliced(axis, 0, 1).broadcast_to(info.shape)
    return info.permuted(draw(st.permutations(range(info.ndim))))


@settings(max_examples=40)
@given(st.data())
def test_views_of_views_in_any_order_of_binding(device, data):
    values = np.arange(6 * 100 * 200, dtype=np.int32).reshape(6, 100, 200)
    store = WeightStore(device)
    weight = Weight(store, gc.TensorInfo(values.shape, values.dtype))
    store.fill({weight: reader_of(values)}, {})
    forms = [(weight, values)]
    for _ in range(4):
        constant, want = data.draw(st.sampled_from(forms))
        view = data.draw(views(constant.info))
        forms.append((constant.viewed(view), strided(want, view)))
    for constant, want in data.draw(st.permutations(forms)):
        stored = constant.compact()
        buffer = stored.uploaded(device, lambda x: upload(device, x))
        got = Tensor(device, buffer, stored.info).numpy()
        assert_array_equal(np.broadcast_to(got, want.shape), want)
        assert_array_equal(weight.values, values)
        assert all(np.array_equal(x.values, y) for x, y in forms)
