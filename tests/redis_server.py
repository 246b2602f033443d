"""A real Redis or Valkey server of our own, on a free loopback port."""

import os
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

HOST = "127.0.0.1"
PROGRAM = shutil.which("redis-server") or shutil.which("valkey-server")
MISSING = "Neither redis-server nor valkey-server is on PATH. Install one of them."


def require_server():
    """Skip a test on a machine with no server, but never in CI."""
    import pytest  # The load benchmark uses this module too.

    if PROGRAM is None:
        in_ci = os.environ.get("CI", "").lower() in ("true", "1")
        (pytest.fail if in_ci else pytest.skip)(MISSING)


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


class RedisServer:
    """Runs inside a `with` block. It saves a snapshot to `folder` only when told to."""

    def __init__(self, folder, *options, password=None):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        self.port = free_port()
        self.url = f"redis://{HOST}:{self.port}/0"
        self.admin = redis.Redis(
            HOST, self.port, password=password, socket_timeout=10, retry=Retry(NoBackoff(), 0)
        )
        self._options = [*map(str, options), *(["--requirepass", password] if password else [])]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self.admin.close()

    def start(self):
        log = self.folder / "server.log"
        place = ["--bind", HOST, "--port", str(self.port), "--dir", str(self.folder)]
        with log.open("w") as output:
            self._process = subprocess.Popen(
                [PROGRAM, *place, "--save", "", *self._options], stdout=output, stderr=output
            )
        deadline = time.monotonic() + 20
        # The log, not a PING, so that nothing is sent to another program that took the port.
        while "ready to accept connections" not in log.read_text().lower():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"The server did not start:\n{log.read_text()}")
            time.sleep(0.01)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def restart(self):
        """Crash, and come back with the last snapshot, if there is one."""
        self.kill()
        self.start()

    def hang(self):
        self._process.send_signal(signal.SIGSTOP)

    def wake(self):
        self._process.send_signal(signal.SIGCONT)
