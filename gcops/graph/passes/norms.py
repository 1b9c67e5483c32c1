"""Recognises RMS, layer and group norm where a model spells them out.

The norm operators compute in float32 and centre before they square, so a float16 model's squares
don't overflow, and E[x^2] - E[x]^2 doesn't cancel.
"""

from typing import NamedTuple

import numpy as np

from gcops.core.dtypes import FLOAT32, HALVES
from gcops.core.shapes import Shape
from gcops.graph.ir import Graph, Node, Value
from gcops.graph.passes.options import Options
from gcops.graph.passes.rewriter import Rewriter, number
from gcops.ops.elementwise.arithmetic import (
    Add,
    Divide,
    Multiply,
    Pow,
    Reciprocal,
    Sqrt,
    Square,
    Subtract,
)
from gcops.ops.elementwise.cast import Astype
from gcops.ops.elementwise.compare import Maximum
from gcops.ops.movement.views import PermuteDims
from gcops.ops.nn.norm import LayerNorm, RmsNorm
from gcops.ops.reduction.reduce import Mean, Sum


class Statistic(NamedTuple):
    """The mean of `terms` along `axes`, which stay with extent 1."""

    terms: Value
    axes: Shape


def recognise_norms(graph: Graph, options: Options) -> None:
    rewriter = Rewriter(graph)
    matcher = _Matcher(rewriter, through_casts=not options.like_eager)
    for node in rewriter:
        if type(node.op) in (Add, Divide, Multiply) and options.may_reassociate(
            node.outputs[0].dtype
        ):
            matcher.replace_norm(node)
            _absorb_parameter(rewriter, node)


class _Matcher:
    """With `through_casts`, it ignores conversions between 16- and 32-bit floats on the way."""

    def __init__(self, rewriter: Rewriter, through_casts: bool) -> None:
        self._rewriter, self._through_casts = rewriter, through_casts

    def replace_norm(self, node: Node) -> None:
        (output,) = node.outputs
        for numerator, radicand in self._over_root(node):
            for variance, epsilon in self._with_epsilon(radicand):
                found = self._norm(numerator, variance)
                if found and found[1].shape == output.shape and output.info.size:
                    self._emit(node, *found, epsilon)
                    return

    def _norm(
        self, numerator: Value, variance: Value
    ) -> tuple[type[LayerNorm | RmsNorm], Value, Shape] | None:
        """The kind of norm, its input and its axes."""
        centred = self._centred(numerator)
        square = self._mean(variance)
        if square and self._same(self._base_of_square(square.terms), numerator):
            if centred and centred.axes == square.axes:
                return LayerNorm, centred.terms, square.axes
            return RmsNorm, self._source(numerator), square.axes
        if centred and self._through_casts and self._is_uncentred_variance(variance, centred):
            return LayerNorm, centred.terms, centred.axes
        return None

    def _emit(
        self, node: Node, kind: type[LayerNorm | RmsNorm], x: Value, axes: Shape, epsilon: float
    ) -> None:
        rewriter, rank, dtype = self._rewriter, len(x.shape), node.outputs[0].dtype
        norm = kind(-len(axes), epsilon)
        if x.dtype != dtype and dtype == FLOAT32:
            x = rewriter.apply(Astype(dtype), x)
        order = (*(axis for axis in range(rank) if axis not in axes), *axes)
        if order != tuple(range(rank)):
            normed = rewriter.apply(norm, rewriter.apply(PermuteDims(order), x))
            restored = rewriter.apply(PermuteDims(tuple(np.argsort(order).tolist())), normed)
            rewriter.replace(node, Astype(dtype), [restored])
        elif x.dtype != dtype:
            rewriter.replace(node, Astype(dtype), [rewriter.apply(norm, x)])
        else:
            rewriter.replace(node, norm, [x])

    def _source(self, value: Value) -> Value:
        while self._through_casts and (node := self._rewriter.producer(value)):
            dtypes = {value.dtype, *(x.dtype for x in node.inputs)}
            if type(node.op) is not Astype or not dtypes <= {*HALVES, FLOAT32}:
                break
            (value,) = node.inputs
        return value

    def _same(self, a: Value | None, b: Value) -> bool:
        return a is not None and self._source(a) is self._source(b)

    def _inputs(self, value: Value, kind: type) -> list[Value]:
        """The inputs of the operator that makes `value`, if it is of this kind."""
        node = self._rewriter.producer(self._source(value))
        return node.inputs if node is not None and type(node.op) is kind else []

    def _over_root(self, node: Node) -> list[tuple[Value, Value]]:
        """The ways to read `node` as a / sqrt(b), each as (a, b)."""
        a, b = node.inputs
        if type(node.op) is Divide:
            return [(a, radicand) for radicand in self._inputs(b, Sqrt)]
        if type(node.op) is Multiply:
            return [
                (x, radicand) for x, y in ((a, b), (b, a)) for radicand in self._inverse_root(y)
            ]
        return []

    def _inverse_root(self, value: Value) -> list[Value]:
        if (power := self._inputs(value, Pow)) and number(power[1]) == -0.5:
            return power[:1]
        denominators = self._inputs(value, Reciprocal)
        if (quotient := self._inputs(value, Divide)) and number(quotient[0]) == 1:
            denominators = quotient[1:]
        return [radicand for x in denominators for radicand in self._inputs(x, Sqrt)]

    def _with_epsilon(self, value: Value) -> list[tuple[Value, float]]:
        terms = self._inputs(value, Add)
        found = [(x, number(y)) for x, y in zip(terms, terms[::-1], strict=True)]
        limit = float(np.finfo(FLOAT32).max)
        return [*((x, y) for x, y in found if y is not None and 0 <= y <= limit), (value, 0)]

    def _mean(self, value: Value) -> Statistic | None:
        """A mean, or a sum over its number of terms."""
        value, divisor = self._source(value), 1.0
        if (quotient := self._inputs(value, Divide)) and (by := number(quotient[1])):
            value, divisor = self._source(quotient[0]), by
        node = self._rewriter.producer(value)
        if node is None or not isinstance(node.op, Mean | Sum) or not node.op.keepdims:
            return None
        (terms,) = node.inputs
        if node.op.dtype is not None:
            return None
        if divisor != (node.op.count(terms.shape) if isinstance(node.op, Sum) else 1):
            return None
        axes = tuple(sorted(node.op.axes(len(terms.shape))))
        return Statistic(self._source(terms), axes) if axes else None

    def _centred(self, value: Value) -> Statistic | None:
        """For x - mean(x), that mean."""
        difference = self._inputs(value, Subtract)
        mean = self._mean(difference[1]) if difference else None
        return mean if mean and self._same(mean.terms, difference[0]) else None

    def _base_of_square(self, value: Value) -> Value | None:
        if (factors := self._inputs(value, Multiply)) and self._same(*factors):
            return factors[0]
        if (power := self._inputs(value, Pow)) and number(power[1]) == 2:
            return power[0]
        return next(iter(self._inputs(value, Square)), None)

    def _is_uncentred_variance(self, value: Value, mean: Statistic) -> bool:
        """Whether `value` is E[x^2] - E[x]^2, perhaps held above zero."""
        if (bounded := self._inputs(value, Maximum)) and 0 in map(number, bounded):
            value = bounded[1] if number(bounded[0]) == 0 else bounded[0]
        if not (difference := self._inputs(value, Subtract)):
            return False
        square, root = self._mean(difference[0]), self._base_of_square(difference[1])
        return (
            square is not None
            and square.axes == mean.axes
            and self._same(self._base_of_square(square.terms), mean.terms)
            and root is not None
            and self._mean(root) == mean
        )


def _absorb_parameter(rewriter: Rewriter, node: Node) -> None:
    """A norm takes in the multiplication by its weight, and then the addition of its bias."""
    inputs_before = {"multiply": 1, "add": 2}.get(node.op.name)
    if inputs_before is None:
        return
    for normed, parameter in (node.inputs, node.inputs[::-1]):
        norm = rewriter.private_producer(normed, node)
        if (
            norm is not None
            and type(norm.op) in (LayerNorm, RmsNorm)
            and len(norm.inputs) == inputs_before
            and parameter.shape == normed.shape[-1:]
            and parameter is not normed
        ):
            rewriter.replace(node, norm.op, [*norm.inputs, parameter])
            return
