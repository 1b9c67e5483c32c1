"""NVIDIA's compiler stops inlining at about 1,024 calls, even if specialization removes them.

Global arrays then leave the registers, which makes a kernel up to five times slower.
"""

import re
from collections import defaultdict
from functools import cache

import pytest

from gcops.spirv.module import instructions
from gcops.spirv.opcodes import Op
from gcops.testing.checks import OWN_SHADERS

MOST_CALLS = 1000


def inlined_calls(spirv):
    callees = defaultdict(list)
    for op, words in instructions(spirv):
        if op == Op.FUNCTION:
            caller = words[1]
        elif op == Op.FUNCTION_CALL:
            callees[caller].append(words[2])

    @cache
    def calls_in(function):
        return sum(1 + calls_in(callee) for callee in callees.get(function, ()))

    return max(map(calls_in, callees), default=0)


@pytest.mark.extended
def test_each_shader_is_inlined_whole():
    over = {}
    for path in OWN_SHADERS.rglob("*.spv"):
        # NVIDIA's GPUs have narrow storage, and the float variants have the most code.
        is_relevant = "PACKED" not in path.name and not re.search("VALUE=[IU]", path.name)
        if is_relevant:
            calls = inlined_calls(path.read_bytes())
            if calls > MOST_CALLS:
                over[path.name] = calls
    assert not over


def test_the_count_includes_the_calls_within_calls():
    spirv = next(OWN_SHADERS.rglob("elementwise.VALUE=F32.NARROW=NATIVE.spv")).read_bytes()
    written = sum(op == Op.FUNCTION_CALL for op, _ in instructions(spirv))
    assert written < inlined_calls(spirv) <= MOST_CALLS
