"""A comparison in parts."""

import multiprocessing
import os
import shutil
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from support import python

import stdiff
from stdiff import _parts


class Scripted(Executor):
    """Runs a task when its result is asked for, after `before_each`."""

    def __init__(self, before_each=lambda: None):
        self.before_each = before_each
        self.futures = []
        self.most_in_flight = 0

    def submit(self, function, *arguments):
        executor = self

        class Lazy(Future):
            def result(self, timeout=None):
                executor.before_each()
                self.set_result(function(*arguments))
                return super().result()

        self.futures.append(Lazy())
        self.most_in_flight = max(self.most_in_flight, sum(not future.done() for future in self.futures))
        return self.futures[-1]


def test_processes_in_another_directory_give_the_same_report(large_pair, tmp_path, monkeypatch):
    monkeypatch.chdir(large_pair[0].parent)
    with open("stdiff.toml", "w") as policy:
        policy.write("atol = 1e-4")
    arguments = {"before": "before.npz", "after": "after.npz", "policy": "stdiff.toml", "pictures": True}
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), os.chdir, (tmp_path,)) as executor:
        report = stdiff.compare(**arguments, executor=executor)
    assert report.render("html") == stdiff.compare(**arguments).render("html")


def test_a_fingerprint_can_go_to_workers_and_tensors_cannot(pair):
    start = stdiff.fingerprint(pair[0])
    with ThreadPoolExecutor(2) as executor:
        assert stdiff.compare(start, pair[1], executor=executor).to_dict() == stdiff.compare(start, pair[1]).to_dict()
        with pytest.raises(stdiff.Error, match="memory"):
            stdiff.compare(pair[0], {"w": np.ones(1)}, executor=executor)


def test_few_parts_are_in_flight(large_pair, monkeypatch):
    monkeypatch.setattr(_parts, "MAX_IN_FLIGHT", 2)
    executor = Scripted()
    stdiff.check(*large_pair, rtol=0.01, executor=executor)
    assert len(executor.futures) > executor.most_in_flight == 2


@pytest.mark.parametrize(("failure", "raised"), [(OSError, stdiff.Error), (KeyboardInterrupt, KeyboardInterrupt)])
def test_a_failure_cancels_the_rest(large_pair, failure, raised):
    def fail():
        raise failure

    executor = Scripted(fail)
    with pytest.raises(raised):
        stdiff.compare(*large_pair, executor=executor)
    assert {future.cancelled() for future in executor.futures} == {True}


def test_an_input_that_changes_is_an_error(pair):
    executor = Scripted(lambda: shutil.copy(pair[0], pair[1]))
    with pytest.raises(stdiff.Error, match="other files"):
        stdiff.compare(*pair, executor=executor)


def test_a_worker_opens_the_files_anew_for_each_run(pair):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        assert not stdiff.compare(*pair, executor=executor).passed
        os.replace(shutil.copy(pair[0], pair[0].with_name("copy")), pair[1])
        assert stdiff.compare(*pair, executor=executor).passed


def with_a_flipped_bit(answers):
    answer = bytearray(answers[-1])
    answer[len(answer) // 2] ^= 1
    return bytes(answer)


@pytest.mark.parametrize("choose", [lambda answers: None, lambda answers: answers[0], with_a_flipped_bit])
def test_a_wrong_result_is_an_error(large_pair, choose):
    answers = []

    class Faulty(Executor):
        def submit(self, function, *arguments):
            answers.append(function(*arguments))
            future = Future()
            future.set_result(choose(answers))
            return future

    with pytest.raises(stdiff.Error, match="damaged"):
        stdiff.compare(*large_pair, executor=Faulty())


def test_a_worker_that_is_forked_while_another_opens_its_files(pair):
    code = """
import concurrent.futures, multiprocessing, signal, sys, stdiff
with stdiff._parts._opening:
    executor = concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork"), signal.alarm, (60,))
    print(stdiff.compare(*sys.argv[1:], executor=executor).passed)
"""
    assert python(code, *pair) == "False"
