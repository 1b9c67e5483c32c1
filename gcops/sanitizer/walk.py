"""Goes through a function's code, and hands each instruction to the checks that it needs."""

from collections.abc import Container

from gcops.sanitizer import printf
from gcops.sanitizer.accesses import MEMORY_ACCESSES, Accesses
from gcops.sanitizer.arithmetic import Arithmetic
from gcops.sanitizer.bounds import check_component
from gcops.sanitizer.emitter import Emitter
from gcops.sanitizer.functions import Block, Function
from gcops.sanitizer.sites import Kind
from gcops.sanitizer.synchronization import Synchronization
from gcops.sanitizer.uninitialized import Origins
from gcops.spirv.module import Instruction
from gcops.spirv.opcodes import IMAGE_ACCESSES, Op

UNFOLLOWED: dict[int, str] = {
    **dict.fromkeys(IMAGE_ACCESSES, "accesses to images"),
    **dict.fromkeys(
        (Op.COOPERATIVE_MATRIX_LOAD_TENSOR, Op.COOPERATIVE_MATRIX_STORE_TENSOR),
        "accesses through tensor layouts",
    ),
}


class Walk:
    """With no `kinds`, it rewrites only what prints. `name` is the shader's."""

    def __init__(
        self,
        out: Emitter,
        name: str,
        kinds: frozenset[Kind],
        reached: Container[int],
        accesses: Accesses,
        order: Synchronization,
        origins: Origins,
    ) -> None:
        self._out, self._name, self._kinds, self._reached = out, name, kinds, reached
        self._accesses, self._order, self._origins = accesses, order, origins
        self._arithmetic = Arithmetic(out)
        sets = out.module.instruction_sets
        self._printf = sets.get(printf.INSTRUCTION_SET)
        self._debug_info = {sets[name] for name in sets if name.startswith("NonSemantic.")}

    def rewrite(self, function: Function) -> None:
        out = self._out
        name = out.module.names.get(function.id, f"%{function.id}").partition("(")[0]
        out.place = f"{self._name}, in {name}()"
        out.code += function.head
        last_parts: dict[int, int] = {}  # checks split a block: the label of its last part
        phis: list[int] = []
        for block in function.blocks:
            out.label(block.label)
            if block.label in self._reached:
                self._block(function, block, phis)
            else:
                phis += (len(out.code) + n for n, (op, _) in enumerate(block.code) if op == Op.PHI)
                out.code += block.code
            last_parts[block.label] = out.block
        for position in (*phis, *self._origins.finish_phis()):
            words = list(out.code[position].words)
            words[3::2] = [last_parts[parent] for parent in words[3::2]]
            out.code[position] = Instruction(Op.PHI, tuple(words))
        out.add(Op.FUNCTION_END)

    def _block(self, function: Function, block: Block, phis: list[int]) -> None:
        """Phis and variables must open a block, and a loop's header must stay whole."""
        out, is_checking = self._out, bool(self._kinds)
        variables = [x for x in block.code if x.op == Op.VARIABLE]
        out.code += variables
        for phi in (x for x in block.code if x.op == Op.PHI):
            phis.append(len(out.code))
            out.code.append(phi)
            if is_checking:
                self._origins.after(phi)
        if is_checking and block is function.blocks[0]:
            self._origins.enter(function, [words[1] for _, words in variables])
        if merge := next((x for x in block.code if x.op == Op.LOOP_MERGE), None):
            self._loop_header(function, block, merge)

        selection = None
        for instruction in block.code:
            if instruction.op == Op.SELECTION_MERGE:
                selection = instruction  # it goes between the branch's check and the branch
            elif instruction.op not in (Op.VARIABLE, Op.PHI, Op.LOOP_MERGE):
                self._instruction(function, instruction)
                if selection:
                    out.code.insert(len(out.code) - 1, selection)
                    selection = None

    def _loop_header(self, function: Function, header: Block, merge: Instruction) -> None:
        """Leaves only the phis in it, and goes on in a block that checks may split."""
        out, (merge_block, continue_block, *control) = self._out, merge.words
        for line in (x for x in header.code if x.op == Op.LINE):
            self._note_line(line)
        check, body = out.editor.new_id(), out.editor.new_id()
        if continue_block == header.label:
            continue_block = body
        out.add(Op.LOOP_MERGE, merge_block, continue_block, *control)
        out.add(Op.BRANCH, check)
        out.label(check)
        if Kind.ENDLESS_LOOP in self._kinds:
            self._return_if_over_budget(function)
        out.add(Op.BRANCH, body)
        out.label(body)

    def _return_if_over_budget(self, function: Function) -> None:
        """Unlike a break, a return needs no new phis."""
        out, text = self._out, "is still in a loop after {0}"
        may_iterate = out.call("may_iterate", out.site(Kind.ENDLESS_LOOP, text))
        with out.only_if(out.value(Op.LOGICAL_NOT, out.bool_type, may_iterate)):
            if out.types.op(function.result_type) == Op.TYPE_VOID:
                out.add(Op.RETURN)
            else:
                out.add(Op.RETURN_VALUE, out.constant(Op.UNDEF, function.result_type))

    def _note_line(self, line: Instruction) -> None:
        self._out.place = f"{self._out.module.strings[line.words[0]]}:{line.words[1]}"

    def _instruction(self, function: Function, instruction: Instruction) -> None:
        out, (op, words) = self._out, instruction
        if op == Op.LINE:
            self._note_line(instruction)
        if op == Op.EXT_INST and words[2] == self._printf:
            printf.record_arguments(out, instruction)
        elif not self._kinds or (op == Op.EXT_INST and words[2] in self._debug_info):
            out.code.append(instruction)
        else:
            self._origins.before(instruction, function)
            self._checked(instruction)

    def _checked(self, instruction: Instruction) -> None:
        out, (op, words) = self._out, instruction
        if op in MEMORY_ACCESSES:
            self._origins.after(instruction, self._accesses.instrument(instruction))
        elif op in (Op.CONTROL_BARRIER, Op.MEMORY_BARRIER):
            self._order.barrier(instruction)
        else:
            if op in UNFOLLOWED:
                out.sites.note_unchecked(UNFOLLOWED[op])
            if op in (Op.VECTOR_EXTRACT_DYNAMIC, Op.VECTOR_INSERT_DYNAMIC):
                check_component(out, words[2], words[-1])
            self._arithmetic.check(instruction)
            out.code.append(instruction)
            self._origins.after(instruction)
