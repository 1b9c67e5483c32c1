"""Instruments a load, a store or an atomic: checks it, and keeps it inside its variable."""

from collections.abc import Mapping
from typing import NamedTuple

from gcops.sanitizer import bounds
from gcops.sanitizer.emitter import Emitter
from gcops.sanitizer.pointers import LOCAL, Pointer, name_of
from gcops.sanitizer.races import VERBS, Races, how_of
from gcops.sanitizer.synchronization import Synchronization
from gcops.spirv.module import Instruction
from gcops.spirv.opcodes import LOADS, MATRIX_ACCESSES, STORES, Decoration, Op, Storage

MEMORY_ACCESSES = LOADS | STORES | MATRIX_ACCESSES
_UNFOLLOWED: Mapping[int, str] = {
    Storage.PHYSICAL_STORAGE_BUFFER: "accesses through buffer device addresses",
    Storage.IMAGE: "accesses to images",
}


class Checked(NamedTuple):
    """What an access has become."""

    pointer: Pointer  # its indices are in bounds
    unwritten: int | None = None  # for shared memory, a uint with a bit for each scalar


class Accesses:
    """`bindings` gives each storage buffer variable's place among the dispatch's buffers."""

    def __init__(
        self,
        out: Emitter,
        pointers: Mapping[int, Pointer],
        bindings: Mapping[int, int],
        races: Races,
        order: Synchronization,
    ) -> None:
        self._out, self._pointers, self._bindings = out, pointers, bindings
        self._races, self._order = races, order

    def instrument(self, access: Instruction) -> Checked | None:
        """Emits `access` with its checks. Returns None if its pointer can't be followed."""
        out, (op, words) = self._out, access
        address = words[_pointer_position(op)]
        if (pointer := self._pointers.get(address)) is None:
            storage = out.types.operands(out.type_of[address])[0]
            if storage != Storage.UNIFORM_CONSTANT:
                out.sites.note_unchecked(
                    _UNFOLLOWED.get(storage, "accesses through variable pointers")
                )
            with self._order.around(access):
                out.code.append(access)
            return None

        how = how_of(op)
        what = f"{VERBS[how]} {name_of(pointer, out.module, out.types)}"
        location, unwritten = bounds.locate(out, pointer, self._bindings, what), None
        if pointer.storage == Storage.STORAGE_BUFFER:
            location = self._races.touch_buffer(access, location, how, what)
        elif pointer.storage == Storage.WORKGROUP:
            location, unwritten = self._races.touch_shared(access, location, how, what)

        with self._order.around(access):
            if location.in_bounds is None:
                out.code.append(access)
                return Checked(pointer, unwritten)
            safe = bounds.clamped(out, pointer, location.in_bounds)
            if how == "READ" or pointer.storage in LOCAL:
                out.code.append(self._through(safe, access))
            else:
                self._only_if(location.in_bounds, self._through(safe, access))
            return Checked(safe, unwritten)

    def _through(self, pointer: Pointer, access: Instruction) -> Instruction:
        out, (op, words) = self._out, access
        position = _pointer_position(op)
        address = words[position]
        chain = out.value(Op.ACCESS_CHAIN, out.type_of[address], pointer.root, *pointer.indices)
        if Decoration.NON_UNIFORM in out.module.decorations[address]:
            out.editor.annotate(Instruction(Op.DECORATE, (chain, Decoration.NON_UNIFORM)))
        return Instruction(op, (*words[:position], chain, *words[position + 1 :]))

    def _only_if(self, in_bounds: int, access: Instruction) -> None:
        out, (op, words) = self._out, access
        if _pointer_position(op) == 0:
            with out.only_if(in_bounds):
                out.code.append(access)
            return
        result_type, result, *operands = words
        skipping = out.block
        with out.only_if(in_bounds):
            done = out.value(op, result_type, *operands), out.block
        out.add(Op.PHI, result_type, result, *done, out.null(result_type), skipping)


def _pointer_position(op: int) -> int:
    return 0 if op in STORES or op == Op.COOPERATIVE_MATRIX_STORE else 2
