import pytest

from semcache_integrations.adapters.tools import tool_refusal, with_new_call_ids, written_calls


@pytest.mark.parametrize(
    "text",
    [
        "Thought: I must write.\nAction: send_mail\nAction Input: Ann",
        "**Action:** `send_mail`\n**Action Input:** Ann",
        "Action 1: send_mail[Ann]",
        "Action: send_mail: Ann\nPAUSE",
        '```json\n{"action": "send_mail", "action_input": "Ann"}\n```',
        '<tool_call>{"name": "send_mail", "arguments": {}}</tool_call>',
        '{"name": "send_mail", "parameters": {"to": "Ann"}}',
        '{"arguments": {"to": "Ann"}, "name": "send_mail"}',
        "<tool>send_mail</tool><tool_input>Ann</tool_input>",
        '<function=send_mail>{"to": "Ann"}</function>',
        '<invoke name="send_mail">',
        "[TOOL_CALLS]send_mail[ARGS]{}",
        'I will write to her.\nTOOL_CALL: send_mail(to="Ann")',
        'CALL send_mail {"to": "Ann"}',
        "USE_TOOL: send_mail\nARGS: Ann",
        'send_mail("Ann")',
        "```tool_code\nsend_mail(to='Ann')\n```",
    ],
)
def test_a_call_written_as_text_is_stored_only_if_its_tool_only_reads(text):
    assert tool_refusal(text, [], {"search"}).part == "send_mail"
    assert tool_refusal(text, [], {"send_mail"}) is None


def test_a_call_in_any_other_form_is_known_by_the_name_of_a_tool_on_offer():
    assert written_calls('[send_mail(to="Ann")]', ["search", "send_mail"]) == ["send_mail"]
    assert tool_refusal("<tool_call>???", [], {"search"})


@pytest.mark.parametrize(
    "text",
    [
        "Action: restart the router, then wait.",
        '{"action": "Final Answer", "action_input": "Open Settings."}',
        '{"name": "Ann", "age": 30}',
        "Use the search box.",
        "Call support (weekdays only).",
        "Use it like this:\nread_csv(path)",
    ],
)
def test_an_answer_is_not_taken_for_a_call(text):
    assert written_calls(text, ["search"]) == []


def test_a_call_gets_one_new_id_wherever_its_old_one_stood():
    stored = {"calls": [{"id": "call_1", "args": {"q": "call_1"}}], "signed": {"call_1": "x"}}
    made = with_new_call_ids({**stored, "block": {"call_id": "call_1"}}, ["call_1"])
    new = made["calls"][0]["id"]
    assert new.startswith("call_") and new != "call_1" == made["calls"][0]["args"]["q"]
    assert (made["signed"], made["block"]) == ({new: "x"}, {"call_id": new})
    mistrals = with_new_call_ids({"id": "abcDEF123"}, ["abcDEF123"])["id"]
    assert mistrals.isalnum() and len(mistrals) == 9
