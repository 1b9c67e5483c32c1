import ctypes

import ml_dtypes
import numpy as np
import onnx
import pytest

import gcops as gc
import gcops.onnxruntime as face

X = np.float32([[1, 2]])


def opened(ort, graph):
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + graph)
    return ort.InferenceSession(model.SerializeToString())


@pytest.fixture(params=["cpu", "device"])
def where(request, ort):
    """The real onnxruntime has only the host here."""
    return "cuda" if ort is face and request.param == "device" else "cpu"


def test_a_value(ort, where):
    value = ort.OrtValue.ortvalue_from_shape_and_type([1, 2], onnx.TensorProto.FLOAT, where, 0)
    assert (value.shape(), value.data_type(), value.element_type()) == ([1, 2], "tensor(float)", 1)
    assert (value.device_name(), value.tensor_size_in_bytes(), value.is_tensor()) == (
        where,
        8,
        True,
    )
    value.update_inplace(X)
    assert np.asarray(value).tolist() == [[1, 2]]
    value.update_inplace(ort.OrtValue.ortvalue_from_numpy(X * 2, where))
    assert value.numpy().tolist() == [[2, 4]]
    with pytest.raises(RuntimeError):
        value.update_inplace(X[:, :1])


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "int4"])
def test_a_value_of_a_narrow_type(name):
    array = np.array([1, -2, 3]).astype(getattr(ml_dtypes, name))
    code = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    value = face.OrtValue.ortvalue_from_shape_and_type([3], code, "vulkan")
    value.update_inplace(face.OrtValue.ortvalue_from_numpy_with_onnx_type(array, code))
    assert (value.element_type(), value.numpy().tolist()) == (code, [1, -2, 3])


@pytest.mark.parametrize(("name", "code", "last"), [("int4", 22, -2), ("uint4", 21, 14)])
def test_nibbles_lie_two_to_a_byte(ort, where, name, code, last):
    narrow = opened(ort, f"m (float[3] x) => ({name}[3] y) {{ y = Cast<to = {code}>(x) }}")
    widen = opened(ort, f"m ({name}[3] y) => (float[3] x) {{ x = Cast<to = 1>(y) }}")
    x, memory = np.float32([1, 2, last]), np.full(3, 0xFF, np.uint8)
    binding = narrow.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y", "cpu", 0, code, [3], memory.ctypes.data)
    narrow.run_with_iobinding(binding)
    assert (memory & np.uint8([0xFF, 0x0F, 0xFF])).tolist() == [0x21, 0x0E, 0xFF]
    (made,) = narrow.run_with_ort_values(None, {"x": ort.OrtValue.ortvalue_from_numpy(x)})
    assert ctypes.string_at(made.data_ptr(), 1) == b"\x21"

    shared = ort.OrtValue.ortvalue_from_numpy_with_onnx_type(memory, code)
    assert shared.data_ptr() == memory.ctypes.data
    copied = ort.OrtValue.ortvalue_from_shape_and_type([3], code, where)
    copied.update_inplace(shared)
    for value in made, shared, copied:
        assert (value.shape(), value.tensor_size_in_bytes()) == ([3], 2)
        binding = widen.io_binding()
        binding.bind_input("y", value.device_name(), 0, code, [3], value.data_ptr())
        binding.bind_output("x")
        widen.run_with_iobinding(binding)
        assert binding.copy_outputs_to_cpu()[0].tolist() == x.tolist()
    copied.update_inplace(np.uint8([0x43, 0x05, 0]))
    assert widen.run(None, {"y": copied})[0].tolist() == [3, 4, 5]


def test_a_value_from_a_capsule(ort):
    value = ort.OrtValue.from_dlpack((x := X.copy()).__dlpack__())
    value.update_inplace(X * 2)
    assert x.tolist() == value.numpy().tolist() == [[2, 4]]
    with pytest.raises((TypeError, ValueError)):
        ort.OrtValue.from_dlpack("no capsule")


def test_outputs_have_memory_of_their_own(ort, where):
    session = opened(
        ort,
        """m (float[1, 2] x) => (float[1, 2] a, float[2] b, float[1, 2] c, float[2] d, float[2] e)
        <int64[1] axes = {0}, float[2] w = {1, 2}> {
            a = Identity(x)
            b = Squeeze(x, axes)
            c = Abs(x)
            d = Squeeze(c, axes)
            e = Identity(w)
        }""",
    )
    binding = session.io_binding()
    for name in "abcde":
        binding.bind_output(name, where)
    for _ in range(2):
        binding.bind_ortvalue_input("x", x := ort.OrtValue.ortvalue_from_numpy(X.copy(), where))
        session.run_with_iobinding(binding)
        for value in x, *binding.get_outputs():
            assert value.numpy().ravel().tolist() == [1, 2]
            value.update_inplace(X * 0)


def test_an_output_is_no_view_of_a_feed_that_is_written_in_place():
    session = opened(
        face, "m (float[1, 2] x) => (float[1, 2] y, float[1, 2] z) { y = Neg(x) z = Identity(x) }"
    )
    binding, x = session.io_binding(), face.OrtValue.ortvalue_from_numpy(X, "vulkan")
    binding.bind_ortvalue_input("x", x)
    binding.bind_ortvalue_output("y", x)
    binding.bind_output("z", "vulkan")
    session.run_with_iobinding(binding)
    assert [y.tolist() for y in binding.copy_outputs_to_cpu()] == [[[-1, -2]], [[1, 2]]]


def test_a_pointer_to_an_output_follows_each_run(ort, session, where):
    negate = opened(ort, "m (float[2] x) => (float[2] y) { y = Neg(x) }")
    first, second, x = session.io_binding(), negate.io_binding(), X.copy()
    first.bind_cpu_input("x", x)
    first.bind_output("y", where)
    session.run_with_iobinding(first)
    second.bind_input("x", where, 0, np.float32, [2], first.get_outputs()[0].data_ptr())
    second.bind_output("y")
    for want in [-4, -12], [-8, -24]:
        x *= 2
        session.run_with_iobinding(first)
        negate.run_with_iobinding(second)
        assert second.copy_outputs_to_cpu()[0].tolist() == want


def test_an_output_on_the_device_costs_no_copy(model, steps):
    session = face.InferenceSession(model)
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", face.OrtValue.ortvalue_from_numpy(X, "vulkan"))
    binding.bind_output("y", "vulkan")
    session.run_with_iobinding(binding)
    work = steps(session.run_with_iobinding, binding)
    assert len([x for x in work if x not in ("barrier", "submit")]) == 1


def test_a_value_on_the_host_shares_its_array(ort):
    for value in ort.OrtValue.ortvalue_from_numpy(x := X.copy()), ort.OrtValue.from_dlpack(x):
        assert value.data_ptr() == x.ctypes.data


def test_outputs_keep_their_order_and_follow_each_run(ort, session, where):
    binding, x = session.io_binding(), X.copy()
    binding.bind_cpu_input("x", x)
    for name, place in ("z", "cpu"), ("y", where), ("z", "cpu"):
        binding.bind_output(name, place)
    session.run_with_iobinding(binding)
    values, copies = binding.get_outputs(), binding.copy_outputs_to_cpu()
    assert [y.device_name() for y in values] == ["cpu", where]
    x *= 2
    session.run_with_iobinding(binding)
    assert [y.numpy().tolist() for y in values] == [[[-2, -4]], [[4, 12]]]
    assert [y.tolist() for y in copies] == [[[-1, -2]], [[2, 6]]]


def test_pointers(ort, session, where):
    x, y = (ort.OrtValue.ortvalue_from_numpy(np.float32([1, 2, 9]), where) for _ in "xy")
    binding = ort.IOBinding(session)
    binding.bind_input("x", x.device_name(), 0, np.float32, (1, 2), x.data_ptr())
    binding.bind_output("y", y.device_name(), 0, np.float32, (1, 2), y.data_ptr())
    session.run_with_iobinding(binding)
    binding.synchronize_outputs()
    assert y.numpy().tolist() == [2, 6, 9]


def test_one_value_as_input_and_output(ort, session, where):
    value, binding = ort.OrtValue.ortvalue_from_numpy(X.copy(), where), session.io_binding()
    binding.bind_ortvalue_input("x", value)
    binding.bind_ortvalue_output("z", value)
    for _ in range(3):
        session.run_with_iobinding(binding)
    assert value.numpy().tolist() == [[-1, -2]]


def test_an_output_becomes_the_next_input(session, where):
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    for _ in range(3):
        binding.clear_binding_outputs()
        binding.bind_output("y", where)
        session.run_with_iobinding(binding)
        binding.bind_ortvalue_input("x", binding.get_outputs()[0])
    assert binding.copy_outputs_to_cpu()[0].tolist() == [[8, 54]]


def test_faults(ort, session, model, where):
    binding = session.io_binding()
    with pytest.raises(RuntimeError, match="other"):
        binding.bind_cpu_input("other", X)
    binding.bind_cpu_input("x", X)
    with pytest.raises(RuntimeError, match="output"):
        session.run_with_iobinding(binding)
    binding.bind_ortvalue_output(
        "y", ort.OrtValue.ortvalue_from_numpy(np.ones((3, 2), "f4"), where)
    )
    with pytest.raises(RuntimeError, match="shape"):
        session.run_with_iobinding(binding)
    with pytest.raises(ValueError, match="session"):
        ort.InferenceSession(model).run_with_iobinding(binding)


def test_a_pointer_that_gcops_cannot_follow(model):
    binding = face.InferenceSession(model).io_binding()
    value = face.OrtValue.ortvalue_from_numpy(X, "vulkan")
    for where, shape, pointer, cause in (
        ("cuda", (1, 2), value.data_ptr() + 4, "can't reach cuda memory"),
        ("vulkan", (2, 2), value.data_ptr(), "can't be bound as"),
        ("cpu", (1, 2), 0, "no address"),
        ("cpu", (-1, 2), X.ctypes.data, "integers >= 0"),
    ):
        with pytest.raises(gc.GcopsError, match=cause):
            binding.bind_input("x", where, 0, np.float32, shape, pointer)


def test_outputs_in_place_and_on_the_host_take_one_submit(model, steps):
    session = face.InferenceSession(model)
    binding, value = session.io_binding(), face.OrtValue.ortvalue_from_numpy(X, "vulkan")
    binding.bind_ortvalue_input("x", value)
    binding.bind_ortvalue_output("z", value)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    assert steps(session.run_with_iobinding, binding).count("submit") == 1
    assert [y.tolist() for y in binding.copy_outputs_to_cpu()] == [[[1, 2]], [[-2, -6]]]
