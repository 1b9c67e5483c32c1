"""Norms that a model spells out are computed in float32, by a stable formula."""

import numpy as np
import onnx
import pytest

from gcops.onnx import InferenceSession

MEAN = "ReduceMean<axes=[{axes}]>"
CENTRED = f"m = {MEAN}(x)  d = Sub(x, m)"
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
    numbers = {"eps": 1e-5, "one": 1, "two": 2, "minus_half": -0.5}
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.array(x, dtype), name) for name, x in numbers.items()
    )
    x = (rng.standard_normal((2, 8, 16)) * 3 + 1000).astype(dtype)
    want = x.astype(float) - centres * x.astype(float).mean(axes, keepdims=True)
    want /= np.sqrt(np.square(want).mean(axes, keepdims=True) + 1e-5)
    (got,) = InferenceSession(model).run(None, {"x": x})
    np.testing.assert_allclose(got, want, atol=2e-3 if dtype == np.float16 else 2e-4)
