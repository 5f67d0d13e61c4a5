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

    def save(self, path):
        names = dict.fromkeys(
            [*RMM_COLUMNS, *(name for row in self.rows for name in row)]
        )
        with open(path, "w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, names)
            writer.writeheader()
            writer.writerows(self.rows)
        return path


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
