import subprocess
import sys
import textwrap

import pytest

import millpond


@pytest.fixture
def reports():
    """The faults reported during the test."""
    kept = []
    millpond.set_report_handler(lambda kind, message: kept.append((kind, message)))
    yield kept
    millpond.set_report_handler(None)


@pytest.fixture
def pool():
    """A new pool, installed for the test."""
    with millpond.scoped_resource("pool") as installed:
        yield installed


@pytest.fixture
def python():
    """Runs a script in a new interpreter, which must exit with 0."""

    def run(script):
        command = [sys.executable, "-c", textwrap.dedent(script)]
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=300, check=False
        )
        assert done.returncode == 0, done.stderr
        return done

    return run
