"""millpond replay."""

import unittest

from support import GIB, MIB, SAMPLES, CommandTest, Log, rows_of


def calls_in(path, *more_columns):
    """The rows, with addresses, streams and threads numbered in order of first use."""
    blocks, streams, threads, calls = {}, {}, {}, []

    def stream(handle, identity, thread):
        if handle == "0x2":
            identity = thread
        return streams.setdefault((handle, identity), len(streams))

    for index, row in enumerate(rows_of(path)):
        if row["Action"] == "allocate":
            blocks[row["Pointer"]] = index
        own = stream(row["Stream"], row["StreamId"], row["Thread"])
        uses = [
            stream(*use.partition("/")[::2], row["Thread"])
            for use in row["RecordUse"].split()
        ]
        row["Thread"] = threads.setdefault(row["Thread"], len(threads))
        columns = ["Action", "Size", "Alignment", "Label", *more_columns]
        calls.append(
            [blocks.get(row["Pointer"]), own, uses, *(row[name] for name in columns)]
        )
    return calls


class Replay(CommandTest):
    def test_each_stack_gets_a_row(self):
        words = [
            "replay",
            SAMPLES / "rmm_current.csv",
            "--resource",
            "pool",
            "--resource",
            "cuda",
        ]
        found = self.json(*words)
        self.assertEqual(found["device"], "simulated")
        self.assertEqual(
            [result["resource"] for result in found["results"]], ["pool", "cuda"]
        )
        for result in found["results"]:
            self.assertTrue(result["completed"])
            self.assertGreaterEqual(
                result["peak_reserved_bytes"], found["peak_live_bytes"]
            )
            self.assertEqual(result["ns_per_call"], result["warm_ns_per_call"])
            self.assertGreater(result["cold_ns_per_call"], 0)
        self.assertRegex(
            self.run_command(*words).stdout, r"\npool +completed .*\ncuda +completed "
        )

    def test_every_upstream_counts_what_it_reserves(self):
        log = Log()
        for block in [log.allocate(4 * MIB) for _ in range(10)]:
            log.free(block)
        for stack in (
            "cuda",
            "virtual",
            "async",
            "managed",
            "pinned",
            "host",
            "statistics | cuda",
        ):
            [result] = self.json("replay", self.file(log), "-r", stack)["results"]
            self.assertTrue(
                40 * MIB <= result["peak_reserved_bytes"] <= 64 * MIB, result
            )

    def test_running_out_of_memory_names_the_row_and_spares_the_other_stacks(self):
        log = Log()
        log.allocate(40 * MIB)
        log.allocate(40 * MIB)
        path = self.file(self.file(log).read_text().replace("\n", "\n\n"))
        for threads in [], ["--threads"]:
            words = [
                "replay",
                path,
                "-r",
                "pool(max=64MiB)",
                "-r",
                "arena(1TiB)",
                "-r",
                "pool",
            ]
            results = self.json(*words, *threads, status=1)["results"]
            self.assertEqual(
                [result["completed"] for result in results], [False, False, True]
            )
            self.assertEqual(results[0]["failed_line"], 5)
        self.assertIn("line 5", self.run_command(*words, status=1).stderr)

    def test_the_simulated_device_can_have_any_size(self):
        log = Log()
        log.allocate(100 * GIB)
        self.run_command("replay", self.file(log), "--device-memory", "99GiB", status=1)
        found = self.json("replay", self.file(log), "--device-memory", "101GiB")
        self.assertEqual(found["device_memory_bytes"], 101 * GIB)

    def test_a_failed_row_is_tried_once(self):
        log = Log()
        log.fail(100 * MIB)
        log.allocate(MIB)
        found = self.json(
            "replay",
            self.file(log),
            "-r",
            "pool",
            "-r",
            "pool(max=64MiB)",
            "--repeat",
            3,
        )
        self.assertEqual(
            [result["retries"] for result in found["results"]],
            [
                [{"line": 2, "bytes": 100 * MIB, "succeeds": fits}]
                for fits in (True, False)
            ],
        )

    def test_no_repeat_gives_the_cold_time(self):
        [result] = self.json("replay", SAMPLES / "rmm_0_19.csv", "--repeat", 0)[
            "results"
        ]
        self.assertIsNone(result["warm_ns_per_call"])
        self.assertEqual(result["ns_per_call"], result["cold_ns_per_call"])

    def test_blocks_left_by_the_log_are_freed(self):
        done = self.run_command(
            "replay", SAMPLES / "rmm_current.csv", "-r", "tracking | guard | pool"
        )
        self.assertEqual(done.stderr, "")

    def test_a_log_with_no_rows_replays(self):
        self.assertEqual(self.json("replay", self.file(Log()))["peak_live_bytes"], 0)

    def test_our_log_replayed_through_logging_gives_the_same_calls(self):
        log = Log()
        first = log.allocate(
            1000, Stream="0x50", StreamId=7, Alignment=4096, Label="a,b"
        )
        second = log.allocate(5 * MIB, Thread=2, Stream="0x50", StreamId=8, Label="'=1")
        log.free(first, Thread=2, Stream="0x50", StreamId=8, RecordUse="0x1 0x60/9")
        log.fail(GIB, Thread=3, Stream="0x2", Label="late")
        log.free(second, Stream="0x2")
        log.allocate(1, StreamId="sync")
        for row in log.rows:
            row["Stream"] = row["Stream"] or "0x0"
        log.rows[2]["Alignment"] = 4096
        self.run_command("convert", self.file(log), "-o", "ours.csv")
        ours, again = self.folder / "ours.csv", self.folder / "again.csv"
        words = [
            "replay",
            ours,
            "-r",
            "logging(again.csv) | pool(max=64MiB)",
            "--repeat",
            2,
        ]

        self.run_command(*words, "--threads")
        self.assertEqual(calls_in(again, "Thread"), calls_in(ours, "Thread"))
        self.run_command(*words)
        self.assertEqual(calls_in(again), calls_in(ours))
        self.assertEqual(len({row["Thread"] for row in rows_of(again)}), 1)


if __name__ == "__main__":
    unittest.main()
