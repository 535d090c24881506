"""Runs the parts of a comparison on an executor. The library cuts them, and merges their answers."""

from __future__ import annotations

import collections
import contextlib
import os
import threading
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from . import _native
from ._errors import Error, error
from ._keywords import Given
from ._sides import Live, Side, Stored, absolute

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

# Enough for 16 readers on each of 64 nodes. It bounds the answers that wait for an earlier one.
MAX_IN_FLIGHT = 1024
# A worker never learns that a run has ended, so it keeps the files of only this many open.
MAX_OPEN_RUNS = 2


@dataclass(frozen=True)
class Job:
    """What to compare, and how."""

    before: Side
    after: Side
    given: list[Given]
    pictures: bool


def compare(job: Job, executor: Executor) -> _native.Report:
    run = _Run(_for_workers(job), executor)
    with contextlib.closing(run):
        return _native.compare(job.before, job.after, job.given, pictures=job.pictures, run_parts=run.answers)


def _for_workers(job: Job) -> Job:
    # The executor already runs a task on each core.
    given = [Given("threads", "1")]
    for setting in job.given:
        given.append(Given(setting.name, absolute(setting.value)) if setting.is_path else setting)
    return Job(_reachable(job.before), _reachable(job.after), given, job.pictures)


def _reachable(side: Side) -> Side:
    if isinstance(side, Live):
        cause = f"{side.label}: an executor's workers cannot read tensors that are in this process's memory"
        raise error(cause, "leave out the executor, or give a path or a fingerprint")
    if isinstance(side, Stored):
        return Stored(absolute(side.source))
    return side


class _Run:
    """The driver's side."""

    def __init__(self, job: Job, executor: Executor) -> None:
        self.id = uuid.uuid4().hex
        self.job = job
        self.executor = executor
        self.in_flight: collections.deque[Future[bytes]] = collections.deque()

    def answers(self, parts: list[bytes]) -> Iterator[bytes]:
        try:
            for part in parts:
                if len(self.in_flight) == MAX_IN_FLIGHT:
                    yield self.next_answer()
                self.in_flight.append(self.executor.submit(measure, self.id, self.job, part))
            while self.in_flight:
                yield self.next_answer()
        except Error:
            raise
        except Exception as failure:
            cause = f"the executor failed with {type(failure).__name__}: {failure}"
            raise error(cause, "check that its workers run, and have this version of stdiff") from failure

    def next_answer(self) -> bytes:
        # It stays in flight while we wait, so that Ctrl-C cancels it too.
        answer = self.in_flight[0].result()
        self.in_flight.popleft()
        if not isinstance(answer, bytes):
            cause = "the executor damaged the result of a task, or returned something else"
            raise error(cause, "have it pass on each result as it is")
        return answer

    def close(self) -> None:
        # The last first, so that no worker starts a part that is about to be cancelled.
        while self.in_flight:
            self.in_flight.pop().cancel()
        # A pool of threads has opened its inputs in this very process.
        _workers.pop(self.id, None)


_workers: dict[str, _native.Worker] = {}
_opening = threading.Lock()


def _renew_lock() -> None:
    """A child of `fork` may have the lock as held, and has none of the threads that would release it."""
    global _opening
    _opening = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


def measure(run_id: str, job: Job, part: bytes) -> bytes:
    """The task. A process opens a run's inputs once, and never uses them for another run."""
    with _opening:
        worker = _workers.get(run_id)
        if worker is None:
            worker = _native.Worker(job.before, job.after, job.given, pictures=job.pictures)
            _workers[run_id] = worker
            for earlier in list(_workers)[:-MAX_OPEN_RUNS]:
                _workers.pop(earlier, None)
    return worker.measure(part)
