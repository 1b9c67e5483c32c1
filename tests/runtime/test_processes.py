"""Threads, forks, exits and the cache on disk."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gcops as gc
from gcops.core.cache import CacheEntry
from gcops.runtime.pipelines import disk_cache


def in_threads(work, count=6):
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(work, range(count)))


def test_threads_share_a_device(eager_switching):
    def work(n):
        for count in range(15):
            x = np.full(1000 + 4 * count, n + 1, np.int32)
            assert_array_equal(gc.shift_left(gc.shift_left(x, 1), count), x << 1 << count)

    in_threads(work)


def test_threads_share_a_program_with_its_shapes_and_branches(eager_switching):
    def function(x, odd):
        y = gc.depth_concat([x << 1, x])
        return y << 1 if odd else y

    program = gc.compile(function, np.ones((1, 4, 4), np.int32), True)

    def work(n):
        for iteration in range(15):
            x = np.full((1, 4 + iteration % 3, 4), 100 * n + iteration, np.int32)
            assert_array_equal(program(x, n % 2 == 1), np.concatenate([x << 1, x]) << n % 2)

    in_threads(work)


def test_a_trace_or_a_recording_takes_only_its_own_threads_work(device):
    def elsewhere(_):
        assert gc.shift_left(np.ones(4, np.int32), 2).numpy().tolist() == [4] * 4

    gc.compile(lambda: in_threads(elsewhere, 1))
    with device.scheduler.record():
        in_threads(elsewhere, 1)


def test_exit_is_clean_with_tensors_alive_and_work_in_flight(python):
    python("""
        import atexit, ctypes
        kept = gc.asarray(np.ones(1 << 22, np.int32))
        cycle = [gc.shift_left(kept, 3), gc.compile(gc.copy, kept), gc.asarray([1])]
        cycle.append(cycle)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept))  # so that its device never closes
        atexit.register(lambda: (kept << 1).numpy() is gc.copy(kept[::3]))
    """)


@pytest.mark.parametrize(
    "work", ["(x << 1).device.scheduler.sync()", "gc.copy(gc.astype(x, next(dtypes))[::-1])"]
)
def test_exit_is_clean_with_daemon_threads_in_the_driver(python, work, tmp_path):
    script = f"""
        import itertools, threading, time
        x = gc.asarray(np.ones(1 << 21, np.int32))
        dtypes = itertools.cycle("bhlBHILefd")
        def forever():
            while True:
                {work}
        for _ in range(3):
            threading.Thread(target=forever, daemon=True).start()
        time.sleep(0.2)
    """
    python(script, GCOPS_CACHE_DIR=str(tmp_path), MESA_SHADER_CACHE_DISABLE="true")


def test_a_forked_child_opens_its_own_device_and_is_refused_its_parents(python):
    python("""
        import multiprocessing, warnings
        from pytest import raises
        warnings.simplefilter("ignore", DeprecationWarning)
        X = np.arange(8, dtype=np.int32)
        x, program = gc.asarray(X), gc.compile(lambda x: x << 1, X)
        pending, on_cpu = x << 2, x.device.info.kind == "CPU"

        def in_child():
            global x, pending
            for inherited in (pending.numpy, lambda: x << 1, x.device.scheduler.sync):
                with raises(gc.DeviceError, match="spawn"):
                    inherited()
            del x, pending
            if on_cpu:
                assert (program(X).numpy() == X << 1).all()
                return
            try:  # NVIDIA's driver opens nothing in a forked child
                assert (program(X).numpy() == X << 1).all()
            except gc.DeviceError as error:
                assert "spawn" in str(error)

        child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
        child.start()
        child.join(100)
        assert child.exitcode == 0
        assert (pending.numpy() == X << 2).all()
    """)


def test_under_a_cap_on_address_space_an_allocation_fails_and_the_rest_works(python, device):
    # Newer lavapipes report success here, and hand out memory that isn't there.
    if device.info.kind != "CPU":
        pytest.skip("a GPU's memory is not the process's")
    python("""
        import resource
        from pytest import raises
        x = gc.asarray(np.arange(8, dtype=np.int32))
        assert (x << 1).numpy()[3] == 6
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + (512 << 20),) * 2)
        held = []
        with raises(gc.OutOfMemoryError):
            for _ in range(4):
                held.append(gc.empty(200 << 20, np.int8))
        assert held
        held.clear()
        assert gc.zeros(75 << 20, np.int32)[-1].item() == 0
        assert (x << 2).numpy()[3] == 12
    """)


def test_running_out_of_host_memory_is_typed_and_the_device_still_works(python):
    python("""
        import resource, threading
        from pytest import raises
        from gcops.runtime.transfers import stage
        host, x = np.zeros((4096, 4096), np.float32), gc.zeros((4096, 4096))
        small = gc.asarray(np.arange(8, dtype=np.int32))
        assert (small << 1).numpy()[3] == 6
        # The pools keep these blocks, so that what fails below is the host's own allocation.
        gc.asarray(host).numpy()
        stage(x.device, host)
        threading.stack_size(64 << 20)
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + (32 << 20),) * 2)
        for action, call in [
            ("read-back", x.numpy),
            ("read-back", lambda: np.asarray(x)),
            ("upload", lambda: gc.asarray(host.T)),
            ("upload", lambda: gc.asarray(host, padding=1)),
            ("upload.*thread", lambda: stage(x.device, host.T)),
        ]:
            with raises(gc.OutOfMemoryError, match=action):
                call()
            assert (small << 1).numpy()[3] == 6
    """)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GCOPS_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def use_and_close_a_device():
    x = np.arange(8, dtype=np.int32)
    assert_array_equal(gc.shift_left(gc.asarray(x, gc.Device()), 1), x << 1)


def test_pipelines_are_saved_when_a_device_closes_and_loaded_by_the_next(
    cache, device, monkeypatch
):
    use_and_close_a_device()
    saved = disk_cache(device.info).read()
    assert saved[16:32] == bytes(
        device.info._adapter.cache_uuid
    )  # the header that Vulkan lays down

    loaded, queue = [], gc.runtime.device.vulkan.Queue
    monkeypatch.setattr("gcops_native.vulkan.Queue", lambda *x: loaded.append(x[2]) or queue(*x))
    use_and_close_a_device()
    assert loaded == [saved]


@pytest.mark.parametrize(
    "damage",
    [lambda x: b"", lambda x: x[:-1], lambda x: x[:40] + b"\xff" + x[41:], lambda x: x[::-1]],
    ids=["empty", "cut", "flipped", "garbage"],
)
def test_a_damaged_cache_is_ignored_and_mended(cache, device, damage):
    use_and_close_a_device()
    entry = disk_cache(device.info)
    entry.path.write_bytes(damage(entry.path.read_bytes()))
    assert entry.read() is None
    use_and_close_a_device()
    assert entry.read()


def test_an_entry_under_another_name_is_not_believed(cache):
    first, second = CacheEntry("kind", 1), CacheEntry("kind", 2)
    first.write(b"one")
    second.path.write_bytes(first.path.read_bytes())
    assert (first.read(), second.read()) == (b"one", None)


@pytest.mark.parametrize(
    "obstacle", ["read-only", "a file for the folder", "a folder for the file"]
)
def test_a_cache_that_cannot_be_written_stops_nothing(cache, device, obstacle):
    if obstacle == "read-only":
        cache.mkdir(0o500)
    elif obstacle == "a file for the folder":
        cache.touch()
    else:
        disk_cache(device.info).path.mkdir(parents=True)
    use_and_close_a_device()
    assert not list(cache.parent.rglob("*.partial"))


def test_writers_that_share_a_cache_never_show_half_an_entry(cache):
    CacheEntry("kind").write(bytes(100_000))

    def work(n):
        for _ in range(20):
            CacheEntry("kind").write(bytes([n]) * 100_000)
            assert len(set(CacheEntry("kind").read())) == 1

    in_threads(work)
