"""What docs/limits.md promises."""

import gc as garbage
import time
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcops as gc
from gcops.core.array import _shared_scalar
from gcops.core.capabilities import MAX_BINDING_BYTES, Capabilities
from gcops.core.dims import is_dim
from gcops.core.tensor_info import _interned_info
from gcops.lowering.ir import Dispatch
from gcops.lowering.plan import lower
from gcops.ops.elementwise.promoted import _known_promotion


def test_past_a_limit_the_refusal_is_quick_and_needs_no_memory(python):
    python(
        """
        import resource, time
        from pytest import raises
        x = gc.asarray(np.ones((1, 1, 1), np.float32))
        assert gc.copy(x).item() == 1
        if x.device.info.kind == "CPU":  # a GPU's driver maps far more than it uses
            mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (mapped + (1 << 30),) * 2)
        vast = gc.broadcast_to(x, (1 << 20,) * 3)
        start = time.process_time()
        for error, call in [
            (gc.LimitError, lambda: gc.reshape(x, (1,) * 9)),
            (gc.LimitError, lambda: gc.asarray(np.ones((1,) * 9))),
            (gc.OutOfMemoryError, lambda: gc.zeros(1 << 37)),
            (gc.OutOfMemoryError, lambda: gc.empty((1 << 40, 1 << 40))),
            (gc.OutOfMemoryError, lambda: gc.asarray(x, padding=1 << 30)),
            (gc.OutOfMemoryError, lambda: gc.asarray(np.ones((1, 1)), padding=1 << 30)),
            (gc.OutOfMemoryError, lambda: gc.asarray(np.broadcast_to(1, 1 << 50))),
            (gc.OutOfMemoryError, lambda: gc.compile(lambda: gc.zeros(1 << 50))),
            (gc.LimitError, lambda: gc.sum(vast)),
            (gc.LimitError, lambda: gc.compile(lambda x: gc.sum(x + 1), vast)),
        ]:
            with raises(error):
                call()
        assert time.process_time() - start < 2
        assert gc.copy(x).item() == 1
        """
    )


def test_an_operator_that_cannot_split_names_both_sizes(pretend):
    class Whole(gc.ops.ShiftLeft):
        name = "shift_left"

        def split_axes(self, *inputs):
            return ()

    pretend(binding_bytes=4096)
    with pytest.raises(gc.LimitError, match=r"8,000 bytes.* 4,096"):
        Whole().configure(np.ones(2000, np.int32), np.int32(1))


HUGE = gc.TensorInfo((3, 40_000, 40_000), np.int8)
REPEATED = gc.TensorInfo((1,), np.int8).broadcast_to(HUGE.shape)


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        (gc.ops.ShiftLeft(), [HUGE, REPEATED]),
        (gc.ops.Copy(), [REPEATED]),
        (gc.ops.Copy(), [HUGE.permuted((2, 0, 1))]),
        (gc.ops.DepthConcatenate(), [HUGE, gc.TensorInfo((1, 2, 2), np.int8)]),
        (gc.ops.Reshape((-1,)), [gc.TensorInfo(HUGE.shape, np.int8, padding=1)]),
    ],
    ids=lambda x: getattr(x, "name", ""),
)
def test_on_a_gpu_no_dispatch_binds_more_than_32_bits_can_index(op, inputs):
    steps = [x for x in lower(op, inputs, None, Capabilities()).steps if isinstance(x, Dispatch)]
    ranges = [bound for step in steps for bound in step.ranges if bound]
    assert max(x.end - x.begin for x in ranges) <= MAX_BINDING_BYTES
    assert max(x.end for x in ranges if x.written) >= HUGE.nbytes > 1 << 32


@pytest.mark.slow
def test_more_elements_than_31_bits_count():
    device, size = gc.Device(), 2**31 + 5
    x = gc.zeros(size, np.int8, device)
    gc.ops.Copy().configure(np.int8([3]), outputs=[x[-2:-1]]).run()
    shifted = x << 1
    assert shifted[-3:].numpy().tolist() == [0, 6, 0]
    assert int(gc.argmax(shifted)) == size - 2
    assert int(gc.max(shifted)) == 6


@pytest.mark.slow
def test_a_broadcast_of_more_elements_than_32_bits_count():
    ones = gc.broadcast_to(gc.asarray(np.int64(1), gc.Device()), (2**16 + 1, 2**16))
    assert int(gc.sum(ones)) == ones.size


def test_a_tensor_larger_than_lavapipes_binding():
    x = np.zeros(2**25 + 5, np.int32)
    x[-2] = 3
    shifted = gc.shift_left(gc.asarray(x, gc.Device()), 1)
    assert np.array_equal(shifted, x << 1)
    assert (int(gc.argmax(shifted)), int(gc.sum(shifted))) == (x.size - 2, 6)


def chain(x, length):
    for n in range(length):
        x = gc.copy(x[::-1]) if n % 2 else x + 1
    return x


def fan(x, width):
    return gc.concat([gc.cumulative_sum(x + n, axis=0) for n in range(width)], axis=1)


@pytest.mark.parametrize(
    "job",
    [
        lambda x, n: gc.depth_concat([x] * n),
        lambda x, n: gc.concat([x] * n, axis=1),
        lambda x, n: gc.compile(lambda x: chain(x, n), x),
        lambda x, n: gc.compile(lambda x: fan(x, n // 2), x),
    ],
    ids=["depth concat", "concat", "a chain", "a fan"],
)
def test_ten_times_the_job_takes_far_less_than_a_hundred_times_as_long(job):
    x = gc.asarray(np.ones((2, 4, 4), np.int32), gc.Device())

    def seconds(size):
        start = time.thread_time()
        job(x, size)
        return time.thread_time() - start

    seconds(20)
    assert seconds(1500) < 40 * seconds(150)


@pytest.mark.slow
def test_a_chain_of_20000_nodes():
    x = gc.asarray(np.arange(4, dtype=np.int32), gc.Device())
    assert_array_equal(gc.compile(lambda x: chain(x, 20_000), x)(x), np.arange(4) + 10_000)


@pytest.mark.parametrize("calls", [300, pytest.param(100_000, marks=pytest.mark.slow)])
def test_memory_stays_flat_under_ever_new_shapes(calls, monkeypatch):
    capacity = min(calls // 20, 500)  # a full cache's dict swings by 40 bytes an entry
    monkeypatch.setattr("gcops.runtime.device.MAX_EXECUTABLES", capacity)
    monkeypatch.setattr("gcops.runtime.device.MAX_SCALARS", capacity)
    device = gc.Device()
    source = gc.zeros(4 * calls, np.int32, device)
    program = gc.compile(lambda x: x + 1, source)

    def usage_after(sizes):
        for size in sizes:
            x = source[: 4 * size]
            program(x) if size % 4 == 0 else x + size
        device.scheduler.sync()
        for cache in (_interned_info, _known_promotion, _shared_scalar):
            cache.cache_clear()  # they are bounded, but too large to fill here
        garbage.collect()
        return device.memory().buffers, tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        early = usage_after(range(1, calls // 2))
        late = usage_after(range(calls // 2, calls))
    finally:
        tracemalloc.stop()
    assert late[0] <= early[0]
    assert late[1] < early[1] + 50_000 + calls


def test_the_tables_of_ever_new_transforms_do_not_pile_up(monkeypatch):
    monkeypatch.setattr("gcops.runtime.device.MAX_TABLE_BYTES", 100_000)
    device = gc.Device()
    signal = gc.ones(1100, gc.complex64, device)
    primes = [n for n in range(900, 1100) if all(n % k for k in range(2, 34))]
    for length in primes:
        assert gc.fft.fft(signal[:length])[0].item() == pytest.approx(length, rel=1e-5)
    # Each length has some 40 kB of tables, and the last four are kept in any case.
    assert len(primes) > 25
    assert device.memory().used_bytes < 400_000


def test_a_symbol_table_stays_small_when_every_shape_is_pinned(monkeypatch):
    monkeypatch.setattr("gcops.graph.trace_cache.MAX_COMPILATIONS", 8)
    entries = []

    @gc.compile
    def doubled(x):
        length = x.shape[0]
        if is_dim(length):
            assert length // int(length) == 1  # a new atom in each trace
            entries.append(len(length.symbols.atoms))
        return x + x

    for length in range(20, 60):
        doubled(np.zeros(length, np.float32))
    assert len(entries) > 30
    assert max(entries) <= max(entries[:8])


def test_the_pool_keeps_only_so_much_idle_memory():
    device = gc.Device()
    for megabytes in range(1, 200, 2):
        gc.empty(megabytes << 20, np.int8, device)
    assert device.memory().reserved_bytes < (512 << 20 if device.info.kind == "CPU" else 1280 << 20)
