"""Lets one caller ask the model a new question while the others wait for its answer.

Callers in one process wait on a future. Between processes, the store holds a short lease that the
leader's process keeps renewing, so the lease of a killed worker soon runs out.
"""

import asyncio
import threading
import time
import uuid
from collections import deque
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import NamedTuple

from ..errors import StoreError
from ..primitives.forks import after_fork
from ..primitives.steps import Steps, Wait
from ..stores import Store

LEASE = 3.0
POLL = 0.025


class Caller(NamedTuple):
    thread: int
    task: int | None

    @classmethod
    def this_thread(cls) -> "Caller":
        return cls(threading.get_ident(), None)

    @classmethod
    def this_task(cls) -> "Caller":
        return cls(threading.get_ident(), id(asyncio.current_task()))

    def would_block(self, leader: "Caller") -> bool:
        """Whether waiting for the leader would keep it from running."""
        return self.thread == leader.thread and (
            self.task == leader.task or None in (self.task, leader.task)
        )


class Flight:
    def __init__(self, flights: "Flights", key: str, leader: Caller, deadline: float) -> None:
        self._flights = flights
        self.key = key
        self.leader = leader
        self.deadline = deadline
        self.leased_at: float | None = None
        self.landed: Future[None] = Future()
        # A running future cannot be cancelled by a waiter that gives up.
        self.landed.set_running_or_notify_cancel()

    def land(self) -> None:
        """Free the waiters. With no I/O and no lock of ours, it is safe in a finaliser."""
        if not self.landed.done():
            self._flights.forget(self)
            with suppress(InvalidStateError):
                self.landed.set_result(None)


class Flights:
    def __init__(self, store: Store, max_wait: float) -> None:
        self._store = store
        self._max_wait = max_wait
        self._after_fork()
        after_fork(self)

    def _after_fork(self) -> None:
        self._owner = uuid.uuid4().hex
        self._flying: dict[str, Flight] = {}
        self._landed: deque[str] = deque()

    def lead(self, key: str, caller: Caller) -> Flight | None:
        """Start a flight, unless someone else is making this answer."""
        flight, ours = self._board(key, caller)
        if ours and not self._lease(flight):
            flight.land()
        return flight if ours and not flight.landed.done() else None

    def lead_or_wait(self, key: str, caller: Caller) -> Steps[Flight | None]:
        """A caller waits once. If no answer was stored then, all who waited go to the model."""
        flight, ours = self._board(key, caller)
        if not ours:
            if not caller.would_block(flight.leader):
                yield Wait(flight.deadline - time.monotonic(), flight.landed)
            return None
        if self._lease(flight):
            return flight
        try:
            while (left := flight.deadline - time.monotonic()) > 0:
                yield Wait(min(POLL, left), Future())
                if self._lease(flight):
                    break
        finally:
            flight.land()
        # At once, since the waiters in other processes are polling for it.
        self.release()
        return None

    def forget(self, flight: Flight) -> None:
        if self._flying.get(flight.key) is flight:
            self._flying.pop(flight.key, None)
            if flight.leased_at is not None:
                self._landed.append(flight.key)

    def release(self) -> None:
        """Give back the leases of landed flights. One that cannot be given back expires."""
        with suppress(IndexError):
            while True:
                if (key := self._landed.popleft()) not in self._flying:
                    with suppress(StoreError):
                        self._store.release(key, self._owner)

    def renew(self) -> None:
        now = time.monotonic()
        for flight in self._flying.copy().values():
            if now >= flight.deadline:
                flight.land()
            elif flight.leased_at is not None and now - flight.leased_at > LEASE / 3:
                self._lease(flight)

    def land_all(self) -> None:
        for flight in self._flying.copy().values():
            flight.land()

    def _board(self, key: str, caller: Caller) -> tuple[Flight, bool]:
        new = Flight(self, key, caller, time.monotonic() + self._max_wait)
        flight = self._flying.setdefault(key, new)
        return flight, flight is new

    def _lease(self, flight: Flight) -> bool:
        # If the store takes no writes, nobody's answer is coming, and the write will say so.
        with suppress(StoreError):
            if not self._store.lease(flight.key, self._owner, LEASE):
                return False
            flight.leased_at = time.monotonic()
        return True
