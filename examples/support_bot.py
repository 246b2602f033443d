"""A LangChain support agent that searches a help centre, and shows what the cache does.

python examples/support_bot.py
python examples/support_bot.py --chat
python examples/support_bot.py --questions questions.txt
python examples/support_bot.py --base-url http://localhost:11434/v1 --model llama3.2
"""

import argparse
import logging
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.globals import set_llm_cache
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import create_retriever_tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from openai import OpenAIError

from semcache_integrations import SemanticCache
from semcache_integrations.errors import SemcacheError
from semcache_integrations.langchain import LangChainCache

LOCAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
INSTRUCTIONS = "You are the support assistant of Acme Cloud. Answer in one short sentence."
ARTICLES = {
    "password": 'To reset a password, choose "Forgot password" on the sign-in page.',
    "monthly": "The monthly plan costs $10.",
    "annual": "The annual plan costs $100.",
    "refunds": "A refund takes five working days.",
}
DECISIONS = ("hit", "miss", "bypass")
# A list is one customer's chat. A mapping is an edit to the help centre.
STORY = [
    ["How do I reset my password?"],
    ["How do I reset my password?"],
    ["Hi!", "how can I reset my password"],
    ["How much does the annual plan cost?"],
    ["How much does the monthly plan cost?"],
    ["How much is the annual plan?"],
    {"annual": "The annual plan costs $90."},
    ["How much is the annual plan?"],
]


class HelpCentre(BaseRetriever):
    """Finds the article that shares the most words. Any other retriever works the same way."""

    articles: dict[str, str]

    def _get_relevant_documents(self, query: str) -> list[Document]:
        name = max(self.articles, key=lambda each: len(words(query) & words(self.articles[each])))
        return [Document(self.articles[name], id=name)] if words(query) else []


def words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))


@contextmanager
def chat_model(name: str | None, base_url: str | None) -> Iterator[ChatOpenAI]:
    if base_url:
        key = os.environ.get("OPENAI_API_KEY", "none")
        yield ChatOpenAI(model=name, base_url=base_url, api_key=key)
        return
    name = name or LOCAL_MODEL
    command = [sys.executable, Path(__file__).with_name("local_model.py"), name]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as server:
        if not (url := server.stdout.readline().strip()):
            raise OSError(f"{name} did not load.")
        yield ChatOpenAI(model=name, base_url=url, api_key="none")


def read_questions(path: Path) -> list[str]:
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    if questions := [" ".join(line.split()) for line in lines if line.strip()]:
        return questions
    raise ValueError("it holds no questions")


def typed_chats() -> Iterator[Iterator[str]]:
    print("Ask about Acme Cloud. An empty line starts another customer's chat. Ctrl-D ends.")
    while True:
        yield iter(lambda: input("\n> ").strip(), "")


def ask(agent, chat: int, question: str, events: list) -> None:
    seen, start = len(events), time.perf_counter()
    state = agent.invoke({"messages": [("user", question)]}, {"configurable": {"thread_id": chat}})
    milliseconds = 1000 * (time.perf_counter() - start)
    answer = " ".join(state["messages"][-1].text.split())
    print(f"Q: {question}\nA: {answer} ({milliseconds:,.0f} ms)")
    for event in events[seen:]:
        if event.kind in (*DECISIONS, "not_stored"):
            reason = ": ".join(filter(None, [event.reason, event.detail]))
            print(f"   {event.kind.replace('_', ' ').upper()} ({reason})")


def converse(story: Iterable[Iterable[str]], options: argparse.Namespace) -> None:
    events, help_centre = [], HelpCentre(articles=ARTICLES)
    with (
        chat_model(options.model, options.base_url) as model,
        SemanticCache(options.store, on_event=events.append) as cache,
    ):
        cache.warm_up()
        set_llm_cache(LangChainCache(cache))
        search = create_retriever_tool(
            help_centre, "search_help", "Search Acme Cloud's help centre."
        )
        agent = create_agent(
            model, [search], system_prompt=INSTRUCTIONS, checkpointer=InMemorySaver()
        )
        print("\nA question takes two model calls: one asks for a search, and one answers from it.")
        with suppress(EOFError, KeyboardInterrupt):
            for number, scene in enumerate(story):
                if isinstance(scene, dict):
                    help_centre.articles |= scene
                    print("\n--- The help centre now says:", *scene.values())
                    continue
                print("\n--- A new chat")
                for question in scene:
                    ask(agent, number, question, events)
    kinds = [event.kind for event in events if event.kind in DECISIONS]
    print(f"\nThe cache saved {kinds.count('hit')} of {len(kinds)} model calls.")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--chat", action="store_true", help="type the questions yourself")
    source.add_argument("--questions", type=Path, help="a UTF-8 file, one question a line")
    parser.add_argument("--base-url", help="an OpenAI-compatible endpoint; reads OPENAI_API_KEY")
    parser.add_argument("--model", help=f"the endpoint's model, or a local one ({LOCAL_MODEL})")
    parser.add_argument("--store", help="a file or Redis URL, to keep answers between runs")
    options = parser.parse_args(argv)
    if options.base_url and not options.model:
        parser.error("--base-url needs --model, the name of a model that the endpoint serves")
    try:
        story = [[q] for q in read_questions(options.questions)] if options.questions else STORY
    except (OSError, ValueError) as error:
        parser.error(f"can't read {options.questions} as UTF-8 text, one question a line: {error}")
    # Each decision is printed, so the log would only repeat it.
    logging.getLogger("semcache_integrations").setLevel(logging.ERROR)
    print("Loading the models. The first run downloads them.", file=sys.stderr)
    try:
        converse(typed_chats() if options.chat else story, options)
    except (OSError, OpenAIError, SemcacheError) as error:
        sys.exit(f"Stopped: {error}\nCheck --base-url, --model and --store.")


if __name__ == "__main__":
    main()
