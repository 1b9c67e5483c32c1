"""What NumPy's users type every day gives the same on Tensors, eagerly and compiled.

A habit is a line of Python. Its last expression is compared, and so is every variable afterwards.
"""

import copy
import math
import pickle

import numpy as np
import pytest

import gcops as gc
from gcops.core.array import HostArray
from gcops.core.backend import Reference
from gcops.testing.compare import assert_same

EXPRESSIONS = """
x.T
t.mT
t.transpose(2, 0, 1), t.transpose((1, 0, 2)), t.transpose()
t.swapaxes(0, -1)
x.reshape(-1, 2), x.reshape((2, -1)), x.reshape(-1), x.T.reshape(2, -1, order="F")
x.ravel(), x.T.ravel(), x.ravel("F")
x.flatten(), x.flatten("F")
x[:1, None].squeeze(), x[:1, None].squeeze(1)
x.diagonal(), t.diagonal(1, 2, 0)
x.view(np.int32)
x.flat[5], x.T.flat[2:7], x.flat[i], x.flat[(x > 0).ravel()], sum(i.flat)
x.take([99, -99], mode="wrap"), x.take(u[0], 0, mode="clip")
x.compress([True, False, True], 0), x.compress(i, axis=1), x.compress([0, 1, 1])
(-x).argpartition(1)[:, 1], i.argpartition([0, -1], None)[0]
x.mean(where=x > 0), u.mean(0, where=x > -3), (x * 1j).mean(keepdims=True, where=x[0] < 0)
x.std(where=x > 0), u.var(1, ddof=1, where=x != 1), (x * 1j).var(where=x > 0)
x.astype(np.float16), x.astype("int32"), u.astype(bool)
x.copy(), x.T.copy("F")
x.sum(), x.sum(0), t.sum(axis=(0, 2), keepdims=True)
u.sum(), u.sum(1, np.uint8), u.sum(dtype=np.float32)
(x > 0).sum(), (x > 0).mean()
x.sum(where=x > 0), x.sum(initial=5)
x[1].prod(), u[:2, 1:].prod(0)
x.mean(), x.mean(axis=0), u.mean(), i.mean()
x.std(), x.var(1, ddof=1), u.std(0, keepdims=True)
x.max(), x.min(1), u.max(axis=0, keepdims=True)
x[:0].max(initial=3), x.min(where=x > 0, initial=99)
x.argmax(), x.argmin(1), u.argmax(0, keepdims=True)
(x > 0).any(), (x > 0).all(1), x.all()
x.cumsum(), u.cumsum(1), (x > 0).cumsum(0), x.cumprod(0)
x.trace()
x.clip(0, 2), x.clip(max=1), u.clip(10, 300)
x.round(), (x / 7).round(2), (x * 33).round(-1), (i * 25).round(-2)
x.dot(x.T), x.dot(x[0]), x[0].dot(x[1]), x.dot(2), x.dot(t.mT)
x.T @ x
x.argsort(), (-x).argsort(0), x.argsort(None)
x[0].searchsorted(x[1] - 3.5)
x.take(i, 1), x.take([0, 5])
u.repeat(2), x.repeat(2, axis=0)
(x > 0).nonzero()
x[0], x[-1, 1], x[:, 1:], x[::-1, ::2], x[..., None], t[0, ..., -1]
x[x > 0]
x[(x > -2) & ~(x > 4)]
x[x[:, 0] > 0], x[:, x[0] < -1]
t[t[..., 0] > 4], t[:, t[0] > 4]
x[np.array([True, False, True])]
x[x > 99]
x[True], x[False], x[x[0, 0] < 0]
x[[0, 2]], x[:, [3, 0, -1]], x[[]]
x[[0, 1], [1, 2]], x[(0, 1), (1, 2)], x[range(3), range(3)]
x[i, i], x[i[:, None], i]
x[np.ix_([0, 2], [1, 3])]
t[0, :, i], t[:, i, i], t[[0, 1], :, [1, 2]], t[i % 2, None, i]
x[x[:, 0] > 0, 1], x[x[:, 0] > 0, [1, 2]]
x[x[:, 1].argsort()[::-1]]
x[i[0]], x[: i[0]]
x[x.nonzero()]
u / 255
u / 255.0 - 0.5
u * 0.5, 1.5 - u, u**0.5
u // 7, u % 7, divmod(u, 7)
x + u, u + i[0], x * i[:1]
x * (x > 0)
(x > 0) * 1.0, (x > 0) ** 2.0, (x > 0) + 1, (x > 0) + (x > 2)
x / np.sqrt(2), np.float64(2) * x, np.float32(2) * u
np.ones(4, np.float32) + x
(x - x.mean(0)) / x.std(0)
x / x.sum(axis=1, keepdims=True)
u > 100.5, u == 300, u > -1, i < x[0, :3]
u >> i[0], u << i[0], u & (x > 0)
x == None, x != None, x == "auto"
(x + 2j * u).real, (x + 2j * u).imag, (x + 1j).conj(), x.real, x.imag, u.conjugate()
(x * 1j)[x > 0].sum(), (x * 1j)[i, i], (x * 1j).mean(0), (x / 7 * 1j).round(1)
abs(x), -x, x**2, 2**x
sum(x), [row.max() for row in x]
copy.copy(x), copy.deepcopy({"x": x})["x"], pickle.loads(pickle.dumps(x))
"""
STATEMENTS = """
x[0] = 5
x[1, 2] = -0.5
x[:, 1] = [7, 8, 9]
x[...] = x[0]
x[::2, ::-1] = np.arange(4)
x[None, 0] = np.ones((1, 1, 4))
u[0] = 2.7; u[1] = x[2]; u[2] = True
x[1:] = x[:-1]
x[:] = x[::-1, ::-1]
x[:3, :3] = x[:3, :3].T
x[0], x[1] = x[1].copy(), x[0].copy()
x[x < 0] = 0
u[u > 100] = 255
x[x[:, 0] > 0] = x[0]
x[:, x[0] < -1] = x[:, -1:]
x[x > 0] = x[x > 0] * 2
x[x > 0] = x.max()
x[x > 99] = 1
m = x > 0; m[m] = False; m
x[[0, 2]] = 1
x[i] = x[:3]
x[:, i] = u[:, :3]
x[[0, 1], [1, 2]] = [8, 9]
x[i, i] = np.nan
x[[0, 0, 0], 1] = [1, 2, 3]
x.T[i, i - 1] = 6
t[[0, 1], :, [1, 2]] = x[:2, 0, None]
i[i] = i[::-1]
x[0] += 1
x[x > 0] *= 2
x[[0, 0, 1]] += 1
x[:, 1:] -= x[:, :-1]
row = x[0]; x[x < 0] = 9; row
row = x[0]; row[1] = 7; x.T[3] = 6
before = x + 0; x[0] = 1; before, x + 0
y = x * 2; y[y < 0] = 0; y[0] = 1; y
y = x.astype(x.dtype); y[0] = 1; z = x.astype(x.dtype, copy=False); z[1] = 2; y
y = x.flatten(); y[0] = 1; x.ravel()[1] = 2; x.reshape(-1)[2] = 3; x[:, 0].ravel()[1] = 4; y
y = copy.copy(x); y[0] = 1; z = x[[0]]; z[0] = 2; y, z
z = x * 1j; z[i, i] = 2; z[x > 4] = 3j; z.real[0] = z.imag[1]; z
z = x * 1j; z.imag = 2; z.real += x; x.real = 1; z
x.flat[::5] = 1; x.T.flat[1:6] = [7, 8]; u.flat = i; y = x.flat[:2]; y[0] = 9
x.put([0, 5], [7, 8]); x.T.put(i, -1); u.put([99, 3, 4], [1, 2], "clip"); np.put(t, i, x)
np.fill_diagonal(x, 0)
y = -x; y.partition(1); y[:, 1]
x.fill(3)
x = -x; x.sort(); x
x[::-1].sort(axis=0)
x.clip(0, 1, out=x)
x.sum(1, out=x[:, 0])
"""
# These give Python's objects or NumPy's.
READS = """
x.tolist(), x[0, 0].tolist(), u.tobytes(), u.tobytes("F"), np.array(x.T.flat)
x.T.ravel("K").tolist(), x.T.flatten("A").tolist(), x.T.reshape(2, -1, order="A").tolist()
x[0, 0].item(), x.item(5), x.item(1, 2)
x.itemsize, x.strides, x.T.strides, x.astype("i2", "F").strides, x.nbytes
float(x.max()), int(u.min()), bool(x.any()), complex(x[0, 0]), math.floor(x[0, 0] / 2)
round(x[0, 0] / 2), round(x[0, 0] / 8, 2).item()
list(range(i[0])), "abc"[i[0]], [0] * int(i[0])
2 in x, 2.5 in x, None in x
str(x), str(u[0, 1]), f"{x[0, 0]:.1f} {u[1, 1]:4d} {i}"
np.sum(x), np.mean(u), np.max(x, axis=0), np.std(x), np.argmax(x), np.cumsum(u), np.any(x)
np.exp(x), np.clip(x, 0, 1), np.round(x), np.real(x), np.concatenate([x, x])
np.reshape(x, -1), np.transpose(x), np.moveaxis(t, 0, -1), np.squeeze(x), np.take(x, i)
np.compress(i, x, 0), np.argpartition(i, 1), np.choose(i, [4, 5, 6]), np.partition(i, 1)
np.shape(x), np.ndim(x), np.size(x), np.allclose(x, x), np.array([x[0], x[1]])
"""


def variables(columns=4):
    numbers = np.arange(3 * columns).reshape(3, columns)
    return {
        "x": numbers.astype(np.float32) - 3,
        "u": (numbers * 20).astype(np.uint8),
        "i": np.array([2, 0, 1]),
        "t": np.arange(6 * columns, dtype=np.float32).reshape(2, 3, columns),
    }


def as_function(habit):
    *statements, last = habit.split("; ")
    try:
        compile(last, "habit", "eval")
    except SyntaxError:
        statements, last = [*statements, last], "()"
    source = "; ".join([*statements, f"return {last}"])
    scope = {"np": np, "copy": copy, "math": math, "pickle": pickle}
    exec(f"def habit(x, u, i, t): {source}", scope)
    return scope["habit"]


def assert_alike(got, want, kind=gc.Tensor):
    if isinstance(want, tuple | list):
        for pair in zip(got, want, strict=True):
            assert_alike(*pair, kind)
    elif want is not None:
        assert isinstance(got, kind)
        want = np.asarray(want)
        assert_same(got, want.astype({"d": "f", "D": "F"}.get(want.dtype.char, want.dtype)))


def check(habit, function, columns=4):
    arrays = variables(columns)
    tensors = {name: gc.asarray(x) for name, x in arrays.items()}
    assert_alike(function(**tensors), as_function(habit)(**arrays))
    assert_alike([*tensors.values()], [*arrays.values()])


HABITS = [*EXPRESSIONS.strip().splitlines(), *STATEMENTS.strip().splitlines()]


@pytest.mark.parametrize("habit", EXPRESSIONS.strip().splitlines())
def test_in_the_reference(habit):
    function, arrays = as_function(habit), variables()
    with Reference().active():
        got = function(**{name: HostArray(x) for name, x in arrays.items()})
    assert_alike(got, function(**arrays), gc.Array)


@pytest.mark.extended
@pytest.mark.parametrize("habit", HABITS)
def test_eagerly(habit):
    check(habit, as_function(habit))


@pytest.mark.extended
@pytest.mark.parametrize("habit", HABITS)
def test_compiled(habit):
    program = gc.compile(as_function(habit))
    has_fixed_length = "(4" in habit or "4))" in habit
    for columns in (4, 4) if has_fixed_length else (4, 4, 6, 8):
        check(habit, program, columns)


@pytest.mark.extended
@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("habit", READS.strip().splitlines())
def test_reading(habit, compiled):
    function, arrays = as_function(habit), variables()
    run = gc.compile(function) if compiled else function
    results = run(**{name: gc.asarray(x) for name, x in arrays.items()})
    for got, want in zip(results, function(**arrays), strict=True):
        assert type(got) is type(want)
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.extended
@pytest.mark.parametrize("habit", STATEMENTS.strip().splitlines())
def test_compiled_on_numpy_arrays(habit):
    """A program writes to its own upload of them."""
    function, arrays = as_function(f"{habit}; x, u, i, t"), variables()
    assert_alike(gc.compile(function)(**arrays), function(**variables()))
    np.testing.assert_equal(arrays, variables())
