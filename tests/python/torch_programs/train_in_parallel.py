"""One rank of torchrun: trains with DistributedDataParallel, and alone to compare."""

import copy
import os
import sys

import torch
from torch import distributed, nn

import millpond.torch


def train(model, batches):
    for batch in batches:
        model(batch).square().mean().backward()
        for parameter in model.parameters():
            parameter.data -= 0.1 * parameter.grad
        model.zero_grad()


millpond.torch.install()
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
distributed.init_process_group(sys.argv[1])
rank, ranks = distributed.get_rank(), distributed.get_world_size()
marker = torch.empty(512 * (1001 + rank), dtype=torch.uint8, device="cuda")

torch.manual_seed(0)
alone = nn.Sequential(nn.Linear(512, 1024), nn.Tanh(), nn.Linear(1024, 8)).cuda()
together = nn.parallel.DistributedDataParallel(copy.deepcopy(alone), bucket_cap_mb=1)
batches = torch.randn(8, ranks, 32, 512, device="cuda")
train(together, batches[:, rank])
train(alone, batches.flatten(1, 2))
torch.testing.assert_close([*together.parameters()], [*alone.parameters()])
distributed.destroy_process_group()
print("matches one process")
