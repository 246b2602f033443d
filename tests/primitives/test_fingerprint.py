import random
import re
import sqlite3
import threading
from collections import OrderedDict, defaultdict, deque
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from functools import cached_property, partial
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple, TypedDict

import httpx
import numpy as np
import pytest
from langchain_core.documents import Document
from pydantic import SecretStr, create_model

from semcache_integrations.primitives.fingerprint import describe


class Plain:
    def __init__(self, value):
        self._value, self.lock, self.itself = value, threading.Lock(), self

    def read(self):
        return self._value

    @cached_property
    def derived(self):
        return [self._value]


@dataclass(slots=True)
class Slotted:
    value: object


class Pair(NamedTuple):
    value: object


class Labelled(dict):
    def __init__(self, value):
        self.label = value


class Signing(httpx.Client):
    def __init__(self, value):
        super().__init__(verify=False)
        self._tenant = value


def made_class(value):
    class Made:
        def read(self):
            return value

    return Made()


def local(value):
    holder = threading.local()
    holder.value = value
    return holder


def variable(value):
    holder = ContextVar("holder")
    holder.set(value)
    return holder


HOLDERS = [
    *(Plain, Slotted, Pair, Labelled, made_class, variable),
    lambda v: SimpleNamespace(value=v),
    lambda v: OrderedDict(key=v),
    lambda v: defaultdict(list, key=v),
    lambda v: {(v,): 1},
    lambda v: {"timeout": v},
    lambda v: deque([{v, "other"}]),
    lambda v: lambda: v,
    lambda v: lambda given=v: given,
    lambda v: partial(print, v),
    lambda v: Plain(v).read,
    lambda v: [v].append,
    lambda v: Document("Text.", metadata={"page": v}),
    Signing,
    lambda v: SecretStr(str(v)),
    lambda v: re.compile(str(v)),
    lambda v: Path(str(v)),
    lambda v: Decimal(v),
    lambda v: date(2026, 1, v),
    lambda v: bytes([v]),
    lambda v: np.array([0] * 2000 + [v] + [0] * 2000),
    lambda v: Enum("Level", {"HIGH": v}).HIGH,
    lambda v: create_model("Steps", first=(int, v)),
    lambda v: TypedDict("Steps", {f"step{v}": str}),
]


@pytest.mark.parametrize("hold", HOLDERS)
def test_a_value_counts_wherever_it_is_held(hold):
    assert describe(hold(1)) == describe(hold(1)) != describe(hold(2))


def test_values_that_python_calls_equal_stay_apart():
    values = [1, 1.0, True, "1", b"1", [1], {1}, None, "", [], {1: 1}, {"1": 1}]
    assert len(set(map(describe, values))) == len(values)


def test_two_lambdas_on_one_line_differ():
    assert len(set(map(describe, [lambda a: a + "!", lambda a: a + "?", lambda a: a * 2]))) == 3


@pytest.mark.parametrize("make", [object, lambda: sqlite3.connect(":memory:"), lambda: iter("a")])
def test_what_cannot_be_read_equals_only_itself(make):
    first, second = make(), make()
    assert describe(first) == describe(first) != describe(second)


def test_an_apps_module_may_be_named_like_a_framework():
    first, second = lambda: "Hi.", lambda: "Ahoy."
    first.__module__ = second.__module__ = "langchain_app"
    assert describe(first) != describe(second)


def test_a_client_is_known_by_its_socket_or_its_own_transport():
    class Routing(httpx.HTTPTransport):
        def __init__(self, region):
            super().__init__(verify=False)
            self.region = region

    def described(value):
        transports = Routing(value), httpx.HTTPTransport(verify=False, uds=value)
        return [describe(httpx.Client(transport=each)) for each in transports]

    assert described("a") == described("a")
    assert len({*described("a"), *described("b")}) == 4


def test_a_thread_local_is_read_as_this_thread_sees_it():
    holder = local(1)
    before = describe(holder)
    holder.value = 2
    assert describe(holder) != before


def test_what_an_object_derives_and_keeps_does_not_count():
    value = Plain(1)
    assert (describe(value), value.derived) == (describe(value), [1]) == (describe(Plain(1)), [1])


def test_an_ignored_name_does_not_hide_a_schemas_property():
    def described(value):
        return describe(value, ignores="user".__eq__)

    assert described({"user": "a"}) == described({"user": "b"})
    assert described({"properties": {"user": "a"}}) != described({"properties": {"user": "b"}})


def test_objects_that_are_held_many_times_over_are_read_once():
    value = Slotted(1)
    for _ in range(60):
        value = Slotted([value, value])
    assert describe(value) == describe(deepcopy(value))


@pytest.mark.parametrize("seed", range(20))
def test_any_change_deep_inside_shows_at_once(seed):
    chance, leaves = random.Random(seed), []

    def grow(depth):
        if not depth:
            leaves.append([0])
            return leaves[-1]
        hold = chance.choice([Plain, Slotted, Pair, Labelled, *HOLDERS[6:9], *HOLDERS[12:16]])
        return hold([grow(depth - 1) for _ in range(chance.randint(1, 3))])

    value = grow(4)
    before, leaf = describe(value), chance.choice(leaves)
    leaf[0] = 1
    assert describe(value) != before
    leaf[0] = 0
    assert describe(value) == before
