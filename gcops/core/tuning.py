"""Device policy: every choice of kernel or launch shape that depends on the kind of device.

Limits and features say what a device can run. These say what runs fast on it.
"""

from dataclasses import dataclass, replace

from gcops.core.gemm_model import BUILT_IN_MODEL, GemmModel


@dataclass(frozen=True)
class Tuning:
    """The defaults suit a GPU. They were measured on an H200."""

    # Loads that a thread issues before it waits for the first, which hides the memory's latency.
    copy_loads: int = 4  # in copies and gathers
    depth_concat_loads: int = 2
    reduction_loads: int = 4
    scalar_reduction_loads: int = 16  # where each brings a single element
    pool_loads: int = 9
    # To save a dispatch, each workgroup may find a tensor's range itself, in so many for a thread.
    repeated_range_loads: int = 16
    elementwise_bytes: int = 16  # of the widest operand, and never less than one vec4
    # Rows of the output in one thread, which share its loads or its addresses.
    pool_rows: int = 4
    resize_rows: int = 4
    threads_to_fill: int = 512  # for each compute unit; with fewer, a thread gets less to do
    large_concat_batches: bool = True  # they save the host time, but take long to compile
    # Vulkan lets packHalf2x16 truncate, so it stores float16 only where it is known to round.
    pack_half_rounds: bool = False

    # Whether it pays for a workgroup to cooperate through shared memory.
    tiled_transpose: bool = True
    tiled_gemm: bool = True
    flash_attention: bool = True
    workgroup_reductions: bool = True  # if not, a row is reduced by one subgroup at most

    subgroup_size: int = 0  # to require where the driver offers a choice; 0 takes its default
    reduction_threads: int = 256  # in a workgroup
    norm_threads: int = 128  # the fewest in a workgroup
    reduction_min_iterations: int = 16  # for each thread; fewer aren't worth a second dispatch
    quantized_gemv_rows: int = 8  # with more rows, packed weights go through a GEMM
    sort_items: int = 16  # that a thread of a radix sort holds
    sort_warps: int = 16  # the most in its workgroup, each with a histogram of its own

    # Recurrent layers.
    recurrent_lanes: int = 32  # for each hidden unit; with one, a batch of one can't fill a GPU
    recurrent_loads: int = 4  # of each gate's weights, before a lane waits for the first
    # From so many products in a timestep, times the bytes of an element, a GEMM makes them.
    recurrent_gemm_work: int = 1 << 24
    persistent_threads: int = 512  # the most in a workgroup that runs all timesteps

    # Attention for few queries, whose keys are split across workgroups.
    split_attention_threads: int = 128  # in a workgroup
    split_attention_groups: int = 2  # workgroups for each compute unit
    streaming_attention_groups: int = 8  # likewise, where each then has many keys
    split_attention_rows: int = 4  # the most queries that share a workgroup's loads; up to 4
    split_attention_keys: int = 2  # that a thread loads before it waits for the first; up to 4
    split_attention_columns: int = 8  # of each key, in one thread
    # Likewise for a context that is too short to split.
    short_attention_threads: int = 256
    short_attention_keys: int = 4

    # The FFT. A thread holds about one butterfly's points.
    fft_radix: int = 16  # the largest that is no prime; 16 at most
    fft_prime: int = 31  # a length with a larger prime factor takes Bluestein's algorithm
    fft_threads: int = 128  # in a workgroup, where one transform needs fewer
    fft_row_threads: int = 4  # where a row has fewer, it is loaded and stored through shared memory
    fft_columns: int = 16  # that a workgroup takes of a strided transform, if they fit
    fft_min_columns: int = 4  # with room for fewer, one more pass is cheaper

    # The 32-bit registers that a thread of a GEMM or of attention may fill with sums and operands
    # before the compiler spills. It needs more besides, for addresses and the epilogue.
    thread_registers: int = 255
    narrow_matrix_subgroups: bool = False  # cooperative matrices take the smallest subgroup size
    gemm_model: GemmModel = BUILT_IN_MODEL

    warm_up_seconds: float = 0.3  # before kernels are timed: an idle GPU runs at a low clock


GPU = Tuning()
NVIDIA = replace(GPU, pack_half_rounds=True)

# The larger butterflies of the FFT need some 80 registers.
_SMALL = replace(GPU, fft_radix=8, fft_prime=13)
# Their default size is their largest, at which each lane has half as many registers.
INTEL = replace(_SMALL, subgroup_size=16, thread_registers=64, narrow_matrix_subgroups=True)
ADRENO = replace(_SMALL, subgroup_size=64, thread_registers=48)
APPLE = replace(GPU, thread_registers=80)
# Mali, where a thread has 64 registers in all, and any other GPU in a SoC.
MOBILE = replace(_SMALL, thread_registers=32)
# Even the smallest tile of flash attention spills there.
RASPBERRY_PI = replace(_SMALL, thread_registers=28, flash_attention=False)

BY_VENDOR = {  # by PCI ID
    0x1002: GPU,  # AMD
    0x106B: APPLE,
    0x10DE: NVIDIA,
    0x14E4: RASPBERRY_PI,
    0x5143: ADRENO,
    0x8086: INTEL,
}

# lavapipe runs a subgroup as one SIMD loop on a core. The caches hide its latency, a barrier is a
# slow switch of coroutines, and unrolled code takes long to compile.
CPU = Tuning(
    copy_loads=1,
    depth_concat_loads=1,
    reduction_loads=1,
    scalar_reduction_loads=1,
    resize_rows=1,
    pool_loads=1,
    pool_rows=1,
    large_concat_batches=False,
    repeated_range_loads=0,
    elementwise_bytes=4,
    tiled_transpose=False,
    tiled_gemm=False,
    flash_attention=False,
    workgroup_reductions=False,
    reduction_threads=64,
    norm_threads=64,
    reduction_min_iterations=128,
    recurrent_lanes=1,
    recurrent_loads=1,
    recurrent_gemm_work=0,
    persistent_threads=0,
    quantized_gemv_rows=16,
    sort_items=8,
    sort_warps=8,
    split_attention_threads=16,
    streaming_attention_groups=2,
    split_attention_keys=1,
    short_attention_threads=16,
    short_attention_keys=1,
    fft_radix=8,
    fft_prime=13,
    fft_threads=8,
    fft_row_threads=1,
    fft_columns=8,
    warm_up_seconds=0,
)
