"""Enters each access to a buffer or to shared memory in the shadow (sanitizer/races.glsl)."""

import math
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from gcops.sanitizer.bounds import Location, scalar_offset
from gcops.sanitizer.emitter import Emitter
from gcops.sanitizer.sites import Access, Kind
from gcops.sanitizer.swizzles import swizzled_loads
from gcops.spirv.module import Instruction
from gcops.spirv.opcodes import MATRIX_ACCESSES, Decoration, Op
from gcops.spirv.shader import symbols

MAX_HASHED_SCALARS = 64

VERBS = {
    "WRITE": "writes",
    "READ": "reads",
    "ATOMIC": "atomically updates",
    "ATOMIC_LOAD": "atomically reads",
}
_HOW: Mapping[int, str] = {
    Op.LOAD: "READ",
    Op.COOPERATIVE_MATRIX_LOAD: "READ",
    Op.STORE: "WRITE",
    Op.COOPERATIVE_MATRIX_STORE: "WRITE",
    Op.ATOMIC_LOAD: "ATOMIC_LOAD",
}


class _Matrix(NamedTuple):
    """A cooperative matrix in memory, in bytes of a buffer or scalars of shared memory."""

    rows: int
    row_size: int
    stride: int  # a uint


def how_of(op: int) -> str:
    """The library's ACCESS_ name for an instruction."""
    return _HOW.get(op, "ATOMIC")


class Races:
    """`raced` are the buffer variables whose memory the dispatch may write."""

    def __init__(self, out: Emitter, raced: Container[int], code: Sequence[Instruction]) -> None:
        self._swizzles = swizzled_loads(out, code)
        self._out, self._types, self._raced = out, out.types, raced
        self._first_cells: dict[int, int] = {}  # of each shared variable
        self.shared_cells = 0
        self.cell_bytes = 4

    def touch_buffer(self, access: Instruction, at: Location, how: str, what: str) -> Location:
        out = self._out
        if access.op in MATRIX_ACCESSES:
            size = sum(self._types.runs(at.laid)[-1])
            matrix = self._matrix(access, unit_bytes=1, element_units=size)
            runs, end = [(0, matrix.row_size)], self._end_of(matrix, at.byte)
        else:
            matrix, runs = None, self._types.runs(at.laid)
            end = out.plus(at.byte, out.uint(sum(runs[-1])))
        site = out.site(Kind.OUT_OF_BOUNDS, f"{what} up to byte {{0}}, of {{1}}")
        in_bounds = out.both(at.in_bounds, out.call("check_bytes", site, at.binding, end))
        if at.pointer.root not in self._raced:
            return at._replace(in_bounds=in_bounds)

        if (used := self._swizzle_of(access)) and not at.laid.row_stride:
            size = self._types.size(self._types.part(at.laid.type))
            runs = [(used.start * size, len(used) * size)]
        self.cell_bytes = min(self.cell_bytes, self._narrowest_scalar(at.laid.type))
        if matrix:
            self.cell_bytes = math.gcd(self.cell_bytes, matrix.row_size)
        head = self._race_arguments(out.sites.buffer_accesses, how, f"{what} at byte {{0}}", False)
        tail = *self._row_arguments(matrix), self._hash(access)
        with out.only_if(in_bounds):
            for start, size in runs:
                first = out.plus(at.byte, out.uint(start))
                function = "access_buffer_rows" if matrix else "access_buffer"
                out.call(function, *head, at.binding, first, out.uint(size), *tail)
        return at._replace(in_bounds=in_bounds)

    def _narrowest_scalar(self, type_id: int) -> int:
        """In bytes. No access starts or ends inside a cell of that size."""
        types = self._types
        if types.op(type_id) == Op.TYPE_STRUCT:
            return min(map(self._narrowest_scalar, types.operands(type_id)))
        if types.op(type_id) in (Op.TYPE_VECTOR, Op.TYPE_MATRIX, Op.TYPE_ARRAY):
            return self._narrowest_scalar(types.part(type_id))
        return types.size(type_id)

    def touch_shared(
        self, access: Instruction, at: Location, how: str, what: str
    ) -> tuple[Location, int | None]:
        out, types, root = self._out, self._types, at.pointer.root
        total, count = types.scalars(at.pointer.root_type), types.scalars(at.laid.type)
        if (
            total is None
            or count is None
            or Decoration.BLOCK in out.module.decorations[at.pointer.root_type]
        ):
            out.sites.note_unchecked("races in shared blocks, and in shared cooperative matrices")
            return at, None
        if root not in self._first_cells:
            self._first_cells[root] = self.shared_cells
            self.shared_cells += total

        first, matrix, in_bounds = scalar_offset(out, at.pointer), None, at.in_bounds
        if access.op in MATRIX_ACCESSES:
            unit_bytes = types.size(types.component(at.laid.type))
            matrix = self._matrix(access, unit_bytes, element_units=count)
            site = out.site(Kind.OUT_OF_BOUNDS, f"{what} up to scalar {{0}}, of {{1}}")
            fits = out.call("check_extent", site, self._end_of(matrix, first), out.uint(total))
            count, in_bounds = matrix.row_size, out.both(in_bounds, fits)

        used = self._swizzle_of(access) or range(count)
        arguments = (
            *self._race_arguments(out.sites.shared_accesses, how, f"{what} at scalar {{0}}", True),
            out.uint(self._first_cells[root]),
            out.plus(first, out.uint(used.start)),
            out.uint(len(used)),
            *self._row_arguments(matrix),
            self._hash(access),
        )
        function = "access_shared_rows" if matrix else "access_shared"
        if in_bounds is None:
            return at, out.times(out.call(function, *arguments), 1 << used.start)
        skipping = out.block
        with out.only_if(in_bounds):
            done = out.call(function, *arguments), out.block
        unwritten = out.value(Op.PHI, out.uint_type, *done, out.uint(0), skipping)
        return at._replace(in_bounds=in_bounds), out.times(unwritten, 1 << used.start)

    def _swizzle_of(self, access: Instruction) -> range | None:
        return self._swizzles.get(access.words[1]) if access.op == Op.LOAD else None

    def _race_arguments(
        self, accesses: list[Access], how: str, text: str, is_shared: bool
    ) -> tuple[int, int, int]:
        out = self._out
        accesses.append(Access(out.place, VERBS[how]))
        code = symbols("sanitizer/races")[f"ACCESS_{how}"]
        return out.site(Kind.RACE, text, is_shared), out.uint(len(accesses)), out.uint(code)

    def _hash(self, access: Instruction) -> int:
        """Of what is stored, since two writes of one value are no race."""
        out, (op, words) = self._out, access
        if how_of(op) != "WRITE":
            return out.uint(0)
        scalars = self._types.scalars(out.type_of[words[1]])
        if scalars is None or scalars > MAX_HASHED_SCALARS:
            return out.call("unique_hash")
        hashed = out.uint(1)
        for word in out.words_of(words[1]):
            hashed = out.call("hash_word", hashed, word)
        return hashed

    # Cooperative matrices

    def _matrix(self, access: Instruction, unit_bytes: int, element_units: int) -> _Matrix:
        """The instruction's stride counts the elements of its array, of `element_units` each."""
        out, (op, words) = self._out, access
        is_load = op == Op.COOPERATIVE_MATRIX_LOAD
        layout, stride = words[3:5] if is_load else words[2:4]
        scalar, _, *shape, _ = self._types.operands(words[0] if is_load else out.type_of[words[1]])
        rows, columns = map(self._types.integer, shape)
        if self._types.integer(layout):  # column-major
            rows, columns = columns, rows
        size = max(columns * self._types.size(scalar) // unit_bytes, 1)
        return _Matrix(rows, size, out.times(out.as_uint(stride), element_units))

    def _end_of(self, matrix: _Matrix, first: int) -> int:
        out = self._out
        return out.plus(
            out.plus(first, out.times(matrix.stride, matrix.rows - 1)), out.uint(matrix.row_size)
        )

    def _row_arguments(self, matrix: _Matrix | None) -> Sequence[int]:
        return (self._out.uint(matrix.rows), matrix.stride) if matrix else ()
