import contextlib
import runpy

import pytest
from torch_support import EXAMPLES, MiB, filled, holds, stall, torch

import millpond


@contextlib.contextmanager
def pinned_by_millpond():
    millpond.torch.install(pinned=True)
    try:
        yield millpond.default_pinned_resource()
    finally:
        millpond.torch.install()


def test_what_pytorch_makes_once_for_all_does_not_sleep_with_a_tag(pool):
    """It runs first, so that cuBLAS's workspaces and the generator's state are new."""

    def train_and_capture():
        layer = torch.nn.Linear(256, 256, device="cuda")
        inputs = torch.ones(256, 256, device="cuda")
        layer(inputs).sum().backward()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph), torch.no_grad():
            noise = layer(torch.rand_like(inputs))
        graph.replay()
        return layer, graph, noise

    with millpond.tag("first"):
        first = train_and_capture()
    millpond.sleep("first")
    layer, _, noise = train_and_capture()
    assert holds(layer.weight.grad, 256) and noise.isfinite().all()
    millpond.wake("first")
    assert holds(first[0].weight.grad, 256)


def test_gradients_take_the_tag_of_the_call_to_backward(pool):
    weights = torch.ones(MiB, device="cuda", requires_grad=True)
    with millpond.tag("trainer"):
        (weights * 2).sum().backward()
    millpond.sleep("trainer")
    assert pool.usage().asleep == 4 * MiB
    with millpond.tag("trainer"), pytest.raises(RuntimeError, match="is asleep"):
        filled(1)
    millpond.wake("trainer")
    assert holds(weights.grad, 2)


def test_graphs_that_share_a_pool_sleep_with_their_temporaries(pool):
    graphs, outputs = [torch.cuda.CUDAGraph() for _ in range(2)], []
    shared = torch.cuda.graph_pool_handle()
    with millpond.tag("model"):
        given = filled(8 * MiB, 1)
        for graph in graphs:
            with torch.cuda.graph(graph, pool=shared):
                outputs.append((given + 1) * 3)
    millpond.sleep("model")
    assert pool.usage().reserved <= 2 * MiB  # the generator's state
    millpond.wake("model")
    given.fill_(2)
    for graph, output in zip(graphs, outputs, strict=True):
        graph.replay()
        assert holds(output, 9)


def test_a_tensor_can_be_dropped_and_the_cache_emptied_while_asleep(pool):
    with millpond.tag("model"):
        kept, dropped = filled(MiB, 5), filled(512 * MiB)
    millpond.sleep("model")
    del dropped
    torch.cuda.empty_cache()
    assert pool.usage().saved <= 256 * MiB
    millpond.wake("model")
    assert pool.usage().reserved <= 64 * MiB
    assert holds(kept, 5)


def test_the_example_takes_turns(pool):
    runpy.run_path(str(EXAMPLES / "taking_turns.py"))


def test_pinned_tensors_take_their_own_size_and_go_back():
    with pinned_by_millpond() as pinned:
        tensor = torch.ones(33 * MiB, dtype=torch.uint8).pin_memory()
        assert tensor.is_pinned()
        assert pinned.usage().reserved == 33 * MiB
        assert torch.cuda.host_memory_stats()["allocated_bytes.current"] // MiB == 33
    later = torch.empty(MiB, pin_memory=True)
    assert later.is_pinned() and pinned.usage().live == 33 * MiB
    del tensor
    torch._C._host_emptyCache()
    assert pinned.usage().reserved == 0


@pytest.mark.parametrize("side", [False, True])
def test_a_pinned_tensor_is_not_reused_before_its_copy_has_run(side):
    stream = torch.cuda.Stream() if side else torch.cuda.current_stream()
    with pinned_by_millpond(), torch.cuda.stream(stream):
        source = torch.full((MiB,), 1, dtype=torch.uint8, pin_memory=True)
        copied = filled(MiB - 7)
        stall()
        copied.copy_(source[7:], non_blocking=True)
        del source
        torch.full((MiB,), 2, dtype=torch.uint8, pin_memory=True)
        assert not stream.query()
        assert holds(copied, 1)


def test_a_graph_keeps_the_pinned_tensor_that_it_reads():
    with pinned_by_millpond():
        source = torch.full((MiB,), 1, dtype=torch.uint8, pin_memory=True)
        copied = filled(MiB)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            copied.copy_(source, non_blocking=True)
        del source
        torch._C._host_emptyCache()
        other = torch.full((MiB,), 2, dtype=torch.uint8, pin_memory=True)
        graph.replay()
        assert holds(copied, 1) and holds(other, 2)


def test_a_data_loader_pins_its_batches_beside_forked_workers():
    with pinned_by_millpond() as pinned:
        rows = torch.arange(8.0).repeat_interleave(MiB).view(8, MiB).pin_memory()
        loader = torch.utils.data.DataLoader(rows, num_workers=2, pin_memory=True)
        for _ in range(2):
            for value, batch in enumerate(loader):
                assert pinned.usage().live >= (32 + 4) * MiB
                assert holds(batch.cuda(non_blocking=True), value)
