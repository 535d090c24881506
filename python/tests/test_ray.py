"""A real Ray on this machine."""

import json
import os
import sys
from pathlib import Path

import pytest
from support import COMMAND, command_json, run


@pytest.fixture
def on_loopback(tmp_path):
    """The environment for any process that may start Ray, which otherwise asks the clouds' metadata addresses."""
    home = tmp_path / "home"
    home.mkdir()
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return os.environ | {
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "AWS_EC2_METADATA_DISABLED": "true",
        "RAY_ADDRESS": "local",
    }


def test_the_executor(large_pair, tmp_path, on_loopback):
    done = run(sys.executable, Path(__file__).with_name("ray_scenarios.py"), *large_pair, tmp_path, env=on_loopback)
    assert done.returncode == 0, done.stderr
    outcomes = json.loads((tmp_path / "outcomes.json").read_text())
    assert outcomes["killed"]
    assert outcomes["report"] == command_json(*large_pair)
    assert "the executor failed with WorkerCrashedError" in outcomes["no retries"]
    assert outcomes["worker's error"].startswith("Error: absent: ")
    assert (outcomes["cancelled"], outcomes["afterwards"]) == (2, 255)


@pytest.mark.parametrize(("flags", "status"), [(["--frozen", "embed.*"], 1), (["--max-rel-l2=30%", "--explain"], 0)])
def test_the_command(pair, tmp_path, on_loopback, flags, status):
    flags = [*flags, "--format=json"]
    done = run(sys.executable, "-m", "stdiff.ray", *pair, *flags, "-o", tmp_path / "ours.html", env=on_loopback)
    assert done.returncode == status, done.stderr
    assert done.stdout == run(COMMAND, *pair, *flags, "-o", tmp_path / "theirs.html").stdout
    assert (tmp_path / "ours.html").read_text() == (tmp_path / "theirs.html").read_text()


@pytest.mark.parametrize("flag", ["--frozen=absent", "--max-rel-12=1", "--output=report.pdf"])
def test_no_verdict_is_exit_2_and_leaves_no_earlier_one(pair, tmp_path, on_loopback, flag):
    report = tmp_path / "report.json"
    assert run(COMMAND, pair[0], pair[0], "-o", report).returncode == 0
    done = run(sys.executable, "-m", "stdiff.ray", *pair, "--exit-zero", flag, "-o", report, env=on_loopback)
    assert (done.returncode, done.stdout, report.exists()) == (2, "", False)


def test_without_ray_it_is_exit_2(pair, on_loopback):
    code = "import runpy, sys; sys.modules['ray'] = None; runpy.run_module('stdiff.ray', run_name='__main__')"
    done = run(sys.executable, "-c", code, *pair, env=on_loopback)
    assert done.returncode == 2
    assert "install stdiff[ray]" in done.stderr
