"""Serves a folder from nginx on loopback."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# How long nginx gets to start listening.
STARTUP_SECONDS = 0.5

# Under /slow/, the echo module holds each reply back for 50 ms.
CONFIG = """
load_module /usr/lib/nginx/modules/ngx_http_echo_module.so;
daemon off;
master_process off;
pid {scratch}/pid;
error_log stderr crit;
events {{}}
http {{
  sendfile on;
  access_log off;
  client_body_temp_path {scratch};
  server {{
    listen 127.0.0.1:{port};
    root {root};
    location ~ ^/slow/(.*) {{
      echo_sleep 0.05;
      echo_exec /logged/$1;
    }}
    location /logged/ {{
      internal;
      alias {root}/;
      access_log {slow_log};
    }}
  }}
}}
"""


@dataclass(frozen=True)
class Server:
    """A running nginx. It serves the files at the top of its folder."""

    origin: str
    slow_log: Path

    def url(self, file: Path) -> str:
        return f"{self.origin}/{file.name}"

    def slow_url(self, file: Path) -> str:
        """An address of the file at which each reply takes 50 ms longer."""
        return f"{self.origin}/slow/{file.name}"

    def slow_requests(self) -> int:
        """How many requests have gone to a slow address."""
        return len(self.slow_log.read_text().splitlines())


@contextmanager
def serving(root: Path) -> Iterator[Server]:
    port = free_port()
    with tempfile.TemporaryDirectory() as scratch:
        slow_log = Path(scratch, "requests")
        config = Path(scratch, "nginx.conf")
        config.write_text(CONFIG.format(scratch=scratch, port=port, root=root.resolve(), slow_log=slow_log))
        with subprocess.Popen(["nginx", "-e", "stderr", "-c", config]) as process:
            try:
                time.sleep(STARTUP_SECONDS)
                yield Server(f"http://127.0.0.1:{port}", slow_log)
            finally:
                process.terminate()


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        _, port = probe.getsockname()
        return port
