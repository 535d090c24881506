"""Serves a folder from nginx on loopback."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Under /slow/, the echo module holds each reply back for 50 ms.
CONFIG = """
load_module /usr/lib/nginx/modules/ngx_http_echo_module.so;
daemon off; master_process off; pid {scratch}/pid; error_log stderr crit;
events {{}}
http {{
  sendfile on; access_log off; client_body_temp_path {scratch};
  server {{
    listen 127.0.0.1:{port}; root {root};
    location ~ ^/slow/(.*) {{ echo_sleep 0.05; echo_exec /logged/$1; }}
    location /logged/ {{ internal; alias {root}/; access_log {scratch}/requests; }}
  }}
}}
"""


@contextmanager
def serving(root: Path) -> Iterator[tuple[str, Path]]:
    """The server's URL, and the log of its slow requests."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as scratch:
        config = Path(scratch, "nginx.conf")
        config.write_text(CONFIG.format(scratch=scratch, port=port, root=root.resolve()))
        with subprocess.Popen(["nginx", "-e", "stderr", "-c", config]) as server:
            try:
                time.sleep(0.5)
                yield f"http://127.0.0.1:{port}", Path(scratch, "requests")
            finally:
                server.terminate()
