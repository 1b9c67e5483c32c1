"""Einsum, as matrix multiplications of two operands at a time, from left to right."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from gcops.core.array import Array, ArrayLike, operands
from gcops.core.backend import apply
from gcops.core.dtypes import NumpyArray, check_kind, common_dtype, kind_of
from gcops.core.errors import ArgumentError, ShapeError
from gcops.lowering.composite import Composite
from gcops.ops.elementwise.arithmetic import multiply
from gcops.ops.linalg.matmul import matmul
from gcops.ops.movement.reshape import reshape
from gcops.ops.movement.views import permute_dims
from gcops.ops.reduction.reduce import Sum, as_64_bit
from gcops.runtime.memoization import memoized

__all__ = ["Einsum", "einsum"]

TERM = r"[a-zA-Z]*(\.\.\.[a-zA-Z]*)?"
ELLIPSIS_LABELS = "01234567"  # of the axes that "..." stands for, aligned on the last


class Term(NamedTuple):
    """An operand, with a label for each of its axes."""

    array: Array
    labels: str

    def extents(self, labels: Sequence[str]) -> list[int]:
        return [self.array.shape[self.labels.index(label)] for label in labels]

    def ordered(self, labels: Sequence[str]) -> Array:
        return permute_dims(self.array, [self.labels.index(label) for label in labels])

    def grouped(self, *groups: Sequence[str]) -> Array:
        """With one axis for each group of labels."""
        ordered = self.ordered([label for group in groups for label in group])
        return reshape(ordered, [math.prod(self.extents(group)) for group in groups])

    def summed_to(self, needed: Collection[str]) -> "Term":
        axes = [n for n, label in enumerate(self.labels) if label not in needed]
        kept = "".join(label for label in self.labels if label in needed)
        return Term(apply(Sum(tuple(axes)), self.array), kept) if axes else self


class Einsum(Composite):
    """Takes an input for each term of the equation."""

    equation: str
    takes_complex = True

    def __post_init__(self) -> None:
        if not isinstance(self.equation, str):
            kind = type(self.equation).__name__
            raise ArgumentError(f"einsum: the equation must be a string, got {kind}")

    def compose(self, *inputs: Array, **_: Any) -> Array:
        terms, output = _parse(self.equation.replace(" ", ""), inputs)
        check_kind(self.name, common_dtype(self.name, *(x.dtype for x in inputs)), "iufc")
        result, *rest = _without_broadcasts([_diagonal(term) for term in terms])
        while rest:
            term = rest.pop(0)
            result = _contract(result, term, output + "".join(x.labels for x in rest))
        return result.summed_to(output).ordered(output)

    def reference(self, *inputs: NumpyArray, **_: Any) -> Any:
        arrays = [as_64_bit(x) if kind_of(x.dtype) in "fc" else x for x in inputs]
        left, arrow, output = self.equation.replace(" ", "").partition("->")
        if not arrow or "..." in output:
            return np.einsum(left + arrow + output, *arrays, optimize=True)
        # NumPy refuses to sum over the axes of "...", which PyTorch allows.
        kept = np.einsum(f"{left}->...{output}", *arrays, optimize=True)
        return np.sum(kept, tuple(range(np.ndim(kept) - len(output))))


@memoized
def einsum(equation: str, *arrays: ArrayLike) -> Array:
    """Sums of products, by an equation in NumPy's syntax, such as "bij,bjk->bik".

    The operands are contracted from left to right, so their order decides the cost.
    """
    return apply(Einsum(equation), *operands("einsum", *arrays))


def _parse(equation: str, inputs: Sequence[Array]) -> tuple[list[Term], str]:
    """The inputs with their labels, and the output's labels."""
    left, arrow, output = equation.partition("->")
    texts = left.split(",")
    if len(texts) != len(inputs) or not all(re.fullmatch(TERM, x) for x in (*texts, output)):
        raise ArgumentError(f"einsum: {equation!r} is not an equation for {len(inputs)} input(s)")
    terms = []
    for x, text in zip(inputs, texts, strict=True):
        first = len(ELLIPSIS_LABELS) - x.ndim + len(text.replace("...", ""))
        terms.append(Term(x, text.replace("...", ELLIPSIS_LABELS[first:])))
        if len(terms[-1].labels) != x.ndim:
            raise ShapeError(f"einsum: {text!r} does not describe an input of shape {x.shape}")
    counts = Counter("".join(term.labels for term in terms))
    if not arrow:
        output = "..." + "".join(sorted(x for x, n in counts.items() if n == 1 and x.isalpha()))
    output = output.replace("...", "".join(x for x in ELLIPSIS_LABELS if x in counts))
    if len(set(output) & set(counts)) < len(output):
        raise ArgumentError(f"einsum: the output of {equation!r} repeats a label, or has a new one")
    return terms, output


def _diagonal(term: Term) -> Term:
    """Takes the diagonal of the axes that share a label, as a strided view."""
    for label, count in Counter(term.labels).items():
        if count == 1:
            continue
        order = sorted(range(len(term.labels)), key=lambda n: term.labels[n] == label)
        x = permute_dims(term.array, order)
        if any(extent != x.shape[-1] for extent in x.shape[-count:]):
            raise ShapeError(
                f"einsum: the axes {label!r} of shape {term.array.shape} differ in extent"
            )
        extent = x.shape[-1]
        flat = reshape(x, (*x.shape[:-count], math.prod([extent] * count)))
        stride = sum(math.prod([extent] * power) for power in range(count))
        term = Term(flat[..., ::stride], term.labels.replace(label, "") + label)
    return term


def _without_broadcasts(terms: Sequence[Term]) -> list[Term]:
    """Drops each axis of one element whose label has another extent elsewhere."""
    extents: dict[str, int] = {}
    for term in terms:
        for label, extent in zip(term.labels, term.array.shape, strict=True):
            if extent != 1 and extents.setdefault(label, extent) != extent:
                raise ShapeError(
                    f"einsum: the label {label!r} has extents {extents[label]} and {extent}"
                )
    trimmed = []
    for term in terms:
        kept = "".join(x for x in term.labels if term.extents(x) == [extents.get(x, 1)])
        trimmed.append(Term(reshape(term.array, term.extents(kept)), kept))
    return trimmed


def _contract(a: Term, b: Term, needed: str) -> Term:
    """The product of two terms as one batched GEMM, summed over the labels not `needed`."""
    a, b = a.summed_to(needed + b.labels), b.summed_to(needed + a.labels)
    batch = [x for x in a.labels if x in b.labels and x in needed]
    inner = [x for x in a.labels if x in b.labels and x not in needed]
    rows = [x for x in a.labels if x not in b.labels]
    columns = [x for x in b.labels if x not in a.labels]
    combine = matmul if inner else multiply
    product = combine(a.grouped(batch, rows, inner), b.grouped(batch, inner, columns))
    shape = a.extents(batch + rows) + b.extents(columns)
    return Term(reshape(product, shape), "".join(batch + rows + columns))
