"""A shader's bindings: what kind of descriptor each is, and which of them gcops can't bind."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gcops.core.dtypes import DType
from gcops.spirv.blocks import elements_of, is_readonly, scalar_format
from gcops.spirv.editor import Editor
from gcops.spirv.module import Instruction, Module
from gcops.spirv.opcodes import TYPES, Decoration, Op, Storage
from gcops.spirv.spec_constants import Constants

UNSIZED = 0  # as an array's length
STORAGE_IMAGE = 2  # as OpTypeImage's operand Sampled
DEPTH_IMAGE = 1  # as its operand Depth
DXC_COUNTER = "type.ACSBuffer.counter"

# By OpTypeImage's operands Dim and Arrayed, and spelled as in GLSL's type names.
IMAGE_KINDS = {
    (0, 0): "1D",
    (0, 1): "1DArray",
    (1, 0): "2D",
    (1, 1): "2DArray",
    (2, 0): "3D",
    (3, 0): "Cube",
    (5, 0): "Buffer",
}


class DescriptorType(IntEnum):
    """Numbered as VkDescriptorType."""

    SAMPLER = 0
    COMBINED_IMAGE_SAMPLER = 1
    SAMPLED_IMAGE = 2
    STORAGE_IMAGE = 3
    UNIFORM_TEXEL_BUFFER = 4
    STORAGE_TEXEL_BUFFER = 5
    UNIFORM_BLOCK = 6
    STORAGE_BUFFER = 7

    @property
    def is_image(self) -> bool:
        return self.COMBINED_IMAGE_SAMPLER <= self <= self.STORAGE_IMAGE

    @property
    def is_texel_buffer(self) -> bool:
        return self in (self.UNIFORM_TEXEL_BUFFER, self.STORAGE_TEXEL_BUFFER)

    @property
    def has_memory(self) -> bool:
        """Whether a tensor or an image stands behind it."""
        return self not in (self.SAMPLER, self.UNIFORM_BLOCK)


class ImageType(NamedTuple):
    kind: str  # among IMAGE_KINDS
    texels: str  # NumPy's letter for what the shader sees: f, i or u
    format: int  # SPIR-V's enumerant; 0 if the shader declares none


class Binding(NamedTuple):
    number: int
    name: str
    readonly: bool
    elements: frozenset[DType] = frozenset()
    set: int = 0
    type: DescriptorType = DescriptorType.STORAGE_BUFFER
    length: int | None = None  # of an array of descriptors
    image: ImageType | None = None  # also of a texel buffer
    is_counter: bool = False  # DXC adds one to a structured buffer that is written
    variables: tuple[int, ...] = ()  # that are declared at this binding

    def __str__(self) -> str:
        place = f"set {self.set}, binding {self.number}" if self.set else f"binding {self.number}"
        return f"{place} ('{self.name}')" if self.name else place

    @property
    def descriptors(self) -> int:
        return self.length or 1


class _UnbindableError(Exception):
    """Its text says what the resource is."""


def bindings_of(module: Module) -> tuple[tuple[Binding, ...], tuple[str, ...]]:
    """Those that gcops binds, by set and number, and words on each of the others."""
    found: dict[tuple[int, int], Binding] = {}
    unbindable = []
    for variable, storage, _ in module.variables:
        decorations = module.decorations[variable]
        if Decoration.BINDING not in decorations:
            continue
        element = element_type(module, variable)
        binding = Binding(
            decorations[Decoration.BINDING],
            module.names.get(variable) or module.names.get((element, 0)) or "",
            Decoration.NON_WRITABLE in decorations,
            set=decorations.get(Decoration.DESCRIPTOR_SET, 0),
            length=array_length(module, variable, {}),
            variables=(variable,),
        )
        place = binding.set, binding.number
        try:
            typed = _with_type(binding, module, storage, element)
            found[place] = _merged(found[place], typed) if place in found else typed
        except _UnbindableError as what:
            unbindable.append(f"{binding}, {what}")
    return tuple(found[place] for place in sorted(found)), tuple(unbindable)


def _pointee(module: Module, variable: int) -> int:
    return module.definitions[module.definitions[variable].type].words[1]


def element_type(module: Module, variable: int) -> int:
    """The type of each of a variable's descriptors."""
    pointee = _pointee(module, variable)
    if array := module.definitions.get(pointee):
        return array.words[0] if array.op in (Op.TYPE_ARRAY, Op.TYPE_RUNTIME_ARRAY) else pointee
    return pointee


def array_length(module: Module, variable: int, specialization: Mapping[int, bytes]) -> int | None:
    array = module.definitions.get(_pointee(module, variable))
    if array and array.op == Op.TYPE_ARRAY:
        return Constants(module, specialization).integer(array.words[1])
    return UNSIZED if array and array.op == Op.TYPE_RUNTIME_ARRAY else None


def _with_type(binding: Binding, module: Module, storage: int, element: int) -> Binding:
    if element not in module.definitions:
        raise _UnbindableError("an acceleration structure or a vendor's resource")
    op, _, words = module.definitions[element]
    if op == Op.TYPE_SAMPLER:
        return binding._replace(type=DescriptorType.SAMPLER, readonly=True)
    if op in (Op.TYPE_IMAGE, Op.TYPE_SAMPLED_IMAGE):
        is_combined = op == Op.TYPE_SAMPLED_IMAGE
        return _as_image(binding, module, words[0] if is_combined else element, is_combined)
    if op != Op.TYPE_STRUCT:
        is_array = op in (Op.TYPE_ARRAY, Op.TYPE_RUNTIME_ARRAY)
        raise _UnbindableError("an array of arrays" if is_array else "a uniform outside a block")
    if storage == Storage.UNIFORM and Decoration.BUFFER_BLOCK not in module.decorations[element]:
        if binding.length == UNSIZED:
            raise _UnbindableError("an array of uniform blocks with no length")
        return binding._replace(type=DescriptorType.UNIFORM_BLOCK, readonly=True)
    return binding._replace(
        readonly=binding.readonly or is_readonly(module, element),
        elements=elements_of(module, element),
        is_counter=module.names.get(element) == DXC_COUNTER,
    )


def _as_image(binding: Binding, module: Module, image: int, is_combined: bool) -> Binding:
    scalar, dim, depth, arrayed, multisampled, sampled, declared, *_ = module.definitions[
        image
    ].words
    texel = np.dtype(scalar_format(module, scalar))
    if multisampled:
        raise _UnbindableError("a multisampled image")
    if depth == DEPTH_IMAGE:
        raise _UnbindableError("a depth image")
    if (dim, arrayed) not in IMAGE_KINDS:
        raise _UnbindableError("an array of cubes, a rectangle or an attachment")
    if texel.itemsize != 4:
        raise _UnbindableError(f"an image that the shader reads as {texel}")

    kind, is_storage = IMAGE_KINDS[dim, arrayed], sampled == STORAGE_IMAGE
    types = DescriptorType
    if kind == "Buffer":
        descriptor = types.STORAGE_TEXEL_BUFFER if is_storage else types.UNIFORM_TEXEL_BUFFER
    elif is_storage:
        descriptor = types.STORAGE_IMAGE
    else:
        descriptor = types.COMBINED_IMAGE_SAMPLER if is_combined else types.SAMPLED_IMAGE
    return binding._replace(
        type=descriptor,
        readonly=binding.readonly or not is_storage,
        image=ImageType(kind, texel.kind, declared if is_storage else 0),
    )


def _merged(first: Binding, second: Binding) -> Binding:
    """Variables at one binding are one resource. Blocks go by the shortest of their names."""
    variables, types = first.variables + second.variables, {first.type, second.type}
    sampling = {
        DescriptorType.SAMPLER,
        DescriptorType.SAMPLED_IMAGE,
        DescriptorType.COMBINED_IMAGE_SAMPLER,
    }
    images = {first.image, second.image} - {None}
    if first.length != second.length or len(images) > 1:
        raise _UnbindableError(f"which has another shape or format than '{first.name}' there")
    if len(types) > 1 and types <= sampling:  # HLSL's way to declare a combined sampler
        image = first if first.image else second
        return image._replace(type=DescriptorType.COMBINED_IMAGE_SAMPLER, variables=variables)
    if len(types) > 1:
        raise _UnbindableError(f"since '{first.name}', of another kind, has that binding too")
    return first._replace(
        name=min(first.name, second.name, key=len),
        readonly=first.readonly and second.readonly,
        elements=first.elements | second.elements,
        variables=variables,
    )


def with_array_lengths(spirv: bytes, lengths: Mapping[int, int]) -> bytes:
    """Gives these variables, which are arrays of descriptors, plain numbers as their lengths."""
    editor, module = Editor(spirv), Module(spirv)
    uint = Instruction(Op.TYPE_INT, (editor.type_id(Op.TYPE_INT, 32, 0), 32, 0))
    editor.declarations.remove(uint)
    first_type = next(n for n, (op, _) in enumerate(editor.declarations) if op in TYPES)
    editor.declarations.insert(first_type, uint)

    declarations = []
    for op, words in editor.declarations:
        if op == Op.VARIABLE and words[1] in lengths:
            _, variable, storage = words
            length, array, pointer = (editor.new_id() for _ in range(3))
            declarations += [
                Instruction(Op.CONSTANT, (uint.words[0], length, lengths[variable])),
                Instruction(Op.TYPE_ARRAY, (array, element_type(module, variable), length)),
                Instruction(Op.TYPE_POINTER, (pointer, storage, array)),
                Instruction(Op.VARIABLE, (pointer, variable, storage)),
            ]
        else:
            declarations.append(Instruction(op, words))
    editor.declarations = declarations
    return editor.assemble()
