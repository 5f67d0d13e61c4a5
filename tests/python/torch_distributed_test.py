"""DistributedDataParallel under torchrun."""

import csv

import pytest
from torch_support import PROGRAMS, output_of, start_python, torch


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
