"""The Python package's costs, on SmolLM2-135M and its Instruct release. Usage: in_memory.py [memory | ray]

It needs Linux, a release wheel of stdiff, torch, safetensors and huggingface_hub, and Ray for `ray`.
"""

import argparse
import contextlib
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

import stdiff
import stdiff.ray

BEFORE = "HuggingFaceTB/SmolLM2-135M"
AFTER = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROUNDS = 5
# Written to /proc/self/clear_refs, this resets the peak of resident memory.
RESET_PEAK = "5"

StateDict = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Cost:
    seconds: float
    # Of this process, on all its threads. Other work on the machine changes it far less.
    cpu_seconds: float


def cost_of(case: Callable[[], object]) -> Cost:
    started = time.perf_counter()
    cpu_started = time.process_time()
    case()
    return Cost(time.perf_counter() - started, time.process_time() - cpu_started)


def median_costs(cases: dict[str, Callable[[], object]]) -> dict[str, Cost]:
    """Runs them in turn, so that a change in the machine's load falls on all. The first round does not count."""
    for case in cases.values():
        case()
    rounds = [{name: cost_of(case) for name, case in cases.items()} for _ in range(ROUNDS)]
    medians = {}
    for name in cases:
        seconds = statistics.median(costs[name].seconds for costs in rounds)
        cpu_seconds = statistics.median(costs[name].cpu_seconds for costs in rounds)
        medians[name] = Cost(seconds, cpu_seconds)
    return medians


def status_mib(field: str) -> float:
    (kib,) = re.findall(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())
    return int(kib) / 1024


def in_memory(path: str) -> StateDict:
    """`load_file` maps the file, and a clone is the process's own."""
    return {name: tensor.clone() for name, tensor in load_file(path).items()}


def assert_close_loop(before: StateDict, after: StateDict) -> None:
    for name, tensor in before.items():
        with contextlib.suppress(AssertionError):
            torch.testing.assert_close(after[name], tensor)


def measure_memory(before_path: str, after_path: str) -> None:
    before = in_memory(before_path)
    after = in_memory(after_path)
    twin = in_memory(before_path)

    Path("/proc/self/clear_refs").write_text(RESET_PEAK)
    resident = status_mib("VmRSS")
    stdiff.compare(before, after)
    print(f"added memory: {status_mib('VmHWM') - resident:.1f} MiB")

    costs = median_costs(
        {
            "files": lambda: stdiff.compare(before_path, after_path),
            "memory": lambda: stdiff.compare(before, after),
            "memory, close": lambda: stdiff.compare(before, after, close=True),
            "assert_close": lambda: assert_close_loop(before, after),
            "equal: memory, close": lambda: stdiff.compare(before, twin, close=True),
            "equal: assert_close": lambda: assert_close_loop(before, twin),
            "fingerprint": lambda: stdiff.fingerprint(before),
        }
    )
    for name, cost in costs.items():
        print(f"{name}: {cost.seconds:.3f} s, {cost.cpu_seconds:.3f} s of CPU")


class Recording(stdiff.ray.Executor):
    """Keeps the futures of its tasks."""

    def __init__(self) -> None:
        super().__init__()
        self.futures: list[Future[Any]] = []

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        self.futures.append(super().submit(fn, *args, **kwargs))
        return self.futures[-1]


def measure_ray(before: str, after: str) -> None:
    import ray

    cores = os.cpu_count() or 1
    ray.init(address="local", num_cpus=cores, include_dashboard=False, object_store_memory=100 << 20)
    recording = Recording()
    stdiff.compare(before, after, executor=recording)
    tasks = len(recording.futures)
    answer_bytes = sum(len(future.result()) for future in recording.futures)

    executor = stdiff.ray.Executor()
    empty_tasks = 1000
    costs = median_costs(
        {
            "threads": lambda: stdiff.compare(before, after),
            "ray": lambda: stdiff.compare(before, after, executor=executor),
            "empty": lambda: list(executor.map(abs, range(empty_tasks))),
        }
    )
    ray.shutdown()

    seconds = {name: cost.seconds for name, cost in costs.items()}
    added_ms = (seconds["ray"] - seconds["threads"]) * 1000
    input_bytes = os.path.getsize(before) + os.path.getsize(after)
    print(f"threads: {seconds['threads']:.3f} s; Ray: {seconds['ray']:.3f} s, in {tasks} tasks on {cores} cores")
    print(f"added for each task: {added_ms * cores / tasks:.1f} ms of one core")
    print(f"a task that does nothing: {seconds['empty'] * 1000 / empty_tasks:.2f} ms")
    print(f"answers: {answer_bytes} bytes, for {input_bytes} read")


def keep_ray_on_loopback(home: str) -> None:
    """Without this file and these variables, Ray asks the clouds' metadata addresses where it runs."""
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    os.environ["HOME"] = home
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["memory", "ray"], nargs="?", default="memory")
    what = parser.parse_args().what
    before = hf_hub_download(BEFORE, "model.safetensors")
    after = hf_hub_download(AFTER, "model.safetensors")
    if what == "memory":
        measure_memory(before, after)
        return
    with tempfile.TemporaryDirectory() as home:
        keep_ray_on_loopback(home)
        measure_ray(before, after)


if __name__ == "__main__":
    main()
