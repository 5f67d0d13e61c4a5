"""PyTorch programs to run under each allocator. Each returns its results."""

import random
from collections import deque

import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

VOCABULARY = 32_000
WIDTH = 1024
HEADS = 16
LONGEST = 1024


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.expand = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 4 * WIDTH),
            nn.GELU(),
            nn.Linear(4 * WIDTH, WIDTH),
        )

    def forward(self, x, past):
        """`past` holds the keys and values so far, and grows; or it is None."""
        heads = self.project(x).unflatten(-1, (3, HEADS, -1))
        query, key, value = heads.permute(2, 0, 3, 1, 4)
        is_prompt = not past
        if past:
            key, value = torch.cat([past[0], key], 2), torch.cat([past[1], value], 2)
        if past is not None:
            past[:] = key.contiguous(), value.contiguous()
        seen = functional.scaled_dot_product_attention(
            query, key, value, is_causal=is_prompt
        )
        x = x + self.mix(seen.transpose(1, 2).flatten(2))
        return x + self.expand(x)


class Transformer(nn.Module):
    def __init__(self, depth):
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, WIDTH)
        self.layers = nn.ModuleList(Layer() for _ in range(depth))
        self.score = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCABULARY))

    def forward(self, tokens, pasts=None):
        x = self.embed(tokens)
        # cuDNN's attention would spend most of the run on a plan for each new shape.
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            for index, layer in enumerate(self.layers):
                x = layer(x, pasts[index] if pasts else None)
        return self.score(x[:, -1] if pasts else x)


def training(scale):
    """Mixed-precision AdamW steps, each on sequences of another length."""
    lengths = random.Random(1)
    model = Transformer(depth=6)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    losses = []
    for _ in range(round(50 * scale)):
        tokens = torch.randint(VOCABULARY, (16, lengths.randint(64, LONGEST)))
        with torch.autocast(tokens.device.type, torch.bfloat16):
            loss = functional.cross_entropy(
                model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten()
            )
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.detach())
    return [torch.stack(losses), model.layers[0].mix.weight.detach()]


@torch.inference_mode()
def generation(scale):
    """Batches of prompts, continued greedily with a cache that grows by one token."""
    shapes = random.Random(2)
    model = Transformer(depth=12).to(torch.bfloat16)
    results = []
    for _ in range(round(6 * scale)):
        shape = (shapes.randint(32, 96), shapes.randint(128, LONGEST))
        tokens = torch.randint(VOCABULARY, shape)
        pasts = [[] for _ in model.layers]
        for _ in range(40):
            scores = model(tokens, pasts)
            tokens = scores.argmax(-1, keepdim=True)
        results.append(scores[0].float())
    return results


def several_streams(scale):
    """Sort-and-sum queries of many sizes, dealt to 8 streams with 2 in flight."""
    sizes = random.Random(3)
    streams = [torch.cuda.Stream() for _ in range(8)]
    in_flight = deque()
    results = []

    def query(rows):
        keys = torch.randint(1 << 20, (rows,))
        amounts = torch.randint(1000, (rows,))
        keys, order = keys.sort(stable=True)
        return (amounts[order].cumsum(0) ^ keys).sum()

    for turn in range(round(160 * scale)):
        if len(in_flight) == 2:
            in_flight.popleft().synchronize()
        with torch.cuda.stream(streams[turn % len(streams)]):
            results.append(query(sizes.randint(8_000_000, 64_000_000)))
            in_flight.append(torch.cuda.current_stream().record_event())
    torch.cuda.synchronize()
    return [torch.stack(results)]


WORKLOADS = {
    "training": training,
    "generation": generation,
    "several streams": several_streams,
}
