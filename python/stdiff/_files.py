"""Writes a file so that it is only ever replaced by a whole one, and only if it may be."""

from __future__ import annotations

import contextlib
import os
import uuid

from . import _native
from ._errors import error


def refuse_model_file(path: str) -> None:
    """Raises if `path` is a model's config, index or tokenizer. A side in memory may have been loaded from there."""
    # The library guards these files when they lie beside an input, which need not exist.
    neighbour = os.path.join(os.path.dirname(path), "model.safetensors")
    if _native.is_input(path, [neighbour]):
        raise error(f"{path!r}: this is a part of a checkpoint, and would be replaced", "give another path")


def write_atomically(path: str, text: str) -> None:
    """A link at `path` is replaced, and not followed."""
    # Renaming onto a device or a pipe would remove it.
    if os.path.exists(path) and not os.path.isfile(path):
        raise error(f"{path!r}: cannot write here: it is not a regular file", "give another path")
    # A file that `tempfile` makes would be readable by its owner alone.
    draft = os.path.join(os.path.dirname(path), f".stdiff-{uuid.uuid4().hex}")
    try:
        with open(draft, "xb") as file:
            file.write(text.encode())
        os.replace(draft, path)
    except OSError as failure:
        cause = f"{path!r}: cannot write here: {failure.strerror}"
        raise error(cause, "create the folder, or give another path") from failure
    finally:
        with contextlib.suppress(OSError):
            os.remove(draft)
