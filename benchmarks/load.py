"""Four processes share one Redis through invalidations, a hang, a killed worker and a restart.

    python -m benchmarks.load [--seconds 60] [--failover sentinel|cluster]

With --failover the faults are two failovers: a crash while the replica lags, then a planned one.
It starts its own servers on loopback ports, and exits with 1 if a promise is broken.
"""

import argparse
import logging
import multiprocessing
import random
import statistics
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from semcache_integrations import SemanticCache
from semcache_integrations.errors import StoreError
from semcache_integrations.primitives.digest import digest
from semcache_integrations.stores import open_store
from semcache_integrations.stores.base import Draft
from semcache_integrations.types import Entry
from tests.redis_server import MISSING, PROGRAM, RedisServer, cluster, sentinel_group, wait_until

WORKERS = 4
MAX_REQUESTS = 2_000_000  # of one worker
MAX_ENTRIES = 300  # Low, so that even a short run reaches it and evicts.
MODEL_SECONDS = 0.002
ONE_OFF_SHARE = 0.05
EDIT_SHARE = 0.004
FLAT = 0.10

TENANTS = ("acme", "globex", "initech", "umbrella")
TOPICS = (
    *("reset a password", "export a report", "rename a project", "enable dark mode"),
    *("invite a teammate", "archive a board", "create an API token", "install the desktop app"),
    *("print an invoice", "connect a calendar", "restore a deleted file", "set up a webhook"),
)
WORDINGS = ("How do I {}?", "how can I {}", "How can I {}?")
COUNTS = ("requests", "hits", "semantic", "stale", "cross-tenant", "failed", "edits", "retried")


class Ledger:
    """The truth, kept outside the cache in shared memory. It has no lock for a killed worker to
    die holding: each cell has one writer."""

    def __init__(self, context):
        self.edits = context.RawArray("q", len(TOPICS))
        self.edits_of_all = context.RawValue("q")
        self.settled = context.RawArray("q", len(TOPICS))
        """The newest version whose invalidation has returned. An older answer is stale."""
        self.ready = context.RawArray("b", WORKERS)
        self.stop = context.RawValue("b")
        self._counts = context.RawArray("q", WORKERS * len(COUNTS))

    def version(self, topic):
        return self.edits[topic] + self.edits_of_all.value

    def count(self, worker, name, amount=1):
        self._counts[worker * len(COUNTS) + COUNTS.index(name)] += amount

    def totals(self):
        return Counter({name: sum(self._counts[i :: len(COUNTS)]) for i, name in enumerate(COUNTS)})


def work(worker, seed, url, ledger, lifetime):
    logging.getLogger("semcache_integrations").setLevel(logging.ERROR)  # The faults are planned.
    rng, parent = random.Random(seed), multiprocessing.parent_process()
    deadline, own_topics = time.monotonic() + lifetime, range(worker, len(TOPICS), WORKERS)

    def on_event(event):
        if event.kind == "hit":
            ledger.count(worker, "hits")
            ledger.count(worker, "semantic", event.layer == "semantic")

    with SemanticCache(url, max_entries=MAX_ENTRIES, on_event=on_event) as cache:
        cache.warm_up()
        ledger.ready[worker] = True
        for _ in range(MAX_REQUESTS):
            if ledger.stop.value or time.monotonic() > deadline or not parent.is_alive():
                break
            if rng.random() < EDIT_SHARE:
                ledger.edits[rng.choice(own_topics)] += 1
            for topic in own_topics:
                settle(cache, worker, topic, ledger)
            ask(cache, worker, rng, ledger)


def settle(cache, worker, topic, ledger):
    """Invalidate an edited document. With the server away this raises, and an app tries again."""
    version = ledger.version(topic)
    if ledger.settled[topic] < version:
        try:
            cache.invalidate(sources=[f"doc-{topic}"])
        except StoreError:
            ledger.count(worker, "retried")
        else:
            ledger.settled[topic] = version
            ledger.count(worker, "edits")


def ask(cache, worker, rng, ledger):
    tenant, topic = rng.choice(TENANTS), rng.randrange(len(TOPICS))
    question = rng.choice(WORDINGS).format(TOPICS[topic])
    # A visitor's own scope makes a new namespace and a new entry, which is what could leak memory.
    visitor = f"v{rng.getrandbits(48)}" if rng.random() < ONE_OFF_SHARE else None

    def model():
        answer = f"For {tenant} see document {topic} version {ledger.version(topic)}"
        time.sleep(MODEL_SECONDS)  # An edit may land here, while the answer is in the making.
        return answer

    settled = list(ledger.settled)
    try:
        with cache.scope(tenant=tenant, user=visitor):
            answer = cache.get_or_compute(question, model, model="m", sources=[f"doc-{topic}"])
    except Exception:
        traceback.print_exc()
        ledger.count(worker, "failed")
    else:
        _, made_for, _, _, document, _, version = answer.split()
        ledger.count(worker, "cross-tenant", made_for != tenant)
        ledger.count(worker, "stale", int(version) < settled[int(document)])
    ledger.count(worker, "requests")


class Fleet:
    def __init__(self, url, seconds, stack):
        self._context = multiprocessing.get_context("spawn")
        self._url, self._lifetime, self._stack = url, seconds + 900, stack
        self.ledger = Ledger(self._context)
        self.workers = [self._start(worker, seed=worker) for worker in range(WORKERS)]

    def _start(self, worker, seed):
        self.ledger.ready[worker] = False
        arguments = (worker, seed, self._url, self.ledger, self._lifetime)
        process = self._context.Process(target=work, args=arguments, daemon=True)
        process.start()
        self._stack.callback(process.kill)
        return process

    def replace(self, worker):
        self.workers[worker].kill()
        self.workers[worker].join()
        self.workers[worker] = self._start(worker, seed=WORKERS + worker)

    def wait_until_ready(self):
        deadline = time.monotonic() + 300
        while not all(self.ledger.ready):
            if time.monotonic() > deadline or not all(p.is_alive() for p in self.workers):
                sys.exit("A worker did not start.")
            time.sleep(0.1)

    def memory(self):
        return sum(psutil.Process(process.pid).memory_info().rss for process in self.workers)

    def stop(self):
        self.ledger.stop.value = True
        for process in self.workers:
            process.join(30)
        return all(process.exitcode == 0 for process in self.workers)


def inflict_faults(server, fleet, pause):
    time.sleep(pause)
    server.hang()
    time.sleep(1.5)
    server.wake()
    time.sleep(pause)
    fleet.replace(0)
    fleet.wait_until_ready()
    server.admin.save()
    fleet.ledger.edits_of_all.value += 1  # Every answer in the snapshot is now out of date.
    time.sleep(pause)
    server.kill()
    time.sleep(0.5)
    server.start()
    time.sleep(pause)


def inflict_failovers(primary, replica, fail_back, fleet, pause):
    def edit_everything():
        fleet.ledger.edits_of_all.value += 1

    time.sleep(pause)
    primary.cut_off_replicas()
    edit_everything()  # Every answer on the replica is now out of date.
    time.sleep(1)
    primary.kill()
    wait_until(replica.is_primary)
    primary.start()
    wait_until(primary.is_following)
    time.sleep(pause)
    fail_back()
    wait_until(primary.is_primary)
    while replica.is_primary():  # Sentinel leaves two primaries for some seconds.
        edit_everything()
        time.sleep(0.25)
    time.sleep(pause)


def start_servers(failover, folder, stack):
    """Return the URL, the server that is the primary at the start and the end, and the faults."""
    if failover == "sentinel":
        url, sentinel, primary, replica = stack.enter_context(sentinel_group(folder))
        return url, primary, partial(inflict_failovers, primary, replica, sentinel.fail_over)
    if failover == "cluster":
        primary, replica, other, _ = stack.enter_context(cluster(folder))
        fail_back = partial(primary.cluster, "FAILOVER")
        return other.url, primary, partial(inflict_failovers, primary, replica, fail_back)
    server = stack.enter_context(RedisServer(folder))
    return server.url, server, partial(inflict_faults, server)


def wait_until_full(url):
    """The faults emptied the cache, and its memory can't be flat while it fills."""
    store, deadline = (
        open_store(f"{url}{'&' if '?' in url else '?'}socket_timeout=10"),
        time.monotonic() + 60,
    )
    while store.totals(time.time()).entries < MAX_ENTRIES and time.monotonic() < deadline:
        time.sleep(0.1)
    store.close()


def memory_without_log(server):
    """The log stops at 50,000 changes, about 3 MB, which a short run doesn't reach."""
    log = server.admin.memory_usage("semcache:{semcache}:log", samples=0) or 0
    return server.admin.info("memory")["used_memory"] - log


def server_cpu(server):
    usage = server.admin.info("cpu")
    return usage["used_cpu_sys"] + usage["used_cpu_user"]


def report_memory(name, samples):
    third = len(samples) // 3
    first, last = statistics.median(samples[:third]), statistics.median(samples[-third:])
    print(f"{name:<24}{first / 1e6:.1f} MB, then {last / 1e6:.1f} MB ({last / first - 1:+.1%})")
    return last <= first * (1 + FLAT)


def run_load(url, server, inflict, seconds):
    """Return the promises that were broken."""
    with ExitStack() as stack:
        fleet = Fleet(url, seconds, stack)
        fleet.wait_until_ready()
        inflict(fleet, pause=seconds / 8)
        wait_until_full(url)
        before, cpu, started = fleet.ledger.totals(), server_cpu(server), time.monotonic()
        worker_memory, server_memory = [], []
        for _ in range(30):
            time.sleep(seconds / 2 / 30)
            worker_memory.append(fleet.memory())
            server_memory.append(memory_without_log(server))
        calm, elapsed = fleet.ledger.totals() - before, time.monotonic() - started
        cpu = server_cpu(server) - cpu
        stopped_cleanly = fleet.stop()
        total = fleet.ledger.totals()

    requests = max(calm["requests"], 1)
    print(f"{'requests':<24}{total['requests']:,}")
    print(f"{'hits':<24}{total['hits']:,}, of which {total['semantic']:,} by meaning")
    print(f"{'invalidations':<24}{total['edits']:,}, and {total['retried']:,} tries that raised")
    print(f"{'stale answers':<24}{total['stale']}")
    print(f"{'cross-tenant answers':<24}{total['cross-tenant']}")
    print(f"{'failed app calls':<24}{total['failed']}")
    print("\nAfter the faults")
    print(
        f"{'throughput':<24}{requests / elapsed:,.0f} a second, {calm['hits'] / requests:.0%} hits"
    )
    print(f"{'server CPU':<24}{cpu / requests * 1e6:.0f} µs a request")
    kept = {
        "no stale answer": total["stale"] == 0,
        "no cross-tenant answer": total["cross-tenant"] == 0,
        "no failed call": total["failed"] == 0 and stopped_cleanly,
        "hits and invalidations after the faults": calm["hits"] > 0 and calm["edits"] > 0,
        "flat memory in the workers": report_memory("workers' memory", worker_memory),
        "flat memory in the server": report_memory("server's memory", server_memory),
    }
    return [promise for promise, is_kept in kept.items() if not is_kept]


def bytes_per_entry(server, answer_bytes, count=5000):
    """With a 384-number vector, a 60-character question, and four sources or scope dimensions."""
    store = open_store(f"{server.url}?prefix=sizing{answer_bytes}&socket_timeout=10")
    ticket, now = store.read("", 0).ticket, time.time()
    vector, tags = np.ones(384, np.float32), [digest(name) for name in "abcd"]
    before = server.admin.info("memory")["used_memory"]
    rng = random.Random(0)
    for n in range(count):
        # Lengths vary, or all entries would waste the same share of one allocator size class.
        answer = "a" * rng.randint(answer_bytes // 2, answer_bytes * 3 // 2)
        entry = Entry(digest(str(n)), "q" * 60, answer, None, ("a", "b"), now, now + 60)
        store.put(Draft(entry, tags, digest("space"), vector, now + 60), ticket)
    store.close()
    return (server.admin.info("memory")["used_memory"] - before) / count


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=60, help="from 4 to 600 (default 60)")
    parser.add_argument("--failover", choices=("sentinel", "cluster"))
    options = parser.parse_args()
    if not 4 <= options.seconds <= 600:
        parser.error("--seconds must be from 4 to 600")
    if PROGRAM is None:
        sys.exit(MISSING)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        url, server, inflict = start_servers(options.failover, Path(folder), stack)
        broken = run_load(url, server, inflict, options.seconds)
        if not options.failover:
            print("\nServer memory for one entry")
            for size in (500, 2000, 8000):
                print(f"{f'{size:,}-byte answer':<24}{bytes_per_entry(server, size):,.0f} bytes")
    if broken:
        sys.exit(f"\nBroken: {'; '.join(broken)}")


if __name__ == "__main__":
    main()
