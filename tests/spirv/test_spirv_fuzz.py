"""The SPIR-V reader gives a result or a typed error, whatever it reads."""

import contextlib
import math

import numpy as np
import pytest

import gcops as gc
from gcops.runtime.validation import instrumentation
from gcops.spirv.module import HEADER_WORDS, check_complete, instructions, reading
from gcops.spirv.opcodes import Op
from gcops.spirv.requirements import requirements_of
from gcops.spirv.shader import Shader
from gcops.testing.checks import OWN_SHADERS
from gcops.testing.portability import portability_problems


def read(code):
    with reading("fuzz"):
        check_complete(code)
        shader = Shader("fuzz", code)
        requirements = requirements_of(shader)
        list(portability_problems(code, math.prod(requirements.workgroup)))
        instrumentation.access_at(
            instrumentation.without_lines(instrumentation.with_checked_atomics(code)), 400
        )


def mutated(rng, code):
    words = np.frombuffer(code, np.uint32).copy()
    ops = list(instructions(code))
    first_function = next(n for n, x in enumerate(ops) if x.op == Op.FUNCTION)
    declarations = HEADER_WORDS + sum(len(x.words) + 1 for x in ops[:first_function])
    for _ in range(rng.integers(1, 9)):
        at, other = rng.integers(declarations if rng.random() < 0.9 else words.size, size=2)
        ids, flipped = rng.integers(words[3] % 4096 + 1), words[at] ^ 1 << int(rng.integers(32))
        choices = [0, 1, 2**31, 2**32 - 1, words[other], ids, ids, flipped]
        is_operand = words[at] < 1 << 16
        if is_operand or rng.random() < 0.1:  # a broken length is refused at once
            words[at] = choices[rng.integers(len(choices))]
    return words.tobytes()[: rng.integers(len(code)) if rng.random() < 0.05 else None]


def smallest_of_each_shader():
    by_size = sorted(OWN_SHADERS.rglob("*.spv"), key=lambda x: (-x.stat().st_size, x.name))
    smallest = {path.name.partition(".")[0]: path for path in by_size}
    return [path.read_bytes() for path in sorted(smallest.values(), key=by_size.index)[::-1]]


@pytest.mark.parametrize(
    ("shaders", "rounds"), [(3, 300), pytest.param(10, 5000, marks=pytest.mark.slow)]
)
def test_damaged_spirv(rng, shaders, rounds):
    originals, accepted = smallest_of_each_shader()[:shaders], 0
    for n in range(rounds):
        code = mutated(rng, originals[n % len(originals)])
        with contextlib.suppress(gc.ShaderError, gc.UnsupportedError):
            read(code)
            accepted += 1
    assert rounds / 20 < accepted < rounds * 19 / 20, "the damage must reach past the first checks"
