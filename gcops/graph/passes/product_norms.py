"""Joins a matmul with the norm of its rows, which under split-K then needs no dispatch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from gcops.core.capabilities import Capabilities
from gcops.core.dims import is_dim, same
from gcops.core.dtypes import FLOAT32, compute_dtype
from gcops.core.operator import Layout, Operator
from gcops.core.tensor_info import TensorInfo
from gcops.graph.ir import Graph, Node, Value
from gcops.graph.passes.precision import MixedNormalization
from gcops.lowering.ir import View, dispatches
from gcops.lowering.plan import Plan
from gcops.ops.linalg.epilogue import MAX_NORM_COLUMNS, Epilogue, RowNorm, WithEpilogue
from gcops.ops.linalg.matmul import MatMul
from gcops.ops.movement.reshape import Reshape
from gcops.ops.movement.views import PermuteDims
from gcops.ops.nn.norm import LayerNorm, RmsNorm

MIN_COLUMNS = 64  # fewer would leave most of a workgroup idle
BINDINGS = 9


class ProductAndNorm(Operator):
    """Gives the product, then its norm. The norm's parameters follow the product's inputs."""

    product: WithEpilogue
    product_inputs: int
    norm: LayerNorm | RmsNorm | MixedNormalization

    layout = Layout.ANY
    foldable = False
    takes_storage_dtypes = True

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.product.name

    def attributes(self) -> dict[str, Any]:
        return {**self.product.attributes(), "norm": self.norm.name}

    def infer(self, *inputs: TensorInfo, **_: Any) -> list[TensorInfo]:
        (rows,) = self.product.validate(*inputs[: self.product_inputs])
        return [rows, *self.norm.validate(rows, *inputs[self.product_inputs :])]

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        own, parameters = inputs[: self.product_inputs], inputs[self.product_inputs :]
        (rows, result), product, first_step = outputs, self.product, len(plan.steps)
        if all(map(plan.fits, (*own, rows))) and plan.is_contiguous(result) and plan.fits(result):
            norm = _standardization(self.norm)
            assert norm is not None
            vectors = tuple(map(plan.contiguous, parameters))
            offer = RowNorm(result, vectors, norm.centred, norm.epsilon)
            epilogue = Epilogue(product.expression, tuple(own[product.base_inputs :]), offer)
            product.base.lower_with_epilogue(plan, own[: product.base_inputs], rows, epilogue)
        else:
            plan.call(product, *own, outputs=[rows])
        # Only a product that is split has taken the offer.
        if not any(x.shader.name == "split_k_norm" for x in dispatches(plan.steps[first_step:])):
            plan.call(self.norm, rows, *parameters, outputs=[result])


class _ViewOf(NamedTuple):
    product: Node
    info: TensorInfo

    @property
    def has_its_rows(self) -> bool:
        """Whether it is no more than a reshape that leaves the product's last axis."""
        return self.info.is_dense and same(self.info.shape[-1], self.product.outputs[0].shape[-1])


def fuse_norms_into_products(graph: Graph, device: Capabilities) -> None:
    if not device.tuning.tiled_gemm or device.bindings < BINDINGS:
        return
    views: dict[Value, _ViewOf] = {}
    written, kept = graph.written(), []
    for node in graph.nodes:
        view = views.get(node.inputs[0]) if node.inputs else None
        if view and _is_row_norm(node) and view.has_its_rows and len(view.product.outputs) == 1:
            kept += _join(view.product, node)
            continue
        kept.append(node)
        if any(x.storage in written for x in node.outputs):
            continue
        if _sums_in_float32(node):
            views[node.outputs[0]] = _ViewOf(node, node.outputs[0].info)
        elif view and type(node.op) in (PermuteDims, Reshape) and (info := node.op.view(view.info)):
            views[node.outputs[0]] = _ViewOf(view.product, info)
    graph.nodes = kept


def _join(product: Node, norm: Node) -> list[Node]:
    """Has `product` compute the norm too. Returns what is left to do."""
    (x, *parameters), (rows,), (result,) = norm.inputs, product.outputs, norm.outputs
    product.op = ProductAndNorm(product.op, len(product.inputs), _along_last_axis(norm.op))  # type: ignore[arg-type]
    product.inputs = [*product.inputs, *parameters]
    product.outputs = [rows, result if x is rows else Value(rows.info.dense(result.dtype))]
    return [] if x is rows else [Node(Reshape(x.shape), product.outputs[1:], [result])]


def _along_last_axis(op: Any) -> Any:
    """The same norm, for any rank."""
    if isinstance(op, MixedNormalization):
        return replace(op, base=_along_last_axis(op.base))
    return replace(op, axis=-1)


def _sums_in_float32(node: Node) -> bool:
    """A matmul with an epilogue, and with a matrix, so that its last axis is the GEMM's columns."""
    if not (isinstance(node.op, WithEpilogue) and type(node.op.base) is MatMul):
        return False
    matrix, result = node.inputs[1], node.outputs[0]
    return len(matrix.shape) > 1 and all(
        compute_dtype(x.dtype) == FLOAT32 for x in (matrix, result)
    )


def _standardization(op: Operator) -> LayerNorm | RmsNorm | None:
    base = op.base if isinstance(op, MixedNormalization) else op
    return base if isinstance(base, LayerNorm | RmsNorm) else None


def _is_row_norm(node: Node) -> bool:
    """Along the last axis, with constant vectors as parameters, which can be read at any time."""
    if (norm := _standardization(node.op)) is None:
        return False
    x, *parameters = node.inputs
    rank, columns = len(x.shape), x.shape[-1]
    return (
        rank > 1
        and norm.axes(rank) == (rank - 1,)
        and not is_dim(columns)
        and MIN_COLUMNS <= columns <= MAX_NORM_COLUMNS
        and columns % 4 == 0
        and all(p.constant is not None and p.shape == (columns,) for p in parameters)
    )
