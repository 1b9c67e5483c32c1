"""Einsum, as matrix products of two operands at a time, from left to right."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import gcops as gc
from gcops.core.array import Array
from gcops.core.errors import ArgumentError, ShapeError
from gcops.onnx.registry import converter

TERM = r"[a-zA-Z]*(\.\.\.[a-zA-Z]*)?"
ELLIPSIS_LABELS = "01234567"  # of the axes that "..." stands for, aligned on the last


class Term(NamedTuple):
    array: Array
    labels: str

    def extent(self, labels: Sequence[str]) -> list[int]:
        return [self.array.shape[self.labels.index(label)] for label in labels]

    def ordered(self, labels: Sequence[str]) -> Array:
        return gc.permute_dims(self.array, [self.labels.index(label) for label in labels])

    def grouped(self, *groups: Sequence[str]) -> Array:
        """With one axis for each group of labels."""
        ordered = self.ordered([label for group in groups for label in group])
        return gc.reshape(ordered, [math.prod(self.extent(group)) for group in groups])

    def summed_to(self, needed: Collection[str]) -> "Term":
        axes = [n for n, label in enumerate(self.labels) if label not in needed]
        kept = "".join(label for label in self.labels if label in needed)
        return Term(gc.sum(self.array, axis=axes), kept) if axes else self


@converter("Einsum")
def einsum(*inputs: Array, equation: str) -> Array:
    terms, output = _parse(equation.replace(" ", ""), inputs)
    terms = _without_broadcasts([_diagonal(term) for term in terms])
    result, *rest = terms
    while rest:
        term = rest.pop(0)
        result = _contract(result, term, output + "".join(x.labels for x in rest))
    return result.summed_to(output).ordered(output)


def _parse(equation: str, inputs: Sequence[Array]) -> tuple[list[Term], str]:
    left, arrow, output = equation.partition("->")
    texts = left.split(",")
    if len(texts) != len(inputs) or not all(re.fullmatch(TERM, x) for x in (*texts, output)):
        raise ArgumentError(f"{equation!r} is not an equation for {len(inputs)} input(s)")
    terms = []
    for x, text in zip(inputs, texts, strict=True):
        first = len(ELLIPSIS_LABELS) - x.ndim + len(text.replace("...", ""))
        terms.append(Term(x, text.replace("...", ELLIPSIS_LABELS[first:])))
        if len(terms[-1].labels) != x.ndim:
            raise ShapeError(f"{text!r} does not describe an input of shape {x.shape}")
    counts = Counter("".join(term.labels for term in terms))
    if not arrow:
        output = "..." + "".join(sorted(x for x, n in counts.items() if n == 1 and x.isalpha()))
    output = output.replace("...", "".join(x for x in ELLIPSIS_LABELS if x in counts))
    if len(set(output) & set(counts)) < len(output):
        raise ArgumentError(f"the output of {equation!r} repeats a label, or has a new one")
    return terms, output


def _diagonal(term: Term) -> Term:
    """With each label only once."""
    for label, count in Counter(term.labels).items():
        if count == 1:
            continue
        order = sorted(range(len(term.labels)), key=lambda n: term.labels[n] == label)
        x = gc.permute_dims(term.array, order)
        if len(set(x.shape[-count:])) > 1:
            raise ShapeError(f"the axes {label!r} of shape {term.array.shape} differ in extent")
        extent = x.shape[-1]
        flat = gc.reshape(x, (*x.shape[:-count], extent**count))
        stride = sum(extent**power for power in range(count))
        term = Term(flat[..., ::stride], term.labels.replace(label, "") + label)
    return term


def _without_broadcasts(terms: Sequence[Term]) -> list[Term]:
    """Drops each axis of one element whose label has another extent elsewhere."""
    extents: dict[str, int] = {}
    for term in terms:
        for label, extent in zip(term.labels, term.array.shape, strict=True):
            if extent != 1 and extents.setdefault(label, extent) != extent:
                raise ShapeError(f"the label {label!r} has extents {extents[label]} and {extent}")
    trimmed = []
    for term in terms:
        kept = "".join(x for x in term.labels if term.extent(x) == [extents.get(x, 1)])
        trimmed.append(Term(gc.reshape(term.array, term.extent(kept)), kept))
    return trimmed


def _contract(a: Term, b: Term, needed: str) -> Term:
    a, b = a.summed_to(needed + b.labels), b.summed_to(needed + a.labels)
    batch = [x for x in a.labels if x in b.labels and x in needed]
    inner = [x for x in a.labels if x in b.labels and x not in needed]
    rows = [x for x in a.labels if x not in b.labels]
    columns = [x for x in b.labels if x not in a.labels]
    multiply = gc.matmul if inner else gc.multiply
    product = multiply(a.grouped(batch, rows, inner), b.grouped(batch, inner, columns))
    shape = a.extent(batch + rows) + b.extent(columns)
    return Term(gc.reshape(product, shape), "".join(batch + rows + columns))
