"""Instruments barriers, fences and atomics: what orders the accesses of two invocations."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gcops.sanitizer.emitter import Emitter
from gcops.sanitizer.sites import Kind
from gcops.spirv.module import Instruction
from gcops.spirv.opcodes import ATOMICS, MemorySemantics, Op, Scope
from gcops.spirv.shader import symbols

RELEASING = (
    MemorySemantics.RELEASE
    | MemorySemantics.ACQUIRE_RELEASE
    | MemorySemantics.SEQUENTIALLY_CONSISTENT
)


class Synchronization:
    def __init__(self, out: Emitter, code: Sequence[Instruction]) -> None:
        self._out = out
        scopes = {out.types.integer(words[0]) for op, words in code if op == Op.CONTROL_BARRIER}
        self.has_barriers = Scope.WORKGROUP in scopes
        self.has_subgroup_barriers = Scope.SUBGROUP in scopes
        self.has_atomics = any(op in ATOMICS for op, _ in code)
        self.has_releases = self.has_atomics and any(map(self._fence_of, code))
        results = {words[1] for op, words in code if op in ATOMICS and op != Op.ATOMIC_STORE}
        self._used_results = results and {
            x
            for op, words in code
            if op != Op.LINE
            for x in results.intersection(words[2:] if op in ATOMICS else words)
        }

    def _fence_of(self, instruction: Instruction) -> int:
        """How far it makes earlier writes visible, as the library numbers that, or 0."""
        op, words = instruction
        if op == Op.MEMORY_BARRIER:
            operands = words
        elif op == Op.CONTROL_BARRIER:
            operands = words[1:]
        elif op in ATOMICS:
            operands = words[1:3] if op == Op.ATOMIC_STORE else words[3:5]
        else:
            return 0
        scope, semantics = map(self._out.types.integer, operands)
        of_buffers = semantics & MemorySemantics.UNIFORM_MEMORY
        if not semantics & RELEASING or scope in (Scope.SUBGROUP, Scope.INVOCATION):
            return 0
        if of_buffers and scope != Scope.WORKGROUP:
            return symbols("sanitizer/synchronization")["FENCE_DEVICE"]
        # A plain barrier() orders by its epoch, and is no fence for what follows it.
        is_plain_barrier = op == Op.CONTROL_BARRIER
        return 0 if is_plain_barrier else symbols("sanitizer/synchronization")["FENCE_WORKGROUP"]

    def barrier(self, instruction: Instruction) -> None:
        """Emits an OpControlBarrier or an OpMemoryBarrier."""
        out, (op, words) = self._out, instruction
        self._note_fence(instruction)
        scope = out.types.integer(words[0]) if op == Op.CONTROL_BARRIER else None
        if scope == Scope.WORKGROUP:
            text = "has a barrier that only part of a workgroup reaches"
            site = out.site(Kind.DIVERGENT_BARRIER, text)
            out.call("before_barrier", site)
            out.code.append(instruction)
            out.call("after_barrier", site)
        else:
            out.code.append(instruction)
            if scope == Scope.SUBGROUP:
                out.call("after_subgroup_barrier")

    @contextmanager
    def around(self, access: Instruction) -> Iterator[None]:
        """For emitting an access, which if atomic may release before it and acquire after it."""
        op, words = access
        synchronizes = self.has_releases and op in ATOMICS
        if synchronizes and op != Op.ATOMIC_LOAD:
            self._note_fence(access)
            self._out.call("note_release")
        yield
        if synchronizes and op != Op.ATOMIC_STORE and words[1] in self._used_results:
            self._out.call("note_acquire")

    def _note_fence(self, instruction: Instruction) -> None:
        if self.has_releases and (reach := self._fence_of(instruction)):
            self._out.call("note_fence", self._out.uint(reach))
