"""What makes a verdict on sides in memory say less than it seems to. Each becomes a `UserWarning`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ._keywords import Given
from ._live import overlap
from ._parts import Job
from ._report import Report
from ._sides import Live

# What DeepSpeed's ZeRO-3 leaves of a parameter on each rank.
PLACEHOLDER_SHAPE = (0,)


def about(job: Job, report: Report) -> Iterator[str]:
    live = [side for side in (job.before, job.after) if isinstance(side, Live)]
    if len(live) == 2:
        yield from _shared_memory(*live)
    for side in live:
        yield from _placeholders(side)
    # A test that passes shows no screen, and so no metadata.
    if report.passed and Given("allow", "metadata") not in job.given:
        yield from _ungated_values(live, report)


def _shared_memory(before: Live, after: Live) -> Iterator[str]:
    names = overlap.shared_names(before, after)
    if names:
        yield (
            f"both sides share the memory of {_some(names)}, so a change to one is a change to the other. "
            "A state_dict() is no copy: keep stdiff.fingerprint(model), or copy.deepcopy it"
        )


def _placeholders(side: Live) -> Iterator[str]:
    names = [named.name for named in side.tensors if tuple(named.tensor.shape) == PLACEHOLDER_SHAPE]
    are_most = 2 * len(names) > len(side.tensors)
    if are_most:
        yield (
            f"{side.label}: most of its tensors are empty ({_some(names)}), and any two empty tensors are equal. "
            "If the model is partitioned over ranks, gather it first"
        )


def _ungated_values(live: Sequence[Live], report: Report) -> Iterator[str]:
    plain_names = {name for side in live for name in side.metadata}
    if not plain_names:
        return
    names = [change.key for change in report.metadata if change.key in plain_names]
    if names:
        yield (
            f"the sides differ in {_some(names)}, but the gate passed, since plain values are metadata. "
            "Make them arrays or give deny='metadata' to gate them, or allow='metadata' to accept this"
        )


def _some(names: Sequence[str]) -> str:
    first, *others = names
    return f"{first!r} and {len(others)} more" if others else repr(first)
