"""A loopback server that speaks enough OpenAI, Anthropic and Ollama for their real clients.

    with ProviderServer() as server:
        model = ChatOpenAI(model="m", base_url=server.url + "/v1", api_key="test")
        server.script("Hello", Reply("cut sho", finish="length"), Reply(status=500))

Unscripted replies are "Answer 1.", "Answer 2." and so on, so no two calls look alike.
"""

import json
import re
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 11, 7


@dataclass
class Reply:
    text: str = ""
    finish: str = "stop"
    """One of "stop", "length" and "refusal", put in each provider's own words."""
    tool: tuple[str, dict] | None = None
    """The name and arguments of a tool call."""
    status: int = 200
    number: int = 0

    @property
    def pieces(self):
        return re.findall(r"\s*\S+\s*", self.text)


class ProviderServer(ThreadingHTTPServer):
    """`requests` holds each request's JSON. `respond(body)` answers once the script runs out."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, respond=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.respond = respond
        self._script = deque()
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def calls(self):
        return len(self.requests)

    def script(self, *replies):
        self._script.extend(replies)

    def reply_to(self, body):
        with self._lock:
            self.requests.append(body)
            number = self.calls
            reply = self._script.popleft() if self._script else None
        if reply is None:
            reply = self.respond(body) if self.respond else f"Answer {number}."
        reply = Reply(reply) if isinstance(reply, str) else reply
        return Reply(**{**vars(reply), "number": number})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.server.reply_to(body)
        route = self.path.partition("?")[0]
        dialect = next(d for path, d in _DIALECTS.items() if route.endswith(path))
        whole, events = dialect(body["model"], reply)
        kind = "application/json"
        if reply.status != 200:
            text = json.dumps({"error": {"type": "api_error", "message": "scripted failure"}})
        elif not body.get("stream"):
            text = json.dumps(whole)
        elif self.path.startswith("/api/"):
            text = "".join(json.dumps(event) + "\n" for event in events)
        else:
            kind = "text/event-stream"
            text = "".join(map(_server_sent, events))
        # A client that abandons a stream hangs up.
        with suppress(ConnectionError):
            self.send_response(reply.status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(text)))
            self.send_header("X-Request-Id", f"request-{reply.number}")
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _server_sent(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


_OPENAI_USAGE = {
    "prompt_tokens": INPUT_TOKENS,
    "completion_tokens": OUTPUT_TOKENS,
    "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
}


def _openai_chat(model, reply):
    head = {"id": f"chatcmpl-{reply.number}", "created": 1, "model": model}
    field = "refusal" if reply.finish == "refusal" else "content"
    finish = "length" if reply.finish == "length" else "tool_calls" if reply.tool else "stop"
    tools = {}
    if reply.tool:
        function = {"name": reply.tool[0], "arguments": json.dumps(reply.tool[1])}
        call = {"index": 0, "id": f"call_{reply.number}", "type": "function", "function": function}
        tools = {"tool_calls": [call]}
    message = {"role": "assistant", "content": None, field: reply.text, **tools}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    whole = {**head, "object": "chat.completion", "choices": [choice], "usage": _OPENAI_USAGE}

    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {**head, "object": "chat.completion.chunk", "choices": [choice]}

    return whole, [
        chunk({"role": "assistant", **tools}),
        *(chunk({field: piece}) for piece in reply.pieces),
        chunk({}, finish),
        {**chunk({}), "choices": [], "usage": _OPENAI_USAGE},
    ]


def _openai_completion(model, reply):
    def body(text, finish=None):
        choice = {"index": 0, "text": text, "finish_reason": finish, "logprobs": None}
        head = {"id": f"cmpl-{reply.number}", "object": "text_completion", "created": 1}
        return {**head, "model": model, "choices": [choice], "usage": _OPENAI_USAGE}

    finish = "content_filter" if reply.finish == "refusal" else reply.finish
    return body(reply.text, finish), [*map(body, reply.pieces), body("", finish)]


def _openai_response(model, reply):
    part = {"type": "output_text", "text": reply.text, "annotations": []}
    if reply.finish == "refusal":
        part = {"type": "refusal", "refusal": reply.text}
    item = {"type": "message", "id": f"msg_{reply.number}", "role": "assistant", "content": [part]}
    if reply.tool:
        item = {"type": "function_call", "id": f"fc_{reply.number}", "name": reply.tool[0]}
        item |= {"call_id": f"call_{reply.number}", "arguments": json.dumps(reply.tool[1])}
    status = "incomplete" if reply.finish == "length" else "completed"
    whole = {
        "id": f"resp_{reply.number}",
        "object": "response",
        "created_at": 1,
        "model": model,
        "status": status,
        "incomplete_details": {"reason": "max_output_tokens"} if status == "incomplete" else None,
        "output": [{**item, "status": status}],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "output_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }
    at = {"item_id": item["id"], "output_index": 0, "content_index": 0, "logprobs": []}
    return whole, [
        {"type": "response.created", "response": {**whole, "status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": {**item, "content": []}},
        *({"type": "response.output_text.delta", "delta": piece, **at} for piece in reply.pieces),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": f"response.{status}", "response": whole},
    ]


def _anthropic(model, reply):
    finish = {"stop": "end_turn", "length": "max_tokens", "refusal": "refusal"}[reply.finish]
    block, opening = {"type": "text", "text": reply.text}, {"type": "text", "text": ""}
    deltas = [{"type": "text_delta", "text": piece} for piece in reply.pieces]
    if reply.tool:
        finish = "tool_use"
        opening = {"type": "tool_use", "id": f"toolu_{reply.number}", "name": reply.tool[0]}
        opening["input"] = {}
        block = {**opening, "input": reply.tool[1]}
        deltas = [{"type": "input_json_delta", "partial_json": json.dumps(reply.tool[1])}]
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    head = {"id": f"msg_{reply.number}", "type": "message", "role": "assistant", "model": model}
    ending = {"stop_reason": finish, "stop_sequence": None}
    return {**head, "content": [block], "usage": usage, **ending}, [
        {"type": "message_start", "message": {**head, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": opening},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": usage},
        {"type": "message_stop"},
    ]


def _ollama(model, reply):
    def body(text, **extra):
        message = {"role": "assistant", "content": text, **extra}
        return {"model": model, "message": message, "response": text, "done": False}

    tools = {}
    if reply.tool:
        tools = {"tool_calls": [{"function": {"name": reply.tool[0], "arguments": reply.tool[1]}}]}
    ending = {"done": True, "done_reason": reply.finish}
    ending |= {"prompt_eval_count": INPUT_TOKENS, "eval_count": OUTPUT_TOKENS}
    return body(reply.text, **tools) | ending, [
        *map(body, reply.pieces),
        body("", **tools) | ending,
    ]


_DIALECTS = {
    "/chat/completions": _openai_chat,
    "/completions": _openai_completion,
    "/responses": _openai_response,
    "/messages": _anthropic,
    "/api/chat": _ollama,
    "/api/generate": _ollama,
}
