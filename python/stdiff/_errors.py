"""The two ways in which a call fails: with no verdict, or with a bad one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _native

if TYPE_CHECKING:
    from ._report import Report

# A wrong value may be a whole tensor.
MAX_QUOTED_CHARACTERS = 80


class Error(Exception):
    """There is no verdict, as when the command exits 2. The message gives the cause and the next step."""

    __module__ = "stdiff"


class GateFailed(AssertionError):
    """The gate failed, as when the command exits 1. The message is the report's screen."""

    __module__ = "stdiff"

    report: Report
    """The whole comparison."""

    def __init__(self, report: Report) -> None:
        super().__init__(_message(report))
        self.report = report

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.report,), self.__dict__


def error(cause: str, advice: str) -> Error:
    """An error that is laid out as the library's are."""
    return Error(f"{_native.without_secrets(cause)}\n  next: {advice}")


def wrong_type(function: str, keyword: str, expected: str, value: object) -> TypeError:
    quoted = _native.without_secrets(repr(value))[:MAX_QUOTED_CHARACTERS]
    return TypeError(f"{function}() takes {expected} for {keyword}, and got {quoted}")


def _message(report: Report) -> str:
    """Its first line stands alone, since a test runner's summary shows no more."""
    first, *others = report.gate.violations
    headline = first.rule if first.tensor is None else f"{first.tensor!r}: {first.rule}"
    if others:
        headline += f", and {len(others)} more"
    return f"{headline}\n\n{report}"
