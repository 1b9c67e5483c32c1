"""Images and samplers, which only users' kernels take."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from gcops_native import vulkan
from numpy.typing import ArrayLike

from gcops.core.array import HostArray
from gcops.core.backend import Backend, current
from gcops.core.dtypes import NumpyArray
from gcops.core.errors import ArgumentError, DTypeError, ShapeError, UnsupportedError, host_memory
from gcops.core.tensor_info import dense_info
from gcops.runtime.device import Device, as_device
from gcops.runtime.formats import VULKAN_FORMATS, format_of
from gcops.runtime.tensor import Tensor
from gcops.runtime.transfers import stage, unstage

# Each is in the order of Vulkan's enumerants.
FILTERS = "nearest", "linear"
ADDRESS_MODES = "repeat", "mirror", "clamp", "border"

CUBE_FACES = 6
MAX_EXTENT = 2**32 - 1


class _Kind(NamedTuple):
    view_type: int  # a VkImageViewType
    axes: tuple[str, ...]


KINDS = {
    "1D": _Kind(0, ("width",)),
    "2D": _Kind(1, ("height", "width")),
    "3D": _Kind(2, ("depth", "height", "width")),
    "Cube": _Kind(3, ("layers", "height", "width")),
    "1DArray": _Kind(4, ("layers", "width")),
    "2DArray": _Kind(5, ("layers", "height", "width")),
}


@dataclass(frozen=True)
class Sampler:
    """`filter` is "nearest" or "linear". `address` says what lies outside the image: "clamp" (its
    edge), "repeat", "mirror" or "border" (zeros).
    """

    filter: str = "nearest"
    address: str = "clamp"

    def __post_init__(self) -> None:
        for name, choices in (("filter", FILTERS), ("address", ADDRESS_MODES)):
            _check_choice(f"Sampler: {name}", getattr(self, name), choices)


class Image:
    """Texels on a device, from an array of shape (H, W) or (H, W, C), with up to 4 channels.

    `kind` may also be "1D", "3D", "Cube", "1DArray" or "2DArray", as in GLSL's type names.
    `sampler` is used where a shader declares a combined one, such as `sampler2D`.
    """

    def __init__(
        self,
        array: ArrayLike,
        device: Device | None = None,
        sampler: Sampler | None = None,
        *,
        kind: str = "2D",
    ) -> None:
        refuse_images_in_a_program("Image")
        _check_choice("Image: kind", kind, tuple(KINDS))
        if not isinstance(sampler, Sampler | None):
            raise ArgumentError(f"Image: sampler must be a gcops.Sampler, got {sampler!r}")
        values = HostArray(array).values
        self.shape, self.dtype, self.kind = values.shape, values.dtype, kind
        self.sampler = sampler or Sampler()
        with host_memory("upload"):
            texels = _texels(values, kind)
        description = _description(texels, kind)
        self.device = as_device(device)

        # Operators and the scheduler know an image's memory as a tensor, whose shape is that of
        # its texels. No operator but a kernel's launch ever sees it.
        buffer = self.device._queue.allocate_image(description)
        self._memory = Tensor(self.device, buffer, dense_info(texels.shape, self.dtype))
        self._copy(stage(self.device, texels), buffer)

    def __repr__(self) -> str:
        return f"Image(shape={self.shape}, dtype={self.dtype}, kind={self.kind!r})"

    def numpy(self) -> NumpyArray:
        """Waits, and returns a copy of the texels, in the shape that the image was made from."""
        refuse_images_in_a_program("Image.numpy")
        staging = self.device._allocate(self._memory.nbytes, on_host=True)
        self._copy(self._memory._buffer, staging)
        self.device.scheduler.sync()
        self.device.scheduler._errors.note_read(self._memory._buffer)
        texels = unstage(staging, self._memory.info)
        if texels.ndim > len(self.shape):
            return texels.reshape(self.shape)
        return np.ascontiguousarray(texels[..., : self.shape[-1]])

    def _copy(self, source: vulkan.Buffer, target: vulkan.Buffer) -> None:
        copy = vulkan.ImageCopy(
            vulkan.Operand(0, 0, source.nbytes, vulkan.Access.READ),
            vulkan.Operand(1, 0, target.nbytes, vulkan.Access.WRITE),
        )
        self.device._queue.run(vulkan.Commands([copy]), [source, target], False)


def refuse_images_in_a_program(name: str) -> None:
    if current() is not Backend.default:
        raise UnsupportedError(
            f"{name}: images don't work inside gcops.compile; "
            "scheduler.record() can capture the kernels that use them"
        )


def _check_choice(what: str, value: object, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ArgumentError(f"{what} is one of {', '.join(map(repr, choices))}; got {value!r}")


def _texels(values: NumpyArray, kind: str) -> NumpyArray:
    """With an axis of 1, 2 or 4 channels. Few devices have formats of 3, so those get an alpha."""
    axes = KINDS[kind].axes
    texels = values[..., None] if values.ndim == len(axes) else values
    is_usable = texels.ndim == len(axes) + 1 and texels.shape[-1] <= 4
    if not is_usable or not all(0 < n <= MAX_EXTENT for n in texels.shape):
        raise ShapeError(
            f"Image: a {kind} image has the axes ({', '.join(axes)}), none of them empty, and may "
            f"have one of up to 4 channels; got shape {values.shape}"
        )
    if kind == "Cube" and texels.shape[:2] != (CUBE_FACES, texels.shape[2]):
        raise ShapeError(f"Image: a cube has 6 square faces, got shape {values.shape}")
    if format_of(values.dtype, 1, values.dtype.kind) is None:
        raise DTypeError(
            f"Image: holds 8- to 32-bit integers, float16 or float32, got {values.dtype}"
        )
    if texels.shape[-1] != 3:
        return texels
    opaque = 1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
    return np.concatenate([texels, np.full_like(texels[..., :1], opaque)], axis=-1)


def _description(texels: NumpyArray, kind: str) -> vulkan.ImageDescription:
    view_type, axes = KINDS[kind]
    extents = dict(zip(axes, texels.shape, strict=False))
    name = format_of(texels.dtype, texels.shape[-1], texels.dtype.kind)
    assert name is not None
    size = [extents.get(axis, 1) for axis in ("width", "height", "depth")]
    return vulkan.ImageDescription(
        view_type, VULKAN_FORMATS[name], size, extents.get("layers", 1), texels.nbytes
    )
