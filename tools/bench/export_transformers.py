"""`python export_transformers.py encoder|decoder PATH` writes a model with random weights."""

import sys

import torch
from shape_runners import CACHE_NAMES, HEAD_SIZE, KV_HEADS, LAYERS
from torch import nn

WIDTH, HEADS, INNER, VOCABULARY = 576, 9, 1536, 49152  # SmolLM2-135M's


class Encoder(nn.Module):
    """BERT of MiniLM's sizes, with mean pooling."""

    def __init__(self) -> None:
        from transformers import BertConfig, BertModel

        super().__init__()
        config = BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
        self.bert = BertModel(config)

    def forward(self, ids):
        return self.bert(ids).last_hidden_state.mean(1)


def rms_norm(x):
    return x * (x.pow(2).mean(-1, keepdim=True) + 1e-5).rsqrt()


def projection(inputs: int, outputs: int) -> nn.Linear:
    return nn.Linear(inputs, outputs, bias=False)


class DecoderLayer(nn.Module):
    """Grouped-query attention with rotary embeddings, then a SwiGLU feed-forward network."""

    def __init__(self) -> None:
        super().__init__()
        self.query, self.output = projection(WIDTH, WIDTH), projection(WIDTH, WIDTH)
        self.key, self.value = (projection(WIDTH, KV_HEADS * HEAD_SIZE) for _ in range(2))
        self.gate, self.up = projection(WIDTH, INNER), projection(WIDTH, INNER)
        self.down = projection(INNER, WIDTH)

    def forward(self, x, past_keys, past_values, cos, sin, mask):
        length, normed = x.shape[1], rms_norm(x)

        def heads(linear):
            return linear(normed).view(1, length, -1, HEAD_SIZE).transpose(1, 2)

        def rotated(y):
            first, second = y[..., : HEAD_SIZE // 2], y[..., HEAD_SIZE // 2 :]
            return y * cos + torch.cat([-second, first], -1) * sin

        def for_each_query_head(y):
            repeated = y.unsqueeze(2).expand(-1, -1, HEADS // KV_HEADS, -1, -1)
            return repeated.reshape(1, HEADS, -1, HEAD_SIZE)

        keys = torch.cat([past_keys, rotated(heads(self.key))], 2)
        values = torch.cat([past_values, heads(self.value)], 2)
        scores = rotated(heads(self.query)) @ for_each_query_head(keys).transpose(2, 3)
        attended = (scores / HEAD_SIZE**0.5 + mask).softmax(-1) @ for_each_query_head(values)
        x = x + self.output(attended.transpose(1, 2).reshape(1, length, WIDTH))
        normed = rms_norm(x)
        return x + self.down(nn.functional.silu(self.gate(normed)) * self.up(normed)), keys, values


class Decoder(nn.Module):
    """Takes new tokens and the cache. Gives the next token's logits and the longer cache."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.layers = nn.ModuleList(DecoderLayer() for _ in range(LAYERS))
        self.logits = projection(WIDTH, VOCABULARY)

    def forward(self, ids, *cache):
        past = cache[0].shape[2]
        total = past + ids.shape[1]
        positions = torch.arange(past, total).unsqueeze(1)
        frequencies = 10_000.0 ** (torch.arange(0, HEAD_SIZE, 2) / -HEAD_SIZE)
        angles = positions.float() * frequencies.repeat(2)
        shared = angles.cos(), angles.sin(), torch.where(torch.arange(total) <= positions, 0, -1e9)
        x, grown = self.embedding(ids), []
        for layer, keys, values in zip(self.layers, cache[::2], cache[1::2], strict=True):
            x, *entries = layer(x, keys, values, *shared)
            grown += entries
        return self.logits(rms_norm(x[:, -1])), *grown


name, path = sys.argv[1:]
torch.manual_seed(0)
torch.set_grad_enabled(False)
if name == "encoder":
    model, example = Encoder(), [torch.ones(2, 9, dtype=torch.int64)]
    axes = {"ids": {0: "batch", 1: "length"}}
else:
    model, example = Decoder(), [torch.ones(1, 3, dtype=torch.int64)]
    example += [torch.zeros(1, KV_HEADS, 2, HEAD_SIZE) for _ in CACHE_NAMES]
    axes = {"ids": {1: "length"}, **{entry: {2: "past"} for entry in CACHE_NAMES}}
options = {"input_names": list(axes), "dynamic_axes": axes, "opset_version": 17, "dynamo": False}
torch.onnx.export(model.eval(), tuple(example), path, **options)
