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
    pool_loads: int = 9
    # To save a dispatch, each workgroup may find a tensor's range itself, in so many for a thread.
    repeated_range_loads: int = 16
    elementwise_bytes: int = 16  # of the widest operand, and never less than one vec4

    # Whether it pays for a workgroup to cooperate through shared memory.
    tiled_transpose: bool = True
    tiled_gemm: bool = True
    flash_attention: bool = True
    workgroup_reductions: bool = True  # if not, a row is reduced by one subgroup at most

    subgroup_size: int = 0  # to require where the driver offers a choice; 0 takes its default
    reduction_threads: int = 256  # in a workgroup
    norm_threads: int = 128  # the fewest in a workgroup
    reduction_min_iterations: int = 16  # for each thread; fewer aren't worth a second dispatch
    recurrent_lanes: int = 32  # for each hidden unit; with one, a batch of one can't fill a GPU
    quantized_gemv_rows: int = 8  # with more rows, packed weights go through a GEMM

    # Attention for few queries, whose keys are split across workgroups.
    split_attention_threads: int = 128  # in a workgroup
    split_attention_groups: int = 2  # workgroups for each compute unit
    split_attention_rows: int = 4  # the most queries that share a workgroup's loads
    split_attention_keys: int = 2  # that a thread loads before it waits for the first
    split_attention_columns: int = 8  # of each key, in one thread
    # Likewise for a context that is too short to split.
    short_attention_threads: int = 256
    short_attention_keys: int = 4

    # The 32-bit registers that a thread of a GEMM or of attention may fill with sums and operands
    # before the compiler spills. It needs more besides, for addresses and the epilogue.
    thread_registers: int = 255
    narrow_matrix_subgroups: bool = False  # cooperative matrices take the smallest subgroup size
    gemm_model: GemmModel = BUILT_IN_MODEL

    warm_up_seconds: float = 0.3  # before kernels are timed: an idle GPU runs at a low clock


GPU = Tuning()

# Their default size is their largest, at which each lane has half as many registers.
INTEL = replace(GPU, subgroup_size=16, thread_registers=64, narrow_matrix_subgroups=True)
ADRENO = replace(GPU, subgroup_size=64, thread_registers=48)
APPLE = replace(GPU, thread_registers=80)
# Mali, where a thread has 64 registers in all, and any other GPU in a SoC.
MOBILE = replace(GPU, thread_registers=32)
# Even the smallest tile of flash attention spills there.
RASPBERRY_PI = replace(GPU, thread_registers=28, flash_attention=False)

BY_VENDOR = {  # by PCI ID
    0x1002: GPU,  # AMD
    0x106B: APPLE,
    0x10DE: GPU,  # NVIDIA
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
    pool_loads=1,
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
    quantized_gemv_rows=16,
    split_attention_threads=16,
    split_attention_keys=1,
    short_attention_threads=16,
    short_attention_keys=1,
    warm_up_seconds=0,
)
