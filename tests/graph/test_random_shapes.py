"""A program gives on every shape what a fresh trace gives. tests/random_shapes draws the cases."""

import pytest
from random_shapes import Tally, check, draw_function, draw_model, functions, models

from gcops.core.guards import Guards
from gcops.core.tuning import GPU

QUICK_EXAMPLES, EXTENDED_EXAMPLES = 8, 60
MIN_REUSE = 0.4  # the series leave their classes often, on purpose


@pytest.mark.parametrize(
    "examples", [QUICK_EXAMPLES, pytest.param(EXTENDED_EXAMPLES, marks=pytest.mark.extended)]
)
@pytest.mark.parametrize("draw", [draw_function, draw_model])
def test_every_shape_equals_a_fresh_trace(draw, examples, device, pretend):
    tally, own_tuning = Tally(), device.capabilities.tuning

    # Not Hypothesis's seeds: those change with the source's constants, and so would the tally.
    for seed in range(examples):
        pretend(tuning=GPU if seed % 2 else own_tuning)
        check(draw(seed), tally)
    assert tally.reused >= MIN_REUSE * tally.new_shapes > 0, tally.reasons.most_common(5)


@pytest.mark.extended
@pytest.mark.parametrize(
    ("draw", "templates"), [(draw_function, functions.TEMPLATES), (draw_model, models.TEMPLATES)]
)
def test_every_template_is_drawn(draw, templates):
    assert {line.kind for seed in range(400) for line in draw(seed).lines} == set(templates)


def test_a_guard_that_is_left_out_is_caught(monkeypatch):
    case = draw_function(0, {"branch": "x + 1 if x.shape[1] % 2 else -x"})
    check(case)
    monkeypatch.setattr(Guards, "narrow", lambda *arguments: None)
    monkeypatch.setattr(Guards, "_exclude", lambda *arguments: None)
    with pytest.raises(AssertionError, match="result 0"):
        check(case)
