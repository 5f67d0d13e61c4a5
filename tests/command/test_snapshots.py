"""PyTorch's memory snapshots."""

import os
import pickle
import unittest

from support import SAMPLES, CommandTest, rows_of

SNAPSHOT = SAMPLES / "torch_snapshot.pickle"


def entry(action, size, **more):
    return {
        "action": action,
        "addr": 1 << 46,
        "size": size,
        "stream": 0,
        "time_us": 5,
        **more,
    }


def frame(name, line, file="/src/train.py"):
    return {"name": name, "filename": file, "line": line}


def segment(*blocks):
    total = sum(each["size"] for each in blocks)
    return {"device": 0, "address": 4096, "total_size": total, "blocks": blocks}


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


class Snapshots(CommandTest):
    def snapshot(self, *traces, protocol=4, **more):
        return self.file(
            pickle.dumps({"device_traces": list(traces), **more}, protocol), "s.pickle"
        )

    def test_one_reads_and_converts_with_the_right_figures(self):
        self.run_command("convert", SNAPSHOT, "-o", "run.csv")
        for log in SNAPSHOT, "run.csv":
            found = self.json("replay", log)
            self.assertEqual(found["allocations"], 107)
            self.assertEqual(found["peak_live_bytes"], 245039400)
            self.assertEqual(found["live_at_end_bytes"], 119029880)
        self.assertEqual(
            rows_of(self.folder / "run.csv")[0]["Label"], "train.py:3 <module>"
        )

    def test_every_binary_protocol_reads(self):
        for protocol in range(2, 6):
            log = self.snapshot(
                [entry("alloc", 3 << 31)], protocol=protocol, other=(1.5, None, -1)
            )
            self.assertEqual(self.json("analyze", log)["peak_live_bytes"], 3 << 31)

    def test_a_failure_keeps_what_was_reserved_and_free(self):
        trace = [entry("oom", 900, device_free=7), entry("segment_free", 300)]
        log = self.snapshot(trace, segments=[{"device": 0, "total_size": 1000}])
        [failure] = self.json("analyze", log)["failures"]
        self.assertEqual(
            (failure["reserved_bytes"], failure["device_free_bytes"]), (1300, 7)
        )

    def test_blocks_older_than_the_trace_count(self):
        log = SAMPLES / "recorded_late.pickle"
        self.run_command("convert", log, "-o", "run.csv")
        for each in log, "run.csv":
            found = self.json("analyze", each)
            self.assertEqual(found["peak_live_bytes"], 2_306_867_200)
            self.assertEqual(found["live_at_end_bytes"], 2_097_152_000)
            self.assertEqual(found["older_bytes"], 2_097_152_000)
        found = self.json("tune", SAMPLES / "recorded_late_oom.pickle", "-r", "pool")
        self.assertEqual(found["diagnosis"]["cause"], "need")
        self.assertEqual(found["diagnosis"]["live_bytes"], 81_604_378_624)
        self.assertIsNone(found["recommended"])

    def test_an_older_block_that_the_trace_frees_was_live_until_then(self):
        trace = [
            entry("alloc", 100, addr=512),
            entry("free_requested", 900, frames=[frame("release", 1)]),
            entry("alloc", 300),
        ]
        found = self.json("analyze", self.snapshot(trace))
        self.assertEqual(
            (found["peak_live_bytes"], found["unmatched_frees"]), (1000, 0)
        )
        self.assertIsNone(found["peak"]["groups"][0]["site"])

    def test_segments_alone_show_what_is_held_and_by_whom(self):
        frames = [frame("load", 7)]
        used = {"size": 1024, "state": "active_allocated"}
        idle = {"size": 512, "state": "inactive"}
        waiting = {"size": 512, "state": "active_pending_free"}
        for block in (
            {**used, "address": 8192, "requested_size": 1000, "frames": frames},
            {**used, "history": [{"real_size": 1000, "frames": frames}]},
        ):
            held = [segment(idle, block, waiting)]
            for whole in (
                held,
                {"segments": held},
                {"segments": held, "device_traces": [[], []]},
                {"segments": held, "device_traces": [[entry("snapshot", 0)]]},
            ):
                found = self.json("analyze", self.file(pickle.dumps(whole)))
                [group] = found["peak"]["groups"]
                self.assertEqual(
                    (group["site"], group["bytes"]), ("train.py:7 load", 1000)
                )

    def test_whole_stacks_are_kept_and_converted(self):
        frames = [frame("torch::unwind::unwind()", 0, "??")]
        frames += [frame(f"call{depth}", depth + 1) for depth in range(300)]
        log = self.snapshot([entry("alloc", 1, frames=frames)])
        self.run_command("convert", log, "-o", "run.csv")
        for path in log, "run.csv":
            [group] = self.json("analyze", path)["peak"]["groups"]
            self.assertEqual(
                [each["line"] for each in group["call_stack"]], [*range(301)]
            )
            self.assertEqual(
                (group["site"], group["libraries"]), ("train.py:1 call0", [])
            )

    def test_a_trace_may_span_days(self):
        late = entry("free_requested", 1, time_us=5 + 3 * 86_400_000_000)
        log = self.snapshot([entry("alloc", 1), late])
        self.assertEqual(self.json("analyze", log)["seconds"], 3 * 86_400)

    def test_several_devices_need_a_choice(self):
        log = self.snapshot([], [entry("alloc", 1)], [entry("alloc", 2)])
        self.assert_refused(["analyze", log], "--log-device", "1, 2")
        self.assertEqual(
            self.json("analyze", log, "--log-device", 2)["peak_live_bytes"], 2
        )

    def test_code_in_one_is_refused_and_not_run(self):
        self.assert_refused(
            ["analyze", self.snapshot([MakesAFolder()])], "plain values"
        )
        self.assertFalse((self.folder / "made").exists())

    def test_other_pickles_are_refused(self):
        self.assert_refused(["analyze", self.snapshot([])], "_record_memory_history")
        self.assert_refused(
            ["analyze", self.snapshot([{"action": "alloc"}])], "entry 1", "addr"
        )
        self.assert_refused(["analyze", self.file(pickle.dumps([1]))], "device_traces")
        self.assert_refused(
            ["analyze", self.file(SNAPSHOT.read_bytes()[:999])], "ends early"
        )
        self.assert_refused(["analyze", self.file(b"\x80\x04]h\x07.")], "damaged")
        itself = []
        itself.append(itself)
        self.assert_refused(["analyze", self.file(pickle.dumps(itself))], "damaged")

    def test_a_failed_conversion_leaves_the_old_file(self):
        old = self.file("old", "out.csv")
        link = self.folder / "link.csv"
        link.symlink_to(old)
        for name in old, link:
            words = ["convert", self.snapshot([]), "-o", name, "--overwrite"]
            self.assert_refused(words, "no trace")
        link.unlink()
        self.assertEqual(old.read_text(), "old")
        self.assertEqual(sorted(os.listdir(self.folder)), ["out.csv", "s.pickle"])


if __name__ == "__main__":
    unittest.main()
