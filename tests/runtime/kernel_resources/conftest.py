import pytest

import gcops as gc
from gcops.runtime.device import as_default
from gcops.runtime.scheduler import sync_all_threads


@pytest.fixture(
    scope="module",
    params=[
        "sanitizing",
        *(pytest.param(x, marks=pytest.mark.extended) for x in ("plain", "validating")),
    ],
)
def opened(request):
    return gc.Device(validate=request.param != "plain", sanitize=request.param == "sanitizing")


@pytest.fixture
def each_device(opened):
    with as_default(opened):
        yield opened
    sync_all_threads(opened.scheduler)


@pytest.fixture(scope="module")
def sanitizing():
    return gc.Device(validate=True, sanitize=True)
