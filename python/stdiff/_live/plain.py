"""Values that are no tensors, such as a step count. They become metadata."""

from __future__ import annotations

import argparse
import collections
import enum
import io
import pathlib
import pickle
import sys
import types
import zipfile
from collections.abc import Mapping

from .. import _native

SCALARS = (type(None), bool, int, float, str)
# These hold no tensor, and a pickle tells any two of them apart.
SIMPLE_OBJECTS = (bytes, bytearray, complex, range, pathlib.PurePath, type, types.FunctionType)
COLLECTIONS = (list, tuple, set, frozenset)
# The one that torch.save uses. Some values are spelled otherwise in another.
PROTOCOL = 2
# Settings are not nested this deeply, and it ends a cycle.
MAX_DEPTH = 16


def is_plain(value: object) -> bool:
    """Whether it is one metadata value. Any other list or dict gives each of its items a name."""
    # Subclasses are left to the walk: they may hold more than their items.
    if isinstance(value, (list, tuple)) and type(value) in (list, tuple):
        return all(type(item) in SCALARS for item in value)
    if type(value) is dict:
        return False
    return _holds_only_settings(value, MAX_DEPTH)


def spell(label: str, values: Mapping[str, object]) -> dict[str, str]:
    """The text of each. The library reads them as a torch file, so they equal those of a saved one."""
    if not values:
        return {}
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(dict(values), PROTOCOL))
        archive.writestr("archive/version", "3\n")
    return _native.metadata_of(label, file.getvalue())


def _holds_only_settings(value: object, depth: int) -> bool:
    if type(value) in SCALARS or isinstance(value, SIMPLE_OBJECTS) or _is_torch_setting(value):
        return True
    if depth == 0:
        return False
    if isinstance(value, enum.Enum):
        parts = [value.value]
    elif isinstance(value, argparse.Namespace):
        parts = list(vars(value).values())
    elif isinstance(value, dict) and type(value) in (dict, collections.Counter):
        parts = [*value.keys(), *value.values()]
    elif isinstance(value, COLLECTIONS) and type(value) in COLLECTIONS:
        parts = list(value)
    else:
        return False
    return all(_holds_only_settings(part, depth - 1) for part in parts)


def _is_torch_setting(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, (torch.dtype, torch.device, torch.Size))
