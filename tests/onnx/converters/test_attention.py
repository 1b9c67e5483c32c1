"""The attention nodes but GroupQueryAttention, and rotary embedding."""

import numpy as np
import pytest

import gcops as gc
from gcops.onnx import InferenceSession
from gcops.testing.models import relative_error

BATCH, LENGTH, HEADS, SIZE, PAST = 2, 5, 2, 8, 3
WIDTH = HEADS * SIZE


@pytest.fixture
def normal(rng):
    return lambda *shape: rng.standard_normal(shape, np.float32)


def mask_of(kind, keys, rng):
    masks = {
        None: None,
        "ends": [keys - 2, 0],
        "ends and starts": [keys, keys - 1, 2, 0],
        "ends and totals": [keys - 2, 1, 0, LENGTH, 2 * LENGTH, 0, keys, 2 * keys],
        "keys": np.tri(BATCH, keys, 2),
        "pairs": rng.integers(0, 2, (BATCH, LENGTH, keys)) | np.eye(1, keys, dtype=int),
    }
    return kind and np.array(masks[kind], np.int32)


def tiers(quick, *others):
    return [quick, *(pytest.param(*x, marks=pytest.mark.extended) for x in others)]


@pytest.mark.parametrize(
    ("mask", "past", "options"),
    tiers(
        ("keys", 0, {}),
        ("ends", 0, {"qkv_hidden_sizes": [8, 8, 32], "mask_filter_value": -3.0}),
        ("ends and starts", PAST, {"scale": 0.2}),
        ("ends and totals", 0, {}),
        ("pairs", PAST, {"unidirectional": 1}),
        (None, 0, {"unidirectional": 1, "outputs": 2}),
    ),
)
def test_attention(mask, past, options, single, assert_agrees, normal, rng):
    inputs = [normal(BATCH, LENGTH, 12), normal(12, 3 * WIDTH) / 3, normal(3 * WIDTH)]
    inputs.append(mask_of(mask, past + LENGTH, rng))
    if past:
        inputs.append(normal(2, BATCH, HEADS, past, SIZE))
        options = options | {"outputs": 2}
    elif mask == "keys":
        inputs += None, normal(1, HEADS, LENGTH, LENGTH)
    assert_agrees(*single("com.microsoft.Attention", *inputs, num_heads=HEADS, **options))


@pytest.mark.parametrize(
    ("mask", "past", "options"),
    tiers(
        ("keys", PAST, {"unidirectional": 1, "outputs": 3}),
        ("ends", 0, {"scale": 0.2, "mask_filter_value": -3.0}),
        ("ends", 0, {"mask_filter_value": -np.inf}),
        ("ends and totals", 0, {}),
        ("pairs", PAST, {"outputs": 4}),
        (None, 0, {"unidirectional": 1, "outputs": 3}),
    ),
)
def test_multi_head_attention(mask, past, options, single, assert_agrees, normal, rng):
    keys = past + LENGTH
    inputs = [*normal(3, BATCH, LENGTH, WIDTH), normal(3 * WIDTH), mask_of(mask, keys, rng)]
    inputs.append(normal(BATCH, 1, LENGTH, keys))
    inputs.extend(normal(2, BATCH, HEADS, past, SIZE) if past else ())
    model, feeds = single("com.microsoft.MultiHeadAttention", *inputs, num_heads=HEADS, **options)
    for scores in model.graph.output[3:]:  # ONNX Runtime can't infer their type
        scores.type.tensor_type.elem_type = model.graph.input[0].type.tensor_type.elem_type
    assert_agrees(model, feeds)


@pytest.mark.extended
@pytest.mark.parametrize("columns", [(), (3 * WIDTH,)])
def test_quantized_attention(columns, single, assert_agrees, normal, rng):
    x = rng.integers(0, 256, (BATCH, LENGTH, 12), np.uint8)
    weights = rng.integers(-60, 60, (12, 3 * WIDTH), np.int8)
    scales = np.array(0.01, np.float32), rng.uniform(0.005, 0.02, columns).astype(np.float32)
    zero_points = np.array(120, np.uint8), np.full(columns, 3, np.int8)
    inputs = x, weights, normal(3 * WIDTH), *scales, mask_of("ends", LENGTH, rng), *zero_points
    assert_agrees(*single("com.microsoft.QAttention", *inputs, num_heads=HEADS))


@pytest.mark.extended
@pytest.mark.parametrize("causal", [0, 1])
@pytest.mark.parametrize("by_head", [False, True])
def test_cross_attention(by_head, causal, single, assert_agrees, normal):
    shapes = [(BATCH, HEADS, 7, SIZE)] * 2 if by_head else [(BATCH, 7, WIDTH), (BATCH, 7, 24)]
    bias = normal(3 * WIDTH if by_head else 2 * WIDTH + 24)
    inputs = normal(BATCH, LENGTH, WIDTH), *(normal(*shape) for shape in shapes), bias
    operator = "com.microsoft.MultiHeadAttention"
    assert_agrees(*single(operator, *inputs, num_heads=HEADS, unidirectional=causal))


def run(model_and_feeds, open_=InferenceSession):
    model, feeds = model_and_feeds
    return open_(model).run(None, feeds)


@pytest.mark.extended
def test_packed_inputs_give_what_separate_ones_do(single, peer, normal):
    def node(*inputs):
        return single("com.microsoft.MultiHeadAttention", *inputs, num_heads=HEADS)

    packed = normal(BATCH, LENGTH, HEADS, 3, SIZE)
    q, k, v = (packed[:, :, :, n].reshape(BATCH, LENGTH, WIDTH) for n in range(3))
    (wanted,) = run(node(q, k, v), peer)
    for inputs in ([packed], [q, packed[:, :, :, 1:]]):
        assert relative_error(run(node(*inputs))[0], wanted) < 1e-5


@pytest.mark.extended
def test_beams_in_a_shared_buffer(single, peer, normal, rng):
    past, beams = normal(2, 4, HEADS, 9, SIZE), rng.integers(0, 2, (2, 2, 9), np.int32)
    inputs = *normal(3, 4, 1, WIDTH), None, None, None, *past, np.int32([6]), beams
    model, feeds = single("com.microsoft.MultiHeadAttention", *inputs, num_heads=HEADS, outputs=3)
    theirs = peer(model)
    binding = theirs.io_binding()
    binding.bind_output("y0")
    for name, x in feeds.items():
        binding.bind_cpu_input(name, x)
    ours = InferenceSession(model).run(None, feeds)
    for name, x in zip(("y1", "y2"), past, strict=True):
        binding.bind_output(name, "cpu", 0, x.dtype, x.shape, x.ctypes.data)
    theirs.run_with_iobinding(binding)
    for got, wanted in zip(ours, binding.copy_outputs_to_cpu(), strict=True):
        assert relative_error(got, wanted) < 1e-5


@pytest.mark.extended
def test_attention_in_a_shared_buffer_with_rotary_embedding(single, normal):
    """ONNX Runtime's CPU provider has neither, nor a mask for the longest sequence."""
    x, weights = normal(BATCH, LENGTH, 12), normal(12, 3 * WIDTH) / 3
    past, total = np.full((2, BATCH, HEADS, 12, SIZE), np.nan, np.float32), PAST + LENGTH
    past[:, :, :, :PAST] = normal(2, BATCH, HEADS, PAST, SIZE)
    q, k, v = (x @ weights).reshape(BATCH, LENGTH, 3, HEADS, SIZE).transpose(2, 0, 3, 1, 4)
    angles = np.outer(np.arange(PAST, total), 1e4 ** -(np.arange(0, SIZE, 2) / SIZE))
    q, k = (gc.reference.rotary_embedding(y, np.cos(angles), np.sin(angles)) for y in (q, k))
    k, v = np.concatenate([past[:, :, :, :PAST], [k, v]], 3)
    wanted = gc.reference.attention(q, k, v, causal=True, offset=PAST).swapaxes(1, 2)

    longest = np.broadcast_to(np.tri(12, dtype=np.int32), (BATCH, 1, 12, 12))
    for inputs, options in [
        (
            (None, past, None, np.int32([PAST])),
            {"unidirectional": 1, "past_present_share_buffer": 1},
        ),
        ((longest, past[:, :, :, :PAST]), {}),
    ]:
        options |= {"num_heads": HEADS, "do_rotary": 1, "outputs": 2}
        result, present = run(
            single("com.microsoft.Attention", x, weights, None, *inputs, **options)
        )
        assert relative_error(result, wanted.reshape(result.shape)) < 1e-5
        assert relative_error(present[:, :, :, :total], np.stack([k, v])) < 1e-5


@pytest.mark.parametrize(
    ("shape", "pairs", "first", "options"),
    tiers(
        ((BATCH, LENGTH, WIDTH), 4, None, {}),
        ((BATCH, HEADS, LENGTH, SIZE), 4, [3], {"interleaved": 1, "scale": 2.0}),
        ((BATCH, LENGTH, WIDTH), 2, [0], {"num_heads": HEADS, "rotary_embedding_dim": 4}),
        ((BATCH, LENGTH, WIDTH), 4, None, {"num_heads": HEADS, "rotary_embedding_dim": 4}),
    ),
)
def test_rotary_embedding(shape, pairs, first, options, single, assert_agrees, normal, rng):
    positions = rng.integers(0, 9, (BATCH, LENGTH)) if first is None else np.array(first)
    inputs = normal(*shape), positions, *normal(2, 9, pairs)
    assert_agrees(*single("com.microsoft.RotaryEmbedding", *inputs, **options))


def test_the_lowest_number_in_a_mask_is_not_minus_infinity(single, normal):
    q, k, v = normal(3, 1, 1, 2, SIZE)
    mask = np.float32([[np.finfo(np.float32).min] * 2, [-np.inf] * 2])
    (result,) = run(single("Attention", q, k, v, mask, opset=23))
    np.testing.assert_allclose(result[0, 0], [v[0, 0].mean(0), np.zeros(SIZE)], atol=1e-6)


def test_a_standard_cache_is_updated_in_place(parse, normal):
    text = """m (float[1, 1, 1, 8] x, float[1, 1, 9, 8] past, int64[1] start, int64[1] length)
        => (float[1, 1, 1, 8] y, float[1, 1, 9, 8] present) {
        present = TensorScatter(past, x, start)
        y = Attention<is_causal = 1>(x, present, present, "", "", "", length)
    }"""
    session, x = InferenceSession(parse(text, opset=24)), normal(1, 1, 3, 8)
    cache, wanted = (
        gc.full((1, 1, 9, 8), np.nan, np.float32),
        gc.reference.attention(x, x, x, causal=True),
    )
    for n in range(3):
        feeds = {"x": x[:, :, n : n + 1], "past": cache, "start": [n], "length": [n + 1]}
        with gc.trace() as events:
            y, _ = session.run_on_device(None, feeds, into={"present": cache})
        assert "copy" not in [event.name for event in events if event.kind == "dispatch"]
        assert relative_error(y.numpy()[0, 0, 0], wanted[0, 0, n]) < 1e-5
