"""Tensors whose names differ only in numbers, such as `layers.[0-29].mlp.weight`."""

from __future__ import annotations

import collections
import math
import re
from collections.abc import Iterable, Sequence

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
        found += _family_patterns(texts, members)
    return found


def _family_patterns(texts: Sequence[str], members: Sequence[str]) -> list[str]:
    """`texts` are what the members share: the text before each number, and that after the last."""
    numbers_by_member = [map(int, NUMBER.findall(member)) for member in members]
    numbers_by_position = [set(numbers) for numbers in zip(*numbers_by_member)]
    # One pattern would match every combination of these.
    combinations = math.prod(len(numbers) for numbers in numbers_by_position)
    if combinations != len(members):
        return [_literal(member) for member in members]

    pieces = [_literal(text) + _number_set(numbers) for text, numbers in zip(texts, numbers_by_position)]
    return ["".join(pieces) + _literal(texts[-1])]


def _literal(text: str) -> str:
    return GLOB_SYNTAX.sub(r"\\\g<0>", text)


def _number_set(numbers: set[int]) -> str:
    if len(numbers) == 1:
        return str(min(numbers))
    firsts = sorted(number for number in numbers if number - 1 not in numbers)
    lasts = sorted(number for number in numbers if number + 1 not in numbers)
    runs = [str(first) if first == last else f"{first}-{last}" for first, last in zip(firsts, lasts)]
    return f"[{','.join(runs)}]"
