"""Running error analysis: how far each element of a correct result may be from NumPy's.

Every element carries an absolute bound. A bound of 0 asks for the same bits. Sums, transcendental
functions and half precision add to it, and each operator passes on the bounds of its inputs.
Where no useful bound exists, or devices may differ, the backend raises UndefinedError.
"""

import itertools

import numpy as np

from gcops.core.array import HostArray
from gcops.lowering.composite import Composite
from random_programs.backend import Memory, NumpyBackend, NumpyTensor, evaluate, window

# Operators by name. Any other is exact, and monotonic in each input over a short interval.
PRODUCTS = {"matmul", "conv", "conv_transpose"}
SUMS = {"sum", "mean", "cumulative_sum", "average_pool"}
TRANSCENDENTAL = {"exp", "log", "sin", "cos", "tanh", "erf", "sigmoid", "gelu", "pow", "gain"}
# In float32 and float64, a device may fuse these into an addition, or round them loosely.
LOOSELY_ROUNDED = {"multiply", "square", "divide", "reciprocal", "sqrt"}
DISCONTINUOUS = {"floor", "ceil", "round", "trunc", "sign", "nextafter", "remainder"}
# These may give either of 0.0 and -0.0 where both occur.
SELECTING = {"maximum", "minimum", "relu", "clip", "max", "min", "max_pool", "sign"}

HALF, SINGLE = np.finfo(np.float16), np.finfo(np.float32)
TINY = float(SINGLE.tiny)  # the bound of a zero of either sign, and of a flushed subnormal
LARGE = 1024  # from here on float16 holds no fractions


class UndefinedError(Exception):
    """Two correct runs of the program could differ by more than rounding."""


def require(condition):
    if not condition:
        raise UndefinedError


class BoundedMemory(Memory):
    def __init__(self, info, read_backs):
        super().__init__(info)
        self.bounds = np.full(self.elements.size, np.inf)  # nothing has written it yet
        self.read_backs = read_backs
        self.origin = "constant"  # or "intermediate", "argument" or "closed-over tensor"
        self.may_be_half = False  # precision="fp16" may store it in float16
        self.stays_single = False  # precision="fp16" may not narrow it, or what it is joined to


class BoundedTensor(NumpyTensor):
    @property
    def bounds(self):
        return window(self.memory.bounds, self.info, np.float64)

    def numpy(self, padded=False):
        require(not self.bounds.any())
        self.memory.read_backs.append(self.elements.tobytes())
        return super().numpy(padded)


class BoundingBackend(NumpyBackend):
    def __init__(self, precision):
        self.half_precision = precision == "fp16"
        self.read_backs = []  # the bytes of each
        self.operations = 0  # views apart

    def allocate(self, info):
        return BoundedTensor(BoundedMemory(info, self.read_backs), info)

    def to_device(self, x, device=None, padding=None):
        tensor = super().to_device(x, device, padding)
        if isinstance(x, HostArray):
            tensor.memory.bounds[:] = 0
            if self.half_precision and x.dtype == np.float32:
                sizes = finite_sizes(tensor.elements)
                is_epsilon = 0 < sizes.max() < HALF.smallest_normal
                tensor.memory.stays_single = is_epsilon or sizes.max() > HALF.max
        return tensor

    def compute(self, op, inputs, targets):
        operations = self.operations
        if isinstance(op, Composite) and op.name != "softmax":
            self._compose(op, inputs, targets)
        else:
            self._compute(op, inputs, targets)
        self.operations = operations + 1
        if not op.writes and any(x.memory.origin != "constant" for x in inputs):
            for target in targets:
                target.memory.origin = "intermediate"

    def _compose(self, op, inputs, targets):
        """A kernel need not overflow, or spread a NaN, as the composition does."""
        require(all(abs(x.elements.astype(float)).max() < 200 for x in inputs[:3]))
        for target, result in zip(targets, op.composed(*inputs), strict=True):
            result = self.to_device(result)
            target.elements[...], target.bounds[...] = result.elements, result.bounds
            if target.dtype.kind == "f":
                target.bounds[...] += rounding(target.elements, np.finfo(target.dtype)) + TINY
            target.memory.may_be_half = result.memory.may_be_half

    def _compute(self, op, inputs, targets):
        values, bounds = [x.elements.copy() for x in inputs], [x.bounds.copy() for x in inputs]
        for x in inputs:
            stored = x.memory.elements.dtype
            if stored.kind == "f" and x.dtype != stored:  # devices differ in a NaN's bits
                require(not np.isnan(x.elements.view(stored)).any())
        if op.writes:
            require_no_overlap(inputs)
        super().compute(op, inputs, targets)
        target = targets[0]
        result, memory = target.elements, target.memory

        stays_single = any(x.memory.stays_single for x in inputs)
        follows_half = op.name in PRODUCTS or any(x.memory.may_be_half for x in inputs)
        follows_half &= self.half_precision
        narrowed = follows_half and not stays_single
        if narrowed:
            bounds = [bound + narrowing(x) for x, bound in zip(values, bounds, strict=True)]

        if result.dtype.kind == "f" and len(targets) == 1:
            bound = float_bound(op, values, bounds, result)
            target.bounds[...] = bound + narrowing(result) if narrowed else bound
            require_useful(result, target.bounds)
        else:
            require_exact(op, values, bounds, result)
            for each in targets:
                each.bounds[...] = 0

        if self.half_precision and result.dtype == np.float32:
            is_position = op.name == "astype" and values[0].dtype.kind in "iu"
            sizes = finite_sizes(result)
            holds_epsilon = op.name == "add" and 0 < sizes.min() < HALF.smallest_subnormal
            needs_single = (holds_epsilon or sizes.max() >= LARGE) and not op.writes
            memory.stays_single = (stays_single or is_position) and needs_single
            memory.may_be_half |= follows_half
        if op.name.startswith("depth_concat"):
            for x in inputs:
                forget_padding(x)


def finite_sizes(x):
    return np.where(np.isfinite(x), abs(x.astype(float)), 0)


def rounding(x, finfo):
    """One unit in the last place, or a little more."""
    sizes = finite_sizes(x)
    return sizes * float(finfo.eps) + np.minimum(sizes, float(finfo.smallest_subnormal))


def narrowing(x):
    """What storing float32 values in float16 may change."""
    if x.dtype != np.float32:
        return 0
    require(finite_sizes(x).max() < HALF.max / 4)
    return rounding(x, HALF) / 2


def forget_padding(x):
    """Depth concat uses the padding of its inputs as scratch."""
    inner = x.bounds.copy()
    x.with_padding().bounds[...] = np.inf
    x.bounds[...] = inner


def require_no_overlap(inputs):
    """Threads race if they write one element twice, or write what another reads."""
    target, *sources = inputs
    require(is_writable(target))
    require(not any(np.shares_memory(target.elements, x.elements) for x in sources))


def is_writable(x):
    return all(
        stride or extent == 1 for extent, stride in zip(x.shape, x.info.strides, strict=True)
    )


def require_useful(result, bound):
    if bound.any():
        sizes = finite_sizes(result)
        require((sizes + 2 * bound <= float(np.finfo(result.dtype).max))[bound > 0].all())
        require(2 * np.count_nonzero(bound > 0.05 * max(sizes.max(), 1)) <= bound.size)


def require_exact(op, values, bounds, result):
    """Integers and bools have no rounding to hide a difference in."""
    if any(bound.any() for bound in bounds):
        require(op.name in ("less", "greater"))
        require(all((corner == result).all() for corner in corners(op, values, bounds)))
    if op.name == "astype" and values[0].dtype.kind == "f" and result.dtype.kind != "b":
        limits, floats = np.iinfo(result.dtype), values[0].astype(float)
        require(((limits.min <= floats) & (floats < limits.max)).all())


def widened(values):
    return [x.astype(float) if x.dtype.kind == "f" else x for x in values]


def corners(op, values, bounds):
    """The result for each way of moving the inexact inputs to an end of their intervals."""
    ends = [
        (x - bound, x + bound) if bound.any() else (x,)
        for x, bound in zip(widened(values), bounds, strict=True)
    ]
    return [evaluate(op, corner)[0] for corner in itertools.product(*ends)]


def float_bound(op, values, bounds, result):
    finfo = np.finfo(result.dtype)
    if op.name in PRODUCTS or op.name in SUMS:
        return sum_bound(op, values, bounds, result)
    if op.name == "softmax":
        return softmax_bound(op, values[0], bounds[0], result)

    bound = np.zeros(result.shape)
    if any(each.any() for each in bounds):
        bound = passed_on(op, values, bounds, result)
    if op.name in TRANSCENDENTAL:
        bound += np.where(np.isfinite(result), 3 * float(finfo.eps) * (finite_sizes(result) + 1), 0)
    elif op.name in LOOSELY_ROUNDED and result.dtype != np.float16:
        are_short = all(np.array_equal(x, x.astype(np.float16), equal_nan=True) for x in values)
        if not (are_short and op.name in ("multiply", "square")):
            bound += 2 * rounding(result, finfo)
    elif op.name in SELECTING and any((np.signbit(x) & (x == 0)).any() for x in values):
        bound += (result == 0) * TINY
    if result.dtype != np.float16:
        bound += ((result != 0) & (abs(result) < finfo.tiny)) * TINY
    return bound


def passed_on(op, values, bounds, result):
    """What the bounds of the inputs make of the result."""
    require(op.name not in DISCONTINUOUS)
    if op.name in ("divide", "reciprocal"):
        require(not (abs(values[-1].astype(float)) < 4 * bounds[-1]).any())
    centre, bound = np.asarray(evaluate(op, widened(values))[0], float), np.zeros(result.shape)
    finite = np.isfinite(result)
    for corner in corners(op, values, bounds):
        same = (corner == result) | (np.isnan(corner) & np.isnan(result))
        require((finite | same).all())
        bound = np.maximum(bound, np.where(finite, abs(corner - centre), 0))
    require(np.isfinite(bound).all())
    finfo = np.finfo(result.dtype)
    # An inexact input may turn the rounding of the result, or the sign of a zero.
    underflow = np.minimum(bound, float(finfo.smallest_subnormal))
    return bound + rounding(result, finfo) + underflow + finite * TINY


def sum_bound(op, values, bounds, result):
    """Terms may be added in any order, so the error is relative to the sum of their sizes."""
    if not all(np.isfinite(x).all() for x in values):
        require(not any(bound.any() for bound in bounds))
    sizes = [finite_sizes(x) for x in values]
    total = evaluate(op, sizes)[0]
    finfo = np.finfo(result.dtype)
    require(total.max() < min(float(finfo.max), 1e30) / 2)
    # float16 accumulates in float32, and rounds once.
    relative = float(finfo.eps) * (1 if result.dtype == np.float16 else 4)
    bound = total * relative + np.minimum(total, float(finfo.smallest_subnormal)) + TINY
    if any(each.any() for each in bounds):
        bound += evaluate(op, [x + each for x, each in zip(sizes, bounds, strict=True)])[0] - total
    return np.where(np.isfinite(result), bound, 0)


def softmax_bound(op, x, bound, result):
    """A probability is greatest where its own score rises and all the others fall."""
    require(np.isfinite(result).all())
    x = x.astype(float)
    falling = np.logaddexp.reduce(x - bound, op.axis, keepdims=True)
    greatest = np.minimum(np.exp(x + bound - falling), 1)
    rising = np.logaddexp.reduce(x + bound, op.axis, keepdims=True)
    least = np.exp(x - bound - rising)
    own = float(np.finfo(result.dtype).eps) * (2 if result.dtype == np.float16 else 8)
    return np.maximum(abs(greatest - result), abs(result - least)) + own
