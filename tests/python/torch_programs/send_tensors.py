"""Sends CUDA tensors to a child, which reads them and writes to them."""

import ctypes
import sys
import time

import torch

import millpond.torch

SIZES = [100, 50 << 20]


def receive(inbox, outbox, installs):
    if installs:
        millpond.torch.install()
    address = 0
    while (tensor := inbox.get(timeout=60)) is not None:
        if isinstance(tensor, str):
            if tensor == "empty the cache":
                torch.cuda.empty_cache()
            outbox.send(is_mapped(address))
            continue
        address = tensor.data_ptr()
        outbox.send((torch.cuda.get_allocator_backend(), tensor.sum().item()))
        tensor.add_(1)
        torch.cuda.synchronize()
        del tensor
        outbox.send("dropped")


def check_that_the_child_lets_go(to_child, from_child):
    """It keeps a block mapped from one sending to the next, but not past its free."""
    tensor = torch.zeros(64 << 20, dtype=torch.uint8, device="cuda")
    for turn in range(3):
        to_child.put(tensor)
        assert from_child.recv() == ("millpond", turn * tensor.numel())
        assert from_child.recv() == "dropped"
    assert mapped_in_child(to_child, from_child)
    del tensor
    torch.cuda.ipc_collect()
    deadline = time.monotonic() + 5
    while mapped_in_child(to_child, from_child):
        assert time.monotonic() < deadline


def check_sleep_waits_for_the_child(to_child, from_child):
    with millpond.tag("weights"):
        tensor = torch.ones(100, dtype=torch.uint8, device="cuda")
    to_child.put(tensor)
    assert [from_child.recv(), from_child.recv()] == [("millpond", 100), "dropped"]
    try:
        millpond.sleep("weights")
    except RuntimeError as error:
        assert "another process has mapped" in str(error)
    else:
        raise AssertionError("it slept while the child had it mapped")
    to_child.put("empty the cache")
    assert not from_child.recv()
    millpond.sleep("weights")
    millpond.wake("weights")
    assert tensor.sum().item() == 200


def mapped_in_child(to_child, from_child):
    to_child.put("is the last one mapped?")
    return from_child.recv()


def is_mapped(address):
    memory_type, found = 2, ctypes.c_uint()
    driver = ctypes.CDLL("libcuda.so.1")
    pointer = ctypes.c_uint64(address)
    return driver.cuPointerGetAttribute(ctypes.byref(found), memory_type, pointer) == 0


def main():
    is_plain = "--plain-sender" in sys.argv
    context = torch.multiprocessing.get_context("spawn")
    to_child = context.Queue()
    from_child, to_parent = context.Pipe(duplex=False)
    child = context.Process(
        target=receive, args=(to_child, to_parent, is_plain), daemon=True
    )
    child.start()
    to_parent.close()
    if not is_plain:
        millpond.torch.install()

    for size in SIZES:
        neighbour = torch.zeros(size, dtype=torch.uint8, device="cuda")
        tensor = torch.full((size,), 3, dtype=torch.uint8, device="cuda")
        to_child.put(tensor[10:])
        assert from_child.recv() == ("millpond", 3 * (size - 10))
        assert from_child.recv() == "dropped"
        assert tensor.sum().item() == 4 * size - 10
        assert not neighbour.any()
    if not is_plain:
        check_that_the_child_lets_go(to_child, from_child)
        if millpond.current_device_resource().describe() == "pool | virtual":
            check_sleep_waits_for_the_child(to_child, from_child)
    to_child.put(None)
    child.join()
    assert child.exitcode == 0
    del tensor, neighbour
    torch.cuda.ipc_collect()
    assert torch.cuda.memory_allocated() == 0
    print("shared both ways")


if __name__ == "__main__":
    main()
