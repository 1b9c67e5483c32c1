"""Rewrites a shader to check itself, with the functions of shaders/sanitizer/library.comp."""

import math
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from gcops.sanitizer import printf
from gcops.sanitizer.accesses import MEMORY_ACCESSES, Accesses
from gcops.sanitizer.arithmetic import Arithmetic
from gcops.sanitizer.emitter import Emitter
from gcops.sanitizer.functions import Block, Function, split_functions, without_dead_calls
from gcops.sanitizer.pointers import find_pointers
from gcops.sanitizer.reachability import reachable_blocks
from gcops.sanitizer.sites import Kind, Sites
from gcops.sanitizer.synchronization import Synchronization
from gcops.sanitizer.types import Types
from gcops.sanitizer.uninitialized import Origins
from gcops.spirv.descriptors import DescriptorType
from gcops.spirv.editor import Editor
from gcops.spirv.linker import Library, Linker
from gcops.spirv.module import Instruction
from gcops.spirv.opcodes import IMAGE_ACCESSES, Capability, MemoryModel, Op
from gcops.spirv.reflect import Interface
from gcops.spirv.requirements import requirements_of
from gcops.spirv.shader import Shader, Specialization, builtin
from gcops.spirv.spec_constants import Constants

STORAGE_BUFFER_VERSION = 0x10300  # the SPIR-V in which that storage class became part of the core
UNFOLLOWED: dict[int, str] = {
    **dict.fromkeys(IMAGE_ACCESSES, "accesses to images"),
    **dict.fromkeys(
        (Op.COOPERATIVE_MATRIX_LOAD_TENSOR, Op.COOPERATIVE_MATRIX_STORE_TENSOR),
        "accesses through tensor layouts",
    ),
}


class Checks(NamedTuple):
    """With no `kinds`, a shader is rewritten only to print."""

    kinds: frozenset[Kind] = frozenset()
    loop_budget: int = 0
    driver_ends_loops: bool = False
    needs_fences: bool = True
    inputs_may_be_written: bool = True  # through another binding; if not, reading them is no race


class Instrumented(NamedTuple):
    """Its last two bindings are the reports and the shadow."""

    shader: Shader
    sites: Sites
    workgroup: tuple[int, ...]
    workgroup_words: int  # of shadow, for each workgroup
    cell_bytes: int  # of a buffer, that one cell stands for
    cell_words: int


@cache
def _library() -> Library:
    return Library(builtin("sanitizer/library", ()).spirv)


@lru_cache(maxsize=512)
def instrument(shader: Shader, specialization: Specialization, checks: Checks) -> Instrumented:
    """The result runs only with this specialization."""
    types = Types(shader.module, Constants(shader.module, dict(specialization)))
    workgroup = requirements_of(shader, specialization).workgroup
    return _Rewrite(shader, types, checks).finished(workgroup)


class _Rewrite:
    def __init__(self, shader: Shader, types: Types, checks: Checks) -> None:
        self._shader, self._checks, module = shader, checks, shader.module
        editor = Editor(shader.spirv)
        editor.functions = list(_without_memory_copies(editor))
        out = self._out = Emitter(
            module, types, editor, Linker(_library(), editor, *_free_binding(shader.interface))
        )

        self._entry = editor.keep_entry_point(shader.interface.entry_point)
        functions = split_functions(editor.functions)
        self._reached = reachable_blocks(module, types, functions, self._entry)
        called = (x for x in functions if x.blocks[0].label in self._reached)
        self._functions = [without_dead_calls(x, self._reached, types) for x in called]
        blocks = (x for function in self._functions for x in function.blocks)
        code = [x for block in blocks if block.label in self._reached for x in block.code]
        pointers = find_pointers(module, types, editor.functions)
        entry = next(x for x in self._functions if x.id == self._entry)

        self._printf = module.instruction_sets.get(printf.INSTRUCTION_SET)
        self._debug_info = {
            x for name, x in module.instruction_sets.items() if name.startswith("NonSemantic.")
        }
        self._accesses = Accesses(
            out, pointers, _buffer_numbers(shader.interface), checks.inputs_may_be_written
        )
        self._arithmetic = Arithmetic(out)
        self._synchronization = Synchronization(out, code)
        self._origins = Origins(out, self._accesses, pointers, self._functions, entry)

    def finished(self, workgroup: tuple[int, ...]) -> Instrumented:
        out, editor = self._out, self._out.editor
        for function in self._functions:
            self._function(function)
        self._wrap_entry_point()
        out.linker.buffer("Reports")
        out.linker.buffer("Shadow")
        kept = {x[1] for _, x in out.code if len(x) > 1 and out.type_of.get(x[1]) == x[0]}
        dropped = {
            x[1] for _, x in editor.functions if len(x) > 1 and out.type_of.get(x[1]) == x[0]
        }
        editor.remove_annotations(dropped - kept)
        editor.functions = out.code + out.linker.functions
        if self._printf is not None:
            editor.remove_instruction_set(self._printf)
        editor.version = max(editor.version, STORAGE_BUFFER_VERSION)
        if out.module.others[Op.MEMORY_MODEL][0][1:] == (MemoryModel.VULKAN,):
            editor.add_capability(Capability.VULKAN_MEMORY_MODEL_DEVICE_SCOPE)

        settings = self._settings(math.prod(workgroup))
        out.linker.specialize(settings)
        derived = _derived_constants(settings, "WORKGROUP_WORDS", "CELL_WORDS")
        shader = Shader(self._shader.name, editor.assemble())
        return Instrumented(
            shader, out.sites, workgroup, derived[0], self._accesses.cell_bytes, derived[1]
        )

    def _settings(self, threads: int) -> dict[str, int]:
        sites, order, checks = self._out.sites, self._synchronization, self._checks
        is_checking = bool(checks.kinds)
        return {
            "CHECKED": sum((kind in checks.kinds) << n for n, kind in enumerate(Kind)),
            "THREADS": threads,
            "THREAD_BITS": (threads - 1).bit_length(),
            "SHARED_CELLS": self._accesses.shared_cells,
            "CELL_BYTES": self._accesses.cell_bytes,
            "SHARED_ACCESS_BITS": len(sites.shared_accesses).bit_length(),
            "BUFFER_ACCESS_BITS": len(sites.buffer_accesses).bit_length(),
            "HAS_BARRIERS": is_checking and order.has_barriers,
            "HAS_ATOMICS": order.has_atomics,
            "HAS_STEPS": is_checking and (order.has_subgroup_barriers or order.has_releases),
            "LOOP_BUDGET": checks.loop_budget,
            "DRIVER_ENDS_LOOPS": checks.driver_ends_loops,
            "NEEDS_FENCES": checks.needs_fences,
        }

    def _wrap_entry_point(self) -> None:
        out, editor = self._out, self._out.editor
        void, wrapper = editor.type_id(Op.TYPE_VOID), editor.new_id()
        out.add(Op.FUNCTION, void, wrapper, 0, editor.type_id(Op.TYPE_FUNCTION, void))
        out.label(editor.new_id())
        if self._checks.kinds and self._synchronization.has_subgroup_barriers:
            out.call("note_subgroup")
        out.value(Op.FUNCTION_CALL, void, self._entry)
        if self._checks.kinds and self._synchronization.has_barriers:
            out.call("check_none_waits")
        out.call("finish")
        out.add(Op.RETURN)
        out.add(Op.FUNCTION_END)
        editor.replace_entry_function(self._entry, wrapper)

    def _function(self, function: Function) -> None:
        out = self._out
        name = out.module.names.get(function.id, f"%{function.id}").partition("(")[0]
        out.place = f"{self._shader.name}, in {name}()"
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
        out, is_checking = self._out, bool(self._checks.kinds)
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
        """Over budget, the function returns: unlike a break, that needs no new phis."""
        out, (merge_block, continue_block, *control) = self._out, merge.words
        for line in (x for x in header.code if x.op == Op.LINE):
            self._note_line(line)
        check, body = out.editor.new_id(), out.editor.new_id()
        out.add(
            Op.LOOP_MERGE,
            merge_block,
            body if continue_block == header.label else continue_block,
            *control,
        )
        out.add(Op.BRANCH, check)
        out.label(check)
        if Kind.ENDLESS_LOOP in self._checks.kinds:
            site = out.site(
                Kind.ENDLESS_LOOP, "is still in a loop after its budget of {0:,} iterations"
            )
            with out.only_if(
                out.value(Op.LOGICAL_NOT, out.bool_type, out.call("may_iterate", site))
            ):
                if out.types.op(function.result_type) == Op.TYPE_VOID:
                    out.add(Op.RETURN)
                else:
                    out.add(Op.RETURN_VALUE, out.constant(Op.UNDEF, function.result_type))
        out.add(Op.BRANCH, body)
        out.label(body)

    def _note_line(self, line: Instruction) -> None:
        self._out.place = f"{self._out.module.strings[line.words[0]]}:{line.words[1]}"

    def _instruction(self, function: Function, instruction: Instruction) -> None:
        out, (op, words) = self._out, instruction
        if op == Op.LINE:
            self._note_line(instruction)
        if op == Op.EXT_INST and words[2] == self._printf:
            printf.record_arguments(out, instruction)
        elif not self._checks.kinds or (op == Op.EXT_INST and words[2] in self._debug_info):
            out.code.append(instruction)
        else:
            self._origins.before(instruction, function)
            self._checked(instruction)

    def _checked(self, instruction: Instruction) -> None:
        out, op, order = self._out, instruction.op, self._synchronization
        if op in MEMORY_ACCESSES:
            checked = self._accesses.instrument(
                instruction, lambda: order.before_access(instruction)
            )
            order.after_access(instruction)
            self._origins.after(instruction, checked)
        elif op in (Op.CONTROL_BARRIER, Op.MEMORY_BARRIER):
            order.barrier(instruction)
        else:
            if op in UNFOLLOWED:
                out.sites.unchecked[UNFOLLOWED[op]] = None
            if op in (Op.VECTOR_EXTRACT_DYNAMIC, Op.VECTOR_INSERT_DYNAMIC):
                self._accesses.check_component(instruction.words[2], instruction.words[-1])
            self._arithmetic.check(instruction)
            out.code.append(instruction)
            self._origins.after(instruction)


def _without_memory_copies(editor: Editor) -> list[Instruction]:
    """Each OpCopyMemory becomes a load and a store, which the checks know."""
    if all(op != Op.COPY_MEMORY for op, _ in editor.functions):
        return editor.functions
    pointees = {words[0]: words[2] for op, words in editor.declarations if op == Op.TYPE_POINTER}
    every = (*editor.declarations, *editor.functions)
    pointers = {
        x[1]: pointees[x[0]]
        for op, x in every
        if len(x) > 1 and x[0] in pointees and op not in (Op.TYPE_POINTER, Op.NAME, Op.DECORATE)
    }
    code = []
    for op, words in editor.functions:
        if op == Op.COPY_MEMORY:
            loaded = editor.new_id()
            code.append(Instruction(Op.LOAD, (pointers[words[1]], loaded, words[1])))
            code.append(Instruction(Op.STORE, (words[0], loaded)))
        else:
            code.append(Instruction(op, words))
    return code


def _free_binding(interface: Interface) -> tuple[int, int]:
    """After the last one, so that the sanitizer's buffers are the last descriptors."""
    if not interface.bindings:
        return 0, 0
    return interface.bindings[-1].set, interface.bindings[-1].number + 1


def _buffer_numbers(interface: Interface) -> dict[int, int]:
    """Each variable's place among the storage buffers of a dispatch, or that of its first."""
    numbers: dict[int, int] = {}
    place = 0
    for binding in interface.bindings:
        if binding.type is DescriptorType.STORAGE_BUFFER:
            numbers |= dict.fromkeys(binding.variables, place)
            place += binding.descriptors
    return numbers


def _derived_constants(settings: Mapping[str, int], *names: str) -> list[int]:
    library, declared = _library(), builtin("sanitizer/library", ())
    constants = Constants(library.module, dict(declared.specialize(settings)))
    return [constants.integer(library.ids[name]) for name in names]
