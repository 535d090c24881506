"""The time and peak memory of a command."""

import os
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]

# A comparison exits 1 when it finds a difference, which is a complete run too.
COMPLETE_EXIT_CODES = (0, 1)

# A child's peak memory starts at its parent's, so a small process launches it.
LAUNCHER = """
import os, sys, time

command = sys.argv[1:]
silence = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
started = time.perf_counter()
child = os.posix_spawnp(command[0], command, os.environ, file_actions=silence)
_, status, usage = os.wait4(child, 0)
seconds = time.perf_counter() - started
print(seconds, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mib: float


@dataclass(frozen=True)
class RelativeCost:
    """The medians of a command's time and of its ratio to a baseline's, and its highest peak."""

    seconds: float
    ratio: float
    peak_mib: float


def drop_from_page_cache(files: Sequence[Path]) -> None:
    for file in files:
        with file.open("rb") as opened:
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure(command: Command, cold_files: Sequence[Path] = ()) -> Cost:
    """Run the command once. A run that does not complete ends the benchmark."""
    drop_from_page_cache(cold_files)
    output = subprocess.check_output([sys.executable, "-S", "-c", LAUNCHER, *command], text=True)
    seconds, peak_mib, exit_code = output.split()
    if int(exit_code) not in COMPLETE_EXIT_CODES:
        sys.exit(f"{command} exited {exit_code}")
    return Cost(float(seconds), float(peak_mib))


def measure_against(baseline: Command, command: Command, runs: int, cold_files: Sequence[Path] = ()) -> RelativeCost:
    """Run the two in turn, so that a change in the machine's load falls on both."""
    # The first round fills the page cache, and does not count.
    measure(baseline)
    measure(command)

    costs = []
    ratios = []
    for _ in range(runs):
        baseline_cost = measure(baseline, cold_files)
        cost = measure(command, cold_files)
        costs.append(cost)
        ratios.append(cost.seconds / baseline_cost.seconds)
    return RelativeCost(
        seconds=statistics.median(cost.seconds for cost in costs),
        ratio=statistics.median(ratios),
        peak_mib=max(cost.peak_mib for cost in costs),
    )
