"""The sanitizer's settings, its reports, and what it says it can't check."""

import dataclasses
import threading

import numpy as np
import pytest

import gcops as gc
from gcops.core.tuning import GPU

RACE = "if (t == 0) y[0] = g;"
PRINTF = "#extension GL_EXT_debug_printf : require"


@pytest.mark.needs_tools
def test_a_race_names_both_invocations_and_both_lines(run):
    with pytest.raises(gc.ValidationError) as raised:
        run("if (t == 3) y[5] = 1;\nif (t == 40) y[6] = y[5];", groups=1)
    for side in (
        "invocation (3, 0, 0)",
        "k.comp:10",
        "invocation (40, 0, 0)",
        "k.comp:11",
        "'y' at byte 20",
    ):
        assert side in str(raised.value).splitlines()[0]


@pytest.mark.needs_tools
def test_validation_alone_raises_for_no_race(run, device):
    assert run(RACE, device=device)[0] in (0, 1)


@pytest.mark.needs_tools
def test_ignore_accepts_one_kind(run):
    assert run(RACE, ignore={"race"})[0] in (0, 1)
    with pytest.raises(gc.ValidationError, match=r"^out of bounds"):
        run(f"{RACE} y[255 + t] = 0;", ignore="race")
    with pytest.raises(gc.ArgumentError, match="ignore takes some of 'endless loop'"):
        run(RACE, ignore={"races"})


@pytest.mark.needs_tools
def test_a_store_out_of_bounds_is_not_made(run):
    y = run("y[(g * 64 + t) * 4 + 1] = 1;", ignore={"out of bounds"})
    assert y.tolist() == [0, 1, 0, 0] * 64


@pytest.mark.needs_tools
def test_a_finding_is_raised_once_and_in_its_own_thread(run, sanitizing):
    kernel = gc.Kernel(
        "#version 450\nlayout(binding = 0) buffer Y { uint y; };"
        "void main() { y = gl_WorkGroupID.x; }"
    )
    y, raised = gc.zeros(1, np.uint32, sanitizing), []
    kernel(y, groups=2)
    other = threading.Thread(target=lambda: raised.append(sanitizing.scheduler.sync()))
    other.start()
    other.join()
    assert raised == [None]
    with pytest.raises(gc.ValidationError, match=r"^race"):
        y.numpy()
    sanitizing.scheduler.sync()

    with sanitizing.scheduler.record() as recording:
        kernel(y, groups=2)
    for _ in range(2):
        recording.replay()
        with pytest.raises(gc.ValidationError, match=r"^race"):
            sanitizing.scheduler.sync()


@pytest.mark.needs_tools
@pytest.mark.parametrize("sanitizes", [False, True])
def test_printf_reaches_the_user(sanitizes, run, device, sanitizing, capsys):
    call = 'debugPrintfEXT("%u%% %d %5.2f (%v2u) %x", t, zero - 3, 0.5, uvec2(g, 9), 255u);'
    run(f"if (t == 7 && g == 1) {call}", PRINTF, device=sanitizing if sanitizes else device)
    assert capsys.readouterr().out == "7% -3  0.50 (1, 9) ff\n"


@pytest.mark.needs_tools
def test_too_much_printing_is_cut_short_and_hides_no_finding(run, capsys):
    with pytest.raises(gc.ValidationError, match=r"^race"):
        run(f'debugPrintfEXT("%u", t); {RACE}', PRINTF, groups=200)
    *lines, last = capsys.readouterr().out.splitlines()
    assert last == f"gcops: debugPrintfEXT had no room for more than {len(lines):,} lines"
    assert set(lines) == set(map(str, range(64)))


@pytest.mark.needs_tools
def test_what_has_no_room_in_the_shadow_is_said(sanitizing, caplog):
    kernel = gc.Kernel(
        "#version 450\nlayout(binding = 0) buffer Y { uint y[]; };"
        "void main() { y[y.length() - 1] = 1; }",
        name="last",
    )
    y = gc.empty(1 << 24, np.uint32, sanitizing)
    kernel(y, groups=1)
    assert y[-1].item() == 1
    (message,) = caplog.messages
    assert "'last', the sanitizer does not check races in part of a dispatch" in message


@pytest.mark.needs_tools
def test_a_long_loop_is_never_cut_short_in_silence(run, sanitizing):
    """Mesa 22's lavapipe ends loops, and the sanitizer's own count towards that."""
    try:
        outcome = run("for (int n = zero; n < 20000; ++n) ++y[t];", groups=1)[0]
    except gc.ValidationError as error:
        outcome = "cut" if "all the iterations that this driver allows" in str(error) else error
    assert outcome == ("cut" if "Mesa 22" in sanitizing.info.driver else 20000)


@pytest.mark.parametrize("text", ["0", "many", "-5"])
def test_a_bad_loop_budget_is_refused(text, monkeypatch):
    monkeypatch.setenv("GCOPS_LOOP_BUDGET", text)
    with pytest.raises(gc.ArgumentError, match="GCOPS_LOOP_BUDGET"):
        gc.Device(sanitize=True)


def test_a_variable_turns_it_on(python):
    assert python("print(gc.default_device())", GCOPS_SANITIZE="1").endswith("sanitize=True)")


def test_operators_and_programs_run_under_it(rng):
    device = gc.Device(sanitize=True)
    device.capabilities = dataclasses.replace(device.capabilities, tuning=GPU)
    program = gc.compile(lambda x: gc.sum(gc.take(x, np.int32([2, 0]), axis=1), axis=0))
    for rows in 3, 5, 9:
        x = rng.integers(0, 9, (rows, 4), np.int32)
        assert program(gc.asarray(x, device)).numpy().tolist() == x[:, [2, 0]].sum(0).tolist()
    with pytest.raises(gc.ArgumentError, match="take: "):
        gc.take(gc.asarray(x[0], device), np.int32([4])).numpy()
