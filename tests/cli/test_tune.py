"""`gcops tune`, and what later processes make of its result."""

from dataclasses import replace

import pytest

from gcops.autotune import trials
from gcops.core import tuning
from gcops.core.gemm_model import BUILT_IN_MODEL, GemmModel, ReductionCost, TileCost
from gcops.runtime import stored_model as storage
from gcops.runtime.discovery import capabilities_of, stored_model

MODEL = GemmModel(
    tiles=(("tiled 32x32x8/64", TileCost(0.1, 0, 2.5, 7)),),
    wrong=("tiled 64x32x32/128",),
    reduction=ReductionCost(3, 0.25, 1e-5),
    compute_units=10,
)


@pytest.fixture
def stored(device, tmp_path, monkeypatch):
    monkeypatch.setenv("GCOPS_CACHE_DIR", str(tmp_path / "cache"))
    return stored_model(device.info)


def model_of(info):
    return capabilities_of(info).tuning.gemm_model


def test_a_cpu_has_nothing_to_tune(gcops, stored, pretend):
    pretend(tuning=tuning.CPU)
    status, out, _ = gcops("tune")
    assert (status, stored.path.exists()) == (0, False)
    assert "nothing to tune" in out


def test_a_stored_model_is_used_until_it_is_reset(gcops, stored, device, python):
    stored.write(MODEL)
    assert python("print(gc.default_device().capabilities.tuning.gemm_model)") == repr(MODEL)
    assert "yes; never runs tiled 64x32x32/128" in gcops("devices").out
    for _ in range(2):
        assert gcops("tune", "--reset").status == 0
    assert model_of(device.info) == BUILT_IN_MODEL
    assert "yes" not in gcops("devices").out


def test_a_model_is_for_one_driver_its_features_and_the_kernels(stored, device, monkeypatch):
    stored.write(MODEL)
    assert model_of(device.info) == MODEL
    assert model_of(replace(device.info, driver="a newer one")) == BUILT_IN_MODEL
    assert model_of(replace(device.info, name="another")) == BUILT_IN_MODEL
    assert model_of(replace(device.info, features=frozenset())) == BUILT_IN_MODEL
    monkeypatch.setattr(storage, "_kernels", lambda: bytes(32))
    assert model_of(device.info) == BUILT_IN_MODEL


@pytest.mark.parametrize("damage", [lambda x: b"", lambda x: x[:-1], lambda x: x[:-3] + b"99}"])
def test_a_damaged_model_is_ignored(damage, stored, device):
    stored.write(MODEL)
    stored.path.write_bytes(damage(stored.path.read_bytes()))
    assert model_of(device.info) == BUILT_IN_MODEL


def test_a_cache_that_cannot_be_written_is_an_error(stored):
    stored.path.parents[1].write_text("a file, where the folder should be")
    with pytest.raises(OSError, match="GCOPS_CACHE_DIR"):
        stored.write(MODEL)


def test_bad_seconds(gcops):
    assert "--seconds" in gcops("tune", "--seconds", "-1").refusal()


@pytest.mark.extended
def test_tuning_under_a_gpus_plans(gcops, stored, pretend, device, monkeypatch):
    broken = "tiled 32x32x16/128"
    dispatch_tiles = trials.dispatch_tiles

    def with_a_broken_tile(plan, gemm, problem, tile, splits):
        if tile.name == broken:  # it leaves out the end of K
            gemm = replace(gemm, b=gemm.b.sliced(2, 0, problem.k - 8))
        dispatch_tiles(plan, gemm, problem, tile, splits)

    monkeypatch.setattr(trials, "dispatch_tiles", with_a_broken_tile)
    bad = replace(MODEL, wrong=(), reduction=ReductionCost(0, 0, 0), compute_units=4096)
    pretend(tuning=replace(tuning.ADRENO, gemm_model=bad, warm_up_seconds=0), shared_bytes=16384)

    status, out, _ = gcops("tune", "--seconds", 0)
    assert status == 1
    assert f"Dropped {broken}: its results differ" in out
    assert "held-out" in out
    model = model_of(device.info)
    assert model.wrong == (broken,)
    assert model.reduction.per_byte > 0
    assert {"tiled 32x32x8/64", "direct 1x32x128/128"} <= dict(model.tiles).keys()
