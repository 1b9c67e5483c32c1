"""The shape of a workgroup of shaders/fourier/fft.comp."""

from typing import NamedTuple

from gcops.core.capabilities import Capabilities
from gcops.core.dtypes import DType
from gcops.core.shapes import Shape, ceil_div, power_of_two_up_to, round_up
from gcops.ops.fourier.factors import MAX_STAGES, radices_of

BANK_POINTS = 16  # a gap follows this many in shared memory


def capacity(device: Capabilities, dtype: DType, split: bool = False) -> int:
    """The points that a workgroup can hold. With `split`, shared memory has one part at a time."""
    slots = device.shared_bytes // _slot_bytes(dtype, split)
    in_shared_memory = (slots - 1) * BANK_POINTS // (BANK_POINTS + 1)
    return min(in_shared_memory, device.max_threads * device.tuning.fft_radix)


def _slot_bytes(dtype: DType, split: bool) -> int:
    return dtype.itemsize if split else 2 * dtype.itemsize


class Workgroup(NamedTuple):
    points: int
    radices: Shape
    rows: int
    threads: int
    pitch: int
    split: bool

    @property
    def constants(self) -> dict[str, int]:
        stages = (*self.radices, *[1] * MAX_STAGES)[:MAX_STAGES]
        held = (ceil_div(self.rows * self.points // n, self.threads) * n for n in self.radices)
        return {
            **{f"RADIX_{stage}": radix for stage, radix in enumerate(stages)},
            "STAGES": len(self.radices),
            "MAX_RADIX": max(self.radices),
            "THREADS": self.threads,
            "ROWS": self.rows,
            "REGISTERS": max(held),
            "PITCH": self.pitch,
            "SPLIT": self.split,
        }


def choose_workgroup(
    device: Capabilities,
    points: int,
    dtype: DType,
    *,
    strided_input: bool,
    strided_result: bool,
    shares_bins: bool,
) -> Workgroup:
    """For rows of `points`. `shares_bins` says that the results, too, go through shared memory."""
    tuning = device.tuning
    radices = radices_of(points, tuning.fft_radix, tuning.fft_prime)
    assert radices is not None
    threads_per_row = points // max(radices)
    if threads_per_row < tuning.fft_row_threads:
        radices = radices if strided_input else (1, *radices)
        radices = radices if strided_result or shares_bins else (*radices, 1)

    split = points > capacity(device, dtype)
    # An odd pitch spreads the threads that take one point of each row over the banks.
    pitch = (points + (points - 1) // BANK_POINTS) | 1 if len(radices) > 1 or shares_bins else 0
    rows = max(tuning.fft_threads // threads_per_row, 1)
    if strided_input or strided_result:
        rows = max(power_of_two_up_to(rows), tuning.fft_columns)
    while rows > 1 and (
        rows * points > capacity(device, dtype, split)
        or rows * pitch * _slot_bytes(dtype, split) > device.shared_bytes
    ):
        rows //= 2
    threads = min(round_up(rows * threads_per_row, device.subgroup_size), device.max_threads)
    return Workgroup(points, radices, rows, threads, pitch, split)
