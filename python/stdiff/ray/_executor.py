"""Ray's tasks as `concurrent.futures` has them. Ray schedules and retries."""

from __future__ import annotations

import concurrent.futures
import contextlib
import functools
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from .._errors import error

T = TypeVar("T")


class Executor(concurrent.futures.Executor):
    """Runs each call as a Ray task, and Ray runs it again if its worker or its node is lost.

    It uses the cluster of `ray.init`, which Ray calls itself if you have not. Shutting it down leaves Ray running.

    Args:
        **options: Those of `ray.remote`, such as `num_cpus` or `max_retries`. Tasks are spread over the nodes
            unless `scheduling_strategy` says otherwise, since each node brings a network card.
    """

    __module__ = "stdiff.ray"

    def __init__(self, **options: Any) -> None:
        self._task = import_ray().remote(**{"scheduling_strategy": "SPREAD", **options})(_call)
        self._lock = threading.Lock()
        self._unfinished: set[Future[Any]] = set()
        self._is_shut_down = False

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        """Starts `fn(*args, **kwargs)`. Cancelling the future cancels the task, even once it runs."""
        future: Future[T] = Future()
        with self._lock:
            if self._is_shut_down:
                raise RuntimeError("cannot schedule new futures after shutdown")
            reference = self._task.remote(functools.partial(fn, *args, **kwargs))
            self._unfinished.add(future)
        future.add_done_callback(functools.partial(self._finish, reference))
        reference.future().add_done_callback(functools.partial(_copy_outcome, future))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Takes no more tasks."""
        with self._lock:
            self._is_shut_down = True
            unfinished = list(self._unfinished)
        if cancel_futures:
            for future in unfinished:
                future.cancel()
        if wait:
            concurrent.futures.wait(unfinished)

    def _finish(self, reference: Any, future: Future[Any]) -> None:
        with self._lock:
            self._unfinished.discard(future)
        if future.cancelled():
            # `concurrent.futures.wait` counts a cancelled future only after this.
            future.set_running_or_notify_cancel()
            ray = import_ray()
            # After `ray.shutdown`, any call would start Ray again.
            if ray.is_initialized():
                ray.cancel(reference)


def import_ray() -> Any:
    """Not at the top of the file, so that without Ray the command can still exit 2."""
    try:
        import ray
    except ImportError as failure:
        raise error(f"Ray cannot be imported: {failure}", "install stdiff[ray]") from failure
    return ray


def _call(function: Callable[[], T]) -> T:
    return function()


def _copy_outcome(target: Future[T], source: Future[T]) -> None:
    failure = source.exception()
    # The target may have been cancelled meanwhile.
    with contextlib.suppress(concurrent.futures.InvalidStateError):
        if failure is None:
            target.set_result(source.result())
        elif isinstance(failure, import_ray().exceptions.RayTaskError):
            target.set_exception(failure.cause)
        else:
            target.set_exception(failure)
