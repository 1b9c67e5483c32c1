"""Arguments of the wrong type or size give gcops errors, never Python's or NumPy's own."""

import numpy as np
import pytest

import gcops as gc

X = np.ones((2, 4, 4), np.float32)
PAIR = np.ones(2)  # NumPy refuses its truth value
RAGGED = [1, [2]]
PAST_FLOAT64 = 10**400


@pytest.mark.parametrize("function", ["concat", "stack", "depth_concat"])
@pytest.mark.parametrize(
    ("element", "error"),
    [(None, gc.DTypeError), ("text", gc.DTypeError), ([[1], [2, 3]], gc.ShapeError)],
)
def test_a_bad_list_element_is_named(function, element, error, assert_refused):
    assert_refused(function, [[X, element]], error, rf"input 1 \({type(element).__name__}\)")


@pytest.mark.parametrize(
    ("function", "arguments", "error", "cause"),
    [
        ("pad", [X, 1, PAIR], gc.ArgumentError, "mode is one of"),
        ("pad", [X, 1, "constant", 1j], gc.DTypeError, "can't hold"),
        ("split", [X, RAGGED], gc.ArgumentError, "each position"),
        ("split", [X[:0], 2**40], gc.LimitError, "parts at most"),
        ("broadcast_to", [1.0, 2**70], gc.LimitError, "at most"),
        ("tril", [np.ones((2**40, 0))], gc.LimitError, "at most"),
        ("scatter_nd", [X, [0, 0, 0], 1.0, PAIR], gc.ArgumentError, "reduction is one of"),
        ("resize", [X, RAGGED], gc.ArgumentError, "a number or a list"),
        ("stft", [X, 2, 1, None, PAIR], gc.ArgumentError, "onesided"),
        ("var", [X, 3], gc.ShapeError, "out of range"),
        ("sum", [X, None, False, np.bool], gc.DTypeError, "got bool"),
        ("repeat", [X, [1, 2, 3], 0], gc.ShapeError, "one count, or 2"),
        ("repeat", [X, 1.5, 0], gc.ArgumentError, "must be an integer"),
        ("roll", [X, (1, 2, 3), (0, 1)], gc.ArgumentError, "one shift"),
        ("moveaxis", [X, (0, 1), 2], gc.ArgumentError, "a destination for each"),
        ("searchsorted", [X, X], gc.ShapeError, "a sorted vector"),
        ("linspace", [0, 1, 5, True, np.int32], gc.DTypeError, "needs float"),
        ("tensordot", [X, X], gc.ShapeError, "must match"),
        ("vecdot", [X, X[..., :1]], gc.ShapeError, "one length"),
        ("matrix_power", [X, -1], gc.UnsupportedError, "no inverse"),
        ("matrix_norm", [X, False, 2], gc.UnsupportedError, "no SVD"),
        ("full", [2, 1j], gc.DTypeError, "can't hold"),
        ("arange", [0.5, PAST_FLOAT64], gc.ArgumentError, "finite"),
        ("arange", [0, 1e300, 1e299], gc.DTypeError, "can't hold"),
        ("random_uniform", [2, PAST_FLOAT64], gc.ArgumentError, "low must be a finite"),
        ("random_normal", [2, 0, PAST_FLOAT64], gc.ArgumentError, "std must be a finite"),
        ("dropout", [X, PAST_FLOAT64], gc.ArgumentError, "ratio must be a finite"),
        ("leaky_relu", [X, PAST_FLOAT64], gc.ArgumentError, "slope must be within float64"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_functions(function, arguments, error, cause, assert_refused):
    assert_refused(function, arguments, error, cause)


@pytest.mark.parametrize(
    ("op", "cause"),
    [
        (gc.ops.Pad(None), "each width"),
        (gc.ops.FillBorder(PAIR), "mode"),
        (gc.ops.Resize(2), "a sequence"),
        (gc.ops.Resize(scales=(1e308,)), "scaled extent"),
        (gc.ops.Resize(scales=(PAST_FLOAT64,)), "each scale"),
        (gc.ops.Resize((2,), mode=PAIR), "mode"),
        (gc.ops.Resize((2,), antialias=PAIR), "antialias"),
        (gc.ops.Resize((2,), cubic_coefficient="a"), "cubic_coefficient"),
        (gc.ops.Resize((2,), region=(0, 1)), "region"),
        (gc.ops.Resize((2,), region=((0, None),)), "region"),
    ],
    ids=lambda x: getattr(x, "name", x),
)
def test_attributes(op, cause):
    with pytest.raises(gc.ArgumentError, match=f"^{op.name}: .*{cause}"):
        op.validate(gc.TensorInfo(X.shape, X.dtype))


def test_a_huge_border_in_the_reference():
    with pytest.raises(gc.OutOfMemoryError):
        gc.reference.fill_border(X, border=2**70)


def test_attributes_of_generators():
    x, state = gc.TensorInfo(4, np.float32), gc.TensorInfo(4, np.uint32)
    for op, inputs, cause in (
        (gc.ops.Arange("0", 1, 2, X.dtype), [], "start"),
        (gc.ops.Arange(0, 1, None, X.dtype), [], "count"),
        (gc.ops.RandomUniform(None, X.dtype), [state], "each extent"),
        (gc.ops.RandomUniform((2,), X.dtype, low=None), [state], "low"),
        (gc.ops.RandomNormal((2,), X.dtype, mean=1j), [state], "mean"),
        (gc.ops.Dropout("half"), [x, state], "ratio"),
    ):
        with pytest.raises(gc.ArgumentError, match=f"^{op.name}: {cause}"):
            op.validate(*inputs)


@pytest.mark.parametrize("module", [gc, gc.reference], ids=["device", "reference"])
def test_huge_numbers_that_need_no_memory(module):
    assert np.asarray(module.arange(3, 4, 1e300)).tolist() == [3]
    assert np.asarray(module.stft(np.float32([1, 2]), 1, 2**70)).tolist() == [[[1, 0]]]
    assert np.asarray(module.zeros((0, 2**59), np.float64)).shape == (0, 2**59)
    with pytest.raises(gc.LimitError, match="nonzero extents"):
        module.zeros((0, 2**70))
