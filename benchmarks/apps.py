"""The model calls that the cache saves in apps built as the frameworks' tutorials build them.

    python -m benchmarks.apps [--families 40] [--shape agent] [--why]

The questions are families that the verifier was not trained on. Each app is asked one question of
each family, then the same again, its rewordings, and the family's close but different questions.
Then another tenant asks, the articles change, and the model wants to open tickets.

"Repeats" and "accepted" count the questions that `get_or_compute` serves in the same sequence, so
they show what the adapter loses. "All rewordings" shows what an app saves.
"""

import argparse
import asyncio
import contextvars
import inspect
import logging
import random
from collections import Counter
from pathlib import Path

from langchain_core.caches import InMemoryCache
from langchain_core.globals import set_llm_cache

from benchmarks.shapes import in_langchain, in_llamaindex
from benchmarks.shapes.helpdesk import TENANTS, Helpdesk, Question
from benchmarks.timing import header, row
from semcache_integrations import SemanticCache
from semcache_integrations.langchain import LangChainCache
from semcache_integrations.scope import scoped

FAMILIES = Path(__file__).parents[1] / "training/families/test"
FRAMEWORKS = {"LangChain": in_langchain, "LlamaIndex": in_llamaindex}
SAVINGS = ("repeats", "accepted", "all rewordings", "traps")
FAULTS = ("wrong", "stale", "cross-tenant", "replayed actions")


def read_families(folder, count):
    """Each family is a list of questions, and each question a list of its wordings."""
    blocks = [b for file in sorted(folder.glob("*.txt")) for b in file.read_text().split("\n\n")]
    families = [[line.split(" | ") for line in b.splitlines()] for b in blocks if b.strip()]
    random.Random(0).shuffle(families)
    return families[:count]


def plan(families):
    """Return an article's title for each topic, and the questions of each round."""
    topics, first, rewordings, traps, actions = [], [], [], [], []
    for number, (main, *others) in enumerate(families):
        topic = len(topics)
        topics += [wordings[-1] for wordings in (main, *others)]
        if number % 5 == 4:
            actions += [Question(text, topic, needs_action=True) for text in (main[0], *main)]
            continue
        first.append(Question(main[0], topic, is_first=True))
        rewordings += [Question(text, topic) for text in main[1:]]
        traps += [Question(each[0], topic + 1 + i) for i, each in enumerate(others)]
    repeats = [question._replace(is_first=False) for question in first]
    return topics, {
        "first": first,
        "repeats": repeats,
        "all rewordings": rewordings,
        "traps": traps,
        "other tenant": [question._replace(tenant=TENANTS[1]) for question in repeats],
        "after edits": repeats + rewordings[::2],
        "actions": actions,
    }


def served_by_the_core(rounds):
    """Return the questions that the rules and the matcher answer from the first round."""
    with SemanticCache() as cache, scoped(tenant=TENANTS[0]):
        cache.warm_up()
        for asked in rounds["first"]:
            cache.get_or_compute(asked.text, lambda asked=asked: f"Topic {asked.topic}.")
        # An empty answer isn't stored.
        return {
            asked
            for asked in rounds["repeats"] + rounds["all rewordings"]
            if cache.get_or_compute(asked.text, str) == f"Topic {asked.topic}."
        }


class Trial:
    """One app for each tenant, with one cache. Without ours, LangChain's global one serves."""

    def __init__(self, desk, loop, framework, shape, cache):
        self.desk, self.loop, self.shape = desk, loop, shape
        self.apps = [framework.App(desk, tenant, cache) for tenant in TENANTS]
        self.asks = {app.tenant: shape.build(app) for app in self.apps}
        self.made, self.asked, self.faults = Counter(), Counter(), Counter()

    def ask(self, asked):
        """Return the answer, and the model calls that it took."""
        self.desk.asking, before = asked, self.desk.calls
        with scoped(tenant=asked.tenant):
            answer = self.asks[asked.tenant](asked)
            if inspect.isawaitable(answer):
                answer = self.loop.run(answer, context=contextvars.copy_context())
        return answer, self.desk.calls - before

    def run(self, rounds, served):
        for name, questions in rounds.items():
            if name == "after edits":
                for asked in rounds["first"][::2]:
                    self.desk.versions[asked.topic] += 1
                for app in self.apps:
                    app.load()
            for asked in questions if name != "actions" or self.shape.has_action else ():
                answer, calls = self.ask(asked)
                self.faults.update(self.desk.faults(answer))
                columns = [name] if name != "repeats" or asked in served else []
                columns += ["accepted"] * (name == "all rewordings" and asked in served)
                self.asked.update(columns)
                self.made.update(dict.fromkeys(columns, calls))
        self.faults["replayed actions"] = self.desk.actions_run - self.desk.actions_asked

    def cells(self, uncached):
        def saved(name):
            return f"{1 - self.made[name] / (uncached * n):.0%}" if (n := self.asked[name]) else "-"

        return [*map(saved, SAVINGS), *(self.faults[name] for name in FAULTS)]


def measure(label, framework, shape, topics, rounds, served, why):
    with asyncio.Runner() as loop, SemanticCache(**shape.options) as cache:
        set_llm_cache(LangChainCache(cache))
        with Helpdesk(topics) as desk:
            ours = Trial(desk, loop, framework, shape, cache)
            with cache.skip():
                _, uncached = ours.ask(rounds["repeats"][0])
            ours.run(rounds, served)
        row(label, "ours", uncached, *ours.cells(uncached))
        if why:
            stats = cache.stats()
            print("   ", stats.misses, stats.differing_parts, stats.bypasses, stats.not_stored)
        if framework is in_langchain:
            set_llm_cache(InMemoryCache())
            with Helpdesk(topics) as desk:
                peer = Trial(desk, loop, framework, shape, None)
                peer.run(rounds, served)
            row(label, "InMemoryCache", uncached, *peer.cells(uncached))
        set_llm_cache(None)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--folder", type=Path, default=FAMILIES, help="of question families")
    parser.add_argument("--families", type=int, help="how many to ask; by default, all")
    parser.add_argument("--shape", default="", help="only the apps whose name holds this")
    parser.add_argument("--why", action="store_true", help="print the reasons for the misses")
    args = parser.parse_args(argv)
    if not (families := read_families(args.folder, args.families)):
        parser.error(f"{args.folder} holds no families")

    topics, rounds = plan(families)
    served = served_by_the_core(rounds)
    for name in ("repeats", "all rewordings"):
        count = len(served.intersection(rounds[name]))
        print(f"The core serves {count} of {len(rounds[name])} in the round '{name}'.")
    header("app", "cache", "calls uncached", *(f"saved on {name}" for name in SAVINGS), *FAULTS)
    for prefix, framework in FRAMEWORKS.items():
        for name, shape in framework.SHAPES.items():
            if args.shape.lower() in (label := f"{prefix}: {name}").lower():
                measure(label, framework, shape, topics, rounds, served, args.why)


if __name__ == "__main__":
    logging.getLogger("semcache_integrations").setLevel(logging.ERROR)
    main()
