"""maturin's build backend, with the `stdiff` command built first.

Left alone, build.rs has to compile the library a second time for the command. Here the two share one build.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
from collections.abc import Mapping
from typing import Any

import maturin
from maturin import (
    build_editable,
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    try:
        os.environ["STDIFF_COMMAND"] = _build_command(maturin.get_maturin_pep517_args(config_settings))
    except FileNotFoundError:
        # There is no cargo. maturin fetches one, and build.rs builds the command with that.
        pass
    return maturin.build_wheel(wheel_directory, config_settings, metadata_directory)


def _build_command(maturin_arguments: list[str]) -> str:
    """Builds it for the profile and the target that maturin is given, and returns its path."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--profile", default="release")
    parser.add_argument("--target")
    given, _ = parser.parse_known_args(maturin_arguments)

    # With both packages named, their dependencies get the features that maturin's build will ask for.
    cargo = ["cargo", "build", "--locked", "--package=stdiff", "--package=stdiff-python", "--bin=stdiff"]
    cargo += [f"--profile={given.profile}", "--message-format=json-render-diagnostics"]
    if given.target:
        cargo.append(f"--target={given.target}")
    messages = subprocess.run(cargo, stdout=subprocess.PIPE, check=True).stdout

    for line in messages.splitlines():
        executable = json.loads(line).get("executable")
        if executable:
            return str(executable)
    raise RuntimeError("cargo built no stdiff command")
