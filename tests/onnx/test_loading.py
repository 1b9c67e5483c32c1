import os

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_array_equal
from onnx import helper

import gcops as gc
from gcops.onnx import InferenceSession
from gcops.onnx.loader import MAX_NESTING

X = np.arange(4, dtype=np.float32)
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 16\n"


def run(model):
    return InferenceSession(model).run(None, {"x": X})[0]


@pytest.fixture
def model(parse):
    constant = helper.make_node("Constant", [], ["c"], value=onnx.numpy_helper.from_array(X))
    model = parse("m (float[4] x) => (y) { s = Add(x, w)\n y = Add(s, c) }", w=X)
    model.graph.node.insert(0, constant)
    return model


@pytest.fixture
def external(model, tmp_path):
    path = tmp_path / "mes modèles" / "model.onnx"
    path.parent.mkdir()
    options = {"location": "data", "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, path, save_as_external_data=True, **options)
    assert path.with_name("data").stat().st_size == 2 * X.nbytes
    return path


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "empty"),
        (lambda data: POINTER, "Git LFS pointer"),
        (lambda data: data[: len(data) // 2], "truncated"),
        (lambda data: data[:2], "truncated"),
        (lambda data: b"\x14\0\0\0ORTM" + bytes(32), "ORT format"),
        (lambda data: b"<!DOCTYPE html>", "not an ONNX model"),
        (lambda data: data.replace(b"\x08\x04\x10\x01B\x01w", b"\x08\x05\x10\x01B\x01w"), "'w'"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(model, tmp_path, damage, cause):
    path = tmp_path / "bad.onnx"
    path.write_bytes(damage(model.SerializeToString()))
    with pytest.raises(gc.ModelError, match=rf"bad\.onnx: .*{cause}"):
        InferenceSession(path)


def test_a_real_ort_file(parse, tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "m.ort")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    model = parse("m (float x) => (float y) { y = Neg(x) }")
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    with pytest.raises(gc.ModelError, match="ORT format"):
        InferenceSession((tmp_path / "m.ort").read_bytes())


def test_a_model_that_only_looks_like_an_ort_file(model, tmp_path):
    model.producer_name = "ORTModule"
    path = tmp_path / "m.ort"
    path.write_bytes(model.SerializeToString())
    assert path.read_bytes()[4:8] == b"ORTM"
    assert InferenceSession(path).get_modelmeta().producer_name == "ORTModule"


def test_a_missing_file(tmp_path):
    with pytest.raises(gc.ModelError, match=r"absent\.onnx: No such file"):
        InferenceSession(tmp_path / "absent.onnx")


def test_the_callers_model_is_left_as_it_is(model):
    before = model.SerializeToString()
    assert_array_equal(run(model), 3 * X)
    assert model.SerializeToString() == before


def test_external_data(external):
    assert_array_equal(run(str(external)), 3 * X)
    with pytest.raises(gc.ModelError, match="opened by its path"):
        InferenceSession(external.read_bytes())


def test_external_data_behind_links_as_in_the_hub_cache(external, tmp_path):
    (tmp_path / "blobs").mkdir()
    for n, path in enumerate([external, external.with_name("data")]):
        path.symlink_to(path.rename(tmp_path / "blobs" / str(n)))
    assert_array_equal(run(external), 3 * X)


@pytest.mark.parametrize("location", ["../outside", "{folder}/outside", "link"])
def test_external_data_outside_the_folder_is_refused(external, tmp_path, location):
    outside = external.with_name("data").rename(tmp_path / "outside")
    external.with_name("link").symlink_to(outside)
    model = onnx.load(external, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location.format(folder=tmp_path)
    external.write_bytes(model.SerializeToString())
    with pytest.raises(gc.ModelError, match="outside the model's folder"):
        InferenceSession(external)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (os.unlink, "missing"),
        (lambda path: os.truncate(path, 20), "truncated"),
        (lambda path: path.write_bytes(POINTER), "a Git LFS pointer"),
    ],
)
def test_damaged_external_data(external, damage, cause):
    damage(external.with_name("data"))
    with pytest.raises(gc.ModelError, match=rf"model\.onnx: its external data 'data' is {cause}"):
        InferenceSession(external)


def test_a_refusal_lists_every_node_with_operator_opset_and_dtype(parse):
    text = """m (float[2, 2] x, bool c) => (y, z, w) {
        [determinant] y = Det(x)
        [narrow] b = Cast<to = 23>(x)
        [double] z = Add(b, b)
        [branch] w = If(c) <
            then_branch = t () => (r) { [custom] r = local.Mystery(x) },
            else_branch = e () => (r) { [fine] r = Relu(x) }
        >
    }"""
    with pytest.raises(gc.UnsupportedError) as caught:
        InferenceSession(parse(text))
    assert [line.strip() for line in str(caught.value).splitlines()[1:]] == [
        "Det node 'determinant' (opset 22, float32): gcops lacks this operator",
        "Cast node 'narrow' (opset 22, float32, float4e2m1): gcops lacks the type float4e2m1",
        "Add node 'double' (opset 22, float4e2m1): gcops lacks the type float4e2m1",
        "If node 'branch': local.Mystery node 'custom' (opset 22, float32): "
        "gcops lacks this operator",
    ]


def test_a_refusal_groups_its_nodes_by_operator(parse):
    nodes = [f"y{n} = local.Mystery{n % 20}(x)" for n in range(200)]
    with pytest.raises(gc.UnsupportedError) as caught:
        InferenceSession(parse(f"m (float[2] x) => (y0) {{ {' '.join(nodes)} }}"))
    lines = [line.strip() for line in str(caught.value).splitlines()[1:]]
    assert lines[0] == (
        "local.Mystery0 node 'y0' (opset 22, float32) and 9 more: gcops lacks this operator"
    )
    assert len(lines) == 7
    assert lines[-1].startswith("and local.Mystery6 (10), local.Mystery7 (10), ")


@pytest.mark.parametrize(
    ("node", "opset", "error", "cause"),
    [
        ("y = Add(x, x)", 6, gc.UnsupportedError, "opsets 7 to"),
        ("y = Add(x, x)", 999, gc.UnsupportedError, "opsets 7 to"),
        ('y = Conv<auto_pad = "SOME">(x, x)', 22, gc.UnsupportedError, "auto_pad .* 'SOME'"),
        ('y = Constant<value_string = "a">()', 22, gc.UnsupportedError, "value_string"),
        ("y = Add(x)", 22, gc.ModelError, "at least 2 input"),
        ('y = Add("", x)', 22, gc.ModelError, "input 0, which is left out"),
        ("y = Add(x, z)", 22, gc.ModelError, "nothing makes its input 'z'"),
        ("z = Add(x, x)", 22, gc.ModelError, "nothing makes the output 'y'"),
        ("y = Add(x, y)", 22, gc.ModelError, "depends on itself"),
        ("y = Relu(x)\n y = Abs(x)", 22, gc.ModelError, "exists already"),
        ("y = Cast(x)", 22, gc.ModelError, "needs the attribute 'to'"),
        ("y = Flatten<axis = 1.5>(x)", 22, gc.ModelError, "'axis' must be of type INT"),
        ("y = Flatten<axes = 1>(x)", 22, gc.ModelError, "no attribute 'axes'"),
        ('y = com.microsoft.QLinearConcat<axis = 0>(x, x, "", x)', 22, gc.ModelError, "input 2"),
        ("y = com.microsoft.Relu(x)", 22, gc.UnsupportedError, "lacks this operator"),
        ("y = com.microsoft.SkipLayerNormalization(x)", 22, gc.ModelError, "at least 3 input"),
        ('y = SimplifiedLayerNormalization("", x)', 22, gc.ModelError, "input 0, which is left"),
        ("y = SimplifiedLayerNormalization<axis = 1.5>(x, x)", 22, gc.ModelError, "type INT"),
        ("y = SimplifiedLayerNormalization<outputs = 1>(x, x)", 9, gc.UnsupportedError, "outputs"),
    ],
)
def test_what_is_refused_at_load(parse, node, opset, error, cause):
    with pytest.raises(error, match=cause):
        InferenceSession(parse(f"m (float[4] x) => (y) {{ {node} }}", opset))


def test_a_dtype_that_the_device_lacks_is_refused_at_load(parse, pretend):
    pretend(without="float64")
    with pytest.raises(gc.UnsupportedError, match=r"Relu node 'y' .*feature 'float64'"):
        InferenceSession(parse("m (double[4] x) => (y) { y = Relu(x) }"))


def test_a_name_never_brings_escape_codes_into_a_message(parse):
    model = parse("m (float[4] x) => (y) { y = Relu(x) }")
    model.graph.node[0].name = model.graph.node[0].op_type = "\x1b[2J"
    with pytest.raises(gc.UnsupportedError) as caught:
        InferenceSession(model)
    assert "\x1b" not in str(caught.value)


def test_nodes_out_of_order(model):
    model.graph.node.reverse()
    assert_array_equal(run(model), 3 * X)


def test_local_functions_with_attributes_and_inputs_left_out(parse):
    text = """m (float[4] x) => (y) {
        a = local.Limit<slope = 2.0>(x, "", w)
        y = local.Limit(a)
    }
    <domain: "local", opset_import: ["": 22]>
    Limit <slope: float = 0.5> (x, low, high) => (y) {
        s = Constant<value_float: float = @slope>()
        m = Mul(x, s)
        y = Clip(m, low, high)
    }"""
    assert_array_equal(run(parse(text, w=np.array(5, np.float32))), [0, 1, 2, 2.5])


def test_a_function_that_calls_itself(parse):
    text = """m (float[4] x) => (y) { y = local.Again(x) }
    <domain: "local", opset_import: ["": 22]> Again (x) => (y) { y = local.Again(x) }"""
    with pytest.raises(gc.LimitError, match=f"at most {MAX_NESTING} deep"):
        InferenceSession(parse(text))


def test_the_limit_on_nesting(parse):
    def nested(depth):
        body = "y0 = Neg(x)"
        for n in range(depth):
            branches = f"then_branch = t () => (y{n}) {{ {body} }}, else_branch = e () => (x) {{}}"
            body = f"y{n + 1} = If(c) <{branches}>"
        return parse(f"m (float[4] x) => (y{depth}) {{ {body} }}", c=np.array(True))

    assert_array_equal(run(nested(MAX_NESTING)), -X)
    with pytest.raises(gc.LimitError, match=f"at most {MAX_NESTING} deep"):
        InferenceSession(nested(MAX_NESTING + 1))


def test_a_chain_of_20_000_nodes(parse):
    nodes = "\n".join(f"v{n + 1} = Add(v{n}, one)" for n in range(20_000))
    model = parse(f"m (float[4] v0) => (v20000) {{ {nodes} }}", one=np.ones(1, np.float32))
    assert_array_equal(InferenceSession(model).run(None, {"v0": X})[0], X + 20_000)
