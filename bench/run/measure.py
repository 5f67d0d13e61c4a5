#!/usr/bin/env python3
"""Measures `millpond run` on programs that know nothing of millpond. Needs a GPU."""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
LIBRARIES = ["thrust", "cublas", "cufft", "cusolver"]
FRAMEWORKS = ["torch", "cupy", "jax", "numba", "triton"]
UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}


@dataclass
class Outcome:
    status: int
    output: str
    report: str
    seconds: float


class Runner:
    def __init__(self, binaries: Path, scratch: str) -> None:
        self.binaries = binaries
        run = [str(binaries / "millpond"), "run"]
        self.prefixes = {
            "alone": [],
            "leaks": [*run, "--leaks"],
            "log": [*run, "--log", f"{scratch}/{{pid}}.csv"],
            "pool": [*run, "--resource", "pool"],
            "pool, leaks": [*run, "--resource", "pool", "--leaks"],
            "sanitizer": ["compute-sanitizer", "--leak-check", "full"],
        }

    def run(self, mode: str, name: str, *more: str) -> Outcome:
        words = [sys.executable, str(HERE / "frameworks.py"), name]
        if name in LIBRARIES:
            words = [str(self.binaries / "unported_libraries"), name]
        if name == "calls":
            words = [str(self.binaries / "unported_calls")]
        start = time.perf_counter()
        done = subprocess.run(
            [*self.prefixes[mode], *words, *more],
            capture_output=True,
            text=True,
            check=False,
        )
        seconds = time.perf_counter() - start
        output = re.sub(r"(?m)^=========.*\n", "", done.stdout)
        return Outcome(done.returncode, output, done.stderr, seconds)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def planted_line(name: str) -> str:
    file = HERE / ("libraries.cu" if name in LIBRARIES else "frameworks.py")
    before = file.read_text().partition(f"planted: {name}\n")[0]
    return f"{file.name}:{len(before.splitlines())}\n"


def size_in(report: str, pattern: str) -> float:
    found = re.search(pattern, report)
    return float(found[1]) * UNITS[found[2]] if found else 0


def check(runner: Runner, name: str) -> list[object]:
    alone, watched, pooled = (
        runner.run(mode, name) for mode in ("alone", "leaks", "pool, leaks")
    )
    leaky = runner.run("leaks", name, "leak")
    for outcome in (alone, watched, pooled, leaky):
        print(name, outcome.output, outcome.report, file=sys.stderr)
    peak = size_in(watched.report, r"device 0: a peak of (\S+) (.iB)")
    libraries = size_in(watched.report, r"(\S+) (.iB) of that is for CUDA's libraries")
    if not (peak and watched.output):
        return [name, "failed"]
    own = int(watched.output.split()[1])
    checksums = {each.output.partition(" ")[0] for each in (alone, watched, pooled)}
    return [
        name,
        len(checksums) == 1,
        f"{peak / own:.4f}",
        f"{(peak - libraries) / own:.4f}",
        watched.status == pooled.status == 0,
        leaky.status == 1 and planted_line(name) in leaky.report.partition("leaked")[2],
    ]


def check_results(runner: Runner, names: list[str]) -> None:
    row(
        "program",
        "same bits",
        "peak over its own",
        "without libraries",
        "clean passes",
        "leak named",
    )
    with ThreadPoolExecutor(len(names)) as threads:
        for cells in threads.map(lambda name: check(runner, name), names):
            row(*cells)


def time_programs(
    runner: Runner, names: list[str], modes: list[str], repeats: int
) -> None:
    """The medians of the work's seconds and of the whole run's."""
    row("program", *modes)
    for name in names:
        runs = [[runner.run(mode, name) for mode in modes] for _ in range(repeats)]
        cells = []
        for same in zip(*runs, strict=True):
            work = statistics.median(float(each.output.split()[2]) for each in same)
            whole = statistics.median(each.seconds for each in same)
            cells.append(f"{work:.3f}, {whole:.2f}")
        row(name, *cells)


def time_calls(runner: Runner, modes: list[str], repeats: int) -> None:
    times: dict[str, dict[str, list[float]]] = {}
    for mode in modes * repeats:
        for line in runner.run(mode, "calls").output.splitlines():
            name, microseconds = line.split("\t")
            times.setdefault(name, {}).setdefault(mode, []).append(float(microseconds))
    row("microseconds", *modes)
    for name, by_mode in times.items():
        row(name, *(f"{statistics.median(by_mode[mode]):.2f}" for mode in modes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["results", "programs", "calls"])
    parser.add_argument(
        "--binaries", type=Path, default=HERE / "../../build/release/bin"
    )
    parser.add_argument("--programs", nargs="+", default=LIBRARIES + FRAMEWORKS)
    parser.add_argument("--modes", nargs="+", default=["alone", "leaks", "log", "pool"])
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = "0.1"  # so that all fit at once
    with tempfile.TemporaryDirectory() as scratch:
        runner = Runner(given.binaries.resolve(), scratch)
        if given.table == "results":
            check_results(runner, given.programs)
        elif given.table == "programs":
            time_programs(runner, given.programs, given.modes, given.repeats)
        else:
            time_calls(runner, given.modes, given.repeats)


if __name__ == "__main__":
    main()
