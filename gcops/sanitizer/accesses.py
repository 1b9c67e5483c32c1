"""Instruments loads, stores and atomics: their indices for bounds, and their memory for races."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from gcops.sanitizer.emitter import Emitter
from gcops.sanitizer.pointers import LOCAL, Pointer, name_of
from gcops.sanitizer.sites import Access, Kind
from gcops.sanitizer.types import Laid
from gcops.spirv.module import Instruction
from gcops.spirv.opcodes import LOADS, STORES, Decoration, Op, Storage
from gcops.spirv.shader import symbols

MAX_HASHED_SCALARS = 64
MATRIX_ACCESSES = Op.COOPERATIVE_MATRIX_LOAD, Op.COOPERATIVE_MATRIX_STORE
MEMORY_ACCESSES = LOADS | STORES | frozenset(MATRIX_ACCESSES)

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


class Checked(NamedTuple):
    """What an access has become."""

    pointer: Pointer  # its indices are in bounds
    unwritten: int | None = None  # for shared memory, a uint with a bit for each scalar


class _Location(NamedTuple):
    pointer: Pointer
    in_bounds: int | None  # None if it always is
    laid: Laid
    binding: int = 0  # these two are uints, for a buffer
    byte: int = 0


class _Matrix(NamedTuple):
    """A cooperative matrix in memory, in bytes of a buffer or scalars of shared memory."""

    rows: int
    row_size: int
    stride: int  # a uint


def pointer_position(op: int) -> int:
    return 0 if op in STORES or op == Op.COOPERATIVE_MATRIX_STORE else 2


class Accesses:
    """`bindings` gives each storage buffer variable's place among the dispatch's buffers."""

    def __init__(
        self,
        out: Emitter,
        pointers: Mapping[int, Pointer],
        bindings: Mapping[int, int],
        inputs_may_be_written: bool,
    ) -> None:
        self._out, self._types, self._pointers, self._bindings = out, out.types, pointers, bindings
        buffers = (
            x for x in pointers.values() if x.storage == Storage.STORAGE_BUFFER and not x.indices
        )
        written = {bindings[x.root] for x in buffers if not self._is_readonly(x)}
        self._raced = set(bindings.values()) if inputs_may_be_written else written
        self._first_cells: dict[int, int] = {}
        self.shared_cells = 0
        self.cell_bytes = 4

    def instrument(self, access: Instruction, before: Callable[[], None]) -> Checked | None:
        """Emits the checks, then `before`, then `access`. None if its pointer can't be followed."""
        out, (op, words) = self._out, access
        position, how = pointer_position(op), _HOW.get(op, "ATOMIC")
        pointer = self._pointers.get(words[position])
        if pointer is None:
            self._note_unfollowed(words[position])
            before()
            out.code.append(access)
            return None

        what = f"{VERBS[how]} {name_of(pointer, out.module, self._types)}"
        location = self._check_indices(pointer, what)
        unwritten = None
        if pointer.storage == Storage.STORAGE_BUFFER:
            location = self._touch_buffer(access, location, how, what)
        elif pointer.storage == Storage.WORKGROUP:
            location, unwritten = self._touch_shared(access, location, how, what)
        before()

        if location.in_bounds is None:
            out.code.append(access)
            return Checked(pointer, unwritten)
        safe = self._clamped(location.pointer, location.in_bounds)
        chain = out.value(Op.ACCESS_CHAIN, out.type_of[words[position]], safe.root, *safe.indices)
        if Decoration.NON_UNIFORM in out.module.decorations[words[position]]:
            out.editor.annotate(Instruction(Op.DECORATE, (chain, Decoration.NON_UNIFORM)))
        redirected = Instruction(op, (*words[:position], chain, *words[position + 1 :]))
        if how == "READ" or pointer.storage in LOCAL:
            out.code.append(redirected)
        else:
            self._only_in_bounds(redirected, location.in_bounds)
        return Checked(safe, unwritten)

    def check_component(self, vector: int, index: int) -> None:
        """For an index into a vector that is a value, and not in memory."""
        out = self._out
        site = out.site(Kind.OUT_OF_BOUNDS, "indexes a vector at {0}, of {1}")
        length = out.uint(self._types.components(out.type_of[vector]))
        out.call("check_index", site, out.as_uint(index), length)

    def scalar_offset(self, pointer: Pointer) -> int:
        """A uint: how many scalars of its variable come before it."""
        out, types = self._out, self._types
        offset, type_id = out.uint(0), pointer.root_type
        for index in pointer.indices:
            if (known := out.known(index)) is None:
                before = out.times(out.as_uint(index), types.scalars_before(type_id, 1))
            else:
                before = out.uint(types.scalars_before(type_id, known) % 2**32)
            offset, type_id = out.plus(offset, before), types.part(type_id, known or 0)
        return offset

    def _is_readonly(self, buffer: Pointer) -> bool:
        decorations, block = self._out.module.decorations, buffer.root_type
        if self._types.op(block) != Op.TYPE_STRUCT:
            block = self._types.part(block)
        members = ((block, n) for n in range(len(self._types.operands(block))))
        return Decoration.NON_WRITABLE in decorations[buffer.root] or all(
            Decoration.NON_WRITABLE in decorations[member] for member in members
        )

    def _note_unfollowed(self, pointer: int) -> None:
        storage = self._types.operands(self._out.type_of[pointer])[0]
        reasons: dict[int, str] = {
            Storage.PHYSICAL_STORAGE_BUFFER: "accesses through buffer device addresses",
            Storage.IMAGE: "accesses to images",
        }
        if storage != Storage.UNIFORM_CONSTANT:
            self._out.sites.unchecked[
                reasons.get(storage, "accesses through variable pointers")
            ] = None

    # Bounds

    def _check_indices(self, pointer: Pointer, what: str) -> _Location:
        out, types = self._out, self._types
        is_buffer = pointer.storage == Storage.STORAGE_BUFFER
        binding = byte = out.uint(0)
        if is_buffer:
            binding = out.uint(self._bindings[pointer.root])
        laid, in_bounds = Laid(pointer.root_type), None
        for depth, index in enumerate(pointer.indices):
            op, known = types.op(laid.type), out.known(index)
            if op == Op.TYPE_STRUCT:
                assert known is not None
                offset, laid = (
                    types.member(laid.type, known)
                    if is_buffer
                    else (0, Laid(types.part(laid.type, known)))
                )
                byte = out.plus(byte, out.uint(offset))
                continue
            is_descriptor = is_buffer and depth == 0
            has_layout = is_buffer and not is_descriptor
            stride, part = types.element(laid) if has_layout else (0, Laid(types.part(laid.type)))
            number, fixed = out.as_uint(index), types.length(laid.type)
            length = None if fixed is None else out.uint(fixed)
            if op == Op.TYPE_RUNTIME_ARRAY and has_layout:
                length = out.call("runtime_length", binding, byte, out.uint(stride))
            if length is not None and (known is None or fixed is None or known >= fixed):
                site = out.site(Kind.OUT_OF_BOUNDS, f"{what} at index {{0}}, of {{1}}")
                in_bounds = out.both(in_bounds, out.call("check_index", site, number, length))
            if is_descriptor:
                if in_bounds is not None:
                    number = out.value(Op.SELECT, out.uint_type, in_bounds, number, out.uint(0))
                binding = out.plus(binding, number)
            elif has_layout:
                byte = out.plus(byte, out.times(number, stride))
            laid = part
        return _Location(pointer, in_bounds, laid, binding, byte)

    def _clamped(self, pointer: Pointer, in_bounds: int) -> Pointer:
        """Out of bounds, every index but a struct's becomes 0."""
        out, indices, type_id = self._out, [], pointer.root_type
        for index in pointer.indices:
            if self._types.op(type_id) == Op.TYPE_STRUCT:
                type_id = self._types.part(type_id, out.known(index) or 0)
                indices.append(index)
            else:
                type_id = self._types.part(type_id)
                kind = out.type_of[index]
                indices.append(out.value(Op.SELECT, kind, in_bounds, index, out.null(kind)))
        return pointer._replace(indices=tuple(indices))

    def _only_in_bounds(self, access: Instruction, in_bounds: int) -> None:
        out, (op, words) = self._out, access
        if pointer_position(op) == 0:
            with out.only_if(in_bounds):
                out.code.append(access)
            return
        result_type, result, *operands = words
        skipping = out.block
        with out.only_if(in_bounds):
            done = out.value(op, result_type, *operands), out.block
        out.add(Op.PHI, result_type, result, *done, out.null(result_type), skipping)

    # Races

    def _touch_buffer(self, access: Instruction, at: _Location, how: str, what: str) -> _Location:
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
        if self._bindings[at.pointer.root] not in self._raced:
            return at._replace(in_bounds=in_bounds)

        while any(
            (start | size) % self.cell_bytes for start, size in runs
        ) or self._has_narrower_scalars(at.laid.type):
            self.cell_bytes //= 2
        head = self._race_arguments(out.sites.buffer_accesses, how, f"{what} at byte {{0}}", False)
        tail = *self._row_arguments(matrix), self._hash(access)
        with out.only_if(in_bounds):
            for start, size in runs:
                first = out.plus(at.byte, out.uint(start))
                function = "access_buffer_rows" if matrix else "access_buffer"
                out.call(function, *head, at.binding, first, out.uint(size), *tail)
        return at._replace(in_bounds=in_bounds)

    def _has_narrower_scalars(self, type_id: int) -> bool:
        """Than a cell: such a value may start in the middle of one."""
        types = self._types
        if types.op(type_id) == Op.TYPE_STRUCT:
            return any(map(self._has_narrower_scalars, types.operands(type_id)))
        if types.op(type_id) in (Op.TYPE_VECTOR, Op.TYPE_MATRIX, Op.TYPE_ARRAY):
            return self._has_narrower_scalars(types.part(type_id))
        return types.size(type_id) < self.cell_bytes

    def _touch_shared(
        self, access: Instruction, at: _Location, how: str, what: str
    ) -> tuple[_Location, int | None]:
        out, types, root = self._out, self._types, at.pointer.root
        total, count = types.scalars(at.pointer.root_type), types.scalars(at.laid.type)
        if (
            total is None
            or count is None
            or Decoration.BLOCK in out.module.decorations[at.pointer.root_type]
        ):
            out.sites.unchecked["races in shared blocks, and in shared cooperative matrices"] = None
            return at, None
        if root not in self._first_cells:
            self._first_cells[root] = self.shared_cells
            self.shared_cells += total

        first, matrix, in_bounds = self.scalar_offset(at.pointer), None, at.in_bounds
        if access.op in MATRIX_ACCESSES:
            unit_bytes = types.size(types.component(at.laid.type))
            matrix = self._matrix(access, unit_bytes, element_units=count)
            site = out.site(Kind.OUT_OF_BOUNDS, f"{what} up to scalar {{0}}, of {{1}}")
            fits = out.call("check_extent", site, self._end_of(matrix, first), out.uint(total))
            count, in_bounds = matrix.row_size, out.both(in_bounds, fits)

        arguments = (
            *self._race_arguments(out.sites.shared_accesses, how, f"{what} at scalar {{0}}", True),
            out.uint(self._first_cells[root]),
            first,
            out.uint(count),
            *self._row_arguments(matrix),
            self._hash(access),
        )
        function = "access_shared_rows" if matrix else "access_shared"
        if in_bounds is None:
            return at, out.call(function, *arguments)
        skipping = out.block
        with out.only_if(in_bounds):
            done = out.call(function, *arguments), out.block
        unwritten = out.value(Op.PHI, out.uint_type, *done, out.uint(0), skipping)
        return at._replace(in_bounds=in_bounds), unwritten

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
        if _HOW.get(op) != "WRITE":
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
