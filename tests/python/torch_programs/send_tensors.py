"""Sends CUDA tensors to a child, which reads them and writes to them."""

import sys

import torch

import millpond.torch

SIZES = [100, 50 << 20]


def receive(inbox, outbox, installs):
    if installs:
        millpond.torch.install()
    while (tensor := inbox.get(timeout=60)) is not None:
        outbox.send((torch.cuda.get_allocator_backend(), tensor.sum().item()))
        tensor.add_(1)
        torch.cuda.synchronize()
        del tensor
        outbox.send("dropped")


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
    to_child.put(None)
    child.join()
    assert child.exitcode == 0
    del tensor, neighbour
    torch.cuda.ipc_collect()
    assert torch.cuda.memory_allocated() == 0
    print("shared both ways")


if __name__ == "__main__":
    main()
