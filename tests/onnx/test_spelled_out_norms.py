"""Norms that a model spells out are computed in float32, by a stable formula."""

import numpy as np
import onnx
import pytest

from gcops.onnx import InferenceSession

MEAN = "ReduceMean<axes=[{axes}]>"
CENTRED = f"m = {MEAN}(x)  d = Sub(x, m)"
VARIANCE = f"{CENTRED}  s = Mul(d, d)  v = {MEAN}(s)"
MEAN_SQUARE = f"s = Mul(x, x)  v = {MEAN}(s)"
RMS, CENTRING = False, True
SPELLINGS = {
    "rms by division": (
        RMS,
        f"s = Mul(x, x)  v = {MEAN}(s)  e = Add(v, eps)  r = Sqrt(e)  y = Div(x, r)",
    ),
    "rms by a reciprocal": (
        RMS,
        f"s = Pow(x, two)  v = {MEAN}(s)  e = Add(eps, v)  r = Sqrt(e)  i = Div(one, r)"
        "  y = Mul(x, i)",
    ),
    "rms by a power": (
        RMS,
        f"s = Mul(x, x)  v = {MEAN}(s)  e = Add(v, eps)  i = Pow(e, minus_half)  y = Mul(i, x)",
    ),
    "rms with casts": (
        RMS,
        f"f = Cast<to=1>(x)  h = CastLike(f, x)  s = Pow(h, two)  v = {MEAN}(s)  e = Add(v, eps)"
        "  r = Sqrt(e)  i = Reciprocal(r)  y = Mul(x, i)",
    ),
    "layer": (
        CENTRING,
        f"{CENTRED}  s = Pow(d, two)  v = {MEAN}(s)  e = Add(v, eps)  r = Sqrt(e)  y = Div(d, r)",
    ),
    "layer that centres twice": (
        CENTRING,
        f"{CENTRED}  s = Mul(d, d)  v = {MEAN}(s)  e = Add(v, eps)  r = Sqrt(e)  n = {MEAN}(x)"
        "  c = Sub(x, n)  y = Div(c, r)",
    ),
    "layer by the mean of squares": (
        CENTRING,
        f"{CENTRED}  s = Mul(x, x)  q = {MEAN}(s)  mm = Mul(m, m)  v = Sub(q, mm)  e = Add(v, eps)"
        "  r = Sqrt(e)  y = Div(d, r)",
    ),
    # No pattern matches the rest.
    "layer as a scale and a shift": (
        CENTRING,
        f"{VARIANCE}  e = Add(v, eps)  r = Sqrt(e)  i = Reciprocal(r)  p = Mul(x, i)  q = Mul(m, i)"
        "  y = Sub(p, q)",
    ),
    "layer with the weight first": (
        CENTRING,
        f"{VARIANCE}  e = Add(v, eps)  r = Sqrt(e)  u = Mul(one, d)  y = Div(u, r)",
    ),
    "layer with epsilon after the root": (
        CENTRING,
        f"{VARIANCE}  r = Sqrt(v)  e = Add(r, eps)  y = Div(d, e)",
    ),
    "rms with a floor": (RMS, f"{MEAN_SQUARE}  e = Max(v, eps)  r = Pow(e, half)  y = Div(x, r)"),
    "rms through views": (
        RMS,
        f"{MEAN_SQUARE}  t = Transpose(v)  r = Sqrt(t)  u = Transpose(r)  all = Shape(x)"
        "  b = Expand(u, all)  y = Div(x, b)",
    ),
    "rms with a scaled variance": (
        RMS,
        f"{MEAN_SQUARE}  a = Mul(v, two)  b = Mul(a, half)  r = Sqrt(b)  y = Div(x, r)",
    ),
}


@pytest.mark.parametrize("axes", [(-1,), (1, 2), (1,)], ids=["layer", "group", "channels"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelled_out_norm(name, dtype, axes, rng):
    centres, body = SPELLINGS[name]
    kind = "float16" if dtype == np.float16 else "float"
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 17]> g ({kind}[2, 8, 16] x) => ({kind}[2, 8, 16] y) '
        "{" + body.format(axes=", ".join(map(str, axes))) + "}"
    )
    numbers = {"eps": 1e-5, "one": 1, "two": 2, "half": 0.5, "minus_half": -0.5}
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.array(x, dtype), name) for name, x in numbers.items()
    )
    x = (rng.standard_normal((2, 8, 16)) * 3 + 1000).astype(dtype)
    want = x.astype(float) - centres * x.astype(float).mean(axes, keepdims=True)
    want /= np.sqrt(np.square(want).mean(axes, keepdims=True) + 1e-5)
    (got,) = InferenceSession(model).run(None, {"x": x})
    np.testing.assert_allclose(got, want, atol=2e-3 if dtype == np.float16 else 2e-4)


def test_a_norm_past_float16_whose_statistic_is_a_result_too(parse):
    model = parse(
        """g (float16[2, 4] x) => (float16[2, 4] y, float16[2, 1] v) {
            s = Mul(x, x)  v = ReduceSum(s, last)  r = Sqrt(v)  n = Div(x, r)  y = MatMul(n, eye)
        }""",
        last=np.array([-1]),
        eye=np.eye(4, dtype=np.float16),
    )
    x = np.float16([[60000, -60000, 60000, 60000], [0, 3, 0, 4]])
    y, v = InferenceSession(model).run(None, {"x": x})
    np.testing.assert_array_equal(
        y, np.float16([[0.5, -0.5, 0.5, 0.5], [0, 0.6, 0, 0.8]]), strict=True
    )
    np.testing.assert_array_equal(v, np.float16([[np.inf], [25]]), strict=True)
