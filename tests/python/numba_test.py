import ctypes

import numpy as np
import pytest

import millpond as mp

cuda = pytest.importorskip("numba.cuda")
mp.numba.install()

MiB = 1 << 20


def stall(stream):
    """Holds a stream for 0.1 s."""
    _, handle = stream.__cuda_stream__()
    launch = ctypes.CDLL("libcuda.so.1").cuLaunchHostFunc
    sleep = ctypes.CDLL(None).usleep
    assert launch(ctypes.c_void_p(handle), sleep, ctypes.c_void_p(100_000)) == 0


def test_arrays_and_their_views_hold_the_devices_memory(pool):
    array = cuda.to_device(np.arange(1000))
    view = array[10:20]
    del array
    assert pool.usage().live == 8000
    assert view.copy_to_host().tolist() == list(range(10, 20))
    del view
    assert pool.usage().live == 0


def test_arrays_sleep_by_tag(pool):
    with mp.tag("weights"):
        array = cuda.to_device(np.arange(1000))
    mp.sleep("weights")
    assert pool.usage().reserved == 0
    mp.wake("weights")
    assert array.copy_to_host().tolist() == list(range(1000))


@pytest.mark.parametrize("numbas_own_streams", [True, False])
def test_an_array_may_be_dropped_while_any_stream_reads_it(numbas_own_streams):
    foreign = [mp.Stream(non_blocking=True) for _ in range(2)]
    reader, writer = (
        cuda.stream() if numbas_own_streams else cuda.external_stream(stream.handle)
        for stream in foreign
    )
    result = cuda.device_array(3 * MiB, "u1")
    twos = cuda.to_device(np.full(result.size, 2, "u1"))
    with mp.scoped_resource("arena(4MiB)") as arena:
        source = cuda.to_device(np.full(result.size, 1, "u1"))
        cuda.synchronize()
        stall(reader)
        result.copy_to_device(source, stream=reader)
        del source
        assert arena.usage().live == 0
        cuda.device_array_like(twos).copy_to_device(twos, stream=writer)
        cuda.synchronize()
    assert (result.copy_to_host() == 1).all()


def test_cleanup_can_be_deferred(pool):
    with cuda.defer_cleanup():
        cuda.device_array(100, "u1")
        assert pool.usage().live == 100
    assert pool.usage().live == 0


def test_an_array_dropped_in_a_capture_leaves_it_whole(pool):
    driver, stream, graph = ctypes.CDLL("libcuda.so.1"), mp.Stream(), ctypes.c_void_p()
    handle, global_mode = ctypes.c_void_p(stream.handle), 0
    array = cuda.device_array(100, "u1")
    assert driver.cuStreamBeginCapture_v2(handle, global_mode) == 0
    del array
    assert driver.cuStreamEndCapture(handle, ctypes.byref(graph)) == 0
    driver.cuGraphDestroy(graph)
    cuda.device_array(1, "u1")
    assert pool.usage().live == 0


def test_resetting_the_context_frees_its_arrays_once(pool, reports):
    array = cuda.device_array(100, "u1")
    cuda.current_context().reset()
    assert pool.usage().live == 0
    later = cuda.device_array(100, "u1")
    del array
    assert pool.usage().live == later.size
    assert not reports


def test_out_of_memory_is_numbas_own():
    with mp.scoped_resource("pool(max=64MiB)"):
        with pytest.raises(cuda.cudadrv.driver.CudaAPIError, match="64MiB") as caught:
            cuda.device_array(128 * MiB, "u1")
        assert caught.value.code.name == "CUDA_ERROR_OUT_OF_MEMORY"
        assert cuda.device_array(MiB, "u1").size == MiB


def test_an_ipc_handle_needs_cudamalloc_memory(pool):
    with pytest.raises(RuntimeError, match=r"pool \| cuda"):
        cuda.device_array(100).get_ipc_handle()
    with mp.scoped_resource("pool | cuda"):
        assert cuda.device_array(100).get_ipc_handle() is not None


def test_a_device_buffer_is_an_array_on_numbas_streams():
    buffer = mp.DeviceBuffer.from_host(b"abc", cuda.stream())
    assert cuda.as_cuda_array(buffer).copy_to_host().tobytes() == b"abc"
    assert mp.DeviceBuffer(1, cuda.default_stream()).size == 1
    free, total = cuda.current_context().get_memory_info()
    assert 0 < free < total


def test_installing_again_does_nothing_and_too_late_says_what_to_do(python):
    cuda.current_context()
    mp.numba.install()
    done = python("""
        import millpond, numba.cuda
        numba.cuda.current_context()
        try:
            millpond.numba.install()
        except RuntimeError as error:
            print(error)
    """)
    assert "too late" in done.stdout
    assert "NUMBA_CUDA_MEMORY_MANAGER" in done.stdout
