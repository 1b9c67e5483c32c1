"""`gc.compile` with no device: the real tracer and passes, whose graphs NumPy then evaluates."""

import math

import numpy as np

from gcops.core.array import HostArray
from gcops.core.capabilities import Capabilities
from gcops.graph.passes.expressions import Fused
from gcops.graph.passes.precision import MixedNormalization
from gcops.graph.program import CompiledFunction
from gcops.graph.segment import Delivery
from gcops.lowering.copy import Copy
from gcops.ops.elementwise.expression import Input, Literal
from gcops.ops.linalg.epilogue import WithEpilogue
from random_programs.backend import Memory, NumpyBackend, NumpyTensor

_erfc = np.vectorize(math.erfc, otypes=[float])

# The shader functions that NumPy has under another name, or not at all.
FUNCTIONS = {
    "identity": lambda x: x,
    "where": lambda condition, a, b: np.where(condition != 0, a, b),
    "round": np.rint,
    "sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
    "erf": np.vectorize(math.erf, otypes=[float]),
    "gelu": lambda x: x / 2 * _erfc(-x / math.sqrt(2)),
}


def evaluate_expression(expression, dtype, inputs):
    """Each instruction is computed in float64, and rounded to `dtype`."""
    inputs, results = [x.astype(dtype) for x in inputs], []

    def fetch(operand):
        if isinstance(operand, Literal):
            return np.array(float(operand.text)).astype(dtype)
        return (inputs if isinstance(operand, Input) else results)[operand.index]

    for function, operands, half, rounded_to in expression.instructions:
        precision = np.float64
        if function == "nextafter":
            precision = dtype if half is None else half
        arguments = [fetch(operand).astype(precision) for operand in operands]
        result = np.asarray((FUNCTIONS.get(function) or getattr(np, function))(*arguments))
        results.append(result.astype(dtype))
        if rounded_to is not None:
            results[-1] = results[-1].astype(rounded_to).astype(dtype)
    return fetch(expression.result)


class GraphBackend(NumpyBackend):
    """Also computes the operators that only the passes make."""

    def compute(self, op, inputs, targets):
        arrays = [x.elements for x in inputs]
        if isinstance(op, Fused):
            result = evaluate_expression(op.body, op.works_in, arrays)
        elif isinstance(op, WithEpilogue):
            sums = op.base.reference(*arrays[: op.base_inputs])
            accumulator = np.promote_types(arrays[0].dtype, np.float32)
            result = evaluate_expression(
                op.expression, accumulator, [sums, *arrays[op.base_inputs :]]
            )
        elif isinstance(op, MixedNormalization):
            result = op.base.reference(*arrays)
        else:
            return super().compute(op, inputs, targets)
        targets[0].elements[...] = result
        return None


class InterpretedSegment:
    def __init__(self, graph, deliveries):
        self.graph, self.deliveries, self.inputs = graph, deliveries, list(graph.inputs())

    def run(self, inputs, values):
        backend, tensors = GraphBackend(), {}
        storages = dict(zip(self.inputs, map(backend.to_device, inputs), strict=True))

        def tensor_of(value):
            if value.constant is not None:
                return backend.to_device(value.constant)
            return (
                tensors[value] if value in tensors else storages[value.storage].seen_as(value.info)
            )

        for node in self.graph.nodes:
            outputs = backend.apply(node.op, [tensor_of(value) for value in node.inputs])
            for value, tensor in zip(node.outputs, outputs, strict=True):
                assert (tensor.shape, tensor.dtype) == (value.shape, value.dtype), node.op
                tensors[value] = tensor
                storages.setdefault(value.storage, tensor)

        def deliver(tensor, delivery):
            if delivery is Delivery.HOST:
                return tensor.elements.copy()
            if delivery is Delivery.CONTIGUOUS and not (tensor.info.is_dense or tensor.padding):
                return backend.apply(Copy(), [tensor])[0]
            return tensor

        return list(map(deliver, map(tensor_of, self.graph.outputs), self.deliveries))


class NumpyTarget:
    device = None

    def __init__(self, tuning):
        self.capabilities = Capabilities(tuning=tuning)

    def memory_id(self, tensor):
        return id(tensor.memory)

    def memory_ids(self, tensors):
        return [*map(self.memory_id, tensors)]

    def private_copy(self, array):
        if isinstance(array, HostArray):
            return NumpyBackend().to_device(array)
        memory = Memory(array.info)
        memory.elements = array.memory.elements.copy()
        return NumpyTensor(memory, array.info)

    def segment(self, graph, on_host, deliveries):
        return InterpretedSegment(graph, deliveries)


class InterpretedFunction(CompiledFunction):
    def __init__(self, function, precision, tuning):
        super().__init__(function, precision=precision)
        self.target = NumpyTarget(tuning)

    def target_for(self, leaves):
        return self.target


def interpreting_compiler(tuning):
    """A stand-in for `gc.compile`, which decomposes what a device with `tuning` would."""

    def compile(function, *examples, precision):
        compiled = InterpretedFunction(function, precision, tuning)
        run, last = compiled.prepare(examples, to_host=False, dry=True)
        run.prepare(last)
        return lambda *arguments: compiled.run(arguments, to_host=False)

    return compile
