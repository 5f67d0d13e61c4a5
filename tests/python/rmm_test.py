import ctypes
import dataclasses
import threading
from ctypes import c_bool, c_size_t, c_void_p
from pathlib import Path

import pytest
from stalling import stall

import millpond as mp

rmm = pytest.importorskip("rmm")
streams = pytest.importorskip("rmm.pylibrmm.stream")

MiB = 1 << 20

needs_gpu = pytest.mark.skipif(
    mp.device_is_simulated(), reason="RMM's buffers call CUDA themselves"
)


@pytest.fixture
def resource():
    """RMM's resource of device 0, which is put back after the test."""
    mp.rmm.install()
    installed = rmm.mr.get_per_device_resource(0)
    yield installed
    rmm.mr.set_per_device_resource(0, installed)


@pytest.fixture
def library(resource, monkeypatch):
    """A C++ user of RMM. It is called with the GIL held."""
    monkeypatch.setenv("CXX", "g++")  # under Clang, it would have a table of its own
    source = Path(__file__).parent / "rmm_programs" / "library.cpp"
    path = dataclasses.replace(mp.rmm._plugin(), source=source).library()
    loaded = ctypes.PyDLL(str(path))
    loaded.allocate.argtypes = [c_size_t, c_size_t, c_bool]
    loaded.allocate.restype = c_void_p
    loaded.deallocate.argtypes = [c_void_p, c_size_t, c_size_t, c_bool]
    return loaded


@pytest.mark.parametrize("is_sync", [False, True])
def test_cpp_draws_on_the_pool_at_any_alignment(library, pool, is_sync):
    for alignment in (1, 16, 256, 4096):
        blocks = [library.allocate(100, alignment, is_sync) for _ in range(3)]
        assert [block % max(alignment, 256) for block in blocks] == [0] * 3
        assert pool.usage().live == 300
        for block in blocks:
            library.deallocate(block, 100, alignment, is_sync)
    assert pool.usage().live == 0


def test_cpp_threads_need_no_gil(library):
    with mp.scoped_resource("statistics | pool") as stack:
        library.churn_on_threads(4, 500)
    count = mp.find_layer(stack, mp.StatisticsAdaptor).statistics().count
    assert (count.total, count.current) == (2000, 0)


@pytest.mark.parametrize("is_sync", [False, True])
def test_cpp_catches_rmms_own_error(library, is_sync):
    with mp.scoped_resource("pool(max=8MiB)"):
        assert library.allocate(16 * MiB, 256, is_sync) is None
        assert library.allocate(2**64 - 1, 256, is_sync) is None


def test_a_failure_callback_spills_as_cudf_does(resource):
    def spill(size):
        if not spillable:
            return False
        spilling.deallocate(spillable.pop(), 24 * MiB)
        return True

    spilling = rmm.mr.FailureCallbackResourceAdaptor(resource, spill)
    with mp.scoped_resource("pool(max=64MiB)") as capped:
        spillable = [spilling.allocate(24 * MiB) for _ in range(2)]
        block = spilling.allocate(32 * MiB)
        assert len(spillable) == 1
        with pytest.raises(MemoryError, match=r"out_of_memory.*pool\(max=64MiB\)"):
            spilling.allocate(48 * MiB)
        spilling.deallocate(block, 32 * MiB)
        assert capped.usage().live == 0


def test_a_block_goes_back_to_the_resource_that_it_came_from(resource, reports):
    with mp.scoped_resource("pool") as first:
        early = resource.allocate(1000)
    with mp.scoped_resource("tracking | pool"):
        kept_alive_by_its_block = resource.allocate(500)
    with mp.scoped_resource("pool") as second:
        late = resource.allocate(2000)
        assert (first.usage().live, second.usage().live) == (1000, 2000)
        resource.deallocate(early, 1000)
    resource.deallocate(late, 2000)
    resource.deallocate(kept_alive_by_its_block, 500)
    assert (first.usage().live, second.usage().live, reports) == (0, 0, [])


def test_calls_that_rmms_own_resources_accept(resource, pool, reports):
    assert resource.allocate(0) == 0
    resource.deallocate(0, 0)
    resource.deallocate(0, 100)
    resource.deallocate(resource.allocate(1000), 1024)
    assert (pool.usage().live, reports) == (0, [])


def test_a_second_free_leaves_the_next_owner_alone(resource, pool, reports):
    block = resource.allocate(1000)
    resource.deallocate(block, 1000)
    next_owner = mp.DeviceBuffer(1000)
    assert next_owner.ptr == block
    resource.deallocate(block, 1000)
    assert pool.usage().live == 1000
    [(_, message)] = reports
    assert "freed already" in message


def test_a_second_call_keeps_what_was_built_on_the_first(resource, pool):
    counted = rmm.mr.StatisticsResourceAdaptor(resource)
    rmm.mr.set_per_device_resource(0, counted)
    mp.rmm.install()
    assert rmm.mr.get_per_device_resource(0) is counted
    counted.deallocate(counted.allocate(1000), 1000)
    assert counted.allocation_counts.peak_bytes == pool.usage().peak_live == 1000


def test_replacing_cudfs_spilling_is_not_silent(resource):
    own = rmm.mr.CudaMemoryResource()
    spilling = rmm.mr.FailureCallbackResourceAdaptor(own, lambda size: False)
    rmm.mr.set_per_device_resource(0, spilling)
    with pytest.warns(RuntimeWarning, match="before importing cuDF"):
        mp.rmm.install()
    assert isinstance(rmm.mr.get_per_device_resource(0), mp.rmm.MemoryResource)


def test_every_device_has_its_own(python):
    python("""
        import millpond, rmm
        millpond.select_device("simulated(count=2)")
        millpond.rmm.install()
        rmm.mr.get_per_device_resource(1).allocate(1000)
        assert [millpond.per_device_resource(d).usage().live for d in (0, 1)] == [0, 1000]
    """)
    with pytest.raises(ValueError, match="no device 99"):
        mp.rmm.MemoryResource(99)


def test_exits_quietly_with_blocks_alive(library, python):
    done = python(f"""
        import ctypes, millpond, rmm
        millpond.rmm.install()
        ctypes.CDLL({library._name!r}).hold_until_exit(ctypes.c_size_t(1000))
        assert millpond.current_device_resource().usage().live == 1000
        if not millpond.device_is_simulated():
            kept = rmm.DeviceBuffer(size=1000, stream=rmm.pylibrmm.stream.Stream())
            cycle = [rmm.DeviceBuffer(size=1000)]
            cycle.append(cycle)
    """)
    assert done.stderr == ""


def test_a_forked_child_frees_quietly(python):
    done = python("""
        import os, millpond, rmm
        millpond.rmm.install()
        resource = rmm.mr.get_per_device_resource(0)
        blocks = [resource.allocate(64) for _ in range(30)]
        if os.fork() == 0:
            for block in blocks:
                resource.deallocate(block, 64)
            os._exit(0)
        assert os.wait()[1] == 0
    """)
    assert "millpond" not in done.stderr


@needs_gpu
def test_buffers_hold_their_bytes_and_resize(resource, pool):
    buffer = rmm.DeviceBuffer.to_device(b"millpond")
    assert pool.usage().live == 8
    buffer.resize(MiB)
    assert buffer.copy().tobytes()[:8] == b"millpond"
    assert rmm.DeviceBuffer(size=0).ptr == 0
    del buffer
    assert pool.usage().live == 0


@needs_gpu
def test_reinitialize_takes_over_until_the_next_install(resource, pool):
    early = rmm.DeviceBuffer(size=100)
    rmm.reinitialize()
    theirs = rmm.DeviceBuffer(size=200)
    mp.rmm.install()
    late = rmm.DeviceBuffer(size=400)
    assert pool.usage().live == 500
    del early, theirs, late
    assert pool.usage().live == 0


@needs_gpu
def test_rmms_own_pool_can_stand_on_it(resource, pool):
    theirs = rmm.mr.PoolMemoryResource(resource, MiB)
    buffer = rmm.DeviceBuffer(size=4 * MiB, mr=theirs)
    assert pool.usage().live == theirs.pool_size()
    del buffer, theirs
    assert pool.usage().live == 0


def new_stream(blocking):
    flags = streams.CudaStreamFlags
    return streams.Stream(flags=flags.SYNC_DEFAULT if blocking else flags.NON_BLOCKING)


def filled(value, stream):
    """Takes more than half of the pool in `one_block`."""
    buffer = rmm.DeviceBuffer(size=24 * MiB, stream=stream)
    _, handle = stream.__cuda_stream__()
    runtime().memsetAsync(buffer.ptr, value, buffer.size, handle)
    return buffer


def holds(buffer, value):
    runtime().deviceSynchronize()
    return set(buffer.tobytes()) == {value}


def runtime():
    return pytest.importorskip("cupy").cuda.runtime


@pytest.fixture
def one_block(resource):
    """A pool with room for one block, warmed up so that no call waits for the device."""
    stall(streams.DEFAULT_STREAM)
    with mp.scoped_resource("pool(max=32MiB)"):
        assert holds(filled(0, streams.DEFAULT_STREAM), 0)
        yield


@needs_gpu
@pytest.mark.parametrize("name", ["new", "DEFAULT_STREAM", "PER_THREAD_DEFAULT_STREAM"])
def test_a_block_with_work_pending_is_not_given_to_another_stream(one_block, name):
    first = getattr(streams, name, None) or new_stream(blocking=False)
    second = new_stream(blocking=False)
    for _ in range(3):
        stall(first)
        filled(1, first)
        assert holds(filled(2, second), 2)


@needs_gpu
def test_a_free_on_the_default_stream_orders_the_blocking_streams(resource):
    def fill(buffer, value, stream):
        runtime().memsetAsync(buffer.ptr, value, 256, stream.__cuda_stream__()[1])

    first, second = new_stream(blocking=True), new_stream(blocking=True)
    stall(first)
    with mp.scoped_resource("pool"):
        shared = rmm.DeviceBuffer(size=256)
        for _ in range(500):  # a stream's first frees are all fenced
            rmm.DeviceBuffer(size=256)
        for _ in range(5):
            unrelated = rmm.DeviceBuffer(size=256)
            stall(first)
            fill(shared, 1, first)
            del unrelated
            fill(shared, 2, second)
            assert holds(shared, 2)


@needs_gpu
def test_a_buffer_may_be_dropped_on_a_thread_with_another_default_stream(one_block):
    def fill():
        stall(per_thread)
        made.append(filled(1, per_thread))
        is_made.set()
        may_end.wait()

    per_thread = streams.PER_THREAD_DEFAULT_STREAM
    made, is_made, may_end = [], threading.Event(), threading.Event()
    threading.Thread(target=fill, daemon=True).start()
    assert is_made.wait(30)
    made.clear()
    assert holds(filled(2, per_thread), 2)
    may_end.set()
