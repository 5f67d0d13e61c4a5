"""Why a log ran out of memory. planted/check.py tries many more programs."""

import unittest

from support import GIB, MIB, REAL_LOGS, SAMPLES, CommandTest, Log, steady_log

FULL = {"Reserved": 1000 * MIB, "DeviceFree": 24 * MIB, "DeviceTotal": GIB}


def flight_record(evicts):
    """Keeps 8 MiB in each of 94 rounds. Only the last four rounds are whole."""
    log = Log()
    log.allocate(200 * MIB)
    kept = [log.allocate(8 * MIB, Label="kept", Dropped=2) for _ in range(90)]
    for turn in range(4):
        log.free(log.allocate(64 * MIB, Dropped="" if turn else 1))
        if evicts:
            log.free(kept.pop(0))
        kept.append(log.allocate(8 * MIB, Label="kept"))
    log.fail(80 * MIB, **FULL)
    return log


class Verdicts(CommandTest):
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

    def diagnosis(self, log):
        path = self.file(log) if isinstance(log, Log) else log
        return self.json("analyze", path)["diagnosis"]

    def test_frees_while_the_program_unwinds_hide_no_leak(self):
        log = steady_log(leak=18 * MIB)
        kept = [row for row in log.rows if row.get("Label") in ("history", "weights")]
        log.fail(64 * MIB, **FULL)
        for row in kept:
            log.free((int(row["Pointer"], 16), row["Size"]))
        found = self.diagnosis(log)
        self.assertEqual((found["cause"], found["ends_the_log"]), ("leak", True))
        self.assertIn("under the label history", found["explanation"])

    def test_real_leaks_are_laid_to_their_source(self):
        for name, source in [
            ("leak_under_cap.csv.gz", "under the label metrics"),
            ("leak_under_fraction.pickle.gz", "at leaky.py:14 step"),
        ]:
            found = self.diagnosis(SAMPLES / name)
            self.assertEqual(found["cause"], "leak")
            self.assertIn(source, found["explanation"])

    def test_addresses_that_were_once_used_prove_no_capacity(self):
        log = Log()
        for _ in range(50):
            log.free(log.allocate(GIB))
        log.allocate(GIB)
        log.fail(GIB)
        found = self.diagnosis(log)
        self.assertEqual(found["cause"], "unknown")
        self.assertIn("logging adaptor", found["explanation"])

    def test_a_refusal_beside_free_memory_is_no_fragmentation(self):
        log = steady_log()
        log.fail(128 * MIB, Reserved=320 * MIB, DeviceFree=70 * GIB)
        found = self.diagnosis(log)
        self.assertEqual(found["cause"], "unknown")
        self.assertIn("limit", found["explanation"])

    def test_memory_is_not_called_idle_where_the_log_lacks_blocks(self):
        log = steady_log()
        log.free((0x10, 512))
        log.fail(512 * MIB, **FULL)
        self.assertEqual(self.diagnosis(log)["cause"], "unknown")

    def test_a_pile_is_told_of_whatever_the_cause(self):
        log = steady_log(leak=18 * MIB)
        [pile] = self.json("analyze", self.file(log))["piles"]
        self.assertEqual(pile["site"], "history")
        self.assertAlmostEqual(pile["bytes"] / (40 * 18 * MIB), 1, delta=0.1)
        log.fail(900 * MIB, **FULL)
        found = self.diagnosis(log)
        self.assertEqual(found["cause"], "need")
        self.assertIn("piled up, under the label history", found["explanation"])

    def test_healthy_programs_have_no_pile(self):
        for log in REAL_LOGS.rglob("*.csv.gz"):
            self.assertEqual(self.json("analyze", log, "--top=1")["piles"], [], log)

    def test_the_ages_of_older_blocks_show_a_slow_leak(self):
        self.assertEqual(self.diagnosis(flight_record(evicts=False))["cause"], "leak")
        self.assertNotEqual(self.diagnosis(flight_record(evicts=True))["cause"], "leak")


if __name__ == "__main__":
    unittest.main()
