"""Serves an S3 bucket from SeaweedFS on loopback, through scripts/with-buckets.sh."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from measure import Command

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
BUCKET = "runs"

# The server runs for as long as this does, which is until its input is closed.
KEEPER = "import json, os, sys; print(json.dumps(dict(os.environ)), flush=True); sys.stdin.read()"


@dataclass(frozen=True)
class Bucket:
    variables: dict[str, str]

    def connected(self, command: Command) -> Command:
        """The command with this bucket's variables, and no others."""
        return ["env", "-i", *(f"{name}={value}" for name, value in self.variables.items()), *command]

    def upload(self, file: Path) -> str:
        """Returns the file's address."""
        address = f"s3://{BUCKET}/{file.name}"
        subprocess.run(self.connected([sys.executable, SCRIPTS / "upload.py", file, address]), check=True)
        return address

    def download(self, files: list[Path]) -> Command:
        """A command that fetches each uploaded file with one signed request, and keeps nothing."""
        login = f"{self.variables['AWS_ACCESS_KEY_ID']}:{self.variables['AWS_SECRET_ACCESS_KEY']}"
        curl = ["curl", "-sf", "--fail-early", "--aws-sigv4", "aws:amz:us-east-1:s3", "--user", login]
        for file in files:
            curl += ["-o", os.devnull, f"{self.variables['AWS_ENDPOINT_URL']}/{BUCKET}/{file.name}"]
        return self.connected(curl)


@contextmanager
def serving() -> Iterator[Bucket]:
    command: Command = [SCRIPTS / "with-buckets.sh", "s3", sys.executable, "-c", KEEPER]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        yield Bucket(json.loads(process.stdout.readline()))
