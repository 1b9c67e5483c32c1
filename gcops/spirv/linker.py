"""Copies functions from a library module into another module, with all that they refer to."""

from collections import defaultdict
from collections.abc import Mapping

from gcops.spirv.editor import Editor
from gcops.spirv.module import Instruction, Module, instructions
from gcops.spirv.opcodes import (
    CONSTANTS,
    SUBGROUP_REDUCTIONS,
    TYPES,
    Capability,
    Decoration,
    Op,
    Storage,
)

# The words that are numbers and not IDs, for the instructions that glslang makes of a library.
_LITERALS: dict[int, slice] = {
    Op.TYPE_INT: slice(1, None),
    Op.TYPE_VECTOR: slice(2, None),
    Op.TYPE_POINTER: slice(1, 2),
    Op.CONSTANT: slice(2, None),
    Op.SPEC_CONSTANT_OP: slice(2, 3),
    Op.VARIABLE: slice(2, 3),
    Op.FUNCTION: slice(2, 3),
    Op.EXT_INST: slice(3, 4),
    Op.COMPOSITE_EXTRACT: slice(3, None),
    Op.COMPOSITE_INSERT: slice(4, None),
    Op.VECTOR_SHUFFLE: slice(4, None),
    Op.SELECTION_MERGE: slice(1, None),
    Op.LOOP_MERGE: slice(2, None),
    **dict.fromkeys(SUBGROUP_REDUCTIONS, slice(3, 4)),
}
_SETTINGS = Op.SPEC_CONSTANT, Op.SPEC_CONSTANT_TRUE, Op.SPEC_CONSTANT_FALSE
_NOMINAL_TYPES = Op.TYPE_STRUCT, Op.TYPE_RUNTIME_ARRAY  # their decorations set them apart


class Library:
    """A module whose functions are called from others. It is read once."""

    def __init__(self, spirv: bytes) -> None:
        self.module = Module(spirv)
        named = ((key, name) for key, name in self.module.names.items() if isinstance(key, int))
        self.ids = {name.partition("(")[0]: key for key, name in named}
        self.declarations: dict[int, Instruction] = {}
        self.decorations: dict[int, list[Instruction]] = defaultdict(list)
        self.functions: dict[int, list[Instruction]] = {}
        body: list[Instruction] | None = None
        for instruction in instructions(spirv):
            op, words = instruction
            if op == Op.FUNCTION:
                body = self.functions[words[1]] = []
            if body is not None:
                body.append(instruction)
            elif op in (Op.DECORATE, Op.MEMBER_DECORATE):
                self.decorations[words[0]].append(instruction)
            elif op in TYPES or op == Op.EXT_INST_IMPORT:
                self.declarations[words[0]] = instruction
            elif op in CONSTANTS or op == Op.VARIABLE:
                self.declarations[words[1]] = instruction


class Linker:
    """The library's binding n becomes `first_binding` + n in `descriptor_set`."""

    def __init__(
        self, library: Library, editor: Editor, descriptor_set: int, first_binding: int
    ) -> None:
        self._library, self._editor = library, editor
        self._descriptor_set, self._first_binding = descriptor_set, first_binding
        self._ids: dict[int, int] = {}
        self._settings: dict[str, Instruction] = {}
        self.functions: list[Instruction] = []

    def function(self, name: str) -> tuple[int, int]:
        """The IDs of its result type and of the function."""
        original = self._library.ids[name]
        return self._id(self._library.functions[original][0].words[0]), self._id(original)

    def buffer(self, name: str) -> None:
        """Declares the buffer of this block, even if no function uses it."""
        block = self._library.ids[name]
        self._id(next(x for x, _, kind in self._library.module.variables if kind == block))

    def specialize(self, values: Mapping[str, int]) -> None:
        """Makes plain constants of the library's specialization constants. Call it last."""
        fixed = {}
        for name, setting in self._settings.items():
            kind, result = setting.words[:2]
            if setting.op == Op.SPEC_CONSTANT:
                fixed[setting] = Instruction(Op.CONSTANT, (kind, result, values[name]))
            else:
                op = Op.CONSTANT_TRUE if values[name] else Op.CONSTANT_FALSE
                fixed[setting] = Instruction(op, (kind, result))
        self._editor.declarations = [fixed.get(x, x) for x in self._editor.declarations]

    def _id(self, original: int) -> int:
        if original not in self._ids:
            if original in self._library.declarations:
                self._ids[original] = self._declare(original)
            else:
                self._ids[original] = self._editor.new_id()
                body = [self._renumbered(x) for x in self._library.functions.get(original, ())]
                self.functions += body
        return self._ids[original]

    def _renumbered(self, instruction: Instruction) -> Instruction:
        op, words = instruction
        if op in SUBGROUP_REDUCTIONS:
            self._editor.add_capability(Capability.GROUP_NON_UNIFORM_ARITHMETIC)
        literals = range(len(words))[_LITERALS.get(op, slice(0))]
        return Instruction(
            op, tuple(x if n in literals else self._id(x) for n, x in enumerate(words))
        )

    def _declare(self, original: int) -> int:
        editor, (op, words) = self._editor, self._library.declarations[original]
        if op == Op.EXT_INST_IMPORT:
            return editor.instruction_set(words[1:])
        result = self._ids[original] = editor.new_id()
        if op in _SETTINGS:
            setting = Instruction(op, (self._id(words[0]), result, *words[2:]))
            self._settings[self._library.module.names[original]] = setting
            editor.declarations.append(setting)
            return result
        declaration = self._renumbered(Instruction(op, words))
        if op in TYPES and op not in _NOMINAL_TYPES:
            return editor.type_id(Op(op), *declaration.words[1:])
        if op == Op.VARIABLE:
            decorations = self._library.module.decorations[original]
            if Decoration.BUILT_IN in decorations:
                return editor.built_in(decorations[Decoration.BUILT_IN], declaration.words[0])
            if words[2] == Storage.PRIVATE:
                kind = self._id(self._library.module.definitions[words[0]].words[1])
                zero = editor.declare(Op.CONSTANT_NULL, kind)
                declaration = Instruction(op, (*declaration.words, zero))
            editor.add_to_interface(result, words[2])
        editor.declarations.append(declaration)
        for kind, (_, *operands) in self._library.decorations[original]:
            if kind == Op.DECORATE and operands[0] == Decoration.BINDING:
                operands[1] += self._first_binding
            elif kind == Op.DECORATE and operands[0] == Decoration.DESCRIPTOR_SET:
                operands[1] = self._descriptor_set
            editor.annotate(Instruction(kind, (result, *operands)))
        return result
