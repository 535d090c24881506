"""What is installed."""

import doctest
import importlib.metadata
import re
import sys
from pathlib import Path

from support import COMMAND, ROOT, run

import stdiff


def test_the_command_is_native_and_of_the_same_version():
    assert not COMMAND.read_bytes().startswith(b"#!")
    assert run(COMMAND, "--version").stdout.split() == ["stdiff", stdiff.__version__]
    assert importlib.metadata.version("stdiff") == stdiff.__version__


def test_it_is_typed():
    assert Path(stdiff.__file__).with_name("py.typed").exists()


def test_the_stub_is_the_modules(tmp_path):
    done = run(sys.executable, "-m", "mypy.stubtest", "stdiff._native", cwd=tmp_path)
    assert done.returncode == 0, done.stdout


def test_the_manuals_output_is_real(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```pycon\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)
    session = "".join(blocks).replace("\n\n", "\n<BLANKLINE>\n")
    outcome = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(session, {}, "python.md", None, 0))
    assert (outcome.failed, outcome.attempted > 0) == (0, True)
