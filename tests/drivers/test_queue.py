"""Allocations and divided dispatches on SwiftShader, which really has only 4,096 allocations."""


def test_more_live_tensors_than_allocations(python_on):
    """The validation layer counts the allocations."""
    script = """
        device = gc.Device(validate=True)
        assert device.info.limits["allocations"] == 4096
        tensors = [device._allocate(520 << 10, on_host=n % 2 == 0) for n in range(4200)]
        x = gc.asarray(np.arange(130 << 10, dtype=np.int32), device)
        assert ((x + x).numpy() == 2 * np.arange(130 << 10)).all()
    """
    python_on("swiftshader", script)


def test_divided_dispatches(python_on):
    script = """
        a = np.random.default_rng(0).integers(-9, 9, (300, 300)).astype(np.float32)
        count = 70_003 * 256  # more workgroups than one row of the grid has
        for call, want in [
            (lambda x=gc.asarray(a): x @ x, a @ a),
            (lambda: gc.arange(count, dtype=np.int32), np.arange(count)),
        ]:
            with gc.trace() as events:
                got = call()
            assert [event.kind for event in events].count("dispatch") > 2
            assert np.array_equal(got.numpy(), want)
    """
    python_on("swiftshader", script, GCOPS_SUBMIT_MS="1")
