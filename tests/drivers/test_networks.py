"""ResNet-50's and a transformer's kernels, as other vendors' compilers build them."""

import json

import pytest

# Whether float16 GEMMs take the target's matrix units.
TARGETS = {"navi31": True, "arc-a770": True, "adreno-740": False, "m1": False}


@pytest.fixture
def kernels_on(python_on):
    def compile_all(target, runs, prelude=""):
        script = f"""
            import dataclasses, json, compiled_networks
            device = gc.default_device()
            {prelude}
            print(json.dumps([list(compiled_networks.kernels(*run)) for run in {runs}]))
        """
        return json.loads(python_on(target, script))

    return compile_all


def spilling(kernels):
    """A driver that doesn't count spills gives None, which is no proof of none."""
    return [(name, n) for name, _, n in kernels if name.startswith(("gemm", "flash")) and n != 0]


@pytest.mark.parametrize("target", TARGETS)
def test_no_limit_is_passed_and_nothing_spills(target, kernels_on):
    runs = [(network, x) for network in ("resnet50", "transformer") for x in ("fp32", "fp16")]
    for (network, precision), kernels in zip(runs, kernels_on(target, runs), strict=True):
        assert [(name, passed) for name, passed, _ in kernels if passed] == []
        assert spilling(kernels) == []

        shaders = {name for name, _, _ in kernels}
        on_matrix_units = TARGETS[target] and precision == "fp16"
        expected = "gemm_coopmat" if on_matrix_units else "gemm_tiled"
        assert shaders & {"gemm_coopmat", "gemm_tiled"} == {expected}
        attention = "flash_attention_coopmat" if on_matrix_units else "flash_attention"
        assert (attention in shaders) == (network == "transformer")


def test_a_decoders_kernels_do_not_spill(kernels_on):
    runs = [("quantized_mlp", "fp16"), ("cached_attention", "fp16")]
    kernels = [kernel for network in kernels_on("arc-a770", runs) for kernel in network]
    assert [(name, passed, spills) for name, passed, spills in kernels if passed or spills] == []
    assert {"quantized_gemv", "decode_step", "split_attention"} <= {name for name, _, _ in kernels}


@pytest.mark.parametrize("target", ["arc-a770", "adreno-740"])
def test_the_kernels_on_8_bit_integers_do_not_spill(target, kernels_on):
    (kernels,) = kernels_on(target, [("int8_layers", "fp32")])
    assert [(name, passed, spills) for name, passed, spills in kernels if passed or spills] == []
    assert {"integer_gemm", "dynamic_quantize"} <= {name for name, _, _ in kernels}


def test_the_second_generation_of_arc_takes_its_matrix_units(kernels_on):
    (kernels,) = kernels_on("arc-b580", [("transformer", "fp16")])
    assert {"gemm_coopmat", "flash_attention_coopmat"} <= {name for name, _, _ in kernels}
    assert spilling(kernels) == []


def test_spills_are_seen_without_the_vendors_tuning(kernels_on):
    untuned = (
        "device.capabilities = dataclasses.replace(device.capabilities, tuning=gc.core.tuning.GPU)"
    )
    (kernels,) = kernels_on("iris-xe", [("transformer", "fp32")], untuned)
    assert any(spills > 100 for _, spills in spilling(kernels))
