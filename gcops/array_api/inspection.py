"""The standard's inspection API."""

from functools import cache

from gcops.array_api import dtypes
from gcops.core.dtypes import DType
from gcops.core.shapes import MAX_RANK
from gcops.runtime.device import Device, as_device, default_device
from gcops.runtime.discovery import DeviceInfo, devices, is_supported


class Info:
    """What `__array_namespace_info__()` returns."""

    def capabilities(self) -> dict[str, bool | int]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> Device:
        return default_device()

    def devices(self) -> tuple[Device, ...]:
        """The default device, then the others, which this opens."""
        default = default_device()
        others = (x for x in devices() if x != default.info and is_supported(x))
        return default, *map(_opened, others)

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, DType]:
        return {
            "real floating": dtypes.float32,
            "complex floating": dtypes.complex64,
            "integral": dtypes.int64,
            "indexing": dtypes.int64,
        }

    def dtypes(
        self, *, device: Device | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """By name. A device without the feature `float64` lacks it and complex128."""
        has_dtype = as_device(device).capabilities.has_dtype
        return {
            dtype.name: dtype
            for dtype in dtypes.STANDARD_DTYPES
            if has_dtype(dtype) and (kind is None or dtypes.isdtype(dtype, kind))
        }


@cache
def _opened(info: DeviceInfo) -> Device:
    return Device(info)


def __array_namespace_info__() -> Info:  # noqa: N807
    """The devices, dtypes and capabilities of gcops."""
    return Info()
