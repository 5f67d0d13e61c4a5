#!/usr/bin/env python3
"""Measures the millpond command on logs, and prints Markdown tables.

reading     rows a second, beside pandas.read_csv if it is installed
scale       time and host memory for 20 million rows and for snapshots of 1 GB, and their reports
round-trip  whether each bundled log, written by `logging` and replayed through it, is the same
footprint   peak reserved bytes on the GPU beside the simulated device's (needs a GPU)
"""

import argparse
import csv
import gzip
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from long_snapshot import SHAPES, write_long_snapshot

ROOT = Path(__file__).resolve().parents[2]
LOGS = sorted((ROOT / "bench" / "logs").glob("*.csv.gz"))


def table(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def run(*words):
    """Returns the wall seconds, the CPU seconds and the peak resident bytes of a command."""
    start = time.perf_counter()
    child = subprocess.Popen(
        list(map(str, words)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    errors = child.stderr.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit(errors.decode())
    seconds = time.perf_counter() - start
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def least_seconds(work):
    def once():
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(3))


def whole_training_run():
    """The lines of the GPT-2 log, and frees for what it leaves."""
    header, *lines = (
        gzip.decompress((LOGS[0].parent / "gpt2_train.csv.gz").read_bytes())
        .decode()
        .splitlines()
    )
    live = {}
    for line in lines:
        _, _, action, pointer, size, _ = line.split(",")
        live[pointer] = size if action == "allocate" else None
    thread, end = lines[-1].split(",")[:2]
    lines += [
        f"{thread},{end},free,{pointer},{size},0"
        for pointer, size in live.items()
        if size
    ]
    return header, lines


def write_snapshot(path, shared):
    rows = (line.split(",") for line in whole_training_run()[1])
    calls = [(each[2], int(each[3], 16), int(each[4])) for each in rows]
    return write_long_snapshot(path, calls, 10**9, shared)


def write_long_log(path, rows):
    """Repeats the GPT-2 log, each time a minute later and at addresses of its own."""
    header, lines = whole_training_run()
    with open(path, "w") as file:
        file.write(header + "\n")
        for turn, written in enumerate(range(0, rows, len(lines))):
            text = "\n".join(lines[: rows - written]) + "\n"
            file.write(
                text.replace(
                    ",07:04:", f",{turn // 60 % 24:02}:{turn % 60:02}:"
                ).replace("0x7f", f"0x{0x10 + turn % 224:02x}")
            )
    return path


def pandas_seconds(path):
    """In a process of its own, since a child's peak memory starts from its parent's."""
    timing = (
        "min(timeit.repeat(lambda: pandas.read_csv(sys.argv[1]), number=1, repeat=3))"
    )
    program = f"import pandas, sys, timeit; print({timing})"
    return float(
        subprocess.check_output([sys.executable, "-W", "ignore", "-c", program, path])
    )


def reading(command, folder):
    has_pandas = importlib.util.find_spec("pandas") is not None
    rows = 4_000_000
    plain = write_long_log(folder / "rmm.csv", rows)
    with (
        open(plain, "rb") as source,
        gzip.open(folder / "rmm.csv.gz", "wb", 6) as packed,
    ):
        shutil.copyfileobj(source, packed)
    run(
        command,
        "replay",
        plain,
        "--device=simulated",
        "--repeat=0",
        "-r",
        f"logging({folder}/ours.csv) | pool",
    )

    table(
        "Millions of rows a second (all of `millpond analyze`, best of 3)",
        "log",
        "millpond",
        "pandas.read_csv",
    )
    for title, name in (
        ("RMM's columns", "rmm.csv"),
        ("the same, gzipped", "rmm.csv.gz"),
        ("millpond's columns", "ours.csv"),
    ):
        ours = least_seconds(lambda name=name: run(command, "analyze", folder / name))
        theirs = (
            f"{rows / pandas_seconds(folder / name) / 1e6:.1f}"
            if has_pandas
            else "absent"
        )
        row(title, f"{rows / ours / 1e6:.1f}", theirs)


def long_inputs(command, folder):
    """Made by another process, since a child's peak memory starts from its parent's."""
    path = folder / "input"
    with ProcessPoolExecutor(1) as other:
        yield "20 million rows", other.submit(write_long_log, path, 20_000_000).result()
        for shared in SHAPES:
            other.submit(write_snapshot, path, shared).result()
            yield f"a snapshot that shares {shared}", path
            if shared == "stacks":
                run(command, "convert", path, "-o", folder / "ours.csv")
                yield "the same as a millpond log", folder / "ours.csv"


def scale(command, folder):
    page = folder / "report.html"
    browser = shutil.which("chromium")
    table(
        "Long logs, on the simulated device",
        "input",
        "work",
        "seconds",
        "CPU seconds",
        "memory or size",
    )
    for name, log in long_inputs(command, folder):
        title = f"{name}, {log.stat().st_size / 1e9:.2f} GB"
        for words in (
            ["analyze"],
            ["replay", "--device=simulated"],
            ["report", "--device=simulated", "-o", page],
        ):
            seconds, busy, resident = run(command, *words, log)
            row(
                title,
                words[0],
                f"{seconds:.1f}",
                f"{busy:.1f}",
                f"{resident / 2**20:.0f} MiB",
            )
        if browser:
            words = [
                browser,
                "--headless",
                "--no-sandbox",
                "--disable-gpu",
                "--disable-background-networking",
                "--host-resolver-rules=MAP * ~NOTFOUND",
                f"--user-data-dir={folder}/profile",
                "--window-size=1300,1000",
                f"--screenshot={folder}/page.png",
                page.as_uri(),
            ]
            seconds = min(run(*words)[0] for _ in range(3))
            size = f"{page.stat().st_size / 1e6:.1f} MB"
            row(title, "start Chromium and draw the report", f"{seconds:.1f}", "", size)


def calls_in(path):
    blocks, streams = {}, {}
    with open(path, newline="") as file:
        for index, call in enumerate(csv.DictReader(file)):
            if call["Action"] == "allocate":
                blocks[call["Pointer"]] = index
            stream = streams.setdefault(
                (call["Stream"], call["StreamId"]), len(streams)
            )
            yield (
                call["Action"],
                blocks[call["Pointer"]],
                call["Size"],
                call["Alignment"],
                stream,
            )


def round_trip(command, folder):
    table("Logs replayed through `logging`", "log", "calls", "the same again")
    for log in LOGS:
        for source, name in (log, "first.csv"), (folder / "first.csv", "second.csv"):
            run(command, "replay", source, "-r", f"logging({folder / name}) | pool")
        first, second = (
            list(calls_in(folder / name)) for name in ("first.csv", "second.csv")
        )
        row(log.name, len(first), "yes" if first == second else "NO")


def footprint(command, _folder):
    def replay(log, device, *stacks):
        words = [
            command,
            "replay",
            log,
            "--json",
            "--repeat=0",
            "--device",
            device,
            *(f"--resource={s}" for s in stacks),
        ]
        return json.loads(
            subprocess.run(words, stdout=subprocess.PIPE, check=False).stdout
        )

    table("Peak reserved bytes", "log", "stack", "GPU", "simulated", "difference")
    for log in LOGS:
        cap = replay(log, "simulated")["peak_live_bytes"] * 106 // 100
        stacks = "pool", f"pool(max={cap})", "pool | cuda", "async"
        for real, simulated in zip(
            *(
                replay(log, device, *stacks)["results"]
                for device in ("gpu", "simulated")
            )
        ):
            sizes = [result["peak_reserved_bytes"] for result in (real, simulated)]
            verdict = (
                f"{sizes[1] / sizes[0] - 1:+.2%}"
                if real["completed"] and simulated["completed"]
                else "out of memory"
            )
            row(log.name, f"`{real['resource']}`".replace("|", r"\|"), *sizes, verdict)


def main():
    parts = {
        "reading": reading,
        "scale": scale,
        "round-trip": round_trip,
        "footprint": footprint,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument(
        "--command", default=ROOT / "build" / "release" / "bin" / "millpond"
    )
    given = parser.parse_args()
    for part in given.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[part](given.command, Path(folder))


if __name__ == "__main__":
    main()
