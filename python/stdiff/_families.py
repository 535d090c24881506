"""Tensors whose names differ only in numbers, such as `layers.[0-29].mlp.weight`."""

from __future__ import annotations

import collections
import math
import re
from collections.abc import Iterable

# A whole segment of a dotted name, written as a pattern's set would match it.
NUMBER = re.compile(r"(?<![^.])(?:0|[1-9][0-9]{0,8})(?![^.])")
GLOB_SYNTAX = re.compile(r"[*?\[\]{}\\]")


def starred(name: str) -> str:
    """What a tensor's family is called."""
    return NUMBER.sub("*", name)


def patterns(names: Iterable[str]) -> list[str]:
    """Patterns that match these names and no others. A screen has a line for each, so a family gets one if it can."""
    families = collections.defaultdict(list)
    for name in names:
        families[tuple(NUMBER.split(name))].append(name)

    found = []
    for texts, members in families.items():
        numbers = [map(int, NUMBER.findall(member)) for member in members]
        axes = [set(axis) for axis in zip(*numbers)]
        has_every_combination = math.prod(map(len, axes)) == len(members)
        if has_every_combination:
            pieces = [_literal(text) + _number_set(axis) for text, axis in zip(texts, axes)]
            found.append("".join(pieces) + _literal(texts[-1]))
        else:
            found += map(_literal, members)
    return found


def _literal(text: str) -> str:
    return GLOB_SYNTAX.sub(r"\\\g<0>", text)


def _number_set(numbers: set[int]) -> str:
    if len(numbers) == 1:
        return str(min(numbers))
    firsts = sorted(number for number in numbers if number - 1 not in numbers)
    lasts = sorted(number for number in numbers if number + 1 not in numbers)
    runs = [str(first) if first == last else f"{first}-{last}" for first, last in zip(firsts, lasts)]
    return f"[{','.join(runs)}]"
