"""DataLoader workers, and tensors sent between processes."""

import gc

import pytest
from torch_support import PROGRAMS, filled, holds, output_of, start_python, torch


class Squares(torch.utils.data.Dataset):
    """Its workers drop a CUDA tensor that they inherit, as a collector might."""

    def __init__(self):
        self.inherited = filled(1000, 7)

    def __len__(self):
        return 64

    def __getitem__(self, index):
        self.inherited = None
        return torch.full((100,), index * index)


def test_a_data_loader_with_forked_workers(capfd):
    squares = Squares()
    loader = torch.utils.data.DataLoader(
        squares, 8, num_workers=2, pin_memory=True, multiprocessing_context="fork"
    )
    total = sum(batch.cuda(non_blocking=True).sum() for batch in loader)
    assert total.item() == 100 * sum(each * each for each in range(64))
    del loader
    gc.collect()
    assert holds(squares.inherited, 7)
    assert "millpond" not in capfd.readouterr().err


@pytest.fixture(scope="module")
def senders():
    """Started together, as most of their time goes on importing PyTorch."""
    program = PROGRAMS / "send_tensors.py"
    return {
        "pages": start_python(program, MILLPOND_RESOURCE="pool"),
        "cudaMalloc": start_python(program, MILLPOND_RESOURCE="pool | cuda"),
        "without millpond": start_python(program, "--plain-sender"),
    }


@pytest.mark.parametrize("sender", ["pages", "cudaMalloc", "without millpond"])
def test_tensors_are_shared_with_another_process(senders, sender):
    assert "shared both ways" in output_of(senders[sender])
