"""Compares millpond with PyTorch's own allocators, and prints Markdown tables."""

import argparse
import statistics
from importlib.util import find_spec

import torch._dynamo  # The first optimizer would import it, on the clock.
import torch._inductor.config  # noqa: F401
from harness import print_table, run_trial, start_trial
from torch_trials import (
    DEFAULT,
    EXPANDABLE,
    OURS,
    RMM,
    SHARING,
    run_workload,
    take_turns,
    time_empty,
    time_history,
    time_sending,
)
from torch_workloads import WORKLOADS

ALLOCATORS = [OURS, SHARING, DEFAULT, EXPANDABLE]
CAP = 1.05
TABLES = ["programs", "cap", "empty", "history", "sending", "turns"]


def repeated(repeats, allocators, trial):
    """Each allocator's outcomes. They take turns, so that drift falls on all alike."""
    rounds = [[trial(each) for each in allocators] for _ in range(repeats)]
    outcomes = dict(zip(allocators, zip(*rounds, strict=True), strict=True))
    if not all(all(each) for each in outcomes.values()):
        raise SystemExit("A trial failed.")
    return outcomes


def verdict(outcome):
    if outcome is None:
        return "error"
    return "finishes" if outcome else "out of memory"


def report_programs(runs):
    def table(title, cell):
        rows = [
            [
                name,
                *(
                    cell(own[each], own[DEFAULT]) if each in own else "-"
                    for each in ALLOCATORS
                ),
            ]
            for name, own in runs.items()
        ]
        print_table(title, ALLOCATORS, rows)

    def sameness(own, default):
        digests = {each.digest for each in (*own, *default)}
        return "identical" if len(digests) == 1 else "DIFFERENT"

    def time(own, default):
        seconds = [each.seconds for each in own]
        ratio = statistics.median(seconds) / statistics.median(
            each.seconds for each in default
        )
        spread = f"{min(seconds):.3f} to {max(seconds):.3f}"
        return f"{statistics.median(seconds):.3f} ({ratio:.3f}; {spread})"

    def footprint(own, default):
        reserved = max(each.peak_reserved for each in own)
        return f"{reserved / 2**30:.2f} ({reserved / default[0].peak_live:.3f})"

    table("Results, bit for bit against PyTorch's", sameness)
    table("Seconds, first step included: median (over PyTorch's; range)", time)
    table("Peak reserved, GiB (over the peak of live bytes)", footprint)


def report_cap(runs, scale):
    allocators = [OURS, EXPANDABLE]
    rows = []
    for name, own in runs.items():
        reference = own[DEFAULT][0]
        cap = CAP * reference.peak_live
        started = [start_trial(run_workload, name, a, scale, cap) for a in allocators]
        outcomes = [wait() for wait in started]
        cells = [
            "WRONG" if each and each.digest != reference.digest else verdict(each)
            for each in outcomes
        ]
        rows.append([name, *cells])
    print_table(f"Under a cap of {CAP} times the peak of live bytes", allocators, rows)


def report_least(title, row_names, trial, repeats, allocators=(OURS, DEFAULT)):
    """`trial` gives a figure for each row."""
    times = repeated(repeats, allocators, lambda each: run_trial(trial, each))
    rows = [
        [name, *(f"{min(each[row] for each in times[a]):.1f}" for a in allocators)]
        for row, name in enumerate(row_names)
    ]
    print_table(title, allocators, rows)


def report_turns():
    cells = [verdict(run_trial(take_turns, each)) for each in (OURS, DEFAULT)]
    print_table(
        "PyTorch and CuPy in turn",
        [OURS, "their own allocators"],
        [["60% of the device each", *cells]],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--programs", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="of each one's length")
    options = parser.parse_args()

    def measure(name, allocators, repeats):
        return repeated(
            repeats,
            allocators,
            lambda each: run_trial(run_workload, name, each, options.scale),
        )

    if "empty" in options.tables:
        report_least(
            "torch.empty, made and dropped: nanoseconds",
            ["default stream", "another stream"],
            time_empty,
            options.repeats,
            [OURS, DEFAULT, *([RMM] if find_spec("rmm") else [])],
        )
    if "history" in options.tables:
        report_least(
            "Added to that by recording with Python stacks: nanoseconds",
            ["5 calls deep", "50 calls deep"],
            time_history,
            options.repeats,
        )
    if "sending" in options.tables:
        report_least(
            "Sending 147 tensors to another process: milliseconds",
            ["first", "warm"],
            time_sending,
            options.repeats,
        )
    if "turns" in options.tables and find_spec("cupy"):
        report_turns()
    if "programs" in options.tables:
        runs = {
            name: measure(name, [OURS, DEFAULT], options.repeats)
            | measure(
                name,
                [EXPANDABLE, SHARING] if name == "several streams" else [EXPANDABLE],
                1,
            )
            for name in options.programs
        }
        report_programs(runs)
    elif "cap" in options.tables:
        runs = {name: measure(name, [DEFAULT], 1) for name in options.programs}
    if "cap" in options.tables:
        report_cap(runs, options.scale)


if __name__ == "__main__":
    main()
