"""Keeps objects usable in a forked child, which inherits locks but not their holders."""

import os
import threading
from typing import Protocol
from weakref import WeakSet


class Renewable(Protocol):
    def _after_fork(self) -> None: ...


class Pausable(Protocol):
    def _pause(self) -> None: ...
    def _resume(self) -> None: ...


_lock = threading.Lock()
_renewable: WeakSet[Renewable] = WeakSet()
_pausable: WeakSet[Pausable] = WeakSet()
_paused: list[Pausable] = []


def after_fork(owner: Renewable) -> None:
    """Call `owner._after_fork()` in each forked child."""
    with _lock:
        _renewable.add(owner)


def around_fork(owner: Pausable) -> None:
    """Call `owner._pause()` before each fork, and `owner._resume()` on both sides of it."""
    with _lock:
        _pausable.add(owner)


def _before() -> None:
    _lock.acquire()
    for owner in list(_pausable):
        owner._pause()
        _paused.append(owner)


def _after() -> None:
    while _paused:
        _paused.pop()._resume()
    _lock.release()


def _in_child() -> None:
    _after()
    for owner in list(_renewable):
        owner._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_in_child)
