"""The types of one specialized module: their parts, their scalars, and their bytes in a buffer."""

from collections.abc import Iterator
from typing import NamedTuple

from gcops.core.errors import UnsupportedError
from gcops.spirv.module import Module
from gcops.spirv.opcodes import Decoration, Op
from gcops.spirv.spec_constants import Constants

SCALARS = Op.TYPE_BOOL, Op.TYPE_INT, Op.TYPE_FLOAT
MAX_RUNS = 16  # a value with more gaps than this is taken as one run, padding included


class Laid(NamedTuple):
    """A type in a buffer. A matrix's strides are decorations of the member that holds it."""

    type: int
    column_stride: int = 0
    row_stride: int = 0


class Types:
    def __init__(self, module: Module, constants: Constants) -> None:
        self._module, self._constants = module, constants
        self._scalar_counts: dict[int, int | None] = {}

    def integer(self, constant: int) -> int:
        return self._constants.integer(constant)

    def bits_of(self, constant: int) -> int:
        return int(self._constants.bits(constant))

    def op(self, type_id: int) -> int:
        definition = self._module.definitions.get(type_id)
        return definition.op if definition else Op.UNDEF

    def operands(self, type_id: int) -> tuple[int, ...]:
        return self._module.definitions[type_id].words

    def part(self, type_id: int, index: int = 0) -> int:
        """The type of a struct's member, or of any other composite's elements."""
        return self.operands(type_id)[index if self.op(type_id) == Op.TYPE_STRUCT else 0]

    def length(self, type_id: int) -> int | None:
        """A composite's number of parts, or None where only the driver or the binding knows."""
        op, operands = self.op(type_id), self.operands(type_id)
        if op == Op.TYPE_STRUCT:
            return len(operands)
        if op in (Op.TYPE_VECTOR, Op.TYPE_MATRIX):
            return operands[1]
        try:
            return self._constants.integer(operands[1]) if op == Op.TYPE_ARRAY else None
        except UnsupportedError:
            return None

    def component(self, type_id: int) -> int:
        """A scalar type itself, or that of a vector."""
        return self.part(type_id) if self.op(type_id) == Op.TYPE_VECTOR else type_id

    def components(self, type_id: int) -> int:
        return self.operands(type_id)[1] if self.op(type_id) == Op.TYPE_VECTOR else 1

    def bits(self, scalar: int) -> int:
        return self.operands(scalar)[0] if self.op(scalar) in (Op.TYPE_INT, Op.TYPE_FLOAT) else 32

    # Shared and local memory have no layout, so they are counted in scalars.

    def scalars(self, type_id: int) -> int | None:
        """How many it holds, or None if some part is opaque."""
        if type_id not in self._scalar_counts:
            self._scalar_counts[type_id] = self._count_scalars(type_id)
        return self._scalar_counts[type_id]

    def _count_scalars(self, type_id: int) -> int | None:
        if self.op(type_id) in SCALARS:
            return 1
        if self.op(type_id) == Op.TYPE_STRUCT:
            counts = [self.scalars(member) for member in self.operands(type_id)]
            return None if None in counts else sum(filter(None, counts))
        length = self.length(type_id) if type_id in self._module.definitions else None
        each = length and self.scalars(self.part(type_id))
        return length * each if length and each else None

    def scalars_before(self, type_id: int, index: int) -> int:
        """Those in a composite's parts before part `index`."""
        if self.op(type_id) == Op.TYPE_STRUCT:
            return sum(self.scalars(x) or 0 for x in self.operands(type_id)[:index])
        return index * (self.scalars(self.part(type_id)) or 0)

    # Buffers

    def member(self, struct: int, index: int) -> tuple[int, Laid]:
        """Its offset in bytes, and its type."""
        decorations = self._module.decorations[struct, index]
        stride = decorations.get(Decoration.MATRIX_STRIDE, 0)
        strides = (0, stride) if Decoration.ROW_MAJOR in decorations else (stride, 0)
        return decorations[Decoration.OFFSET], Laid(self.part(struct, index), *strides)

    def element(self, laid: Laid) -> tuple[int, Laid]:
        """The stride in bytes of an array's, a matrix's or a vector's parts, and their type."""
        op, part = self.op(laid.type), laid._replace(type=self.part(laid.type))
        if op == Op.TYPE_MATRIX:
            return laid.column_stride or self.size(self.component(part.type)), part
        if op == Op.TYPE_VECTOR:
            return laid.row_stride or self.size(part.type), part
        return self._module.decorations[laid.type][Decoration.ARRAY_STRIDE], part

    def size(self, scalar: int) -> int:
        return 8 if self.op(scalar) == Op.TYPE_POINTER else self.bits(scalar) // 8

    def runs(self, laid: Laid) -> list[tuple[int, int]]:
        """The first byte and the size of each stretch of a value that has no padding."""
        runs: list[tuple[int, int]] = []
        for start, size in sorted(self._pieces(laid, 0)):
            if runs and sum(runs[-1]) == start:
                runs[-1] = runs[-1][0], runs[-1][1] + size
            else:
                runs.append((start, size))
        return runs if len(runs) <= MAX_RUNS else [(runs[0][0], sum(runs[-1]) - runs[0][0])]

    def _pieces(self, laid: Laid, start: int) -> Iterator[tuple[int, int]]:
        op = self.op(laid.type)
        if op in SCALARS or op == Op.TYPE_POINTER:
            yield start, self.size(laid.type)
            return
        for index in range(self.length(laid.type) or 0):
            if op == Op.TYPE_STRUCT:
                offset, part = self.member(laid.type, index)
            else:
                stride, part = self.element(laid)
                offset = index * stride
            yield from self._pieces(part, start + offset)
