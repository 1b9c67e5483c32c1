import ml_dtypes
import numpy as np
import onnx
import pytest

import gcops as gc
import gcops.onnxruntime as face

X = np.float32([[1, 2]])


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
