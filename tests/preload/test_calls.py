"""What `millpond run` makes of each driver call. It runs on the stand-in and on the GPU."""

import re
import signal
import subprocess
import unittest

from run_support import PROGRAM, STAND_IN, RunTest, line_of
from support import MIB, rows_of

POOLED = ("--resource", "pool")
ROUTES = "linked dlsym global_dlsym lookup first_lookup"


class Watching(RunTest):
    def test_sees_every_route(self):
        report = self.report(f"leak {ROUTES}", "--leaks", status=1)
        self.assertIn("leaked 20.00 MiB (20971520 bytes) in 5 blocks", report)
        first_frames = re.findall(r"#0 .* at .*/(.*)", report)
        self.assertEqual(first_frames, [line_of("route")] * 5)

    def test_passes_a_clean_program(self):
        scenarios = f"{ROUTES} other_lookups kinds threads fork ported"
        for options in ((), POOLED):
            report = self.report(scenarios, "--leaks", *options, ALLOCATE_EARLY="1")
            self.assertRegex(report, r"3\.00 MiB +1 block +early_library\.cpp")
            self.assertTrue(report.endswith("no leaks in 1 process\n"), report)

    def test_sees_every_kind_of_memory(self):
        report = self.report("leak kinds", "--leaks", status=1)
        sizes = {
            "pitched": 2,
            "array": 4,
            "managed": 8,
            "stream-ordered": 16,
            "mapped": 32,
            "pinned": 2,
        }
        for kind, size in sizes.items():
            leak = rf'\({size * MIB} bytes\).*"{kind}"\n.*{line_of(kind)}\n'
            self.assertRegex(report, leak)
        self.assertIn("device 0: leaked 63.00 MiB", report)
        self.assertIn("pinned memory: leaked 3.00 MiB", report)

    def test_names_those_who_held_the_peak(self):
        for options in ((), POOLED):
            report = self.report("peak", *options)
            self.assertIn("in 12 calls", report)
            self.assertIn("device 0: a peak of 36.00 MiB\n", report)
            self.assertEqual(
                re.findall(r"(\S+) MiB +(\d) blocks? +(\S+)", report),
                [
                    ("30.00", "3", line_of("three blocks")),
                    ("6.00", "1", line_of("one block")),
                ],
            )

    def test_shows_what_is_unaccounted_for(self):
        self.assertRegex(
            self.report("kinds"), r"iB of the .* in use is unaccounted for"
        )

    def test_counts_the_blocks_of_a_ported_program_and_not_its_pools(self):
        report = self.report("leak ported", "--leaks", status=1)
        self.assertIn("a peak of 12.00 MiB", report)
        self.assertRegex(
            report, rf"leaked 7\.00 MiB.*\n\n.*\n.*{line_of('from a stack')}"
        )

    def test_bad_calls_fail_as_they_would_have(self):
        alone = subprocess.check_output([PROGRAM, "bad_calls"], text=True)
        for options in (("--log", "run.csv"), POOLED, ("--resource", "pool | cuda")):
            self.assertEqual(self.watch("bad_calls", "--leaks", *options).stdout, alone)

    def test_a_free_by_the_wrong_function_is_still_a_leak(self):
        report = self.report("leak bad_calls", "--leaks", status=1)
        self.assertIn("leaked 8.00 MiB", report)

    def test_logs_each_call_with_its_stream_and_line(self):
        self.watch("kinds default_streams peak", "--log", "run.csv")
        found = self.json("analyze", "run.csv")
        self.assertEqual(found["peak_live_bytes"], 63 * MIB)
        self.assertIn(line_of("mapped"), str(found))
        rows = rows_of(self.folder / "run.csv")
        self.assertEqual(len(rows), 28)
        self.assertEqual([rows[12]["Stream"], rows[14]["Stream"]], ["0x1", "0x2"])
        self.assertEqual(len(rows_of(self.folder / "run.devhost.csv")), 4)


class Limits(RunTest):
    def test_is_exact_and_is_what_the_driver_reports(self):
        for options in ((), POOLED):
            report = self.report("limit", "--limit", "64MiB", "--leaks", *options)
            self.assertIn("5 failed requests", report)

    def test_a_program_that_aborts_still_shows_who_filled_the_card(self):
        options = "--limit", "100MiB", "--log", "run.csv"
        report = self.report("fill_and_abort", *options, status=-signal.SIGABRT)
        self.assertRegex(report, rf"96\.00 MiB +6 blocks +{line_of('fills the card')}")
        self.assertEqual(rows_of(self.folder / "run.csv")[-1]["Cap"], str(100 * MIB))

    def test_the_blocks_of_an_ended_context_stop_counting_but_are_leaks(self):
        for options in ((), POOLED):
            options = "--leaks", "--limit", "64MiB", *options
            report = self.report("reset leak own_context", *options, status=1)
            self.assertIn("a peak of 40.00 MiB\n", report)
            self.assertIn("leaked 200.00 MiB", report)


class Serving(RunTest):
    def logged_sizes(self, scenarios):
        self.watch(scenarios, "--resource", "logging(stack.csv) | pool")
        return [int(row["Size"]) for row in rows_of(self.folder / "stack.csv")]

    def test_the_stack_serves_plain_memory_of_the_primary_context(self):
        sizes = self.logged_sizes("lookup kinds own_context")
        self.assertEqual(sizes, [4 * MIB, 4 * MIB, MIB, MIB])

    def test_queries_answer_for_the_block(self):
        for stack in ("pool", "pool | cuda", "async"):
            self.watch("queries", "--leaks", "--resource", stack)

    def test_an_ipc_handle_is_right_or_is_refused_with_the_way_out(self):
        for stack in ("pool", "arena(64MiB) | cuda"):
            done = self.watch("share", "--resource", stack)
            self.assertEqual(done.stdout, "801\n")
            self.assertRegex(
                done.stderr, "cudaIpcGetMemHandle was refused.*--resource cuda"
            )

    def test_idle_memory_is_free_and_goes_back_when_the_driver_needs_it(self):
        self.assertNotIn("failed request", self.report("reuse_the_card", *POOLED))

    def test_blocks_do_not_sleep_with_the_tag_of_the_moment(self):
        self.assertIn("a peak of 8.00 MiB", self.report("sleep", *POOLED))

    def test_a_stack_that_cannot_be_made_is_explained(self):
        report = self.report("linked", "--resource", "arena(1TiB)", status=9)
        self.assertIn("the stack could not be made: out of memory", report)


@unittest.skipIf(STAND_IN, "the runtime needs the real driver")
class Runtimes(RunTest):
    def test_sees_and_serves_each_runtime(self):
        for runtime, options in (
            ("static", POOLED),
            ("static", ()),
            ("shared", POOLED),
        ):
            program = PROGRAM.with_name(f"{runtime}_runtime_program")
            words = "run", "--leaks", *options, program, "leak"
            report = self.run_command(*words, status=1).stderr
            self.assertIn("a peak of 24.00 MiB", report)
            self.assertIn("leaked 8.00 MiB", report)
            self.assertRegex(
                report, f"#0 main at .*{line_of('runtime', 'runtime_program.cu')}"
            )


if __name__ == "__main__":
    unittest.main()
