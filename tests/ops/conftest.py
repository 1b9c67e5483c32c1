import pytest

import gcops as gc


@pytest.fixture
def assert_refused(device, steps):
    """Checks that a function and its reference raise `error`, and hand the device no work."""

    def check(function, arguments, error, cause):
        def call(module):
            with pytest.raises(error, match=f"^{function}: .*{cause}"):
                getattr(module, function)(*arguments)
            device.scheduler.sync()

        assert steps(call, gc) == steps(call, gc.reference) == []

    return check
