"""Help, mistakes on the command line, the progress bar, `resources` and `info`."""

import os
import pty
import select
import subprocess
import unittest

from support import COMMAND, REAL_LOGS, SAMPLES, CommandTest

LOG = SAMPLES / "rmm_current.csv"


class Usage(CommandTest):
    def test_each_subcommand_has_help_with_an_example(self):
        for name in (
            "replay",
            "analyze",
            "diff",
            "tune",
            "report",
            "convert",
            "resources",
            "info",
        ):
            self.assertIn(name, self.run_command("--help").stdout)
            self.assertRegex(
                self.run_command(name, "--help").stdout, f"Example:\n .*millpond {name}"
            )

    def test_mistakes_exit_with_2(self):
        self.assert_refused([], "replay")
        self.assert_refused(["play"], "play")
        self.assert_refused(["replay"], "LOG")
        self.assert_refused(["replay", LOG, LOG], LOG.name)
        self.assert_refused(["diff", LOG], "BEFORE")
        self.assert_refused(["diff", "-", "-"], "only one log")
        self.assert_refused(
            ["analyze", LOG, "--max-peak", "much"], "--max-peak", "16GiB"
        )
        self.assert_refused(["convert", LOG, "--format", "svg"], "pprof")
        self.assert_refused(["replay", LOG, "--repeat", "-1"], "--repeat")
        self.assert_refused(
            ["replay", LOG, "-r", "pool", "-r", "pol"], '"pol"', "arena"
        )
        self.assert_refused(["replay", LOG, "-r", "pool" + " " * 20000], "limit")
        self.assert_refused(["replay", LOG, "--device", "tpu"], "tpu", "simulated")
        self.assert_refused(
            ["replay", LOG, "--device", "gpu", "--device-memory", "1GiB"], "cannot go"
        )
        self.assert_refused(["report", LOG, "-o", "no/such.html"], "no/such.html")
        copy = self.file(LOG.read_text())
        self.assert_refused(["report", copy, "-o", copy], "the log itself")

    def test_output_replaces_only_a_report_unless_told_to(self):
        for subcommand in "convert", "report":
            other = self.file("precious", "other.csv")
            self.assert_refused([subcommand, LOG, "-o", other], "--overwrite")
            self.assertEqual(other.read_text(), "precious")
            self.run_command(subcommand, LOG, "-o", other, "--overwrite")
            self.assertNotIn("precious", other.read_text())
        self.run_command("report", LOG, "-o", other)

    def test_logging_over_the_replayed_log_keeps_it(self):
        log = self.file(LOG.read_text())
        self.run_command("replay", log, "-r", "logging(run.csv) | pool")
        self.assertEqual((self.folder / "run.1.csv").read_text(), LOG.read_text())

    def test_with_no_gpu_it_uses_the_simulated_device_and_says_so(self):
        no_gpu = {"MILLPOND_DEVICE": "", "CUDA_VISIBLE_DEVICES": ""}
        self.assertRegex(
            self.run_command("replay", LOG, **no_gpu).stdout, "simulated.*no GPU"
        )
        self.assert_refused(["replay", LOG, "--device", "gpu"], "simulated", **no_gpu)

    def test_long_work_shows_a_progress_bar_on_a_terminal(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        words = [
            COMMAND,
            "replay",
            REAL_LOGS / "gnn_train.csv.gz",
            "--repeat",
            "1000000",
        ]
        with subprocess.Popen(words, stderr=terminal) as running:
            shown = b""
            while (
                b"replaying [" not in shown and select.select([screen], [], [], 60)[0]
            ):
                shown += os.read(screen, 1000)
            running.kill()
        self.assertIn(b"replaying [", shown)

    def test_resources_lists_the_layers_and_their_options(self):
        layers = {layer["name"]: layer for layer in self.json("resources")["layers"]}
        self.assertEqual(
            [layers[name]["role"] for name in ("cuda", "pool", "logging")],
            ["upstream", "pool", "adaptor"],
        )
        self.assertIn("max", [option["name"] for option in layers["pool"]["options"]])
        self.assertIn("auto_flush", self.run_command("resources").stdout)

    def test_replay_says_nothing_of_a_stack_that_is_set_for_programs(self):
        done = self.run_command("replay", LOG, MILLPOND_RESOURCE="cuda")
        self.assertNotIn("MILLPOND_RESOURCE", done.stderr)

    def test_info_shows_the_stack_and_leaves_its_log_alone(self):
        log = self.file("precious")
        settings = {
            "MILLPOND_DEVICE": "simulated(count=3, memory=2GiB)",
            "MILLPOND_ADAPTORS": "logging(run.csv)",
        }
        devices = self.json("info", **settings)["devices"]
        self.assertEqual([device["total_bytes"] for device in devices], [2 << 30] * 3)
        self.assertEqual(devices[2]["stack"], "logging(run.csv) | pool | virtual")
        self.assertEqual(log.read_text(), "precious")
        self.assert_refused(
            ["info"], "MILLPOND_RESOURCE", "pol", MILLPOND_RESOURCE="pol"
        )


if __name__ == "__main__":
    unittest.main()
