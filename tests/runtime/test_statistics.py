import pytest

from gcops.runtime.statistics import normalized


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
