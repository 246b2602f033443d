"""A LangChain support bot that shows what the cache does with each question.

python examples/support_bot.py
python examples/support_bot.py --questions questions.txt
python examples/support_bot.py --base-url http://localhost:11434/v1 --model llama3.2
"""

import argparse
import functools
import logging
import os
import sys
import time
from pathlib import Path
from typing import Any

from langchain_core.globals import set_llm_cache
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI
from openai import OpenAIError

from semcache_integrations import SemanticCache
from semcache_integrations.errors import SemcacheError
from semcache_integrations.langchain import LangChainCache

LOCAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
INSTRUCTIONS = """You are the support assistant of Acme Cloud. Answer in one short sentence.
To reset a password, choose "Forgot password" on the sign-in page.
Deletion protection is a switch under Settings.
The monthly plan costs $10. The annual plan costs $100."""
PROMPT = ChatPromptTemplate([("system", INSTRUCTIONS), ("human", "{question}")])
QUESTIONS = [
    "How do I reset my password?",
    "How do I reset my password?",
    "how can I reset my password",
    "How much does the annual plan cost?",
    "How much does the monthly plan cost?",
    "How much is the annual plan?",
    "Where is my order?",
]


class LocalChat(BaseChatModel):
    """A Hugging Face model that says when it was cut off, so that no half answer is stored."""

    model: str
    max_new_tokens: int = 160

    @property
    def _llm_type(self) -> str:
        return "transformers"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs) -> ChatResult:
        tokenizer, network = load(self.model)
        inputs = tokenizer.apply_chat_template(
            convert_to_openai_messages(messages), add_generation_prompt=True, return_tensors="pt"
        )
        output = network.generate(**inputs, max_new_tokens=self.max_new_tokens, do_sample=False)
        tokens = output[0, inputs["input_ids"].shape[1] :]
        message = AIMessage(
            tokenizer.decode(tokens, skip_special_tokens=True).strip(),
            response_metadata={
                "finish_reason": "length" if len(tokens) == self.max_new_tokens else "stop"
            },
        )
        return ChatResult(generations=[ChatGeneration(message=message)])


@functools.cache
def load(name: str) -> tuple[Any, Any]:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    network = AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    return AutoTokenizer.from_pretrained(name), network


def choose_model(name: str | None, base_url: str | None) -> BaseChatModel:
    if base_url:
        key = os.environ.get("OPENAI_API_KEY", "none")
        return ChatOpenAI(model=name, base_url=base_url, api_key=key)
    load(name or LOCAL_MODEL)
    return LocalChat(model=name or LOCAL_MODEL)


def read_questions(path: Path) -> list[str]:
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    if questions := [" ".join(line.split()) for line in lines if line.strip()]:
        return questions
    raise ValueError("it holds no questions")


def converse(questions: list[str], options: argparse.Namespace) -> None:
    events = []
    with SemanticCache(options.store, on_event=events.append) as cache:
        cache.warm_up()
        set_llm_cache(LangChainCache(cache))
        bot = PROMPT | choose_model(options.model, options.base_url)
        hits = 0
        for question in questions:
            events.clear()
            start = time.perf_counter()
            answer = bot.invoke({"question": question})
            milliseconds = 1000 * (time.perf_counter() - start)
            hits += "semcache" in answer.response_metadata
            print(f"\nQ: {question}\nA: {' '.join(answer.text.split())}")
            for event in events:
                reason = ": ".join(filter(None, [event.reason, event.detail]))
                if event.kind in ("hit", "miss", "bypass"):
                    print(f"   {event.kind.upper()} in {milliseconds:,.1f} ms ({reason})")
                elif event.kind == "not_stored":
                    print(f"   not stored ({reason})")
    print(f"\n{hits} of {len(questions)} questions were answered without the model.")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--questions", type=Path, help="a UTF-8 file, one question a line")
    parser.add_argument("--base-url", help="an OpenAI-compatible endpoint; reads OPENAI_API_KEY")
    parser.add_argument("--model", help=f"the endpoint's model, or a local one ({LOCAL_MODEL})")
    parser.add_argument("--store", help="a file or Redis URL, to keep answers between runs")
    options = parser.parse_args(argv)
    if options.base_url and not options.model:
        parser.error("--base-url needs --model, the name of a model that the endpoint serves")
    try:
        questions = read_questions(options.questions) if options.questions else QUESTIONS
    except (OSError, ValueError) as error:
        parser.error(f"can't read {options.questions} as UTF-8 text, one question a line: {error}")
    # Each decision is printed, so the log would only repeat it.
    logging.getLogger("semcache_integrations").setLevel(logging.ERROR)
    print("Loading the models. The first run downloads them.", file=sys.stderr)
    try:
        converse(questions, options)
    except (OSError, OpenAIError, SemcacheError) as error:
        sys.exit(f"Stopped: {error}\nCheck --base-url, --model and --store.")


if __name__ == "__main__":
    main()
