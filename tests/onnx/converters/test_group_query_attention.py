"""GroupQueryAttention against ONNX Runtime, on a prompt and on single tokens."""

import numpy as np
import pytest

import gcops as gc
from gcops.core.tuning import GPU
from gcops.onnx import InferenceSession
from gcops.onnx.session import runner_of
from gcops.testing.models import relative_error

INPUTS = "query key value past_key past_value last total cos sin position_ids bias sinks"
INPUTS += " k_scale v_scale q_norm k_norm query_lengths"


@pytest.fixture
def node(single, rng):
    """A model and feeds, for `length` rows that leave each sample with `totals` tokens."""

    def make(length, totals, past, dtype="f4", heads=(4, 2), size=16, outputs=3, **options):
        def normal(*shape):
            return rng.standard_normal(shape).astype(dtype)

        batch, total, given = len(totals), max(*totals, length), options.pop("given", "").split()
        widths = [n * size for n in (*heads, heads[1])]
        inputs = {
            "query": normal(batch, length, widths[0] if "key" in given else sum(widths)),
            "last": np.int32(totals) - 1,
            "total": np.array(total, np.int32),
            **options.pop("inputs", {}),
        }
        optional = {
            "position_ids": rng.integers(0, 9, (batch, length)),
            "bias": normal(batch, 1, length, total),
            "sinks": normal(heads[0]),
        }
        if "key" in given:
            rows = options.pop("new_keys", length)
            inputs |= {name: normal(batch, rows, widths[1]) for name in ("key", "value")}
        if past is not None:
            inputs |= {x: normal(batch, heads[1], past, size) for x in ("past_key", "past_value")}
        if pairs := options.pop("pairs", 0):
            angles = 3 * normal(total + 20, pairs)
            inputs |= {"cos": np.cos(angles), "sin": np.sin(angles)}
            options["do_rotary"] = 1
        inputs |= {name: optional[name] for name in given if name in optional}
        operator = "com.microsoft.GroupQueryAttention"
        options |= {"num_heads": heads[0], "kv_num_heads": heads[1]}
        names = INPUTS.split()
        listed = names[: max(map(names.index, inputs)) + 1]
        return single(operator, *map(inputs.get, listed), outputs=outputs, **options)

    return make


STEPS = {
    "prompt": (7, [7], None),
    "padded prompts": (7, [7, 4], 0),
    "next prompt": (6, [11], 5),
    "token": (1, [10], 9),
    "tokens in roomy caches": (1, [270, 3, 1], 280),
}
OPTIONS = {
    "plain": {"given": "key"},
    "rotary": {"pairs": 8, "scale": 0.3},
    "part rotary": {"pairs": 8, "size": 48, "heads": (3, 1), "dtype": "f2"},
    "interleaved": {"pairs": 8, "size": 32, "rotary_interleaved": 1, "heads": (2, 2)},
    "window": {"local_window_size": 3, "softcap": 1.5, "smooth_softmax": 1},
    "positions": {"pairs": 8, "given": "key position_ids sinks"},
    "bias": {"given": "bias", "softcap": 2.0, "size": 40},
    "both ways": {"causal": 0},
    "scores": {"qk_output": 1, "outputs": 4, "given": "bias", "local_window_size": 4},
    "weights": {"qk_output": 2, "outputs": 4, "given": "sinks"},
}


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(
    "name", [x if x == "rotary" else pytest.param(x, marks=pytest.mark.extended) for x in OPTIONS]
)
def test_it_agrees(name, step, node, assert_agrees):
    options = OPTIONS[name]
    assert_agrees(*node(*STEPS[step], **options), within=3e-3 if "dtype" in options else 1e-5)


@pytest.mark.extended
@pytest.mark.parametrize("step", ["padded prompts", "tokens in roomy caches"])
@pytest.mark.parametrize("name", ["part rotary", "window"])
def test_it_agrees_with_a_gpus_kernels(name, step, node, assert_agrees, pretend):
    pretend(tuning=GPU, compute_units=16)
    test_it_agrees(name, step, node, assert_agrees)


@pytest.mark.parametrize("length", [1, 3])
def test_a_layer_with_no_keys_of_its_own(length, node, assert_agrees):
    assert_agrees(*node(length, [9], 9, given="key", new_keys=0, pairs=8))


def test_the_first_tokens_of_a_batch_share_one_position(node, assert_agrees):
    assert_agrees(*node(1, [1, 1, 1], 0, pairs=8, given="position_ids"))


@pytest.mark.extended
@pytest.mark.parametrize("step", ["next prompt", "token"])
def test_half_precision(step, node, assert_agrees):
    assert_agrees(*node(*STEPS[step], pairs=8), within=3e-3, precision="fp16")


def test_padded_chunks(node, peer):
    valid, totals = [2, 0, 5], [9, 4, 5]
    model, feeds = node(5, totals, 14, pairs=8, inputs={"query_lengths": np.int32(valid)})
    ours, theirs = InferenceSession(model).run(None, feeds), peer(model).run(None, feeds)
    for n, (rows, total) in enumerate(zip(valid, totals, strict=True)):
        assert relative_error(ours[0][n, :rows], theirs[0][n, :rows]) < 1e-5
        assert relative_error(ours[1][n, :, :total], theirs[1][n, :, :total]) < 1e-5


@pytest.mark.extended
@pytest.mark.parametrize(("length", "total"), [(1, 5), (1, 12), (4, 11), (13, 13)])
def test_a_sliding_cache(length, total, node, peer):
    options = {"local_window_size": 4, "sliding_window_cache": 1, "pairs": 8, "given": "bias"}
    model, feeds = node(length, [total], 6, **options)
    ours, theirs = InferenceSession(model).run(None, feeds), peer(model).run(None, feeds)
    resident = {5: 5, 11: 5, 12: 6, 13: 4}[total]
    assert relative_error(ours[0], theirs[0]) < 1e-5
    for got, wanted in zip(ours[1:], theirs[1:], strict=True):
        assert got.shape == wanted.shape
        assert relative_error(got[:, :, :resident], wanted[:, :, :resident]) < 1e-5


@pytest.mark.extended
@pytest.mark.parametrize(("bits", "kind", "length"), [(8, "PER_CHANNEL", 1), (4, "PER_TENSOR", 3)])
def test_a_quantized_cache(bits, kind, length, node, assert_agrees, rng):
    past = rng.integers(0, 256, (1, 2, 5, 2 * bits)).astype(np.int8 if bits == 8 else np.uint8)
    scale = rng.uniform(2, 4, (1, 2, 1, 16) if kind == "PER_CHANNEL" else 1) / 2**bits
    inputs = {
        "past_key": past,
        "past_value": ~past,
        "k_scale": np.float32(scale),
        "v_scale": np.float32(2 * scale),
    }
    options = {"k_quant_type": kind, "v_quant_type": kind, "kv_cache_bit_width": bits}
    assert_agrees(*node(length, [5 + length], None, inputs=inputs, pairs=8, **options))


def test_norms_of_the_queries_and_keys(node, peer, rng):
    """ONNX Runtime's CPU provider lacks them."""
    weights = dict(zip(("q_norm", "k_norm"), rng.random((2, 16), np.float32), strict=True))
    model, feeds = node(1, [4], 3, given="key", inputs=weights, k_norm_epsilon=0.5)
    ours = InferenceSession(model).run(None, feeds)
    for name, weight, epsilon in (("x0", "x14", 1e-6), ("x1", "x15", 0.5)):
        normed = gc.reference.rms_norm(feeds[name].reshape(-1, 16), feeds.pop(weight), -1, epsilon)
        feeds[name] = normed.reshape(1, 1, -1)
    theirs = peer(node(1, [4], 3, given="key")[0]).run(None, feeds)
    assert max(map(relative_error, ours, theirs)) < 1e-5


def on_device(feeds, valid):
    """The feeds with caches that are NaN past their `valid` rows, and those as outputs."""
    caches = np.stack([feeds["x3"], feeds["x4"]])
    caches[..., valid:, :] = np.nan
    keys, values = gc.asarray(caches)  # two views of one allocation
    return feeds | {"x3": keys, "x4": values}, {"y1": keys, "y2": values}


@pytest.mark.parametrize("length", [1, 6])
def test_a_shared_cache_is_updated_in_place(length, node, peer):
    model, feeds = node(length, [270], 300, pairs=8)
    wanted, session = peer(model).run(None, feeds), InferenceSession(model)
    feeds, into = on_device(feeds, 270 - length)
    (result,) = session.run_on_device(["y0"], feeds, into=into)
    assert relative_error(result.numpy(), wanted[0]) < 1e-5
    for cache, theirs in zip(into.values(), wanted[1:], strict=True):
        assert relative_error(cache.numpy()[:, :, :270], theirs[:, :, :270]) < 1e-5
        assert np.isnan(cache.numpy()[:, :, 270:]).all()
    if length == 1:
        program, _ = runner_of(session).prepare(["y0"], feeds, into)
        dispatches = program.describe()["segments"][-1]["dispatches"]
        assert dispatches == ["take", "take", "decode_step", "merge_attention"]


@pytest.mark.parametrize(("length", "last"), [(1, 12), (1, -1), (1, 2**31 - 1), (3, 12)])
def test_a_position_outside_the_cache_writes_nothing(length, last, node, device):
    model, feeds = node(length, [9], 12)
    before = feeds["x3"]
    feeds, into = on_device(feeds | {"x5": np.int32([last])}, 12)
    with pytest.raises(gc.ArgumentError, match="outside the cache"):
        InferenceSession(model).run_on_device(None, feeds, into=into)[0].numpy()
    np.testing.assert_array_equal(into["y1"].numpy(), before)


def test_a_cache_of_any_layout_can_be_shared(node, peer):
    model, feeds = node(1, [9], 12, pairs=8)
    wanted = peer(model).run(None, feeds)
    keys = gc.reshape(gc.asarray(np.append(np.float32(0), feeds["x3"]))[1:], feeds["x3"].shape)
    values = gc.asarray(feeds["x4"], padding=1)
    feeds |= {"x3": keys, "x4": values}
    results = InferenceSession(model).run_on_device(None, feeds, into={"y1": keys, "y2": values})
    for got, theirs in zip(results, wanted, strict=True):
        assert relative_error(got.numpy()[..., :9, :], theirs[..., :9, :]) < 1e-5


def test_a_short_and_a_long_context_have_one_plan_each(node):
    model, feeds = node(1, [2], 5000)
    session, (feeds, into) = InferenceSession(model), on_device(feeds, 5000)
    program, _ = runner_of(session).prepare(None, feeds, into)
    counts = []
    for total in (2, 3, 256, 257, 1100, 5000):
        lengths = {"x5": np.int32([total - 1]), "x6": np.array(total, np.int32)}
        session.run_on_device(None, feeds | lengths, into=into)
        counts.append(len(program.describe()["compilations"]))
    assert counts == [1, 2, 2, 3, 3, 3]
    assert program.describe()["compilations"][-1]["work"] == "plan"


def test_a_short_context_is_one_dispatch(node, steps):
    model, feeds = node(1, [256], 5000)
    feeds, into = on_device(feeds, 5000)
    names = steps(lambda: InferenceSession(model).run_on_device(None, feeds, into=into))
    assert names.count("decode_step") == 1
    assert "merge_attention" not in names
