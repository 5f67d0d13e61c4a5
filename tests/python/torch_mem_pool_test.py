"""A `MemPool` with an allocator of its own, as vLLM, NCCL and symmetric memory make."""

import ctypes
import gc
import subprocess

import pytest
from torch_support import MiB, filled, holds, reserved_when_emptied, torch

import millpond

SOURCE = """
#include <cstddef>
extern "C" {
int cuMemAlloc_v2(void**, std::size_t);
int cuMemFree_v2(void*);
long live_bytes = 0;
void* take(std::size_t bytes, int, void*) {
  void* block = nullptr;
  if (cuMemAlloc_v2(&block, bytes) == 0) live_bytes += bytes;
  return block;
}
void give(void* block, std::size_t bytes, int, void*) {
  if (cuMemFree_v2(block) == 0) live_bytes -= bytes;
}
}
"""


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """An allocator, and its count of bytes."""
    library = str(tmp_path_factory.mktemp("allocator") / "own.so")
    build = ["c++", "-shared", "-fPIC", "-xc++", "-", "-o", library]
    subprocess.run(build, input=SOURCE, text=True, check=True)
    ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
    allocator = torch.cuda.memory.CUDAPluggableAllocator(library, "take", "give")
    return allocator, ctypes.c_long.in_dll(ctypes.CDLL(library), "live_bytes")


def test_its_tensors_come_from_that_allocator_and_go_back(own):
    allocator, taken = own
    reserved = reserved_when_emptied()
    allocated = torch.cuda.memory_allocated()
    live = millpond.current_device_resource().usage().live
    pool = torch.cuda.MemPool(allocator.allocator())
    with torch.cuda.use_mem_pool(pool):
        tensor = filled(32 * MiB, 4)
    assert taken.value == 32 * MiB
    assert millpond.current_device_resource().usage().live == live
    assert torch.cuda.memory_allocated() == allocated + 32 * MiB
    assert [each["address"] for each in pool.snapshot()] == [tensor.data_ptr()]
    tensor.record_stream(torch.cuda.Stream())
    assert holds(tensor + 1, 5)
    assert taken.value == 32 * MiB
    del tensor, pool
    assert reserved_when_emptied() == reserved
    assert taken.value == 0


def test_a_graph_can_be_captured_into_it(own):
    allocator, taken = own
    pool, graph = torch.cuda.MemPool(allocator.allocator()), torch.cuda.CUDAGraph()
    source = filled(8 * MiB, 1)
    holds(source + 1, 2)
    with torch.cuda.graph(graph, pool=pool.id):
        result = source + 1
    source.fill_(6)
    graph.replay()
    assert holds(result, 7)
    assert taken.value >= 8 * MiB
    del result, graph, pool
    gc.collect()
    torch.cuda.empty_cache()
    assert taken.value == 0


def test_symmetric_memory_works():
    from torch.distributed import _symmetric_memory as symmetric

    assert symmetric.empty(1024, device="cuda:0").fill_(1).sum().item() == 1024
