#!/usr/bin/env python3
"""Copy a file or a folder into a bucket of scripts/with-buckets.sh, whose variables it reads."""

import argparse
import base64
import hashlib
import hmac
import os
import sys
from datetime import UTC, datetime
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote, urlencode, urlsplit

AZURE_VERSION = "2021-12-02"
TIMEOUT_SECONDS = 120


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", type=Path)
    parser.add_argument("address", help="s3://BUCKET/KEY or az://CONTAINER/KEY")
    parser.add_argument("--create", action="store_true", help="create the bucket")
    parser.add_argument("--print-sas", action="store_true", help="print a SAS token that reads the Azure account")
    args = parser.parse_args()

    scheme, _, path = args.address.partition("://")
    service = S3() if scheme == "s3" else Azure()
    if args.create:
        service.create_bucket(path)
    if args.print_sas:
        print(azure_sas(permissions="rl"))
    if args.source and args.source.is_dir():
        for file in sorted(args.source.rglob("*")):
            if file.is_file():
                service.put(f"{path}/{file.relative_to(args.source)}", file.read_bytes())
    elif args.source:
        service.put(path, args.source.read_bytes())


class Endpoint:
    def __init__(self, variable: str) -> None:
        url = urlsplit(os.environ[variable])
        self.host = url.netloc
        self.base = url.path
        self.connection = HTTPConnection(url.netloc, timeout=TIMEOUT_SECONDS)

    def put(self, target: str, body: bytes, headers: dict[str, str]) -> None:
        self.connection.request("PUT", self.base + target, body, headers)
        response = self.connection.getresponse()
        answer = response.read()
        if response.status >= 300:
            sys.exit(f"PUT {target}: {response.status} {answer!r}")


class S3:
    def __init__(self) -> None:
        self.endpoint = Endpoint("AWS_ENDPOINT_URL")

    def create_bucket(self, name: str) -> None:
        self.put(name, b"")

    def put(self, path: str, body: bytes) -> None:
        target = f"/{quote(path)}"
        self.endpoint.put(target, body, self.signed_headers(target))

    def signed_headers(self, target: str) -> dict[str, str]:
        """Those of Signature Version 4."""
        now = datetime.now(UTC).strftime("%Y%m%dT%H%M%SZ")
        payload = "UNSIGNED-PAYLOAD"
        headers = {"host": self.endpoint.host, "x-amz-content-sha256": payload, "x-amz-date": now}
        names = ";".join(headers)
        lines = "".join(f"{name}:{value}\n" for name, value in headers.items())
        request_hash = hashlib.sha256(f"PUT\n{target}\n\n{lines}\n{names}\n{payload}".encode()).hexdigest()

        scope = f"{now[:8]}/us-east-1/s3/aws4_request"
        key = f"AWS4{os.environ['AWS_SECRET_ACCESS_KEY']}".encode()
        for part in scope.split("/"):
            key = sign(key, part)
        signature = sign(key, f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{request_hash}").hex()
        credential = f"{os.environ['AWS_ACCESS_KEY_ID']}/{scope}"
        authorization = f"AWS4-HMAC-SHA256 Credential={credential}, SignedHeaders={names}, Signature={signature}"
        return headers | {"authorization": authorization}


class Azure:
    def __init__(self) -> None:
        self.endpoint = Endpoint("AZURE_STORAGE_SERVICE_ENDPOINT")
        self.sas = azure_sas(permissions="wc")

    def create_bucket(self, name: str) -> None:
        self.endpoint.put(f"/{name}?restype=container&{self.sas}", b"", {})

    def put(self, path: str, body: bytes) -> None:
        self.endpoint.put(f"/{quote(path)}?{self.sas}", body, {"x-ms-blob-type": "BlockBlob"})


def azure_sas(permissions: str) -> str:
    """An account SAS for containers and their blobs."""
    # In the order in which they are signed.
    fields = {
        "sp": permissions,
        "ss": "b",
        "srt": "co",
        "st": "",
        "se": "2100-01-01T00:00:00Z",
        "sip": "",
        "spr": "",
        "sv": AZURE_VERSION,
        "ses": "",
    }
    text = "".join(f"{line}\n" for line in [os.environ["AZURE_STORAGE_ACCOUNT"], *fields.values()])
    fields["sig"] = base64.b64encode(sign(base64.b64decode(os.environ["AZURE_STORAGE_KEY"]), text)).decode()
    return urlencode({name: value for name, value in fields.items() if value})


def sign(key: bytes, text: str) -> bytes:
    return hmac.digest(key, text.encode(), "sha256")


if __name__ == "__main__":
    main()
