"""`fingerprint`, and what it returns."""

from __future__ import annotations

import dataclasses
import json
import os
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

from . import _files, _keywords, _native
from ._errors import error
from ._keywords import SETTINGS
from ._live import walk
from ._sides import FingerprintText, Side, Stored, local_inputs

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._keyword_types import FingerprintKeywords

# The settings that shape one side, as `stdiff fingerprint` offers them.
OFFERED = {name: SETTINGS[name] for name in ("only", "ignore", "variant", "raw", "threads", "rename", "cast", "lora")}
OFFERED["prefix"] = dataclasses.replace(
    SETTINGS["before_prefix"], help="Take only the tensors that start with this, under the rest of their names"
)


class Fingerprint:
    """A small stand-in for a checkpoint, which tells exactly what changed, and about how far.

    `stdiff.fingerprint` makes one. It can be either side of a comparison, and so can the file that it writes.
    `str()` gives that file's text.
    """

    __module__ = "stdiff"

    def __init__(self, text: str, inputs: Sequence[str]) -> None:
        self._text = text
        self._inputs = inputs

    def write(self, path: str | os.PathLike[str]) -> None:
        """Saves it atomically. Raises `stdiff.Error` rather than replace a checkpoint or a part of one."""
        path = os.fsdecode(path)
        if _native.fingerprint_would_destroy(path, self._inputs):
            cause = f"{path!r}: this is an input or a checkpoint, or lies in one, and the fingerprint would replace it"
            raise error(cause, "give another path")
        _files.refuse_model_file(path)
        _files.write_atomically(path, self._text)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Fingerprint):
            return NotImplemented
        return self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<stdiff.Fingerprint: tensors={len(json.loads(self._text)['tensors'])}>"


def fingerprint(side: object, **keywords: Unpack[FingerprintKeywords]) -> Fingerprint:
    """Reads a side once, and returns at most 2 KB for each tensor, with which to judge later changes.

    Unlike a `state_dict()`, it stays as it is while the model trains. `side` is as for `compare`.

    Raises:
        stdiff.Error: The side cannot be read.
    """
    given = _keywords.parse("fingerprint", keywords, OFFERED)
    described = as_side(side)
    made = _native.fingerprint(described, given)
    for note in made["notes"]:
        warnings.warn(note, stacklevel=2)
    return Fingerprint(made["text"], local_inputs([described], given))


def as_side(value: object) -> Side:
    """Whatever a user may give as a side."""
    if isinstance(value, (str, bytes, os.PathLike)):
        return Stored(os.fsdecode(value))
    if isinstance(value, Fingerprint):
        return FingerprintText("<fingerprint>", str(value))
    return walk.flatten(value, label=f"<{type(value).__name__}>")


_keywords.document(fingerprint, OFFERED)
