import threading

import pytest
from stalling import stall

import millpond as mp

core = pytest.importorskip("cuda.core", minversion="1.3")
cupy = pytest.importorskip("cupy")

MiB = 1 << 20


@pytest.fixture
def device():
    mp.cuda_core.install()
    device = core.Device(0)
    device.set_current()
    stall(device.default_stream)
    return device


def holds(buffer, value):
    cupy.cuda.runtime.deviceSynchronize()
    return bool((cupy.from_dlpack(buffer).view("u1").get() == value).all())


def test_buffers_come_from_the_devices_resource(device, pool, reports):
    stream = device.create_stream()
    buffer = device.allocate(1000, stream=stream)
    assert (pool.usage().live, buffer.size, buffer.device_id) == (1000, 1000, 0)
    assert buffer.is_device_accessible and not buffer.is_host_accessible
    buffer.fill(7, stream=stream)
    assert holds(buffer, 7)
    device.allocate(0, stream=stream).close()
    device.allocate(64, stream=device.default_stream).close(stream)
    del stream  # the buffer keeps it
    with mp.scoped_resource("pool"):
        del buffer
    assert (pool.usage().live, reports) == (0, [])


@pytest.mark.parametrize("closed_on_its_own_stream", [True, False])
def test_a_free_follows_the_work_on_its_stream(device, closed_on_its_own_stream):
    first, second = device.create_stream(), device.create_stream()
    with mp.scoped_resource("pool(max=32MiB)"):  # room for one block
        own = first if closed_on_its_own_stream else second
        buffer = device.allocate(24 * MiB, stream=own)
        own.sync()
        stall(first)
        buffer.fill(1, stream=first)
        buffer.close(None if closed_on_its_own_stream else first)
        buffer = device.allocate(24 * MiB, stream=second)
        buffer.fill(2, stream=second)
        assert holds(buffer, 2)


def test_a_graph_keeps_its_temporaries(device, pool):
    stream = device.create_stream()
    result = device.allocate(MiB, stream=stream)
    stream.sync()
    builder = device.create_graph_builder().begin_building()
    with device.allocate(MiB, stream=builder) as temporary:
        temporary.fill(5, stream=builder)
        temporary.copy_to(result, stream=builder)
    graph = builder.end_building().complete()
    later = device.allocate(MiB, stream=builder.stream)
    later.fill(9, stream=builder.stream)
    builder.stream.sync()
    graph.launch(stream)
    assert holds(result, 5) and holds(later, 9)


def test_errors_are_cuda_cores_own(device):
    with mp.scoped_resource("pool(max=8MiB)"):
        with pytest.raises(core.CUDAOutOfMemoryError, match="max=8MiB"):
            device.allocate(16 * MiB, stream=device.default_stream)
        with pytest.raises(TypeError, match="stream"):
            device.memory_resource.allocate(64, stream=None)


def test_another_thread_installs_for_itself(device, pool):
    def allocate():
        mp.cuda_core.install()
        own = core.Device(0)
        own.set_current()
        made.append(own.allocate(1000, stream=own.create_stream()))

    made = []
    thread = threading.Thread(target=allocate)
    thread.start()
    thread.join()
    assert pool.usage().live == 1000
    made.clear()
    assert pool.usage().live == 0


def test_exits_quietly_with_a_buffer_alive(python):
    done = python("""
        import cuda.core, millpond
        millpond.cuda_core.install()
        device = cuda.core.Device(0)
        device.set_current()
        kept = device.allocate(1000, stream=device.create_stream())
    """)
    assert done.stderr == ""
