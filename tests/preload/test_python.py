"""Python under `millpond run`. Small packages stand for the frameworks."""

import sys
import unittest
from pathlib import Path

from run_support import RunTest
from support import COMMAND

PACKAGE_FOLDER = Path(COMMAND).parents[1] / "python"
FRAMEWORK = """\
import ctypes
driver = ctypes.CDLL("libcuda.so.1")
context, block = ctypes.c_void_p(), ctypes.c_void_p()
driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
driver.cuCtxSetCurrent(context)
arguments = ctypes.byref(block), ctypes.c_size_t(2 << 20)
def fill_cache():
    driver.cuMemAlloc_v2(*arguments)
"""


class Python(RunTest):
    def add_module(self, name, text):
        file = self.folder / "site-packages" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def python(self, script, *options, has_package=True, **expected):
        path = [self.folder / "site-packages", *[PACKAGE_FOLDER] * has_package]
        words = "run", *options, sys.executable, "-B", self.file(script, "script.py")
        return self.run_command(*words, PYTHONPATH=":".join(map(str, path)), **expected)

    def test_blames_the_scripts_line_and_not_the_frameworks_cache(self):
        self.add_module("jax/__init__.py", FRAMEWORK)
        clean = "import jax\njax.fill_cache()\n"
        report = self.python(clean, "--leaks").stderr
        self.assertRegex(report, r"2\.00 MiB +1 block +script\.py:2")
        self.assertIn("no leaks in 1 process; libraries kept 2.00 MiB", report)

        leaky = clean + "jax.driver.cuMemAlloc_v2(*jax.arguments)\n"
        report = self.python(leaky, "--leaks", status=1).stderr
        self.assertRegex(
            report, r"leaked 2\.00 MiB(?s:.*) <module> at .*script\.py:3\n"
        )

    def test_a_script_without_a_framework_sees_no_change(self):
        self.add_module("sitecustomize.py", "print('own')")
        script = (
            "import sitecustomize, sys\n"
            "print('millpond' in sys.modules, 'site-packages' in sitecustomize.__file__)\n"
            "print([entry for entry in sys.path if entry.endswith('/run')])"
        )
        done = self.python(script, "--resource", "pool")
        self.assertEqual(done.stdout, "own\nFalse True\n[]\n")

    def test_installs_a_plug_in_after_its_framework_and_only_to_serve(self):
        self.add_module("torch/__init__.py", "print('imported')")
        self.add_module("millpond/__init__.py", "")
        self.add_module(
            "millpond/torch.py", "import torch\ndef install(): print('installed')"
        )
        script = "import torch\nprint(type(torch.__loader__).__name__)"
        self.assertEqual(self.python(script).stdout, "imported\nSourceFileLoader\n")
        done = self.python(script, "--resource", "pool")
        self.assertEqual(done.stdout, "imported\ninstalled\nSourceFileLoader\n")
        own_call = "import millpond.torch\nmillpond.torch.install()"
        done = self.python(own_call, "--resource", "pool")
        self.assertEqual(done.stdout, "imported\ninstalled\n")

    def test_goes_on_without_the_package_or_a_plug_in_and_says_so(self):
        self.add_module("cupy/__init__.py", "")
        done = self.python("import cupy", "--resource", "pool")
        self.assertIn("note: cupy keeps its own allocator", done.stderr)
        self.add_module("millpond/__init__.py", "")
        self.add_module("millpond/cupy.py", "import cupy\ncupy.renamed_since")
        done = self.python("import cupy", "--resource", "pool")
        self.assertRegex(done.stderr, "cupy keeps its own allocator: .*renamed_since")
        self.add_module("millpond/__init__.py", "raise ImportError('not here')")
        done = self.python("import cupy", has_package=False)
        self.assertIn("note: Python's lines are missing: not here", done.stderr)


if __name__ == "__main__":
    unittest.main()
