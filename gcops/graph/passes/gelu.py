"""Recognises GELU where a model spells it out with erf."""

import math

from gcops.graph.ir import Graph, Value
from gcops.graph.passes.options import Options
from gcops.graph.passes.rewriter import Rewriter, number
from gcops.ops.elementwise.activation import Gelu
from gcops.ops.elementwise.arithmetic import Add, Divide, Multiply
from gcops.ops.elementwise.transcendental import Erf

_ONE_PLUS_ERF = (Add, (Erf, (Divide, "x", "root")), "one")
# This one overflows in the top half of a dtype's range, and GELU doesn't.
_HALVED_LAST = (Multiply, (Multiply, "x", _ONE_PLUS_ERF), "half")
_PATTERNS = (
    (Multiply, (Multiply, "x", "half"), _ONE_PLUS_ERF),
    (Multiply, "x", (Multiply, _ONE_PLUS_ERF, "half")),
)
_CONSTANTS = {"root": math.sqrt(2), "one": 1, "half": 0.5}


def recognise_gelu(graph: Graph, options: Options) -> None:
    rewriter = Rewriter(graph)
    patterns = _PATTERNS if options.like_eager else (_HALVED_LAST, *_PATTERNS)
    for node in rewriter:
        if type(node.op) is not Multiply or not options.may_reassociate(node.outputs[0].dtype):
            continue
        for pattern in patterns:
            found = rewriter.match(node, pattern)
            if (
                found
                and found["x"].shape == node.outputs[0].shape
                and all(_is(found[name], wanted) for name, wanted in _CONSTANTS.items())
            ):
                rewriter.replace(node, Gelu(), [found["x"]])


def _is(value: Value, wanted: float) -> bool:
    """Whether `value` is the constant `wanted`, as near as a model's text or dtype comes."""
    tolerance = 1e-12 if value.dtype.itemsize == 8 else 1e-6
    return math.isclose(number(value) or 0, float(value.dtype.type(wanted)), rel_tol=tolerance)
