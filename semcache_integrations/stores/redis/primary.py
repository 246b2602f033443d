"""Finds the server that holds the cache: alone, in a cluster, or behind Sentinel."""

import math
import time
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.retry import Retry
from redis.sentinel import MasterNotFoundError

from ...primitives.forks import after_fork
from .address import Address

SENTINEL_LEASE = 0.5
"""Seconds for which a primary is used without asking again. Well under the hold in history.lua."""


class SettledSentinel(redis.Sentinel):
    _knows_service = False

    def discover_master(self, service_name: str) -> Any:
        try:
            return super().discover_master(service_name)
        except MasterNotFoundError as error:
            # Its message lists the sentinels that gave no answer, and is the same for a typo.
            if self._knows_service or not str(error).endswith(repr(service_name)):
                raise
        raise redis.ResponseError(f"Sentinel knows no primary named {service_name!r}")

    def check_master_state(self, state: dict[str, Any], service_name: str) -> bool:
        self._knows_service = True
        # The sentinel that leads a failover names the former primary until it is over.
        is_settled = "failover_in_progress" not in state["flags"]
        return is_settled and super().check_master_state(state, service_name)  # type: ignore[no-untyped-call]


class Primary:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._nodes = address.nodes
        self._options = {
            **address.options,
            "retry": Retry(NoBackoff(), 0),
            "protocol": 2,
            "encoding_errors": "surrogatepass",
            "max_connections": 2**31,  # One for each of the app's threads, however many it has.
        }
        self._client: Any = None
        self._asked_at = -math.inf
        after_fork(self)

    def client(self) -> Any:
        client = self._client = self._client or self._connect()
        if self._address.service and (now := time.monotonic()) > self._asked_at + SENTINEL_LEASE:
            # A former primary answers on its open connections. This closes them.
            client.connection_pool.get_master_address()
            self._asked_at = now
        return client

    def forget(self) -> None:
        """The client closes its connections once the calls under way have let go of it."""
        self._client = None

    _after_fork = forget

    def _connect(self) -> Any:
        address, options = self._address, self._options
        if address.service:
            sentinel = SettledSentinel(
                self._nodes, sentinel_kwargs=options | address.sentinel_login
            )
            return sentinel.master_for(address.service, db=address.database, **options)
        for node in self._nodes:
            client = redis.Redis(*node, db=address.database, **options)
            try:
                client.execute_command("CLUSTER SLOTS")
            except (redis.ConnectionError, redis.TimeoutError):
                if node == self._nodes[-1]:
                    raise
            except redis.ResponseError as error:
                if len(self._nodes) > 1:
                    raise redis.ResponseError(
                        f"{error}. Several hosts need a cluster, or ?sentinel=NAME"
                    ) from None
                return client
            else:
                break
        if address.database:
            raise redis.ResponseError("in cluster mode only database 0 is used. Use a ?prefix=")
        seeds = [ClusterNode(*node) for node in self._nodes]
        cluster = redis.RedisCluster(startup_nodes=seeds, require_full_coverage=False, **options)
        found = ((node.host, node.port) for node in cluster.get_nodes())
        self._nodes = tuple(dict.fromkeys((*address.nodes, *found)))
        return cluster
