"""A model and a trainer take turns on one GPU, and each needs 60% of it."""

import torch

import millpond

millpond.torch.install()

WIDTH = 4096
share = int(0.6 * torch.cuda.mem_get_info()[1])


def make_network() -> torch.nn.Module:
    layers = [torch.nn.Linear(WIDTH, WIDTH, device="cuda") for _ in range(8)]
    return torch.nn.Sequential(*layers, torch.nn.Tanh())


def make_filler() -> torch.Tensor:
    """Stands for a KV cache, or for a large batch's activations."""
    return torch.ones(share, dtype=torch.uint8, device="cuda")


with millpond.tag("model"), torch.no_grad():
    model = make_network()
    prompt = torch.randn(64, WIDTH, device="cuda")
    model(prompt)  # a warm-up
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):  # captured once
        answer = model(prompt)
with millpond.tag("cache"):
    cache = make_filler()

with millpond.tag("trainer"):
    student = make_network()
    student.load_state_dict(model.state_dict())
    optimizer = torch.optim.Adam(student.parameters(), lr=1e-5)
millpond.sleep("trainer")

for turn in range(3):
    graph.replay()
    samples, seen = prompt.clone(), answer.clone()  # untagged, so they stay
    millpond.sleep("model")
    millpond.sleep("cache", keep=False)

    millpond.wake("trainer")
    with millpond.tag("trainer"):
        activations = make_filler()
        loss = student(samples).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        del activations

    millpond.wake("model")
    graph.replay()
    assert torch.equal(answer, seen)
    model.load_state_dict(student.state_dict())  # in place, where the graph reads them
    print(f"turn {turn}: loss {loss.item():.6f}")
    millpond.sleep("trainer")
    millpond.wake("cache")  # zeroed
    assert not cache[:WIDTH].any()

graph.replay()
assert not torch.equal(answer, seen)
