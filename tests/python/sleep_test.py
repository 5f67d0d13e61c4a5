import threading

import pytest

import millpond as mp

MiB = 1 << 20


def test_a_tag_is_kept_while_another_is_discarded(pool):
    with mp.tag("weights"):
        weights = mp.DeviceBuffer.from_host(b"w" * MiB)
        with mp.tag("cache"):
            cache = mp.DeviceBuffer.from_host(b"c" * MiB)
    mp.sleep("weights")
    mp.sleep("cache", keep=False)
    usage = pool.usage()
    assert (usage.reserved, usage.asleep, usage.saved) == (0, 2 * MiB, MiB)
    assert f"saved={MiB}" in repr(usage)
    mp.wake()
    assert weights.tobytes() == b"w" * MiB
    assert cache.tobytes() == bytes(MiB)
    pool.trim()
    assert pool.usage().saved == 0


def test_a_tag_is_of_one_thread_and_ends_with_its_block():
    seen = []
    with pytest.raises(KeyError), mp.tag("weights"):
        other = threading.Thread(target=lambda: seen.append(mp.current_tag()))
        other.start()
        other.join()
        seen.append(mp.current_tag())
        raise KeyError
    assert [*seen, mp.current_tag()] == ["", "weights", ""]


def test_a_stack_sleeps_through_its_adaptors():
    stack = mp.StatisticsAdaptor(mp.TagAdaptor(mp.PoolResource(), "weights"))
    buffer = mp.DeviceBuffer.from_host(b"abc", resource=stack)
    stack.sleep("weights")
    assert stack.usage().reserved == 0
    with pytest.raises(RuntimeError, match=r'"weights" of .* is asleep'):
        mp.DeviceBuffer(1, resource=stack)
    stack.wake("weights")
    assert buffer.tobytes() == b"abc"


def test_each_refusal_has_its_error():
    with pytest.raises(ValueError, match='no tag "nothing"'):
        mp.sleep("nothing")
    with pytest.raises(RuntimeError, match="cannot sleep"):
        mp.CudaResource().sleep()
    with mp.scoped_resource("pool(max=8MiB)"):
        with mp.tag("weights"):
            weights = mp.DeviceBuffer.from_host(b"w" * 6 * MiB)
        mp.sleep("weights")
        other = mp.DeviceBuffer(6 * MiB)
        with pytest.raises(mp.OutOfMemoryError, match="stays asleep"):
            mp.wake()
        del other
        mp.wake()
        assert weights.tobytes() == b"w" * 6 * MiB


def test_the_hook_of_rmm_cuda_core_and_warp_follows_the_tag(pool):
    hook = mp._core.InstalledResource.of(mp.current_device())
    with mp.tag("weights"):
        block = hook.allocate(MiB, None)
    mp.sleep("weights")
    assert pool.usage().asleep == MiB
    hook.deallocate(block, None)
    mp.wake("weights")
    assert pool.usage().live == 0
