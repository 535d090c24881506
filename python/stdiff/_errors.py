"""The two ways in which a call fails: with no verdict, or with a bad one."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._report import Report

# As in ../src/error.rs, which does the same for the library's messages. In an `hf://` address, `@` leads a revision.
ADDRESS = re.compile(
    r"""
    \b (?!hf:) (?P<scheme> [a-z][a-z0-9]+ :/+ )
    (?: [^/\s]* @ )?                    # The user and the password.
    (?P<host_and_path> [^?\s']* )
    (?: \? [^\s']* [^\s':] )?           # The query, without a quote or colon that follows it.
    """,
    re.VERBOSE | re.IGNORECASE,
)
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
    return Error(f"{_without_secrets(cause)}\n  next: {advice}")


def wrong_type(function: str, keyword: str, expected: str, value: object) -> TypeError:
    quoted = _without_secrets(repr(value))[:MAX_QUOTED_CHARACTERS]
    return TypeError(f"{function}() takes {expected} for {keyword}, and got {quoted}")


def _without_secrets(text: str) -> str:
    return ADDRESS.sub(r"\g<scheme>\g<host_and_path>", text)


def _message(report: Report) -> str:
    """Its first line stands alone, since a test runner's summary shows no more."""
    first, *others = report.gate.violations
    headline = first.rule if first.tensor is None else f"{first.tensor!r}: {first.rule}"
    if others:
        headline += f", and {len(others)} more"
    return f"{headline}\n\n{report}"
