"""Tensors that several streams or threads use."""

import gc
from concurrent.futures import ThreadPoolExecutor

import pytest
from torch_support import (
    EXAMPLES,
    PROGRAMS,
    MiB,
    filled,
    holds,
    output_of,
    reserved_when_emptied,
    stall,
    start_python,
    torch,
)

import millpond

SIZE = 64 * MiB


@pytest.fixture(autouse=True)
def new_pool():
    # Loading a kernel waits for the device, which would end a stall.
    stall()
    holds(filled(SIZE).clone(), 0)
    before = millpond.set_current_device_resource("pool")
    yield
    millpond.set_current_device_resource(before)
    millpond.torch.install()


def copy_late(tensor, stream):
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        copy = filled(SIZE)
        stall()
        return copy.copy_(tensor)


@pytest.mark.parametrize("shares", [True, False])
@pytest.mark.parametrize("recorded", [True, False])
def test_record_stream_holds_a_block_back(recorded, shares):
    millpond.torch.install(share_between_streams=shares)
    side = torch.cuda.Stream()
    tensor = filled(SIZE, 1)
    copy = copy_late(tensor, side)
    if recorded:
        tensor.record_stream(side)
    del tensor
    filled(SIZE, 2)
    torch.cuda.synchronize()
    assert holds(copy, 1 if recorded else 2)


def test_record_stream_covers_an_external_streams_work_up_to_the_free():
    owner = millpond.Stream(non_blocking=True)
    side = torch.cuda.ExternalStream(owner.handle)
    tensor = filled(SIZE, 1)
    tensor.record_stream(side)
    copy = copy_late(tensor, side)
    del tensor
    fresh = [filled(SIZE, 2) for _ in range(4)]
    torch.cuda.synchronize()
    assert holds(copy, 1)
    del copy, fresh
    assert reserved_when_emptied() == 0


def test_a_block_goes_only_to_the_stream_that_allocated_it():
    tensor = filled(SIZE, 1)
    address = tensor.data_ptr()
    copy = copy_late(tensor, torch.cuda.Stream())
    del tensor
    with torch.cuda.stream(torch.cuda.Stream()):
        others = [filled(SIZE, 2) for _ in range(4)]
    torch.cuda.synchronize()
    assert holds(copy, 1)
    assert address not in [each.data_ptr() for each in others]
    assert filled(SIZE).data_ptr() == address


def test_blocks_recorded_on_a_default_stream_that_is_never_idle_come_back():
    side = torch.cuda.Stream()
    earlier = torch.cuda.current_stream().record_event()
    for _ in range(40):
        with torch.cuda.stream(side):
            batch = filled(SIZE)
        batch.record_stream(torch.cuda.current_stream())
        torch.cuda._sleep(4_000_000)
        earlier.synchronize()
        earlier = torch.cuda.current_stream().record_event()
    assert millpond.current_device_resource().usage().reserved <= 8 * SIZE


def test_streams_that_take_turns_share_memory_if_asked_to():
    millpond.torch.install(share_between_streams=True)
    for _ in range(16):
        with torch.cuda.stream(torch.cuda.Stream()):
            filled(SIZE)
        torch.cuda.synchronize()
    assert millpond.current_device_resource().usage().reserved <= 3 * SIZE


def test_a_tensor_may_outlive_an_external_stream():
    cupy = pytest.importorskip("cupy")
    owner = cupy.cuda.Stream(non_blocking=True)
    with torch.cuda.stream(torch.cuda.ExternalStream(owner.ptr)):
        filled(SIZE, 1)
        tensor = filled(SIZE, 2)
    owner.synchronize()
    del owner
    assert holds(tensor, 2)
    del tensor
    assert reserved_when_emptied() == 0


def test_threads_keep_their_own_contents():
    def churn(number):
        with torch.cuda.stream(torch.cuda.Stream()):
            live = [filled(1, number)] * 8
            for step in range(500):
                live[step % 8] = filled(1 + step * 7919 % (4 * MiB), number)
            return all(holds(each, number) for each in live)

    before = torch.cuda.memory_allocated()
    with ThreadPoolExecutor(8) as threads:
        assert all(threads.map(churn, range(8)))
    assert torch.cuda.memory_allocated() == before


def test_threads_finish_while_a_callback_collects_garbage():
    collected = []

    def collect(size):
        collected.append(gc.collect())
        return True

    def make_garbage(number):
        for _ in range(4):
            cycle = [filled(8 * MiB, number)]
            cycle.append(cycle)

    pool = millpond.PoolResource(max=96 * MiB)
    millpond.set_current_device_resource(millpond.FailureCallbackAdaptor(pool, collect))
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(make_garbage, range(8), timeout=20))
    assert collected
    gc.collect()
    assert pool.usage().live == 0


def test_takes_turns_with_cupy_in_one_pool():
    cupy = pytest.importorskip("cupy")
    millpond.cupy.install()
    millpond.set_current_device_resource("pool(max=1GiB)")
    for turn in range(3):
        assert filled(800 * MiB, turn)[-1].item() == turn
        assert cupy.full(800 * MiB, turn + 1, cupy.uint8)[-1].item() == turn + 1
    assert 800 * MiB <= torch.cuda.max_memory_reserved() <= 1024 * MiB


@pytest.mark.parametrize("framework", ["torch", "cupy"])
def test_random_programs_give_the_frameworks_own_results(framework):
    pytest.importorskip(framework)
    runs = [
        start_python(PROGRAMS / "random_streams.py", framework, stack)
        for stack in ("native", "pool", "pool(max=320MiB)", "binning | pool | cuda")
    ]
    native, *ours = map(output_of, runs)
    assert "wrong: 0" in native
    assert ours == [native] * len(ours)


def test_the_example_in_the_manual_runs():
    pytest.importorskip("cupy")
    pytest.importorskip("numba.cuda")
    output_of(start_python(EXAMPLES / "frameworks.py"))
