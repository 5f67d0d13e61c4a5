"""Records the allocation logs of small PyTorch programs, with random weights, on a GPU.

Usage: python3 record.py FOLDER [PROGRAM...]
"""

import gzip
import itertools
import random
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, distributed, nn
from torch.distributed.fsdp import fully_shard
from torch.nn import functional
from torch.testing._internal.distributed.fake_pg import FakeStore
from torch.utils.checkpoint import checkpoint


def beam_search() -> None:
    """Decoding in which each step reorders and extends the key-value cache of every layer."""
    width, heads, vocabulary, beams = 1024, 16, 32000, 8
    layers = [nn.Linear(width, 3 * width) for _ in range(12)]
    embed, unembed = nn.Embedding(vocabulary, width), nn.Linear(width, vocabulary)
    for _ in range(4):
        batch, prompt = random.randint(2, 6), random.randint(50, 300)
        shape = (batch * beams, heads, prompt, width // heads)
        cache = [(torch.randn(shape), torch.randn(shape)) for _ in layers]
        tokens = torch.zeros(batch * beams, dtype=torch.long)
        with torch.no_grad():
            for _ in range(random.randint(20, 40)):
                hidden = embed(tokens)
                for index, layer in enumerate(layers):
                    query, *new = (
                        layer(hidden).view(-1, 3, heads, 1, width // heads).unbind(1)
                    )
                    keys, values = (
                        torch.cat(pair, 2) for pair in zip(cache[index], new)
                    )
                    cache[index] = (keys, values)
                    seen = functional.scaled_dot_product_attention(query, keys, values)
                    hidden = hidden + seen.flatten(1)
                best = (
                    unembed(hidden).log_softmax(-1).view(batch, -1).topk(beams).indices
                )
                parents = (
                    best // vocabulary + torch.arange(batch)[:, None] * beams
                ).flatten()
                tokens = (best % vocabulary).flatten()
                cache = [(keys[parents], values[parents]) for keys, values in cache]


def checkpointed_train() -> None:
    """A transformer that computes its activations again in the backward pass."""
    layers = nn.ModuleList(
        nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True) for _ in range(10)
    )
    head = nn.Linear(1024, 30000)
    optimiser = torch.optim.AdamW([*layers.parameters(), *head.parameters()])
    for _ in range(14):
        hidden = torch.randn(random.randint(4, 24), random.randint(128, 640), 1024)
        with torch.autocast("cuda", torch.bfloat16):
            for layer in layers:
                hidden = checkpoint(layer, hidden, use_reentrant=False)
            loss = head(hidden).log_softmax(-1).mean()
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()


def sparse_algebra() -> None:
    """Building, converting and multiplying sparse matrices of many sizes."""
    recent: list[Tensor] = []
    for _ in range(60):
        rows = int(10 ** random.uniform(4, 6.3))
        entries = rows * random.randint(3, 12)
        matrix = torch.sparse_coo_tensor(
            torch.randint(rows, (2, entries)), torch.rand(entries), (rows, rows)
        ).coalesce()
        symmetric = (matrix + matrix.t()).coalesce().to_sparse_csr()
        vectors = torch.rand(rows, random.choice((4, 16, 32)))
        for _ in range(4):
            vectors = functional.normalize(symmetric @ vectors, dim=0)
        recent = [*recent[-5:], vectors]


def streams_inference() -> None:
    """Images of many sizes, served in turn on eight streams."""
    channels = (3, 64, 128, 256, 512)
    network = nn.Sequential(
        *(
            nn.Sequential(
                nn.Conv2d(before, after, 3, 2),
                nn.GroupNorm(8, after),
                nn.Conv2d(after, after, 3),
            )
            for before, after in itertools.pairwise(channels)
        )
    )
    streams = [torch.cuda.Stream() for _ in range(8)]
    answers = {}
    torch.cuda.synchronize()
    for request in range(400):
        with torch.cuda.stream(streams[request % len(streams)]), torch.no_grad():
            side = random.choice((224, 384, 512, 768))
            answers[request % 32] = network(
                torch.rand(random.choice((1, 4, 16)), 3, side, side)
            )


class Experts(nn.Module):
    """A layer that sends each token to two of its experts, so their batches always differ."""

    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.router = nn.Linear(width, count)
        self.experts = nn.ModuleList(
            nn.Sequential(
                nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
            )
            for _ in range(count)
        )

    def forward(self, hidden: Tensor) -> Tensor:
        scores = self.router(functional.rms_norm(hidden, hidden.shape[-1:]))
        weights, chosen = (scores + torch.randn(len(self.experts)) / 2).topk(2)
        weights = weights.softmax(-1)
        result = hidden.clone()
        for index, expert in enumerate(self.experts):
            tokens, rank = torch.where(chosen == index)
            answer = expert(hidden[tokens]) * weights[tokens, rank, None]
            result.index_add_(0, tokens, answer)
        return result


def experts_train() -> None:
    """A mixture of experts that computes its activations again in the backward pass."""
    layers = nn.ModuleList(Experts(1024, 8) for _ in range(6))
    optimiser = torch.optim.AdamW(layers.parameters())
    for _ in range(10):
        hidden = torch.randn(random.randint(8_000, 40_000), 1024)
        with torch.autocast("cuda", torch.bfloat16):
            for layer in layers:
                hidden = checkpoint(layer, hidden, use_reentrant=False)
        hidden.square().mean().backward()
        optimiser.step()
        optimiser.zero_grad()


def fsdp2_train() -> None:
    """One rank of four. Its collectives are stubs, but its streams and buffers are real."""
    distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=4)
    model = nn.Sequential(
        *(
            nn.TransformerEncoderLayer(2048, 16, 8192, batch_first=True)
            for _ in range(12)
        )
    ).bfloat16()
    for part in (*model, model):
        fully_shard(part)
    optimiser = torch.optim.AdamW(model.parameters())
    for _ in range(16):
        model(
            torch.randn(8, random.randint(256, 1024), 2048).bfloat16()
        ).sum().backward()
        optimiser.step()
        optimiser.zero_grad()
    distributed.destroy_process_group()


@torch.no_grad()
def serving_loop() -> None:
    """Requests of many lengths join and leave a batch, each with a key-value cache of its own."""
    width, heads = 2048, 16
    layers = [nn.Linear(width, 3 * width).half() for _ in range(6)]
    unembed = nn.Linear(width, 32000).half()

    def advance(hidden: Tensor, cache: list[Tensor]) -> Tensor:
        for index, layer in enumerate(layers):
            parts = layer(hidden).view(1, -1, 3, heads, width // heads)
            parts = parts.permute(2, 0, 3, 1, 4)
            cache[index] = torch.cat((cache[index], parts[1:]), 3)
            seen = functional.scaled_dot_product_attention(parts[0], *cache[index])
            hidden = hidden + seen.transpose(1, 2).reshape(-1, width)
        return hidden[-1:].clone()

    requests: list[tuple[Tensor, list[Tensor]]] = []
    for _ in range(70):
        requests = [each for each in requests if random.random() > 0.06]
        for _ in range(random.randint(0 if requests else 1, 2)):
            prompt = torch.randn(int(2 ** random.uniform(5, 13)), width).half()
            empty = torch.empty(2, 1, heads, 0, width // heads).half()
            requests.append((prompt, [empty] * len(layers)))
        requests = [(advance(hidden, cache), cache) for hidden, cache in requests]
        unembed(torch.cat([hidden for hidden, _ in requests])).float().softmax(-1)


PROGRAMS = (
    beam_search,
    checkpointed_train,
    sparse_algebra,
    streams_inference,
    experts_train,
    fsdp2_train,
    serving_loop,
)


def record(program: Callable[[], None], folder: Path) -> None:
    random.seed(0)
    torch.manual_seed(0)
    torch.cuda.memory._record_memory_history(context=None)
    program()
    trace = torch.cuda.memory._snapshot()["device_traces"][0]
    torch.cuda.memory._record_memory_history(None)
    actions = {"alloc": "allocate", "free_requested": "free"}
    with gzip.open(folder / f"{program.__name__}.csv.gz", "wt") as log:
        log.write("Thread,Time,Action,Pointer,Size,Stream\n")
        for entry in (each for each in trace if each["action"] in actions):
            seconds, fraction = divmod(entry["time_us"], 10**6)
            time = (
                f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
            )
            log.write(
                f"1,{time}.{fraction:06},{actions[entry['action']]},"
                f"{entry['addr']:#x},{entry['size']},{entry['stream']:#x}\n"
            )


if __name__ == "__main__":
    torch.set_default_device("cuda")
    # cuDNN would plan its attention anew for each length.
    torch.backends.cuda.enable_cudnn_sdp(False)
    for each in PROGRAMS:
        if each.__name__ in sys.argv[2:] or not sys.argv[2:]:
            record(each, Path(sys.argv[1]))
