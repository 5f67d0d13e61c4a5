#!/usr/bin/env python3
"""Checks the verdicts of `millpond analyze` on seeded programs with a planted cause.

Each is recorded in three forms. It fails for a wrong verdict, for a leak that is laid to the wrong
line, and for `unknown` where the record holds the facts.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from cases import Case
from forms import write_ours, write_rmm, write_snapshot
from programs import CACHE_LINE, LEAK_LINE

FORMS = "ours", "six columns", "late snapshot"


def missing_fact(case, form, start, has_size, has_sites):
    """Why no reader of this record could know the cause, from what was planted."""
    program, failure = case.program, case.run.failure
    first_step = case.run.events[start].step
    rounds = {each.step for each in case.leaked if each.step > first_step}
    leaked = sum(each.size for each in case.leaked)
    recorded = sum(each.size for each in case.leaked if each.step > first_step)
    if program.cache in ("evicts", "is cleared", "saturates") and not has_sites:
        cache = "which blocks are the cache's"
    else:
        cache = None
    if case.cause == "leak":
        if len(rounds) < 7:
            return "the leak repeats under 7 times in the record"
        events = case.run.events[start : case.failure_event]
        freed = (e.size for e in events if e.action == "free" and e.step >= min(rounds))
        kept = (
            e.size for e in case.run.live_at_failure.values() if e.step >= min(rounds)
        )
        if sum(freed) < 4 * sum(kept):
            return "it keeps as much of what it allocates as one deep pass does"
        calls = program.calls[: case.run.failed_call + 1]
        middle = (min(rounds) + failure.step) // 2
        usual = max(
            live for live, call in zip(case.mended, calls) if call.step <= middle
        )
        if case.need - leaked - usual > recorded / 2:
            return "the program's own need grew too"
        return cache
    if form == "six columns" and not (has_size and case.need > case.total):
        return "the stack's limit and the device's free memory"
    if form == "late snapshot" and case.cap:
        return "the stack's limit"
    if failure.step - first_step < 2 or failure.step < 1:
        return "the record holds no whole step"
    if case.need - leaked <= case.bound and leaked:
        return "a small leak also tipped it over"
    lately = failure.step - (failure.step - first_step) / 3 - 1
    kept = case.run.live_at_failure.values()
    if any(each.site[0] == CACHE_LINE and each.step >= lately for each in kept):
        return "a cache was still taking entries"
    return cache


def judge(case, form, command, folder):
    """Returns the outcome, and whether it is acceptable."""
    path, start = folder / f"{case.seed}.{form.split()[-1]}", 0
    has_size = case.random.random() < 0.5
    if form == "ours":
        names = case.random.choice(["stacks", "labels", None])
        has_sites = names is not None
        write_ours(case, path, names)
    elif form == "six columns":
        has_sites = False
        write_rmm(case, path)
    else:
        start = int(case.latest_start() * case.random.uniform(0.05, 0.9))
        has_sites = case.random.random() < 0.5
        write_snapshot(case, path, start, has_sites)
    words = [command, "analyze", path, "--json"]
    words += [f"--device-memory={case.total}"] * has_size
    found = json.loads(subprocess.run(words, capture_output=True, check=True).stdout)
    cause = found["diagnosis"]["cause"]

    if cause == "leak" == case.cause:
        line = LEAK_LINE if case.program.leak_kind == "own line" else 21
        names = None, f"line {line}", f"train.py:{line} main"
        is_right = any(pile["site"] in names for pile in found["piles"])
        return ("right", True) if is_right else ("WRONG SITE", False)
    if cause == case.cause:
        return "right", True
    if (cause, case.cause, form, has_size) == (
        "need",
        "outside",
        "late snapshot",
        False,
    ):
        return "need, of what the device offered: the record lacks its size", True
    if cause != "unknown":
        return f"WRONG: {cause} for {case.cause}", False
    fact = missing_fact(case, form, start, has_size, has_sites)
    return (f"unknown: {fact}", True) if fact else (f"UNKNOWN for {case.cause}", False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--command", default=os.getenv("MILLPOND_COMMAND", "millpond"))
    parser.add_argument("--keep", type=Path, help="a folder for the records that fail")
    given = parser.parse_args()
    if given.keep:
        given.keep.mkdir(parents=True, exist_ok=True)
    outcomes, failures = Counter(), 0
    for seed in range(given.first_seed, given.first_seed + given.count):
        case = Case(seed)
        for form in FORMS:
            with tempfile.TemporaryDirectory() as folder:
                outcome, is_acceptable = judge(case, form, given.command, Path(folder))
                outcomes[outcome, form] += 1
                if is_acceptable:
                    continue
                failures += 1
                print(f"seed {seed} ({case.program.fault}), {form}: {outcome}")
                for path in Path(folder).iterdir() if given.keep else ():
                    (given.keep / path.name).write_bytes(path.read_bytes())
    print("| outcome | " + " | ".join(FORMS) + " |\n" + "| --- " * 4 + "|")
    for outcome in sorted({outcome for outcome, _ in outcomes}):
        counts = (str(outcomes[outcome, form]) for form in FORMS)
        print(f"| {outcome} | " + " | ".join(counts) + " |")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
