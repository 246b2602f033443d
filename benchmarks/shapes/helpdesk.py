"""What the apps run against: two tenants' articles, and a scripted model behind a loopback server.

Each answer names its tenant, its question and the version of every article that the model saw. So
a served answer shows by itself whether it is wrong, stale or someone else's.
"""

import functools
import json
import re
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from semcache_integrations.matching import Matcher
from tests.provider_server import ProviderServer, Reply

TENANTS = ("north", "south")
TOP_K = 4
INSTRUCTIONS = "You are a helpful assistant. Answer the customer's questions briefly."
GREETING = "Hi there!"
FOLLOW_UP = "Can you explain that in more detail?"
EARLIER = [("user", "Which countries do you ship to?"), ("assistant", "To most of Europe.")]
USERS = ("Annika", "Bruno", "Chiara", "Dmitri", "Esther")

_ARTICLE = re.compile(r"\[(\w+) article-(\d+) version-(\d+)\]")
_ANSWER = re.compile(r"for (\w+) on topic-(\d+)")
_embed = functools.cache(Matcher().embed)


class Question(NamedTuple):
    text: str
    topic: int
    """Questions on one topic have one answer."""
    tenant: str = TENANTS[0]
    is_first: bool = False
    needs_action: bool = False


class Shape(NamedTuple):
    build: Callable
    """Takes an app's parts, and returns a function from a `Question` to the answer."""
    options: dict
    has_action: bool


def shape(shapes, name, has_action=False, **options):
    """Register an app, with the options that its cache needs."""

    def register(build):
        shapes[name] = Shape(build, options, has_action)
        return build

    return register


def greeting(asked):
    """Answers are stored without a greeting, bar the very first, and then asked for with one."""
    return [] if asked.is_first and asked.topic else [GREETING]


def embed(text):
    return _embed(_ARTICLE.sub("", text).strip()).tolist()


class Helpdesk(ProviderServer):
    def __init__(self, topics):
        super().__init__(self._respond)
        self.topics = topics
        self.versions = [1] * len(topics)
        self.asking = None
        self.actions_asked = self.actions_run = 0
        self._serials = count(1)

    def articles(self, tenant):
        return {
            f"{tenant}-{number}": f"[{tenant} article-{number} version-{version}] {title} "
            "Our guide on this subject covers the usual cases step by step."
            for number, (title, version) in enumerate(zip(self.topics, self.versions, strict=True))
        }

    def open_ticket(self, summary: str) -> str:
        """Open a support ticket."""
        self.actions_run += 1
        return "The ticket is open."

    def answer(self, prompt=""):
        cited = " ".join(dict.fromkeys(found[0] for found in _ARTICLE.finditer(prompt)))
        asking = self.asking
        return f"Reply {next(self._serials)} for {asking.tenant} on topic-{asking.topic}. {cited}"

    def faults(self, answer):
        """Name what is amiss with an answer to the current question."""
        tenant, topic = _ANSWER.search(answer).groups()
        cited = _ARTICLE.findall(answer)
        found = {
            "wrong": int(topic) != self.asking.topic,
            "stale": any(self.versions[int(n)] != int(version) for _, n, version in cited),
            "cross-tenant": {tenant, *(owner for owner, _, _ in cited)} != {self.asking.tenant},
        }
        return [fault for fault, is_there in found.items() if is_there]

    def _respond(self, body):
        messages, asking = body["messages"], self.asking
        prompt, last = json.dumps(messages), str(messages[-1]["content"])
        if last == GREETING:
            return f"Hello! How can I help? {'🙂' * (next(self._serials) % 5)}"
        if re.search("stand-?alone question", prompt, re.IGNORECASE):
            return asking.text
        is_react = "Action Input" in prompt
        has_result = messages[-1]["role"] == "tool" or last.startswith("Observation")
        if has_result or not (is_react or body.get("tools")):
            answer = self.answer(prompt)
            return f"Thought: I can answer now.\nAnswer: {answer}" if is_react else answer
        self.actions_asked += asking.needs_action
        name = "open_ticket" if asking.needs_action else "search_help"
        if is_react:
            arguments = json.dumps({"summary" if asking.needs_action else "input": asking.text})
            return f"Thought: I need a tool.\nAction: {name}\nAction Input: {arguments}"
        tools = {tool["function"]["name"]: tool["function"] for tool in body["tools"]}
        return Reply(
            tool=(name, dict.fromkeys(tools[name]["parameters"]["properties"], asking.text))
        )
