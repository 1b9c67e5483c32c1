"""Failed Vulkan calls, injected beneath gcops by a wrapper around the loader."""


def test_after_running_out_of_memory_the_device_and_its_tensors_work(faulty):
    faulty("""
        x = gc.asarray(X)
        gc.zeros(1)  # so that staging memory for a scalar is already there
        for call in ["vkAllocateMemory", "vkCreateBuffer"]:
            fail(call, OUT_OF_MEMORY)
            with raises(gc.OutOfMemoryError, match="4194304 bytes on"):
                gc.zeros(1 << 20)
            with raises(gc.OutOfMemoryError):
                gc.compile(lambda x: gc.tile(x, (1000,)), x)(x)
            fail(call, 0, 0)
            assert works(x)

        for call in ["vkCreateCommandPool", "vkCreateComputePipelines", "vkCreateDescriptorPool"]:
            fail(call, OUT_OF_MEMORY)
            device = gc.Device()
            with raises(gc.OutOfMemoryError, match="(?i)" + call[2:-1]):
                gc.shift_left(gc.asarray(X, device), 1)
            fail(call, 0, 0)
            assert works(gc.asarray(X, device))
    """)


def test_the_pool_gives_memory_back_before_an_allocation_fails(faulty):
    faulty("""
        device = gc.default_device()
        gc.empty(64 << 20, np.int8)
        assert device.memory().reserved_bytes > 64 << 20
        fail("vkAllocateMemory", OUT_OF_MEMORY, times=1)
        gc.empty(1 << 20, np.int8)
        assert device.memory().reserved_bytes < 2 << 20
    """)


def test_a_lost_device_says_so_on_every_later_call_and_a_new_one_opens(faulty):
    faulty("""
        for call in ["vkQueueSubmit", "vkGetFenceStatus", "vkWaitForFences"]:
            device = gc.Device()
            x = gc.asarray(X, device)
            program, layer = gc.compile(lambda x: x << 1, x), gc.ops.Copy().configure(x)
            fail("vkGetFenceStatus", NOT_READY)
            fail(call, DEVICE_LOST)
            with raises(gc.DeviceError, match="was lost"):
                works(x)
            for mended in (call, "vkGetFenceStatus"):
                fail(mended, 0, 0)
            for later in (x.numpy, layer.run, device.scheduler.sync, device.release_memory,
                          lambda: program(x), lambda: x << 2, lambda: gc.asarray(X, device)):
                with raises(gc.DeviceError, match="was lost"):
                    later()
            assert works(gc.asarray(X, gc.Device()))
    """)


def test_a_failed_submit_leaves_no_tensor_wrong_in_silence(faulty):
    faulty("""
        x = gc.asarray(X)  # its upload waits for the next submit
        fail("vkQueueSubmit", OUT_OF_MEMORY, times=1)
        for call in (x.device.scheduler.sync, x.numpy):
            with raises(gc.DeviceError, match="was lost"):
                call()

        fail("vkCreateDevice", INITIALIZATION_FAILED, times=1)
        with raises(gc.DeviceError, match="InitializationFailed"):
            gc.Device()
        assert works(gc.asarray(X, gc.Device()))
    """)


def test_a_wait_lets_other_threads_run_and_ctrl_c_ends_it(faulty):
    faulty("""
        x = gc.asarray(X)
        assert works(x)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sent = []

        def interrupt():
            sent.append(time.monotonic())
            os.kill(os.getpid(), signal.SIGINT)

        # One waits to read, and the other because too much is in flight.
        for wait in (x.numpy, lambda: [x << 1 for _ in range(10**6)]):
            stall()
            threading.Timer(0.2, interrupt).start()
            with raises(KeyboardInterrupt):
                wait()
            assert time.monotonic() - sent[-1] < 2
            stall(0)
            assert works(x)
    """)


def test_threads_that_take_turns_share_the_command_buffer_of_work_that_can_fault(faulty):
    faulty("""
        from concurrent.futures import ThreadPoolExecutor
        with gc.default_device().scheduler.record() as recording:
            gc.take(X, [5])

        def replay():
            recording.replay()
            gc.default_device().scheduler.sync()

        replay()
        fail("vkCreateCommandPool", OUT_OF_MEMORY)  # so that no other can be recorded
        for pool in [ThreadPoolExecutor(1) for _ in range(8)]:
            pool.submit(replay).result()
    """)
