"""Long work is cut into submits by an estimate of its time, here on a device taken to be slow."""

import dataclasses
import math
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from gcops_native import vulkan

import gcops as gc
from gcops.graph.profiling import profile
from gcops.graph.program import CompiledFunction
from gcops.runtime.device import as_default
from gcops.testing import Tolerance, assert_same

# The most that one submit of the slow device may hold.
COMMANDS, FLOPS, BYTES, TRANSFERRED_BYTES = 16, 2e7, 4e6, 1e6

SIDE = 128
PRODUCT_FLOPS = 2 * SIDE**3


def open_device(validate=False, **rates):
    usual = {"dispatches": COMMANDS, "flops": FLOPS, "nbytes": BYTES}
    speed = vulkan.Speed(**{**usual, "transferred_bytes": TRANSFERRED_BYTES, **rates})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gcops.runtime.device.submit_budget", lambda _: vulkan.SubmitBudget(1, speed))
        return gc.Device(validate=validate)


@pytest.fixture(scope="module")
def slow_device():
    return open_device(gc.default_device().validate)


@pytest.fixture
def device(slow_device):
    with as_default(slow_device):
        yield slow_device
    slow_device.scheduler.sync()


def submits(device, call, *arguments):
    """The result of `call`, and the names of the dispatches in each of its submits."""
    device.scheduler.sync()
    with gc.trace() as events:
        result = call(*arguments)
        device.scheduler.sync()
    found = [[]]
    for event in events:
        if event.kind == "submit":
            found.append([])
        elif event.kind == "dispatch":
            found[-1].append(event.name)
    assert not found.pop()
    return result, found


def assert_products_are_cut(found, count):
    """No submit has more products than its flops allow, and none is cut for no reason."""
    products = [names.count("matmul") for names in found]
    assert sum(products) == count
    assert 1 < max(products) <= FLOPS // PRODUCT_FLOPS
    assert len(found) <= count // 2 + 2


@pytest.fixture
def shuffle(rng):
    """A permutation matrix, so that a chain of products is exact and shows any that is missed."""
    return np.eye(SIDE, dtype=np.float32)[rng.permutation(SIDE)]


@pytest.fixture
def start(rng):
    return rng.integers(-99, 99, (SIDE, SIDE)).astype(np.float32)


def chain(x, w, length=24):
    for _ in range(length):
        x = x @ w
    return x


def test_short_work_is_one_submit(device, start, shuffle):
    x, w = gc.asarray(start), gc.asarray(shuffle)
    program = gc.compile(lambda x, w: chain(x, w, 2))
    for call in [lambda: x @ w, lambda: program(x, w), lambda: program(x, w)]:
        assert len(submits(device, call)[1]) == 1


def test_a_program_is_cut_on_every_run_and_its_arena_stays_right(device, start, shuffle):
    program, w = gc.compile(chain), gc.asarray(shuffle)
    for n in range(3):
        y, found = submits(device, program, start + n, w)
        assert_products_are_cut(found, 24)
        assert_same(np.asarray(y), chain(start + n, shuffle))


def test_a_recording_is_cut(device, start, shuffle):
    x, w = gc.asarray(start), gc.asarray(shuffle)
    with device.scheduler.record() as recording:
        y = chain(x, w)
    for _ in range(2):
        assert_products_are_cut(submits(device, recording.replay)[1], 24)
        assert_same(y.numpy(), chain(start, shuffle))


def test_unflushed_dispatches_are_cut(device, start, shuffle):
    layers = [gc.ops.MatMul().configure(gc.asarray(start), gc.asarray(shuffle))]
    for _ in range(23):
        layers.append(gc.ops.MatMul().configure(*layers[-1].outputs, layers[0].inputs[1]))
    _, found = submits(device, lambda: [device.scheduler.dispatch(x, flush=False) for x in layers])
    assert_products_are_cut(found, 24)
    assert_same(layers[-1].outputs[0].numpy(), chain(start, shuffle))


def test_deferred_submits_share_a_command_buffer_only_within_the_budget(faulty):
    script = """
        os.environ["GCOPS_SUBMIT_MS"] = "{}"
        x = gc.asarray(X, open_as("CPU", compute_units=0))
        x.device.scheduler._submit_deferred_soon = lambda: None
        assert works(x)
        stall()
        before = calls("vkQueueSubmit")
        for _ in range(60):
            x + x
        print(calls("vkQueueSubmit") - before)
        stall(0)
    """
    # Each call is taken to need between 50 and 100 us.
    assert int(faulty(script.format("inf"))) == 2
    assert 3 + 2 <= int(faulty(script.format(1))) <= 6 + 2


def test_a_loop_is_cut(device, start, shuffle):
    program = gc.compile(lambda x, w: gc.scan(lambda x, _: (x @ w, None), x, length=24)[0])
    x, w = gc.asarray(start), gc.asarray(shuffle)
    y, found = submits(device, program, x, w)
    assert_products_are_cut(found, 24)
    assert_same(y.numpy(), chain(start, shuffle))


def test_many_small_dispatches_are_cut(device):
    program = gc.compile(lambda x: gc.scan(lambda x, _: (x + 1, None), x, length=100)[0])
    y, found = submits(device, program, gc.zeros(4, np.int32))
    assert max(map(len, found)) <= COMMANDS
    assert y.numpy().tolist() == [100] * 4


def test_one_long_dispatch_is_divided(device, rng):
    a, b = rng.integers(-9, 9, (2, 400, 400)).astype(np.float32)
    x, w = gc.asarray(a), gc.asarray(b)
    y, found = submits(device, lambda: x @ w)
    found = [names for names in found if names != ["matmul.split_k_reduce"]]  # on a large GPU
    fewest = math.ceil(2 * 400**3 / FLOPS)
    assert found == [["matmul"]] * len(found)
    assert fewest <= len(found) <= 2 * fewest
    assert_same(y.numpy(), a @ b)


def test_the_pieces_of_a_dispatch_need_no_barrier(device, rng, monkeypatch):
    a = rng.integers(-9, 9, (400, 400)).astype(np.float32)
    monkeypatch.setattr(device.scheduler, "auto_barriers", False)
    assert_same((gc.asarray(a) @ a).numpy(), a @ a)


def test_64_bit_arithmetic_counts_for_more(device):
    def pieces(dtype):
        x = gc.ones((SIDE, SIDE), dtype)
        y, found = submits(device, lambda: x @ x)
        assert (y.numpy() == SIDE).all()
        return len(found)

    assert pieces(np.float32) == 1
    assert pieces(np.float64) >= 4


def test_a_grid_of_several_rows_is_divided():
    """Each workgroup runs once, though gl_NumWorkGroups is now that of its piece."""
    device = open_device(flops=1e9, nbytes=math.inf, transferred_bytes=math.inf)
    count = 70_003 * 256
    with as_default(device):
        y, found = submits(device, lambda: gc.arange(count, dtype=np.int32))
    assert len(found) == 5
    assert np.array_equal(y.numpy(), np.arange(count))


def test_the_estimate_follows_symbolic_sizes(device, rng):
    program, w = gc.compile(lambda x, w: x @ w), rng.integers(-9, 9, (256, 256)).astype(np.float32)
    weights, counts = gc.asarray(w), []
    for rows in (260, 270, 280, 1000, 300):
        a = rng.integers(-9, 9, (rows, 256)).astype(np.float32)
        y, found = submits(device, program, gc.asarray(a), weights)
        assert len(found) >= 2 * a.size * 256 / FLOPS
        assert_same(y.numpy(), a @ w)
        counts.append(len(found))
    assert counts[-1] < counts[-2] / 2


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda m, x: m.max_pool(x, 15, strides=1, pads=7), (1, 2, 64, 64)),
        (lambda m, x: m.sum(m.broadcast_to(x, (64, 64, 2048)), axis=2), (1, 1, 2048)),
        (lambda m, x: m.stft(x, 509, 509), (256, 1018)),
        (lambda m, x: m.sort(x), (16, 2048)),
    ],
)
def test_work_that_reads_its_input_many_times_is_divided(device, rng, function, shape):
    a = rng.standard_normal(shape, np.float32)
    y, found = submits(device, function, gc, gc.asarray(a))
    assert len(found) > 1
    assert_same(y.numpy(), function(gc.reference, a), Tolerance(1e-4, 1e-3))


def test_large_transfers_are_divided(device, rng):
    a = rng.integers(0, 256, 5_000_003, np.uint8)
    fewest = math.ceil(a.nbytes / TRANSFERRED_BYTES)
    x, uploads = submits(device, lambda: gc.asarray(a))
    back, downloads = submits(device, x.numpy)
    assert min(len(uploads), len(downloads)) >= fewest
    assert np.array_equal(back, a)


@pytest.mark.needs_tools
def test_a_users_dispatch_is_never_divided_but_gets_a_submit_of_its_own(device):
    kernel = gc.Kernel(
        """#version 450
        layout(local_size_x_id = 0) in;
        layout(binding = 0) buffer Data { uint x[]; };
        void main() { x[gl_GlobalInvocationID.x] += gl_NumWorkGroups.x; }""",
        constants={0: 64},
        name="add",
    )
    x = gc.zeros(2000 * 64, np.uint32)
    bound = kernel.bind(x, groups=2000)
    _, found = submits(device, lambda: [device.scheduler.dispatch(bound, False) for _ in range(3)])
    assert found == [["add"]] * 3
    assert (x.numpy() == 6000).all()


def test_a_bad_index_in_a_later_piece_is_reported(device):
    indices = np.zeros(1 << 20, np.int32)
    indices[-1] = 9
    with pytest.raises(gc.ArgumentError, match="index"):
        gc.take(gc.zeros(4), indices).numpy()


def test_a_profile_is_cut_and_adds_up_the_pieces(device):
    x, small = gc.ones((400, 400)), gc.ones((8, 8))
    program = CompiledFunction(lambda x, small: (gc.softmax(x @ x), small @ small))
    times, found = submits(device, lambda: profile(program, [x, small], repeats=1))
    names = sorted(time.name for time in times if time.name != "matmul.split_k_reduce")
    assert names == ["matmul", "matmul", "softmax"]
    assert all(time.seconds > 0 for time in times)
    assert len(found) >= 2 * 400**3 / FLOPS


def test_a_loop_that_never_waits_reuses_blocks_across_cuts(device, rng):
    a = np.eye(300, dtype=np.float32)[rng.permutation(300)]
    w = gc.asarray(a)
    before = device.memory(reset_peak=True)
    y = chain(w, w, 12)
    assert device.memory().peak_bytes <= before.used_bytes + 4 * w.nbytes
    assert_same(y.numpy(), chain(a, a, 12))


def test_replays_from_two_threads_do_not_interleave(eager_switching):
    device = open_device(dispatches=1.5)
    with as_default(device):
        total = gc.zeros(1 << 14, np.int32)
        with device.scheduler.record() as recording:
            gc.ops.Copy().configure(total + 1, outputs=[total]).run()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: [recording.replay() for _ in range(200)], range(2)))
    assert (total.numpy() == 400).all()


# The most work in the benchmarks: ViT-B/16 at batch 32 has four times ResNet-50's flops.
VIT = """
    def vit(image, patches, mix, up, down):
        x = gc.reshape(gc.conv(image, patches, strides=16), (32, 768, 196))
        x = gc.permute_dims(gc.concat([x[..., :1], x], 2), (0, 2, 1))
        for _ in range(12):
            qkv = gc.reshape(gc.layer_norm(x) @ up[:, :2304], (32, 197, 3, 12, 64))
            heads = gc.attention(*(gc.permute_dims(qkv[:, :, n], (0, 2, 1, 3)) for n in range(3)))
            x = x + gc.reshape(gc.permute_dims(heads, (0, 2, 1, 3)), x.shape) @ mix
            x = x + gc.gelu(gc.layer_norm(x) @ up) @ down
        return x[:, 0]

    def measure(compute_units):
        device = open_as("discrete GPU", compute_units=compute_units)
        shapes = (768, 3, 16, 16), (768, 768), (768, 3072), (3072, 768)
        weights = [gc.empty(shape, np.float32, device) for shape in shapes]
        program, image = gc.compile(vit), np.zeros((32, 3, 224, 224), np.float32)
        counted = "vkQueueSubmit", "vkBeginCommandBuffer", "vkCreateComputePipelines"
        runs = []
        for _ in range(3):
            before = [calls(name) for name in counted]
            with gc.trace() as events:
                program(image, *weights)
                device.scheduler.sync()
            runs.append(([calls(name) - n for name, n in zip(counted, before)], events))
        return runs

    fail("vkCmdDispatch", 0)  # so that nothing is computed
"""


@pytest.mark.extended
def test_a_large_gpu_runs_a_whole_model_as_if_there_were_no_budget(faulty):
    script = """
    runs = measure(132)
    assert runs[-1][0] == [1, 0, 0], "a replay is one submit of a cached command buffer"
    assert measure(24)[-1][0][0] > 1, "the model is long enough for a small GPU to cut it"
    os.environ["GCOPS_SUBMIT_MS"] = "inf"
    assert runs == measure(132)
    """
    faulty(VIT + script)


@pytest.mark.parametrize(
    ("kind", "milliseconds", "cut"),
    [("CPU", "", False), ("CPU", "0.01", True), ("other", "inf", False), ("other", "0.01", True)],
)
def test_the_variable_overrides_the_budget(monkeypatch, kind, milliseconds, cut):
    monkeypatch.setenv("GCOPS_SUBMIT_MS", milliseconds)
    info = gc.default_device().info
    limits = {**info.limits, "compute_units": 0}  # so that its kind alone gives its speed
    device = gc.Device(dataclasses.replace(info, kind=kind, limits=limits))
    x = gc.empty(1 << 20, np.uint8, device)  # a larger one is read back in chunks
    assert (len(submits(device, x.numpy)[1]) > 1) == cut


def test_a_budget_below_the_cost_of_any_command_does_not_cut_work_to_single_words():
    device = open_device(dispatches=0.1)
    _, found = submits(device, gc.asarray, np.zeros(1 << 20, np.uint8), device)
    assert len(found) == 3


@pytest.mark.parametrize("text", ["0", "-1", "nan", "soon"])
def test_a_bad_variable_is_refused(monkeypatch, text):
    monkeypatch.setenv("GCOPS_SUBMIT_MS", text)
    with pytest.raises(gc.ArgumentError, match=f"GCOPS_SUBMIT_MS .* got '{text}'"):
        gc.Device()


def test_shaders_know_their_workgroup_only_by_its_linear_index():
    """Any other use of the grid would go wrong in the pieces of a divided dispatch."""
    folder = Path(__file__).parents[2] / "shaders"
    use = re.compile(r"gl_(WorkGroupID|GlobalInvocationID|NumWorkGroups)(?!\.z)")
    sources = [*folder.rglob("*.comp"), *folder.rglob("*.glsl")]
    users = [x for x in sources if use.search(x.read_text())]
    # A sanitized dispatch is never divided.
    assert [x.name for x in users if x.parent.name != "sanitizer"] == ["grid.glsl"]
