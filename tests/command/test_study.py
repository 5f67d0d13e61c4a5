"""millpond analyze and millpond tune."""

import unittest

from support import GIB, MIB, REAL_LOGS, CommandTest, Log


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


class Analyze(CommandTest):
    def test_the_figures(self):
        log = Log()
        kept = [log.allocate(100, Label="kept") for _ in range(3)]
        big = log.allocate(1024, Label="big", Stream="0x50")
        log.free(big)
        log.free(kept[0])
        log.fail(5000, Cap=4000, Label="big")
        found = self.json("analyze", self.file(log))

        def groups(key):
            return [
                (g["label"], g["blocks"], g["bytes"], g["first_line"])
                for g in found[key]["groups"]
            ]

        def bins(key, bound):
            return {
                each[bound]: each["blocks"] for each in found[key] if each["blocks"]
            }

        self.assertEqual((found["peak"]["line"], found["peak"]["bytes"]), (5, 1324))
        self.assertEqual(groups("peak"), [("big", 1, 1024, 5), ("kept", 3, 300, 2)])
        self.assertEqual(groups("leaks"), [("kept", 2, 200, 3)])
        self.assertEqual(bins("sizes", "up_to_bytes"), {128: 3, 1024: 1})
        self.assertEqual(bins("lifetimes", "up_to_microseconds"), {1000: 1, 10000: 1})
        self.assertEqual(
            [
                (s["stream"], s["allocations"], s["frees_of_other_streams_blocks"])
                for s in found["by_stream"]
            ],
            [("0x50", 1, 0), ("default", 3, 1)],
        )
        self.assertEqual(
            [
                (each["label"], each["at_peak_bytes"], each["at_end_bytes"])
                for each in found["labels"]
            ],
            [("big", 1024, 0), ("kept", 300, 200)],
        )
        [failure] = found["failures"]
        self.assertEqual(
            (failure["line"], failure["live_bytes"], failure["cap_bytes"]),
            (8, 200, 4000),
        )
        self.assertEqual(
            len(self.json("analyze", self.file(log), "--top", 1)["labels"]), 1
        )

    def test_a_label_cannot_steer_the_terminal_or_break_the_json(self):
        log = Log()
        log.allocate(1, Label=r"\x1b[2J\xff")
        path = self.file(log)
        self.assertEqual(
            self.json("analyze", path)["labels"][0]["label"], "\x1b[2J\ufffd"
        )
        log.rows[0]["Label"] = r"\x1b[2J"
        self.assertIn(r"\x1b[2J", self.run_command("analyze", self.file(log)).stdout)


class Tune(CommandTest):
    def test_each_least_size_finishes_and_less_does_not(self):
        log = REAL_LOGS / "gnn_train.csv.gz"
        found = self.json("tune", log, "-r", "pool", "-r", "statistics | arena({size})")
        for result in found["results"]:
            self.run_command("replay", log, "-r", result["resource"])
        less = f"pool(max={found['results'][0]['least_bytes'] * 99 // 100})"
        self.run_command("replay", log, "-r", less, status=1)
        self.run_command("replay", log, "-r", found["recommended"]["resource"])
        self.assertIsNone(found["diagnosis"])

    def test_the_last_line_is_the_setting_and_serves_the_failed_request(self):
        log = steady_log()
        log.fail(GIB)
        name, stack, _ = (
            self.run_command("tune", self.file(log)).stdout.splitlines()[-1].split("'")
        )
        self.assertEqual(name, "MILLPOND_RESOURCE=")
        [result] = self.json("replay", self.file(log), "-r", stack)["results"]
        self.assertTrue(result["retries"][0]["succeeds"])

    def test_no_stack_fits_a_small_device(self):
        found = self.json(
            "tune", self.file(steady_log()), "--device-memory", "300MiB", status=1
        )
        self.assertEqual({result["least_bytes"] for result in found["results"]}, {None})

    def cause(self, log, request, *words, **facts):
        log.fail(request, **facts)
        found = self.json("tune", self.file(log), "-r", "pool", *words)["diagnosis"]
        self.assertEqual(
            (found["line"], found["ends_the_log"]), (len(log.rows) + 1, True)
        )
        return found["cause"]

    def test_the_cause_of_running_out(self):
        for cause, leak, request, reserved, free, cap in [
            ("fragmentation", 0, 512, 1000, 24, ""),
            ("fragmentation", 0, 128, 512, 512, 512 * MIB),
            ("limit", 0, 512, 320, 704, 512 * MIB),
            ("outside", 0, 512, 320, 10, ""),
            ("need", 0, 800, 320, 704, ""),
            ("need", 0, 800, 320, 704, 512 * MIB),
            ("leak", 18, 64, 1000, 24, ""),
            ("need", 18, 900, 1000, 24, ""),
        ]:
            with self.subTest(cause=cause, request=request):
                facts = {
                    "Reserved": reserved * MIB,
                    "DeviceFree": free * MIB,
                    "DeviceTotal": GIB,
                    "Cap": cap,
                }
                self.assertEqual(
                    self.cause(steady_log(leak=leak * MIB), request * MIB, **facts),
                    cause,
                )

    def test_the_cause_from_rmms_columns_alone(self):
        self.assertEqual(self.cause(steady_log(leak=18 * MIB), 64 * MIB), "leak")
        self.assertEqual(
            self.cause(steady_log(), GIB, "--device-memory", "1GiB"), "need"
        )
        self.assertEqual(self.cause(steady_log(), GIB), "unknown")
        holes = Log()
        for block in [holes.allocate(MIB) for _ in range(64)][::2]:
            holes.free(block)
        self.assertEqual(self.cause(holes, 8 * MIB), "fragmentation")

    def test_the_cause_in_a_log_that_millpond_wrote(self):
        log = self.file(steady_log())
        for cause, stack, memory in [
            ("limit", "limiting(300MiB) | pool", "1GiB"),
            ("limit", "pool(max=300MiB)", "1GiB"),
            ("need", "pool", "300MiB"),
        ]:
            with self.subTest(stack):
                self.run_command(
                    "replay",
                    log,
                    "-r",
                    f"logging(failed.csv) | {stack}",
                    "--device-memory",
                    memory,
                    status=1,
                )
                self.assertEqual(
                    self.json("tune", "failed.csv", "-r", "pool")["diagnosis"]["cause"],
                    cause,
                )

    def test_a_stack_that_spills_is_tuned_within_the_device(self):
        log = Log()
        log.allocate(2 * GIB)
        stack = "fallback(to=managed) | Pool"
        found = self.json("tune", self.file(log), "-r", stack, "--device-memory=1GiB")
        self.assertEqual(found["results"][0]["pattern"], stack + "(max={size})")
        self.assertLessEqual(found["results"][0]["least_bytes"], GIB)


if __name__ == "__main__":
    unittest.main()
