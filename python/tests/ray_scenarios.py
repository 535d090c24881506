"""Runs on a local Ray, for test_ray.py, which gives it its environment. Usage: ray_scenarios.py BEFORE AFTER FOLDER"""

import concurrent.futures
import json
import os
import signal
import sys
import time
from pathlib import Path

import ray

import stdiff
import stdiff.ray

before, after, folder = sys.argv[1:]
killed = Path(folder, "killed")


def die_once(function, *arguments):
    """The worker does its part, and is killed before it can answer."""
    answer = function(*arguments)
    if not killed.exists():
        killed.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return answer


class LosingAWorker(stdiff.ray.Executor):
    tasks = 0

    def submit(self, function, *arguments):
        self.tasks += 1
        if self.tasks == 2:
            return super().submit(die_once, function, *arguments)
        return super().submit(function, *arguments)


def sleep_for_ever():
    while True:
        time.sleep(0.1)


def failure_of(call):
    try:
        call()
    except stdiff.Error as failure:
        return f"{type(failure).__name__}: {failure}"


ray.init(address="local", num_cpus=2, include_dashboard=False, object_store_memory=100 << 20, log_to_driver=False)
outcomes = {"report": stdiff.compare(before, after, executor=LosingAWorker()).to_dict(), "killed": killed.exists()}

killed.unlink()
outcomes["no retries"] = failure_of(lambda: stdiff.compare(before, after, executor=LosingAWorker(max_retries=0)))

with stdiff.ray.Executor() as executor:
    outcomes["worker's error"] = failure_of(executor.submit(stdiff.load, "absent").result)
    # These take both cores, so the last task runs only if Ray has really cancelled them.
    sleepers = [executor.submit(sleep_for_ever) for _ in range(2)]
    for sleeper in sleepers:
        sleeper.cancel()
    outcomes["cancelled"] = len(concurrent.futures.wait(sleepers).done)
    outcomes["afterwards"] = executor.submit(int, "ff", base=16).result()

ray.shutdown()
Path(folder, "outcomes.json").write_text(json.dumps(outcomes))
