"""What stands in for the methods of an attached LLM."""

from collections.abc import Callable
from itertools import takewhile
from typing import Any

from ..primitives.steps import Steps
from .agents import agents_in
from .attachments import Attachment, MethodCall, attachment_of
from .callback import install
from .llm_call import LLMCall, PromptOrigin, finds_evidence
from .recording import active_recordings, current_recording
from .runs import open_spans

_ANSWERING = ("chat", "complete", "structured_predict")


def llm_methods(kind: type) -> dict[str, Callable[[MethodCall], Steps[Any]]]:
    methods = {
        **{form + name: _answer for name in _ANSWERING for form in ("", "stream_")},
        **dict.fromkeys(("predict", "stream"), _fill_template),
        **dict.fromkeys(("chat_with_tools", "stream_chat_with_tools"), _offer_tools),
    }
    return methods | {f"a{name}": method for name, method in methods.items()}


def _answer(call: MethodCall) -> Steps[Any]:
    attachment = _attachment(call.owner)
    if attachment is None or _is_covered(call.owner):
        return call.proceed()
    install()
    return LLMCall(attachment, call).serve(call.proceed)


def _is_covered(llm: object) -> bool:
    """Whether the entry of the engine or LLM that is answering will stand for this call too."""
    around = current_recording()
    if around is None or around.owner is None or (around.flaws and around.owner is not llm):
        return False
    inside = takewhile(lambda span: span.instance is not around.owner, open_spans())
    # An engine's plan is worth keeping by itself, since it outlasts a change of documents.
    return around.retrieve is None or not finds_evidence(inside)


def _attachment(llm: object) -> Attachment | None:
    """An attached agent's LLM is cached for the length of its runs, and not for others."""
    for span in open_spans():
        for agent in agents_in(span.instance):
            if agent.llm is llm and (lent := attachment_of(agent) or attachment_of(span.instance)):
                return lent
    lent = next((each.lends for each in active_recordings() if each.lends), None)
    return attachment_of(llm) or lent


def _fill_template(call: MethodCall) -> Steps[Any]:
    arguments = dict(call.kwargs)
    template = call.args[0] if call.args else arguments.pop("prompt", None)
    return PromptOrigin(call.owner, template, arguments).around(call)


def _offer_tools(call: MethodCall) -> Steps[Any]:
    tools = call.args[0] if call.args else call.kwargs.get("tools")
    return PromptOrigin(call.owner, tools=tools).around(call)
