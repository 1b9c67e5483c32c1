"""What a plan may assume of its device."""

from dataclasses import dataclass

from gcops.core.dtypes import COMPLEX128, FLOAT64, DType
from gcops.core.errors import OutOfMemoryError, UnsupportedError
from gcops.core.shapes import power_of_two_up_to
from gcops.core.tensor_info import TensorInfo
from gcops.core.tuning import GPU, Tuning

# Shaders index with 32-bit integers, some of them signed, so no binding is longer than this.
MAX_BINDING_BYTES = 2**31 - 256
MAX_TENSOR_BYTES = 1 << 38  # more than any device has; refused before time is spent on a plan
MAX_BINDINGS = 1024  # the size of one native VkDescriptorPool

# The optional features, which GCOPS_DISABLE can leave off.
FEATURES = frozenset(
    {
        "cooperative_matrix",
        "cooperative_matrix2",
        "float16",
        "float64",
        "int64",
        "integer_dot_product",
        "narrow_storage",
        "subgroup_size_control",
        "subgroups",
    }
)


@dataclass(frozen=True)
class Capabilities:
    """The defaults describe a large GPU with no tensor cores."""

    features: frozenset[str] = frozenset(
        {"float64", "int64", "narrow_storage", "subgroup_size_control", "subgroups"}
    )
    tuning: Tuning = GPU
    binding_bytes: int = MAX_BINDING_BYTES
    alignment: int = 16
    shared_bytes: int = 32768
    invocations: int = 1024
    workgroup: tuple[int, ...] = (1024, 1024, 64)
    groups: tuple[int, ...] = (65535, 65535, 65535)
    push_bytes: int = 128
    bindings: int = MAX_BINDINGS
    descriptor_sets: int = 8
    uniform_blocks: int = 15
    uniform_bytes: int = 65536
    sampled_images: int = 1024
    storage_images: int = 1024
    samplers: int = 1024
    texels: int = 1 << 27  # in a texel buffer
    texel_alignment: int = 16
    shader_features: frozenset[str] = frozenset()  # others, which users' shaders may need
    subgroup_size: int = 32  # what a pipeline gets if it requires it; otherwise any size
    min_subgroup_size: int = 32  # that it can require instead
    workgroup_subgroups: int = 1024  # the most in a workgroup whose pipeline does so
    nan_widths: tuple[int, ...] = ()  # of floats whose NaN, infinities and -0.0 can be preserved
    compute_units: int = 128
    matrix_shapes: frozenset[tuple[int, ...]] = frozenset()  # of cooperative matrices
    bfloat16_matrix_shapes: frozenset[tuple[int, ...]] = frozenset()

    @property
    def max_threads(self) -> int:
        """The largest power of two that a one-dimensional workgroup can have."""
        return power_of_two_up_to(min(self.invocations, self.workgroup[0]))

    @property
    def matrix_subgroup_size(self) -> int:
        """What a pipeline on cooperative matrices requires."""
        return self.min_subgroup_size if self.tuning.narrow_matrix_subgroups else self.subgroup_size

    @property
    def preserves_nan(self) -> bool:
        """In every float type that a shader can compute an expression in."""
        return 32 in self.nan_widths and (64 in self.nan_widths or "float64" not in self.features)

    def has_full_subgroups(self, threads: int) -> bool:
        """Whether a pipeline can require that `threads` run as full subgroups of `subgroup_size`.

        Unasked, Intel's and Adreno's drivers run fewer lanes than gl_SubgroupSize says.
        """
        subgroups, rest = divmod(threads, self.subgroup_size)
        return (
            {"subgroups", "subgroup_size_control"} <= self.features
            and rest == 0
            and subgroups <= self.workgroup_subgroups
        )

    def fits_workgroup(self, threads: int, subgroup_size: int, shared_bytes: int) -> bool:
        """`subgroup_size` is the one that its pipeline requires, or 0."""
        subgroups = threads // subgroup_size if subgroup_size else 0
        return (
            shared_bytes <= self.shared_bytes
            and threads <= self.max_threads
            and subgroups <= self.workgroup_subgroups
        )

    def has_dtype(self, dtype: DType) -> bool:
        """Every other dtype is emulated where the device lacks it."""
        return "float64" in self.features or dtype not in (FLOAT64, COMPLEX128)

    def check_dtype(self, name: str, dtype: DType) -> None:
        if not self.has_dtype(dtype):
            raise UnsupportedError(
                f"{name}: {dtype} needs the device feature 'float64', "
                "which this device lacks or GCOPS_DISABLE leaves off"
            )


def check_allocatable(info: TensorInfo) -> None:
    if info.storage_bytes > MAX_TENSOR_BYTES:
        raise OutOfMemoryError(
            f"can't allocate {info.storage_bytes:,} bytes for a tensor of shape {info.shape}; "
            f"one has at most {MAX_TENSOR_BYTES:,}"
        )
