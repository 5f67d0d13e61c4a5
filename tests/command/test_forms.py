"""Every form in which a log comes gives the same figures, or a message that says why not."""

import gzip
import unittest

from support import MIB, SAMPLES, CommandTest, Log, rows_of

CLEAN = (SAMPLES / "rmm_current.csv").read_text()
ROWS = [line.split(",") for line in CLEAN.splitlines()]


def joined(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def with_sizes(spell, separator=","):
    return joined(
        [ROWS[0]] + [[*r[:4], spell(int(r[4])), r[5]] for r in ROWS[1:]], separator
    )


SAVED_AGAIN = {
    "gzip": gzip.compress(CLEAN.encode()),
    "two gzip members": gzip.compress(CLEAN[:99].encode())
    + gzip.compress(CLEAN[99:].encode()),
    "semicolons": joined(ROWS, ";"),
    "tabs": joined(ROWS, "\t"),
    "spaces": joined(ROWS, " , "),
    "quotes": joined([[f'"{field}"' for field in row] for row in ROWS]),
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.encode("utf-16"),
    "CRLF": joined(ROWS, end="\r\n"),
    "CR": joined(ROWS, end="\r"),
    "no last line break": CLEAN.rstrip(),
    "blank rows": joined(ROWS, end="\n\n,,,,,\n"),
    "titles": 'sep=,\n"Run 7, size and action",,\n5" of rain\n\n' + CLEAN,
    "columns moved": joined([row[::-1] for row in ROWS]),
    "upper case": CLEAN.upper(),
    "empty columns": joined([["", *row, "", ""] for row in ROWS]),
    "notes": joined(
        [ROWS[0] + ["Notes"]] + [row + ['"a ""b"",\nc"'] for row in ROWS[1:]]
    ),
    "header again": joined(ROWS[:3] + ROWS[:1] + ROWS[3:]),
    "decimal commas": joined(ROWS, ";").replace(".", ","),
    "thousands": with_sizes(lambda size: f'"{size:,}"'),
    "thousands with points": with_sizes(
        lambda size: f"{size:,}".replace(",", "."), ";"
    ),
    "exponents with every digit": CLEAN.replace(",4096,", ",4.096E+03,"),
    "comments": "# run 7\n" + CLEAN + "#end\n",
    "no header": joined(ROWS[1:]),
    "deallocate": CLEAN.replace("free", "deallocate"),
    "pasted": f"```csv\n{CLEAN}```\n",
    "decimals": with_sizes(lambda size: f"{size}.00"),
}


def figures(found):
    """Without what depends on the file's name and on line numbers."""
    if isinstance(found, list):
        return [figures(item) for item in found]
    if not isinstance(found, dict):
        return found
    return {
        k: figures(v)
        for k, v in found.items()
        if k not in ("log", "line", "first_line")
    }


class Forms(CommandTest):
    def test_each_sample_has_the_right_figures(self):
        for name, allocations, streams, seconds in [
            ("rmm_current.csv", 4, 2, 0.0016),
            ("rmm_0_19.csv", 3, 2, 0.0016),
            ("started_late_and_killed.csv", 3, 1, 0.001699),
        ]:
            with self.subTest(name):
                found = self.json("analyze", SAMPLES / name)
                self.assertEqual(found["peak_live_bytes"], 1051576)
                self.assertEqual(found["live_at_end_bytes"], 4096)
                self.assertEqual(found["allocations"], allocations)
                self.assertEqual(found["streams"], streams)
                self.assertAlmostEqual(found["seconds"], seconds)

    def test_a_late_start_and_a_cut_row_are_counted_and_told(self):
        log = SAMPLES / "started_late_and_killed.csv"
        found = self.json("replay", log)
        self.assertEqual((found["unmatched_frees"], found["cut_rows"]), (1, 1))
        told = self.run_command("replay", log).stderr
        self.assertIn("1 unmatched free (line 2)", told)
        self.assertIn("1 cut last row (line 8)", told)

    def test_a_row_cut_anywhere_is_left_out(self):
        row = "1,00:00:01.000000,allocate,0x7f0000000000,123456,0x55d0c0ffee00"
        # Cut after the 0 of 0x, it cannot be told from a whole row on the default stream.
        for length in set(range(1, len(row))) - {row.rindex("x")}:
            with self.subTest(row[:length]):
                found = self.json("analyze", self.file(CLEAN + row[:length]))
                self.assertEqual(
                    (found["live_at_end_bytes"], found["cut_rows"]), (4096, 1)
                )

    def test_rmm_0_14_has_no_threads_and_decimal_streams(self):
        found = self.json(
            "analyze",
            self.file(
                "Time,Action,Pointer,Size,Stream\n"
                "09:15:02:000100,allocate,0x100,10,94355079556608\n"
                "09:15:02:000200,allocate,0x200,5,0\n"
            ),
        )
        self.assertEqual(
            [s["stream"] for s in found["by_stream"]], ["0x55d0c0ffee00", "default"]
        )

    def test_the_per_thread_stream_differs_by_thread(self):
        log = Log()
        for thread, stream in [
            (1, "0x2"),
            (2, "0x2"),
            (1, "0x2"),
            (1, "0x1"),
            (2, "0"),
        ]:
            log.allocate(1, Thread=thread, Stream=stream)
        self.assertEqual(self.json("analyze", self.file(log))["streams"], 3)

    def test_a_log_saved_again_gives_the_same_result(self):
        expected = figures(self.json("analyze", SAMPLES / "rmm_current.csv"))
        for form, content in SAVED_AGAIN.items():
            with self.subTest(form):
                path = self.file(content)
                self.assertEqual(figures(self.json("analyze", path)), expected)
                piped = self.json("analyze", "-", stdin=path.read_bytes())
                self.assertEqual(figures(piped), expected)

    def test_other_output_is_counted_and_passed_over(self):
        others = [
            "24/01/01 09:00:01 INFO Worker: began step 3",
            "[ 502][09:00:01:000300][error ] [A][Stream 0x2][FAILURE maximum pool size]",
            "memory, free, total",
            '"a quote that stays open',
        ]
        lines = CLEAN.splitlines()
        mixed = [lines[0], *(x for pair in zip(others, lines[1:]) for x in pair)]
        found = self.json("analyze", self.file("\n".join(mixed + lines[5:]) + "\n"))
        self.assertEqual((found["peak_live_bytes"], found["allocations"]), (1051576, 4))
        self.assertIn("4 lines that are no rows", found["warnings"][0])

    def test_each_header_sets_the_columns_after_it(self):
        moved = [row[::-1] for row in ROWS]
        found = self.json(
            "analyze", self.file(joined(ROWS[:3] + moved[:1] + moved[3:]))
        )
        self.assertEqual((found["peak_live_bytes"], found["warnings"]), (1051576, []))

    def test_our_columns_need_no_header(self):
        first_release = "7,09:00:01.000100,allocate,0x100,9,0x1,,256,0,a,,,,,,pool,1\n"
        today = self.run_command("convert", self.file(first_release)).stdout
        for content in first_release, today.partition("\n")[2]:
            [label] = self.json("analyze", self.file(content))["labels"]
            self.assertEqual((label["label"], label["bytes"]), ("a", 9))

    def test_a_thread_may_be_missing_and_a_time_may_count_from_1970(self):
        log = Log()
        block = log.allocate(512, Thread="", Time="1700000000.100000")
        log.add("deallocate", *block, Time="1700000001.35")
        found = self.json("analyze", self.file(log))
        self.assertEqual((found["live_at_end_bytes"], found["seconds"]), (0, 1.25))

    def test_a_killed_log_keeps_each_row_that_is_whole(self):
        log = Log()
        log.allocate(1)
        log.allocate(20)
        start, _, last = (
            self.run_command("convert", self.file(log)).stdout[:-1].rpartition("\n")
        )
        for length in range(len(last) + 1):
            killed = f"{start}\n{last[:length]}{' ' * 5000}"
            found = self.json("analyze", self.file(killed))
            is_whole = length == len(last)
            self.assertEqual(found["peak_live_bytes"], 21 if is_whole else 1)
            self.assertEqual(found["cut_rows"], length > 0 and not is_whole)

    def test_call_stacks_and_dropped_calls_come_through_convert(self):
        log = Log()
        frames = "1=f%7c%5e%25,g^a.py^7^^0|2=main^^0^app^1f"
        log.allocate(1, CallStack=5, Frames=frames, Day=0)
        log.allocate(1, CallStack=6, Frames="2", Dropped=90, Day=3)
        log.allocate(1, CallStack=5, Day=3)
        log.allocate(1, CallStack=9, Day=3)
        text = self.run_command("convert", self.file(log)).stdout
        names = "CallStack", "Frames", "Dropped", "Day"
        self.assertEqual(
            [[row[name] for name in names] for row in rows_of(self.file(text))],
            [
                ["1", f"'{frames}", "", "0"],
                ["2", "'2", "90", "3"],
                ["1", "", "", "3"],
                ["3", "'3=(on a row that is not in the log)^^0^^0", "", "3"],
            ],
        )

    def test_our_columns_read_the_same_whether_or_not_they_repeat(self):
        log = Log()
        for label in "a", "a", "b", "b", "", "", r"c\x0a", r"c\x0a", "d,e", "d,e":
            log.allocate(10, Label=label, Cap=5)
            log.fail(20, Label=label, Cap=5)
            log.allocate(30, Label=label, Cap=5)
            log.allocate(40, Label=label, Cap=5)
        found = self.json("analyze", self.file(log))
        labels = {each["label"]: each["bytes"] for each in found["labels"]}
        self.assertEqual(labels, dict.fromkeys(["a", "b", "", "c\n", "d,e"], 160))
        self.assertEqual([each["cap_bytes"] for each in found["failures"]], [5] * 10)

    def test_lost_times_cost_only_the_durations(self):
        for time in "00:00.0", "72:00:00.000001", "1:61:00":
            log = self.file(CLEAN.replace("23:59:59.999100", time))
            converted = self.file(self.run_command("convert", log).stdout, "ours.csv")
            for found in self.json("analyze", log), self.json("analyze", converted):
                self.assertEqual(found["peak_live_bytes"], 1051576)
                self.assertAlmostEqual(found["seconds"], 0.0013)
                self.assertIn("not HH:MM:SS (line 2)", found["warnings"][0])

    def test_a_zone_after_the_seconds_is_no_fraction(self):
        log = Log()
        log.free(log.allocate(1, Time="12:00:00+02:00"), Time="12:00:01.5+02:00")
        self.assertEqual(self.json("analyze", self.file(log))["seconds"], 1.5)

    def test_a_filtered_out_free_is_supplied_and_told(self):
        found = self.json("analyze", self.file(joined(ROWS[:5] + ROWS[6:])))
        self.assertEqual(found["live_at_end_bytes"], 4096)
        self.assertIn("still live (line 6)", found["warnings"][0])

    def test_several_devices_need_a_choice(self):
        log = Log()
        log.allocate(10, Device=0)
        log.allocate(20, Device=1)
        self.assert_refused(["analyze", self.file(log)], "line 3", "--log-device")
        found = self.json("analyze", self.file(log), "--log-device", 1)
        self.assertEqual(found["peak_live_bytes"], 20)
        self.assert_refused(["analyze", "run.csv", "--log-device", 2], "has no rows")

    def test_bad_input_names_the_line_and_the_cause(self):
        header = joined(ROWS[:1])
        for content, *parts in [
            (
                CLEAN.replace(",4096,", ",1.54E+08,"),
                "line 7",
                "1.54E+08",
                "spreadsheet",
            ),
            (header + "1,01:00:00,allocate,0x10,1.54E+08,0", "line 2", "spreadsheet"),
            (CLEAN.replace(",4096,", ",4.096,"), "line 7", "decimals or thousands"),
            (CLEAN.replace(",4096,", ",4,096,"), "line 7", "7 fields"),
            (CLEAN.replace(",4096,", ",-4096,"), "line 7", "negative"),
            (CLEAN.replace(",4096,", ",40.5,"), "line 7", "not a whole number"),
            (CLEAN.replace(",4096,", ",,"), "line 7", "Size", "empty"),
            (CLEAN.replace(",4096,", f",{2**64},"), "line 7", "too large"),
            (CLEAN.replace(",4096,", f",{2**60},"), "line 7", "limit"),
            (CLEAN.replace(",4096,0", ",4096"), "line 7", "no Stream"),
            (CLEAN.replace("4102", "#REF!"), "line 3", "#REF!"),
            (CLEAN.replace("free", "release"), "line 6", "release"),
            (CLEAN.replace("0x7f10c01", "0x7g10c01"), "line 3", "Pointer"),
            (CLEAN.replace(",4096,", ',"4096,'), "line 7", "quote"),
            (CLEAN.replace("Size", "Weight"), "line 1", "no Size column"),
            (CLEAN.replace("Time", "size"), "line 1", "two columns named Size"),
            ("step 1\nstep 2\n", "line 1", "no header"),
            (CLEAN.replace("\n4102,", "\nstep 1, loss 2, 4102,", 1), "line 3"),
            (
                f"CallStack,Frames,{header}1,f^g,1,01:00:00,allocate,0x10,1,0\n",
                "Frames",
            ),
            ("", "empty"),
            (header + "x" * (2 * MIB), "line 2", "limit of 1.00 MiB"),
            (
                f"Label,{header}{'x' * 70000},1,01:00:00,allocate,0x10,1,0\n",
                "line 2",
                "label",
            ),
            (f"Device,{header}{2**32},1,01:00:00,free,0x10,1,0\n", "too large"),
            (f"Version,{header}2,1,01:00:00,allocate,0x10,1,0\n", "line 2", "newer"),
            (
                f"Alignment,{header}3,1,01:00:00,allocate,0x10,1,0\n",
                "line 2",
                "power of two",
            ),
            (joined(ROWS[:1] + ROWS[:0:-1]), "sorted"),
            (gzip.compress(CLEAN.encode())[:-30], "gzip data ends early"),
            (b"PK\x03\x04" + bytes(100), "workbook"),
        ]:
            with self.subTest(parts):
                self.assert_refused(["replay", self.file(content)], "run.csv", *parts)

    def test_a_missing_file_is_named(self):
        self.assert_refused(["replay", "absent.csv"], "absent.csv", "No such file")
        self.assert_refused(["replay", self.folder], "Is a directory")


if __name__ == "__main__":
    unittest.main()
