"""millpond analyze and millpond tune."""

import subprocess
import unittest

from support import COMMAND, GIB, MIB, REAL_LOGS, CommandTest, Log, steady_log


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

    def test_no_stack_gets_more_than_the_logs_own_device_had(self):
        log = steady_log()
        log.fail(700 * MIB, Reserved=512 * MIB, DeviceFree=470 * MIB, DeviceTotal=GIB)
        found = self.json("tune", self.file(log), "--device", "simulated")
        self.assertEqual(found["device_memory_bytes"], GIB)
        advised = found["recommended"]
        self.assertTrue(advised["retries"][0]["succeeds"])
        self.assertLessEqual(advised["peak_reserved_bytes"], 982 * MIB)

    def test_no_setting_is_advised_that_would_fail_again(self):
        for request, free in (800, 704), (512, 10):
            log = steady_log()
            log.fail(
                request * MIB,
                Reserved=320 * MIB,
                DeviceFree=free * MIB,
                DeviceTotal=GIB,
            )
            self.assertIsNone(self.json("tune", self.file(log))["recommended"])
            text = self.run_command("tune", self.file(log)).stdout
            self.assertIn("No setting is advised", text)
            self.assertNotIn("MILLPOND_RESOURCE", text)
        larger = self.json("tune", self.file(log), "--device-memory=2GiB")
        self.assertTrue(larger["recommended"]["retries"][0]["succeeds"])

    def test_the_hosts_limit_on_addresses_is_named(self):
        log = Log()
        log.allocate(16 * GIB)

        def run(*words):
            limited = ["prlimit", f"--as={4 * GIB}", COMMAND, *words]
            return subprocess.run(limited, capture_output=True, text=True, check=False)

        if run("--version").returncode != 0:
            self.skipTest("a sanitizer needs more addresses")
        for subcommand in "tune", "replay":
            done = run(subcommand, self.file(log))
            self.assertEqual(done.returncode, 1)
            self.assertIn(
                "4.00 GiB of addresses (ulimit -v)", done.stdout + done.stderr
            )
            self.assertNotIn("No stack finishes", done.stdout)

    def test_a_stack_that_spills_is_tuned_within_the_device(self):
        log = Log()
        log.allocate(2 * GIB)
        stack = "fallback(to=managed) | Pool"
        found = self.json("tune", self.file(log), "-r", stack, "--device-memory=1GiB")
        self.assertEqual(found["results"][0]["pattern"], stack + "(max={size})")
        self.assertLessEqual(found["results"][0]["least_bytes"], GIB)


if __name__ == "__main__":
    unittest.main()
