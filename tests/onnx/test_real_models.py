"""Real models against ONNX Runtime's CPU provider.

`tools/test --extended` runs MiniLM, and `--slow` the others. The first run exports some from
PyTorch, into ~/.cache/gcops-test-models, and downloads the rest. Each bound is at most ten times
the error in docs/onnx.md, which leaves room for a device that sums in another order.
"""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download

import gcops as gc
from gcops.onnx import InferenceSession
from gcops.testing.models import relative_error

EXPORTS = Path.home() / ".cache/gcops-test-models"
MINILM = "Xenova/all-MiniLM-L6-v2"


@pytest.fixture(scope="module")
def unvalidated():
    """The other tiers validate every kernel, and here the layer would cost many minutes."""
    return gc.Device()


@pytest.fixture
def exported(pytestconfig):
    def path(name):
        if not (EXPORTS / name).exists():
            subprocess.run(
                [pytestconfig.rootpath / "tools/export-models", EXPORTS, name], check=True
            )
        return EXPORTS / name / "model.onnx"

    return path


@pytest.fixture
def check(assert_agrees, unvalidated):
    return lambda *inputs, within: assert_agrees(*inputs, within=within, device=unvalidated)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "within"),
    [
        ("squeezenet1_1", 1e-6),
        ("googlenet", 1e-4),
        ("mobilenet_v2", 5e-5),
        ("resnet50", 1e-4),
        ("resnet50-legacy", 1e-4),
        ("densenet121", 3e-5),
        ("vit_b_16", 1e-5),
        ("vit_b_16-legacy", 1e-5),
    ],
)
def test_classifier(exported, check, rng, name, within):
    batches = (1, 3) if name == "squeezenet1_1" else (1,)
    images = (rng.standard_normal((n, 3, 224, 224), np.float32) for n in batches)
    check(exported(name), *({"image": image} for image in images), within=within)


def sentences(rng, batch, length):
    """Each row is shorter than the one before."""
    ids = rng.integers(1000, 30000, (batch, length))
    mask = (np.arange(length) < length - np.arange(batch)[:, None]).astype(np.int64)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}


@pytest.mark.extended
def test_minilm(check, rng):
    sizes = (1, 1), (1, 128), (3, 17), (8, 32)
    feeds = (sentences(rng, *size) for size in sizes)
    check(hf_hub_download(MINILM, "onnx/model.onnx"), *feeds, within=5e-6)


@pytest.mark.slow
def test_quantized_minilm(check, rng):
    """One rounding that falls the other way moves an activation by a whole level."""
    check(hf_hub_download(MINILM, "onnx/model_quantized.onnx"), sentences(rng, 2, 32), within=2e-2)


@pytest.mark.slow
def test_distilgpt2_picks_the_same_20_tokens(exported, peer, unvalidated, record_property):
    path = exported("distilgpt2")
    ours, theirs = InferenceSession(path, unvalidated), peer(path)
    tokens, errors = [464, 3139, 286, 4881, 318], []
    for _ in range(20):
        got, want = (x.run(None, {"input_ids": np.array([tokens])})[0] for x in (ours, theirs))
        errors.append(relative_error(got, want))
        tokens.append(got[0, -1].argmax())
        assert tokens[-1] == want[0, -1].argmax()
    record_property("error", max(errors))
    assert max(errors) <= 2e-5


@pytest.mark.slow
def test_float16_smollm2(exported, peer, unvalidated, record_property):
    """Its activations pass 20,000, and its spelled-out RMS norms square them in float16."""
    path = exported("smollm2-fp16")
    feeds = {"input_ids": np.array([[504, 3575, 282, 4649, 314]])}  # The capital of France is
    (got,), (want,) = (
        InferenceSession(path, unvalidated).run(None, feeds),
        peer(path).run(None, feeds),
    )
    error = relative_error(got, want)
    record_property("error", error)
    assert error <= 2e-2
    assert got[0, -1].argmax() == want[0, -1].argmax()


@pytest.mark.slow
def test_piper(check, rng):
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    no_noise = np.float32([0, 1, 0])
    feeds = (
        {"input": rng.integers(1, 120, (1, n)), "input_lengths": np.array([n]), "scales": no_noise}
        for n in (30, 11)
    )
    check(hf_hub_download("rhasspy/piper-voices", voice), *feeds, within=4e-4)


@pytest.mark.slow
def test_kokoro(peer, unvalidated, rng, record_property):
    """Its vocoder reads the phases of a spectrum, also where that holds only rounding noise.

    The sound then depends on the runtime, so the vocoder gets ONNX Runtime's phases here.
    """
    model = onnx.load(hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"))
    spectrum, phases = (f"/decoder/decoder/generator/{x}_output_0" for x in ("STFT", "Where_1"))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in (spectrum, phases))
    feeds = {
        "input_ids": np.array([[0, 50, 83, 54, 156, 57, 135, 0]]),
        "style": rng.standard_normal((1, 256), np.float32) / 10,
        "speed": np.ones(1, np.float32),
    }
    *want, feeds["phases"] = peer(model).run(None, feeds)

    model.graph.input.add(name="phases")
    for node in model.graph.node:
        node.input[:] = ["phases" if name == phases else name for name in node.input]
    *got, own_phases = InferenceSession(model, unvalidated).run(None, feeds)
    errors = list(map(relative_error, got, want))
    for error in errors:
        record_property("error", error)
    assert max(errors) <= 2e-2  # the sines of angles in the thousands magnify a rounding
    assert np.isfinite(own_phases).all()


@pytest.mark.slow
def test_t5(exported, check, rng):
    ids = rng.integers(2, 32000, (2, 16))
    feeds = {"input_ids": ids[:, :11], "decoder_input_ids": ids[:, 11:]}
    check(exported("t5_small"), feeds, within=1e-5)


@pytest.mark.slow
def test_detr(exported, check, rng):
    image = rng.standard_normal((1, 3, 256, 320), np.float32)
    check(exported("detr_resnet_50"), {"image": image}, within=1e-4)


@pytest.mark.slow
def test_whisper_encoder(exported, check, rng):
    features = rng.standard_normal((1, 80, 3000), np.float32) / 2
    check(exported("whisper_encoder"), {"features": features}, within=1e-4)


@pytest.mark.slow
def test_whisper_decoder_keeps_its_cache_on_the_device(
    exported, peer, unvalidated, rng, record_property
):
    path = exported("whisper_decoder")
    ours, theirs = InferenceSession(path, unvalidated), peer(path)
    names = [x.name for x in ours.get_inputs()]
    audio = rng.standard_normal((1, 1500, 384), np.float32)
    our_cache = their_cache = [np.zeros((1, 6, 0, 64), np.float32)] * 8
    errors = []
    for token in (50258, 50259, 50359, 50363):
        feeds = [np.array([[token]]), audio]
        got, *our_cache = ours.run_on_device(None, dict(zip(names, feeds + our_cache, strict=True)))
        want, *their_cache = theirs.run(None, dict(zip(names, feeds + their_cache, strict=True)))
        errors.append(relative_error(got.numpy(), want))
    record_property("error", max(errors))
    assert max(errors) <= 3e-5
