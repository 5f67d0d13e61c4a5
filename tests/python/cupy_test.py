import contextlib
import gc
import inspect
import threading

import pytest

import millpond as mp

cupy = pytest.importorskip("cupy")

MiB = 1 << 20

stall = cupy.RawKernel(
    """extern "C" __global__ void stall() {
      for (long long start = clock64(); clock64() - start < 100000000;) {}
    }""",
    "stall",
)


@pytest.fixture(autouse=True)
def installed():
    mp.cupy.install()
    # Loading a kernel waits for the device, which would hide a race.
    stall((1,), (1,), ())
    assert (cupy.full(4, 1, "u1").copy() == 1).all()


def test_arrays_come_from_the_devices_resource(pool):
    values = cupy.arange(1000, dtype="f8")
    assert pool.usage().live == values.data.mem.size == 8192
    assert float(values.sum()) == 499500
    assert cupy.empty(0).size == 0
    del values
    assert pool.usage().live == 0


def test_any_array_can_back_a_texture(pool):
    texture, runtime = cupy.cuda.texture, cupy.cuda.runtime
    floats = texture.ChannelFormatDescriptor(
        32, 0, 0, 0, runtime.cudaChannelFormatKindFloat
    )
    arrays = [cupy.zeros(8, "f4") for _ in range(4)]
    for array in arrays:
        assert array.data.ptr % 512 == 0
        source = texture.ResourceDescriptor(
            runtime.cudaResourceTypeLinear, arr=array, chDesc=floats, sizeInBytes=32
        )
        assert texture.TextureObject(source, texture.TextureDescriptor()).ptr


def test_a_resource_that_returns_null_is_out_of_memory():
    empty = mp.CallbackResource(lambda *request: 0, lambda *block: None)
    with mp.scoped_resource(empty), pytest.raises(cupy.cuda.memory.OutOfMemoryError):
        cupy.empty(1)


@pytest.mark.filterwarnings("ignore:ExternalStream")
def test_an_array_may_outlive_an_external_stream():
    runtime = cupy.cuda.runtime
    result = cupy.zeros(48 * MiB, "u1")
    cupy.cuda.Device().synchronize()
    with mp.scoped_resource("arena(64MiB)"):
        handle = runtime.streamCreateWithFlags(runtime.streamNonBlocking)
        with cupy.cuda.ExternalStream(handle):
            source = cupy.full(result.size, 1, "u1")
            stall((1,), (1,), ())
            result[:] = source
        runtime.streamDestroy(handle)
        with cupy.cuda.Stream(non_blocking=True):  # likely to get the same handle
            del source
            cupy.full(result.size, 2, "u1")
        cupy.cuda.Device().synchronize()
    assert (result == 1).all()


def test_allocates_and_frees_on_the_stream_of_the_array(pool):
    seen = []

    def allocate(size, stream, alignment):
        seen.append(stream.handle)
        return pool.allocate(size, stream, alignment)

    def deallocate(ptr, size, stream, alignment):
        seen.append(stream.handle)
        pool.deallocate(ptr, size, stream, alignment)

    own = cupy.cuda.Stream()
    handles = {
        cupy.cuda.Stream.null: 1,
        cupy.cuda.Stream.ptds: 2,
        own: own.ptr,
    }
    with mp.scoped_resource(mp.CallbackResource(allocate, deallocate)):
        for stream, handle in handles.items():
            with stream:
                cupy.empty(10)
            assert seen == [handle, handle]
            seen.clear()


@pytest.mark.parametrize("made_on_the_stream_that_reads", [True, False])
def test_a_block_is_not_reused_while_its_last_user_is_behind(
    made_on_the_stream_that_reads,
):
    maker, reader, writer = (cupy.cuda.Stream(non_blocking=True) for _ in range(3))
    result = cupy.zeros(48 * MiB, "u1")
    with mp.scoped_resource("arena(64MiB)"):
        with reader if made_on_the_stream_that_reads else maker:
            source = cupy.full(result.size, 1, "u1")
        cupy.cuda.Device().synchronize()
        with reader:
            stall((1,), (1,), ())
            result[:] = source
            del source
        with writer:
            cupy.full(result.size, 2, "u1")
        cupy.cuda.Device().synchronize()
    assert (result == 1).all()


@pytest.mark.parametrize("shares", [True, False])
def test_a_stream_for_each_request_takes_bounded_memory(pool, shares):
    mp.cupy.install(share_between_streams=shares)
    for _ in range(200):
        with cupy.cuda.Stream(non_blocking=True) as stream:
            array = cupy.empty(32 * MiB, "u1")
        stream.synchronize()
    assert pool.usage().peak_reserved <= 512 * MiB
    del stream, array
    pool.trim()
    assert pool.usage().reserved == 0


def test_a_prefetching_loop_stays_flat(pool):
    side = cupy.cuda.Stream(non_blocking=True)
    for _ in range(200):
        with side:
            following = cupy.zeros(64 * MiB, "u1")
        side.synchronize()
        batch = following
        batch += 1
        cupy.cuda.Device().synchronize()
    assert pool.usage().peak_reserved <= 192 * MiB


def test_a_handled_error_keeps_nothing_alive():
    def job():
        return [cupy.empty(48 * MiB, "u1") for _ in range(2)]

    gc.disable()
    try:
        with mp.scoped_resource("pool(max=64MiB)") as pool:
            with contextlib.suppress(MemoryError):
                job()
            assert pool.usage().live == 0
    finally:
        gc.enable()


def test_the_default_pool_acts_on_the_resource(pool):
    theirs = cupy.get_default_memory_pool()
    before = theirs.used_bytes()
    array = cupy.empty(64 * MiB, "u1")
    assert theirs.used_bytes() == before + 64 * MiB
    del array
    assert theirs.total_bytes() - before == theirs.free_bytes() >= 64 * MiB
    theirs.free_all_blocks()
    assert pool.usage().reserved == 0


def test_the_limit_bounds_cupy_alone(pool):
    theirs = cupy.get_default_memory_pool()
    theirs.set_limit(size=theirs.used_bytes() + 256 * MiB)
    try:
        of_another_library = mp.DeviceBuffer(512 * MiB)
        for _ in range(4):
            with cupy.cuda.Stream(non_blocking=True):
                cupy.empty(200 * MiB, "u1")
            assert theirs.total_bytes() <= theirs.get_limit()
        with pytest.raises(cupy.cuda.memory.OutOfMemoryError, match="limit set to"):
            cupy.empty(257 * MiB, "u1")
        del of_another_library
    finally:
        theirs.set_limit(size=0)
    assert cupy.empty(257 * MiB, "u1").size == 257 * MiB


def test_a_cached_fft_plan_is_no_leak():
    with mp.testing.leak_check():
        cupy.fft.fft(cupy.ones(100_003, "c8"))


def test_a_graph_keeps_its_temporaries(pool):
    values = cupy.arange(1000)
    out = (values + 1) * 2
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        cupy.multiply(values + 1, 2, out=out)
        graph = stream.end_capture()
        bystanders = [cupy.zeros_like(values) for _ in range(4)]
        values += 1
        graph.launch()
        assert out.tolist() == list(range(4, 2004, 2))
        assert not any(array.get().any() for array in bystanders)


def test_out_of_memory_is_cupys_own_and_garbage_goes_first():
    with mp.scoped_resource("pool(max=64MiB)"):
        cycle = [cupy.empty(48 * MiB, "u1")]
        cycle.append(cycle)
        with pytest.raises(cupy.cuda.memory.OutOfMemoryError) as caught:
            cupy.empty(48 * MiB, "u1")
        assert "pool(max=64MiB)" in str(caught.value.__cause__)
        del cycle
        assert cupy.empty(48 * MiB, "u1").size == 48 * MiB


def test_threads_share_the_pool(pool):
    sums = []

    def work(number):
        with cupy.cuda.Stream(non_blocking=True):
            for _ in range(200):
                array = cupy.full(10_000, number, "u1")
            sums.append(int(array.get().sum()))

    threads = [threading.Thread(target=work, args=(n,)) for n in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    gc.collect()
    assert sorted(sums) == [n * 10_000 for n in range(8)]
    assert pool.usage().live == 0


def test_a_leak_names_the_python_line():
    with pytest.raises(mp.testing.CheckFailed) as caught, mp.testing.leak_check():
        _kept, line = cupy.empty(5), inspect.currentframe().f_lineno
    assert f"{__file__}:{line}" in str(caught.value)


@pytest.mark.parametrize("view_of", [cupy.asarray, cupy.from_dlpack])
def test_a_device_buffer_is_shared_in_order(view_of):
    with cupy.cuda.Stream(non_blocking=True) as producer:
        buffer = mp.DeviceBuffer.from_host(bytes(100), producer)
        first = cupy.asarray(buffer)
        stall((1,), (1,), ())
        first.fill(7)
    with cupy.cuda.Stream(non_blocking=True) as consumer:
        second = view_of(buffer)
        assert second.data.ptr == buffer.ptr
        assert second.tolist() == [7] * 100
        buffer.record_use(consumer)


@pytest.mark.parametrize("view_of", [cupy.asarray, cupy.from_dlpack])
@pytest.mark.parametrize("on_the_default_stream", [True, False])
def test_a_view_on_any_stream_holds_the_memory_back(view_of, on_the_default_stream):
    arena, owner = mp.ArenaResource(size=4 * MiB), mp.Stream(non_blocking=True)
    with cupy.cuda.Stream(null=on_the_default_stream, non_blocking=True):
        result = cupy.zeros(3 * MiB, "u1")
        view = view_of(mp.DeviceBuffer.from_host(b"1" * result.size, owner, arena))
        stall((1,), (1,), ())
        result[:] = view
        del view
        mp.DeviceBuffer.from_host(b"2" * result.size, owner, arena)
        assert (result == ord("1")).all()


def test_too_late_says_what_to_do():
    own_pool = mp.cupy._own_pool
    cupy.cuda.set_allocator(own_pool.malloc)
    early = cupy.empty(10)
    with pytest.raises(RuntimeError, match="too late.*before making any array"):
        mp.cupy.install()
    del early
    mp.cupy.install()
    assert own_pool.total_bytes() == 0


def test_installing_does_not_start_cuda(python):
    python("""
        import ctypes, millpond
        millpond.cupy.install()
        not_initialized, count = 3, ctypes.c_int()
        cuda = ctypes.CDLL("libcuda.so.1")
        assert cuda.cuDeviceGetCount(ctypes.byref(count)) == not_initialized
    """)


def test_arrays_sleep_by_tag(pool):
    with mp.tag("weights"):
        weights = cupy.full(MiB, 3, "u1")
    mp.sleep("weights")
    assert pool.usage().reserved == cupy.get_default_memory_pool().free_bytes() == 0
    with mp.tag("weights"), pytest.raises(RuntimeError, match="is asleep"):
        cupy.empty(1)
    mp.wake("weights")
    assert (weights == 3).all()


def test_pinned_arrays_take_their_own_size_once_asked():
    cupyx = pytest.importorskip("cupyx")
    mp.cupy.install(pinned=True)
    pinned = mp.default_pinned_resource()
    pinned.trim()
    host = cupyx.zeros_pinned(33 * MiB, "u1")
    assert pinned.usage().live == 33 * MiB <= pinned.usage().reserved < 40 * MiB
    cupy.full(33 * MiB, 4, "u1").get(out=host)
    assert (cupy.asarray(host.copy()) == 4).all()
    assert cupyx.empty_pinned(0).size == 0
    with pytest.raises(cupy.cuda.runtime.CUDARuntimeError, match="MemoryAllocation"):
        cupyx.empty_pinned(1 << 50, "u1")
    del host
    cupy.get_default_pinned_memory_pool().free_all_blocks()
    assert pinned.usage().live == 0

    mp.cupy.install()
    assert cupyx.empty_pinned(MiB).size and pinned.usage().live == 0
