"""Writes a file so that it is only ever replaced by a whole one."""

from __future__ import annotations

import contextlib
import os
import uuid

from ._errors import error


def write_atomically(path: str, text: str) -> None:
    """A link at `path` is replaced, and not followed."""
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
