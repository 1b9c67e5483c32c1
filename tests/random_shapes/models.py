"""Random ONNX graphs, with the arithmetic on shapes that exporters write."""

import functools
import random

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from gcops.onnx import InferenceSession
from gcops.onnx.session import runner_of
from random_shapes.drawing import WEIGHTS, Case, draw_lines, names_in, parameters_and_results
from random_shapes.series import AXES, draw_forms, draw_series

# A capitalized function adds that node. `extent` gives a list of one extent, and `scalar` a scalar.
TEMPLATES = {
    "elementwise": "Add(Tanh({a}), 1.0)",
    "broadcast": "Mul({a}, {b})",
    "x and past": "Add(x, past)",
    "reshape with -1": "Reshape({a}, join(extent({a}, {i}), [-1]))",
    "reshape with 0": "Reshape({a}, [0, 0, 2, -1])",
    "reshape in pairs": "Reshape({a}, [-1, 2])",
    "reshape by product": "Reshape({a}, join(Mul(extent({a}, 0), extent({a}, 1)), [-1]))",
    "reshape by ReduceProd": "Reshape({a}, ReduceProd(Shape({a})))",
    "reshape like": "Reshape({a}, Shape({b}))",
    "split heads": "Transpose(Reshape({a}, join(Shape({a}, end=2), [2, 4])), perm=[0, 2, 1, 3])",
    "flatten": "Flatten({a}, axis={i})",
    "transpose": "Transpose({a})",
    "squeeze": "Squeeze(ReduceMax({a}, [{i}]), [{i}])",
    "slice": "Slice({a}, [{k}], [{l}], [{i}])",
    "slice to the end": "Slice({a}, [{k}], [2**63 - 1], [{i}], [{n}])",
    "slice backwards": "Slice({a}, [-1], [-(2**63)], [{i}], [-{n}])",
    "slice by an extent": "Slice({a}, Neg(extent({b}, -2)), extent({a}, {i}), [{i}])",
    "first half": "Slice({a}, [0], Div(Add(extent({a}, {i}), [1]), [2]), [{i}])",
    "smaller extent": "Slice({a}, [0], Min(extent(x, 1), extent(past, 1)), [{i}])",
    "through floats": "Slice({a}, [0], integer(Ceil(Mul(real(extent({a}, {i})), 0.75))), [{i}])",
    "positions": "Add({a}, Slice(POSITIONS, [0], extent({a}, -2), [0]))",
    "positions by Range": "Add({a}, Gather(POSITIONS, Range(0, scalar({a}, -2), 1)))",
    "last row": "Gather({a}, -1, axis={i})",
    "row by an extent": "Gather({a}, Sub(scalar({a}, {i}), {n}), axis={i})",
    "embedding": "Gather(TABLE, ids)",
    "concat": "Concat({a}, {b}, axis={i})",
    "past plus new": "Concat(past, {a}, axis=1)",
    "split": "Split({a}, join([{n}], Sub(extent({a}, {i}), [{n}])), axis={i}, outputs=2)",
    "range": "real(Mod(Range(scalar(past, 1), Add(scalar(past, 1), scalar({a}, {i})), {n}), 7))",
    "causal mask": "Where(Less(Unsqueeze(count({a}, -2), [1]), count({a}, -1)), -1.0, {a})",
    "padding mask": "Mul({a}, Unsqueeze(real(Greater(ids, {n})), [-1]))",
    "expand": "Expand(ReduceMean({a}, [{i}]), Shape({b}))",
    "expand as torch does": "Expand({a}, keep(join(extent(x, 0), [-1], [-1], [-1])))",
    "constant of shape": "Concat({a}, ConstantOfShape(Shape({a})), axis={i})",
    "tile": "Tile(Flatten({a}), join([1], extent(x, 0)))",
    "pad": "Pad({a}, [{n}, 1], 0.5, [{i}])",
    "pad to a multiple": "Pad({a}, join([0], Mod(Neg(extent({a}, {i})), [4])), 0.0, [{i}])",
    "triangle": "Trilu({a}, Sub(scalar({a}, -1), scalar({a}, -2)), upper=0)",
    "shape as a result": "real(Mod(join(Shape({a}), Unsqueeze(Size({b}), [0])), 13))",
    "sum over an extent": "Div(ReduceSum({a}, [{i}]), real(scalar({a}, {i})))",
    "square root of an extent": "Div({a}, Sqrt(real(extent({a}, -1))))",
    "mean": "Sub({a}, ReduceMean({a}, [{i}]))",
    "cumulative sum": "Div(CumSum({a}, {i}), real(extent({a}, {i})))",
    "top_k": "TopK({a}, Min(extent({a}, {i}), [6]), axis={i}, outputs=2)",
    "softmax": "Softmax({a}, axis={i})",
    "layer norm": "LayerNormalization({a}, VECTOR, VECTOR, epsilon=0.1)",
    "linear": "Relu(Add(MatMul({a}, MATRIX), VECTOR))",
    "attention": "MatMul(Softmax(Mul(MatMul({a}, Transpose({b}, perm=[0, 2, 1])), 0.1)), {b})",
    "einsum": "Div(Einsum({a}, {b}, equation='bld,blk->bdk'), real(extent({a}, 1)))",
    "conv": "Relu(Conv({a}, FILTERS, pads=[1, 1, 1, 1]))",
    "conv with SAME padding": "Conv({a}, FILTERS, strides=[2, 2], auto_pad='SAME_UPPER')",
    "conv over a length": "Conv(Transpose({a}, perm=[0, 2, 1]), FILTERS_1D, dilations=[{n}])",
    "conv transpose": "ConvTranspose({a}, FILTERS, strides=[2, 2])",
    "max pool": "MaxPool({a}, kernel_shape=[2, 2], strides=[2, 2], ceil_mode={n} % 2)",
    "global pool": "Mul({a}, GlobalAveragePool({a}))",
    "resize by scales": "Resize({a}, '', [1.0, 1.0, 2.0, 2.0])",
    "resize like": "Resize({a}, '', '', Shape(image), mode='linear')",
    "nonzero": "GatherND({a}, Transpose(NonZero(Greater(ids, {n}))))",
    "compress": "Compress({a}, Greater(Reshape(ids, [-1]), {n}))",
    "length read back": "real(Mod(Range(0, ReduceSum(Mod(ids, 3), keepdims=0), 1), 5))",
    "Loop": "Loop(scalar({b}, -2), {a}, lambda y: Mul(Tanh(Add(y, {c})), 0.5))",
    "If on a size": "If(Greater(scalar({a}, {i}), 8), lambda: Neg({a}), lambda: Relu({a}))",
    "If on equality": "If(Equal(Size(x), Size(past)), lambda: Add(x, past), lambda: Abs(x))",
}


class Builder(dict):
    """The namespace in which lines are evaluated. Any name that it lacks is an ONNX operator."""

    def __init__(self):
        super().__init__({name: name for name in (*AXES, *WEIGHTS)})
        self.nodes, self._count = [], 0
        for name in ("extent", "scalar", "count", "join", "real", "integer", "keep", "If", "Loop"):
            self[name] = getattr(self, name.lower() + "_")

    def __missing__(self, operator):
        return functools.partial(self.node, operator)

    def node(self, operator, *inputs, outputs=1, **attributes):
        """Returns the name of its first output."""
        inputs = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        names = [f"t{self._count + n}" for n in range(outputs)]
        self._count += outputs
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names[0]

    def _constant(self, value):
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        return self.node("Constant", value=numpy_helper.from_array(array))

    def scalar_(self, x, axis):
        return self.node("Gather", self.node("Shape", x), axis)

    def extent_(self, x, axis):
        return self.node("Unsqueeze", self.scalar_(x, axis), [0])

    def count_(self, x, axis):
        return self.node("Range", 0, self.scalar_(x, axis), 1)

    def join_(self, *lists):
        return self.node("Concat", *lists, axis=0)

    def real_(self, x):
        return self.node("Cast", x, to=onnx.TensorProto.FLOAT)

    def integer_(self, x):
        return self.node("Cast", x, to=onnx.TensorProto.INT64)

    def keep_(self, shape):
        """Turns each -1 into 1, which Expand takes as no change."""
        return self.node("Where", self.node("Equal", shape, -1), 1, shape)

    def if_(self, condition, then, otherwise):
        branches = {"then_branch": self._branch(then), "else_branch": self._branch(otherwise)}
        return self.node("If", condition, **branches)

    def loop_(self, count, start, step):
        """Applies `step` to `start`, `count` times."""
        index, going, carried = (f"{name}{self._count}" for name in ("index", "going", "carried"))
        body = self._branch(lambda: step(carried))
        body.input.extend(
            [
                helper.make_tensor_value_info(index, onnx.TensorProto.INT64, []),
                helper.make_tensor_value_info(going, onnx.TensorProto.BOOL, []),
                helper.make_tensor_value_info(carried, onnx.TensorProto.FLOAT, None),
            ]
        )
        body.output.insert(0, body.input[1])
        return self.node("Loop", count, "", start, body=body)

    def _branch(self, add_nodes):
        outer, self.nodes = self.nodes, []
        result = helper.make_empty_tensor_value_info(add_nodes())
        nodes, self.nodes = self.nodes, outer
        return helper.make_graph(nodes, "branch", [], [result])


def as_model(lines, parameters, results):
    builder = Builder()
    for line in lines:
        # A lambda looks its names up among the globals.
        namespace = {name: builder[name] for name in names_in([line])}
        builder[line.name] = eval(line.expression, namespace)
    inputs = [
        helper.make_tensor_value_info(
            name, onnx.TensorProto.INT64 if name == "ids" else onnx.TensorProto.FLOAT, AXES[name]
        )
        for name in parameters
    ]
    outputs = [helper.make_empty_tensor_value_info(builder[name]) for name in results]
    weights = [numpy_helper.from_array(WEIGHTS[x], x) for x in WEIGHTS if x in names_in(lines)]
    graph = helper.make_graph(builder.nodes, "random", inputs, outputs, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    return model.SerializeToString()


def _evaluate(lines, arguments):
    model = as_model(lines, arguments, [lines[-1].name])
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        return session.run(None, arguments)[0]
    except Exception:  # its errors have no other base class
        return None


def _open(model, precision, on_device):
    session, programs = InferenceSession(model, precision=precision), []

    def run(feeds):
        programs[:] = runner_of(session).prepare(None, feeds)[:1]
        return (session.run_on_device if on_device else session.run)(None, feeds)

    return run, lambda: programs[0].describe()


def draw_model(seed, templates=TEMPLATES):
    rng = random.Random(seed)
    tied, precision = rng.random() < 0.3, "fp16" if rng.random() < 0.2 else "fp32"
    lines = draw_lines(rng, templates, tied, _evaluate)
    parameters, results = parameters_and_results(rng, lines)
    forms = draw_forms(rng, parameters)
    model = as_model(lines, parameters, results)
    opener = functools.partial(_open, model, precision, on_device=rng.random() < 0.3)
    return Case(opener, lines, results, precision, draw_series(rng, tied), forms)
