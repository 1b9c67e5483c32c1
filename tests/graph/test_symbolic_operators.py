"""One symbolic trace of each operator serves many batch sizes, heights and widths."""

import numpy as np
import onnx.parser
import pytest

import gcops as gc
from gcops import ops
from gcops.core.backend import Reference, apply
from gcops.onnx import InferenceSession
from gcops.onnx.converters.sorting import non_max_suppression
from gcops.onnx.session import runner_of

# The first is traced with ints. The others are odd and even, and lie in one size class.
SHAPES = [(4, 4, 9, 16), (2, 4, 10, 17), (3, 4, 11, 20), (2, 4, 12, 19), (3, 4, 13, 18)]
WEIGHTS = np.random.default_rng(0).standard_normal((4, 4, 3, 3), np.float32)


def resized(**options):
    return lambda x: apply(ops.Resize(**options), x)


def resized_to(sizes, **options):
    return lambda x: apply(ops.Resize(sizes(*x.shape[2:]), **options), x)


def columns(x):
    """Indices into the last axis, with repeats."""
    return gc.astype(abs(x) * 3, np.int32)


def padded(mode):
    return lambda x: gc.pad(x, [(0, 0), (0, 0), (2, -1), (45, x.shape[2])], mode)


FUNCTIONS = {
    "conv": lambda x: gc.conv(x, WEIGHTS, WEIGHTS[0, :, 0, 0], strides=2, pads=1),
    "conv same": lambda x: gc.conv(x, WEIGHTS, strides=2, pads="same_upper"),
    "depthwise same": lambda x: gc.conv(x, WEIGHTS[:, :1], None, (4, 2), "same_lower", groups=4),
    "conv transpose": lambda x: gc.conv_transpose(x, WEIGHTS, strides=2, pads=1),
    "max pool": lambda x: gc.max_pool(x, 2, pads=1, ceil_mode=True),
    "average pool": lambda x: gc.average_pool(x, 3, 2, "same_lower", count_include_pad=True),
    "large pool": lambda x: gc.average_pool(x, (4, 8), (2, 3)),
    "local response norm": lambda x: gc.local_response_norm(x, 3),
    "repeat": resized(scales=(2, 3), mode="nearest"),
    "nearest": resized(scales=(np.float32(0.7), 1.5), mode="nearest"),
    "nearest to sizes": resized_to(lambda h, w: (7, w + h), mode="nearest", rounding="ceil"),
    "linear": resized(scales=(2, 0.5), coordinates="half_pixel_symmetric"),
    "linear to sizes": resized_to(lambda h, w: (w, 40), coordinates="align_corners"),
    "antialiased": resized(sizes=(4, 5), mode="cubic", antialias=True, exclude_outside=True),
    "grid sample": lambda x: gc.grid_sample(x, gc.permute_dims(x[:, :2], (0, 2, 3, 1))),
    **{f"pad {mode}": padded(mode) for mode in ("constant", "edge", "reflect", "wrap")},
    "depth concat": lambda x: gc.depth_concat([x, x[..., 1:-1, 2:-2]]),
    "attention": lambda x: gc.attention(
        *(y[..., :8] for y in (x, x[:, :2], x[:, 2:])),
        causal=True,
        offset=x.shape[3] - 18,
        window=4,
    ),
    "attention over a cache": lambda x: gc.attention(
        x[:, :, :1, :8], x[:, :2, :, :8], x[:, 2:, :, :8], lengths=columns(x[:, 0, 0, 0])
    ),
    "rotary embedding": lambda x: gc.rotary_embedding(x, x[:, :1, :, :4], x[:, 1:2, :, :4]),
    "write cache": lambda x: gc.write_cache(-x, x[:, :, 7:], columns(x[:, 0, 0, 0]) % 7),
    "stft": lambda x: gc.stft(x, 8, 3),
    "take": lambda x: gc.take(x, columns(x[0, 0, 0]), 3),
    "take along axis": lambda x: gc.take_along_axis(x, columns(x)),
    "scatter": lambda x: gc.put_along_axis(x, columns(x), x, reduction="add"),
    "nonzero": lambda x: gc.nonzero(x > 0)[3],
    "argmax": lambda x: gc.argmax(x, 2) + gc.argmax(x, 3)[..., :1],
    "top k": lambda x: gc.top_k(gc.reshape(x, (x.shape[0], -1)), 3)[1],
    "sort": gc.sort,
    "cumulative sum": lambda x: gc.cumulative_sum(x, 3, reverse=True) + gc.cumulative_sum(x, 2),
    "random": lambda x: x + gc.random_normal(x.shape, seed=1),
    "quantize": lambda x: gc.dynamic_quantize_linear(x)[1],
    "einsum": lambda x: gc.einsum("bchw,bdhw->bcd", x, x),
    "non-maximum suppression": lambda x: non_max_suppression(
        gc.reshape(x, (1, -1, 4)),
        gc.reshape(x[:, 0], (1, 1, -1)),
        gc.full((), 500, np.int64),
        gc.full((), 0.3),
        center_point_box=0,
    ),
}
# Each of these builds many pipelines.
COMPOSITIONS = {
    "std": lambda x: gc.std(x, (2, 3), correction=1) + gc.count_nonzero(x > 0, (2, 3)),
    "roll and diff": lambda x: gc.diff(gc.roll(x, (1, -2), (2, 3)), prepend=0),
    "repeat slices": lambda x: gc.repeat(gc.repeat(x, 2, 2), columns(x[0, 0, 0]) + 1, 3),
    "searchsorted": lambda x: gc.searchsorted(gc.sort(x[0, 0, 0]), x),
    "unique": lambda x: gc.unique_counts(gc.round(x * 30)).counts,
    "vector norm": lambda x: gc.vector_norm(x, 3) + gc.vecdot(x, x),
}


def assert_one_symbolic_trace(program):
    events = program.describe()["compilations"]
    reasons = [x["reason"] for x in events]
    assert not any("failed" in reason for reason in reasons), reasons
    assert sum(x["work"] == "trace" and x["symbolic"] for x in events) == 1, reasons
    # A pinned extent would need a plan for each of the three later shapes.
    assert sum(x["work"] == "plan" for x in events) <= 1, reasons


@pytest.mark.parametrize(
    "name", [*FUNCTIONS, *(pytest.param(x, marks=pytest.mark.extended) for x in COMPOSITIONS)]
)
def test_operator(rng, name):
    function = (FUNCTIONS | COMPOSITIONS)[name]
    program = gc.compile(function)
    for shape in SHAPES:
        x = rng.standard_normal(shape, np.float32)
        with Reference().active():
            expected = function(gc.asarray(x)).numpy()
        np.testing.assert_allclose(program(x).numpy(), expected, 1e-4, 1e-4, strict=True)
    assert_one_symbolic_trace(program)


# Each is the body of a graph from x, of (n, 4, h, w), to y.
GRAPHS = {
    "range": """
        size = Shape<start = 3>(x) limit = Squeeze(size) end = Cast<to = 1>(limit)
        first = Constant<value_float = 0.0>() step = Constant<value_float = 1.0>()
        positions = Range(first, end, step) y = Add(x, positions)""",
    "pad by a shape": """
        size = Shape(x) none = Constant<value_ints = [0, 0, 0, 0]>()
        pads = Concat<axis = 0>(none, size) y = Pad(x, pads)""",
    "split and tile": """
        a, b = Split<axis = 3, num_outputs = 2>(x)
        counts = Constant<value_ints = [1, 1, 2, 3]>() y = Tile(b, counts)""",
    "mask": """
        size = Shape<start = 2>(x) ones = ConstantOfShape<value = float[1] {1}>(size)
        mask = Trilu(ones) whole = Shape(x) y = Expand(mask, whole)""",
    "space to depth": """
        twice = Constant<value_floats = [1.0, 1.0, 2.0, 2.0]>() large = Resize(x, "", twice)
        deep = SpaceToDepth<blocksize = 2>(large) y = DepthToSpace<blocksize = 4>(deep)""",
    "pool indices": "best, at = MaxPool<kernel_shape = [2, 2]>(x) y = Cast<to = 1>(at)",
    "hardmax": "y = Hardmax(x)",
    "attention": "y = Attention<is_causal = 1>(x, x, x)",
    "function body": """
        size = Constant<value_ints = [5, 6]>() y = CenterCropPad<axes = [2, 3]>(x, size)""",
}


@pytest.mark.parametrize("name", GRAPHS)
def test_onnx_graph(rng, name):
    model = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["" : 23]>
        graph (float[n, 4, h, w] x) => (float[a, b, c, d] y) {{ {GRAPHS[name]} }}"""
    )
    runner = runner_of(InferenceSession(model))
    for shape in SHAPES:
        feeds = {"x": rng.standard_normal(shape, np.float32)}
        program, arguments = runner.prepare(None, feeds)
        with Reference().active():
            (expected,) = runner.graph.run({"x": gc.asarray(feeds["x"])})
        np.testing.assert_allclose(program(*arguments)[0].numpy(), expected.numpy(), 1e-4, 1e-4)
    assert_one_symbolic_trace(program)
