"""The bundled logs, on the device that MILLPOND_DEVICE names."""

import os
import unittest

from support import REAL_LOGS, CommandTest

# rows, streams, peak live bytes, live bytes at the end
FIGURES = {
    "gpt2_train": (112223, 1, 9948581016, 68157440),
    "llama_generate": (193135, 1, 2786472736, 33554432),
    "resnet_train": (38727, 1, 4685113759, 68157440),
    "gnn_train": (37034, 1, 4391486120, 67108864),
    "cupy_analytics": (31932, 4, 2496991135, 0),
}


class RealLogs(CommandTest):
    def test_each_finishes_in_six_percent_more_than_its_peak(self):
        for name, expected in FIGURES.items():
            with self.subTest(name):
                cap = expected[2] * 106 // 100
                found = self.json(
                    "replay", REAL_LOGS / f"{name}.csv.gz", "-r", f"pool(max={cap})"
                )
                keys = "rows", "streams", "peak_live_bytes", "live_at_end_bytes"
                self.assertEqual(tuple(found[key] for key in keys), expected)
                self.assertTrue(
                    os.environ["MILLPOND_DEVICE"].startswith(found["device"])
                )
                self.assertTrue(
                    expected[2] <= found["results"][0]["peak_reserved_bytes"] <= cap
                )

    def test_one_on_several_streams_finishes_ten_times_in_a_row(self):
        cap = FIGURES["cupy_analytics"][2] * 106 // 100
        log = REAL_LOGS / "cupy_analytics.csv.gz"
        found = self.json("replay", log, "-r", f"pool(max={cap})", "--repeat", 9)
        self.assertTrue(found["results"][0]["completed"])


if __name__ == "__main__":
    unittest.main()
