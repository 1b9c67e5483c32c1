"""glslang loads all of `v` for `v.xyz`. That is no race with a write to `v.w`."""

from collections.abc import Sequence

from gcops.sanitizer.emitter import Emitter
from gcops.spirv.module import Instruction
from gcops.spirv.opcodes import Op


def swizzled_loads(out: Emitter, code: Sequence[Instruction]) -> dict[int, range]:
    """For each vector that is loaded and then only swizzled: its first to last used component."""
    loads = (words for op, words in code if op == Op.LOAD)
    used: dict[int, set[int]] = {x[1]: set() for x in loads if out.types.op(x[0]) == Op.TYPE_VECTOR}
    whole: set[int] = set()
    for op, words in code:
        if op == Op.COMPOSITE_EXTRACT and words[2] in used:
            used[words[2]].add(words[3])
        elif op == Op.VECTOR_SHUFFLE and words[2] == words[3] and words[2] in used:
            count = out.types.components(out.type_of[words[2]])
            used[words[2]].update(n % count for n in words[4:])
        elif op not in (Op.LOAD, Op.LINE):
            whole |= used.keys() & words
    return {x: range(min(ns), max(ns) + 1) for x, ns in used.items() if ns and x not in whole}
