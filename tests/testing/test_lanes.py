"""The warnings on code that assumes a subgroup size."""

import pytest

from gcops.testing import check_shader

pytestmark = pytest.mark.needs_tools

SHADER = """#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
layout(local_size_x = {threads}) in;
layout(binding = 0) buffer Y {{ uint y[]; }};
const uint WARP = 32;
uint same(uint x) {{ return x; }}
void main() {{
    uint t = gl_LocalInvocationID.x, v = y[t]; uvec4 votes = subgroupBallot(v > 0);
    {body}
}}
"""
BODY_LINE = 11


def warnings(body, threads=64):
    report = check_shader(SHADER.format(body=body, threads=threads))
    assert report.ok, report
    return report.diagnostics


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y[t / WARP] = subgroupAdd(v);", "of 32"),
        ("if (subgroupElect()) y[int(same(t)) >> 5] = v;", "of 32"),
        ("if ((gl_LocalInvocationIndex & 31) == 0) y[0] = subgroupMax(v);", "of 32"),
        ("y[gl_SubgroupID * 32 + gl_SubgroupInvocationID] = v;", "of 32"),
        ("if (gl_SubgroupInvocationID == 31) y[0] = v;", "of 32"),
        ("for (int n = 16; n > 0; n /= 2) v += subgroupShuffleXor(v, n);", "at least 17"),
        ("for (uint n = 1; n < 32; n *= 2) v += subgroupShuffleXor(v, n);", "at least 32"),
        ("y[t] = bitCount(subgroupBallot(true).x) + gl_SubgroupSize;", "at most 32"),
        ("y[t] = findLSB(votes[0]);", "at most 32"),
        ("y[t] = bitCount((votes & gl_SubgroupLtMask).x);", "at most 32"),
        ("y[t] = gl_SubgroupLtMask.x;", "at most 32"),
        ("y[t] = subgroupOr(v << gl_SubgroupInvocationID);", "at most 32"),
    ],
)
def test_an_assumption_is_named_at_its_line(body, words):
    (warning,) = warnings(body)
    assert (warning.line, warning.severity) == (BODY_LINE, "warning")
    assert f"subgroups {words}" in warning.message.replace("of at", "at")


@pytest.mark.parametrize(
    "body",
    [
        "y[t] = subgroupBallotBitCount(votes);",
        "y[t] = bitCount(votes.x) + bitCount(votes.y);",
        "uint lane = gl_SubgroupInvocationID; y[t] = votes[lane / 32] & 1u << lane % 32;",
        "y[t] = gl_SubgroupSize <= 32 ? votes.x : 0;",
        "y[t / gl_SubgroupSize] = subgroupAdd(v) + t % 32;",
        "y[gl_SubgroupID] = subgroupAdd(y[t / 32]);",
        "y[v / 32] = subgroupAdd(v);",
        "for (uint n = 1; n < gl_SubgroupSize; n *= 2) v += subgroupShuffleXor(v, n);",
        "uint lane = ~0u; lane = subgroupMin(t); y[t] = subgroupShuffle(v, lane);",
    ],
)
def test_portable_code_is_clean(body):
    assert warnings(body) == ()


def test_one_word_holds_the_ballot_of_a_small_workgroup():
    assert warnings("y[t] = votes.x;", threads=32) == ()


def test_without_subgroup_operations_32_is_only_a_number():
    text = SHADER.format(body="y[t / 32] = v;", threads=64)
    assert check_shader(text.replace("subgroupBallot(v > 0)", "uvec4(0)")).diagnostics == ()
