"""From a framework's messages, as plain turns, to the core's request.

Only the last user turn's question is matched by meaning. The tool calls and results since then are
matched exactly, so a reworded question follows an agent's stored steps for as long as its tools
return what they did before. So is the history, once greetings are gone and each earlier question
has the wording of the entry that answered it.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import NamedTuple, Protocol

from ..matching.asides import asides, names_in, telling_words
from ..options import Options
from ..policy import WORDING_TASK, asks_about_wording
from ..policy.policy import MAX_SIZE
from ..policy.wording_task import grades_documents
from ..primitives.text import QUESTION_SLOT
from ..scope import Scope
from ..types import Reason, Request
from .conversation_templates import FilledTemplate
from .question import (
    Question,
    Variables,
    find_question,
    is_greeting,
    is_slot,
    may_hold_context,
    points_back,
)
from .tools import ToolCall, written_calls

SHARED_TURNS = 8
"""How many of a chat's first questions are looked up. Longer chats never coincide."""

NO_QUESTION = Reason("no_question", "the prompt doesn't end in a user's question")
QUESTION_UNCLEAR = Reason(
    "question_unclear",
    "the question can't be told from the rest of the prompt; call its variable 'question'",
)
LATER_TURN = Reason("later_turn", "history is ignored, so only answers to first turns are stored")
_TOO_LARGE = Reason("too_large", f"the prompt has {MAX_SIZE:,} characters or more")
_CONDENSES = re.compile(
    r"stand-?\s?alone|self-contained|search query"
    r"|(?:rephrase|reformulate|rewrite|condense)\b.{0,40}\b(?:question|query|message|follow)",
    re.IGNORECASE,
)
# "Your parcel is late" and "you owe 40", but not "if you have questions".
_TELLS_OF_USER = re.compile(
    r"[$£€]\d|(?<!hope )\byour (?:\w+ ){1,4}(?:is|are|was|were|has|have|will)\b"
    r"|(?<!if )(?<!hope )(?<!do )\byou(?: are|['’]re| were| have| had|['’]ve| owe| \w+[^e]ed)\b",
    re.IGNORECASE,
)
_SHORT = re.compile(r"\d{1,3}|.|True|False")
_PLAIN_QUESTION = re.compile(r"[^:\n<{]{1,300}\?\s*")
_NO_VALUES: Variables = MappingProxyType({})


class Turn(NamedTuple):
    role: str
    """`system`, `user`, `assistant` or `tool`."""
    text: str
    rest: Sequence[object] = ()
    """Media, names and the like, as plain data. No ids or usage, which differ by run."""
    calls: Sequence[ToolCall] = ()
    call_id: str | None = None
    """Of the call that a tool's turn answers."""
    variables: Variables | None = None
    """What the app's template put into this turn. None if no template wrote it."""


class ConversationCache(Protocol):
    """What a conversation needs of `SemanticCache`."""

    options: Options

    def stored_wording(self, question: str, answer: str, scope: Scope, /) -> str | None: ...


def request_for(
    turns: Sequence[Turn],
    call: Request,
    cache: ConversationCache,
    *,
    question: Question | None = None,
    condensed: str | None = None,
    values: Variables = _NO_VALUES,
    read_only_tools: Collection[str] = (),
) -> Request:
    """Complete `call`, which holds the scope and the model's parts, with what the turns say.

    `question` is found here unless it is given. `condensed` is the app's own rewrite of it, to
    stand without the history. `values` are the call's named values, for `ignore=` to find in a
    prompt that no template made. If there are earlier user turns, it reads the store.
    """
    if not turns or sum(len(turn.text) for turn in turns) >= MAX_SIZE:
        return replace(call, uncacheable=_TOO_LARGE if turns else NO_QUESTION)
    turns = list(_with_numbered_calls(turns))
    at = question_turn(turns)
    question = question or find_question(turns[at].text, turns[at].variables or {})
    prompt = _Prompt(cache.options.ignores, values)
    asked, exact_only = prompt.add_question(turns[at], question)
    after = [turn.role for turn in turns[at + 1 :] if turn.role != "system"]
    history: list[Turn] = []
    for i, turn in enumerate(turns):
        # A welcome that opens every chat is the app's own text, as are a template's examples.
        if i != at and (turn.role == "system" or turn.variables is not None):
            prompt.add_instructions(turn, is_after=i > at)
        elif i < at and not history and turn.role == "assistant" and not turn.calls:
            prompt.add_instructions(turn, is_after=False)
        elif i < at:
            history.append(turn)
        elif i > at:
            prompt.parts["tool_results" if "tool" in after else "template"].append(turn)
    if after and after[-1] != "tool":
        exact_only = NO_QUESTION
    if not asked and (turns[at].rest or len(turns) > 1):
        asked, exact_only = "(no text)", NO_QUESTION

    history, greetings = _without_greetings(history, asked)
    # An earlier turn can set the task: "Translate all that I say."
    has_task = any(asks_about_wording(turn.text) for turn in history if turn.role == "user")
    exact_only = exact_only or (WORDING_TASK if has_task else None)
    read_only = None
    if prompt.ignored_history or (history and cache.options.ignores("history")):
        stands_alone = not has_task and (condensed or not points_back(asked))
        # Without its history, a request to condense the history would get the question back.
        if stands_alone and not _CONDENSES.search("\n".join(prompt.instructions)):
            asked, history, read_only = condensed or asked, [], LATER_TURN
        else:
            prompt.parts["history"] += prompt.ignored_history
    history, unshared = _in_stored_words(history, call.scope, cache)
    prompt.parts["history"] += history

    instructions = "\n".join(prompt.instructions)
    # Another process may not trust these tools, and must then not be served calls to them.
    offered = call.parts.get("tools") is not None
    prompt.parts["tools:read_only"] += sorted(
        name for name in read_only_tools if offered or name in instructions
    )
    # The reply to a greeting may have been this user's own: "Welcome back, Ann."
    names = frozenset[str]().union(*(names_in(turn.text) for turn in greetings))
    if unshared or names:
        replies = (turn.text for turn in [*history, *turns[at + 1 :]] if turn.role != "user")
        shared = telling_words("\n".join([asked, instructions, *replies]))
        unshared, names = unshared - shared, names - shared
    parts = {name: call.parts.get(name, "") + repr(v) for name, v in prompt.parts.items() if v}
    if call.is_data and not exact_only and grades_documents(instructions):
        call = replace(call, is_data=False, exact_only=None)
    return replace(
        call,
        question=asked,
        parts={**call.parts, **parts},
        instructions=instructions,
        ignored=(*call.ignored, *prompt.ignored, *sorted(names)),
        exact_only=exact_only or call.exact_only,
        read_only=read_only or call.read_only,
        unshared=unshared,
    )


def question_turn(turns: Sequence[Turn]) -> int:
    """Return the position of the turn that holds the question."""
    asking = (i for i in reversed(range(len(turns))) if _is_asking(turns, i))
    return next(asking, len(turns) - 1)


class _Prompt:
    """Gathers a prompt's parts, and the words that rules read as its instructions."""

    def __init__(self, ignores: Callable[[str], bool], values: Variables) -> None:
        self._ignores = ignores
        # The 2 in "plan 2" is not the id of user 2.
        self._values = {n: v for n, v in values.items() if ignores(n) and not _SHORT.fullmatch(v)}
        self.parts: defaultdict[str, list[object]] = defaultdict(list)
        self.instructions: list[str] = []
        self.ignored: list[str] = []
        self.ignored_history: list[str] = []

    def add_question(self, turn: Turn, question: Question) -> tuple[str, Reason | None]:
        """Return the question, and why it must match exactly, if it must."""
        text = question.text
        filled = self._filled(turn, text)
        if all(slot.part for slot in filled.slots):
            self.parts["template"].append((turn.role, None, turn.rest))
            return filled.text.strip(), QUESTION_UNCLEAR
        words = filled.instructions(from_user=True)
        is_bare = words.strip() == QUESTION_SLOT and len(filled.slots) == 1
        self.parts["template"].append((turn.role, is_bare or filled.outline, turn.rest))
        if not is_bare:
            self.instructions.append(words)
        is_plain = question.is_named or not may_hold_context(text)
        is_clear = is_plain and not is_slot(text, words.partition(QUESTION_SLOT)[0])
        return text, None if is_clear else QUESTION_UNCLEAR

    def add_instructions(self, turn: Turn, *, is_after: bool) -> None:
        filled = self._filled(turn, "")
        part = "system_prompt" if turn.role == "system" else "template"
        self.parts[part].append((turn.role, is_after, filled.outline, turn.rest, turn.calls))
        if turn.role in ("system", "user"):
            words = filled.instructions(from_user=turn.role == "user")
            self.instructions.append(words)

    def _filled(self, turn: Turn, question: str) -> FilledTemplate:
        variables = {**self._values, **(turn.variables or {})}
        filled = FilledTemplate(turn.text, question, variables, self._ignores)
        for part, value in filled.slots:
            if part:
                self.parts[part].append(value)
        for part, value in filled.ignored:
            (self.ignored_history if part == "history" else self.ignored).append(value)
        return filled


def _is_asking(turns: Sequence[Turn], i: int) -> bool:
    """A loop that has its model write calls as text sends their results as the user's turn."""
    if turns[i].role != "user":
        return False
    if not i or turns[i - 1].role != "assistant" or _PLAIN_QUESTION.fullmatch(turns[i].text):
        return True
    return not written_calls(turns[i - 1].text)


def _with_numbered_calls(turns: Sequence[Turn]) -> Iterator[Turn]:
    """Ids differ by run, so a call is known by its place in the step that made it."""
    numbers: dict[str | None, str] = {}
    for i, turn in enumerate(turns):
        numbers |= {call.id: str(number) for number, call in enumerate(turn.calls)}
        yield turn._replace(
            role="tool" if turn.role == "user" and not _is_asking(turns, i) else turn.role,
            rest=list(turn.rest),
            calls=[call._replace(id=None) for call in turn.calls],
            call_id=turn.call_id and numbers.get(turn.call_id, turn.call_id),
        )


def _exchanges(history: Sequence[Turn]) -> list[list[Turn]]:
    """Group each user turn with all that answered it."""
    groups: list[list[Turn]] = []
    for turn in history:
        if turn.role == "user" or not groups:
            groups.append([])
        groups[-1].append(turn)
    return groups


def _without_greetings(history: Sequence[Turn], question: str) -> tuple[list[Turn], list[Turn]]:
    """Return the turns that count, and those that don't."""
    kept: list[list[Turn]] = []
    dropped: list[Turn] = []
    for exchange in reversed(_exchanges(history)):
        first, *replies = exchange
        is_courtesy = first.role == "user" and not first.rest and is_greeting(first.text)
        # "Hello! Is it about billing?" "Yes."
        said = " ".join(turn.text for turn in replies if not is_greeting(turn.text))
        matters = said and (points_back(question) or _TELLS_OF_USER.search(said))
        if not is_courtesy or matters or any(turn.calls for turn in replies):
            kept.append(exchange)
            question = first.text
        else:
            dropped += exchange
    return [turn for exchange in reversed(kept) for turn in exchange], dropped


def _in_stored_words(
    history: Sequence[Turn], scope: Scope, cache: ConversationCache
) -> tuple[list[Turn], frozenset[str]]:
    """Word each earlier question as its entry does. Also return the words that this changes."""
    exchanges, changed = _exchanges(history), frozenset[str]()
    for exchange in exchanges[:SHARED_TURNS]:
        first, last = exchange[0], exchange[-1]
        if (first.role, last.role) != ("user", "assistant"):
            continue
        said = first.text.strip()
        stored = cache.stored_wording(said, last.text, scope) or said
        # A follow-up may turn on what one chat said beside its question: "What is my name?"
        if asides(said, stored) or asides(stored, said):
            stored = said
        exchange[0] = first._replace(text=stored)
        changed |= telling_words(said) ^ telling_words(stored)
    return [turn for exchange in exchanges for turn in exchange], changed
