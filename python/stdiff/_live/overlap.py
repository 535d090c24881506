"""Finds the tensors that two sides keep in the same memory."""

from __future__ import annotations

import bisect
import collections
import itertools

from .._sides import Live
from .tensor import Span


def shared_names(before: Live, after: Live) -> list[str]:
    """Those of AFTER whose span meets one of BEFORE's."""
    by_device = collections.defaultdict(list)
    for span in _spans(before).values():
        by_device[span.device].append(span)
    occupied = {device: _Occupied(spans) for device, spans in by_device.items()}

    names = []
    for name, span in _spans(after).items():
        if span.device in occupied and occupied[span.device].meets(span):
            names.append(name)
    return names


def _spans(side: Live) -> dict[str, Span]:
    spans = {named.name: named.tensor.span for named in side.tensors}
    return {name: span for name, span in spans.items() if span is not None and span.length > 0}


class _Occupied:
    """Some spans of one device."""

    def __init__(self, spans: list[Span]) -> None:
        spans = sorted(spans, key=lambda span: span.address)
        self.starts = [span.address for span in spans]
        self.furthest_ends = list(itertools.accumulate((span.address + span.length for span in spans), max))

    def meets(self, span: Span) -> bool:
        starting_below_its_end = bisect.bisect_left(self.starts, span.address + span.length)
        return starting_below_its_end > 0 and self.furthest_ends[starting_below_its_end - 1] > span.address
