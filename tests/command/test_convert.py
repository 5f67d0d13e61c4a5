"""millpond convert. pprof and Perfetto's trace_processor_shell read its files, if installed."""

import csv
import gzip
import os
import shutil
import signal
import subprocess
import unittest
from collections import defaultdict

from support import COMMAND, MIB, CommandTest, training_log


def decode(data):
    """The values of each field of a message of Protocol Buffers."""
    fields, at = defaultdict(list), 0

    def varint():
        nonlocal at
        start = at
        while data[at] > 127:
            at += 1
        at += 1
        return sum((byte & 127) << 7 * n for n, byte in enumerate(data[start:at]))

    while at < len(data):
        key, value = varint(), varint()
        if key & 7 == 2:
            value, at = data[at : at + value], at + value
        fields[key >> 3].append(value)
    return fields


class Convert(CommandTest):
    def converted(self, name, *words):
        log = training_log()
        log.fail(64 * MIB)
        self.run_command("convert", self.file(log), "-o", name, *words)
        return self.folder / name

    def test_a_profile_has_each_stack_with_its_totals(self):
        profile = decode(gzip.decompress(self.converted("run.pb.gz").read_bytes()))
        names = [profile[6][decode(each)[1][0]].decode() for each in profile[1]]
        values = zip(*(decode(each)[2] for each in profile[2]))
        spaces = {name: sorted(sizes) for name, sizes in zip(names, values)}
        self.assertEqual(spaces["peak_space"], [size * MIB for size in (2, 3, 8, 20)])
        self.assertEqual(spaces["inuse_space"], [0, 0, 0, 8 * MIB])
        self.assertEqual(sum(spaces["alloc_objects"]), 6)

    def test_a_trace_follows_the_live_bytes(self):
        trace = self.converted("run.bin", "--format=perfetto").read_bytes()
        packets = [decode(each) for each in decode(trace)[1]]
        events = [decode(each[11][0]) for each in packets if each[11]]
        self.assertEqual(
            [each[30][0] / MIB for each in events if each[11] == [3]],
            [8, 12, 18, 28, 30, 33, 29, 23, 13, 11, 8],
        )
        self.assertEqual(sum(bool(each[37]) for each in packets), 2)

    @unittest.skipUnless(shutil.which("pprof"), "needs pprof")
    def test_pprof_reads_it(self):
        words = ["pprof", "-top", "-lines", self.converted("run.pb.gz")]
        done = subprocess.run(words, capture_output=True, text=True, check=True)
        self.assertEqual(done.stderr, "")
        self.assertIn("Type: peak_space", done.stdout)
        self.assertRegex(
            done.stdout, r"20MB .* torch/nn/linear.py:forward .*linear.py:125"
        )
        self.assertRegex(done.stdout, r" 0 .* 22MB .* train.py:step /src/train.py:12")

    @unittest.skipUnless(shutil.which("trace_processor_shell"), "needs Perfetto")
    def test_perfetto_reads_it(self):
        trace = self.converted("run.pftrace")

        def ask(query):
            words = ["trace_processor_shell", "-Q", query, trace]
            lines = subprocess.check_output(words, text=True).strip().splitlines()
            return list(csv.reader(lines))[1:]

        self.assertEqual(
            ask("select name from stats where value and severity != 'info'"), []
        )
        self.assertEqual(
            ask("select name from slice"), [["peak"], ["out of memory: 64.00 MiB"]]
        )
        self.assertEqual(
            ask("select cast(max(value) as int) >> 20 as mib from counter"), [["33"]]
        )
        self.assertEqual(
            ask(
                "select f.name, sum(size) >> 20 as mib from heap_profile_allocation"
                " join stack_profile_callsite c on callsite_id = c.id"
                " join stack_profile_frame f on frame_id = f.id"
                " where ts = (select ts from slice where name = 'peak')"
                " group by 1 order by 2 desc limit 2"
            ),
            [["torch/nn/linear.py:125 forward", "20"], ["train.py:10 step", "8"]],
        )

    def test_an_interrupted_conversion_leaves_nothing(self):
        rows = b"allocate,0x100,1,0\nfree,0x100,1,0\n" * 100_000
        for ending in signal.SIGTERM, signal.SIGKILL:
            with subprocess.Popen(
                [COMMAND, "convert", "-", "-o", self.folder / "out.csv"],
                stdin=subprocess.PIPE,
                bufsize=0,
            ) as running:
                running.stdin.write(b"Action,Pointer,Size,Stream\n" + rows)
                running.send_signal(ending)
                self.assertEqual(running.wait(), -ending)
            self.assertEqual(os.listdir(self.folder), [])


if __name__ == "__main__":
    unittest.main()
