"""Each record has the shape that its source writes, less the fields that play no part."""

import csv
import json

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import convert_to_messages

from semcache_integrations.adapters.conversation import Turn
from semcache_integrations.adapters.tools import ToolCall
from semcache_integrations.evaluation import FileError
from semcache_integrations.evaluation.messages import reply_in, turns_in
from semcache_integrations.evaluation.traffic import read_traffic

SAID = [("system", "Be brief."), ("user", "Hi"), ("assistant", "Hello"), ("user", 'Is "é" ok?')]
MESSAGES = [{"role": role, "content": text} for role, text in SAID]
REPLY = {"role": "assistant", "content": "Yes."}
TIME, USAGE = "2026-01-05T00:00:00Z", {"prompt_tokens": 11, "completion_tokens": 7}
REQUEST = {"model": "m", "temperature": 0.5, "messages": MESSAGES, "metadata": {"org_id": "acme"}}
RESPONSE = {"choices": [{"message": REPLY, "finish_reason": "stop"}], "usage": USAGE}
RUN = {"run_type": "llm", "start_time": TIME, "error": None, **USAGE}
GENERATION = {
    "type": "GENERATION",
    "createdAt": "2026-01-06T00:00:00Z",
    "startTime": TIME,
    "level": "DEFAULT",
    "providedModelName": "m",
    "modelParameters": {"temperature": 0.5},
    "metadata": {"org_id": "acme"},
    "usageDetails": {"input": 11, "output": 7},
    "output": REPLY,
}
RECORDS = {
    "OpenAI": {"timestamp": TIME, **REQUEST, "response": RESPONSE},
    "fine-tuning": {"created": 1767571200, **REQUEST, "messages": [*MESSAGES, REPLY], **USAGE},
    "gateway": {"time": TIME, "request": REQUEST, "response": RESPONSE},
    "LangSmith": {
        **RUN,
        "inputs": {"messages": [dumpd(convert_to_messages(MESSAGES))]},
        "outputs": {
            "generations": [[{"text": "Yes.", "message": dumpd(convert_to_messages([REPLY])[0])}]]
        },
        "extra": {
            "invocation_params": {"model": "m", "temperature": 0.5},
            "metadata": {"ls_model_name": "m", "org_id": "acme"},
        },
    },
    "LangSmith's wrapper": {**RUN, "inputs": REQUEST, "outputs": RESPONSE},
    "Langfuse": {**GENERATION, "input": MESSAGES},
    "Langfuse with tools": {**GENERATION, "input": {"tools": [], "messages": MESSAGES}},
    "Langfuse's API": {**GENERATION, "input": json.dumps(MESSAGES), "output": json.dumps(REPLY)},
}
CELLS = {
    "CSV": lambda value: json.dumps(value) if isinstance(value, list | dict) else value,
    "CSV of JSON cells": lambda value: json.dumps("" if value is None else value),
    "a data frame's CSV": lambda value: value,
}


@pytest.fixture
def read(tmp_path):
    def read(*records, form="JSON Lines", **columns):
        with (path := tmp_path / "log").open("w", encoding="utf-8", newline="") as file:
            if form in CELLS:
                writer = csv.DictWriter(file, records[0])
                writer.writeheader()
                writer.writerows({k: CELLS[form](v) for k, v in r.items()} for r in records)
            else:
                file.writelines(json.dumps(record) + "\n" for record in records)
        return read_traffic(path, columns)[0]

    return read


@pytest.mark.parametrize("form", ["JSON Lines", *CELLS])
@pytest.mark.parametrize("source", RECORDS)
def test_a_call_reads_alike_whoever_logged_it(read, source, form):
    (call,) = read(RECORDS[source], form=form)
    assert [(turn.role, turn.text) for turn in call.turns] == SAID
    assert (call.question, reply_in(call.answer).text) == (SAID[-1][1], "Yes.")
    assert (call.model, call.temperature, call.timestamp) == ("m", 0.5, 1767571200)
    assert (call.input_tokens, call.output_tokens, call.metadata["org_id"]) == (11, 7, "acme")


@pytest.mark.parametrize(
    "step",
    [
        [
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [{"id": "c", "function": {"name": "find", "arguments": '{"q": 1}'}}],
            },
            {"role": "tool", "tool_call_id": "c", "content": "Found."},
        ],
        [
            {"type": "reasoning", "summary": []},
            {"type": "function_call", "call_id": "c", "name": "find", "arguments": '{"q": 1}'},
            {"type": "function_call_output", "call_id": "c", "output": "Found."},
        ],
        [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "c", "name": "find", "input": {"q": 1}}],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "c", "content": "Found."}],
            },
        ],
        [
            {
                "type": "ai",
                "content": "",
                "tool_calls": [{"id": "c", "name": "find", "args": {"q": 1}}],
            },
            {"type": "tool", "data": {"type": "tool", "content": "Found.", "tool_call_id": "c"}},
        ],
    ],
    ids=["OpenAI", "Responses", "Anthropic", "LangChain"],
)
def test_a_tool_step_reads_alike_in_each_form(step):
    assert turns_in(step, "user") == [
        Turn("assistant", "", [], [ToolCall("find", {"q": 1}, "c")]),
        Turn("tool", "Found.", [], [], "c"),
    ]


def test_the_tools_that_langfuse_lists_as_messages_are_no_turns(read):
    tool = {"role": "tool", "content": {"type": "function", "function": {"name": "find"}}}
    (call,) = read({**GENERATION, "input": [*MESSAGES, tool]})
    assert len(call.turns) == len(SAID) and "find" in str(call.settings["tools"])


def test_an_image_is_part_of_its_turn():
    image = {"type": "image_url", "image_url": {"url": "a.png"}}
    (turn,) = turns_in({"role": "user", "content": [{"type": "text", "text": "Who?"}, image]}, "")
    assert (turn.text, turn.rest) == ("Who?", [image])


def test_only_the_model_calls_of_a_trace_are_read_unless_it_has_none(read):
    chain = {"run_type": "chain", "start_time": TIME, "inputs": {"question": "Why?"}}
    tool = {**chain, "run_type": "tool", "inputs": {"city": "Oslo"}}
    assert [call.question for call in read(chain, tool, RECORDS["LangSmith"])] == [SAID[-1][1]]
    assert [call.question for call in read(chain)] == ["Why?"]


@pytest.mark.parametrize("form", ["JSON Lines", "CSV"])
def test_an_input_of_an_unknown_form_is_an_error_and_not_a_low_hit_rate(read, form):
    record = {"input": {"topic": "Why?"}, "id": 1}
    with pytest.raises(FileError, match=r"no list of messages.*--question-column"):
        read(record, form=form)
    assert read(record, form=form, question="input.topic")[0].question == "Why?"


def test_messages_that_a_spreadsheet_cut_short_are_not_taken_for_a_question(read):
    with pytest.raises(FileError, match=r"line 2: .*cut short"):
        read({**GENERATION, "input": json.dumps(MESSAGES)[:50]}, form="CSV")


def test_roles_and_kinds_are_read_in_any_letter_case(read):
    typed = {**GENERATION, "type": "Generation", "input": [{"role": "Human ", "content": "Why?"}]}
    (call,) = read(typed, {**typed, "type": "span"})
    assert call.turns[0].role == "user"


def test_a_question_that_is_json_stays_as_it_was_asked(read):
    assert read({"question": '{"text": "x"}'}, form="CSV")[0].question == '{"text": "x"}'


def test_the_temperature_that_langfuse_fills_in_is_not_the_apps(read):
    filled = {**RECORDS["Langfuse"], "modelParameters": {"temperature": 1, "top_p": 1}}
    assert read(filled)[0].temperature is None
    assert read({**REQUEST, "temperature": 1, "top_p": 1})[0].temperature == 1


def test_an_ignored_role_is_also_left_out_of_the_metadata(read):
    assert read(RECORDS["Langfuse"] | {"input": MESSAGES}, tenant="")[0].metadata == {}
