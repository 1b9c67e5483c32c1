"""Users' own shaders."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from gcops.core.array import Argument, Array, DimArray, HostArray
from gcops.core.backend import apply_all
from gcops.core.errors import ArgumentError, UnsupportedError
from gcops.core.shapes import ShapeLike, as_ints
from gcops.lowering.ir import DescriptorValue, Resources
from gcops.runtime.block_values import BlockValues, Reference, listed, scalars_of
from gcops.runtime.launch import Launch
from gcops.runtime.layer import Layer
from gcops.runtime.operands import Operands
from gcops.sanitizer.sites import as_kinds
from gcops.spirv import glslang
from gcops.spirv.blocks import Layouts
from gcops.spirv.descriptors import (
    UNSIZED,
    Binding,
    DescriptorType,
    array_length,
    with_array_lengths,
)
from gcops.spirv.entry_points import entry_points, with_one_entry_point
from gcops.spirv.module import reading
from gcops.spirv.opcodes import Op
from gcops.spirv.requirements import Requirements, requirements_of
from gcops.spirv.shader import Shader, Specialization

# Kernels of the same code share a Shader, and so their pipelines.
_shader = lru_cache(maxsize=256)(Shader)
_requirements = lru_cache(maxsize=256)(requirements_of)


class Kernel:
    """A compute shader: GLSL text, a Path to a .comp or .spv file, or SPIR-V bytes.

    `defines` are preprocessor macros, and `constants` specialization constants, by name or ID.
    `preamble` is GLSL to put first, and `target` the version to compile for, as in "vulkan1.2".
    `name` appears in traces and errors. `trusted` skips spirv-val, for code already checked.
    `ignore` names kinds of finding, such as "race", that the sanitizer accepts in this kernel.
    `entry_point` chooses among those of a module that has several.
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
        entry_point: str | None = None,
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
        shader = chosen_shader(compiled, entry_point)
        if refusal := shader.interface.refusal:
            raise UnsupportedError(f"{self.name}: {refusal}")
        self._specialization = specialization(self.name, shader, constants or {})
        self._requirements = requirements_of(shader, self._specialization, features)
        self._shader = with_specialized_arrays(shader, self._specialization)
        layouts = Layouts(self._shader.module, dict(self._specialization))
        with reading(compiled.file):
            self._values = BlockValues(self.name, self._shader, layouts)
        self._operands = Operands(self.name, self._shader.module, layouts)
        self._bindings = tuple(
            x for x in self._shader.interface.bindings if x.type is not DescriptorType.UNIFORM_BLOCK
        )
        self._has_unsized_arrays = any(x.length == UNSIZED for x in self._bindings)

    def __repr__(self) -> str:
        return f"Kernel({self.name!r})"

    @property
    def spirv(self) -> bytes:
        return self._shader.spirv

    @property
    def bindings(self) -> tuple[Binding, ...]:
        """In the order of a call's arguments. Each has `set`, `number`, `name` and `readonly`."""
        return self._bindings

    @property
    def workgroup(self) -> tuple[int, ...]:
        """The workgroup's size in x, y and z."""
        return self._requirements.workgroup

    def __call__(
        self,
        /,
        *tensors: Any,
        groups: ShapeLike | Array | None = None,
        push: Mapping[str, Any] | None = None,
        uniforms: Any = None,
        **named: Any,
    ) -> None:
        """Runs `groups` workgroups, with push constants and `uniforms` by name. Does not wait."""
        launch, inputs = self._launch(tensors, groups, push, uniforms, named)
        apply_all(launch, *inputs)

    def bind(
        self,
        /,
        *tensors: Any,
        groups: ShapeLike | Array | None = None,
        push: Mapping[str, Any] | None = None,
        uniforms: Any = None,
        **named: Any,
    ) -> Layer:
        """The same call, not yet run: for `scheduler.dispatch`, any number of times."""
        launch, inputs = self._launch(tensors, groups, push, uniforms, named)
        layer: Layer = launch.configure(*inputs)
        return layer

    def _launch(
        self, tensors: Sequence[Any], groups: Any, push: Any, uniforms: Any, named: dict[str, Any]
    ) -> tuple[Launch, list[Array]]:
        is_indirect = _is_on_device(groups)
        counts = (1, 1, 1) if is_indirect else self._group_counts(groups)
        arguments = self._arguments(tensors)
        shader, requirements = self._sized_for(arguments)
        packed = self._values.pack(shader, *self._by_name(push, uniforms, named))

        inputs, values = [], []
        waiting = (x for elements in arguments for x in elements)
        for n, binding in enumerate(shader.interface.descriptors):
            if binding.type is DescriptorType.UNIFORM_BLOCK:
                values.append(DescriptorValue(uniforms=packed.uniforms[n]))
                continue
            memory, value = self._operands.descriptor(binding, next(waiting))
            values.append(value)
            if memory is not None:
                inputs.append(memory)
        inputs += map(self._operands.address, packed.addresses)
        if is_indirect:
            inputs.append(self._operands.group_counts(groups))

        resources = None
        if is_indirect or packed.addresses or not shader.interface.has_only_plain_buffers:
            addresses = tuple(x.field for x in packed.addresses)
            resources = Resources(tuple(values), addresses, is_indirect)
        launch = Launch(
            self.name,
            shader,
            self._specialization,
            requirements,
            packed.push,
            counts,
            self._ignored,
            resources,
        )
        return launch, inputs

    def _group_counts(self, groups: Any) -> tuple[int, int, int]:
        counts = () if groups is None else as_ints(self.name, "each of groups", groups, minimum=0)
        if not 1 <= len(counts) <= 3:
            raise ArgumentError(f"{self.name}: needs groups=(x, y, z), got {groups!r}")
        x, y, z = (*counts, 1, 1)[:3]
        return x, y, z

    def _by_name(
        self, push: Any, uniforms: Any, named: dict[str, Any]
    ) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
        """The push constants, and the uniforms."""
        if uniforms is not None and not isinstance(uniforms, Mapping):
            if "uniforms" not in self._shader.interface.push:
                raise ArgumentError(
                    f"{self.name}: uniforms must map names to values, got {uniforms!r}"
                )
            named, uniforms = {**named, "uniforms": uniforms}, None
        if not isinstance(push, Mapping | None):
            raise ArgumentError(f"{self.name}: push must map names to values, got {push!r}")
        if twice := named.keys() & (push or {}).keys():
            raise ArgumentError(f"{self.name}: got push constant {listed(twice)} twice")
        return {**(push or {}), **named}, uniforms or {}

    def _arguments(self, tensors: Sequence[Any]) -> list[Sequence[Any]]:
        """For each binding, what each of its descriptors gets."""
        if len(tensors) != len(self.bindings):
            missing = ", ".join(map(str, self.bindings[len(tensors) :]))
            raise ArgumentError(
                f"{self.name}: takes {len(self.bindings)} tensor(s), got {len(tensors)}"
                + (f"; there is none for {missing}" if missing else "")
            )
        return list(map(self._operands.elements, self.bindings, tensors))

    def _sized_for(self, arguments: Sequence[Sequence[Any]]) -> tuple[Shader, Requirements]:
        """An array of descriptors with no length gets that of its list."""
        if not self._has_unsized_arrays:
            return self._shader, self._requirements
        lengths = tuple(
            (variable, len(elements))
            for binding, elements in zip(self.bindings, arguments, strict=True)
            if binding.length == UNSIZED
            for variable in binding.variables
        )
        shader = _resized(self._shader, lengths)
        return shader, _requirements(shader, self._specialization, self._requirements.features)


def missing_references(
    kernel: Kernel, push: Iterable[str], uniforms: Iterable[str]
) -> list[Reference]:
    return list(kernel._values.missing_references(push, uniforms))


def _is_on_device(groups: Any) -> bool:
    """In a trace, a number or a NumPy array is an Array too, and the host reads those."""
    if not isinstance(groups, Array) or isinstance(groups, Argument | HostArray | DimArray):
        return False
    return groups.ndim > 0


def chosen_shader(compiled: glslang.Compiled, entry_point: str | None) -> Shader:
    with reading(compiled.file):
        shader = _shader(compiled.file, compiled.spirv)
        names = entry_points(shader.module)
        if entry_point is None and len(names) == 1:
            return shader
        if isinstance(entry_point, str) and entry_point in names:
            return _with_entry_point(shader, entry_point)
    raise ArgumentError(
        f"{compiled.file}: has the entry point(s) {listed(names)}, "
        f"so it needs one of them as entry_point=, got {entry_point!r}"
    )


@lru_cache(maxsize=256)
def _with_entry_point(shader: Shader, name: str) -> Shader:
    is_alone = len(shader.module.others[Op.ENTRY_POINT]) == 1
    return shader if is_alone else Shader(shader.name, with_one_entry_point(shader.spirv, name))


def with_specialized_arrays(shader: Shader, constants: Specialization) -> Shader:
    """Writes in the lengths that constants change, since a pipeline's layout is read from it."""
    lengths = tuple(
        (variable, length)
        for binding in shader.interface.bindings
        for variable in binding.variables
        if (length := array_length(shader.module, variable, dict(constants)))
        and length != binding.length
    )
    return _resized(shader, lengths) if lengths else shader


@lru_cache(maxsize=256)
def _resized(shader: Shader, lengths: tuple[tuple[int, int], ...]) -> Shader:
    return Shader(shader.name, with_array_lengths(shader.spirv, dict(lengths)))


def specialization(name: str, shader: Shader, values: Mapping[Any, float]) -> Specialization:
    """From a user's values, by name or by ID."""
    if not isinstance(values, Mapping):
        raise ArgumentError(f"{name}: constants must map names or IDs to values, got {values!r}")
    declared = shader.interface.constants
    names: dict[Any, str] = {x.id: key for key, x in declared.items()} | {x: x for x in declared}
    if unknown := values.keys() - names.keys():
        raise ArgumentError(
            f"{name}: has no specialization constant {listed(unknown)}; it has {listed(declared)}"
        )
    checked = {}
    for key, value in values.items():
        what = f"{name}: specialization constant {key!r}"
        (checked[names[key]],) = scalars_of(what, value, declared[names[key]].format, 1)
    return shader.specialize(checked)
