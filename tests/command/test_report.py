"""millpond report, opened in headless Chromium."""

import json
import re
import shutil
import subprocess
import unittest
from urllib.parse import unquote

from support import MIB, REAL_LOGS, SAMPLES, CommandTest, Log, training_log

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")


@unittest.skipUnless(BROWSER, "needs Chromium")
class Report(CommandTest):
    def use(self, log, *words):
        self.run_command("report", log, "-o", "report.html", *words)
        page = self.folder / "report.html"
        self.assertNotRegex(
            page.read_text().split('id="data"')[0], r"\b(src|href)=|url\("
        )
        with page.open("a") as file:
            file.write(
                f"<script>{(SAMPLES.parent / 'use_report.js').read_text()}</script>"
            )
        done = subprocess.run(
            [
                BROWSER,
                "--headless",
                "--no-sandbox",
                "--disable-gpu",
                "--window-size=1300,1000",
                "--disable-background-networking",
                "--host-resolver-rules=MAP * ~NOTFOUND",
                "--enable-logging=stderr",
                f"--user-data-dir={self.folder}/profile",
                "--dump-dom",
                page.as_uri(),
            ],
            capture_output=True,
            text=True,
            timeout=120,
            check=True,
        )
        self.assertEqual(
            [line for line in done.stderr.splitlines() if ":CONSOLE" in line], []
        )
        return json.loads(unquote(re.search("<title>(.*?)</title>", done.stdout)[1]))

    def test_a_real_log_is_drawn_with_zoom_and_hover(self):
        seen = self.use(
            REAL_LOGS / "gpt2_train.csv.gz", "-r", "pool", "-r", "arena(4GiB)"
        )
        self.assertIn("9.27 GiB", seen["text"])
        self.assertIn("out of memory, line", seen["text"])
        self.assertGreater(min(seen["painted"]), 0.05)
        self.assertRegex(
            seen["timeline_tip"], r"live: [\d.]+ .iB.*reserved by pool: [\d.]+ .iB"
        )
        self.assertEqual(seen["zoomed"][0], seen["zoomed"][1])
        self.assertNotEqual(seen["zoomed"][1], seen["whole"])
        self.assertEqual(seen["reset"], seen["whole"])
        self.assertIn("100,000", seen["by_call"])

    def test_a_label_stays_text(self):
        label = "</script><img src=x onerror=alert(1)><!--{{script}}"
        log = Log()
        log.allocate(64 * MIB, Label=label)
        for _ in range(50):
            log.free(log.allocate(256))
        log.allocate(MIB, **log.stack((label, "<img src=x>", 1)))
        seen = self.use(self.file(log, "<img>.csv"))
        self.assertIn([f"<img src=x>:1 {label}", MIB], seen["peak_bars"])
        self.assertEqual(seen["images"], 0)
        self.assertIn(label, seen["text"])
        self.assertIn(label, seen["map_tip"])
        self.assertIn("64 MiB at 0x7f0000000000line 2, never freed", seen["logged_tip"])

    def test_flame_graphs_show_the_peak_the_leaks_and_any_instant(self):
        seen = self.use(self.file(training_log()))
        self.assertEqual(
            {name: size / MIB for name, size in seen["peak_bars"]},
            {
                "all": 33,
                "train.py:50 <module>": 33,
                "train.py:12 step": 22,
                "train.py:10 step": 8,
                "train.py:14 step": 3,
                "torch/nn/linear.py:125 forward": 20,
                "torch/nn/norm.py:60 forward": 2,
            },
        )
        tip, width = seen["last_bar"]
        self.assertEqual(tip, "torch/nn/norm.py:60 forward2 MiB, 6.1%")
        self.assertGreater(width, 50)
        self.assertEqual(seen["leak_bars"][-1], ["train.py:10 step", 8 * MIB])
        note, bars = seen["picked"]
        self.assertIn("18 MiB after call 2", note)
        self.assertIn(["torch/nn/linear.py:125 forward", 10 * MIB], bars)
        self.assertIn("train.py:10 steptrain.py:50 <module>", seen["logged_tip"])

    def test_a_failure_is_explained(self):
        self.assertIn(
            "ran out of memory on line 4", self.use(SAMPLES / "rmm_current.csv")["text"]
        )


if __name__ == "__main__":
    unittest.main()
