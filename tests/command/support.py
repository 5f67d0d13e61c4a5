"""Runs the millpond command named by MILLPOND_COMMAND, and writes logs for it."""

import csv
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

COMMAND = os.environ["MILLPOND_COMMAND"]
SAMPLES = Path(__file__).resolve().parent / "samples"
REAL_LOGS = SAMPLES.parents[2] / "bench" / "logs"
MIB, GIB = 1 << 20, 1 << 30
RMM_COLUMNS = ["Thread", "Time", "Action", "Pointer", "Size", "Stream"]


class Log:
    """A log in the making. Keyword arguments set columns."""

    def __init__(self):
        self.rows = []
        self.frame_count = 0
        self.next_address = 0x7F0000000000

    def add(self, action, pointer, size, **columns):
        time = f"12:00:{len(self.rows) / 1000:09.6f}"
        row = {
            "Thread": 1,
            "Time": time,
            "Action": action,
            "Pointer": hex(pointer),
            "Size": size,
            "Stream": 0,
        }
        self.rows.append({**row, **columns})
        return pointer, size

    def allocate(self, size, **columns):
        self.next_address += size
        return self.add("allocate", self.next_address - size, size, **columns)

    def free(self, block, **columns):
        self.add("free", *block, **columns)

    def fail(self, size, **columns):
        self.add("allocate failure", 0, size, **columns)

    def stack(self, *frames):
        """The columns for a call stack, given innermost first as (function, file, line)."""
        self.frame_count += len(frames)
        listed = (
            f"{self.frame_count - depth}={function}^{file}^{line}^^0"
            for depth, (function, file, line) in enumerate(frames)
        )
        return {"CallStack": self.frame_count, "Frames": "|".join(listed)}

    def save(self, path):
        names = dict.fromkeys(
            [*RMM_COLUMNS, *(name for row in self.rows for name in row)]
        )
        with open(path, "w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, names)
            writer.writeheader()
            writer.writerows(self.rows)
        return path


def steady_log(rounds=40, leak=0):
    """Keeps 256 MiB, and works with 64 MiB more in each round."""
    log = Log()
    log.allocate(256 * MIB, Label="weights")
    for _ in range(rounds):
        work = log.add("allocate", 0x1000, 64 * MIB, Label="work")
        if leak:
            log.allocate(leak, Label="history")
        log.free(work)
    return log


def training_log(shift=0, packages="/env/lib/python3.11/site-packages", cache=3 * MIB):
    """With call stacks. It peaks at 30 MiB and the cache, and ends with 8 MiB."""
    log = Log()
    linear = "forward", f"{packages}/torch/nn/linear.py", 125 + shift
    norm = "forward", f"{packages}/torch/nn/norm.py", 60
    main = "<module>", "/src/train.py", 50 + shift

    def allocate(size, line, *library):
        step = "step", "/src/train.py", line + shift
        return log.allocate(size, **log.stack(*library, step, main))

    allocate(8 * MIB, 10)
    held = [allocate(size * MIB, 12, linear) for size in (4, 6, 10)]
    held += [allocate(2 * MIB, 12, norm), allocate(cache, 14)]
    for block in held:
        log.free(block)
    return log


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


class CommandTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def file(self, content, name="run.csv"):
        path = self.folder / name
        if isinstance(content, Log):
            return content.save(path)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def run_command(self, *words, status=0, stdin=b"", **variables):
        done = subprocess.run(
            [COMMAND, *map(str, words)],
            input=stdin,
            capture_output=True,
            check=False,
            cwd=self.folder,
            env={**os.environ, **variables},
        )
        done.stdout, done.stderr = (
            done.stdout.decode(),
            done.stderr.decode(errors="replace"),
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def json(self, *words, **options):
        return json.loads(self.run_command(*words, "--json", **options).stdout)

    def assert_refused(self, words, *parts, **options):
        done = self.run_command(*words, status=2, **options)
        self.assertEqual(done.stdout, "")
        for part in parts:
            self.assertIn(part, done.stderr)
