import json

import pytest

from gcops.runtime.statistics import normalized

# The array is indexed by data, so one too long for registers goes to memory whole.
STATISTICS = '''
    import json
    from gcops.runtime.statistics import pipeline_statistics

    source = """#version 450
    layout(local_size_x = 64) in;
    layout(binding = 0) buffer Data { int x[]; };
    layout(constant_id = 0) const int LENGTH = 1;
    void main() {
        uint me = gl_GlobalInvocationID.x;
        int own[LENGTH];
        for (int i = 0; i < LENGTH; ++i) own[i] = x[me + i];
        for (int i = 0; i < x[0]; ++i) own[x[i]] += own[x[me + i]];
        x[me] = own[x[me]];
    }"""
    shader, device = gc.Kernel(source)._shader, gc.default_device()
    lengths = (shader.specialize({"LENGTH": n}) for n in (2, 600))
    print(json.dumps([pipeline_statistics(device, shader, x)[:3] for x in lengths]))
'''


@pytest.mark.parametrize(
    ("target", "lanes"), [("navi31", 64), ("iris-xe", 16), ("adreno-740", 64), ("m1", 32)]
)
def test_each_vendor_says_what_spills(python_on, target, lanes):
    (size, registers, spills), (_, _, long_spills) = json.loads(python_on(target, STATISTICS))
    assert (size, spills) == (lanes, 0)
    assert registers > 0
    assert long_spills > 0


def test_a_driver_with_no_statistics(python_on):
    assert json.loads(python_on("swiftshader", STATISTICS)) == [[None] * 3] * 2


@pytest.mark.parametrize(
    ("raw", "registers", "spills"),
    [
        ({"Register Count": 40, "Local Memory Size": 2**36, "Stack Size": 0}, 40, 0),
        ({"Register Count": 255, "Local Memory Size": 2**36 + 64, "Stack Size": 16}, 255, 20),
        ({"Spill Size": 4096, "TMU Spills": 503, "TMU Fills": 700}, None, 503),
        ({"Registers used": 64, "Spills": 356}, 64, 356),
        ({"VGPRs": 24, "Spilled SGPRs": 9, "Spilled VGPRs": 0, "Scratch size": 0}, 24, 0),
        ({"Instructions": 9}, None, None),
    ],
)
def test_names_of_statistics(raw, registers, spills):
    assert normalized(0, raw) == (None, registers, spills, raw)
