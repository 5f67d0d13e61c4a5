"""DataLoader workers, tensors sent between processes, and torchrun."""

import csv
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


def test_tensors_are_shared_with_another_process():
    senders = [
        start_python(PROGRAMS / "send_tensors.py", MILLPOND_RESOURCE=stack)
        for stack in ("pool", "pool | cuda")
    ]
    senders.append(start_python(PROGRAMS / "send_tensors.py", "--plain-sender"))
    for each in senders:
        assert "shared both ways" in output_of(each)


# NCCL refuses two ranks on one GPU.
@pytest.mark.parametrize(
    ("backend", "ranks"), [("nccl", min(2, torch.cuda.device_count())), ("gloo", 2)]
)
def test_distributed_data_parallel_writes_a_log_for_each_rank(backend, ranks, tmp_path):
    launcher = ["-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    launcher += ["--local-addr=127.0.0.1"]
    job = start_python(
        *launcher,
        PROGRAMS / "train_in_parallel.py",
        backend,
        MILLPOND_ADAPTORS=f'logging("{tmp_path}/rank{{rank}}.csv")',
        NCCL_SOCKET_IFNAME="lo",
        GLOO_SOCKET_IFNAME="lo",
    )
    assert output_of(job).count("matches one process") == ranks
    assert len(list(tmp_path.iterdir())) == ranks
    for rank in range(ranks):
        with (tmp_path / f"rank{rank}.csv").open() as log:
            sizes = {row["Size"] for row in csv.DictReader(log)}
        markers = {str(512 * (1001 + each)) for each in range(ranks)}
        assert sizes & markers == {str(512 * (1001 + rank))}
