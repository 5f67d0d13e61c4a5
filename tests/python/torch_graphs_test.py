"""torch.cuda.graph, and the pools that graphs share."""

import copy

import pytest
from torch_support import MiB, eventually, filled, holds, reserved_when_emptied, torch

SIZE = 128 * MiB


def capture(work, **options):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, **options):
        result = work()
    return graph, result


def test_a_graph_and_later_tensors_keep_out_of_each_other():
    source = filled(SIZE, 1)
    graph, result = capture(lambda: (source + 1) * 2 + 1)
    with torch.cuda.stream(torch.cuda.graph.default_capture_stream):
        later = [filled(SIZE, 9) for _ in range(4)]
    torch.cuda.empty_cache()
    later += [filled(SIZE, 9) for _ in range(4)]
    source.fill_(4)
    graph.replay()
    assert holds(result, 11)
    assert all(holds(each, 9) for each in later)


def test_a_capture_reuses_its_own_memory_and_gives_it_back():
    source = filled(SIZE)
    before = reserved_when_emptied()

    def count():
        total = source
        for _ in range(20):
            total = total + 1
        return total

    graph, result = capture(count)
    graph.replay()
    assert holds(result, 20)
    assert 2 * SIZE <= reserved_when_emptied() - before <= 3 * SIZE
    del graph, result
    assert eventually(lambda: reserved_when_emptied() <= before + 2 * MiB)


@pytest.mark.parametrize("sharing", ["none", "handle", "first graph", "MemPool"])
def test_graphs_in_one_pool_share_memory(sharing):
    source = filled(SIZE, 1)
    before = reserved_when_emptied()
    owner = torch.cuda.MemPool()
    pool = {"handle": torch.cuda.graph_pool_handle(), "MemPool": owner.id}.get(sharing)
    graphs = []
    for number in range(4):
        graphs.append(capture(lambda n=number: (source + n).max(), pool=pool))
        if sharing == "first graph":
            pool = graphs[0][0].pool()
    grown = reserved_when_emptied() - before
    assert grown >= 3 * SIZE if sharing == "none" else grown < 2 * SIZE

    source.fill_(10)
    for graph, _ in graphs:
        graph.replay()
    assert [result.item() for _, result in graphs] == [10, 11, 12, 13]
    del graph, graphs, owner, _
    assert eventually(lambda: reserved_when_emptied() < before + SIZE)


def test_a_capture_may_fork_and_record_streams():
    source = filled(SIZE, 1)
    side = torch.cuda.Stream()

    def fork():
        shared = source + 1
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            torch.cuda._sleep(20_000_000)
            late = shared * 3
        shared.record_stream(side)
        del shared
        early = source + 10
        torch.cuda.current_stream().wait_stream(side)
        return early + late

    graph, result = capture(fork)
    graph.replay()
    assert holds(result, 17)


def test_an_input_that_is_dropped_in_the_capture_stays_with_the_graph():
    inputs = [filled(SIZE, 4)]
    graph, result = capture(lambda: inputs.pop() + 1)
    later = [filled(SIZE, 9) for _ in range(4)]
    graph.replay()
    assert holds(result, 5)
    assert holds(later[0], 9)


def test_goes_on_after_running_out_of_memory_in_a_capture():
    source = filled(MiB, 1)

    def retry():
        with pytest.raises(torch.OutOfMemoryError):
            filled(1 << 40)
        return source + 1

    graph, result = capture(retry)
    graph.replay()
    assert holds(result, 2)


def test_goes_on_after_a_capture_fails(python):
    # In a process of its own, as PyTorch's random numbers do not recover.
    done = python("""
        import torch, millpond.torch
        millpond.torch.install()
        source = torch.ones(1 << 20, device="cuda")
        graph = torch.cuda.CUDAGraph()
        try:
            with torch.cuda.graph(graph):
                (source + 1).sum().item()
        except RuntimeError:
            print("refused")
        torch.cuda.set_stream(torch.cuda.default_stream())
        del graph
        torch.cuda.empty_cache()
        print((source + 2).max().item())
    """)
    assert done.stdout.split() == ["refused", "3.0"]
    assert "millpond" not in done.stderr


def test_a_captured_backward_pass_reuses_its_gradients():
    def backward():
        total = leaf = torch.ones(SIZE // 4, device="cuda", requires_grad=True)
        for _ in range(20):
            total = total * -1
        return torch.autograd.grad(total.sum(), leaf)[0]

    backward()
    before = reserved_when_emptied()
    graph, gradient = capture(backward)
    graph.replay()
    assert holds(gradient, 1)
    assert reserved_when_emptied() - before <= 6 * SIZE


def test_graphed_modules_train_as_plain_ones_do():
    torch.manual_seed(0)
    plain = [
        torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.Tanh()).cuda()
        for _ in range(2)
    ]
    samples = tuple(
        (torch.randn(32, 256, device="cuda", requires_grad=each),)
        for each in (False, True)
    )
    graphed = torch.cuda.make_graphed_callables(tuple(copy.deepcopy(plain)), samples)
    batches = torch.randn(5, 32, 256, device="cuda")
    for first, second in (plain, graphed):
        parameters = [*first.parameters(), *second.parameters()]
        for batch in batches:
            gradients = torch.autograd.grad(second(first(batch)).sum(), parameters)
            for parameter, gradient in zip(parameters, gradients, strict=True):
                parameter.data -= 0.001 * gradient
    torch.testing.assert_close(graphed[0][0].weight, plain[0][0].weight)


def test_a_mem_pool_counts_its_users_and_its_tensors_outlive_it():
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        assert pool.use_count() == 2
        tensor = filled(MiB, 7)
    assert pool.use_count() == 1
    del pool
    filled(MiB, 8)
    assert holds(tensor, 7)


def test_a_failed_capture_gives_its_memory_back(python):
    python("""
        import gc, time, pytest, torch, millpond.torch
        millpond.torch.install()
        ones = torch.ones(8, device="cuda")
        ones.sum().item()
        for _ in range(3):
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.stream(torch.cuda.Stream()):
                graph.capture_begin()
                torch.empty(512 << 20, dtype=torch.uint8, device="cuda")
                pytest.raises(RuntimeError, ones.sum().item)
                pytest.raises(RuntimeError, graph.capture_end)
        deadline = time.monotonic() + 5
        while torch.cuda.memory_reserved() > 64 << 20:
            assert time.monotonic() < deadline
            gc.collect()
            torch.cuda.empty_cache()
    """)
