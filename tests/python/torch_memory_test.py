"""PyTorch's statistics, limits and errors."""

import pytest
from torch_support import MiB, filled, holds, reserved_when_emptied, torch

import millpond


@pytest.fixture
def cap():
    """Sets the memory fraction so that so many more bytes can be reserved."""

    def leave(room):
        most = reserved_when_emptied() + room
        torch.cuda.set_per_process_memory_fraction(most / torch.cuda.mem_get_info()[1])
        return most

    yield leave
    torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.fixture
def use_resource():
    before = millpond.current_device_resource()
    yield millpond.set_current_device_resource
    millpond.set_current_device_resource(before)


def test_tensors_come_from_the_resource_of_the_device():
    resource = millpond.current_device_resource()
    before = resource.usage().live
    tensor = filled(3 * MiB)
    assert torch.cuda.get_allocator_backend() == "millpond"
    assert resource.usage().live == before + 3 * MiB
    del tensor
    assert resource.usage().live == before


@pytest.mark.parametrize("stack", ["cuda", "async", "arena(256MiB)", "guard | pool"])
def test_a_tensor_goes_back_to_the_resource_that_it_came_from(use_resource, stack):
    earlier = filled(MiB, 1)
    resource = millpond.make_resource(stack)
    use_resource(resource)
    later = filled(2 * MiB, 2)
    del earlier
    assert resource.usage().live >= 2 * MiB
    assert torch.cuda.max_memory_reserved() >= 2 * MiB
    side = torch.cuda.Stream()
    later.record_stream(side)
    assert holds(later, 2)
    del later
    torch.cuda.empty_cache()
    assert resource.usage().live == 0


def test_sizes_and_addresses_are_multiples_of_512():
    before = torch.cuda.memory_allocated()
    tensors = [filled(size) for size in (0, 1, 256, 513)]
    assert torch.cuda.memory_allocated() == before + 512 + 512 + 1024
    assert [each.data_ptr() % 512 for each in tensors] == [0] * 4


def test_the_peaks_are_exact_and_can_be_reset():
    filled(512 * MiB)
    reserved = reserved_when_emptied()
    allocated = torch.cuda.memory_allocated()
    assert torch.cuda.max_memory_reserved() >= 512 * MiB
    torch.cuda.reset_peak_memory_stats()
    assert torch.cuda.max_memory_allocated() == allocated
    assert torch.cuda.max_memory_reserved() == reserved

    filled(64 * MiB)
    with torch.cuda.stream(torch.cuda.Stream()):
        filled(32 * MiB)
    assert torch.cuda.memory_allocated() == allocated
    assert torch.cuda.max_memory_allocated() == allocated + 64 * MiB
    assert torch.accelerator.max_memory_allocated() == allocated + 64 * MiB
    assert 64 * MiB <= torch.cuda.max_memory_reserved() <= reserved + 128 * MiB


def test_the_totals_can_be_reset():
    torch.cuda.reset_accumulated_memory_stats()
    filled(1000)
    kept = filled(24)
    stats = torch.cuda.memory_stats()
    assert stats["allocation.all.allocated"] == 2
    assert stats["requested_bytes.all.allocated"] == 1000 + kept.numel()
    assert stats["allocated_bytes.all.freed"] == 1024
    assert "Allocated memory" in torch.cuda.memory_summary()


def test_empty_cache_gives_memory_back():
    before = reserved_when_emptied()
    filled(1024 * MiB)
    assert torch.cuda.memory_reserved() >= 1024 * MiB
    assert reserved_when_emptied() == before


def test_the_fraction_bounds_reserved_memory(cap):
    most = cap(512 * MiB)
    torch.cuda.reset_peak_memory_stats()
    for size in (100, 200, 300, 400, 480):
        with torch.cuda.stream(torch.cuda.Stream()):
            filled(size * MiB)
    with pytest.raises(torch.OutOfMemoryError):
        filled(most + MiB)
    assert torch.cuda.max_memory_reserved() <= most
    assert 0 < torch.cuda.get_per_process_memory_fraction() < 1

    torch.cuda.set_per_process_memory_fraction(1.0)
    assert holds(filled(most + MiB, 3), 3)


def test_the_fraction_follows_a_new_resource(cap, use_resource):
    most = cap(64 * MiB)
    use_resource("pool")
    with pytest.raises(torch.OutOfMemoryError):
        filled(most + MiB)


def test_the_fraction_needs_a_pool(use_resource):
    use_resource("cuda")
    with pytest.raises(RuntimeError, match="limiting"):
        torch.cuda.set_per_process_memory_fraction(0.5)
    assert torch.cuda.get_per_process_memory_fraction() == 1


@pytest.mark.parametrize("size", [torch.cuda.mem_get_info()[1] + 1, 1 << 62])
def test_goes_on_after_running_out_of_memory(size):
    kept = filled(MiB, 5)
    before = torch.cuda.memory_stats()
    with pytest.raises(torch.OutOfMemoryError, match=r"CUDA out of memory\. .*pool"):
        filled(size)
    after = torch.cuda.memory_stats()
    assert after["num_ooms"] == before["num_ooms"] + 1
    assert after["allocated_bytes.all.current"] == before["allocated_bytes.all.current"]
    assert holds(kept + 1, 6)


def test_pytorchs_own_settings_and_hooks_apply(python, monkeypatch):
    monkeypatch.setenv("PYTORCH_ALLOC_CONF", "per_process_memory_fraction:0.01")
    python("""
        import pytest, torch, millpond.torch
        from torch.cuda import _gpu_trace
        millpond.torch.install()
        torch._C._activate_gpu_trace()
        made, freed, limits = [], [], []
        _gpu_trace.register_callback_for_memory_allocation(made.append)
        _gpu_trace.register_callback_for_memory_deallocation(freed.append)
        address = torch.empty(1, device="cuda").data_ptr()
        assert made == freed == [address]

        allowed = int(0.01 * torch.cuda.mem_get_info()[1])
        torch._C._cuda_attach_out_of_memory_observer(lambda *facts: limits.append(facts[2]))
        with pytest.raises(torch.OutOfMemoryError):
            torch.empty(2 * allowed, dtype=torch.uint8, device="cuda")
        assert limits == [allowed]
    """)


def test_a_sent_tensor_is_collected_before_the_pool_grows():
    before = torch.cuda.memory_allocated()
    _, _, _, _, counter, offset, _, _ = filled(8 * MiB).untyped_storage()._share_cuda_()
    assert torch.cuda.memory_allocated() == before + 8 * MiB
    torch.UntypedStorage._release_ipc_counter_cuda(
        counter, offset
    )  # as a receiver does
    filled(8 * MiB)
    assert torch.cuda.memory_allocated() == before


@pytest.mark.parametrize("room", [None, 96 * MiB])
def test_cudnn_benchmark_finds_a_plan(cap, room):
    convolution = torch.nn.Conv2d(32, 32, 3 if room else 5).double()
    images = torch.randn(4, 32, 48, 48, dtype=torch.double)
    convolution(images).square().sum().backward()
    expected = convolution.weight.grad.clone()
    convolution.zero_grad()
    if room:
        cap(room)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        convolution.cuda()(images.cuda()).square().sum().backward()
    torch.testing.assert_close(convolution.weight.grad.cpu(), expected)


def test_raw_allocations_are_counted_and_checked():
    before = torch.cuda.memory_allocated()
    address = torch.cuda.caching_allocator_alloc(MiB, stream=torch.cuda.Stream())
    assert torch.cuda.memory_allocated() == before + MiB
    torch.cuda.caching_allocator_delete(address)
    assert torch.cuda.memory_allocated() == before


def test_a_lazy_clone_gets_its_own_memory():
    original = filled(MiB, 1)
    clone = original._lazy_clone().add_(1)
    assert holds(original, 1)
    assert holds(clone, 2)


def test_the_profiler_sees_allocations():
    cpu = torch.profiler.ProfilerActivity.CPU
    with torch.profiler.profile(activities=[cpu], profile_memory=True) as profile:
        filled(7 * MiB)
    assert 7 * MiB in [each.self_device_memory_usage for each in profile.events()]


def test_small_and_large_blocks_and_retries_are_counted(cap):
    cap(128 * MiB)
    before = torch.cuda.memory_stats()
    small = filled(MiB)
    for _ in range(2):
        with torch.cuda.stream(torch.cuda.Stream()):
            filled(100 * MiB)
    after = torch.cuda.memory_stats()
    change = {key: after[key] - before[key] for key in before}
    assert change["allocated_bytes.small_pool.current"] == small.numel()
    assert change["allocated_bytes.large_pool.freed"] == 200 * MiB
    assert change["num_alloc_retries"] >= 1


def test_reserved_less_allocated_is_what_could_be_reused():
    before = reserved_when_emptied()
    of_another_library = millpond.DeviceBuffer(512 * MiB)
    assert torch.cuda.memory_reserved() < before + 64 * MiB
    del of_another_library
    assert torch.cuda.memory_reserved() >= 512 * MiB


def test_caching_can_be_turned_off():
    live = millpond.current_device_resource().usage().live
    torch.cuda.caching_allocator_enable(False)
    try:
        uncached = filled(8 * MiB, 3)
        assert millpond.current_device_resource().usage().live == live
    finally:
        torch.cuda.caching_allocator_enable(True)
    assert holds(uncached, 3)
