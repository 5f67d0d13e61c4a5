"""Sleep and pinned memory under PyTorch, beside its own and torch_memory_saver's."""

import argparse
import importlib.util
import time
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import torch
from harness import print_table, run_trial

import millpond

MiB = 1 << 20
LAYER = [size * MiB for size in (32, 8, 8, 32, 112, 112, 112)] + [8192, 8192]

# The sizes of the buffers and how many are live at once, as in bench/sleep/pinning.cpp.
LOADS = {
    "12 awkward sizes, all live": (
        [(33 * MiB << step % 4) + step * 1001 for step in range(12)],
        12,
    ),
    "growing from 64 MiB to 1 GiB": (list(range(64 * MiB, 1025 * MiB, 4 * MiB)), 1),
    "growing to 256 MiB, three at once": (list(range(64 * MiB, 257 * MiB, 4 * MiB)), 3),
    "mixed from 32 to 287 MiB, four at once": (
        [(32 + step * step * 37 % 256) * MiB for step in range(100)],
        4,
    ),
}


def seconds_of(work: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def resident_bytes() -> int:
    with open("/proc/self/status", encoding="utf-8") as status:
        return next(int(line.split()[1]) for line in status if "VmRSS" in line) * 1024


def pinned_footprints(is_ours: bool) -> list[str]:
    """The growth of the resident set, which neither allocator can misreport."""
    if is_ours:
        millpond.torch.install(pinned=True)
    results = []
    for sizes, at_once in LOADS.values():
        torch.empty(1, pin_memory=True)
        live: deque[torch.Tensor] = deque()
        before, most_held, most_live = resident_bytes(), 0, 0
        start = time.perf_counter()
        for size in sizes:
            if len(live) == at_once:
                live.popleft()
            live.append(torch.empty(size, dtype=torch.uint8, pin_memory=True))
            most_live = max(most_live, sum(each.numel() for each in live))
            most_held = max(most_held, resident_bytes() - before)
        results.append(
            f"{most_held / most_live:.3f}, {time.perf_counter() - start:.2f}"
        )
        live.clear()
        torch._C._host_emptyCache()
    return results


def sleep_times(is_ours: bool) -> list[str]:
    region: Callable[[], AbstractContextManager[None]]
    if is_ours:
        millpond.torch.install()
        region = partial(millpond.tag, "weights")
        sleep, wake = millpond.sleep, millpond.wake
    else:
        saver: Any = importlib.import_module("torch_memory_saver").torch_memory_saver
        saver.hook_mode = "torch"
        region = partial(saver.region, "weights", enable_cpu_backup=True)
        sleep, wake = saver.pause, saver.resume

    torch.ones(1, dtype=torch.uint8, device="cuda")  # loads the kernel
    free_at_start = torch.cuda.mem_get_info()[0]
    weights: list[torch.Tensor] = []
    left = 16 << 30
    with region():
        while left:
            size = min(left, LAYER[len(weights) % len(LAYER)])
            weights.append(torch.ones(size, dtype=torch.uint8, device="cuda"))
            left -= size
    times = [seconds_of(partial(sleep, "weights"))]
    kept = free_at_start - torch.cuda.mem_get_info()[0]
    times += [seconds_of(partial(each, "weights")) for each in (wake, sleep, wake)]
    assert all(each.min().item() == 1 for each in weights)
    return [*(f"{each:.3f}" for each in times), f"{kept / MiB:.0f}"]


def replays_that_differ() -> int:
    """Another tag overwrites the device's pages between each sleep and its wake."""
    millpond.torch.install()
    with millpond.tag("model"), torch.no_grad():
        layer = torch.nn.TransformerEncoderLayer(1024, 8, device="cuda").eval()
        prompt = torch.randn(128, 8, 1024, device="cuda")
        layer(prompt)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            answer = layer(prompt)
    graph.replay()
    expected = answer.cpu().view(torch.int32)
    differ = 0
    for _ in range(20):
        answer.zero_()
        millpond.sleep()
        with millpond.tag("other"):
            millpond.wake("other")
            torch.full((1 << 30,), 255, dtype=torch.uint8, device="cuda")
        millpond.current_device_resource().trim()
        millpond.wake()
        graph.replay()
        differ += not torch.equal(answer.cpu().view(torch.int32), expected)
    return differ


def pinned_table() -> None:
    columns = [run_trial(pinned_footprints, is_ours) for is_ours in (False, True)]
    print_table(
        "Pinned memory: the peak held over the peak live, and seconds",
        ["PyTorch", "millpond"],
        zip(LOADS, *(each or ["failed"] * len(LOADS) for each in columns), strict=True),
    )


def sleep_table() -> None:
    rows = [["millpond", *(run_trial(sleep_times, True) or ["failed"])]]
    if importlib.util.find_spec("torch_memory_saver"):
        rows.append(
            ["torch_memory_saver", *(run_trial(sleep_times, False) or ["failed"])]
        )
    print_table(
        "16 GiB of weights, in seconds",
        ["first sleep", "wake", "second sleep", "wake", "MiB left on the device"],
        rows,
    )


def graph_table() -> None:
    print_table(
        "A graph that is replayed after each of 20 rounds",
        ["replays that differ in any bit"],
        [["millpond", str(run_trial(replays_that_differ))]],
    )


def main() -> None:
    tables = {"pinned": pinned_table, "sleep": sleep_table, "graph": graph_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    for name in parser.parse_args().tables:
        tables[name]()


if __name__ == "__main__":
    main()
