"""`compare` and `check`."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING

from . import _cautions, _keywords, _native, _parts
from ._errors import GateFailed, wrong_type
from ._fingerprint import as_side
from ._report import Report
from ._sides import local_inputs

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from typing_extensions import Unpack

    from ._keyword_types import CompareKeywords

# A warning points at the line that called `compare` or `check`, two frames above `_run`.
CALLERS_FRAME = 3


def compare(
    before: object,
    after: object,
    *,
    executor: Executor | None = None,
    pictures: bool | None = False,
    **keywords: Unpack[CompareKeywords],
) -> Report:
    """Compares every element of two checkpoints, and judges the result. With no keywords, the gate demands equality.

    Args:
        before: A path or URL, a `Fingerprint`, anything with `state_dict()`, or a mapping of NumPy, torch or other
            DLPack tensors, which may be nested. Tensors are read where they lie, so nothing may write, resize or
            free them during the call.
        after: The same, for the checkpoint to check.
        executor: Has the values read by its workers, for the same report. No side can then be in memory.
        pictures: Keep histograms and heatmaps for the HTML report. It takes about twice as long.
        **keywords: The command's flags, with underscores. None and False mean "not given".

    Raises:
        stdiff.Error: There is no verdict: a side cannot be read, or the policy is invalid or would check nothing.
    """
    return _run("compare", before, after, executor, keywords, pictures=pictures)


def check(
    before: object,
    after: object,
    *,
    executor: Executor | None = None,
    pictures: bool | None = False,
    **keywords: Unpack[CompareKeywords],
) -> Report:
    """As `compare`, but returns the report only if the gate passed.

    Raises:
        stdiff.GateFailed: It did not. This is an `AssertionError` whose message is the report's screen.
        stdiff.Error: There is no verdict.
    """
    # pytest leaves this frame out, and so points at the test's own line.
    __tracebackhide__ = True
    report = _run("check", before, after, executor, keywords, pictures=pictures)
    if not report.passed:
        raise GateFailed(report)
    return report


def _run(
    function: str,
    before: object,
    after: object,
    executor: Executor | None,
    keywords: Mapping[str, object],
    *,
    pictures: bool | None,
) -> Report:
    given = _keywords.parse(function, keywords)
    if not isinstance(pictures, (bool, type(None))):
        raise wrong_type(function, "pictures", "True or False", pictures)
    if executor is not None and not callable(getattr(executor, "submit", None)):
        raise wrong_type(function, "executor", "a concurrent.futures.Executor", executor)
    job = _parts.Job(as_side(before), as_side(after), given, pictures=bool(pictures))

    if executor is None:
        native = _native.compare(job.before, job.after, given, pictures=job.pictures, run_parts=None)
    else:
        native = _parts.compare(job, executor)

    report = Report(native, local_inputs([job.before, job.after], given))
    for message in [*_cautions.about(job, report), *native.warnings]:
        warnings.warn(message, stacklevel=CALLERS_FRAME)
    return report


_keywords.document(compare)
_keywords.document(check)
