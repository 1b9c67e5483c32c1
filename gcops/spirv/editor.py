"""Rewrites a SPIR-V module."""

import struct
from collections.abc import Container

from gcops.spirv.module import HEADER_WORDS, Instruction, encoded, instructions, literal_string
from gcops.spirv.opcodes import TYPES, Decoration, ExecutionModel, Op, Storage

_HEADER = struct.Struct(f"<{HEADER_WORDS}I")
_FULL_INTERFACE_VERSION = 0x10400  # from here on, an entry point lists all globals, not only inputs
_ANNOTATIONS = Op.DECORATE, Op.MEMBER_DECORATE
_EXECUTION_MODES = Op.EXECUTION_MODE, Op.EXECUTION_MODE_ID


class Editor:
    """A module as two lists of instructions, which the caller may change in place."""

    def __init__(self, spirv: bytes) -> None:
        code = list(instructions(spirv))
        first_function = next(n for n, (op, _) in enumerate(code) if op == Op.FUNCTION)
        self.declarations, self.functions = code[:first_function], code[first_function:]
        header: tuple[int, ...] = _HEADER.unpack_from(spirv)
        self._magic, self.version, self._generator, self._id_bound, _ = header
        # An array with a stride is not the same type as one without.
        decorated = {words[0] for op, words in self.declarations if op in _ANNOTATIONS}
        self._types = {
            (op, words[1:]): words[0]
            for op, words in self.declarations
            if op in TYPES and words[0] not in decorated
        }

    def new_id(self) -> int:
        self._id_bound += 1
        return self._id_bound - 1

    def declare(self, op: Op, result_type: int, *operands: int) -> int:
        """Adds a constant or a global variable, and returns its ID."""
        result = self.new_id()
        self.declarations.append(Instruction(op, (result_type, result, *operands)))
        return result

    def type_id(self, op: Op, *operands: int) -> int:
        """Finds the type or adds it, since SPIR-V forbids declaring a scalar type twice."""
        if (op, operands) not in self._types:
            result = self._types[op, operands] = self.new_id()
            self.declarations.append(Instruction(op, (result, *operands)))
        return self._types[op, operands]

    def add_capability(self, capability: int) -> None:
        if (instruction := Instruction(Op.CAPABILITY, (capability,))) not in self.declarations:
            self.declarations.insert(0, instruction)

    def annotate(self, decoration: Instruction) -> None:
        later = *_ANNOTATIONS, Op.LINE, *TYPES
        first = next(n for n, (op, _) in enumerate(self.declarations) if op in later)
        self.declarations.insert(first, decoration)

    def remove_annotations(self, targets: Container[int]) -> None:
        """And names, which may not outlive what they are on."""
        self.declarations = [
            x
            for x in self.declarations
            if x.op not in (Op.NAME, *_ANNOTATIONS) or x.words[0] not in targets
        ]

    def built_in(self, built_in: int, pointer_type: int) -> int:
        """Finds the input variable or adds it, since an entry point may have only one of each."""
        marks = Decoration.BUILT_IN, built_in
        found = (x[0] for op, x in self.declarations if op == Op.DECORATE and x[1:] == marks)
        if (variable := next(found, None)) is None:
            variable = self.declare(Op.VARIABLE, pointer_type, Storage.INPUT)
            self.annotate(Instruction(Op.DECORATE, (variable, *marks)))
        self.add_to_interface(variable, Storage.INPUT)
        return variable

    def instruction_set(self, name: tuple[int, ...]) -> int:
        """Finds the import of an extended instruction set, or adds it."""
        for n, (op, words) in enumerate(self.declarations):
            if op == Op.EXT_INST_IMPORT and words[1:] == name:
                return words[0]
            if op == Op.MEMORY_MODEL:
                result = self.new_id()
                self.declarations.insert(n, Instruction(Op.EXT_INST_IMPORT, (result, *name)))
                return result
        raise ValueError("the module has no memory model")

    def remove_instruction_set(self, instruction_set: int) -> None:
        """One that is no longer used. The last non-semantic one takes its extension with it."""
        imports = {
            x[0]: literal_string(x[1:]) for op, x in self.declarations if op == Op.EXT_INST_IMPORT
        }
        del imports[instruction_set]
        needs_extension = any(name.startswith("NonSemantic.") for name in imports.values())

        def is_needed(op: int, words: tuple[int, ...]) -> bool:
            if op == Op.EXTENSION and literal_string(words) == "SPV_KHR_non_semantic_info":
                return needs_extension
            return op != Op.EXT_INST_IMPORT or words[0] in imports

        self.declarations = [x for x in self.declarations if is_needed(*x)]

    # Entry points

    def keep_entry_point(self, name: str) -> int:
        """Removes the others, and returns this one's function."""
        entries = [x for x in self.declarations if x.op == Op.ENTRY_POINT]
        kept = next(
            x
            for x in entries
            if x.words[0] == ExecutionModel.GL_COMPUTE and literal_string(x.words[2:]) == name
        )
        function = kept.words[1]
        self.declarations = [
            x
            for x in self.declarations
            if (x.op != Op.ENTRY_POINT or x is kept)
            and (x.op not in _EXECUTION_MODES or x.words[0] == function)
        ]
        return function

    def replace_entry_function(self, old: int, new: int) -> None:
        for n, (op, words) in enumerate(self.declarations):
            if op == Op.ENTRY_POINT and words[1] == old:
                self.declarations[n] = Instruction(op, (words[0], new, *words[2:]))
            elif op in _EXECUTION_MODES and words[0] == old:
                self.declarations[n] = Instruction(op, (new, *words[1:]))

    def add_to_interface(self, variable: int, storage: int) -> None:
        """Lists a global variable in each entry point, where this version of SPIR-V wants it."""
        if storage != Storage.INPUT and self.version < _FULL_INTERFACE_VERSION:
            return
        for n, (op, words) in enumerate(self.declarations):
            if op == Op.ENTRY_POINT and variable not in words[3:]:
                self.declarations[n] = Instruction(op, (*words, variable))

    def remove(self, *ops: Op) -> None:
        self.declarations = [x for x in self.declarations if x.op not in ops]
        self.functions = [x for x in self.functions if x.op not in ops]

    def assemble(self) -> bytes:
        header = _HEADER.pack(self._magic, self.version, self._generator, self._id_bound, 0)
        return header + encoded(self.declarations + self.functions)
