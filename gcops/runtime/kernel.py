"""Users' own shaders, as operators that work in place."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from gcops.core.array import Array, ArrayLike, operand
from gcops.core.backend import apply_all
from gcops.core.dims import is_dim
from gcops.core.dtypes import DType
from gcops.core.errors import ArgumentError, DTypeError, LimitError, UnsupportedError
from gcops.core.operator import Layout, Operator
from gcops.core.shapes import ShapeLike, as_ints
from gcops.core.tensor_info import TensorInfo
from gcops.lowering.ir import View
from gcops.lowering.plan import Plan
from gcops.runtime.discovery import VECTOR_LOAD_BYTES
from gcops.runtime.layer import Layer
from gcops.runtime.tensor import Tensor
from gcops.sanitizer.sites import Kind, as_kinds
from gcops.spirv import glslang
from gcops.spirv.module import reading
from gcops.spirv.reflect import Binding
from gcops.spirv.requirements import Requirements, requirements_of
from gcops.spirv.shader import Shader, Specialization

WORD_BYTES = 4

# Kernels of the same code share a Shader, and so their pipelines.
_shader = lru_cache(maxsize=256)(Shader)


class Kernel:
    """A compute shader: GLSL text, a Path to a .comp or .spv file, or SPIR-V bytes.

    `defines` are preprocessor macros, and `constants` specialization constants, by name or ID.
    `preamble` is GLSL to put first, and `target` the version to compile for, as in "vulkan1.2".
    `name` appears in traces and errors. `trusted` skips spirv-val, for code already checked.
    `ignore` names kinds of finding, such as "race", that the sanitizer accepts in this kernel.
    """

    def __init__(
        self,
        source: glslang.ShaderSource,
        *,
        defines: Mapping[str, object] | None = None,
        constants: Mapping[Any, float] | None = None,
        include_dirs: Iterable[glslang.PathLike] = (),
        preamble: glslang.PathLike | None = None,
        target: str | None = None,
        name: str | None = None,
        trusted: bool = False,
        ignore: Iterable[str] = (),
    ) -> None:
        if not isinstance(name, str | None):
            raise ArgumentError(f"a Kernel's name must be a string, got {name!r}")
        compiled = glslang.load(source, defines, include_dirs, name, preamble, target)
        # Vulkan's labels are UTF-8, and a file's name need not be.
        self.name = (name or Path(compiled.file).stem).encode(errors="backslashreplace").decode()
        self._ignored = as_kinds(self.name, ignore)
        if defines and compiled.sources is None:
            raise ArgumentError(f"{self.name}: SPIR-V is already compiled, so it takes no defines")
        features = frozenset() if trusted else glslang.validate(compiled)
        with reading(compiled.file):
            self._shader = _shader(compiled.file, compiled.spirv)
        if unbindable := self._shader.interface.unbindable:
            raise UnsupportedError(
                f"{self.name}: gcops binds only single `buffer` blocks in set 0, "
                f"so not {', '.join(unbindable)}"
            )
        self._specialization = specialization(self.name, self._shader, constants or {})
        self._requirements = requirements_of(self._shader, self._specialization, features)

    def __repr__(self) -> str:
        return f"Kernel({self.name!r})"

    @property
    def spirv(self) -> bytes:
        return self._shader.spirv

    @property
    def bindings(self) -> tuple[Binding, ...]:
        """In the order that a call takes tensors. Each has `number`, `name` and `readonly`."""
        return self._shader.interface.bindings

    @property
    def workgroup(self) -> tuple[int, ...]:
        """The workgroup's size in x, y and z."""
        return self._requirements.workgroup

    def __call__(
        self,
        /,
        *tensors: ArrayLike,
        groups: ShapeLike | None = None,
        push: Mapping[str, Any] | None = None,
        **named: Any,
    ) -> None:
        """Runs `groups` workgroups on `tensors`, with push constants by name. Does not wait."""
        apply_all(self._launch(groups, push, named), *self._operands(tensors))

    def bind(
        self,
        /,
        *tensors: ArrayLike,
        groups: ShapeLike | None = None,
        push: Mapping[str, Any] | None = None,
        **named: Any,
    ) -> Layer:
        """The same call, not yet run: for `scheduler.dispatch`, any number of times."""
        layer: Layer = self._launch(groups, push, named).configure(*self._operands(tensors))
        return layer

    def _launch(self, groups: Any, push: Any, named: Mapping[str, Any]) -> "Launch":
        counts = () if groups is None else as_ints(self.name, "each of groups", groups, minimum=0)
        if not 1 <= len(counts) <= 3:
            raise ArgumentError(f"{self.name}: needs groups=(x, y, z), got {groups!r}")
        if not isinstance(push, Mapping | None):
            raise ArgumentError(f"{self.name}: push must map names to values, got {push!r}")
        if twice := named.keys() & (push or {}).keys():
            raise ArgumentError(f"{self.name}: got push constant {_listed(twice)} twice")
        x, y, z = (*counts, 1, 1)[:3]
        block = self._push_block({**(push or {}), **named})
        return Launch(
            self.name,
            self._shader,
            self._specialization,
            self._requirements,
            block,
            (x, y, z),
            self._ignored,
        )

    def _push_block(self, values: Mapping[str, Any]) -> tuple[int, ...]:
        fields = self._shader.interface.push
        if unknown := values.keys() - fields.keys():
            raise ArgumentError(
                f"{self.name}: has no push constant {_listed(unknown)}; it has {_listed(fields)}"
            )
        if missing := fields.keys() - values.keys():
            raise ArgumentError(f"{self.name}: needs a value for push constant {_listed(missing)}")
        scalars = {
            key: _scalars(f"{self.name}: push constant '{key}'", values[key], code, len(offsets))
            for key, (code, offsets) in fields.items()
        }
        holes: list[tuple[int, Any]] = []
        words = memoryview(self._shader.pack(scalars, holes)).cast("I").tolist()
        for byte, dim in holes:
            words[byte // WORD_BYTES] = dim
        return tuple(words)

    def _operands(self, tensors: Sequence[ArrayLike]) -> list[Array]:
        if len(tensors) != len(self.bindings):
            missing = ", ".join(map(str, self.bindings[len(tensors) :]))
            raise ArgumentError(
                f"{self.name}: takes {len(self.bindings)} tensor(s), got {len(tensors)}"
                + (f"; there is none for {missing}" if missing else "")
            )
        return [self._operand(*pair) for pair in zip(self.bindings, tensors, strict=True)]

    def _operand(self, binding: Binding, tensor: ArrayLike) -> Array:
        what = f"{self.name}: {binding}"
        try:
            x = operand(tensor)
        except DTypeError:
            raise ArgumentError(f"{what} needs a tensor, got {type(tensor).__name__}") from None
        if not any(_can_hold(x.dtype, element) for element in binding.elements or [x.dtype]):
            wanted = " or ".join(sorted(map(str, binding.elements)))
            raise DTypeError(f"{what} holds {wanted}, got a tensor of {x.dtype}")
        alignment = x.device.capabilities.alignment if isinstance(x, Tensor) else VECTOR_LOAD_BYTES
        if not x.info.is_dense or x.info.span[0] % alignment:
            raise ArgumentError(
                f"{what} needs a dense tensor that starts at a multiple of {alignment} bytes, "
                f"got {x} at byte {x.info.span[0]}; gcops.copy(tensor) makes one"
            )
        return x


class Launch(Operator):
    """One call of a Kernel. Its outputs are the tensors that it may write."""

    kernel: str
    shader: Shader
    specialization: Specialization
    requirements: Requirements
    push: tuple[int, ...]  # as 32-bit words, which may be Dims
    groups: tuple[int, int, int]
    ignored: frozenset[Kind]

    layout = Layout.ANY
    foldable = False

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.kernel

    @property
    def writes(self) -> tuple[int, ...]:  # type: ignore[override]
        return tuple(n for n, x in enumerate(self.shader.interface.bindings) if not x.readonly)

    def input_name(self, index: int) -> str:
        return str(self.shader.interface.bindings[index])

    def attributes(self) -> dict[str, Any]:
        groups = [repr(n) if is_dim(n) else n for n in self.groups]
        return {"groups": groups, "push": self._fixed_push().hex()}

    def _fixed_push(self) -> bytes:
        return struct.pack(f"<{len(self.push)}I", *(0 if is_dim(x) else x for x in self.push))

    def infer(self, *inputs: TensorInfo, **_: Any) -> list[TensorInfo]:
        return [inputs[n] for n in self.writes]

    def reference(self, *inputs: Any, **_: Any) -> NoReturn:
        raise UnsupportedError(f"{self.name}: a Kernel has no NumPy reference of its own")

    def lower(self, plan: Plan, inputs: Sequence[View], outputs: Sequence[View]) -> None:
        device = plan.capabilities
        if lacking := self.requirements.lacking(device):
            raise UnsupportedError(f"{self.name}: {lacking}")
        for excess in self.requirements.excesses(device):
            raise LimitError(f"{self.name}: {excess.message}")
        if any(n > limit for n, limit in zip(self.groups, device.groups, strict=False)):
            raise LimitError(
                f"{self.name}: {self.groups} workgroups pass the limit, {device.groups}"
            )

        # In a compiled program, the producer of a tensor may have chosen another layout for it.
        copies = {(x.buffer, x.info): x for x in inputs}
        copies = {key: plan.contiguous(x) for key, x in copies.items()}
        views = [copies[x.buffer, x.info] for x in inputs]
        holes = tuple((n * WORD_BYTES, x) for n, x in enumerate(self.push) if is_dim(x))
        plan.launch(
            self.shader,
            self.specialization,
            views,
            self._fixed_push(),
            self.groups,
            holes,
            self.ignored,
        )
        for n in self.writes:
            if views[n].buffer is not inputs[n].buffer:
                plan.copy(views[n], inputs[n])


def specialization(name: str, shader: Shader, values: Mapping[Any, float]) -> Specialization:
    """From a user's values, by name or by ID."""
    if not isinstance(values, Mapping):
        raise ArgumentError(f"{name}: constants must map names or IDs to values, got {values!r}")
    declared = shader.interface.constants
    names: dict[Any, str] = {x.id: key for key, x in declared.items()} | {x: x for x in declared}
    if unknown := values.keys() - names.keys():
        raise ArgumentError(
            f"{name}: has no specialization constant {_listed(unknown)}; it has {_listed(declared)}"
        )
    checked = {}
    for key, value in values.items():
        what = f"{name}: specialization constant {key!r}"
        (checked[names[key]],) = _scalars(what, value, declared[names[key]].format, 1)
    return shader.specialize(checked)


def _scalars(what: str, value: Any, code: str, count: int) -> list[Any]:
    """`count` numbers that `struct` packs as `code`, from one number or from nested sequences."""
    try:
        flat = [value] if is_dim(value) else np.asarray(value, dtype=object).ravel()
        scalars = [x.item() if isinstance(x, np.generic) else x for x in flat]
        # A Dim stays one where it suits an int and a uint alike.
        scalars = [
            int(x) if is_dim(x) and not (code in "iI" and 0 <= x < 2**31) else x for x in scalars
        ]
        struct.pack(f"<{count}{code}", *(0 if is_dim(x) else x for x in scalars))
    except (struct.error, OverflowError, ValueError):
        wanted = f"{count} values" if count > 1 else "one value"
        raise ArgumentError(f"{what} takes {wanted} of {np.dtype(code)}, got {value!r}") from None
    return scalars


def _can_hold(dtype: DType, element: DType) -> bool:
    """A block of unsigned `element`s takes any dtype no larger. Others need its size and kind."""
    if element.kind == "u":
        return dtype.itemsize <= element.itemsize
    return dtype.itemsize == element.itemsize and (dtype.kind == "f") == (element.kind == "f")


def _listed(names: Iterable[object]) -> str:
    return ", ".join(sorted(map(repr, names))) or "none"
