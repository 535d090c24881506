"""Mounts a folder through FUSE, with a delay before each read, as a network volume has."""

import multiprocessing
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LATENCY_SECONDS = 0.002
POLL_SECONDS = 0.05


@contextmanager
def mounted(folder: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as mount_point:
        server = multiprocessing.Process(target=serve, args=(folder, mount_point))
        server.start()
        while not os.path.ismount(mount_point):
            if not server.is_alive():
                raise SystemExit("the slow volume could not be mounted")
            time.sleep(POLL_SECONDS)
        try:
            yield Path(mount_point)
        finally:
            subprocess.run(["fusermount", "-u", mount_point], check=True)
            server.join()


def serve(folder: Path, mount_point: str) -> None:
    # Importing it fails without libfuse, which no other case needs.
    import fuse

    class SlowFiles(fuse.Operations):
        def getattr(self, path: str, handle: int | None = None) -> dict[str, int]:
            status = os.stat(f"{folder}{path}")
            return {"st_mode": status.st_mode, "st_size": status.st_size, "st_nlink": 1}

        def open(self, path: str, flags: int) -> int:
            return os.open(f"{folder}{path}", os.O_RDONLY)

        def read(self, path: str, size: int, offset: int, handle: int) -> bytes:
            time.sleep(LATENCY_SECONDS)
            return os.pread(handle, size, offset)

        def release(self, path: str, handle: int) -> None:
            os.close(handle)

    fuse.FUSE(SlowFiles(), mount_point, foreground=True, ro=True)
