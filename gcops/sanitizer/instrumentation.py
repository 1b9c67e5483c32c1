"""Rewrites a shader to check itself, with the functions of shaders/sanitizer/library.comp."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from gcops.sanitizer import printf
from gcops.sanitizer.accesses import Accesses
from gcops.sanitizer.emitter import Emitter
from gcops.sanitizer.functions import split_functions, without_dead_calls
from gcops.sanitizer.pointers import find_pointers
from gcops.sanitizer.races import Races
from gcops.sanitizer.reachability import reachable_blocks
from gcops.sanitizer.sites import Kind, Sites
from gcops.sanitizer.synchronization import Synchronization
from gcops.sanitizer.types import Types
from gcops.sanitizer.uninitialized import Origins
from gcops.sanitizer.walk import Walk
from gcops.spirv.descriptors import DescriptorType
from gcops.spirv.editor import Editor
from gcops.spirv.linker import Library, Linker
from gcops.spirv.module import Instruction
from gcops.spirv.opcodes import Capability, MemoryModel, Op
from gcops.spirv.reflect import Interface
from gcops.spirv.requirements import requirements_of
from gcops.spirv.shader import Shader, Specialization, builtin
from gcops.spirv.spec_constants import Constants

STORAGE_BUFFER_VERSION = 0x10300  # the SPIR-V in which that storage class became part of the core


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
    module, interface, editor = shader.module, shader.interface, Editor(shader.spirv)
    types = Types(module, Constants(module, dict(specialization)))
    out = Emitter(module, types, editor, Linker(_library(), editor, *_free_binding(interface)))
    editor.functions = list(_without_memory_copies(out, editor.functions))

    entry = editor.keep_entry_point(interface.entry_point)
    every_function = split_functions(editor.functions)
    reached = reachable_blocks(module, types, every_function, entry)
    called = (x for x in every_function if x.blocks[0].label in reached)
    functions = [without_dead_calls(function, reached, types) for function in called]
    live_blocks = (x for function in functions for x in function.blocks if x.label in reached)

    pointers = find_pointers(module, types, editor.functions)
    code = [x for block in live_blocks for x in block.code]
    order = Synchronization(out, code)
    raced = (x for x in interface.bindings if checks.inputs_may_be_written or not x.readonly)
    races = Races(out, {variable for binding in raced for variable in binding.variables}, code)
    accesses = Accesses(out, pointers, _buffer_numbers(interface), races, order)
    origins = Origins(out, pointers, functions, next(x for x in functions if x.id == entry))
    walk = Walk(out, shader.name, checks.kinds, reached, accesses, order, origins)
    for function in functions:
        walk.rewrite(function)
    _wrap_entry_point(out, entry, checks, order)

    workgroup = requirements_of(shader, specialization).workgroup
    settings = _settings(checks, math.prod(workgroup), out.sites, races, order)
    rewritten = Shader(shader.name, _assembled(out, settings))
    workgroup_words, cell_words = _derived_constants(settings, "WORKGROUP_WORDS", "CELL_WORDS")
    return Instrumented(
        rewritten, out.sites, workgroup, workgroup_words, races.cell_bytes, cell_words
    )


def _wrap_entry_point(out: Emitter, entry: int, checks: Checks, order: Synchronization) -> None:
    """So that an invocation reports its finding, wherever main returns."""
    editor = out.editor
    void, wrapper = editor.type_id(Op.TYPE_VOID), editor.new_id()
    out.add(Op.FUNCTION, void, wrapper, 0, editor.type_id(Op.TYPE_FUNCTION, void))
    out.label(editor.new_id())
    if checks.kinds and order.has_subgroup_barriers:
        out.call("note_subgroup")
    out.value(Op.FUNCTION_CALL, void, entry)
    if checks.kinds and order.has_barriers:
        out.call("check_none_waits")
    if checks.driver_ends_loops:
        out.call("check_loops_ran")
    out.call("finish")
    out.add(Op.RETURN)
    out.add(Op.FUNCTION_END)
    editor.replace_entry_function(entry, wrapper)


def _settings(
    checks: Checks, threads: int, sites: Sites, races: Races, order: Synchronization
) -> dict[str, int]:
    """The specialization constants of shaders/include/sanitizer/state.glsl."""
    is_checking = bool(checks.kinds)
    return {
        "CHECKED": sum((kind in checks.kinds) << n for n, kind in enumerate(Kind)),
        "THREADS": threads,
        "THREAD_BITS": (threads - 1).bit_length(),
        "SHARED_CELLS": races.shared_cells,
        "CELL_BYTES": races.cell_bytes,
        "SHARED_ACCESS_BITS": len(sites.shared_accesses).bit_length(),
        "BUFFER_ACCESS_BITS": len(sites.buffer_accesses).bit_length(),
        "HAS_BARRIERS": is_checking and order.has_barriers,
        "HAS_ATOMICS": order.has_atomics,
        "HAS_STEPS": is_checking and (order.has_subgroup_barriers or order.has_releases),
        "LOOP_BUDGET": checks.loop_budget,
        "NEEDS_FENCES": checks.needs_fences,
    }


def _assembled(out: Emitter, settings: Mapping[str, int]) -> bytes:
    editor = out.editor
    out.linker.buffer("Reports")
    out.linker.buffer("Shadow")
    out.linker.specialize(settings)
    editor.remove_annotations(out.results_in(editor.functions) - out.results_in(out.code))
    editor.functions = out.code + out.linker.functions
    if printf.prints(out.module):
        editor.remove_instruction_set(out.module.instruction_sets[printf.INSTRUCTION_SET])
    editor.version = max(editor.version, STORAGE_BUFFER_VERSION)
    ((_, memory_model),) = out.module.others[Op.MEMORY_MODEL]
    if memory_model == MemoryModel.VULKAN:
        editor.add_capability(Capability.VULKAN_MEMORY_MODEL_DEVICE_SCOPE)
    return editor.assemble()


def _without_memory_copies(out: Emitter, code: Iterable[Instruction]) -> Iterator[Instruction]:
    """Each OpCopyMemory becomes a load and a store, which the checks know."""
    for op, words in code:
        if op == Op.COPY_MEMORY:
            target, source, *_ = words
            loaded = out.editor.new_id()
            _, out.type_of[loaded] = out.types.operands(out.type_of[source])
            yield Instruction(Op.LOAD, (out.type_of[loaded], loaded, source))
            yield Instruction(Op.STORE, (target, loaded))
        else:
            yield Instruction(op, words)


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
