"""Follows unwritten scalars from shared and local memory to where they are used.

glslang loads whole vectors and structs of which only a part is written and read, so a load is no
fault. Each scalar of a tainted value has an origin: a uint that is 0, or the number of the variable
in which it was never written. Moves and comparisons carry origins along; all else reports them.
"""

from collections.abc import Mapping, Sequence
from functools import reduce

from gcops.sanitizer import taint
from gcops.sanitizer.accesses import Checked
from gcops.sanitizer.bounds import scalar_offset
from gcops.sanitizer.emitter import Emitter
from gcops.sanitizer.functions import Function
from gcops.sanitizer.pointers import LOCAL, Pointer, name_of
from gcops.sanitizer.sites import Kind
from gcops.spirv.module import Instruction
from gcops.spirv.opcodes import ACCESS_CHAINS, Op, Storage

MAX_SCALARS = 4096  # of a local variable
MASK_BITS = 32  # scalars of one load from shared memory

# The operands that are IDs of values, where others are numbers that could be mistaken for one.
OPERANDS: dict[int, slice] = {
    Op.EXT_INST: slice(4, None),
    Op.SWITCH: slice(1),
    Op.BRANCH_CONDITIONAL: slice(1),
    Op.STORE: slice(1, 2),
    Op.COMPOSITE_EXTRACT: slice(2, 3),
    Op.COMPOSITE_INSERT: slice(2, 4),
    Op.VECTOR_SHUFFLE: slice(2, 4),
    **dict.fromkeys((Op.LOAD, Op.LINE, Op.VARIABLE, Op.SELECTION_MERGE, Op.LOOP_MERGE), slice(0)),
}

# The operands that a move does use, to choose what it moves.
SELECTORS: dict[int, slice] = {
    Op.SELECT: slice(2, 3),
    Op.VECTOR_EXTRACT_DYNAMIC: slice(3, None),
    **dict.fromkeys(taint.LANE_MOVES, slice(4, None)),
}


class Origins:
    def __init__(
        self,
        out: Emitter,
        pointers: Mapping[int, Pointer],
        functions: Sequence[Function],
        entry: Function,
    ) -> None:
        self._out, self._types, self._pointers = out, out.types, pointers
        self._parameters = {function.id: function.parameters for function in functions}
        self._values: dict[int, list[int]] = {}
        self._arrays: dict[int, int] = {}  # the origins of a variable, a parameter or a result
        self._phis: list[tuple[int, Instruction, int]] = []
        self._clean = out.uint(0)

        self._sizes = self._followed()
        self._unwritten = self._sources(functions, entry)
        self._tainted = taint.spread(self._unwritten, self._sizes, functions, pointers)
        self._undefined = {
            words[1]
            for op, words in (*out.editor.declarations, *out.editor.functions)
            if op == Op.UNDEF
        }
        self._tainted |= taint.spread(self._undefined, self._sizes, functions, pointers)

    def _followed(self) -> dict[int, int]:
        """The number of scalars in each value, and in each variable, that can be followed."""
        sizes = {}
        for value, type_id in self._out.type_of.items():
            pointer = self._pointers.get(value)
            is_root = pointer is not None and pointer.root == value
            size = self._types.scalars(pointer.root_type if pointer and is_root else type_id)
            if size and (size <= MAX_SCALARS or (pointer and pointer.storage == Storage.WORKGROUP)):
                sizes[value] = size
        return sizes

    def _sources(self, functions: Sequence[Function], entry: Function) -> set[int]:
        module = self._out.module
        bare = {
            x: storage
            for x, storage, _ in module.variables
            if len(module.definitions[x].words) == 1
        }
        private = {x for x, storage in bare.items() if storage == Storage.PRIVATE}
        sources = taint.unwritten_globals(entry, self._pointers, private)
        for function in functions:
            code = function.blocks[0].code
            variables = {words[1] for op, words in code if op == Op.VARIABLE and len(words) == 3}
            sources |= taint.read_before_written(function, self._pointers, variables)
        if any(
            (self._types.scalars(self._pointers[x].root_type) or 0) > MAX_SCALARS for x in sources
        ):
            self._out.sites.note_unchecked(f"unwritten local arrays of over {MAX_SCALARS} scalars")
        return sources | {x for x, storage in bare.items() if storage == Storage.WORKGROUP}

    # What the walk over the code calls

    def enter(self, function: Function, variables: Sequence[int]) -> None:
        """At the start of a function, whose local `variables` hold nothing yet."""
        for variable in variables:
            if variable in self._tainted:
                self._out.add(Op.STORE, self._array(variable), self._initial(variable))
        for parameter in function.parameters:
            if parameter in self._tainted and parameter not in self._pointers:
                self._values[parameter] = self._read(parameter, self._clean, self._sizes[parameter])

    def before(self, instruction: Instruction, function: Function) -> None:
        """Checks the operands that it uses, and hands on those that a call or a return moves."""
        op, words = instruction
        used = list(words[OPERANDS.get(op, slice(None))])
        if op in taint.MOVED and words[1] in self._tainted:
            used = list(words[SELECTORS.get(op, slice(0))])
        elif op == Op.STORE and self._is_shared(words[0]) and self._has_origins(words[1]):
            # Padding may go to shared memory with the rest, but not a value that is all unwritten.
            self._check([self._where_all_unwritten(self._of(words[1]))])
            used = []
        elif op == Op.STORE and self._is_tainted_local(words[0]):
            used = []
        elif op == Op.RETURN_VALUE and function.id in self._tainted:
            self._write(function.id, self._clean, self._of(words[0]))
            used = []
        elif op == Op.FUNCTION_CALL:
            used = self._pass_arguments(words[2], words[3:])
        origins = [x for value in used if self._has_origins(value) for x in self._of(value)]
        self._check(origins)

    def after(self, instruction: Instruction, checked: Checked | None = None) -> None:
        op, words = instruction
        if checked:
            self._after_access(instruction, checked)
        elif op in taint.MOVED and words[1] in self._tainted:
            self._values[words[1]] = self._moved(instruction)
        elif op == Op.FUNCTION_CALL:
            self._take_results(words[1], words[2], words[3:])
        elif op not in ACCESS_CHAINS and op not in taint.MOVED:
            # Such as modf, which writes through its pointer.
            for operand in words[OPERANDS.get(op, slice(None))]:
                if self._is_tainted_local(operand):
                    self._write_through(
                        self._pointers[operand], [self._clean] * self._pointee_size(operand)
                    )

    def finish_phis(self) -> list[int]:
        """At a function's end, when all operands are known. Returns their positions in the code."""
        out = self._out
        for position, (_, (_, _, *pairs)), scalar in self._phis:
            pairs[::2] = [self._of(value)[scalar] for value in pairs[::2]]
            out.code[position] = Instruction(Op.PHI, (*out.code[position].words, *pairs))
        positions = [position for position, _, _ in self._phis]
        self._phis.clear()
        return positions

    # Values

    def _has_origins(self, value: int) -> bool:
        return value in self._values or (value in self._undefined and value in self._sizes)

    def _of(self, value: int) -> list[int]:
        if value in self._values:
            return self._values[value]
        origin = self._clean
        if value in self._undefined:
            origin = self._out.uint(self._out.sites.origin("an unnamed variable"))
        return [origin] * self._sizes[value]

    def _check(self, origins: Sequence[int]) -> None:
        out = self._out
        if suspects := [x for x in dict.fromkeys(origins) if x != self._clean]:
            site = out.site(Kind.UNINITIALIZED, "uses a value of {0} that was never written")
            for origin in suspects:
                out.call("check_initialized", site, origin)

    def _moved(self, instruction: Instruction) -> list[int]:
        out, (op, words) = self._out, instruction
        size = self._sizes[words[1]]
        if op == Op.PHI:
            self._phis += ((len(out.code) + n, instruction, n) for n in range(size))
            return [out.value(Op.PHI, out.uint_type) for _ in range(size)]
        operands = [self._of(x) if x in self._sizes else [] for x in words[taint.MOVED[op]]]
        joined = [origin for operand in operands for origin in operand]
        if op == Op.COMPOSITE_EXTRACT:
            first = self._first_scalar(out.type_of[words[2]], words[3:])
            return joined[first : first + size]
        if op == Op.COMPOSITE_INSERT:
            first, (part, whole) = self._first_scalar(words[0], words[4:]), operands
            return [*whole[:first], *part, *whole[first + len(part) :]]
        if op == Op.VECTOR_SHUFFLE:
            return [joined[n] if n < len(joined) else self._clean for n in words[4:]]
        if op == Op.VECTOR_EXTRACT_DYNAMIC:
            vector = out.value(
                Op.COMPOSITE_CONSTRUCT, out.vector(out.uint_type, len(joined)), *joined
            )
            return [out.value(op, out.uint_type, vector, words[3])]
        if op in taint.LANE_MOVES:
            return [out.value(op, out.uint_type, words[2], x, *words[4:]) for x in joined]
        if op in taint.DECISIONS:
            return self._decided(op, words[2:], operands)
        if op == Op.SELECT:
            return [
                self._selected(words[2], n, a, b)
                for n, (a, b) in enumerate(zip(*operands, strict=True))
            ]
        return joined

    def _decided(self, op: int, values: Sequence[int], origins: Sequence[list[int]]) -> list[int]:
        out = self._out
        if op == Op.LOGICAL_NOT:
            return origins[0]
        either = [self._if_unwritten(a, a, b) for a, b in zip(*origins, strict=True)]
        if op not in (Op.LOGICAL_AND, Op.LOGICAL_OR) or len(either) > 1:
            return either
        # A written operand that settles the result makes the other one's value irrelevant.
        (origin,) = either
        for value, (own,) in zip(values, origins, strict=True):
            if_true, if_false = (
                (self._clean, origin) if op == Op.LOGICAL_OR else (origin, self._clean)
            )
            settled = out.value(Op.SELECT, out.uint_type, value, if_true, if_false)
            origin = self._if_unwritten(own, origin, settled)
        return [origin]

    def _if_unwritten(self, origin: int, then: int, otherwise: int) -> int:
        if origin == self._clean:
            return otherwise
        out = self._out
        is_unwritten = out.value(Op.I_NOT_EQUAL, out.bool_type, origin, self._clean)
        return out.value(Op.SELECT, out.uint_type, is_unwritten, then, otherwise)

    def _where_all_unwritten(self, origins: Sequence[int]) -> int:
        return reduce(lambda so_far, x: self._if_unwritten(x, so_far, self._clean), origins)

    def _selected(self, condition: int, component: int, a: int, b: int) -> int:
        out = self._out
        if a == b:
            return a
        if out.type_of[condition] != out.bool_type:
            condition = out.value(Op.COMPOSITE_EXTRACT, out.bool_type, condition, component)
        return out.value(Op.SELECT, out.uint_type, condition, a, b)

    def _first_scalar(self, type_id: int, indices: Sequence[int]) -> int:
        first = 0
        for index in indices:
            first += self._types.scalars_before(type_id, index)
            type_id = self._types.part(type_id, index)
        return first

    # Memory

    def _after_access(self, access: Instruction, checked: Checked) -> None:
        (op, words), (pointer, unwritten) = access, checked
        if pointer.root not in self._tainted:
            return
        if pointer.storage in LOCAL and op == Op.STORE:
            self._write_through(pointer, self._of(words[1]))
        elif pointer.storage in LOCAL:
            offset = scalar_offset(self._out, pointer)
            self._values[words[1]] = self._read(pointer.root, offset, self._sizes[words[1]])
        elif unwritten is None or op in (Op.STORE, Op.ATOMIC_STORE, Op.COOPERATIVE_MATRIX_STORE):
            return
        elif op == Op.LOAD and words[1] in self._tainted:
            size, origin = self._sizes[words[1]], self._origin_of(pointer.root)
            origins = [
                self._where_set(unwritten, 1 << n, origin) for n in range(min(size, MASK_BITS))
            ]
            self._values[words[1]] = origins + [self._clean] * (size - len(origins))
        elif op != Op.ATOMIC_EXCHANGE:  # which may be how the variable is first written
            self._check([self._where_set(unwritten, 2**32 - 1, self._origin_of(pointer.root))])

    def _where_set(self, word: int, mask: int, origin: int) -> int:
        out = self._out
        bits = out.value(Op.BITWISE_AND, out.uint_type, word, out.uint(mask))
        return self._if_unwritten(bits, origin, self._clean)

    def _origin_of(self, variable: int) -> int:
        out = self._out
        return out.uint(
            out.sites.origin(name_of(self._pointers[variable], out.module, self._types))
        )

    def _is_shared(self, value: int) -> bool:
        return value in self._pointers and self._pointers[value].storage == Storage.WORKGROUP

    def _is_tainted_local(self, value: int) -> bool:
        pointer = self._pointers.get(value)
        return pointer is not None and pointer.storage in LOCAL and pointer.root in self._tainted

    def _pointee_size(self, pointer: int) -> int:
        return self._types.scalars(self._types.operands(self._out.type_of[pointer])[1]) or 0

    def _write_through(self, pointer: Pointer, origins: Sequence[int]) -> None:
        self._write(pointer.root, scalar_offset(self._out, pointer), origins)

    # No function calls itself, so one array for each parameter and result serves all calls.

    def _pass_arguments(self, callee: int, arguments: Sequence[int]) -> list[int]:
        """Returns those that the callee does not follow."""
        used = []
        for argument, parameter in zip(arguments, self._parameters[callee], strict=True):
            if parameter not in self._tainted:
                used.append(argument)
            elif self._is_tainted_local(argument):
                pointer = self._pointers[argument]
                offset = scalar_offset(self._out, pointer)
                self._write(
                    parameter, self._clean, self._read(pointer.root, offset, self._sizes[parameter])
                )
            else:
                self._write(
                    parameter,
                    self._clean,
                    self._values.get(argument) or [self._clean] * self._sizes[parameter],
                )
        return used

    def _take_results(self, result: int, callee: int, arguments: Sequence[int]) -> None:
        for argument, parameter in zip(arguments, self._parameters[callee], strict=True):
            if parameter in self._tainted and self._is_tainted_local(argument):
                origins = self._read(parameter, self._clean, self._sizes[parameter])
                self._write_through(self._pointers[argument], origins)
        if result in self._tainted:
            self._values[result] = self._read(callee, self._clean, self._sizes[result])

    def _array_type(self, holder: int) -> int:
        out = self._out
        return out.editor.type_id(Op.TYPE_ARRAY, out.uint_type, out.uint(self._sizes[holder]))

    def _initial(self, holder: int) -> int:
        origin = self._origin_of(holder) if holder in self._unwritten else self._clean
        origins = [origin] * self._sizes[holder]
        return self._out.constant(Op.CONSTANT_COMPOSITE, self._array_type(holder), *origins)

    def _array(self, holder: int) -> int:
        if holder not in self._arrays:
            editor = self._out.editor
            pointer = editor.type_id(Op.TYPE_POINTER, Storage.PRIVATE, self._array_type(holder))
            array = editor.declare(Op.VARIABLE, pointer, Storage.PRIVATE, self._initial(holder))
            editor.add_to_interface(array, Storage.PRIVATE)
            self._arrays[holder] = array
        return self._arrays[holder]

    def _element(self, holder: int, first: int, n: int) -> int:
        out = self._out
        pointer = out.editor.type_id(Op.TYPE_POINTER, Storage.PRIVATE, out.uint_type)
        return out.value(
            Op.ACCESS_CHAIN, pointer, self._array(holder), out.plus(first, out.uint(n))
        )

    def _read(self, holder: int, first: int, count: int) -> list[int]:
        out = self._out
        return [
            out.value(Op.LOAD, out.uint_type, self._element(holder, first, n)) for n in range(count)
        ]

    def _write(self, holder: int, first: int, origins: Sequence[int]) -> None:
        for n, origin in enumerate(origins):
            self._out.add(Op.STORE, self._element(holder, first, n), origin)
