"""The three kinds of side, as the native module takes them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Union

from ._keywords import Given
from ._live.tensor import Tensor

ADDRESS = re.compile(r"[a-z][a-z0-9]+://", re.IGNORECASE)


@dataclass(frozen=True)
class Stored:
    """A path or an address."""

    source: str


@dataclass(frozen=True)
class FingerprintText:
    label: str
    text: str


@dataclass(frozen=True)
class NamedTensor:
    name: str
    tensor: Tensor


@dataclass(frozen=True)
class Live:
    label: str
    tensors: list[NamedTensor]
    metadata: dict[str, str]


Side = Union[Stored, FingerprintText, Live]


def absolute(source: str) -> str:
    """What it is called from any directory. Unlike `abspath`, this leaves a `..` after a link as it is."""
    if ADDRESS.match(source) or os.path.isabs(source):
        return source
    return os.path.join(os.getcwd(), source)


def local_inputs(sides: Iterable[Side], given: Iterable[Given]) -> list[str]:
    """The paths that a job reads, and so that its output must not replace."""
    sources = [side.source for side in sides if isinstance(side, Stored)]
    sources += [setting.value for setting in given if setting.is_path]
    return [absolute(source) for source in sources if not ADDRESS.match(source)]
