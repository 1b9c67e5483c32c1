"""Ordinary uses of packages. `package_programs.py NAME` runs one, and saves its answers."""

import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import gcops as gc

ROOT = Path(__file__).parents[2]
MINILM = "Xenova/all-MiniLM-L6-v2"
SENTENCES = ["The kettle is on.", "Somebody is boiling water for tea.", "Stocks fell."]


def rapidocr():
    from rapidocr import RapidOCR
    from skimage import data

    result = RapidOCR()(data.page())
    return {"texts": result.txts, "scores": result.scores, "boxes": result.boxes}


def piper():
    from piper import PiperVoice, SynthesisConfig

    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    paths = (hf_hub_download("rhasspy/piper-voices", x) for x in (name, f"{name}.json"))
    no_noise = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    chunks = PiperVoice.load(*paths).synthesize(" ".join(SENTENCES[:2]), no_noise)
    return {f"sentence {n}": chunk.audio_float_array for n, chunk in enumerate(chunks)}


def speech():
    """Piper's two sentences at 16 kHz, with a pause between them."""
    saved = np.load("piper.npz")
    audio = np.concatenate([saved["sentence 0"], np.zeros(60_000), saved["sentence 1"]])
    times = np.arange(0, len(audio) - 1, 22050 / 16000)
    return np.interp(times, np.arange(len(audio)), audio).astype(np.float32)


def faster_whisper():
    from faster_whisper.vad import get_speech_timestamps, get_vad_model

    audio = speech()
    spans = [(x["start"], x["end"]) for x in get_speech_timestamps(audio)]
    assert len(spans) == 2
    return {"spans": spans, "chances": get_vad_model()(audio[: len(audio) // 512 * 512])}


def silero_vad():
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    audio, model = torch.from_numpy(speech()), load_silero_vad(onnx=True)
    spans = [(x["start"], x["end"]) for x in get_speech_timestamps(audio, model)]
    return {"spans": spans, "chances": model.audio_forward(audio[None], 16000).numpy()}


def magika():
    from magika import Magika

    paths = [ROOT / x for x in ("README.md", "pyproject.toml", "CMakeLists.txt", "tools/setup.sh")]
    results = Magika().identify_paths(paths)
    return {"labels": [str(x.output.label) for x in results], "scores": [x.score for x in results]}


def fastembed():
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    source = ModelSource(hf=MINILM)
    TextEmbedding.add_custom_model(MINILM, PoolingType.MEAN, True, source, 384)
    model = TextEmbedding(MINILM, specific_model_path=minilm())
    return {"embeddings": list(model.embed(SENTENCES))}


def sentence_transformers():
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(minilm(), backend="onnx", device="cpu")
    return {"embeddings": model.encode(SENTENCES)}


def optimum():
    """With IOBinding, which it gives the addresses of PyTorch's tensors."""
    from optimum.onnxruntime import ORTModelForFeatureExtraction
    from transformers import AutoTokenizer

    model = ORTModelForFeatureExtraction.from_pretrained(minilm(), use_io_binding=True)
    tokens = AutoTokenizer.from_pretrained(minilm())(SENTENCES, padding=True, return_tensors="pt")
    return {"states": model(**tokens).last_hidden_state.numpy()}


def minilm():
    names = "config", "special_tokens_map", "tokenizer", "tokenizer_config"
    for name in (*(f"{x}.json" for x in names), "onnx/model.onnx"):
        path = Path(hf_hub_download(MINILM, name))
    return str(path.parents[1])


if __name__ == "__main__":
    with gc.trace() as events:
        answers = globals()[sys.argv[1]]()
    np.savez(sys.argv[1], dispatches=sum(x.kind == "dispatch" for x in events), **answers)
