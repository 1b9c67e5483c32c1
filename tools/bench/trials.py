"""One call of an operator, described without its data."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import gcops as gc

Shape = tuple[int, ...]
Values = Callable[[np.random.Generator, Shape], np.ndarray]


def normal(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    return rng.standard_normal(shape, np.float32)


def positive(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    return abs(normal(rng, shape)) + 0.5


def scaled(factor: float) -> Values:
    return lambda rng, shape: normal(rng, shape) * factor


def on_lattice(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    """Coordinates whose pixel is the same in float32 as in float64, which checks the result."""
    return np.round(normal(rng, shape) * 512) / 1024


def ascending(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    return np.sort(normal(rng, shape))


def complex_normal(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    return normal(rng, (*shape, 2)).view(np.complex64)[..., 0]


def below(limit: int) -> Values:
    return lambda rng, shape: rng.integers(0, limit, shape)


def distinct_below(limit: int) -> Values:
    return lambda rng, shape: rng.permutation(limit)[: math.prod(shape)].reshape(shape)


def true_above(threshold: float) -> Values:
    return lambda rng, shape: normal(rng, shape) > threshold


class Operand(NamedTuple):
    shape: Shape
    dtype: str = "float32"
    layout: str = "dense"  # or "transposed", "channels last", "heads inside" or "sliced"
    values: Values = normal

    def __str__(self) -> str:
        layout = "" if self.layout == "dense" else f" {self.layout}"
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]{layout}"

    def stored(self, rng: np.random.Generator) -> np.ndarray:
        """The contiguous array of which the operand is a view."""
        shape = tuple(self.shape[axis] for axis in self._order())
        if self.layout == "sliced":
            shape = (*shape[:-1], shape[-1] + 1)
        return self.values(rng, shape).astype(self.dtype, copy=False)

    def view(self, stored: Any, permute: Callable[[Any, Shape], Any]) -> Any:
        if self.layout == "sliced":
            return stored[..., 1:]
        return permute(stored, tuple(np.argsort(self._order()).tolist()))

    def _order(self) -> Shape:
        axes = tuple(range(len(self.shape)))
        if self.layout == "transposed":
            return *axes[:-2], *axes[:-3:-1]
        if self.layout == "heads inside":  # as a transformer's projections store them
            return 0, 2, 1, 3
        return (0, *axes[2:], 1) if self.layout == "channels last" else axes


# Calls that are no single function of the operands.
_CALLS: dict[str, Callable[..., Any]] = {
    "arange": lambda stop, dtype: gc.arange(stop, dtype=dtype),
    "astype": lambda x, dtype: gc.astype(x, dtype),
    "concat": lambda *x, axis: gc.concat(x, axis),
    "einsum": lambda *x, equation: gc.einsum(equation, *x),
    "fft": gc.fft.fft,
    "ifft": gc.fft.ifft,
    "mask": lambda x, mask: x[mask],
    "permute": lambda x, axes: gc.copy(gc.permute_dims(x, axes)),
    "rfft": gc.fft.rfft,
}


class Trial:
    """`flops` are for the roofline, where they count."""

    def __init__(self, operator: str, *operands: Operand, flops: int = 0, **keywords: Any) -> None:
        self.operator, self.operands, self.flops, self.keywords = (
            operator,
            operands,
            flops,
            keywords,
        )

    def __str__(self) -> str:
        operands = [*map(str, self.operands)]
        if len(operands) > 2 and len(set(operands)) == 1:
            operands = [f"{len(operands)} of {operands[0]}"]
        keywords = (f"{name}={value}" for name, value in self.keywords.items())
        return f"{self.operator}({', '.join((*operands, *keywords))})"

    def bound(self, tensors: list[gc.Tensor]) -> Callable[[], Any]:
        function = _CALLS.get(self.operator) or getattr(gc, self.operator)
        return partial(function, *tensors, **self.keywords)


def product(operator: str, a: Operand, b: Operand) -> Trial:
    """`matmul`, or `linear`, whose weights have a row for each output."""
    columns = b.shape[-2 if operator == "linear" else -1]
    return Trial(operator, a, b, flops=2 * math.prod(a.shape) * columns)


def convolution(operator: str, x: Operand, weights: Shape, **keywords: Any) -> Trial:
    pixels = x.shape[0] * math.prod(x.shape[2:])
    if operator == "conv":
        pixels //= keywords.get("strides", 1) ** (len(weights) - 2)
    flops = 2 * pixels * math.prod(weights)
    return Trial(operator, x, Operand(weights, x.dtype), flops=flops, **keywords)


def attention(q: Operand, keys: int, *mask: Operand, group: int = 1, **keywords: Any) -> Trial:
    """`group` heads of the queries share each head of the keys."""
    k = q._replace(shape=(*q.shape[:-3], q.shape[-3] // group, keys, q.shape[-1]))
    flops = (2 if keywords.get("causal") else 4) * math.prod(q.shape) * keys
    return Trial("attention", q, k, k, *mask, flops=flops, **keywords)
