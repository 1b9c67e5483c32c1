import runpy
from itertools import islice
from pathlib import Path

import onnxruntime
import pytest

import gcops as gc
from gcops.runtime.device import as_default

EXAMPLE = Path(__file__).parents[2] / "examples/chat.py"


@pytest.mark.slow
def test_it_picks_onnxruntimes_tokens():
    chat = runpy.run_path(EXAMPLE)
    path = chat["hf_hub_download"](chat["REPOSITORY"], "tokenizer.json")
    tokenizer, model = chat["Tokenizer"].from_file(path).compile(), chat["build"]()
    prompt = tokenizer.encode(chat["PROMPT"].format("Why is the sky blue?")).ids
    want = list(islice(chat["generate"](model, prompt, onnxruntime, "cpu"), 40))
    with as_default(gc.Device()):  # the other tiers validate every kernel
        assert list(islice(chat["generate"](model, prompt), 40)) == want
    assert "scattering" in tokenizer.decode(want)
