"""What several test files need."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/fixtures"
COMMAND = Path(sys.executable).with_name("stdiff")
# Only a hang takes this long.
TIMEOUT_SECONDS = 300


def save(path, arrays):
    np.savez(path, **arrays)
    return path


def run(*words, **options):
    words = [str(word) for word in words]
    return subprocess.run(words, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False, **options)


def command_json(*arguments):
    return json.loads(run(COMMAND, *arguments, "--format=json").stdout)


def python(code, *arguments, **options):
    """What the code prints, in a new process."""
    done = run(sys.executable, "-c", code, *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
