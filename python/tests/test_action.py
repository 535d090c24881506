"""The GitHub Action's script, with a folder in the place of GitHub, and the wheel's command as the release."""

import os
import tarfile

import pytest
from support import COMMAND, ROOT, run

SCRIPT = ROOT / "scripts/action.sh"


@pytest.fixture
def runner(tmp_path, pair):
    release = tmp_path / "server/owner/stdiff/releases/download/v1"
    release.mkdir(parents=True)
    with tarfile.open(release / "stdiff-linux-x86_64.tar.gz", "w:gz", compresslevel=0) as archive:
        archive.add(COMMAND, "stdiff-linux-x86_64/stdiff")
    (tmp_path / "output").touch()
    return {
        "PATH": os.defpath,
        "RUNNER_TEMP": str(tmp_path),
        "RUNNER_OS": "Linux",
        "RUNNER_ARCH": "X64",
        "GITHUB_ACTION_PATH": str(ROOT),
        "GITHUB_SERVER_URL": (tmp_path / "server").as_uri(),
        "GITHUB_OUTPUT": str(tmp_path / "output"),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
        "STDIFF_REPOSITORY": "owner/stdiff",
        "STDIFF_BEFORE": str(pair[0]),
        "STDIFF_AFTER": str(pair[1]),
        "STDIFF_POLICY": "",
        "STDIFF_ARGS": "--max-rel-l2=0.1\n",
    }


def test_a_release_is_downloaded_and_gates(runner, tmp_path):
    assert run("bash", SCRIPT, "fetch", env=runner | {"STDIFF_REF": "v1"}).returncode == 0
    assert (tmp_path / "output").read_text() == ""
    assert run("bash", SCRIPT, env=runner).returncode == 1
    assert "stdiff FAIL" in (tmp_path / "summary").read_text()


def test_any_other_ref_goes_to_the_cache(runner, tmp_path):
    assert run("bash", SCRIPT, "fetch", env=runner | {"STDIFF_REF": "main"}).returncode == 0
    assert (tmp_path / "output").read_text().startswith("cache-key=stdiff-Linux-X64-")
