import copy
import ctypes
import pickle
import weakref

import numpy as np
import pytest

import millpond as mp


class ForeignStream:
    def __init__(self, answer):
        self.answer = answer

    def __cuda_stream__(self):
        return self.answer


@pytest.mark.parametrize("count", [0, 1, 3_000_000])
@pytest.mark.parametrize("make_stream", [mp.Stream, mp.Stream.per_thread, lambda: None])
def test_copies_to_and_from_the_host(count, make_stream):
    values = np.arange(count, dtype=np.int32)
    buffer = mp.DeviceBuffer.from_host(values, make_stream())
    assert len(buffer) == buffer.size == values.nbytes
    assert buffer.tobytes() == values.tobytes()
    buffer.copy_from_host(values + 1)
    out = np.empty_like(values)
    buffer.copy_to_host(out)
    assert np.array_equal(out, values + 1)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda b: b.copy_from_host(b"12345"), ValueError, "5 bytes, and the buffer 4"),
        (lambda b: b.copy_to_host(bytearray(3)), ValueError, "3 bytes"),
        (lambda b: b.copy_to_host(b"1234"), BufferError, "writable"),
        (lambda b: b.copy_from_host(np.zeros(8, "u1")[::2]), ValueError, "contiguous"),
        (lambda b: b.copy_from_host("text"), TypeError, "bytes-like"),
        (lambda b: b.__dlpack__(dl_device=(1, 0)), BufferError, "own device"),
        (lambda b: mp.DeviceBuffer(-1), ValueError, "negative"),
        (lambda b: mp.DeviceBuffer(1 << 60), mp.OutOfMemoryError, "requested"),
        (lambda b: mp.DeviceBuffer(1, 7), TypeError, "__cuda_stream__ method"),
        (lambda b: mp.DeviceBuffer(1, ForeignStream((1, 0))), TypeError, r"\(1, 0\)"),
        (lambda b: mp.DeviceBuffer(1, None, mp.HostResource()), ValueError, "reach"),
    ],
)
def test_bad_input_names_its_cause_and_loses_nothing(call, error, words):
    buffer = mp.DeviceBuffer.from_host(b"abcd")
    with pytest.raises(error, match=words):
        call(buffer)
    assert buffer.tobytes() == b"abcd"


@pytest.mark.parametrize("data", [b"", b"some bytes"])
@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickles(data, protocol):
    pickled = pickle.dumps(mp.DeviceBuffer.from_host(data, mp.Stream()), protocol)
    assert pickle.loads(pickled).tobytes() == data


@pytest.mark.parametrize("duplicate", [mp.DeviceBuffer.copy, copy.copy, copy.deepcopy])
def test_a_copy_is_independent(duplicate):
    first = mp.DeviceBuffer.from_host(b"one", mp.Stream(), mp.PoolResource())
    second = duplicate(first)
    first.copy_from_host(b"two")
    assert second.tobytes() == b"one"
    assert second.resource == first.resource
    assert second.stream is first.stream


def test_keeps_another_librarys_stream_alive():
    ours = mp.Stream(non_blocking=True)
    theirs = ForeignStream(ours.__cuda_stream__())
    alive = weakref.ref(theirs)
    buffer = mp.DeviceBuffer(16, theirs)
    del theirs
    assert buffer.stream is alive()
    assert buffer.__cuda_array_interface__["stream"] == ours.handle
    del buffer
    assert alive() is None


def test_cuda_array_interface():
    buffer = mp.DeviceBuffer(10)
    assert buffer.__cuda_array_interface__ == {
        "version": 3,
        "shape": (10,),
        "strides": None,
        "typestr": "|u1",
        "data": (buffer.ptr, False),
        "stream": 1,
    }


@pytest.mark.parametrize("protocol", [None, "__cuda_array_interface__", "__dlpack__"])
def test_only_a_shared_buffer_is_freed_behind_other_streams(pool, protocol):
    freed_on = []

    def deallocate(ptr, size, stream, alignment):
        freed_on.append(stream.handle)
        pool.deallocate(ptr, size, stream, alignment)

    own = mp.Stream()
    buffer = mp.DeviceBuffer(10, own, mp.CallbackResource(pool.allocate, deallocate))
    if protocol == "__dlpack__":
        buffer.__dlpack__()
    elif protocol:
        getattr(buffer, protocol)
    del buffer
    assert [handle == own.handle for handle in freed_on] == [protocol is None]


def address_in(capsule):
    pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return ctypes.c_void_p.from_address(pointer_in(capsule, b"dltensor")).value


def test_a_dlpack_capsule_keeps_the_memory(pool):
    buffer = mp.DeviceBuffer(100, mp.Stream())
    assert buffer.__dlpack_device__() == (2, 0)
    assert "dltensor_versioned" in repr(buffer.__dlpack__(max_version=(1, 0)))
    assert address_in(buffer.__dlpack__(copy=True)) != buffer.ptr
    capsule = buffer.__dlpack__(stream=-1)
    assert address_in(capsule) == buffer.ptr
    del buffer
    assert pool.usage().live == 100
    del capsule
    assert pool.usage().live == 0
