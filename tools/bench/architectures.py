"""The models of the benchmark, with random weights. Building one imports its library."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

CLASSIFIERS = ("squeezenet1_1", "googlenet", "mobilenet_v2", "resnet50", "densenet121", "vit_b_16")
IMAGE = 1, 3, 224, 224


class Architecture(NamedTuple):
    build: Callable[[], Any]
    shape: tuple[int, ...] = IMAGE  # of the input
    takes_tokens: bool = False
    # ncnn runs these too. PyTorch has cuDNN time its algorithms, and is channels-last in float16.
    is_classifier: bool = False


def vision(name: str, **options: Any) -> Any:
    import torchvision

    if name == "googlenet":
        options = {"aux_logits": False, "init_weights": False}
    return torchvision.models.get_model(name, **options)


def transformer(family: str, **sizes: int) -> Any:
    import transformers

    config = getattr(transformers, f"{family}Config")(attn_implementation="sdpa", **sizes)
    return getattr(transformers, f"{family}Model")(config)


def whisper_small_encoder() -> Any:
    encoder = {"encoder_layers": 12, "encoder_attention_heads": 12, "encoder_ffn_dim": 3072}
    unused = {"decoder_layers": 1, "decoder_attention_heads": 12}
    return transformer("Whisper", d_model=768, **encoder, **unused).encoder


def recurrent(cell: str) -> Any:
    import torch

    return getattr(torch.nn, cell)(256, 512, num_layers=2, bidirectional=True)


OTHERS = {
    "efficientnet_b0": Architecture(partial(vision, "efficientnet_b0")),
    "convnext_tiny": Architecture(partial(vision, "convnext_tiny")),
    "swin_t": Architecture(partial(vision, "swin_t")),
    "deeplabv3": Architecture(
        partial(vision, "deeplabv3_resnet50", weights_backbone=None), (1, 3, 520, 520)
    ),
    "r2plus1d": Architecture(partial(vision, "r2plus1d_18"), (1, 3, 16, 112, 112)),
    "dinov2_small": Architecture(
        partial(transformer, "Dinov2", hidden_size=384, num_attention_heads=6, image_size=518),
        (1, 3, 518, 518),
    ),
    "bert_128": Architecture(partial(transformer, "Bert"), (1, 128), takes_tokens=True),
    "bert_32x128": Architecture(partial(transformer, "Bert"), (32, 128), takes_tokens=True),
    "whisper_encoder": Architecture(whisper_small_encoder, (1, 80, 3000)),
    "wav2vec2": Architecture(partial(transformer, "Wav2Vec2"), (1, 160_000)),
    "lstm": Architecture(partial(recurrent, "LSTM"), (300, 1, 256)),
    "gru": Architecture(partial(recurrent, "GRU"), (300, 1, 256)),
}
NAMES = *CLASSIFIERS, *OTHERS


def architecture(name: str) -> Architecture:
    """Any other name is taken for one of torchvision's image classifiers."""
    return OTHERS.get(name) or Architecture(partial(vision, name), is_classifier=True)


def build(name: str, device: str) -> Any:
    """A PyTorch module in eval mode, which returns its main result alone."""
    import torch

    class MainResult(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = architecture(name).build()

        def forward(self, x: Any) -> Any:
            result = self.model(x)
            if isinstance(result, dict):
                return next(iter(result.values()))
            return result[0] if isinstance(result, tuple) else result

    with torch.device(device):  # a GPU draws the weights much sooner
        return MainResult().to(device).eval()
