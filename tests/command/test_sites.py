"""Call sites: in analyze, across a job's logs, and in diff."""

import unittest

from support import MIB, CommandTest, Log, training_log


class Sites(CommandTest):
    def test_blocks_are_grouped_by_the_users_line_over_the_librarys(self):
        log = self.file(training_log())
        found = self.json("analyze", log)
        self.assertEqual(
            [(each["site"], each["bytes"] / MIB) for each in found["peak"]["groups"]],
            [
                ("train.py:12 step", 22),
                ("train.py:10 step", 8),
                ("train.py:14 step", 3),
            ],
        )
        self.assertEqual(found["leaks"]["groups"][0]["site"], "train.py:10 step")
        self.assertRegex(
            self.run_command("analyze", log).stdout,
            r"train.py:12 step\n +torch/nn/linear.py:125 forward \(20.00 MiB\)\n +torch/nn/norm",
        )

    def test_labels_tell_apart_the_callers_of_one_line(self):
        log = Log()
        stack = log.stack(("make", "a.py", 1))
        for size, label in (3, "weights"), (2, ""), (1, "history"):
            log.allocate(size, Label=label, **stack)
        self.assertEqual(
            [
                each["site"]
                for each in self.json("analyze", self.file(log))["peak"]["groups"]
            ],
            ["a.py:1 make [weights]", "a.py:1 make", "a.py:1 make [history]"],
        )

    def test_a_failure_has_its_site_and_what_was_live_then(self):
        log = Log()
        held = log.allocate(MIB, **log.stack(("load", "a.py", 1)))
        log.fail(MIB, **log.stack(("grow", "a.py", 2)))
        log.free(held)
        found = self.json("analyze", self.file(log))
        self.assertEqual(found["failures"][0]["site"], "a.py:2 grow")
        self.assertEqual(found["at_failure"]["groups"][0]["site"], "a.py:1 load")

    def test_the_users_frame_is_found_in_each_kind_of_stack(self):
        installed = "/env/site-packages"
        allocator = "c10::cuda::CUDACachingAllocator::malloc(unsigned long)", "", 0
        for frames, site, library in [
            (
                [
                    ("void thrust::fill<int>(int*)", "/cuda/include/thrust/fill.h", 9),
                    (
                        "void app::solve<float>(grid<2> const&) const",
                        "/src/solve.cu",
                        31,
                    ),
                    ("main", "/src/main.cpp", 5),
                ],
                "solve.cu:31 app::solve",
                "fill.h:9 thrust::fill",
            ),
            (
                [
                    ("empty", f"{installed}/torch/tensor.py", 3),
                    ("profile", f"{installed}/server/worker.py", 80),
                    ("_run_code", "/usr/lib/python3.11/runpy.py", 88),
                ],
                "server/worker.py:80 profile",
                "torch/tensor.py:3 empty",
            ),
            (
                [
                    allocator,
                    ("at::native::mm(at::Tensor const&)", "", 0),
                    ("torch::autograd::generated::MmBackward0::apply()", "", 0),
                    ("start_thread", "./nptl/pthread_create.c", 442),
                ],
                "torch::autograd::generated::MmBackward0::apply",
                "at::native::mm",
            ),
            (
                [allocator, ("<module>", "/home/me/bin/serve", 4)],
                "serve:4 <module>",
                None,
            ),
        ]:
            log = Log()
            log.allocate(1, **log.stack(*frames))
            [group] = self.json("analyze", self.file(log))["peak"]["groups"]
            self.assertEqual(group["site"], site)
            self.assertEqual(
                [each["site"] for each in group["libraries"]], [library] * bool(library)
            )

    def test_with_no_stacks_blocks_are_grouped_by_label_and_else_by_size(self):
        log = Log()
        for size, label in (10, "a"), (20, "a"), (7, ""), (7, ""), (9, ""):
            log.allocate(size, Label=label)
        groups = self.json("analyze", self.file(log))["peak"]["groups"]
        self.assertEqual(
            [(each["site"], each["bytes"], each["block_bytes"]) for each in groups],
            [("a", 30, None), (None, 14, 7), (None, 9, 9)],
        )

    def test_a_peak_above_the_limit_fails(self):
        log = self.file(training_log())
        self.run_command("analyze", log, "--max-peak", "33MiB")
        done = self.run_command("analyze", log, "--max-peak", "32.5MiB", status=1)
        self.assertIn("512.00 KiB over --max-peak", done.stderr)
        self.assertIn("train.py:12", done.stdout)

    def test_a_job_shows_each_rank_and_where_the_largest_differs(self):
        logs = [
            self.file(training_log(cache=cache * MIB), f"rank{rank}.csv").name
            for rank, cache in enumerate([3, 4, 50, 2])
        ]
        found = self.json("analyze", *logs, "--max-peak=40MiB", status=1)
        self.assertEqual(
            [each["peak_live_bytes"] / MIB for each in found["logs"]], [33, 34, 80, 32]
        )
        [site] = found["largest"]["sites"]
        self.assertEqual(
            (site["after_site"], site["change_bytes"]), ("train.py:14 step", 47 * MIB)
        )
        self.assertIn(
            "in rank2.csv: +47.00 MiB over rank0.csv",
            self.run_command("analyze", *logs).stdout,
        )


class Diff(CommandTest):
    def changes(self, before, after):
        found = self.json("diff", self.file(before, "a.csv"), self.file(after, "b.csv"))
        sites = found["sites"]
        self.assertEqual(
            sum(each["change_bytes"] for each in sites), found["change_bytes"]
        )
        return [
            (e["before_site"], e["after_site"], e["change_bytes"] / MIB) for e in sites
        ]

    def test_lines_may_shift_and_packages_may_move(self):
        for shift in 0, 2, 7:
            moved = {"shift": shift, "packages": "/opt/other/dist-packages"}
            self.assertEqual(self.changes(training_log(), training_log(**moved)), [])
            self.assertEqual(
                self.changes(training_log(), training_log(**moved, cache=MIB)),
                [("train.py:14 step", f"train.py:{14 + shift} step", -2)],
            )
        self.assertRegex(
            self.run_command("diff", "a.csv", "b.csv").stdout,
            r"-2.00 MiB .* train.py:21 step \(was train.py:14 step\)",
        )

    def test_a_new_line_among_old_ones_is_the_only_change(self):
        def log_of(*sizes):
            log = Log()
            for line, size in enumerate(sizes, 1):
                log.allocate(size * MIB, **log.stack(("step", "a.py", line)))
            return log

        old, new = log_of(1, 2, 3), log_of(1, 9, 2, 3)
        self.assertEqual(self.changes(old, new), [(None, "a.py:2 step", 9)])
        self.assertEqual(self.changes(new, old), [("a.py:2 step", None, -9)])

    def test_with_no_stacks_it_compares_labels_and_sizes(self):
        before, after = Log(), Log()
        before.allocate(MIB, Label="cache")
        after.allocate(5 * MIB, Label="cache")
        before.allocate(2 * MIB)
        self.assertEqual(
            self.changes(before, after),
            [("cache", "cache", 4), ("blocks of 2.00 MiB", None, -2)],
        )


if __name__ == "__main__":
    unittest.main()
