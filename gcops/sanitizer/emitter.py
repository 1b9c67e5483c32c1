"""Writes the instrumented functions, an instruction at a time."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from gcops.sanitizer.sites import Kind, Site, Sites
from gcops.sanitizer.types import Types
from gcops.spirv.editor import Editor
from gcops.spirv.linker import Linker
from gcops.spirv.module import Instruction, Module
from gcops.spirv.opcodes import CONSTANTS, TYPES, Op


class Emitter:
    """Values are IDs. `code` is the output, and `place` where in the source it has got to."""

    def __init__(self, module: Module, types: Types, editor: Editor, linker: Linker) -> None:
        self.module, self.types, self.editor, self.linker = module, types, editor, linker
        self.sites = Sites()
        self.code: list[Instruction] = []
        self.block = 0
        self.place = ""
        self.uint_type = editor.type_id(Op.TYPE_INT, 32, 0)
        self.bool_type = editor.type_id(Op.TYPE_BOOL)
        self._constants: dict[tuple[int, ...], int] = {}
        self._uints: dict[int, int] = {}  # the values of those that `uint` has declared

        # Exactly the instructions that have a result start with a type.
        declared = {words[0] for op, words in editor.declarations if op in TYPES}
        values = (
            x for x in editor.declarations if x.op in CONSTANTS or x.op in (Op.VARIABLE, Op.UNDEF)
        )
        self.type_of = {
            words[1]: words[0]
            for _, words in (*values, *editor.functions)
            if len(words) > 1 and words[0] in declared
        }

    def results_in(self, code: Iterable[Instruction]) -> set[int]:
        return {x[1] for _, x in code if len(x) > 1 and self.type_of.get(x[1]) == x[0]}

    def add(self, op: int, *words: int) -> None:
        self.code.append(Instruction(op, words))

    def value(self, op: int, result_type: int, *operands: int) -> int:
        result = self.editor.new_id()
        self.type_of[result] = result_type
        self.add(op, result_type, result, *operands)
        return result

    def call(self, function: str, *arguments: int) -> int:
        """Calls a function of shaders/sanitizer/library.comp."""
        return self.value(Op.FUNCTION_CALL, *self.linker.function(function), *arguments)

    def site(self, kind: Kind, text: str, is_shared: bool = False) -> int:
        return self.uint(self.sites.add(Site(kind, self.place, text, is_shared)))

    def label(self, label: int) -> None:
        self.add(Op.LABEL, label)
        self.block = label

    @contextmanager
    def only_if(self, condition: int) -> Iterator[None]:
        inside, after = self.editor.new_id(), self.editor.new_id()
        self.add(Op.SELECTION_MERGE, after, 0)
        self.add(Op.BRANCH_CONDITIONAL, condition, inside, after)
        self.label(inside)
        yield
        if self.code[-1].op not in (Op.RETURN, Op.RETURN_VALUE):
            self.add(Op.BRANCH, after)
        self.label(after)

    # Constants

    def constant(self, op: Op, result_type: int, *words: int) -> int:
        key = op, result_type, *words
        if key not in self._constants:
            self._constants[key] = self.editor.declare(op, result_type, *words)
            self.type_of[self._constants[key]] = result_type
        return self._constants[key]

    def uint(self, number: int) -> int:
        constant = self.constant(Op.CONSTANT, self.uint_type, number)
        self._uints[constant] = number
        return constant

    def null(self, type_id: int) -> int:
        return self.constant(Op.CONSTANT_NULL, type_id)

    def known(self, value: int) -> int | None:
        """The low word of an integer constant that no specialization can change."""
        definition = self.module.definitions.get(value)
        if definition and definition.op == Op.CONSTANT:
            return definition.words[0]
        return self._uints.get(value)

    # Arithmetic on uints, folded where it can be

    def plus(self, a: int, b: int) -> int:
        x, y = self.known(a), self.known(b)
        if x is not None and y is not None:
            return self.uint((x + y) % 2**32)
        return b if x == 0 else a if y == 0 else self.value(Op.I_ADD, self.uint_type, a, b)

    def times(self, a: int, factor: int) -> int:
        if (x := self.known(a)) is not None:
            return self.uint(x * factor % 2**32)
        return a if factor == 1 else self.value(Op.I_MUL, self.uint_type, a, self.uint(factor))

    def as_uint(self, integer: int) -> int:
        """A negative one becomes large, as an index past every end."""
        type_id = self.type_of[integer]
        if type_id == self.uint_type:
            return integer
        width, is_signed = self.types.operands(type_id)
        op = Op.BITCAST if width == 32 else Op.S_CONVERT if is_signed else Op.U_CONVERT
        return self.value(op, self.uint_type, integer)

    def both(self, a: int | None, b: int) -> int:
        """Their logical and. None is true."""
        return b if a is None else self.value(Op.LOGICAL_AND, self.bool_type, a, b)

    def words_of(self, value: int) -> Iterator[int]:
        """A value's bits as uints: one for each scalar, or two. Narrow ones are widened."""
        types, type_id = self.types, self.type_of[value]
        op = types.op(type_id)
        if op == Op.TYPE_BOOL:
            yield self.value(Op.SELECT, self.uint_type, value, self.uint(1), self.uint(0))
        elif op not in (Op.TYPE_INT, Op.TYPE_FLOAT, Op.TYPE_VECTOR):
            for index in range(types.length(type_id) or 0):
                part = self.value(Op.COMPOSITE_EXTRACT, types.part(type_id, index), value, index)
                yield from self.words_of(part)
        elif types.bits(types.component(type_id)) < 32:
            yield from self._words_of_narrow(value)
        elif op == Op.TYPE_VECTOR:
            for index in range(types.components(type_id)):
                yield from self.words_of(
                    self.value(Op.COMPOSITE_EXTRACT, types.part(type_id), value, index)
                )
        elif types.bits(type_id) == 64:
            yield from self._components(
                self.value(Op.BITCAST, self.vector(self.uint_type, 2), value), 2
            )
        else:
            yield (
                value
                if type_id == self.uint_type
                else self.value(Op.BITCAST, self.uint_type, value)
            )

    def _words_of_narrow(self, value: int) -> Iterator[int]:
        """With only the storage capability, such a value can be converted and nothing else."""
        type_id = self.type_of[value]
        scalar, count = self.types.component(type_id), self.types.components(type_id)
        words = self.vector(self.uint_type, count)
        if self.types.op(scalar) == Op.TYPE_FLOAT:
            floats = self.vector(self.editor.type_id(Op.TYPE_FLOAT, 32), count)
            wide = self.value(Op.BITCAST, words, self.value(Op.F_CONVERT, floats, value))
        else:
            is_signed = self.types.operands(scalar)[1]
            wide = self.value(Op.S_CONVERT if is_signed else Op.U_CONVERT, words, value)
        yield from self._components(wide, count)

    def _components(self, uints: int, count: int) -> list[int]:
        if count == 1:
            return [uints]
        return [self.value(Op.COMPOSITE_EXTRACT, self.uint_type, uints, n) for n in range(count)]

    def vector(self, scalar: int, count: int) -> int:
        """The type of `count` scalars."""
        return scalar if count == 1 else self.editor.type_id(Op.TYPE_VECTOR, scalar, count)
