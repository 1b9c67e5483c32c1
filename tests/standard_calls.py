"""Random calls that the array API standard defines, for each of its functions.

`CALLS[name](draw)` gives a `Call`, whose arrays and dtypes are NumPy's.
"""

import math

import numpy as np

BOOL = ["bool"]
SIGNED = ["int8", "int16", "int32", "int64"]
UNSIGNED = ["uint8", "uint16", "uint32", "uint64"]
INTEGERS = SIGNED + UNSIGNED
FLOATS = ["float32", "float64"]
COMPLEX = ["complex64", "complex128"]
REAL = INTEGERS + FLOATS
FLOATING = FLOATS + COMPLEX
NUMERIC = INTEGERS + FLOATING
ANY = BOOL + NUMERIC
SPECIAL = [0.0, -0.0, 0.5, 1, -1, 2, math.inf, -math.inf, math.nan]


class Call:
    def __init__(self, *arguments, **options):
        self.arguments, self.options = arguments, options

    def __repr__(self):
        return f"Call(*{self.arguments}, **{self.options})"


class Draw:
    def __init__(self, rng):
        self.rng = rng

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def flag(self):
        return self.pick(False, True)

    def integer(self, low, high):
        return int(self.rng.integers(low, high, endpoint=True))

    def dtype(self, names=ANY):
        """Each kind is as likely as another, however many widths it has."""
        kind = self.pick(*sorted({np.dtype(x).kind for x in names}))
        return np.dtype(self.pick(*(x for x in names if np.dtype(x).kind == kind)))

    def dtypes(self, names):
        """Two that the standard promotes to one."""
        first = self.dtype(names)
        if first == np.uint64:
            return first, self.dtype(UNSIGNED)
        group = {"b": BOOL, "f": FLOATING, "c": FLOATING}.get(first.kind, INTEGERS[:-1])
        return first, self.dtype([x for x in names if x in group])

    def shape(self, least_rank=0, most_rank=3, empty=True):
        rank = self.pick(self.integer(least_rank, most_rank), most_rank)
        extents = [*[0] * empty, 1, 2, 2, 3, 3, 4, 4, 5, 5, 7, 7]
        return tuple(self.pick(*extents) for _ in range(rank))

    def broadcastable(self, shape):
        return tuple(self.pick(n, n, 1) for n in shape[self.integer(0, len(shape)) :])

    def axis(self, x):
        return self.integer(-x.ndim, x.ndim - 1)

    def axes(self, x):
        """None, one axis or a tuple."""
        order = [int(n) - x.ndim * self.flag() for n in self.rng.permutation(x.ndim)]
        return self.pick(None, tuple(order[: self.integer(0, x.ndim)]), *order[:1])

    def array(self, dtype=ANY, shape=None, special=False):
        """Integers over their whole range and near zero; `special` mixes NaN and its like in."""
        dtype = self.dtype(dtype) if isinstance(dtype, list) else dtype
        shape, rng = self.shape() if shape is None else shape, self.rng
        if dtype.kind == "c":
            return np.asarray(rng.normal(size=shape) + 1j * rng.normal(size=shape), dtype)
        if dtype.kind == "b":
            return np.asarray(rng.random(shape) < 0.5)
        if dtype.kind == "f":
            x = rng.normal(size=shape)
            others = rng.choice(SPECIAL, shape) if special else x
        else:
            x = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
            others = rng.integers(-3 * (dtype.kind == "i"), 9, shape, dtype)
        return np.where(rng.random(shape) < 0.5, x, others).astype(dtype)

    def matrices(self, dtype=ANY, empty=True):
        return self.array(dtype, self.shape(2, empty=empty))

    def with_axes(self, dtype=ANY, empty=True, special=False):
        return self.array(dtype, self.shape(1, empty=empty), special)

    def pair(self, names, shapes=None, special=False):
        shape = self.shape()
        shapes = shapes or (shape, self.broadcastable(shape))
        return [self.array(*x, special) for x in zip(self.dtypes(names), shapes, strict=True)]

    def with_ties(self, names, shape=None):
        pool = self.array(names, (9,), special=True)
        return np.asarray(self.rng.choice(pool, self.shape() if shape is None else shape))


CALLS = {}


def calls(names):
    def register(function):
        CALLS.update(dict.fromkeys(names.split(), function))
        return function

    return register


# Element-wise functions

UNARY = {
    "acos acosh asin asinh atan atanh cos cosh exp expm1 log log1p log2 log10": FLOATING,
    "reciprocal sin sinh sqrt tan tanh": FLOATING,
    "abs conj isfinite isinf isnan negative positive real round sign square": NUMERIC,
    "ceil floor trunc": REAL,
    "signbit": FLOATS,
    "imag": COMPLEX,
    "bitwise_invert": BOOL + INTEGERS,
    "logical_not": BOOL,
}
BINARY = {
    "add multiply subtract": NUMERIC,
    "divide": FLOATING,
    "atan2 copysign hypot logaddexp": FLOATS,
    "floor_divide remainder greater greater_equal less less_equal maximum minimum": REAL,
    "equal not_equal": ANY,
    "bitwise_and bitwise_or bitwise_xor": BOOL + INTEGERS,
    "logical_and logical_or logical_xor": BOOL,
}
for names, dtypes in UNARY.items():
    calls(names)(lambda draw, dtypes=dtypes: Call(draw.array(dtypes, special=True)))
for names, dtypes in BINARY.items():
    calls(names)(lambda draw, dtypes=dtypes: Call(*draw.pair(dtypes, special=True)))


@calls("bitwise_left_shift bitwise_right_shift")
def _(draw):
    x, counts = draw.pair(INTEGERS)
    return Call(x, draw.pick(np.asarray(counts % 70), 3))


@calls("pow")
def _(draw):
    x, y = draw.pair(NUMERIC, special=True)
    return Call(x, np.asarray(y % 9) if y.dtype.kind in "iu" else y)


@calls("nextafter")
def _(draw):
    x = draw.array(FLOATS)
    return Call(x, draw.array(x.dtype, draw.broadcastable(x.shape), special=True))


@calls("clip")
def _(draw):
    x = draw.array(REAL, special=True)
    dtype = draw.dtype(FLOATS) if x.dtype.kind == "f" else x.dtype
    low, high = np.sort(draw.array(dtype, (2, *draw.broadcastable(x.shape))), axis=0)
    return Call(x, draw.pick(None, np.asarray(low)), draw.pick(None, np.asarray(high)))


@calls("where")
def _(draw):
    x, y = draw.pair(ANY, special=True)
    return Call(draw.array(BOOL, draw.broadcastable(x.shape)), x, y)


# Creation. The default float dtype is each library's own choice, so these name one.

calls("asarray from_dlpack")(lambda draw: Call(draw.array(special=True)))
calls("empty ones zeros")(lambda draw: Call(draw.shape(), dtype=draw.dtype()))
calls("empty_like ones_like zeros_like")(
    lambda draw: Call(draw.array(), dtype=draw.pick(None, draw.dtype()))
)


@calls("full")
def _(draw):
    value = draw.array(shape=())
    return Call(draw.shape(), value.item(), dtype=value.dtype)


@calls("full_like")
def _(draw):
    x = draw.array()
    return Call(x, draw.array(x.dtype, ()).item())


@calls("arange")
def _(draw):
    bounds = draw.integer(0, 99), draw.integer(0, 99), draw.pick(-3, 1, 7)
    return Call(*bounds, dtype=draw.pick(None, draw.dtype(REAL)))


@calls("eye")
def _(draw):
    rows, columns = draw.shape(2, 2)
    return Call(rows, draw.pick(None, columns), k=draw.integer(-4, 4), dtype=draw.dtype())


@calls("linspace")
def _(draw):
    ends = draw.array(FLOATING, (2,))
    return Call(*ends.tolist(), draw.integer(0, 9), dtype=ends.dtype, endpoint=draw.flag())


@calls("meshgrid")
def _(draw):
    dtype = draw.dtype(NUMERIC)
    return Call(*(draw.array(dtype, (n,)) for n in draw.shape()), indexing=draw.pick("xy", "ij"))


calls("tril triu")(lambda draw: Call(draw.matrices(), k=draw.integer(-4, 4)))


# Dtypes


@calls("astype")
def _(draw):
    x = np.asarray(abs(draw.array(BOOL + REAL)))  # a negative float has no unsigned integer
    return Call(x, draw.dtype(), copy=draw.flag())


calls("can_cast result_type")(lambda draw: Call(*draw.dtypes(ANY)))
calls("finfo")(lambda draw: Call(draw.pick(draw.dtype(FLOATING), draw.array(FLOATING))))
calls("iinfo")(lambda draw: Call(draw.pick(draw.dtype(INTEGERS), draw.array(INTEGERS))))


@calls("isdtype")
def _(draw):
    kinds = "bool", "signed integer", "unsigned integer", "integral", "numeric", draw.dtype()
    return Call(draw.dtype(), (draw.pick(*kinds), draw.pick("real floating", "complex floating")))


# Movement and indexing


@calls("broadcast_arrays")
def _(draw):
    shape = draw.shape()
    return Call(*(draw.array(shape=draw.broadcastable(shape)) for _ in range(draw.integer(1, 3))))


@calls("broadcast_shapes")
def _(draw):
    shape = draw.shape()
    return Call(*(draw.broadcastable(shape) for _ in range(draw.integer(0, 3))))


@calls("broadcast_to")
def _(draw):
    shape = draw.shape()
    return Call(draw.array(shape=draw.broadcastable(shape)), shape)


@calls("concat stack")
def _(draw):
    shape = draw.shape(1)
    parts = draw.pair(ANY, (shape, shape))
    return Call(parts, axis=draw.axis(parts[0]))


@calls("expand_dims")
def _(draw):
    x = draw.array()
    return Call(x, draw.pick(draw.axis(x[None]), (0, -1)))


@calls("flip")
def _(draw):
    x = draw.array()
    return Call(x, axis=draw.axes(x))


@calls("moveaxis")
def _(draw):
    x = draw.with_axes()
    count = draw.integer(1, x.ndim)
    return Call(x, *(tuple(draw.rng.permutation(x.ndim)[:count].tolist()) for _ in range(2)))


@calls("permute_dims")
def _(draw):
    x = draw.array()
    return Call(x, tuple(draw.rng.permutation(x.ndim).tolist()))


@calls("repeat")
def _(draw):
    x = draw.with_axes()
    axis = draw.pick(None, draw.axis(x))
    counts = draw.rng.integers(0, 4, x.size if axis is None else x.shape[axis])
    return Call(x, draw.pick(draw.integer(0, 3), counts.astype(draw.dtype(SIGNED))), axis=axis)


@calls("reshape")
def _(draw):
    x = draw.array()
    return Call(x, draw.pick(x.shape[::-1], (1, -1)), copy=draw.pick(None, True))


@calls("roll")
def _(draw):
    x = draw.with_axes()
    if draw.flag():
        return Call(x, draw.integer(-30, 30), axis=draw.pick(None, draw.axis(x)))
    return Call(x, (draw.integer(-9, 9), draw.integer(-9, 9)), axis=(draw.axis(x), draw.axis(x)))


calls("squeeze")(lambda draw: Call(draw.array()[None, ..., None], draw.pick(0, -1, (0, -1))))
calls("tile")(lambda draw: Call(draw.array(), draw.shape(0, 2)))


@calls("unstack")
def _(draw):
    x = draw.with_axes()
    return Call(x, axis=draw.axis(x))


@calls("take")
def _(draw):
    x = draw.with_axes(empty=False)
    axis = draw.axis(x)
    return Call(x, draw.rng.integers(-x.shape[axis], x.shape[axis], draw.shape(1, 1)), axis=axis)


@calls("take_along_axis")
def _(draw):
    x = draw.with_axes(empty=False)
    axis = draw.axis(x)
    return Call(x, draw.rng.integers(-x.shape[axis], x.shape[axis], x.shape), axis=axis)


# Reductions

REDUCTIONS = {"all any count_nonzero": ANY, "sum prod": NUMERIC, "mean": FLOATING}
for names, dtypes in REDUCTIONS.items():

    @calls(names)
    def _(draw, dtypes=dtypes):
        x = draw.array(dtypes, special=draw.flag())
        return Call(x, axis=draw.axes(x), keepdims=draw.flag())


@calls("max min")
def _(draw):
    x = draw.array(REAL, draw.shape(empty=False), special=draw.flag())
    return Call(x, axis=draw.axes(x), keepdims=draw.flag())


@calls("std var")
def _(draw):
    x = draw.array(FLOATS)
    return Call(x, axis=draw.axes(x), correction=draw.pick(0, 0.5, 1), keepdims=draw.flag())


@calls("cumulative_sum cumulative_prod")
def _(draw):
    x = draw.with_axes(NUMERIC)
    dtype = draw.pick(None, draw.dtype([n for n in NUMERIC if np.dtype(n).kind == x.dtype.kind]))
    return Call(x, axis=draw.axis(x), dtype=dtype, include_initial=draw.flag())


@calls("diff")
def _(draw):
    x = draw.with_axes(NUMERIC)
    ends = {end: draw.pick(None, draw.array(x.dtype, x.shape)) for end in ("prepend", "append")}
    return Call(x, axis=draw.axis(x), n=draw.integer(0, 3), **ends)


# Searching and sorting


@calls("argmax argmin")
def _(draw):
    x = draw.with_ties(REAL, draw.shape(1, empty=False))
    return Call(x, axis=draw.pick(None, draw.axis(x)), keepdims=draw.flag())


@calls("sort argsort")
def _(draw):
    x = draw.with_ties(REAL, draw.shape(1))
    return Call(x, axis=draw.axis(x), descending=draw.flag())


calls("nonzero")(lambda draw: Call(draw.with_axes(special=True)))
calls("unique_all unique_counts unique_inverse unique_values")(
    lambda draw: Call(draw.with_ties(ANY))
)
# array-api-strict ignores `invert`, so that is left to the case tables.
calls("isin")(lambda draw: Call(*draw.pair(INTEGERS, (draw.shape(), draw.shape()))))


@calls("searchsorted")
def _(draw):
    table, x = draw.pair(REAL, (draw.shape(1, 1), draw.shape()), special=True)
    side = draw.pick("left", "right")
    if draw.flag():
        return Call(np.sort(table), x, side=side)
    return Call(table, x, side=side, sorter=np.argsort(table))


# Linear algebra


@calls("matmul linalg.matmul")
def _(draw):
    *batch, m, k, n = draw.shape(3, 4)
    shapes = draw.pick((*batch, m, k), (k,)), draw.pick((*draw.broadcastable(batch), k, n), (k,))
    return Call(*draw.pair(NUMERIC, shapes))


@calls("tensordot linalg.tensordot")
def _(draw):
    left, summed, right = (draw.shape(0, 2) for _ in range(3))
    if draw.flag():
        return Call(*draw.pair(NUMERIC, (left + summed, summed + right)), axes=len(summed))
    axes = tuple(range(len(summed))), tuple(range(-1, -len(summed) - 1, -1))
    return Call(*draw.pair(NUMERIC, (summed + left, right + summed[::-1])), axes=axes)


def _vectors(draw, length):
    before, after = draw.shape(0, 2), draw.shape(0, 1)
    shapes = (*before, length, *after), (*draw.broadcastable(before), length, *after)
    return Call(*draw.pair(NUMERIC, shapes), axis=-1 - len(after))


calls("vecdot linalg.vecdot")(lambda draw: _vectors(draw, draw.integer(0, 9)))
calls("linalg.cross")(lambda draw: _vectors(draw, 3))
calls("matrix_transpose linalg.matrix_transpose")(lambda draw: Call(draw.matrices()))
calls("linalg.diagonal")(lambda draw: Call(draw.matrices(), offset=draw.integer(-4, 4)))
calls("linalg.trace")(lambda draw: Call(draw.matrices(NUMERIC), offset=draw.integer(-4, 4)))
calls("linalg.outer")(lambda draw: Call(*draw.pair(NUMERIC, (draw.shape(1, 1), draw.shape(1, 1)))))


@calls("linalg.matrix_power")
def _(draw):
    shape = draw.shape(1, 2)
    return Call(draw.array(FLOATING, (*shape, shape[-1])) / 3, draw.integer(0, 6))


@calls("linalg.matrix_norm")
def _(draw):
    order = draw.pick("fro", 1, -1, math.inf, -math.inf)
    return Call(draw.matrices(FLOATING, empty=False), keepdims=draw.flag(), ord=order)


@calls("linalg.vector_norm")
def _(draw):
    x = draw.with_axes(FLOATING, empty=False)
    order = draw.pick(0, 1, 2, 2.5, -1, math.inf, -math.inf)
    return Call(x, axis=draw.axes(x), keepdims=draw.flag(), ord=order)


# Fourier transforms

TRANSFORMED = {"fft ifft irfft hfft": COMPLEX, "rfft ihfft": FLOATS}
for names, dtypes in TRANSFORMED.items():

    @calls(" ".join(f"fft.{name}" for name in names.split()))
    def _(draw, dtypes=dtypes):
        x = draw.with_axes(dtypes, empty=False)
        norm = draw.pick("backward", "ortho", "forward")
        return Call(x, n=draw.integer(1, 12), axis=draw.axis(x), norm=norm)


for names, dtypes in {"fft.fftn fft.ifftn fft.irfftn": COMPLEX, "fft.rfftn": FLOATS}.items():

    @calls(names)
    def _(draw, dtypes=dtypes):
        x = draw.array(dtypes, (*draw.shape(1, 2, empty=False), draw.integer(2, 6)))
        return Call(x, **draw.pick({}, {"s": (draw.integer(1, 6), 4), "axes": (-1, 0)}))


@calls("fft.fftshift fft.ifftshift")
def _(draw):
    x = draw.with_axes(FLOATING)
    return Call(x, axes=draw.pick(None, draw.axis(x)))


@calls("fft.fftfreq fft.rfftfreq")
def _(draw):
    return Call(draw.integer(1, 12), d=draw.pick(1.0, 0.3), dtype=draw.dtype(FLOATS))
