import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import helper

import gcops as gc
from gcops.onnx import InferenceSession, backend
from gcops.onnx.session import runner_of

WEIGHTS = np.float32([1, 2, 3])
X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def model(parse):
    text = """m (float[batch, 3] x, float[3] w) => (float[batch, 3] sum, float[?, 3] product) {
        sum = Add(x, w)
        product = Mul(x, w)
    }"""
    model = parse(text, w=WEIGHTS)
    helper.set_model_props(model, {"labels": "cat,dog"})
    return model


@pytest.fixture
def session(model):
    return InferenceSession(model, sess_options=object(), providers=["CPUExecutionProvider"])


def test_it_describes_the_model_as_onnxruntime_does(model, session, peer):
    theirs = peer(model)
    for getter in ("get_inputs", "get_overridable_initializers"):
        ours, wanted = (
            [(x.name, x.shape, x.type) for x in getattr(s, getter)()] for s in (session, theirs)
        )
        assert ours == wanted
    assert [x.shape for x in session.get_outputs()] == [["batch", 3], [None, 3]]
    assert session.get_modelmeta().custom_metadata_map == {"labels": "cat,dog"}


def test_outputs_come_in_the_order_asked_and_only_those_are_computed(session):
    product, total = session.run(["product", "sum"], {"x": X})
    assert_array_equal(total, X + WEIGHTS, strict=True)
    assert_array_equal(product, X * WEIGHTS, strict=True)
    with gc.trace() as events:
        session.run(["sum"], {"x": X})
    assert [x.kind for x in events if x.kind != "barrier"] == ["dispatch", "submit"]


def test_a_feed_replaces_a_weight_for_one_run(session):
    assert_array_equal(session.run(None, {"w": -WEIGHTS, "x": X})[0], X - WEIGHTS)
    assert_array_equal(session.run(None, {"x": X})[0], X + WEIGHTS)


@pytest.mark.parametrize("x", [X.tolist(), np.asfortranarray(X), X.astype(">f4")])
def test_feeds_in_other_forms(session, x):
    assert_array_equal(session.run(None, {"x": x})[0], X + WEIGHTS, strict=True)


def test_outputs_stay_on_the_device_and_feed_the_next_run(session):
    results = [gc.asarray(X)]
    for _ in range(3):
        results += session.run_on_device(["sum"], {"x": results[-1]})
    for n, result in enumerate(results):
        assert isinstance(result, gc.Tensor)
        assert_array_equal(result.numpy(), X + n * WEIGHTS)


def test_outputs_that_are_feeds_or_weights_are_the_callers_own(parse):
    session = InferenceSession(parse("m (float[2, 3] x) => (x, w) {}", w=WEIGHTS))
    for _ in range(2):
        x, w = session.run(None, {"x": X})
        assert_array_equal(x, X)
        assert_array_equal(w, WEIGHTS)
        x[:], w[:] = -1, -1


@pytest.mark.parametrize(
    ("feeds", "error", "fault"),
    [
        ({}, gc.ArgumentError, r"no feed for \['x'\]"),
        ({"x": X, "y": X}, gc.ArgumentError, r"no input \['y'\]"),
        ({"x": X.astype(np.float64)}, gc.DTypeError, "got float64"),
        ({"x": X.astype(np.complex64)}, gc.DTypeError, "got complex64"),
        ({"x": None}, gc.DTypeError, "got object"),
        ({"x": X.T}, gc.ShapeError, r"got shape \[3, 2\]"),
        ({"x": X[0]}, gc.ShapeError, r"got shape \[3\]"),
        ({"x": [[1], [2, 3]]}, gc.ShapeError, "regular"),
    ],
)
def test_a_wrong_feed_says_what_the_model_expects(session, feeds, error, fault):
    session.run(None, {"x": X})
    with pytest.raises(error, match=fault) as caught:
        session.run(None, feeds)
    assert "expects 'x' (float32, ['batch', 3])" in str(caught.value)


def identity(parse, type_):
    return InferenceSession(parse(f"m ({type_}[] x) => (y) {{ y = Identity(x) }}"))


@pytest.mark.parametrize(
    ("type_", "feed"),
    [
        ("int8", [1.5]),
        ("int8", [300]),
        ("int8", 128),
        ("int32", [np.array([2**32 + 1])]),
        ("int32", ([np.int64(2**31)], [0])),
        ("int32", [np.float32([1.5])]),
        ("int64", [np.uint64(2**63)]),
        ("int64", [2**70]),
        ("uint8", [np.int8([-1])]),
        ("uint64", [np.int64(-1)]),
        ("bool", [0, 2]),
        ("float16", [70000]),
        ("float16", [np.float32([1, -7e4])]),
        ("float", [[1e39]]),
        ("float", 1e39),
    ],
    ids=str,
)
def test_a_list_is_refused_if_the_inputs_dtype_cannot_hold_it(parse, type_, feed):
    with pytest.raises(gc.DTypeError, match="the model expects 'x'"):
        identity(parse, type_).run(None, {"x": feed})


@pytest.mark.parametrize(
    ("type_", "feed", "want"),
    [
        ("float", [0.1, np.inf, np.nan, 1e-60, 3], np.float32([0.1, np.inf, np.nan, 0, 3])),
        ("int8", [np.array([-128, 127])], np.int8([[-128, 127]])),
        ("uint64", [2**64 - 1], np.array([2**64 - 1], np.uint64)),
        ("bool", [0, 1], np.array([False, True])),
        ("int32", [], np.int32([])),
    ],
    ids=str,
)
def test_a_list_takes_the_inputs_dtype(parse, type_, feed, want):
    assert_array_equal(identity(parse, type_).run(None, {"x": feed})[0], want, strict=True)


def test_other_wrong_arguments(model, session):
    with pytest.raises(gc.ArgumentError, match=r"no output \['z'\]; it has \['sum', 'product'\]"):
        session.run(["z"], {"x": X})
    for arguments in (({"x": X}, None), ([["sum"]], {"x": X})):
        with pytest.raises(gc.ArgumentError, match="list of output names"):
            session.run(*arguments)
    with pytest.raises(gc.ModelError, match="can't be read"):
        InferenceSession("a\0.onnx")
    with pytest.raises(gc.ArgumentError, match="'fp8'"):
        InferenceSession(model, precision="fp8")
    with pytest.raises(gc.ArgumentError, match="a path, bytes"):
        InferenceSession(3)


def test_an_error_at_run_time_names_its_node(parse):
    session = InferenceSession(parse("m (float[?] x) => (y) { [join] y = Add(x, w) }", w=WEIGHTS))
    with pytest.raises(gc.ShapeError, match=r"Add node 'join': .*\(2,\) and \(3,\)"):
        session.run(None, {"x": WEIGHTS[:2]})
    assert_array_equal(session.run(None, {"x": WEIGHTS})[0], 2 * WEIGHTS)


def test_a_pickle_holds_the_weights_but_no_device_or_path(model, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(model.SerializeToString())
    session = InferenceSession(path)
    session.run(None, {"x": X})
    data = pickle.dumps(session)
    path.unlink()
    assert b"Device" not in data
    assert_array_equal(pickle.loads(data).run(None, {"x": X})[0], X + WEIGHTS)


def test_threads_share_a_session(session):
    def work(n):
        x = np.full((n % 5, 3), n, np.float32)
        assert_array_equal(session.run(None, {"x": x})[0], x + WEIGHTS)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(100)))


def test_new_shapes_share_folded_and_uploaded_weights(parse, device, rng):
    text = "m (float[?, 512] x) => (y) { t = Transpose(w)\n s = Sqrt(t)\n y = MatMul(x, s) }"
    weights = rng.random((512, 512), np.float32)
    session = InferenceSession(parse(text, w=weights))
    session.run(None, {"x": weights[:1]})
    before = device.memory().used_bytes
    for rows in (2, 3, 4):
        session.run(None, {"x": weights[:rows]})
    assert device.memory().used_bytes - before < weights.nbytes


def test_shape_arithmetic_folds_away(parse):
    text = """m (float[?, ?] x) => (y) {
        shape = Shape(x)
        size = ReduceProd(shape)
        y = Reshape(x, size)
    }"""
    with gc.trace() as events:
        (y,) = InferenceSession(parse(text)).run(None, {"x": X})
    assert_array_equal(y, X.ravel())
    assert [x.kind for x in events if x.kind != "barrier"] == ["submit"]


def test_the_backend(model):
    assert backend.supports_device("CPU")
    assert not backend.supports_device("CUDA")
    for inputs in (X, [X], {"x": X}):
        assert_array_equal(backend.prepare(model).run(inputs)["product"], X * WEIGHTS)
    assert_array_equal(backend.run_model(model, [X])[0], X + WEIGHTS)
    node = helper.make_node("Sub", ["a", "b"], ["c"])
    assert_array_equal(backend.run_node(node, [X, WEIGHTS])[0], X - WEIGHTS)
    with pytest.raises(gc.ArgumentError, match=r"each of \['a', 'b'\]"):
        backend.run_node(node, [X])


def test_a_bool_stored_as_255_is_true_in_feeds_weights_and_constants(parse):
    mask = np.uint8([0, 255, 2]).view(bool)
    text = """m (bool[3] fed) => (y) {
        all = Concat<axis = 0>(fed, weight, inline)
        y = BitCast<to = 2>(all)
    }"""
    model = parse(text, opset=26, weight=mask)
    assert model.graph.initializer[0].raw_data == mask.tobytes()
    inline = helper.make_node("Constant", [], ["inline"], value=model.graph.initializer[0])
    model.graph.node.insert(0, inline)
    assert_array_equal(InferenceSession(model).run(None, {"fed": mask})[0], [0, 1, 1] * 3)


def test_a_repeated_node_is_traced_once_unless_it_is_random_or_needed_by_name(parse):
    text = """m (float[2, 3] x, bool c) => (float[2, 3] y, float[2, 3] again, float[2, 3] noise) {
        two = Constant <value = float {2}> ()
        also_two = Constant <value = float {2}> ()
        three = Constant <value = float {3}> ()
        a = Mul(x, two)
        b = Mul(x, also_two)
        captured = Mul(x, two)
        again = Mul(x, two)
        other = Mul(x, three)
        chosen = If (c) <
            then_branch = t () => (float[2, 3] z) { z = Neg(captured) },
            else_branch = e () => (float[2, 3] z) { z = Abs(captured) }>
        y = Sum(a, b, other, chosen)
        first = RandomNormalLike(x)
        second = RandomNormalLike(x)
        noise = Sub(first, second)
    }"""
    session = InferenceSession(parse(text))
    graph = runner_of(session).graph
    made = [{node.outputs[0] for node in x.nodes} for x in (graph, graph.without_repeats())]
    assert made[0] - made[1] == {"also_two", "b"}
    y, again, noise = session.run(None, {"x": X, "c": np.array(True)})
    assert_array_equal(y, 5 * X)
    assert_array_equal(again, 2 * X)
    assert noise.all()
