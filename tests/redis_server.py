"""Real Redis or Valkey servers of our own, on free loopback ports."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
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


def wait_until(condition):
    deadline = time.monotonic() + 60
    while True:
        # Sentinel hangs up on a server's clients when it changes the server's role.
        with suppress(redis.ConnectionError):
            if condition():
                return
        assert time.monotonic() < deadline, "The servers did not settle."
        time.sleep(0.02)


class RedisServer:
    """Runs inside a `with` block. It saves a snapshot to `folder` only when told to."""

    READY = "ready to accept connections"

    def __init__(self, folder, *options, password=None):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        self.port = free_port()
        self.url = f"redis://{HOST}:{self.port}/0"
        self.admin = redis.Redis(
            HOST, self.port, password=password, socket_timeout=10, retry=Retry(NoBackoff(), 0)
        )
        login = ["--requirepass", password] if password else []
        self._options = [
            "--save",
            "",
            "--repl-diskless-sync-delay",
            "0",
            *map(str, options),
            *login,
        ]
        self._program = [PROGRAM]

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
                [*self._program, *place, *self._options], stdout=output, stderr=output
            )
        deadline = time.monotonic() + 20
        # The log, not a PING, so that nothing is sent to another program that took the port.
        while self.READY not in log.read_text().lower():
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

    def shut_down(self):
        self._process.terminate()
        self._process.wait()

    def follow(self, primary):
        self.admin.replicaof(HOST, primary.port)
        wait_until(self.is_following)

    def cut_off_replicas(self):
        """Until the next restart, so that they lag."""
        self.admin.execute_command("ACL", "SETUSER", "default", "-psync", "-sync")
        self.admin.client_kill_filter(_type="slave")

    def is_following(self):
        return self.admin.info("replication").get("master_link_status") == "up"

    def is_primary(self):
        return self.admin.info("replication")["role"] == "master"

    def cluster(self, *arguments):
        return self.admin.execute_command("CLUSTER", *arguments)

    def hang(self):
        self._process.send_signal(signal.SIGSTOP)

    def wake(self):
        self._process.send_signal(signal.SIGCONT)


class SentinelServer(RedisServer):
    READY = "+monitor"

    def __init__(self, folder, primary, password=None):
        super().__init__(folder, password=password)
        settings = self.folder / "sentinel.conf"
        settings.write_text(
            f"sentinel monitor main {HOST} {primary.port} 1\n"
            "sentinel down-after-milliseconds main 1000\n"
            "sentinel failover-timeout main 5000\n"
        )
        self._program = [PROGRAM, settings, "--sentinel"]

    def fail_over(self):
        wait_until(self.is_ready_for_failover)
        self.admin.execute_command("SENTINEL", "FAILOVER", "main")

    def is_ready_for_failover(self):
        return any(
            replica["flags"] == "slave" and replica.get("master-link-status") == "ok"
            for replica in self.admin.sentinel_slaves("main")
        )


@contextmanager
def sentinel_group(folder, password=None):
    """Give a URL, then a sentinel, its primary and a replica."""
    with RedisServer(folder / "one") as primary, RedisServer(folder / "two") as replica:
        replica.follow(primary)
        with SentinelServer(folder / "sentinel", primary, password) as sentinel:
            wait_until(sentinel.is_ready_for_failover)
            yield f"{sentinel.url}?sentinel=main", sentinel, primary, replica


@contextmanager
def cluster(folder):
    """Give the primary that has the default prefix's slot, its replica, and two more primaries."""
    with ExitStack() as stack:
        nodes, bus_ports = [], [free_port() for _ in range(4)]
        for port in bus_ports:
            options = ("--cluster-enabled", "yes", "--cluster-node-timeout", 1000)
            server = RedisServer(folder / str(port), *options, "--cluster-port", port)
            nodes.append(stack.enter_context(server))
        owner, replica, *others = nodes
        for number, (node, slots) in enumerate(
            zip((owner, *others), ((2, 16383), (0, 0), (1, 1)), strict=True)
        ):
            node.cluster("SET-CONFIG-EPOCH", number + 1)
            node.cluster("ADDSLOTSRANGE", *slots)
        for node in nodes:
            for other, port in zip(nodes, bus_ports, strict=True):
                node.cluster("MEET", HOST, other.port, port)
        wait_until(lambda: all(b"state:ok" in node.cluster("INFO") for node in nodes))
        replica.cluster("REPLICATE", owner.cluster("MYID"))
        wait_until(replica.is_following)
        wait_until(lambda: all(b"slave" in node.cluster("NODES") for node in nodes))
        yield nodes
