"""Each fault is named, and each idiom that resembles one is not."""

import re

import pytest

import gcops as gc

pytestmark = pytest.mark.needs_tools

SHARED = "shared uint s[64]; shared vec4 v[64]; shared uint flag;"
BYTES = "layout(binding = 0) buffer Bytes { uint8_t bytes[]; };"
VECTORS = "layout(binding = 0) buffer Vectors { uvec4 wide[]; };"
ALIAS = "layout(binding = 1) readonly buffer X { uint x[]; };"
FUNCTIONS = """struct Pair { uint a, b; }; uint global;
void set_a(out Pair p) { p.a = 1; } uint b_of(Pair p) { return p.b; }
Pair copied(Pair p) { return p; }"""
DECLARATIONS = f"{SHARED} {FUNCTIONS.replace(chr(10), ' ')}"
OWN = "y[g * 64 + t]"
LAST_GROUP = "if (atomicAdd(y[1], 1) == 1) { memoryBarrierBuffer(); y[0] = y[2] + y[3]; y[1] = 0; }"

# The body, what the message says, and more declarations.
FAULTS = {
    "shared write and write": ("s[t / 2] = t;", "race: .* writes 's'.* writes it"),
    "shared write and read": (f"s[t] = t; barrier(); {OWN} = s[63 - t]; s[t] = 0;", "race: .*'s'"),
    "a fence for a barrier": (f"s[t] = t; memoryBarrierShared(); {OWN} = s[t ^ 1];", "race: .*'s'"),
    "a subgroup barrier for a barrier": (
        "s[t] = t; subgroupBarrier(); y[g * 64 + t] = s[63 - t];",
        "race: .*'s'",
    ),
    "an equal write, then another": ("flag = 1; if (t == 0) flag = 2;", "race: .*'flag'"),
    "one reader among many": (
        f"if (t == 0) flag = 1; barrier(); {OWN} = flag; if (t == 63) flag = 2;",
        "race: .*'flag'",
    ),
    "two workgroups": ("if (t == 0) y[0] = g;", "race: .* workgroup \\(1, 0, 0\\)"),
    "two workgroups, at different epochs": (
        "if (g == 1) barrier(); if (t == 0) y[0] = g;",
        "race: .*'y' at byte 0",
    ),
    **{
        f"a value that workgroup {g} overwrites": (
            f"if (g == {g} && t == 0) y[0] = 7; barrier(); if (t == 0) y[0] = 2;",
            "race: .*'y' at byte 0",
        )
        for g in (0, 1)
    },
    "plain against atomic": (
        "if (t == 0) y[0] = 0; else atomicAdd(y[0], 1);",
        "race: .*atomically",
    ),
    "a last workgroup with no fence": (
        f"if (t > 0) return; y[2 + g] = 5; {LAST_GROUP.replace('memoryBarrierBuffer();', '')}",
        "race: .*'y'",
    ),
    "a write after the release": (
        f"if (t > 0) return; memoryBarrierBuffer(); {LAST_GROUP} y[2 + g] = 5;",
        "race: .*'y'",
    ),
    "a fence before the write": (
        f"if (t > 0) return; memoryBarrierBuffer(); y[2 + g] = 5; {LAST_GROUP}",
        "race: .*'y'",
    ),
    "a component that is used": (
        "v[t] = vec4(1); barrier(); v[t].y = length(v[t ^ 1].yz);",
        "race: .*'v'",
    ),
    "an unwritten sum, by way of shared memory": ("uint a; s[t] = a;", "uninitialized: .*'a'"),
    "an unwritten comparison": (
        f"uint a; if (t > 0) a = 1; if (g > 0 || t > a) {OWN} = 1;",
        "uninitialized: .*'a'",
    ),
    "an unwritten lane": (
        f"uint a; if (!subgroupElect()) a = 1; {OWN} = subgroupBroadcastFirst(a);",
        "uninitialized: .*'a'",
    ),
    "two bindings of one tensor": ("y[g * 64 + t] = x[g * 64 + t + 1];", "race: ", ALIAS),
    "a byte of another's word": (
        "if (g == 0 && t == 0) y[0] = 1; if (g == 1 && t == 0) bytes[3] = uint8_t(7);",
        "race: .* at byte 3",
        BYTES,
    ),
    "an early return": ("if (t == 9) return; barrier();", "divergent barrier: "),
    "a last subgroup that ends first": (
        "if (t > 5) return; for (int n = zero; n < 2; ++n) barrier();",
        "divergent barrier: ",
    ),
    "two barriers": ("if (t < 32) barrier(); else { y[t] = 0; barrier(); }", "divergent barrier: "),
    "past a buffer": ("y[200 + t] = 1;", "out of bounds: .* 'y' at index 256, of 256"),
    "an index that wraps its offset": ("y[(1 << 30) + zero] = 1;", "out of bounds: .*1073741824"),
    "before a shared array": ("s[int(t) - 1] = 1;", "out of bounds: .* 's' at index -1, of 64"),
    "past an inner array": (
        "uint a[4][4]; a[0][t % 5] = 1; y[g * 64 + t] = a[0][t % 5];",
        "out of bounds: .* 'a' at index 4, of 4",
    ),
    "past a vector": (f"{OWN} = (uvec3(t) + 1)[t % 4];", "out of bounds: .* at 3, of 3"),
    "unwritten shared": (f"if (t < 63) s[t] = 1; barrier(); {OWN} = s[t];", "uninitialized: .*'s'"),
    "an unwritten component": (
        f"v[t].xy = vec2(1); vec4 whole = v[t]; {OWN} = uint(whole.z);",
        "uninitialized: .*'v'",
    ),
    "an unwritten branch": (
        f"uint a; if (t > 0) a = 1; if (a > 0) {OWN} = 1;",
        "uninitialized: .*'a'",
    ),
    "an unwritten member, through calls": (
        f"Pair p; set_a(p); {OWN} = b_of(copied(p));",
        "uninitialized: ",
    ),
    "an unwritten global": (f"if (t > 0) global = 1; {OWN} = global;", "uninitialized: .*'global'"),
    "a remainder by zero": (f"{OWN} = 7 % t;", "undefined arithmetic: .* division by zero"),
    "a negative remainder": (f"{OWN} = (zero - 1) % 3;", "undefined arithmetic: .* negative"),
    "the least over -1": (
        f"{OWN} = (zero + (1 << 31)) / (zero - 1);",
        "undefined arithmetic: .* -1",
    ),
    "a vector's shift": (f"{OWN} = (uvec2(1) << uvec2(0, t)).x;", "undefined arithmetic: .* shift"),
    "a bit field": (
        f"{OWN} = bitfieldExtract(t, int(t) / 2, 2);",
        "undefined arithmetic: .* bit field",
    ),
    "log of zero": (f"{OWN} = uint(log(float(t)) > 0);", "undefined arithmetic: .* log of zero"),
    "acos": (f"{OWN} = uint(acos(t / 62.0));", "undefined arithmetic: .* acos"),
    "a reversed clamp": (f"{OWN} = clamp(g, t, 9u);", "undefined arithmetic: .* clamp"),
    "a loop with no exit": ("while (true) ++y[g * 64 + t];", "endless loop: "),
    "an endless loop in a function": (
        f"{OWN} = spin(t);",
        "endless loop: ",
        "uint spin(uint n) { do n += 2; while (n != 1); return n; }",
    ),
}

IDIOMS = {
    "equal values from all workgroups": ("y[0] = 7;", 7),
    "equal values in each epoch": (
        "for (uint n = 0; n < 3; ++n) { flag = n; barrier(); y[0] = 2 + flag - n; barrier(); }",
        2,
    ),
    "a barrier": ("s[t] = t; barrier(); if (g == 0) y[t] = s[63 - t];", 63),
    "a barrier between a buffer's accesses": (
        f"{OWN} = t; memoryBarrierBuffer(); barrier(); uint n = y[g * 64 + 63 - t];"
        f"memoryBarrierBuffer(); barrier(); {OWN} = n;",
        63,
    ),
    "atomics": (
        "if (t == 0) flag = 0; barrier(); atomicAdd(flag, 1); barrier(); atomicAdd(y[0], flag);",
        8192,
    ),
    "subgroup barriers": (
        "uint first = subgroupMin(t); s[t] = 1; subgroupBarrier(); uint n = s[first];"
        "subgroupBarrier(); s[t] = 2; atomicAdd(y[0], n);",
        128,
    ),
    "the last workgroup sums": (
        f"if (t > 0) return; y[2 + g] = 5; memoryBarrierBuffer(); {LAST_GROUP}",
        10,
    ),
    "the last workgroup sums what all its invocations wrote": (
        "y[64 + g * 64 + t] = 1; memoryBarrierBuffer(); barrier();"
        "if (t == 0) flag = atomicAdd(y[1], 1); barrier();"
        "if (flag == 1) atomicAdd(y[0], y[64 + t] + y[128 + t]);",
        128,
    ),
    "a vector from one invocation": ("if (t == 0 && g == 0) wide[0] = uvec4(6);", 6, VECTORS),
    "neighbouring bytes": ("bytes[g * 64 + t] = uint8_t(t);", 0x03020100, BYTES),
    "in place": ("y[g * 64 + t] = x[g * 64 + t] + 3;", 3, ALIAS),
    "a partly written vector": ("v[t].xy = vec2(2); vec4 a = v[t]; y[0] = uint(a.x * a.y);", 4),
    "a first iteration": (
        "uint best; for (uint k = 0; k < 3; ++k) if (k == 0 || k > best) best = k; y[0] = best;",
        2,
    ),
    "one lane's value": (
        "uint a; if (subgroupElect()) a = 3; y[0] = subgroupBroadcastFirst(a);",
        3,
    ),
    "padding in shared memory": ("vec4 a; a.x = 5; v[t] = a; y[0] = uint(v[t].x);", 5),
    "other components of a neighbour": (
        "v[t] = vec4(0, 3, 4, 0); barrier(); v[t].x = length(v[t ^ 1].yz); y[0] = uint(v[t].x);",
        5,
    ),
    "other components in a buffer": (
        "if (g == 0) wide[t].x = wide[t ^ 1].yzw[t % 3] + 8;",
        8,
        VECTORS,
    ),
    "a partly written struct": ("Pair p; set_a(p); y[0] = copied(p).a;", 1),
    "an unwritten value that is not chosen": ("uint a; if (t < 9) a = 4; y[0] = t < 9 ? a : 4;", 4),
    "modf writes its argument": ("float whole; modf(zero + 2.5, whole); y[0] = uint(whole);", 2),
    "a function that specialization turns off": (
        "y[0] = USED ? twice(t) : 5;" + "\n++t;" * 200,  # some line's number is one of its IDs
        5,
        "layout(constant_id = 0) const bool USED = false; uint twice(uint x) { return 2 * x; }",
    ),
    "a guarded division": ("y[0] = t == 0 ? 1 : t / t;", 1),
    "a loop within the budget": ("uint n = 0; while (n < 900 + zero) ++n; y[0] = n;", 900),
}


@pytest.fixture(scope="module")
def sanitizing():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GCOPS_LOOP_BUDGET", "1000")
        return gc.Device(validate=gc.default_device().validate, sanitize=True)


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_with_its_line(name, run):
    body, message, *more = FAULTS[name]
    with pytest.raises(gc.ValidationError) as raised:
        run(body, " ".join([DECLARATIONS, *more]))
    first = str(raised.value).splitlines()[0]
    assert re.match(message, first), first
    assert re.search(
        r"kernel 'k' .*, in invocation \(\d+, 0, 0\) of workgroup .*, at k.comp:(8|10)", first
    )


@pytest.mark.parametrize("name", IDIOMS)
def test_an_idiom_raises_nothing(name, run, caplog):
    body, want, *more = IDIOMS[name]
    assert run(body, " ".join([DECLARATIONS, *more]))[0] == want
    assert caplog.messages == []
