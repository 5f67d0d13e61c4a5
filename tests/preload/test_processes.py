"""How `millpond run` treats a program's processes, streams, signals and options."""

import os
import re
import shutil
import signal
import struct
import subprocess
import sys
import time
import unittest
from pathlib import Path

from run_support import PROGRAM, RunTest, line_of
from support import COMMAND, rows_of


class Unchanged(RunTest):
    def shell(self, script, *options, **expected):
        return self.run_command("run", *options, "--", "sh", "-c", script, **expected)

    def test_standard_streams_and_status_are_the_programs(self):
        done = self.shell("cat; echo error >&2; exit 42", stdin=b"input", status=42)
        self.assertEqual(done.stdout, "input")
        self.assertEqual(
            done.stderr, "error\nmillpond: no process allocated CUDA memory\n"
        )

    def test_arguments_arrive_as_typed(self):
        words = ["", "[a,b]", "--leaks", "--", "%%", "a b", "--help", "info", "++"]
        for dashes in (["--"], []):
            done = self.run_command("run", *dashes, "printf", "<%s>", *words)
            self.assertEqual(done.stdout, "".join(f"<{word}>" for word in words))

    def test_a_process_without_cuda_loads_only_the_small_library(self):
        def libraries(text):
            return set(re.findall(r"/([^/\n]*\.so[^/\n]*)\n", text))

        alone = libraries(
            subprocess.check_output(["cat", "/proc/self/maps"], text=True)
        )
        watched = self.shell(
            "cat /proc/self/maps", "--leaks", "--log", "run.csv"
        ).stdout
        self.assertEqual(libraries(watched) - alone, {"libmillpond_preload.so"})
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_process_without_the_driver_finds_none_of_its_functions(self):
        probe = "import ctypes; print(hasattr(ctypes.CDLL(None), 'cuMemAlloc_v2'))"
        done = self.run_command("run", sys.executable, "-c", probe)
        self.assertEqual(done.stdout, "False\n")

    def test_signal_settings_and_open_files_are_inherited(self):
        def prepare():
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

        for words in (
            ["grep", "^Sig[BI]", "/proc/self/status"],
            ["ls", "/proc/self/fd"],
        ):
            alone, watched = (
                subprocess.run(
                    [*prefix, *words],
                    preexec_fn=prepare,
                    capture_output=True,
                    check=True,
                ).stdout
                for prefix in ([], [COMMAND, "run"])
            )
            self.assertEqual(watched, alone)

    def test_ends_by_the_programs_signal(self):
        self.shell("kill -TERM $$", status=-signal.SIGTERM)

    def start(self, script):
        process = subprocess.Popen(
            [COMMAND, "run", "sh", "-c", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, "TMPDIR": str(self.folder)},
        )
        self.addCleanup(process.communicate)
        return process

    def test_passes_signals_on(self):
        process = self.start("trap 'exit 7' USR1; exec 3<&0; cat <&3 & echo; wait")
        process.stdout.readline()
        process.send_signal(signal.SIGUSR1)
        self.assertEqual(process.wait(30), 7)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_kill_takes_the_program_too(self):
        process = self.start("echo; exec sleep 500")
        process.stdout.readline()
        process.kill()
        self.assertEqual(process.stdout.read(), b"")

    def test_a_reader_sees_the_program_close_its_output(self):
        process = self.start("exec >&-; read line")
        self.assertEqual(process.stdout.read(), b"")
        self.assertIsNone(process.poll())


class Children(RunTest):
    def job(self, script, *options, **expected):
        words = "run", *options, "--", "sh", "-c", script, PROGRAM
        return self.run_command(*words, **expected).stderr

    def logs(self):
        return sorted(
            re.sub(r"pid\d+", "pidN", log.name) for log in self.folder.glob("*.csv")
        )

    def test_any_process_that_leaks_fails_the_run(self):
        script = '"$0" linked; "$0" leak dlsym >/dev/null 2>&1; "$0" kinds'
        report = self.job(script, "--leaks", status=1)
        self.assertRegex(
            report, r"leak dlsym \(process \d+\), device 0: leaked 4\.00 MiB"
        )
        self.assertIn("leaks in 1 of 3 processes", report)

    def test_a_leak_fails_nothing_unless_asked_and_hides_no_failure(self):
        self.assertNotIn("leaked", self.report("leak linked"))
        self.assertIn("leaked", self.report("leak linked fail", "--leaks", status=5))

    def test_a_process_that_skips_exit_is_named_and_not_judged(self):
        report = self.report("leak linked _exit", "--leaks")
        self.assertIn("a peak of 4.00 MiB", report)
        self.assertIn("was not checked for leaks", report)

    def test_an_interrupted_process_still_shows_who_held_its_peak(self):
        with subprocess.Popen(
            [COMMAND, "run", PROGRAM, "peak", "wait"],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env={**os.environ, "TMPDIR": str(self.folder)},
        ) as process:
            while process.poll() is None and not any(self.folder.glob("*/*.peak.0")):
                time.sleep(0.05)
            process.terminate()
            self.assertIn(line_of("three blocks"), process.stderr.read())
        self.assertEqual(process.returncode, -signal.SIGTERM)

    def test_each_process_and_device_has_its_own_log(self):
        script = 'cd /; "$0" linked second_device peak; "$0" peak & "$0" peak; wait'
        report = self.job(script, "--log", "run.csv")
        self.assertEqual(
            self.logs(), ["run.csv", *["run.pidN.dev0.csv"] * 2, "run.pidN.dev1.csv"]
        )
        self.assertEqual(len(rows_of(self.folder / "run.csv")), 2)
        self.assertEqual(report.count("millpond: log: "), 4)
        self.assertIn("device 1: a peak of 36.00 MiB", report)

    def test_a_block_counts_on_its_pools_device(self):
        self.assertIn(
            "device 1: a peak of 1.00 MiB", self.report("second_devices_pool")
        )

    def test_a_name_may_hold_the_rank(self):
        self.job('RANK=0 "$0" linked; RANK=1 "$0" linked', "--log", "run.{rank}.csv")
        self.assertEqual(self.logs(), ["run.0.csv", "run.1.csv"])

    def test_a_log_that_cannot_be_opened_fails_the_run_but_not_the_program(self):
        (self.folder / "logs").mkdir()
        report = self.job('rmdir logs; "$0" linked', "--log", "logs/run.csv", status=2)
        self.assertIn("a peak of 4.00 MiB", report)
        self.assertIn("error: cannot open the log", report)

    def test_a_long_list_of_processes_is_cut(self):
        report = self.job(
            'for n in 1 2 3; do "$0" linked; done; "$0" peak', "--top", "1"
        )
        self.assertEqual(re.findall("a peak of (.*)", report), ["36.00 MiB"])
        self.assertIn("and 3 with smaller peaks", report)


class Suppressions(RunTest):
    def suppress(self, content, **expected):
        file = self.file(content, "accepted.supp")
        return self.report("leak linked", "--leaks", "--suppressions", file, **expected)

    def test_a_pattern_names_a_function_a_line_or_a_module(self):
        line = line_of("route")
        for pattern in (
            "leak:use_a_block",
            line,
            "^main$",
            "driver_*gram",
            "leak: linked(",
        ):
            self.assertIn("suppressed 4.00 MiB in 1 block", self.suppress(pattern))
        for pattern in (
            "",
            "# use_a_block",
            "^use_a",
            line[:-1],
            "use_a_bloc?",
            "[a-z]",
        ):
            self.suppress(pattern, status=1)

    def test_takes_a_file_as_any_editor_saves_it(self):
        text = "# accepted\r\n\r\n  leak:use_a_block  # a cache\r\n"
        for encoding in ("utf-8-sig", "utf-16"):
            self.suppress(text.encode(encoding))
        self.suppress("use_a_block".encode("utf-8-sig"))

    def test_refuses_other_formats(self):
        for content in ("{\n  name\n}", "<?xml version='1.0'?>", "leak:"):
            self.assertIn("accepted.supp:1: expected", self.suppress(content, status=2))
        self.assertIn("is not text", self.suppress(b"\x7fELF\0", status=2))


class BadInput(RunTest):
    def test_is_refused_before_the_program_starts(self):
        self.file("notes", "notes.txt")
        for options, cause in (
            (["--limit", "lots"], "such as 16GiB"),
            (["--limit", ""], "such as 16GiB"),
            (["--resource", "pol"], "pool"),
            (["--resource", "host"], "the device can reach"),
            (["--log", "missing/run.csv"], "No such file"),
            (["--log", "notes.txt"], "over a file that is not one"),
            (["--log", "{node}.csv"], "{node}"),
            (["--leaks", "--suppressions", "missing"], "missing cannot be read"),
            (["--suppressions", "notes.txt"], "--leaks"),
            (["--leak"], "no option --leak"),
        ):
            self.assert_refused(["run", *options, "--", "echo", "started"], cause)
        self.assert_refused(["run", "--leaks"], "name the program")

    def test_a_program_that_cannot_start_gets_the_shells_status(self):
        done = self.run_command("run", "--", "no-such-program", status=127)
        self.assertEqual(
            done.stderr,
            "millpond: cannot run no-such-program: No such file or directory\n",
        )
        self.run_command("run", "--", self.file("text", "plain"), status=126)

    def test_a_program_that_cannot_be_preloaded_is_told_why(self):
        elf = Path(shutil.which("true")).read_bytes()
        no_loader = elf[:56] + struct.pack("H", 0) + elf[58:]
        for content, cause in (
            (no_loader, "statically linked"),
            (elf[:4] + b"\1" + elf[5:], "another kind of processor"),
            (elf.replace(b"ld-linux", b"ld-musl-", 1), "musl"),
        ):
            program = self.file(content, "program")
            script = self.file(f"#!{program} -x\n", "script")
            for each in (program, script):
                self.assert_refused(["run", each], "program cannot be watched", cause)

    @unittest.skipUnless(os.getuid() == 0, "only root can give a file away")
    def test_a_program_that_gains_privileges_is_told_why(self):
        program = self.file(Path(shutil.which("true")).read_bytes(), "program")
        os.chown(program, 1, 1)
        program.chmod(0o4755)
        self.assert_refused(["run", program], "gains privileges")


if __name__ == "__main__":
    unittest.main()
