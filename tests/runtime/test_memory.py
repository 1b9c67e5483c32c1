"""The pools: what a block holds, how many allocations they make, and what they keep."""

import dataclasses

import numpy as np
import pytest
from gcops_native import vulkan

import gcops as gc


def copy_bytes(device, source, target, nbytes):
    read = vulkan.Operand(0, 0, nbytes, vulkan.Access.READ)
    written = vulkan.Operand(1, 0, nbytes, vulkan.Access.WRITE)
    device._queue.run(vulkan.Commands([vulkan.Transfer(read, written)]), [source, target], True)


@pytest.mark.parametrize("nbytes", [5, 6, 7, 8])
def test_an_operand_reaches_to_the_end_of_its_buffers_last_word_and_no_further(device, nbytes):
    source, target = gc.asarray(np.arange(12, dtype=np.uint8)), gc.zeros(nbytes, np.uint8)
    copy_bytes(device, source._buffer, target._buffer, 8)
    assert target.numpy().tolist() == list(range(nbytes))
    with pytest.raises(gc.ArgumentError, match="outside its tensors"):
        copy_bytes(device, source._buffer, target._buffer, 9)


@pytest.mark.parametrize("nbytes", [300, 600 << 10, 5 << 20])
def test_many_tensors_take_few_allocations(faulty, nbytes):
    faulty(f"""
        device = open_as("CPU", allocations=64)
        count = 30_000 if {nbytes} < 1024 else 150
        tensors = [gc.empty({nbytes}, np.uint8, device) for _ in range(count)]
        staging = [device._allocate({nbytes}, on_host=True) for _ in range(count // 4)]
        assert calls("vkAllocateMemory") - calls("vkFreeMemory") <= 64
        memory = device.memory()
        assert memory.reserved_bytes < 2 * memory.used_bytes + (16 << 20)
    """)


def open_as(kind, **limits):
    real = gc.default_device()
    info = dataclasses.replace(real.info, kind=kind, limits={**real.info.limits, **limits})
    return gc.Device(info, validate=real.validate)


def test_large_blocks_that_share_an_allocation_keep_their_own_values():
    device = open_as("CPU", allocations=32)
    ones = gc.ones(150 << 10, np.int32, device)
    tensors = [ones * n for n in range(60)]
    assert all((x.numpy() == n).all() for n, x in enumerate(tensors))


def test_past_the_last_allocation_there_is_an_error_and_the_device_still_works():
    device, tensors = open_as("CPU", allocations=8), []
    with pytest.raises(gc.OutOfMemoryError, match="8 of its 8 allocations"):
        tensors.extend(gc.empty(256 << n, np.uint8, device) for n in range(9))
    tensors.clear()
    assert (gc.asarray([1, 2], device) + 1).numpy().tolist() == [2, 3]


def test_a_slab_for_many_blocks_gives_way_to_one_block_where_memory_ends(faulty):
    faulty("""
        device = open_as("CPU", allocations=16)
        tensors = [gc.empty(1 << 20, np.uint8, device) for _ in range(7)]
        device.release_memory()
        before = device.memory().reserved_bytes
        fail("vkAllocateMemory", OUT_OF_MEMORY, times=2)
        last = gc.empty(600 << 10, np.uint8, device)
        assert device.memory().reserved_bytes - before < 1 << 20
    """)


def test_idle_memory_is_in_proportion_to_the_devices(faulty):
    faulty("""
        memory = 768 << 20  # a Raspberry Pi with 1 GiB
        device = open_as("integrated GPU", memory_bytes=memory)
        for megabytes in range(1, 300, 3):
            gc.empty(megabytes << 20, np.int8, device)
            assert device.memory().reserved_bytes <= memory // 16 + memory // 8 + (1 << 20)
        assert device.memory().reserved_bytes > memory // 32

        staging = [device._allocate(8 << 20, on_host=True) for _ in range(20)]
        freed = calls("vkFreeMemory")
        staging.clear()
        assert calls("vkFreeMemory") - freed == 16  # 24 MiB stay, and the block last freed
    """)


def test_a_loop_that_never_waits_does_not_pile_up_blocks_too_large_to_keep(faulty):
    faulty("""
        x = gc.ones(4 << 20, np.int32, open_as("CPU", memory_bytes=64 << 20))
        x.device.scheduler.sync()
        live = calls("vkAllocateMemory") - calls("vkFreeMemory")
        for _ in range(20):
            x + x
            assert calls("vkAllocateMemory") - calls("vkFreeMemory") <= live + 1
    """)
