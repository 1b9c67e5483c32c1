"""Rewrites a SPIR-V module."""

import struct

from gcops.spirv.module import HEADER_WORDS, Instruction, encoded, instructions
from gcops.spirv.opcodes import Op

_HEADER = struct.Struct(f"<{HEADER_WORDS}I")


class Editor:
    """A module as two lists of instructions, which the caller may change in place."""

    def __init__(self, spirv: bytes) -> None:
        code = list(instructions(spirv))
        first_function = next(n for n, (op, _) in enumerate(code) if op == Op.FUNCTION)
        self.declarations, self.functions = code[:first_function], code[first_function:]
        header: tuple[int, ...] = _HEADER.unpack_from(spirv)
        self._magic, self._version, self._generator, self._id_bound, _ = header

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
        for other, words in self.declarations:
            if other == op and words[1:] == operands:
                return words[0]
        result = self.new_id()
        self.declarations.append(Instruction(op, (result, *operands)))
        return result

    def add_capability(self, capability: int) -> None:
        self.declarations.insert(0, Instruction(Op.CAPABILITY, (capability,)))

    def decorate(self, target: int, decoration: int, *operands: int) -> None:
        """The module must have a decoration already, as any with a binding does."""
        first = next(n for n, (op, _) in enumerate(self.declarations) if op == Op.DECORATE)
        self.declarations.insert(first, Instruction(Op.DECORATE, (target, decoration, *operands)))

    def add_to_interface(self, variable: int) -> None:
        """Lists a global variable in each entry point."""
        for n, (op, words) in enumerate(self.declarations):
            if op == Op.ENTRY_POINT and variable not in words[3:]:
                self.declarations[n] = Instruction(op, (*words, variable))

    def remove(self, *ops: Op) -> None:
        self.declarations = [x for x in self.declarations if x.op not in ops]
        self.functions = [x for x in self.functions if x.op not in ops]

    def assemble(self) -> bytes:
        header = _HEADER.pack(self._magic, self._version, self._generator, self._id_bound, 0)
        return header + encoded(self.declarations + self.functions)
