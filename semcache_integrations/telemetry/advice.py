"""Why no hits: what kept requests from the cache, and the line of code that would mend it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from ..policy import SWITCHABLE


@dataclass(frozen=True)
class Advice:
    kind: str
    """A miss, a bypass or not_stored."""
    reason: str
    part: str
    """The part that differed, or the tool that was called. Empty for other reasons."""
    count: int
    """The requests that it affected, and so the most hits that mending it could gain."""
    cause: str
    fix: str
    """One line of code. Empty where the cache did what it should."""


_MENDS = {
    "no_candidate": ("No stored question was near.", ""),
    "no_tenant": (
        "The call had no tenant or user. Enter the scope where the model is called.",
        "with cache.scope(tenant=tenant_id): ...",
    ),
    "own_state": (
        "The question was about the asker's own affairs, and no user was named.",
        "with cache.scope(user=user_id): ...",
    ),
    "high_temperature": ("The temperature asked for varied answers.", "temperature=0"),
    "expired": ("The answer had expired.", "SemanticCache(ttl=7 * 86400)"),
    "paused": ("The cache was paused.", "cache.resume()"),
    "shadow": ("Shadow mode withheld a hit.", "SemanticCache(shadow=False)"),
    "evidence_changed": ("The documents behind the answer had changed.", ""),
    "truncated": ("The answer was cut off. Give the model more room.", "max_tokens=4096"),
    "not_json": (
        "The result was not a plain JSON value.",
        "lambda: result.model_dump(mode='json')",
    ),
    "model_error": ("A model was still loading, or failed. See the log.", "cache.warm_up()"),
    "store_error": ("The store could not be read or written. See the log.", ""),
    "busy": ("Too many lookups were waiting for the models. Add cores or processes.", ""),
    "ignored_value": ("The answer showed an ignored value. Tell the model not to repeat it.", ""),
    "personal_answer": ("The answer repeated something that only one asker had said.", ""),
    "non_answer": ("The model did not know. It may lack a document.", ""),
    "provider_history": (
        "The provider keeps the conversation. Send the history with each call.",
        "use_previous_response_id=False  # LlamaIndex: track_previous_responses=False",
    ),
    "streamed": (
        "LangChain's .stream() goes around set_llm_cache.",
        "model = cached(model, cache)",
    ),
    "question_unclear": (
        "The question could not be told from the rest of the prompt, so only repeats can hit.",
        "with answering(question): ...  # or call the template's variable 'question'",
    ),
    "check_needs_llm": (
        "A retriever or planner inside the engine calls an LLM, which a check would repeat.",
        "attach(llm, cache)",
    ),
    "settings_changed": (
        "The model or engine changed as it answered. Ignore the attribute if it is only a log.",
        'SemanticCache(ignore=["calls"])',
    ),
    "later_turn": ("History is ignored, so only answers to first turns are stored.", ""),
    "another_sample": ("A batch asked for several samples of one prompt.", ""),
    "tool_call": (
        "The model called the tool {name}. Its calls can be replayed if it changes nothing.",
        "SemanticCache(read_only_tools=[{quoted}])",
    ),
}
_IGNORE = "SemanticCache(ignore=[{quoted}])"
_BY_PART = {
    "variable": (
        "The prompt variable {name} differed. Ignore it if answers don't rest on it.",
        _IGNORE,
    ),
    "scope": (
        "The scope's {name} differed. Ignore it if those callers may share answers.",
        _IGNORE,
    ),
    "model": ("The model's {name} differed. Ignore it if it doesn't shape answers.", _IGNORE),
    "retriever": ("The retriever's {name} differed. Ignore it if answers may be shared.", _IGNORE),
    "history": (
        "The chats' earlier turns differed. Ignore them to serve first-turn answers.",
        _IGNORE,
    ),
    "system_prompt": (
        "The system prompt differed. Make what varies in it a template variable, and ignore that.",
        'SemanticCache(ignore=["user_name"])',
    ),
    "documents": (
        "The retrieved documents differed. Retrieve with the cached wording.",
        "retriever = cached(retriever, cache)  # LlamaIndex: attach(retriever, cache)",
    ),
    "context": (
        "The context or the sources differed. Ignore the keys that don't shape answers.",
        'SemanticCache(ignore=["request_id"])',
    ),
    "tool_results": ("The tools returned something else, so the answer had to be made anew.", ""),
}
# Storing these would do harm, so switching their rules off is never advised.
_KEEP = ("secret", "personal_data", "side_effect", "refusal")


def advise(by_kind: Mapping[str, Mapping[str, int]]) -> tuple[Advice, ...]:
    """Those that can be mended come first, each lot in order of the requests affected."""
    found = []
    for kind in ("miss", "bypass", "not_stored"):
        for reason, count in by_kind[kind].items():
            parts = parts_of(by_kind, kind, reason) or {"": count}
            found += [Advice(kind, reason, p, n, *_mend(reason, p)) for p, n in parts.items()]
    return tuple(sorted(found, key=lambda each: (not each.fix, -each.count)))


def parts_of(by_kind: Mapping[str, Mapping[str, int]], kind: str, reason: str) -> dict[str, int]:
    prefix = f"{kind}:{reason}:"
    return {k.removeprefix(prefix): n for k, n in by_kind["part"].items() if k.startswith(prefix)}


def _mend(reason: str, part: str) -> tuple[str, str]:
    name = part or "NAME"
    if reason == "namespace_differs":
        kind, _, name = part.partition(":")
        cause, fix = _BY_PART.get(kind, (f"The {kind.replace('_', ' ')} differed.", ""))
        if kind == "model" and name in ("", "name", "model", "model_name", "model_id"):
            cause, fix = "Another model was asked.", ""
        name = name or kind
    elif reason in _MENDS:
        cause, fix = _MENDS[reason]
    elif reason in SWITCHABLE:
        cause = f"A rule kept it out: {SWITCHABLE[reason]}."
        if reason in _KEEP:
            return cause, ""
        cause += " Switch it off only if that is untrue of your traffic."
        fix = f'SemanticCache(disabled_rules=["{reason}"])'
    else:
        return f"{reason.replace('_', ' ').capitalize()}.", ""
    return cause.replace("{name}", name), fix.replace("{quoted}", json.dumps(name))
