"""Records the allocation logs of small PyTorch programs, with random weights, on a GPU.

Usage: python3 record.py FOLDER
"""

import gzip
import itertools
import random
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional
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
    for each in (beam_search, checkpointed_train, sparse_algebra, streams_inference):
        record(each, Path(sys.argv[1]))
